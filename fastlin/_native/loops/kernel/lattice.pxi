# Rows on a lattice, as 16-bit counts of its unit from its centre.
#
# A paired row has half as many words as there are columns, each with column j and column
# j + that half, and then its squared norm. A `Matrix` holds the words as if they were float32.
#
# Uses core/matrix.pxi: Matrix, row_of, unpack_row.

def pair_columns(Matrix X, const double[::1] centre, double unit, int threads):
    """The paired rows; how far an entry is off the lattice at most; and the largest norm, in units.
    The rows mean nothing if that is over 32,767."""
    threads = threads_for(X.rows * <double>X.columns, threads)
    result = np.empty((X.rows, ceil_div(X.columns, 2) + 1), np.int32)
    cdef int32_t[:, ::1] paired = result
    cdef Scratch room = scratch(threads, 12 * (padded(X.columns) + 2 * PAD))
    worst = np.zeros((parts_for(threads), 2))
    cdef double[:, ::1] worst_of = worst
    with nogil:
        parallel_for(worst_of.shape[0], threads, pair_some_rows, X, &centre[0], unit, room, paired,
                     worst_of)
    misfit, square = worst.max(axis=0)
    return result.view(np.float32), unit * misfit, square**0.5


cdef void pair_some_rows(
    Matrix X, const double* centre, double unit, Scratch room, int32_t[:, ::1] paired,
    double[:, ::1] worst_of, Part part,
) noexcept nogil:
    cdef Size i, j, n = X.columns, half = paired.shape[1] - 1, size = padded(n) + 2 * PAD
    cdef double* line = <double*>room.at(part.thread)
    cdef float* counts = <float*>(line + size)
    cdef vec[double] x, whole, misfit = splat(<double>0), rounder = splat(<double>3 * 2.0**51)
    cdef double square, largest = 0
    memset(line, 0, 12 * size)
    for i in range(part.start(X.rows), part.stop(X.rows)):
        unpack_row(row_of(X, i), centre, 1 / unit, line, n)
        for j in range(ceil_div(n, lanes(line))):
            x = load(line + j * lanes(line))
            whole = x + rounder - rounder
            misfit = larger(magnitude(whole - x), misfit)
            store(line + j * lanes(line), whole)
        square = dot(line, line, n)
        largest = max(largest, square) if square < INFINITY else INFINITY
        for j in range(n):
            counts[j] = <float>line[j]
        j = 0
        while j < half:
            store_first(&paired[i, j], pair_up(load(counts + j), load(counts + half + j)),
                        min(lanes(counts), half - j))
            j += lanes(counts)
        paired[i, half] = <int32_t>square if square < 2e9 else 0
    worst_of[part.index, 0], worst_of[part.index, 1] = greatest(misfit), largest
