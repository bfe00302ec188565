# Gram matrices Σ factorᵢ aᵢaᵢᵀ of chosen rows, where a = [x − centre, 1]. Upper triangles only.
#
# Uses core/tiles.pxi: combine, pair_products, TILE_ROWS.
# Uses core/matrix.pxi: gather_rows, Matrix.
# Uses linear/sparse_design.pxi: sparse_gram, SparseDesign.

cdef enum:
    GRAM_ROWS = 192   # rows gathered at a time, if they are paired; else half as many
    GRAM_STRIP = 64   # the most columns of the result that are computed at a time
    GRAM_BYTES = 64000000  # most memory for extra partial results


cdef inline Size gram_step(Size size) noexcept nogil:
    """Padded, and no multiple of a large power of two, which would crowd a few cache sets."""
    return padded(size) | PAD


cdef inline bint is_paired(const floating* _, Size size) noexcept nogil:
    return MULTIPLIES_PAIRS and sizeof(floating) == 4 and size > GRAM_STRIP


cdef inline Size gram_room(Size size) noexcept nogil:
    """In numbers: the gathered rows, half as much for their pairs, and a line of units."""
    return (3 * GRAM_ROWS // 2 + 1) * gram_step(size) + GRAM_STRIP


cdef void pair_rows(
    float* rows, Size count, Size size, int32_t* pairs, float* units
) noexcept nogil:
    """Rounds each column to 16-bit multiples of its unit, which is 1 / 32,000 of its norm.

    The rounded rows have a Gram matrix of their own, whose smallest eigenvalues differ by about
    1e-8 of the diagonal: less than float32 sums would move them.
    """
    cdef Size i, j = 0, step = gram_step(size)
    cdef vec[float] squares, x, scale
    fill(rows + count * step, count % 2 * step, 0)
    for i in range(count):
        store_first(rows + i * step + size, splat(<float>0), -size & (lanes(rows) - 1))
    while j < size:
        squares = splat(<float>1e-30)
        for i in range(count):
            x = load(rows + i * step + j)
            squares = squares + x * x
        scale = splat(<float>32000) / root(squares)
        store(units + j, splat(<float>1) / scale)
        for i in range(0, count, 2):
            store(pairs + i // 2 * step + j, pair_up(scale * load(rows + i * step + j),
                                                     scale * load(rows + (i + 1) * step + j)))
        j += lanes(rows)


