# Minimises  g·(x − x₀) + ½ (x − x₀)ᵀH(x − x₀) + Σ l1ⱼ|xⱼ|  within bounds, however collinear H is.
#
# This is the active-set method of Osborne, Presnell and Turlach ("A new approach to variable
# selection in least squares problems", 2000). With the signs of the active variables held, the
# minimiser is a Newton step away. A variable that meets a kink (zero or a bound) on the way
# leaves; after a whole step, those that can gain enter. The Cholesky factor follows each change in
# O(s²). Without kinks, all variables are active and this is a plain Cholesky solve.
#
# Uses core/tiles.pxi: dots.
# Uses linear/penalties.pxi: best_coordinate, is_at_kink, Kinks, kinks_of, least_slope, within.

cdef double SMALLEST_PIVOT = 1e-14  # as a share of its diagonal entry; less is rounding error

cdef enum:
    PANEL = 16  # columns of the factor that one call of the tile serves


@cython.final
cdef class ActiveSet:
    """Works in place on x and on the smooth part's `slopes` at x. H is size × size."""

    cdef Size size, count, step
    cdef int threads
    cdef const double* H
    cdef const Kinks* kinks
    cdef double* x
    cdef double* slopes
    cdef double* L         # LLᵀ is H over the active variables; its lines are `step` apart
    cdef double* inverses  # of L's diagonal
    cdef double* signs     # the side of zero that each active variable is on; 0 for the rest
    cdef double* slopes_x  # the x that `slopes` are up to date for
    cdef double* line
    cdef double* residual
    cdef Size* active
    cdef Scratch room

    def __init__(self, Size size):
        self.size, self.step, self.threads = size, padded(size) + 4, 1
        self.room = scratch(1, 8 * (size + 6) * self.step)
        self.inverses = <double*>self.room.at(0)
        self.signs, self.slopes_x = self.inverses + self.step, self.inverses + 2 * self.step
        self.line, self.residual = self.inverses + 3 * self.step, self.inverses + 4 * self.step
        self.active, self.L = <Size*>(self.inverses + 5 * self.step), self.inverses + 6 * self.step

    cdef void pose(
        self, const double* H, const Kinks* kinks, double* x, double* slopes
    ) noexcept nogil:
        self.H, self.kinks, self.x, self.slopes = H, kinks, x, slopes

    cdef void sweep(self, int least_sweeps) noexcept nogil:
        """Coordinate descent, for as long as it finds the support for less than the active set."""
        cdef Size j, size = self.size, flips
        cdef double best
        cdef int sweeps
        for sweeps in range(1, least_sweeps + size // 4 + 1):
            flips = 0
            for j in range(size):
                best = best_coordinate(self.x[j], self.slopes[j], self.H[j * size + j],
                                       self.kinks[j])
                if best != self.x[j]:
                    flips += is_at_kink(best, self.kinks[j]) or is_at_kink(self.x[j], self.kinks[j])
                    add_scaled(self.slopes, best - self.x[j], self.H + j * size, size)
                    self.x[j] = best
            if sweeps >= least_sweeps and flips < 2:
                return

    cdef void factor(self) noexcept nogil:
        """Makes the support active. A panel at a time, the tile takes off the columns before it."""
        cdef Size j, first = 0, last
        cdef int threads
        self.count = 0
        for j in range(self.size):
            self.signs[j] = 0 if is_at_kink(self.x[j], self.kinks[j]) else copysign(1, self.x[j])
            self.slopes_x[j], self.active[self.count] = self.x[j], j
            self.count += self.signs[j] != 0
        while first < self.count:
            last = min(first + PANEL, self.count)
            self.factor_rows(first, first, last)
            threads = threads_for((self.count - last) * (3.0 * first + 300), self.threads)
            parallel_for(threads, threads, ActiveSet.factor_below, self, first, last)
            first = last

    cdef void factor_below(self, Size first, Size last, Part part) noexcept nogil:
        cdef Size below = self.count - last
        if below:
            self.factor_rows(first, last + part.start(below), last + part.stop(below))

    cdef void factor_rows(self, Size first, Size top, Size bottom) noexcept nogil:
        """Some rows of the panel whose columns begin at `first`."""
        cdef Size a, b, p, step = self.step, last = min(first + PANEL, self.count)
        cdef double* row = self.L + top * step
        cdef double entry
        for a in range(top, bottom):
            for b in range(first, last):
                self.L[a * step + b] = -self.H[self.active[a] * self.size + self.active[b]]
        dots(row + first, step, row, step, self.L + first * step, step, bottom - top, first,
             last - first)
        for b in range(first, last):
            for a in range(max(top, b), bottom):
                row = self.L + a * step
                entry = -row[b]
                for p in range(first, b):
                    entry -= row[p] * self.L[b * step + p]
                if a == b:
                    self.set_pivot(b, entry)
                else:
                    row[b] = entry * self.inverses[b]

    cdef inline void set_pivot(self, Size a, double square) noexcept nogil:
        cdef double least = SMALLEST_PIVOT * self.H[self.active[a] * (self.size + 1)] + 1e-300
        self.L[a * (self.step + 1)] = sqrt(square if square > least else least)
        self.inverses[a] = 1 / self.L[a * (self.step + 1)]

    cdef inline void forward(self, double* line, Size count) noexcept nogil:
        cdef Size a
        for a in range(count):
            line[a] = (line[a] - dot(self.L + a * self.step, line, a)) * self.inverses[a]

    cdef inline void backward(self, double* line) noexcept nogil:
        cdef Size a
        for a in range(self.count - 1, -1, -1):
            line[a] *= self.inverses[a]
            add_scaled(line, -line[a], self.L + a * self.step, a)

    cdef void solve(self, double* right) noexcept nogil:
        """In place, over the active variables. The others become zero."""
        cdef Size a
        for a in range(self.count):
            self.line[a] = right[self.active[a]]
        self.forward(self.line, self.count)
        self.backward(self.line)
        fill(right, self.size, 0)
        for a in range(self.count):
            right[self.active[a]] = self.line[a]

    cdef bint run(self, double most_changes) noexcept nogil:
        """Returns whether the minimiser was reached within so many changes of the active set."""
        cdef double changes = 0
        cdef Size entered = 1
        cdef bint moved
        self.factor()
        while entered and changes <= most_changes:
            changes += self.descend(most_changes - changes)
            # If all that entered have left again at once, they did so by rounding alone.
            moved = self.update_slopes() or changes == 0
            entered = self.admit() if moved and changes <= most_changes else 0
            changes += entered
        return changes <= most_changes

    cdef Size descend(self, double most_changes) noexcept nogil:
        """Newton steps until one is taken whole. Returns how many variables left."""
        cdef Size a, j, blocking, left = 0
        cdef double length, end, first_end = 0
        cdef double* step = self.line
        for a in range(self.count):
            j = self.active[a]
            self.residual[a] = -(self.slopes[j] + self.kinks[j].l1 * self.signs[j])
        while left <= most_changes:
            memcpy(step, self.residual, 8 * self.count)
            self.forward(step, self.count)
            self.backward(step)
            if not isfinite(dot(step, step, self.count)):
                break
            blocking, length = -1, 1
            for a in range(self.count):
                j = self.active[a]
                end = copysign(INFINITY, step[a])
                if self.kinks[j].l1 and self.signs[j] * step[a] < 0:
                    end = 0
                end = within(end, self.kinks[j])
                if fabs(step[a]) * length > fabs(end - self.x[j]):
                    blocking, length, first_end = a, fabs((end - self.x[j]) / step[a]), end
            for a in range(self.count):
                j = self.active[a]
                self.x[j] = within(self.x[j] + length * step[a], self.kinks[j])
                self.residual[a] *= 1 - length
            if blocking < 0:
                break
            self.x[self.active[blocking]] = first_end
            self.remove(blocking)
            left += 1
        return left

    cdef void remove(self, Size place) noexcept nogil:
        """Deletes a row of L. Givens rotations of its columns then restore the triangle."""
        cdef Size a, b
        cdef double* row
        cdef double norm, cosine, sine
        self.signs[self.active[place]] = 0
        self.count -= 1
        for a in range(place, self.count):
            self.active[a], self.residual[a] = self.active[a + 1], self.residual[a + 1]
            memcpy(self.L + a * self.step, self.L + (a + 1) * self.step, 8 * (a + 2))
        for b in range(place, self.count):
            row = self.L + b * (self.step + 1)
            norm = sqrt(row[0] * row[0] + row[1] * row[1])
            cosine, sine, self.inverses[b] = row[0] / norm, row[1] / norm, 1 / norm
            for a in range(b, self.count):
                row[0], row[1] = cosine * row[0] + sine * row[1], cosine * row[1] - sine * row[0]
                row += self.step

    cdef double append(self, Size j) noexcept nogil:
        """Returns the new pivot, as a share of its diagonal entry."""
        cdef Size a, place = self.count
        cdef double* row = self.L + place * self.step
        for a in range(place):
            row[a] = self.H[j * self.size + self.active[a]]
        self.forward(row, place)
        cdef double square = self.H[j * (self.size + 1)] - dot(row, row, place)
        self.active[place], self.signs[j] = j, copysign(1, self.x[j] or -self.slopes[j])
        self.set_pivot(place, square)
        self.count += 1
        return square / self.H[j * (self.size + 1)]

    cdef bint update_slopes(self) noexcept nogil:
        """Returns whether x had changed."""
        cdef Size j
        cdef bint changed = False
        for j in range(self.size):
            if self.x[j] != self.slopes_x[j]:
                add_scaled(self.slopes, self.x[j] - self.slopes_x[j], self.H + j * self.size,
                           self.size)
                self.slopes_x[j], changed = self.x[j], True
        return changed

    cdef Size admit(self) noexcept nogil:
        """Lets in the few variables that promise most. Returns how many."""
        cdef Size j, best, entered = 0, most = 1 + self.count // 32
        cdef double excess, promise
        while entered < most:
            best, promise = -1, 0
            for j in range(self.size):
                excess = 0 if self.signs[j] else least_slope(self.x[j], self.slopes[j],
                                                             self.kinks[j])
                if fabs(excess) > 1e-11 * self.kinks[j].l1:
                    if excess * excess > promise * self.H[j * (self.size + 1)]:
                        best, promise = j, excess * excess / self.H[j * (self.size + 1)]
            if best < 0:
                break
            entered += 1
            # A column that the others span must push one of them out before the next can enter.
            if not self.append(best) > 1e-8:
                break
        return entered


def solve_lasso(
    const double[:, ::1] H, double[::1] slopes, double[::1] x, const double[::1] l1,
    const double[:, :] bounds, double work, int threads,
):
    """Updates x and `slopes` in place. Returns whether that reached the minimiser with about so
    much work on changes of the active set."""
    if not H.shape[0] == H.shape[1] == slopes.shape[0] == x.shape[0] == l1.shape[0] > 0:
        raise ValueError("The model's arrays do not fit together.")
    cdef ActiveSet solver = ActiveSet(x.shape[0])
    cdef Size j, support = 30
    cdef bint exact
    solver.threads = threads
    cdef vector[Kinks] kinks
    for j in range(x.shape[0]):
        kinks.push_back(kinks_of(l1, bounds, j))
    with nogil:
        solver.pose(&H[0, 0], kinks.data(), &x[0], &slopes[0])
        solver.sweep(5)
        for j in range(x.shape[0]):
            support += not is_at_kink(x[j], kinks[j])
        exact = solver.run(10 + work / (<double>support * support))
    return exact
