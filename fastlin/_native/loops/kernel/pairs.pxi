# The pairs of classes of a one-vs-one SVM: their rows, and their results in arrays.
#
# Uses core/matrix.pxi: Matrix, row_add, row_dot, row_of, unpack_row.
# Uses kernel/small_dual.pxi: Progress.

def rows_with_weight(const double[::1] weights, seed):
    """With a `seed` they are shuffled, as `ClassPairs` does for each class."""
    rows = np.flatnonzero(weights)
    cdef int64_t[::1] view = rows
    cdef uint64_t state = seed or 0
    if seed is not None and view.shape[0]:
        shuffle(&view[0], view.shape[0], &state)
    return rows


@cython.final
cdef class ClassPairs:
    """Pair p sets class first[p] against second[p], on their rows of positive weight.

    With a `seed`, each class's rows are shuffled. Until it is solved a pair has β = 0.
    """

    cdef const int64_t[::1] first, second
    cdef const double[::1] weights
    cdef vector[int64_t] starts  # by class, in the next two
    cdef vector[int64_t] in_order, members
    cdef Size k
    cdef readonly Size count
    cdef double[:, ::1] coefficients  # β, as (k − 1 rivals) × rows of X
    cdef double[:, ::1] numbers
    cdef int32_t[:, ::1] tallies
    # By pair. They are the lines of `numbers` and `tallies`.
    cdef readonly object biases, objectives, gaps, iterations, progress

    def __init__(self, const int32_t[::1] codes, weights, Size k, first, second, seed):
        self.weights = weights
        self.k = k
        self.first = first
        self.second = second
        self.count = len(first)
        self.group(codes)
        self.members = self.in_order
        cdef uint64_t state = seed or 0
        cdef Size pair, own
        for own in range(0 if seed is None else k):
            shuffle(self.members.data() + self.starts[own], self.class_size(own), &state)
        self.coefficients = np.zeros((k - 1, codes.shape[0]))
        self.numbers = numbers = np.zeros((3, self.count))
        self.tallies = tallies = np.zeros((2, self.count), np.int32)
        self.biases, self.objectives, self.gaps = numbers[0], numbers[1], numbers[2]
        self.iterations, self.progress = tallies[0], tallies[1]
        cdef bint has_first, has_second
        for pair in range(self.count):
            has_first = self.class_size(self.first[pair]) > 0
            has_second = self.class_size(self.second[pair]) > 0
            if has_first and has_second:
                self.report(pair, 0, 0, 2, 0, UNTRIED)
            else:  # a class without weight loses all its pairs
                self.report(pair, <int>has_first - <int>has_second, 0, 0, 0, SOLVED)

    cdef void group(self, const int32_t[::1] codes) except *:
        """A counting sort."""
        cdef Size i
        self.starts.resize(self.k + 2)
        for i in range(codes.shape[0]):
            self.starts[codes[i] + 2] += self.weights[i] > 0
        for i in range(self.k):
            self.starts[i + 2] += self.starts[i + 1]
        self.in_order.resize(self.starts[self.k + 1])
        for i in range(codes.shape[0]):
            if self.weights[i] > 0:
                self.in_order[self.starts[codes[i] + 1]] = i
                self.starts[codes[i] + 1] += 1

    def sizes_up_to(self, Size most):
        """Of the untried pairs with up to that many rows: their number, the most rows, Σ rows²."""
        cdef Size pair, size, count = 0, largest = 0
        cdef double entries = 0
        for pair in range(self.count):
            size = self.size(pair)
            if self.is_untried(pair) and size <= most:
                count += 1
                largest = max(largest, size)
                entries += size * size
        return count, largest, entries

    def pose(self, Size pair):
        """The pair's rows, their signs, and its β so far."""
        cdef Size i, count = self.size(pair)
        rows, signs, beta = np.empty(count, np.int64), np.empty(count), np.empty(count)
        cdef int64_t[::1] row_view = rows
        cdef double[::1] sign_view = signs, beta_view = beta
        self.list_rows(pair, &row_view[0], &sign_view[0])
        for i in range(count):
            beta_view[i] = self.coefficient(pair, i)[0]
        return rows, signs, beta

    def store(self, Size pair, const double[::1] beta, double bias, double objective, double gap,
              Size iterations):
        """Another solver's result, with β in the order of `pose`."""
        self.store_beta(pair, &beta[0])
        self.report(pair, bias, objective, gap, iterations, SOLVED)

    def totals(self):
        """The summed objective, the largest gap, the most iterations, and the range of progress."""
        cdef double objective = 0, gap = 0
        cdef int32_t iterations = 0, least = OUT_OF_TIME, most = UNTRIED
        cdef Size pair
        for pair in range(self.count):
            objective += self.numbers[1, pair]
            gap = max(gap, self.numbers[2, pair])
            iterations = max(iterations, self.tallies[0, pair])
            least, most = min(least, self.tallies[1, pair]), max(most, self.tallies[1, pair])
        return objective, gap, iterations, least, most

    def lay_out(self):
        """As scikit-learn does: the support vectors' rows by class, how many each class has, and
        their coefficients as (k − 1 rivals) × support vectors."""
        cdef vector[uint8_t] is_used = vector[uint8_t](self.coefficients.shape[1])
        cdef Size own, rival, i, count = 0
        for rival in range(self.k - 1):
            for i in range(self.coefficients.shape[1]):
                is_used[i] |= self.coefficients[rival, i] != 0
        for i in range(self.coefficients.shape[1]):
            count += is_used[i]
        support, n_support = np.empty(count, np.int32), np.zeros(self.k, np.int32)
        cdef int32_t[::1] rows = support, sizes = n_support
        count = 0
        for own in range(self.k):
            for i in range(self.starts[own], self.starts[own + 1]):
                if is_used[self.in_order[i]]:
                    rows[count] = self.in_order[i]
                    sizes[own] += 1
                    count += 1
        return support, n_support, self.coefficients.base.take(support, axis=1)

    def uncentre(self, Matrix X, const double[::1] centre):
        """Turns the linear kernel's biases, of w·(x − centre) + b, into those of w·x + b."""
        cdef vector[double] along = vector[double](X.rows)
        cdef Size pair, i
        for i in self.in_order:
            along[i] = row_dot(row_of(X, i), &centre[0])
        for pair in range(self.count):
            for i in range(self.size(pair)):
                self.numbers[0, pair] -= self.coefficient(pair, i)[0] * along[self.row(pair, i)]

    def sums_of_rows(self, Matrix X, const double[::1] centre):
        """Σ βᵢ(xᵢ − centre) for each pair. `centre` may be None."""
        sums = np.zeros((self.count, X.columns))
        cdef double[:, ::1] out = sums
        cdef vector[double] line = vector[double](0 if centre is None else X.columns)
        cdef Size pair, i
        cdef double beta
        for pair in range(self.count):
            for i in range(self.size(pair)):
                beta = self.coefficient(pair, i)[0]
                if beta != 0 and centre is None:
                    row_add(row_of(X, self.row(pair, i)), beta, &out[pair, 0])
                elif beta != 0:
                    unpack_row(row_of(X, self.row(pair, i)), &centre[0], 1, line.data(), X.columns)
                    add_scaled(&out[pair, 0], beta, line.data(), X.columns)
        return sums

    cdef inline Size class_size(self, Size own) noexcept nogil:
        return self.starts[own + 1] - self.starts[own]

    cdef inline Size size(self, Size pair) noexcept nogil:
        return self.class_size(self.first[pair]) + self.class_size(self.second[pair])

    cdef inline bint is_untried(self, Size pair) noexcept nogil:
        return self.tallies[1, pair] == UNTRIED

    cdef inline bint is_of_first(self, Size pair, Size i) noexcept nogil:
        return i < self.class_size(self.first[pair])

    cdef inline Size row(self, Size pair, Size i) noexcept nogil:
        """Of the pair's variable i."""
        if self.is_of_first(pair, i):
            return self.members[self.starts[self.first[pair]] + i]
        return self.members[self.starts[self.second[pair]] + i - self.class_size(self.first[pair])]

    cdef inline double* coefficient(self, Size pair, Size i) noexcept nogil:
        cdef Size rival = self.second[pair] - 1 if self.is_of_first(pair, i) else self.first[pair]
        return &self.coefficients[rival, self.row(pair, i)]

    cdef void list_rows(self, Size pair, int64_t* rows, double* signs) noexcept nogil:
        """By scikit-learn's signs the first class is positive, unless there are only two."""
        cdef Size i
        for i in range(self.size(pair)):
            rows[i] = self.row(pair, i)
            signs[i] = 1 if self.is_of_first(pair, i) == (self.k > 2) else -1

    cdef void store_beta(self, Size pair, const double* beta) noexcept nogil:
        cdef Size i
        for i in range(self.size(pair)):
            self.coefficient(pair, i)[0] = beta[i] + 0.0  # never −0

    cdef inline void report(
        self, Size pair, double bias, double objective, double gap, Size iterations,
        Progress progress,
    ) noexcept nogil:
        self.numbers[0, pair], self.numbers[1, pair], self.numbers[2, pair] = bias, objective, gap
        self.tallies[0, pair], self.tallies[1, pair] = iterations, progress
