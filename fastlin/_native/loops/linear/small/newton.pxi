# Newton's method with the exact Hessian, for a small problem with a smooth loss. Under an L1
# penalty each step is a proximal one.
#
# Uses linear/losses.pxi: SOFTMAX_LOSS.
# Uses linear/small/solver.pxi: SmallSolver.

@cython.final
cdef class SmallNewton(SmallSolver):
    cdef double* curvature  # unweighted, at θ

    cdef int solve(self, int most_steps, double* values) noexcept nogil:
        cdef int steps = 0
        cdef double decrement, length
        self.A.times(self.theta, self.k, self.scores)
        fill(self.moves, self.cells, 0)
        cdef double value = self.evaluate(0)
        self.sum_gradient()
        while True:
            decrement = self.newton_direction()
            if steps == 0 and self.is_proved(value):
                return 0
            length = self.search(&value, decrement) if steps < most_steps else 0
            if length == 0:
                return steps if self.is_proved(value) else -1 - steps
            add_scaled(self.theta, length, self.direction, self.size)
            add_scaled(self.scores, length, self.moves, self.cells)
            self.sum_gradient()
            values[steps] = value
            steps += 1
            # The last factor is near enough to spare a new one, if the step was a small one.
            if decrement * decrement < 10 * self.tol * value * value and self.is_proved(value):
                return steps

    cdef bint is_proved(self, double value) noexcept nogil:
        """Keeps `direction` if not."""
        memcpy(self.curvature + self.cells, self.direction, 8 * self.size)
        fill(self.foreseen, self.size, 0)
        if self.aim(self.gradient) <= (0.03 if self.has_l1 else 0.5) * self.tol * value:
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
        self.factor.pose(self.H, self.l1, self.direction, self.summed)
        if not self.has_l1:
            self.factor.factor()
            fill(self.foreseen, self.size, 0)
            return self.aim(self.gradient)
        self.factor.sweep(4)
        self.factor.run(4 * self.size + 10)
        for j in range(self.size):
            decrement -= self.l1[j] * (fabs(self.direction[j]) - fabs(self.theta[j]))
            self.direction[j] -= self.theta[j]
            decrement -= self.direction[j] * (self.gradient[j] + self.l2[j] * self.theta[j])
        return decrement

    cdef void weigh_curvature(self) noexcept nogil:
        cdef Size c, i = 0, at
        cdef vec[double] zero = splat(<double>0), weight, weighted
        while i < self.A.length:
            weight = load(self.A.weights + i)
            if self.loss != SOFTMAX_LOSS:
                store(self.diagonal + i, weight * load(self.curvature + i))
            # A slope is weight × p, or weight × (p − 1) for the row's own class.
            for c in range(self.k if self.loss == SOFTMAX_LOSS else 0):
                at = c * self.A.step + i
                weighted = load(self.slopes + at) + select(
                    load(self.A.targets + i) == splat(<double>c), weight, zero
                )
                store(self.diagonal + at, larger(weighted, zero))
                store(self.mixing + at, larger(weighted, zero) / larger(weight, splat(1e-300)))
            i += lanes(self.slopes)

    cdef double search(self, double* value, double decrement) noexcept nogil:
        """Armijo's rule. The scores along the direction are known, so a trial needs no product."""
        cdef double length = 1, reached, further
        cdef int _
        if not decrement > 0:
            return 0
        self.A.times(self.direction, self.k, self.moves)
        reached = self.evaluate(1)
        if decrement < 1e-12 * value[0] and reached < value[0] * (1 + 1e-12):  # lost in rounding
            value[0] = reached
            return 1
        # The model foresees half the decrement. Much more means that the curvature is fading.
        if value[0] - reached > 0.58 * decrement and not self.has_l1:
            for _ in range(6):
                further = self.evaluate(1.7 * length)
                if not further < reached:
                    break
                reached, length = further, 1.7 * length
            value[0] = self.evaluate(length)
            return length
        for _ in range(30):
            if reached <= value[0] - 1e-4 * length * decrement:
                value[0] = reached
                return length
            # The lowest point of the parabola, kept within reason.
            length *= min(
                max(decrement / 2 / ((reached - value[0]) / length + decrement), 0.1), 0.7
            )
            reached = self.evaluate(length)
        self.evaluate(0)
        return 0
