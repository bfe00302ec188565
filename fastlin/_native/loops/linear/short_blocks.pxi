# A 16-bit copy of dense blocks, for passes in float32: a quarter of the memory to wait for.
#
# A block is cut into runs of vectors in which each lane stays within one column. A run keeps a unit
# for each lane, and its entries as multiples of that, two to a word.
#
# Uses linear/products.pxi: Product.

cdef struct Runs:
    Size count, step           # of runs
    Size vectors, vector_step  # in each


cdef inline Runs runs_of(Product plan) noexcept nogil:
    cdef Size width = lanes(<float*>NULL), n = plan.X.columns
    if plan.by_rows:
        return Runs(ceil_div(n, width), width, plan.block, plan.copy_step)
    return Runs(n, plan.copy_step, plan.block // width, width)


cdef inline Size short_bytes(Runs runs) noexcept nogil:
    """Of a block."""
    return runs.count * (1 + ceil_div(runs.vectors, 2)) * BYTES


cdef void shorten(Runs runs, const float* block, char* out) noexcept nogil:
    cdef vec[float] largest, scale
    cdef Size _, i, step = runs.vector_step
    for _ in range(runs.count):
        largest = splat(<float>1e-30)
        for i in range(runs.vectors):
            largest = larger(magnitude(load(block + i * step)), largest)
        scale = splat(<float>32767) / largest
        store(<float*>out, largest * splat(<float>(1.0 / 32767)))
        out += BYTES
        for i in range(0, runs.vectors, 2):
            store(<int32_t*>out, pair_up(scale * load(block + i * step),
                                         scale * load(block + min(i + 1, runs.vectors - 1) * step)))
            out += BYTES
        block += runs.step


cdef void lengthen(Runs runs, const char* source, float* block) noexcept nogil:
    cdef vec[float] unit
    cdef vec[int32_t] pairs
    cdef Size _, i, step = runs.vector_step
    for _ in range(runs.count):
        unit = load(<const float*>source)
        source += BYTES
        for i in range(0, runs.vectors, 2):
            pairs = load(<const int32_t*>source)
            prefetch(source + 4096)
            store(block + i * step, unit * low_halves(pairs))
            if i + 1 < runs.vectors:
                store(block + (i + 1) * step, unit * high_halves(pairs))
            source += BYTES
        block += runs.step
