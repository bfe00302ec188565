# What one look at the data tells: whether it is sound, and the sizes of its columns and rows.
#
# Uses core/matrix.pxi: column_at, column_of, fetch_row, is_plain, lies_by_rows, Matrix, Row,
#     row_add, row_of, row_square, unpack_row, value_at.

cpdef enum CsrState:
    SOUND
    UNSORTED    # sound too, with no column twice in a row
    DUPLICATED
    CORRUPT


cdef int inspect_rows(
    const integer* starts, const integer* indices, Size first, Size last, Size columns,
) noexcept nogil:
    cdef Size i, p
    cdef integer lowest = 0, highest = 0, descents = 0
    for p in range(starts[first], starts[last]):
        lowest, highest = min(lowest, indices[p]), max(highest, indices[p])
    if lowest < 0 or highest >= columns:
        return CORRUPT
    # In sorted rows, an index can fail to rise only where a new row starts.
    for p in range(starts[first] + 1, starts[last]):
        descents += indices[p] <= indices[p - 1]
    for i in range(first + 1, last):
        p = starts[i]
        if starts[first] < p < starts[i + 1]:
            descents -= indices[p] <= indices[p - 1]
    if descents == 0:
        return SOUND
    return DUPLICATED if has_duplicates(starts, indices, first, last, highest) else UNSORTED


cdef bint has_duplicates(
    const integer* starts, const integer* indices, Size first, Size last, Size highest
) noexcept nogil:
    """True if so, or if there is no memory to tell."""
    cdef uint8_t* seen = <uint8_t*>calloc(highest + 1, 1)
    cdef uint8_t twice = seen == NULL
    cdef Size i, p
    for i in range(first, last):
        if twice:
            break
        for p in range(starts[i], starts[i + 1]):
            twice |= seen[indices[p]]
            seen[indices[p]] = 1
        for p in range(starts[i], starts[i + 1]):
            seen[indices[p]] = 0
    free(seen)
    return twice


def inspect_csr(const integer[::1] starts, const integer[::1] indices, Size columns, int threads):
    """Checks CSR index arrays without trusting them. `starts` must not be empty."""
    cdef Size i, rows = starts.shape[0] - 1
    cdef bint falls = starts[0] != 0 or starts[rows] > indices.shape[0]
    cdef int[MAX_PARTS] states
    for i in range(rows):
        falls |= starts[i + 1] < starts[i]
    if falls:
        return CORRUPT
    if starts[rows] == 0:
        return SOUND
    threads = threads_for(starts[rows] / 4.0, min(threads, <int>MAX_PARTS))
    with nogil:
        parallel_for(threads, threads, inspect_part[integer], &starts[0], &indices[0], rows,
                     columns, &states[0])
    return max([states[i] for i in range(threads)])


cdef void inspect_part(
    const integer* starts, const integer* indices, Size rows, Size columns, int* states, Part part
) noexcept nogil:
    states[part.index] = inspect_rows(starts, indices, part.start(rows), part.stop(rows), columns)


def column_moments(Matrix X, const double[:] weights):
    """Each column's weighted mean and variance. Some weight must be positive."""
    cdef Size i, j, p, first = 0, n = X.columns
    cdef double weight, x, summed = 0
    cdef Row row
    moments = np.zeros((4, n))
    cdef double[:, ::1] view = moments
    cdef double* mean = &view[0, 0]
    cdef double* variance = &view[1, 0]
    cdef double* origin = &view[2, 0]
    cdef double* line = &view[3, 0]
    cdef bint weighted = weights is not None
    with nogil:
        while weighted and weights[first] == 0:
            first += 1
        # Sums about a real row do not cancel, however far out the data lies.
        unpack_row(row_of(X, first), mean, 1.0, origin, n)
        for i in range(first, X.rows):
            row, weight = row_of(X, i), weights[i] if weighted else 1.0
            if weight == 0:
                continue
            summed += weight
            if X.sparse:
                for p in range(row.count):
                    j = column_at(row, p)
                    x = value_at(row, p) - origin[j]
                    if origin[j]:
                        line[j] += weight
                    mean[j] += weight * x
                    variance[j] += weight * x * x
            else:
                if i + 4 < X.rows:
                    fetch_row(row_of(X, i + 4))
                unpack_row(row, origin, 1.0, line, n)
                for j in range(n):
                    mean[j] += weight * line[j]
                    variance[j] += weight * line[j] * line[j]
        for j in range(n):
            if X.sparse and origin[j]:  # the zeros, which lie −origin from it
                mean[j] -= (summed - line[j]) * origin[j]
                variance[j] += (summed - line[j]) * origin[j] * origin[j]
            x = mean[j] / summed
            mean[j], variance[j] = origin[j] + x, fabs(variance[j] / summed - x * x)
    return moments[0], moments[1]


