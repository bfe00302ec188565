# Gram matrices Σ factorᵢ x̃ᵢ x̃ᵢᵀ of chosen rows, where x̃ = [x − centre, 1]. Upper triangles only.

cdef enum:
    GRAM_ROWS = 128   # rows gathered at a time
    GRAM_STRIP = 64   # columns of the result computed at a time
    GRAM_BYTES = 64000000  # most memory for extra partial results


cdef inline Size gram_step(Size size) noexcept nogil:
    """Padded, and no multiple of a large power of two, which would crowd a few cache sets."""
    return padded(size) | PAD


cdef void dense_gram(
    Matrix X, const int64_t* rows, const double* factors, Size count, const double* centre,
    floating* G, Size size, floating* gathered,
) noexcept nogil:
    cdef double[GRAM_ROWS] roots
    cdef Size i, used, start, stop, step = gram_step(size)
    while count > 0:
        used = min(count, <Size>GRAM_ROWS)
        for i in range(used):
            roots[i] = sqrt(factors[i])
        gather_rows(X, rows, used, centre, &roots[0], gathered, step)
        if size > X.columns:
            for i in range(used):
                gathered[i * step + X.columns] = <floating>roots[i]
        start = 0
        while start < size:
            stop = min(size, start + GRAM_STRIP)
            combine(G + start, size, gathered, 1, step, gathered + start, step, stop, used,
                    stop - start)
            start = stop
        count -= used
        rows += used
        factors += used


cdef void sparse_gram(
    Matrix X, const int64_t* rows, const double* factors, Size count, const double* centre,
    floating* G, Size size, floating* sums,
) noexcept nogil:
    cdef Size i, p, q, a, b, n = X.columns
    cdef double scaled, weight = 0
    cdef Row row
    fill(sums, n, 0)
    for i in range(count):
        row = row_of(X, rows[i])
        weight += factors[i]
        for p in range(row.count):
            a, scaled = column(row, p), factors[i] * value(row, p)
            sums[a] += <floating>scaled
            for q in range(p, row.count):
                b = column(row, q)
                G[min(a, b) * size + max(a, b)] += <floating>(scaled * value(row, q))
    # Σ f (x − μ)(x − μ)ᵀ = Σ f x xᵀ − μ (Σ f x)ᵀ − (Σ f (x − μ)) μᵀ
    for a in range(n):
        scaled = sums[a] - weight * centre[a]
        add_scaled(G + a * size + a, -centre[a], sums + a, n - a)
        add_scaled(G + a * size + a, -scaled, centre + a, n - a)
        if size > n:
            G[a * size + n] = <floating>scaled
    if size > n:
        G[n * size + n] = <floating>weight


def gram_cost(double filled, double columns, bint sparse):
    """Cycles per row that has `filled` entries, and whether the sparse loop is the cheaper."""
    cdef double dense = 60 + columns * (columns + GRAM_STRIP) / 55 + 2 * columns
    cdef double scattered = 60 + 1.5 * filled * filled
    return (scattered, True) if sparse and scattered < dense else (dense, False)


def grams(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const int64_t[::1] starts,
    const double[::1] centre, floating[:, :, ::1] out, int threads,
):
    """Fills `out[g]` from rows[starts[g]:starts[g + 1]]. The 1 is left out if there is no room."""
    cdef Size groups = out.shape[0], size = out.shape[1], area = size * size
    cdef Size task, group, part, first, count
    cdef double cost
    cdef bint scatters
    cost, scatters = gram_cost(X.entries / max(1.0, <double>X.rows), X.columns, X.sparse)
    threads = threads_for(cost * rows.shape[0], threads)
    # Few groups are each cut into parts, to give every thread work.
    cdef Size parts = max(1, min(threads // groups,
                                 1 + GRAM_BYTES // (groups * area * <Size>sizeof(floating))))
    cdef Scratch partial = scratch(groups * (parts - 1), area * sizeof(floating))
    cdef Scratch room = scratch(threads, GRAM_ROWS * gram_step(size) * sizeof(floating))
    cdef floating* G
    for task in prange(groups * parts, nogil=True, num_threads=threads, schedule="dynamic"):
        group, part = task % groups, task // groups
        count = starts[group + 1] - starts[group]
        first = starts[group] + count * part // parts
        count = starts[group] + count * (part + 1) // parts - first
        G = <floating*>partial.at(task - groups) if part else &out[group, 0, 0]
        fill(G, area, 0)
        if count and scatters:
            sparse_gram(X, &rows[first], &factors[first], count, &centre[0], G, size,
                        <floating*>room.at(threadid()))
        elif count:
            dense_gram(X, &rows[first], &factors[first], count, &centre[0], G, size,
                       <floating*>room.at(threadid()))
    if parts > 1:
        threads = threads_for(groups * parts * area / 2.0, threads)
        for task in prange(groups * size, nogil=True, num_threads=threads, schedule="static"):
            group, first = task // size, task % size
            for part in range(parts - 1):
                add_scaled(&out[group, first, first], 1.0,
                           <floating*>partial.at(part * groups + group) + first * (size + 1),
                           size - first)
