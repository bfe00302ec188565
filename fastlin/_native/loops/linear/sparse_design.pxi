# Sums over sparse rows of the design matrix A = [X − centre, 1], whose entries are centred one by
# one: a square that is centred afterwards would lose twice the digits.
#
# Uses core/matrix.pxi: column_at, fetch_row, Matrix, Row, row_of, squares, unpack_row, value_at.

cdef struct Term:
    int64_t variable
    double value


@cython.final
cdef class SparseDesign:
    """Lists a row's terms: first every centred column and the 1, then its other stored entries."""

    cdef Matrix X
    cdef const double[::1] centre
    cdef vector[Term] leading  # of a row of zeros
    cdef int32_t[::1] places   # of the centred columns among those
    cdef Scratch room

    def __init__(self, Matrix X, const double[::1] centre, Size variables, int threads):
        cdef Size j
        self.X, self.centre, self.places = X, centre, np.empty(X.columns, np.int32)
        for j in range(X.columns):
            if centre[j]:
                self.places[j] = self.leading.size()
                self.leading.push_back(Term(j, -centre[j]))
        if variables > X.columns:
            self.leading.push_back(Term(X.columns, 1))
        self.room = scratch(threads, (variables + 1) * sizeof(Term))

    cdef inline Size read(self, Size i, Term* terms) noexcept nogil:
        """Returns how many terms there are."""
        cdef Row row = row_of(self.X, i)
        cdef Size p, j, count = self.leading.size()
        for p in range(count):
            terms[p] = self.leading[p]
        for p in range(row.count):
            j = column_at(row, p)
            if self.centre[j]:
                terms[self.places[j]].value += value_at(row, p)
            else:
                terms[count] = Term(j, value_at(row, p))
                count += 1
        return count


cdef void sparse_gram(
    SparseDesign A, const int64_t* rows, const double* factors, Size count, floating* G, Size size,
    int thread,
) noexcept nogil:
    """Adds to the upper triangle of G."""
    cdef Term* terms = <Term*>A.room.at(thread)
    cdef Size i, p, q, a, b, filled
    cdef double scaled
    for i in range(count):
        fetch_row(row_of(A.X, rows[min(i + 4, count - 1)]))
        filled = A.read(rows[i], terms)
        for p in range(filled):
            a, scaled = terms[p].variable, factors[i] * terms[p].value
            for q in range(p, filled):
                b = terms[q].variable
                G[min(a, b) * size + max(a, b)] += <floating>(scaled * terms[q].value)


cdef struct SplitRow:
    Term* head  # by their places in it
    Term* tail
    Size heads, tails
    double factor


