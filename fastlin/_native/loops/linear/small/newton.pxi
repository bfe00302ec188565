# Newton's method with the exact Hessian, for a small problem with a smooth loss. Under an L1
# penalty or bounds, each step is a proximal one.
#
# Uses linear/losses.pxi: SOFTMAX_LOSS.
# Uses linear/penalties.pxi: moved.
# Uses linear/small/solver.pxi: SmallSolver.

cdef class SmallNewton(SmallSolver):
    cdef double* curvature  # unweighted, at θ
    cdef double patience    # with steps that are cut short

    cdef int solve(self, int most_steps, double* values) noexcept nogil:
        cdef int steps = 0
        cdef double decrement, length, short_steps = 0  # each by its cost
        self.A.times(self.theta, self.k, self.scores, self.threads)
        self.add_offsets(self.scores)
        fill(self.moves, self.cells, 0)
        cdef double value = self.evaluate(0)
        self.sum_gradient()
        while True:
            decrement = self.newton_direction()
            if steps == 0 and self.is_proved(value):
                return 0
            length = 0 if steps == most_steps or self.halts() else self.search(&value, decrement)
            if length == 0:
                return steps if self.is_proved(value) else -1 - steps
            self.take_step(length)
            values[steps] = value
            steps += 1
            # The last factor is near enough to spare a new one, if the step was a small one.
            if decrement * decrement < 10 * self.tol * value * value and self.is_proved(value):
                return steps
            short_steps += (length < 0.5) * (0.1 + 0.9 * self.share)
            if short_steps > self.patience:
                return -1 - steps

    cdef void take_step(self, double length) noexcept nogil:
        """To where it was last evaluated."""
        cdef Size j
        for j in range(self.size):
            self.theta[j] = moved(self.theta[j], length * self.direction[j], self.kinks[j])
        add_scaled(self.scores, length, self.moves, self.cells)
        self.sum_gradient()

    cdef bint is_proved(self, double value) noexcept nogil:
        """Keeps `direction` if not."""
        memcpy(self.curvature + self.cells, self.direction, 8 * self.size)
        fill(self.foreseen, self.size, 0)
        if self.aim(self.gradient) <= (0.03 if self.kinked else 0.5) * self.tol * value:
            if self.correct(value):
                return True
        memcpy(self.direction, self.curvature + self.cells, 8 * self.size)
        return False

    cdef double evaluate(self, double length) noexcept nogil:
        """The objective `length` along the direction. Leaves the slopes and curvature there."""
        cdef Size i
        for i in range(self.cells):
            self.slopes[i] = self.scores[i] + length * self.moves[i]
        self.loss_sum = self.apply_loss(self.slopes, self.curvature)
        return self.loss_sum + self.penalty(length)

    cdef double newton_direction(self) noexcept nogil:
        """Returns the decrement."""
        cdef Size j
        cdef double decrement = 0
        self.weigh_curvature()
        self.build_hessian()
        for j in range(self.size):
            self.direction[j] = self.theta[j]
            self.summed[j] = self.gradient[j] + self.l2[j] * self.theta[j]
        self.factor.pose(self.H, self.kinks.data(), self.direction, self.summed)
        if not self.kinked:
            self.factor.factor()
            fill(self.foreseen, self.size, 0)
            return self.aim(self.gradient)
        self.factor.sweep(3)
        self.factor.run(4 * self.size + 10)
        for j in range(self.size):
            decrement -= self.kinks[j].l1 * (fabs(self.direction[j]) - fabs(self.theta[j]))
            self.direction[j] -= self.theta[j]
            decrement -= self.direction[j] * (self.gradient[j] + self.l2[j] * self.theta[j])
        return decrement

    cdef void weigh_curvature(self) noexcept nogil:
        cdef Size c, i = 0, at
        cdef vec[double] weight, weighted
        while i < self.A.length:
            weight = load(self.A.weights + i)
            if self.loss != SOFTMAX_LOSS:
                store(self.diagonal + i, weight * load(self.curvature + i))
            for c in range(self.k if self.loss == SOFTMAX_LOSS else 0):
                at, weighted = c * self.A.step + i, self.weighted_p(c, i)
                store(self.diagonal + at, weighted)
                store(self.mixing + at, weighted / larger(weight, splat(1e-300)))
            i += lanes(self.slopes)

    cdef double search(self, double* value, double decrement) noexcept nogil:
        """Finds about where the slope is zero, by bracketed Newton steps. That pays on raw data,
        where it brings in the rows that the Hessian did not see; and a trial needs no product."""
        cdef double low = 0, high = INFINITY, length = 1, reached, slope, guess
        cdef int trial
        if not decrement > 0:
            return 0
        self.A.times(self.direction, self.k, self.moves, self.threads)
        for trial in range(40):
            reached = self.evaluate(length)
            if decrement < 1e-12 * value[0] and reached < value[0] * (1 + 1e-12):  # all rounding
                break
            slope = self.slope(length)
            if reached <= value[0] - 1e-4 * length * decrement:
                if fabs(slope) <= 0.15 * decrement or high - low < 1e-3 * length or trial > 15:
                    break
                if self.kinked and length == 1:  # the kinks are worth more than a better length
                    break
            else:
                slope = max(slope, 1e-300)
            low, high = (length, high) if slope < 0 else (low, length)
            guess = length - slope / self.bend()
            if high == INFINITY:  # the curvature is fading, so the guess falls short
                length = min(length + 1.5 * (guess - length), 4 * length)
            elif low < guess < high and (trial < 3 or trial % 2):
                length = guess
            else:
                length = max(sqrt(low * high), high / 8)
        else:
            self.evaluate(0)
            return 0
        value[0] = reached
        return length

    cdef double slope(self, double length) noexcept nogil:
        """Of the objective along the direction, where it was last evaluated."""
        cdef Size j
        cdef double x, slope = dot(self.slopes, self.moves, self.cells)
        for j in range(self.size):
            x = self.theta[j] + length * self.direction[j]
            slope += self.direction[j] * (self.l2[j] * x + copysign(self.kinks[j].l1, x))
        return slope

    cdef double bend(self) noexcept nogil:
        """The second derivative there. For the softmax, a row's is the variance of its moves."""
        cdef Size c, i = 0, at
        cdef vec[double] zero = splat(<double>0), sums = zero, mean, move, weight
        cdef double bend = 1e-300
        while i < self.A.length:
            weight, mean = load(self.A.weights + i), zero
            for c in range(self.k if self.loss == SOFTMAX_LOSS else 0):
                mean = mean + self.weighted_p(c, i) * load(self.moves + c * self.A.step + i)
            mean = mean / larger(weight, splat(1e-300))
            for c in range(self.k):
                at = c * self.A.step + i
                move = load(self.moves + at) - mean
                sums = sums + move * move * (self.weighted_p(c, i) if self.loss == SOFTMAX_LOSS
                                             else weight * load(self.curvature + at))
            i += lanes(self.moves)
        for i in range(self.size):
            bend += self.l2[i] * self.direction[i] ** 2
        return bend + lane_sum(sums)

    cdef inline vec[double] weighted_p(self, Size c, Size i) noexcept nogil:
        """A slope of the softmax is weight × p, or weight × (p − 1) for the row's own class."""
        cdef vec[double] zero = splat(<double>0)
        cdef mask[double] is_own = load(self.targets + i) == splat(<double>c)
        return larger(load(self.slopes + c * self.A.step + i)
                      + select(is_own, load(self.A.weights + i), zero), zero)
