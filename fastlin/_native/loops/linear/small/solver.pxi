# What the solvers of one small problem share: its exact Hessian, and the correction that turns
# their last slopes into a dual point. That is solvers/linear/correction/ with all the rows and
# their own factor; the certificate then checks the result like any other.
#
# Uses linear/losses.pxi: Loss, HINGE, SQUARED_HINGE, margin_loss, softmax_loss, SOFTMAX_LOSS.
# Uses linear/penalties.pxi: has_kinks, Kinks, kinks_of, least_slope.
# Uses linear/active_set.pxi: ActiveSet.
# Uses linear/small/design.pxi: SmallDesign.

cdef enum:
    SMALL_STEPS = 100  # iterations, after which the adaptive solvers will do better


cdef class SmallSolver:
    """For k outputs that are coupled, so one unless the loss is the softmax. Arrays over rows have
    a line for each output, laid out as the design's are."""

    cdef SmallDesign A
    cdef SmallDesign curved  # for the hinges: the rows in H, if they are few
    cdef double share        # of the rows, that H was last made from
    cdef Loss loss
    cdef Size k, size, cells  # size is k × variables, and cells is k × the design's step
    cdef bint kinked, weighted, halted
    cdef int threads
    cdef object watch, error  # see `SmallBatch.solve`; and what it raised
    cdef const double* offsets
    cdef double* targets
    cdef double positive, boost, tol, settled, loss_sum
    cdef double* l2
    cdef vector[Kinks] kinks
    cdef double* theta
    cdef double* gradient   # of the loss
    cdef double* direction
    cdef double* foreseen   # the step that the slopes' change stands for
    cdef double* summed     # the gradient, with that change
    cdef double* H
    cdef double* scores
    cdef double* slopes
    cdef double* diagonal   # row i's Hessian in H is diag(diagonal) − diagonal mixingᵀ
    cdef double* mixing
    cdef double* change     # of the slopes
    cdef double* moves      # of the scores
    cdef double* spare
    cdef ActiveSet factor
    cdef vector[vector[double]] memory

    cdef void pose(self, SmallDesign A, Loss loss, Size k, const double[::1] l2,
                   const double[::1] l1, const double[:, :] bounds, bint weighted) except *:
        cdef Size j
        self.A, self.loss, self.k, self.weighted = A, loss, k, weighted
        self.size, self.cells = k * A.variables, k * A.step
        self.curved = A.room_for_some() if loss in (HINGE, SQUARED_HINGE) else None
        self.memory.reserve(32)
        self.factor = ActiveSet(self.size)
        self.l2, self.theta = self.new(self.size), self.new(self.size)
        self.gradient, self.direction = self.new(self.size), self.new(self.size)
        self.foreseen, self.summed = self.new(self.size), self.new(self.size)
        self.targets = A.targets
        self.H = self.new(self.size * self.size)
        self.scores, self.slopes = self.new(self.cells), self.new(self.cells)
        self.diagonal, self.mixing = self.new(self.cells), self.new(self.cells)
        self.change, self.moves = self.new(self.cells), self.new(self.cells)
        self.spare = self.new(self.cells + self.size)
        for j in range(self.size):
            self.l2[j] = l2[j % A.variables]
            self.kinks.push_back(kinks_of(l1, bounds, j % A.variables))
            self.kinked |= has_kinks(self.kinks[j])

    cdef double* new(self, Size count) except NULL:
        self.memory.resize(self.memory.size() + 1)
        self.memory.back().resize(count + 8)
        cdef double* first = self.memory.back().data()
        return first + (LINE - <size_t>first % LINE) % LINE // 8

    cdef int solve(self, int most_steps, double* values) noexcept nogil:
        """Improves `theta`, and writes the objective after each step to `values`. Returns how many
        steps there were; negated, less one, unless `correct` has succeeded."""
        return -1

    cdef bint halts(self) noexcept nogil:
        if self.watch is not None and not self.halted:
            with gil:
                try:
                    self.halted = self.watch()
                except BaseException as error:
                    self.halted, self.error = True, error
        return self.halted

    cdef void add_offsets(self, double* scores) noexcept nogil:
        cdef Size c, step = self.A.step
        for c in range(self.k if self.offsets else 0):
            add_scaled(scores + c * step, 1.0, self.offsets + c * step, self.A.length)

    cdef double apply_loss(self, double* scores, double* curvature) noexcept nogil:
        """Turns the scores into slopes, and returns the loss."""
        if self.loss == SOFTMAX_LOSS:
            return softmax_loss(scores, curvature, self.A.step, self.k, self.targets,
                                self.A.weights, self.A.length)
        return margin_loss(self.loss, scores, curvature, self.targets, self.A.weights,
                           self.positive, self.boost, self.A.length,
                           self.weighted or self.boost != 1)

    cdef double penalty(self, double step) noexcept nogil:
        """At θ + step × direction."""
        cdef Size j
        cdef double x, summed = 0
        for j in range(self.size):
            x = self.theta[j] + step * self.direction[j] if step else self.theta[j]
            summed += self.l2[j] * x * x / 2 + self.kinks[j].l1 * fabs(x)
        return summed

    cdef void sum_gradient(self) noexcept nogil:
        fill(self.gradient, self.size, 0)
        self.A.add_transposed_times(self.slopes, self.k, self.gradient, self.threads)

    cdef void build_hessian(self) noexcept nogil:
        cdef Size j
        cdef int threads = self.threads
        self.share = 1
        if self.k > 1:
            self.couple_classes()
        elif self.curved is not None and self.curved.take(self.A, self.diagonal, self.threads):
            self.share = self.curved.rows / <double>self.A.rows
            threads = threads_for(self.curved.rows * self.size * self.size / 8.0, threads)
            parallel_for(threads, threads, SmallDesign.gram, self.curved, self.curved.weights,
                         <double*>NULL, self.H, self.size)
        else:
            parallel_for(threads, threads, SmallDesign.gram, self.A, self.diagonal, <double*>NULL,
                         self.H, self.size)
        for j in range(self.size):
            self.H[j * (self.size + 1)] *= 1 + 1e-14
            self.H[j * (self.size + 1)] += self.l2[j] + 1e-100

    cdef void fill_pair(self, Part part) noexcept nogil:
        """The block of two classes c > d, but for its sign."""
        cdef Size c = part.index // self.k, d = part.index % self.k, n = self.A.variables
        part.index, part.count = 0, 1
        if c > d:
            self.A.gram(self.diagonal + c * self.A.step, self.mixing + d * self.A.step,
                        self.H + c * n * self.size + d * n, self.size, part)

    cdef void couple_classes(self) noexcept nogil:
        """diag(p) − ppᵀ = Σ over c < d of p_c p_d (e_c − e_d)(e_c − e_d)ᵀ, free of cancellation."""
        cdef Size c, d, i, j, n = self.A.variables, size = self.size
        cdef double* block
        cdef double stiffness
        fill(self.H, size * size, 0)
        parallel_for(self.k * self.k, self.threads, SmallSolver.fill_pair, self)
        for c in range(self.k):
            for d in range(c):
                block = self.H + c * n * size + d * n
                for j in range(n):
                    for i in range(n):
                        block[j * size + i] *= -1
                    memcpy(self.H + (d * n + j) * size + c * n, block + j * size, 8 * n)
                    add_scaled(self.H + (c * n + j) * size + c * n, -1.0, block + j * size, n)
                    add_scaled(self.H + (d * n + j) * size + d * n, -1.0, block + j * size, n)
        # A shift common to all classes has no gradient, so any curvature along it does no harm.
        for j in range(n):
            stiffness = 0
            for c in range(0 if has_kinks(self.kinks[j]) else self.k):
                stiffness += self.H[(c * n + j) * (size + 1)] / (self.k * self.k)
            for c in range(self.k):
                for d in range(self.k):
                    self.H[(c * n + j) * size + d * n + j] += stiffness

    cdef double aim(self, const double* gradient) noexcept nogil:
        """Sets `direction` to the Newton step from θ + foreseen, by the present factor and signs.
        Returns the decrement."""
        cdef Size j
        for j in range(self.size):
            self.spare[j] = self.direction[j] = -self.residual(gradient, j)
        self.factor.solve(self.direction)
        return dot(self.direction, self.spare, self.size)

    cdef inline double residual(self, const double* gradient, Size j) noexcept nogil:
        cdef double smooth = gradient[j] + self.l2[j] * (self.theta[j] + self.foreseen[j])
        return least_slope(self.theta[j], smooth, self.kinks[j]) if self.kinked else smooth

    cdef bint correct(self, double value) noexcept nogil:
        """Lets the rows absorb the gradient, starting along `direction`. Returns whether little
        was left, and no score with much curvature had far to move."""
        cdef int round
        fill(self.change, self.cells, 0)
        for round in range(4):
            self.A.times(self.direction, self.k, self.moves, self.threads)
            if self.move_slopes() > self.settled:
                return False
            add_scaled(self.foreseen, 1.0, self.direction, self.size)
            memcpy(self.summed, self.gradient, 8 * self.size)
            self.A.add_transposed_times(self.change, self.k, self.summed, self.threads)
            if self.residual_cost(value) <= 0.1 * self.tol * value:
                return True
            self.aim(self.summed)
        return False

    cdef double move_slopes(self) noexcept nogil:
        """Adds the rows' Hessians times `moves` to `change`, but holds each row that would lose
        half a slope or leave the domain. Returns the longest move that matters."""
        cdef Size c, i = 0, step = self.A.step, at
        cdef vec[double] zero = splat(<double>0), longest = zero, mean, move, new, own, limit, room
        while i < self.A.length:
            mean, room = zero, splat(<double>1)
            limit = load(self.A.weights + i) * self.factors(i)
            for c in range(self.k if self.k > 1 else 0):
                mean = mean + load(self.mixing + c * step + i) * load(self.moves + c * step + i)
            for c in range(self.k):
                at = c * step + i
                move, own = load(self.moves + at) - mean, load(self.slopes + at)
                new = load(self.change + at) + load(self.diagonal + at) * move
                store(self.moves + at, new)
                longest = larger(longest, select(load(self.diagonal + at) > splat(1e-3) * limit,
                                                 magnitude(move), zero))
                room = smaller(room, select(own == zero, -magnitude(new), own * (own + new + new)))
                if self.loss != SQUARED_HINGE:
                    room = smaller(room, limit - magnitude(own + new))
            for c in range(self.k):
                at = c * step + i
                store(self.change + at,
                      select(room < zero, load(self.change + at), load(self.moves + at)))
            i += lanes(self.moves)
        return greatest(longest)

    cdef inline vec[double] factors(self, Size i) noexcept nogil:
        """On the weights of a vector of rows."""
        return select(load(self.targets + i) == splat(self.positive), splat(self.boost),
                      splat(<double>1))

    cdef double residual_cost(self, double value) noexcept nogil:
        """What the residual adds to the gap; see `Stationarity`."""
        cdef Size j
        cdef double r, cost = 0, rounding = 1e-14 * sqrt(dot(self.slopes, self.slopes, self.cells))
        for j in range(self.size):
            r = fabs(self.residual(self.summed, j))
            if self.l2[j]:
                cost += r * r / (2 * self.l2[j])
            elif self.kinks[j].l1:
                cost += value * r / self.kinks[j].l1
            elif not r <= rounding:
                return INFINITY
        return cost