def gram_strip(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const double[::1] centre,
    const int64_t[::1] head, floating[:, ::1] strip, int threads,
):
    """The columns of Σ factorᵢ aᵢaᵢᵀ that belong to the variables `head`, for sparse X. Returns
    their own block, and adds the other variables' lines to `strip`."""
    threads = threads_for(10.0 * rows.shape[0] * X.entries / (X.rows + 1.0), min(threads, 4))
    cdef SparseDesign A = SparseDesign(X, centre, strip.shape[0], 5 * threads)
    places = (-1 - np.arange(strip.shape[0]) // PAD % threads).astype(np.int32)
    places[head] = np.arange(head.shape[0])
    blocks = np.zeros((threads, head.shape[0], head.shape[0]))
    cdef double[:, :, ::1] block_of = blocks
    cdef const int32_t[::1] place_of = places
    with nogil:
        parallel_for(threads, threads, fill_strip[floating], A, rows, factors, place_of, strip,
                     block_of)
    half = blocks.sum(axis=0)
    return half + half.T


cdef void fill_strip(
    SparseDesign A, const int64_t[::1] rows, const double[::1] factors,
    const int32_t[::1] place_of, floating[:, ::1] strip, double[:, :, ::1] blocks, Part part,
) noexcept nogil:
    """A part takes its share of the rows for the head's own block, of which it sums half. For the
    rest it reads all the rows, and fills the lines whose place is −1 − its index. That lags a row
    behind, while the lines are fetched."""
    cdef SplitRow row = SplitRow(<Term*>A.room.at(5 * part.thread),
                                 <Term*>A.room.at(5 * part.thread + 1), 0, 0, 0)
    cdef SplitRow before = SplitRow(<Term*>A.room.at(5 * part.thread + 2),
                                    <Term*>A.room.at(5 * part.thread + 3), 0, 0, 0)
    cdef floating* spread = <floating*>A.room.at(5 * part.thread + 4)
    cdef Size i, p, q, place, first = part.start(rows.shape[0]), last = part.stop(rows.shape[0])
    cdef double scaled
    cdef double* out
    for i in range(rows.shape[0]):
        row.heads, row.tails, row.factor = 0, 0, factors[i]
        for p in range(A.read(rows[i], row.tail)):
            q, scaled = row.tail[p].variable, row.tail[p].value
            place = place_of[q]
            row.head[row.heads], row.tail[row.tails] = Term(place, scaled), Term(q, scaled)
            row.heads, row.tails = row.heads + (place >= 0), row.tails + (place == -1 - part.index)
        for p in range(row.heads if first <= i < last else 0):
            out = &blocks[part.index, row.head[p].variable, 0]
            scaled = row.factor * row.head[p].value
            out[row.head[p].variable] += scaled * row.head[p].value / 2
            for q in range(p):
                out[row.head[q].variable] += scaled * row.head[q].value
        if 2 * strip.shape[1] <= row.heads * lanes(spread):
            add_whole_lines(strip, row, spread)
            continue
        add_scattered(strip, before)
        for p in range(row.tails):
            for q in range(row.heads):
                prefetch(&strip[row.tail[p].variable, row.head[q].variable])
        row, before = before, row
    add_scattered(strip, before)


cdef inline void add_scattered(floating[:, ::1] strip, SplitRow row) noexcept nogil:
    cdef Size p, q
    cdef floating* line
    for p in range(row.tails):
        line = &strip[row.tail[p].variable, 0]
        for q in range(row.heads):
            line[row.head[q].variable] += <floating>(
                row.factor * row.tail[p].value * row.head[q].value
            )


cdef inline void add_whole_lines(
    floating[:, ::1] strip, SplitRow row, floating* spread
) noexcept nogil:
    """The same by vectors, for a narrow strip."""
    cdef Size p, q = 0, used
    cdef vec[floating] x
    cdef floating* line
    fill(spread, strip.shape[1], 0)
    for p in range(row.heads):
        spread[row.head[p].variable] = <floating>(row.factor * row.head[p].value)
    while q < strip.shape[1]:
        used = min(lanes(spread), strip.shape[1] - q)
        x = load_first(spread + q, used)
        for p in range(row.tails):
            line = &strip[row.tail[p].variable, q]
            store_first(line, load_first(line, used) + splat(<floating>row.tail[p].value) * x, used)
        q += used


def column_sizes(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const double[::1] centre,
    Size variables, int threads,
):
    """For each variable, Σ factorᵢ aᵢⱼ², and the largest |aᵢⱼ| that has a positive factor."""
    cdef double entries = rows.shape[0] * X.entries / (X.rows + 1.0)
    threads = threads_for(entries - 4 * threads * variables, threads)
    sizes = np.zeros((threads, 2, variables + PAD))
    cdef double[:, :, ::1] view = sizes
    cdef SparseDesign A = SparseDesign(X, centre, variables, threads)
    with nogil:
        parallel_for(threads, threads, add_sizes, A, rows, factors, view)
    if threads == 1:
        return sizes[0, 0, :variables], sizes[0, 1, :variables]
    return sizes[:, 0, :variables].sum(axis=0), sizes[:, 1, :variables].max(axis=0)


cdef void add_sizes(
    SparseDesign A, const int64_t[::1] rows, const double[::1] factors, double[:, :, ::1] sizes,
    Part part,
) noexcept nogil:
    cdef double* squares = &sizes[part.index, 0, 0]
    cdef double* largest = &sizes[part.index, 1, 0]
    cdef Term* terms = <Term*>A.room.at(part.thread)
    cdef double* line = <double*>terms
    cdef Size i, j, p, variables = sizes.shape[2] - PAD, last = part.stop(rows.shape[0])
    for i in range(part.start(rows.shape[0]), last):
        if not factors[i] > 0:
            continue
        fetch_row(row_of(A.X, rows[min(i + 4, last - 1)]))
        if A.X.sparse:
            for p in range(A.read(rows[i], terms)):
                j = terms[p].variable
                squares[j] += factors[i] * terms[p].value * terms[p].value
                largest[j] = max(largest[j], fabs(terms[p].value))
            continue
        line[variables - 1] = 1
        unpack_row(row_of(A.X, rows[i]), &A.centre[0], 1.0, line, A.X.columns)
        for j in range(variables):
            squares[j] += factors[i] * line[j] * line[j]
            largest[j] = max(largest[j], fabs(line[j]))
