# Sums over sparse rows of the design matrix A = [X − centre, 1], whose entries are centred one by
# one: a square that is centred afterwards would lose twice the digits.
#
# Uses core/matrix.pxi: column_at, Matrix, Row, row_of, squares, unpack_row, value_at.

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
        self.room = scratch(threads, variables * sizeof(Term))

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
        filled = A.read(rows[i], terms)
        for p in range(filled):
            a, scaled = terms[p].variable, factors[i] * terms[p].value
            for q in range(p, filled):
                b = terms[q].variable
                G[min(a, b) * size + max(a, b)] += <floating>(scaled * terms[q].value)


def gram_strip(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const double[::1] centre,
    const int64_t[::1] head, Size variables, int threads,
):
    """The columns of Σ factorᵢ aᵢaᵢᵀ that belong to the variables `head`, for sparse X."""
    threads = threads_for(10.0 * rows.shape[0] * X.entries / (X.rows + 1.0), min(threads, 4))
    cdef SparseDesign A = SparseDesign(X, centre, variables, threads)
    result, places = np.zeros((variables, head.shape[0])), np.full(variables, -1, np.int32)
    places[head] = np.arange(head.shape[0])
    blocks = np.zeros((threads, head.shape[0], head.shape[0]))
    cdef double[:, ::1] strip = result
    cdef double[:, :, ::1] block_of = blocks
    cdef const int32_t[::1] place_of = places
    with nogil:
        parallel_for(threads, threads, fill_strip, A, rows, factors, place_of, strip, block_of)
    half = blocks.sum(axis=0)
    result[head] = half + half.T
    return result


cdef void fill_strip(
    SparseDesign A, const int64_t[::1] rows, const double[::1] factors,
    const int32_t[::1] place_of, double[:, ::1] strip, double[:, :, ::1] blocks, Part part,
) noexcept nogil:
    """A part takes its share of the rows for the head's own block, of which it sums half. For the
    rest it reads all the rows, and fills every so many lines."""
    cdef Term* terms = <Term*>A.room.at(part.thread)
    cdef Size i, p, q, filled, heads, first = part.start(rows.shape[0])
    cdef Size last = part.stop(rows.shape[0])
    cdef Term term
    cdef double scaled
    cdef double* out
    for i in range(rows.shape[0]):
        filled, heads = A.read(rows[i], terms), 0
        for p in range(filled):  # the head's terms go first, numbered by their places
            term = terms[p]
            if place_of[term.variable] >= 0:
                terms[p] = terms[heads]
                terms[heads] = Term(place_of[term.variable], term.value)
                heads += 1
        for p in range(heads if first <= i < last else 0):
            out, scaled = &blocks[part.index, terms[p].variable, 0], factors[i] * terms[p].value
            out[terms[p].variable] += scaled * terms[p].value / 2
            for q in range(p):
                out[terms[q].variable] += scaled * terms[q].value
        for p in range(heads, filled):
            if <int32_t>terms[p].variable % <int32_t>part.count == part.index:
                out, scaled = &strip[terms[p].variable, 0], factors[i] * terms[p].value
                for q in range(heads):
                    out[terms[q].variable] += scaled * terms[q].value


def column_sizes(
    Matrix X, const int64_t[::1] rows, const double[::1] factors, const double[::1] centre,
    Size variables,
):
    """For each variable, Σ factorᵢ aᵢⱼ², and the largest |aᵢⱼ| that has a positive factor."""
    sizes = np.zeros((2, variables))
    cdef double[:, ::1] view = sizes
    cdef double* squares = &view[0, 0]
    cdef double* largest = &view[1, 0]
    cdef SparseDesign A = SparseDesign(X, centre, variables, 1)
    cdef Term* terms = <Term*>A.room.at(0)
    cdef double* line = <double*>A.room.at(0)
    cdef Size i, j, p
    with nogil:
        for i in range(rows.shape[0]):
            if not factors[i] > 0:
                continue
            if X.sparse:
                for p in range(A.read(rows[i], terms)):
                    j = terms[p].variable
                    squares[j] += factors[i] * terms[p].value * terms[p].value
                    largest[j] = max(largest[j], fabs(terms[p].value))
                continue
            line[variables - 1] = 1
            unpack_row(row_of(X, rows[i]), &centre[0], 1.0, line, X.columns)
            for j in range(variables):
                squares[j] += factors[i] * line[j] * line[j]
                largest[j] = max(largest[j], fabs(line[j]))
    return sizes[0], sizes[1]