def typical_steps(Matrix X):
    """A size for each column that outliers hardly move, or infinity if there is nothing to go by.

    It is the geometric mean of the non-zero steps from row to row (from zero, if sparse).
    """
    cdef Size i, j, p
    cdef double step
    cdef double[:, ::1] sums = np.zeros((2, X.columns))
    cdef Row row, before
    cdef int64_t bits
    for i in range(0 if X.sparse else 1, X.rows):
        row, before = row_of(X, i), row_of(X, max(i - 1, 0))
        for p in range(row.count):
            j, step = column_at(row, p), value_at(row, p) - (0 if X.sparse else value_at(before, p))
            memcpy(&bits, &step, 8)
            sums[0, j] += (step != 0) * ((bits >> 52 & 2047) - 1022.5)  # about log₂|step|
            sums[1, j] += step != 0
    for j in range(X.columns):
        sums[0, j] = exp2(sums[0, j] / sums[1, j]) if sums[1, j] else INFINITY
    return sums.base[0]


def squared_norms(Matrix X, int threads, const double[::1] centre=None):
    """‖xᵢ − centre‖² for every row; not finite where the row is not."""
    norms = np.empty(X.rows)
    cdef double[::1] out = norms
    cdef const double* origin = &centre[0] if centre is not None else NULL
    threads = threads_for(X.entries / 2.0, threads)
    cdef Scratch room = scratch(threads, 8 * X.columns if origin else 0)
    with nogil:
        parallel_for(parts_for(threads), threads, square_rows, X, origin, room, out)
    return norms


cdef void square_rows(
    Matrix X, const double* centre, Scratch room, double[::1] out, Part part
) noexcept nogil:
    cdef double* line = <double*>room.at(part.thread)
    cdef Size i
    for i in range(part.start(X.rows), part.stop(X.rows)):
        if centre:
            unpack_row(row_of(X, i), centre, 1.0, line, X.columns)
            out[i] = dot(line, line, X.columns)
        else:
            out[i] = row_square(row_of(X, i))


cdef inline vec[double] scaled_squares(
    const double* x, const double* origin, const double* scales, Size count
) noexcept nogil:
    cdef Size j = 0, width = lanes(x), used
    cdef vec[double] sums = splat(<double>0), offset
    while j < count:
        used = min(width, count - j)
        offset = load_first(x + j, used) - load_first(origin + j, used)
        sums = sums + offset * offset * load_first(scales + j, used)
        j += width
    return sums


cdef void measure_distances(
    Matrix X, Size first, Size count, const double* origin, const double* scales, double at_zero,
    double* line, float* out,
) noexcept nogil:
    """out[i] = 1 + Σⱼ (xⱼ − originⱼ)² scalesⱼ: how far out each row of a block lies.

    `at_zero` is that sum for a row of zeros; `line` has room for a row, or for `count` numbers.
    """
    cdef Size i, j, p
    cdef double x, distance
    cdef Row row
    if not lies_by_rows(X):
        fill(line, count, 0)
        for j in range(X.columns):
            row, x, distance = column_of(X, j, first, count), origin[j], scales[j]
            for i in range(count):
                line[i] += (value_at(row, i) - x) * (value_at(row, i) - x) * distance
        for i in range(count):
            out[i] = 1 + min(line[i], 1e30)
        return
    cdef vec[double] sums[4]
    cdef Size whole = count - count % 4 if is_plain(row_of(X, first), origin) else 0
    for i in range(0, whole, 4):
        for j in range(4):
            sums[j] = scaled_squares(<const double*>row_of(X, first + i + j).values, origin, scales,
                                     X.columns)
        fill(line, 4, 1)
        add_lane_sums(line, sums[0], sums[1], sums[2], sums[3])
        for j in range(4):
            out[i + j] = min(line[j], 1e30)
    for i in range(whole, count):
        row = row_of(X, first + i)
        if X.sparse:
            distance = at_zero
            for p in range(row.count):
                j, x = column_at(row, p), value_at(row, p)
                distance += x * (x - 2 * origin[j]) * scales[j]
        else:
            fill(line, X.columns, 0)
            row_add(row, 1.0, line)
            distance = lane_sum(scaled_squares(line, origin, scales, X.columns))
        out[i] = 1 + min(fabs(distance), 1e30)
