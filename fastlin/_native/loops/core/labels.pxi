# Class labels that are whole numbers, encoded without sorting.
#
# Uses only core/basics.pxi.

def encode_integers(const integer[::1] y):
    """The sorted distinct labels and each row's place among them; None if they lie far apart."""
    cdef Size i, k = 0, count = y.shape[0]
    cdef const integer* labels = &y[0]
    cdef integer lowest = labels[0], highest = labels[0], between = 0
    for i in range(count):
        lowest, highest = min(lowest, labels[i]), max(highest, labels[i])
    if <uint64_t>highest - <uint64_t>lowest > <uint64_t>(count + 1000):
        return None
    codes = np.empty(count, np.int32)
    cdef int32_t[::1] view = codes
    cdef int32_t* out = &view[0]
    for i in range(count):  # two classes need no table
        between |= (labels[i] != lowest) & (labels[i] != highest)
        out[i] = labels[i] != lowest
    if not between:
        return [lowest, highest] if lowest < highest else [lowest], codes
    cdef vector[int32_t] places = vector[int32_t](highest - lowest + 1)
    names = []
    for i in range(count):
        places[labels[i] - lowest] = 1
    for i in range(highest - lowest + 1):
        if places[i]:
            names.append(lowest + i)
            places[i] = k
            k += 1
    for i in range(count):
        out[i] = places[labels[i] - lowest]
    return names, codes
