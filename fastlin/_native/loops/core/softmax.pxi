# The stable softmax and its relatives, and the functions that work element by element.
#
# Uses only core/basics.pxi.

cpdef enum Normalisation:
    SOFTMAX
    LOG_SOFTMAX
    LOGSUMEXP

cpdef enum Elementwise:
    SIGMOID
    EXP
    LOG

cdef enum:
    SHORT_ROW = 48  # up to this length, rows are normalised side by side, one to a lane
    STRIP = 32      # rows that are normalised side by side


cdef inline vec[floating] sigmoid(vec[floating] z) noexcept nogil:
    cdef vec[floating] one = splat(<floating>1), e = vexp(-magnitude(z))
    return select(z > splat(<floating>0), one, e) / (one + e)


cdef void map_part(
    const floating* z, floating* out, Size count, Elementwise function, Part part
) noexcept nogil:
    cdef Size i = part_start(count, part.index, part.count), width = lanes(z), used
    cdef Size last = part_start(count, part.index + 1, part.count)
    cdef vec[floating] x
    while i < last:
        used = min(width, last - i)
        x = load_first(z + i, used)
        if function == SIGMOID:
            x = sigmoid(x)
        elif function == EXP:
            x = vexp(x)
        else:
            x = vlog(x)
        store_first(out + i, x, used)
        i += width


def map_elements(const floating[::1] z, floating[::1] out, Elementwise function, int threads):
    cdef Size count = z.shape[0]
    if count == 0:
        return
    threads = threads_for(2 * count, threads)
    with nogil:
        parallel_for(parts_for(threads), threads, map_part[floating], &z[0], &out[0], count,
                     function)


cdef inline vec[floating] safe_shift(vec[floating] top, Normalisation kind) noexcept nogil:
    """The maximum; but as in SciPy, the logarithmic forms do not shift by an infinite one."""
    if kind == SOFTMAX:
        return top
    return select(magnitude(top) < splat(<floating>INFINITY), top, splat(<floating>0))


cdef inline void normalise_lanes(
    const floating* z, floating* out, Size length, Size step, int used, Normalisation kind
) noexcept nogil:
    cdef vec[floating] top = splat(<floating>-INFINITY), sums = splat(<floating>0), e
    cdef vec[floating] earlier = sums
    cdef Size j
    for j in range(length):
        top = larger(load_first(z + j * step, used), top)
    top = safe_shift(top, kind)
    for j in range(length):
        e = vexp(load_first(z + j * step, used) - top)
        sums = sums + e
        if kind == SOFTMAX:
            store_first(out + j * step, e, used)
        if j % 1024 == 1023:  # short runs keep a float32 sum accurate
            earlier, sums = earlier + sums, splat(<floating>0)
    sums = sums + earlier
    if kind == SOFTMAX:
        sums = splat(<floating>1) / sums
        for j in range(length):
            store_first(out + j * step, load_first(out + j * step, used) * sums, used)
    elif kind == LOG_SOFTMAX:
        sums = vlog(sums)
        for j in range(length):
            store_first(out + j * step, load_first(z + j * step, used) - top - sums, used)
    else:
        store_first(out, top + vlog(sums), used)


cdef void normalise_across(
    const floating* z, floating* out, Size length, Size step, Size count, Normalisation kind
) noexcept nogil:
    """Normalises `count` adjacent lines, each of `length` entries that lie `step` apart."""
    cdef Size i = 0, width = lanes(z)
    while i + width <= count:
        normalise_lanes(z + i, out + i, length, step, width, kind)
        i += width
    if i < count:
        normalise_lanes(z + i, out + i, length, step, count - i, kind)


cdef void normalise_along(
    const floating* z, floating* out, Size length, Normalisation kind, Size next_row
) noexcept nogil:
    """Normalises one contiguous row, while fetching the row that lies `next_row` further on."""
    cdef Size j = 0, width = lanes(z), whole = length - length % width, rest = length - whole
    cdef mask[floating] inside = first_lanes(<floating>rest)
    cdef vec[floating] tail = select(inside, load_first(z + whole, rest),
                                     splat(<floating>-INFINITY))
    cdef vec[floating] top = tail, sums, e, factor
    while j < whole:
        top = larger(load(z + j), top)
        j += width
    top = safe_shift(splat(greatest(top)), kind)
    tail = tail - top
    e = select(inside, vexp(tail), splat(<floating>0))
    cdef double summed = lane_sum(e)
    cdef Size stop
    if kind == SOFTMAX:
        store_first(out + whole, e, rest)
    j = 0
    while j < whole:
        # Short runs keep a float32 sum accurate.
        sums, stop = splat(<floating>0), min(whole, j + 64 * width)
        while j < stop:
            prefetch(z + next_row + j)
            e = vexp(load(z + j) - top)
            sums = sums + e
            if kind == SOFTMAX:
                store(out + j, e)
            j += width
        summed += lane_sum(sums)
    if kind == SOFTMAX:
        summed = 1 / summed
        for j in range(length):
            out[j] *= <floating>summed
        return
    factor = splat(<floating>log(summed))
    if kind == LOGSUMEXP:
        store_first(out, top + factor, 1)
        return
    j = 0
    while j < whole:
        store(out + j, load(z + j) - top - factor)
        j += width
    store_first(out + whole, tail - factor, rest)


cdef void normalise_rows(
    const floating* z, floating* out, Size rows, Size length, Normalisation kind
) noexcept nogil:
    cdef floating strip[SHORT_ROW * STRIP]
    cdef Size i, count, results = 1 if kind == LOGSUMEXP else length
    if length > SHORT_ROW:
        for i in range(rows):
            normalise_along(z + i * length, out + i * results, length, kind, length)
        return
    while rows > 0:
        count = min(rows, <Size>STRIP)
        transpose(z, length, &strip[0], STRIP, count, length)
        for i in range(ceil_div(STRIP * length * sizeof(floating), LINE)):
            prefetch(<const char*>(z + STRIP * length) + i * LINE)
            prefetch(<const char*>(out + STRIP * results) + i * LINE)
        normalise_across(&strip[0], &strip[0], length, STRIP, count, kind)
        transpose(&strip[0], STRIP, out, results, results, count)
        rows -= count
        z += count * length
        out += count * results


def normalise(const floating[:, :, ::1] z, floating[:, :, ::1] out, Normalisation kind,
              int threads):
    """Normalises the middle axis, which has length 1 in `out` for LOGSUMEXP. No axis is empty."""
    cdef Size lines = z.shape[0] * ceil_div(z.shape[2], STRIP)
    threads = threads_for(2 * z.shape[0] * z.shape[1] * z.shape[2], threads)
    with nogil:
        parallel_for(min(parts_for(threads), lines), threads, normalise_part[floating], z, out,
                     kind)


cdef void normalise_part(
    const floating[:, :, ::1] z, floating[:, :, ::1] out, Normalisation kind, Part part
) noexcept nogil:
    cdef Size outer = z.shape[0], length = z.shape[1], inner = z.shape[2]
    cdef Size i, first = part.start(outer), strips = ceil_div(inner, STRIP)
    if inner == 1:
        normalise_rows(&z[first, 0, 0], &out[first, 0, 0], part.stop(outer) - first, length, kind)
        return
    for i in range(part.start(outer * strips), part.stop(outer * strips)):
        first = i % strips * STRIP
        normalise_across(&z[i // strips, 0, first], &out[i // strips, 0, first], length, inner,
                         min(<Size>STRIP, inner - first), kind)
