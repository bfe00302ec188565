# A small design matrix, copied once: centred, in float64, and a line for each variable, so that
# vectors run along the rows however few the features are. Rows of no weight are left out.
#
# Uses core/tiles.pxi: combine, dots.
# Uses core/matrix.pxi: gather_rows, Matrix.
# Uses linear/row_losses.pxi: RowLosses.

cdef enum:
    SMALL_CHUNK = 256  # rows at a time in a Gram matrix, so that they stay in cache
    SMALL_STRIP = 5    # the most lines of it at a time


@cython.final
cdef class SmallDesign:
    """`far_means` and `remoteness` are as `Centring` has them. It is `sound` if X is finite."""

    cdef readonly object far_means
    cdef readonly double remoteness
    cdef readonly bint sound
    cdef Size rows, length, step, variables  # `length` is `rows` padded; lines are `step` apart
    cdef int64_t* kept  # each row's place in X
    cdef double* lines
    cdef double* targets
    cdef double* weights
    cdef double* offsets  # a line for each output, or NULL
    cdef Scratch room

    def __init__(self, Matrix X, RowLosses losses, Size variables, bint centres):
        cdef Size c, i, count, n = X.columns, k = losses.k if losses.has_offsets else 0
        cdef int64_t row
        self.variables, self.step = variables, padded(X.rows) | 8
        self.room = scratch(1, 8 * ((variables + 3 + k) * self.step + (PAD + 1) * n))
        self.kept, self.targets = <int64_t*>self.room.at(0), <double*>self.room.at(0) + self.step
        self.weights, self.lines = self.targets + self.step, self.targets + 2 * self.step
        for i in range(X.rows):
            self.kept[self.rows], self.targets[self.rows] = i, losses.targets[i]
            self.weights[self.rows] = losses.weights[i] if losses.weighted else 1
            self.rows += self.weights[self.rows] > 0
        self.length = padded(self.rows)
        for i in range(-2, variables):
            fill(self.lines + i * self.step + self.rows, self.length - self.rows, 0)
        if variables > n:
            fill(self.line(n), self.rows, 1)
        self.far_means = np.zeros(n)
        cdef double[::1] means = self.far_means
        self.offsets = self.line(variables) if k else NULL
        for c in range(k):
            for i in range(self.length):
                row = self.kept[min(i, self.rows - 1)]
                self.line(variables + c)[i] = losses.offsets[c, row] * (i < self.rows)
        cdef double* block = self.line(variables + k)
        for i in range(0, self.rows, 16):
            count = min(<Size>PAD, self.rows - i)
            gather_rows(X, self.kept + i, count, &means[0], NULL, block, n)
            transpose(block, n, self.lines + i, self.step, count, n)
        self.sound = True
        for row in range(X.rows if self.rows < X.rows else 0):
            if not losses.weights[row] > 0:
                gather_rows(X, &row, 1, &means[0], NULL, block, n)
                self.sound &= dot(block, block, n) < 1e100
        for i in range(n):
            means[i] = self.measure(self.line(i), centres)

    cdef double measure(self, double* line, bint centres) noexcept:
        """Returns the mean if it is far, and then subtracts it if `centres`."""
        cdef Size i
        cdef double mean = sum_of(line, self.rows) / self.rows
        cdef double square = dot(line, line, self.rows) / self.rows
        self.sound &= square < 1e100
        if not 2 * mean * mean > square:
            return 0
        if centres:
            for i in range(self.rows):
                line[i] -= mean
            square = dot(line, line, self.rows) / self.rows + mean * mean
        self.remoteness = max(self.remoteness, mean**2 / max(square - mean**2, 1e-16 * square))
        return mean

    cdef inline double* line(self, Size variable) noexcept nogil:
        return self.lines + variable * self.step

    cdef void times(self, const double* theta, Size k, double* scores, int threads) noexcept nogil:
        fill(scores, k * self.step, 0)
        threads = threads_for(k * self.length * self.variables, threads)
        parallel_for(threads, threads, SmallDesign.add_scores, self, theta, k, scores)

    cdef void add_scores(
        self, const double* theta, Size k, double* scores, Part part
    ) noexcept nogil:
        cdef Size first = part_start(self.length, part.index, part.count)
        combine(scores + first, self.step, theta, self.variables, 1, self.lines + first, self.step,
                k, self.variables, part_start(self.length, part.index + 1, part.count) - first)

    cdef void add_transposed_times(
        self, const double* slopes, Size k, double* gradient, int threads
    ) noexcept nogil:
        threads = threads_for(k * self.length * self.variables, threads)
        parallel_for(threads, threads, SmallDesign.add_sums, self, slopes, k, gradient)

    cdef void add_sums(
        self, const double* slopes, Size k, double* gradient, Part part
    ) noexcept nogil:
        cdef Size first = part.start(self.variables)
        dots(gradient + first, self.variables, slopes, self.step, self.line(first), self.step, k,
             self.length, part.stop(self.variables) - first)

    cdef SmallDesign room_for_some(self):
        """For `take` to fill with up to half of the rows."""
        cdef SmallDesign some = SmallDesign.__new__(SmallDesign)
        some.variables, some.step = self.variables, padded(self.step // 2 + 1) | 8
        some.room = scratch(1, 8 * (self.variables + 2) * some.step)
        some.kept, some.weights = <int64_t*>some.room.at(0), <double*>some.room.at(0) + some.step
        some.lines = some.weights + some.step
        return some

    cdef bint take(self, SmallDesign whole, const double* factors, int threads) noexcept nogil:
        """Copies the rows that have a factor, with that as their weight; unless they are so many
        that a Gram matrix would not repay it."""
        cdef Size i, count = 0
        cdef Size most = whole.rows * self.variables // (self.variables + BYTES)
        for i in range(whole.rows):
            count += factors[i] != 0
        if count >= min(most, whole.length // 2):
            return False
        self.rows, self.length = 0, padded(count + 1)
        for i in range(whole.rows):
            self.kept[self.rows], self.weights[self.rows] = i, factors[i]
            self.rows += factors[i] != 0
        fill(self.weights + count, self.length - count, 0)
        threads = threads_for(4 * count * self.variables, threads)
        parallel_for(threads, threads, SmallDesign.copy_kept, self, whole)
        return True

    cdef void copy_kept(self, SmallDesign whole, Part part) noexcept nogil:
        cdef Size i, j
        cdef const double* source
        cdef double* line
        for j in range(part.start(self.variables), part.stop(self.variables)):
            source, line = whole.line(j), self.line(j)
            for i in range(self.rows):
                line[i] = source[self.kept[i]]
            fill(line + self.rows, self.length - self.rows, 0)

    cdef void gram(
        self, const double* factors, const double* more_factors, double* G, Size step, Part part
    ) noexcept nogil:
        """G = Σ factorᵢ aᵢaᵢᵀ, with its lines `step` apart, times `more_factors` unless NULL.
        A part fills every so many strips of the lower triangle, and their mirror image."""
        cdef double[SMALL_STRIP * SMALL_CHUNK] scaled
        cdef double[SMALL_CHUNK] own
        cdef Size i, j, line, count, height, first = 0, size = self.variables
        cdef Size strip = SMALL_STRIP if REGISTERS == 32 else 4  # what suits the tile
        cdef const double* a
        while first < self.length:
            count, j = min(<Size>SMALL_CHUNK, self.length - first), part.index * strip
            for i in range(count):
                own[i] = factors[first + i] * (more_factors[first + i] if more_factors else 1)
            while j < size:
                height = min(strip, size - j)
                for line in range(height):
                    a = self.line(j + line) + first
                    fill(G + (j + line) * step, 0 if first else j + height, 0)
                    for i in range(count):
                        scaled[line * SMALL_CHUNK + i] = own[i] * a[i]
                dots(G + j * step, step, &scaled[0], SMALL_CHUNK, self.lines + first, self.step,
                     height, count, j + height)
                for i in range(j + height if first + count == self.length else 0):
                    for line in range(max(j, i + 1), j + height):
                        G[i * step + line] = G[line * step + i]
                j += part.count * strip
            first += count