cdef void add_paired_gram(float* G, Size size, float* rows, Size count) noexcept nogil:
    cdef vec[int32_t] sums[24]
    cdef Size step = gram_step(size), width = lanes(G), strip = REGISTERS // 8 * width
    cdef int32_t* pairs = <int32_t*>(rows + GRAM_ROWS * step)
    cdef float* units = <float*>(pairs + GRAM_ROWS // 2 * step + GRAM_STRIP)
    cdef Size first, start, column, used, stop = padded(size)
    cdef int r, v
    cdef float* out
    pair_rows(rows, count, size, pairs, units)
    while stop > 0:  # from the right, so that the strip that is not full is the shortest
        first, start = 0, max(stop - strip, 0)
        while first < min(stop, size):
            pair_products(sums, pairs + first, 1, step, pairs + start, step, (count + 1) // 2)
            for r in range(TILE_ROWS):
                for v in range(REGISTERS // 8):
                    column = start + v * width
                    used = min(width, min(stop, size) - column)
                    if used > 0 and first + r < size:
                        out = G + (first + r) * size + column
                        store_first(out, load_first(out, used) + as_floats(sums[4 * r + v])
                                    * splat(<float>units[first + r]) * load(units + column), used)
            first += TILE_ROWS
        stop = start


cdef void dense_gram(
    Matrix X, const int64_t* rows, const double* factors, Size count, const double* centre,
    floating* G, Size size, floating* gathered,
) noexcept nogil:
    cdef double[GRAM_ROWS] roots
    cdef Size i, used, start, stop, step = gram_step(size)
    while count > 0:
        used = min(count, <Size>GRAM_ROWS // (1 if is_paired(G, size) else 2))
        for i in range(used):
            roots[i] = sqrt(factors[i])
        gather_rows(X, rows, used, centre, &roots[0], gathered, step)
        if size > X.columns:
            for i in range(used):
                gathered[i * step + X.columns] = <floating>roots[i]
        start = 0
        if floating is float and is_paired(G, size):
            add_paired_gram(G, size, gathered, used)
            start = size
        while start < size:
            stop = min(size, start + REGISTERS // 8 * lanes(G))
            combine(G + start, size, gathered, 1, step, gathered + start, step, stop, used,
                    stop - start)
            start = stop
        count -= used
        rows += used
        factors += used


cdef inline double dense_gram_cost(double columns) noexcept nogil:
    return 60 + columns * (columns + GRAM_STRIP) * 1.15 / BYTES + 2 * columns


cdef inline double sparse_gram_cost(double filled) noexcept nogil:
    return 60 + 1.5 * filled * filled


cdef inline bint scatters(double filled, double columns, bint sparse) noexcept nogil:
    return sparse and sparse_gram_cost(filled) < dense_gram_cost(columns)


def gram_cost(double filled, double columns, bint sparse):
    """Cycles per row that has `filled` entries."""
    if scatters(filled, columns, sparse):
        return sparse_gram_cost(filled)
    return dense_gram_cost(columns)


def grams(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const int64_t[::1] starts,
    const double[::1] centre, floating[:, :, ::1] out, int threads,
):
    """Fills `out[g]` from rows[starts[g]:starts[g + 1]]. The 1 is left out if there is no room."""
    cdef Size groups = out.shape[0], size = out.shape[1], area = size * size
    cdef double cost = gram_cost(X.entries / max(1.0, <double>X.rows), X.columns, X.sparse)
    threads = threads_for(cost * rows.shape[0], threads)
    # Few groups are each cut into pieces, to give every thread work.
    cdef Size pieces = max(1, min(threads // groups,
                                  1 + GRAM_BYTES // (groups * area * <Size>sizeof(floating))))
    cdef Scratch partial = scratch(groups * (pieces - 1), area * sizeof(floating))
    cdef Scratch room = scratch(threads, gram_room(size) * sizeof(floating))
    cdef SparseDesign A = SparseDesign(X, centre, size, threads)
    with nogil:
        parallel_for(groups * pieces, threads, gram_piece[floating], A, rows, factors, starts, out,
                     partial, room)
        if pieces > 1:
            threads = threads_for(groups * pieces * area / 2.0, threads)
            parallel_for(parts_for(threads), threads, add_pieces[floating], out, partial, pieces)


cdef void gram_piece(
    SparseDesign A, const int64_t[::1] rows, const double[::1] factors, const int64_t[::1] starts,
    floating[:, :, ::1] out, Scratch partial, Scratch room, Part part,
) noexcept nogil:
    """A group's first piece goes straight into `out`, and the others into `partial`."""
    cdef Size groups = out.shape[0], size = out.shape[1], pieces = part.count // groups
    cdef Size group = part.index % groups, piece = part.index // groups
    cdef Size count = starts[group + 1] - starts[group]
    cdef Size first = starts[group] + count * piece // pieces
    cdef floating* G = <floating*>partial.at(part.index - groups) if piece else &out[group, 0, 0]
    cdef floating* spare = <floating*>room.at(part.thread)
    count = starts[group] + count * (piece + 1) // pieces - first
    fill(G, size * size, 0)
    if count and scatters(A.X.entries / max(1.0, <double>A.X.rows), A.X.columns, A.X.sparse):
        sparse_gram(A, &rows[first], &factors[first], count, G, size, part.thread)
    elif count:
        dense_gram(A.X, &rows[first], &factors[first], count, &A.centre[0], G, size, spare)


cdef void add_pieces(
    floating[:, :, ::1] out, Scratch partial, Size pieces, Part part
) noexcept nogil:
    cdef Size line, group, j, piece, groups = out.shape[0], size = out.shape[1]
    for line in range(part.start(groups * size), part.stop(groups * size)):
        group, j = line // size, line % size
        for piece in range(pieces - 1):
            add_scaled(&out[group, j, j], 1.0,
                       <floating*>partial.at(piece * groups + group) + j * (size + 1), size - j)
