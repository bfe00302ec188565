# The two register tiles behind every dense product. Both add to their output.
#
#   combine:  out[r, :] += Σₚ a[r, p] · b[p, :]     vectors run along the rows of b and out
#   dots:     out[r, i] += a[r, :] · b[i, :]        vectors run along the rows of a and b
#
# Scores are `dots` and the gradient is `combine` for X in C order; in Fortran order they swap.
# Each dispatcher calls its tile with literal sizes, so that the sums stay in registers.
#
# Uses only core/basics.pxi.

cdef enum:
    TILE_ROWS = 6


# Memory that `combine` fetches while it computes, for whatever comes next.
cdef struct Lookahead:
    const char* next
    const char* end


cdef inline void accumulate(
    vec[number]* sums, const number* a, Size a_step, Size a_depth_step,
    const number* b, Size b_step, Size depth, int rows, int vectors, int last_lanes,
    const char* fetch, Size fetch_step,
) noexcept nogil:
    """sums[4 r + v] += Σₚ a[r, p] · (vector v of b[p])."""
    cdef vec[number] row[4]
    cdef vec[number] weight
    cdef Size _, width = lanes(b)
    cdef vec[number] held[24]  # a copy that nothing else can point to stays in registers
    cdef int r, v
    for r in range(rows):
        for v in range(vectors):
            held[4 * r + v] = sums[4 * r + v]
    for _ in range(depth):
        for v in range(vectors - 1):
            row[v] = load(b + v * width)
        row[vectors - 1] = load_first(b + (vectors - 1) * width, last_lanes)
        for r in range(rows):
            weight = splat(<number>a[r * a_step])
            for v in range(vectors):
                held[4 * r + v] = add_product(held[4 * r + v], weight, row[v])
        if fetch:
            for v in range(vectors * BYTES // LINE or 1):
                prefetch(fetch + v * LINE)
            fetch += fetch_step
        a += a_depth_step
        b += b_step
    for r in range(rows):
        for v in range(vectors):
            sums[4 * r + v] = held[4 * r + v]


cdef inline void pair_products(
    vec[int32_t]* sums, const int32_t* a, Size a_step, Size a_depth_step, const int32_t* b,
    Size b_step, Size depth,
) noexcept nogil:
    """A whole tile of sums, from zero. They are exact, if no vector's norm is over 46,000."""
    cdef int place
    for place in range(4 * TILE_ROWS):
        sums[place] = splat(<int32_t>0)
    accumulate(sums, a, a_step, a_depth_step, b, b_step, depth, TILE_ROWS, REGISTERS // 8, lanes(b),
               NULL, 0)


cdef inline void combine_tile(
    floating* out, Size out_step, const floating* a, Size a_step, Size a_depth_step,
    const floating* b, Size b_step, Size depth, int rows, int vectors, int last_lanes,
    Lookahead* ahead,
) noexcept nogil:
    cdef vec[floating] sums[24]
    cdef Size width = lanes(b), fetch_step = vectors * BYTES if ahead.next < ahead.end else 0
    cdef int r, v, count
    cdef floating* target
    for r in range(rows):
        for v in range(vectors):
            sums[4 * r + v] = splat(<floating>0)
    accumulate(sums, a, a_step, a_depth_step, b, b_step, depth, rows, vectors, last_lanes,
               ahead.next, fetch_step)
    ahead.next += depth * fetch_step
    for r in range(rows):
        for v in range(vectors):
            target = out + r * out_step + v * width
            count = last_lanes if v == vectors - 1 else width
            store_first(target, load_first(target, count) + sums[4 * r + v], count)


cdef inline void combine_strip(
    floating* out, Size out_step, const floating* a, Size a_step, Size a_depth_step,
    const floating* b, Size b_step, Size depth, Size rows, int vectors, int last_lanes,
    Lookahead* ahead,
) noexcept nogil:
    cdef int height
    while rows > 0:
        # Tiles of 6, 4, 3 and 1 rows cover any count with few thin ones.
        if rows >= 6 and rows != 7 and rows != 8:
            height = 6
            combine_tile(out, out_step, a, a_step, a_depth_step, b, b_step, depth, 6, vectors,
                         last_lanes, ahead)
        elif rows >= 4:
            height = 4
            combine_tile(out, out_step, a, a_step, a_depth_step, b, b_step, depth, 4, vectors,
                         last_lanes, ahead)
        elif rows == 3:
            height = 3
            combine_tile(out, out_step, a, a_step, a_depth_step, b, b_step, depth, 3, vectors,
                         last_lanes, ahead)
        else:
            height = 1
            combine_tile(out, out_step, a, a_step, a_depth_step, b, b_step, depth, 1, vectors,
                         last_lanes, ahead)
        rows -= height
        out += height * out_step
        a += height * a_step


cdef void combine_and_fetch(
    floating* out, Size out_step, const floating* a, Size a_step, Size a_depth_step,
    const floating* b, Size b_step, Size rows, Size depth, Size columns, Lookahead ahead,
) noexcept nogil:
    cdef Size width = lanes(b), widest = REGISTERS // 8, vectors
    cdef int last
    while columns > 0:
        vectors = min(widest, ceil_div(columns, width))
        last = min(width, columns - (vectors - 1) * width)
        if vectors == widest and last == width:
            combine_strip(out, out_step, a, a_step, a_depth_step, b, b_step, depth, rows, widest,
                          width, &ahead)
        elif vectors == 1:
            combine_strip(out, out_step, a, a_step, a_depth_step, b, b_step, depth, rows, 1, last,
                          &ahead)
        elif vectors == 2:
            combine_strip(out, out_step, a, a_step, a_depth_step, b, b_step, depth, rows, 2, last,
                          &ahead)
        elif vectors == 3:
            combine_strip(out, out_step, a, a_step, a_depth_step, b, b_step, depth, rows, 3, last,
                          &ahead)
        else:
            combine_strip(out, out_step, a, a_step, a_depth_step, b, b_step, depth, rows, 4, last,
                          &ahead)
        columns -= vectors * width
        out += vectors * width
        b += vectors * width


cdef inline void combine(
    floating* out, Size out_step, const floating* a, Size a_step, Size a_depth_step,
    const floating* b, Size b_step, Size rows, Size depth, Size columns,
) noexcept nogil:
    combine_and_fetch(out, out_step, a, a_step, a_depth_step, b, b_step, rows, depth, columns,
                      Lookahead(<const char*>b, <const char*>b))


cdef inline void dots_step(
    vec[floating]* sums, const floating* a, Size a_step, const floating* b, Size b_step,
    int rows, int count,
) noexcept nogil:
    cdef vec[floating] column[4]
    cdef vec[floating] row
    cdef int r, i
    for i in range(4):
        column[i] = load_first(b + i * b_step, count) if count else load(b + i * b_step)
    for r in range(rows):
        row = load_first(a + r * a_step, count) if count else load(a + r * a_step)
        for i in range(4):
            sums[4 * r + i] = sums[4 * r + i] + row * column[i]


cdef inline void dots_strip(
    floating* out, Size out_step, const floating* a, Size a_step, const floating* b, Size b_step,
    int rows, Size depth, Size columns,
) noexcept nogil:
    """`rows` rows of a against the rows of b, four at a time."""
    cdef vec[floating] sums[24]
    cdef Size i = 0, j, width = lanes(b)
    cdef int r, v
    while i < columns:
        for r in range(rows):
            for v in range(4):
                sums[4 * r + v] = splat(<floating>0)
        j = 0
        while j + width <= depth:
            dots_step(sums, a + j, a_step, b + i * b_step + j, b_step, rows, 0)
            j += width
        if j < depth:
            dots_step(sums, a + j, a_step, b + i * b_step + j, b_step, rows, depth - j)
        for r in range(rows):
            add_lane_sums(out + r * out_step + i, sums[4 * r], sums[4 * r + 1], sums[4 * r + 2],
                          sums[4 * r + 3])
        i += 4


cdef void dots(
    floating* out, Size out_step, const floating* a, Size a_step, const floating* b, Size b_step,
    Size rows, Size depth, Size columns,
) noexcept nogil:
    cdef Size whole = columns - columns % 4, height, r, i
    for i in range(whole, columns):
        for r in range(rows):
            out[r * out_step + i] += dot(a + r * a_step, b + i * b_step, depth)
    while rows > 0:
        if REGISTERS == 32 and rows >= 5:
            height = 5
            dots_strip(out, out_step, a, a_step, b, b_step, 5, depth, whole)
        elif REGISTERS == 32 and rows >= 3 and rows != 4:
            height = 3
            dots_strip(out, out_step, a, a_step, b, b_step, 3, depth, whole)
        elif rows >= 2:
            height = 2
            dots_strip(out, out_step, a, a_step, b, b_step, 2, depth, whole)
        else:
            height = 1
            dots_strip(out, out_step, a, a_step, b, b_step, 1, depth, whole)
        rows -= height
        out += height * out_step
        a += height * a_step
