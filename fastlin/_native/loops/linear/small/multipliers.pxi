# The hinge on a small problem, by the method of multipliers: Newton's method on a hinge that is
# smoothed over a width 1/σ, as in solvers/linear/lagrangian/. Its Hessian has only the rows within
# that width, where the interior point method's has them all.
#
# With the shortfall r = 1 − margin, a row's dual is u = clip(multiplier + σr, 0, 1), and its
# smoothed loss is ur − (u − multiplier)² / 2σ.
#
# Uses linear/hinge.pxi: clip.
# Uses linear/small/newton.pxi: SmallNewton.

cdef class SmallMultipliers(SmallNewton):
    cdef double sigma  # zero while another method is at work
    cdef double* multipliers
    cdef double value, gap  # the smoothed objective; and the rows' part of the true duality gap
    cdef Size newton_steps_left

    cdef int by_multipliers(self, int most_steps, double* values) noexcept nogil:
        """As `solve`. A step is one update of the multipliers."""
        cdef int steps = 0, newton_steps
        self.sigma, self.newton_steps_left = 4, 100 + self.size
        if self.penalty(0) == 0:  # the best intercept alone puts a whole class on the margin
            self.sigma = 0.5
            fill(self.theta, self.size, 0)
        self.A.times(self.theta, 1, self.scores, self.threads)
        self.add_offsets(self.scores)
        fill(self.multipliers, self.cells, 0.5)
        while steps < most_steps and self.newton_steps_left > 0 and self.sigma < 1e7:
            newton_steps = self.minimise()
            values[steps] = self.loss_sum + self.penalty(0)
            steps += 1
            if self.gap <= 0.5 * self.tol * self.value and self.finds_dual_point():
                return steps
            self.update_multipliers()
            self.sigma *= 4 if newton_steps <= 4 else 2
        return -1 - steps

    cdef int minimise(self) noexcept nogil:
        """Until the smoothing is what limits the gap; or, once that is small, to the end. Returns
        the number of Newton steps."""
        cdef int steps = 0
        cdef double decrement, length, goal
        fill(self.moves, self.cells, 0)
        self.value = self.evaluate(0)
        self.sum_gradient()
        while self.newton_steps_left > 0:
            steps, self.newton_steps_left = steps + 1, self.newton_steps_left - 1
            decrement = self.newton_direction()
            length = self.search(&self.value, decrement)
            self.take_step(length)
            goal = 0.5 * self.tol * self.value
            if self.halts():
                self.newton_steps_left = 0
            if decrement <= (0.3 * self.gap if self.gap > goal else 1e-3 * goal):
                break
            if length == 0:
                self.newton_steps_left = 0
        return steps

    cdef void update_multipliers(self) noexcept nogil:
        cdef Size i = 0
        while i < self.A.length:
            store(self.multipliers + i, self.dual_at(i, self.shortfall(i, 0)))
            i += lanes(self.scores)

    cdef bint finds_dual_point(self) noexcept nogil:
        """The nearer a dual is to a bound, the less it is asked to move."""
        cdef vec[double] dual
        cdef Size i = 0
        while i < self.A.length:
            dual = self.dual_at(i, self.shortfall(i, 0))
            store(self.curvature + i, load(self.curvature + i) * smaller(dual, splat(1.0) - dual))
            i += lanes(self.scores)
        self.newton_direction()
        return self.is_proved(self.value)

    cdef inline vec[double] signs(self, Size i) noexcept nogil:
        return select(load(self.targets + i) == splat(self.positive), splat(1.0), splat(-1.0))

    cdef inline vec[double] shortfall(self, Size i, double length) noexcept nogil:
        return splat(1.0) - self.signs(i) * (load(self.scores + i)
                                             + splat(length) * load(self.moves + i))

    cdef inline vec[double] dual_at(self, Size i, vec[double] shortfall) noexcept nogil:
        return clip(load(self.multipliers + i) + splat(self.sigma) * shortfall, 1)

    cdef double evaluate(self, double length) noexcept nogil:
        if not self.sigma:
            return SmallNewton.evaluate(self, length)
        cdef vec[double] zero = splat(<double>0), loss = zero, bound = zero, squares = zero
        cdef vec[double] shortfall, dual, weight, change
        cdef Size i = 0
        while i < self.A.length:
            weight = load(self.A.weights + i) * self.factors(i)
            shortfall = self.shortfall(i, length)
            dual = self.dual_at(i, shortfall)
            change = dual - load(self.multipliers + i)
            loss = loss + weight * larger(shortfall, zero)
            bound, squares = bound + weight * dual * shortfall, squares + weight * change * change
            store(self.slopes + i, -(self.signs(i) * weight * dual))
            store(self.curvature + i, select(smaller(dual, splat(1.0) - dual) > zero,
                                             splat(self.sigma) * self.factors(i), zero))
            i += lanes(self.scores)
        self.loss_sum, self.gap = lane_sum(loss), lane_sum(loss - bound)
        return lane_sum(bound) - lane_sum(squares) / (2 * self.sigma) + self.penalty(length)

    cdef void build_hessian(self) noexcept nogil:
        """With no row on the margin, a free intercept is given the curvature of one."""
        cdef double* corner = self.H + self.size * self.size - 1
        SmallNewton.build_hessian(self)
        if self.sigma and corner[0] < 1e-90:
            corner[0] += self.sigma * self.A.weights[0]
