# The hinges on a small problem, by a primal-dual interior point method, which needs no tuning:
#
#     minimise ½ θ·l2 θ + Σ cᵢξᵢ   subject to   marginᵢ + ξᵢ − tᵢ = 1,   ξ, t ≥ 0
#
# α is the multiplier of t, and ν = c − α that of ξ. A Newton step towards αt = νξ = μ solves
#
#     (l2 + Σ Dᵢ aᵢaᵢᵀ) dθ = Σ yᵢ(αᵢ + Dᵢrᵢ) aᵢ − l2 θ,     dα = D (r − d margin)
#
# with D = 1 / (t/α + ξ/ν) and r = 1 − margin + μ/α − μ/ν. See Ferris and Munson, "Interior-point
# methods for massive support vector machines", 2002, and for the second solve with each factor,
# Mehrotra, "On the implementation of a primal-dual interior point method", 1992.
#
# The squared hinge has no upper bound on α, and α/2c more in its margin. It is the case in which
# ξ = 1 and ν = 2c stay fixed. Newton's method is quicker for it, unless the classes are separable.
# So, on many rows, is the method of multipliers for the hinge. This takes over where they fail.
#
# Uses linear/losses.pxi: HINGE.
# Uses linear/small/newton.pxi: SmallNewton.
# Uses linear/small/multipliers.pxi: SmallMultipliers.

@cython.final
cdef class SmallHinge(SmallMultipliers):
    """The rows that pad the design have y = 0, and so are a problem of their own."""

    cdef double* y
    cdef double* alpha
    cdef double* nu
    cdef double* t
    cdef double* xi
    cdef double* goal_t   # for the product αt, divided by α
    cdef double* goal_xi  # for the product νξ, divided by ν
    cdef double boxed     # 1 for the hinge, and 0 for the squared hinge

    cdef int solve(self, int most_steps, double* values) noexcept nogil:
        # For a fine tolerance α is put on its bounds at the end, which takes a wide berth.
        cdef bint snaps = self.tol < 2e-5 and self.loss == HINGE
        cdef double goal = min(self.tol, 1e-9) if snaps else 0.5 * self.tol
        cdef double mu, value, gap, length, shrinkage
        cdef int steps = 0
        if self.patience:
            if self.loss == HINGE:
                steps, self.sigma = self.by_multipliers(most_steps // 2, values), 0
            else:
                steps = SmallNewton.solve(self, most_steps // 2, values)
            if steps >= 0 or self.halted:
                return steps
            steps = -1 - steps
        cdef int first_step = steps
        self.start()
        while True:
            gap = self.measure(&mu)
            value = self.loss_sum + self.penalty(0)
            if steps > first_step:
                values[steps - 1] = value
            self.sum_gradient()
            self.build_hessian()
            self.factor.pose(self.H, self.kinks.data(), self.theta, self.summed)
            self.factor.factor()
            if gap <= goal * value and self.finish(value, snaps):
                return steps
            if steps == most_steps or not gap > 1e-3 * goal * value or self.halts():
                return -1 - steps
            fill(self.goal_t, self.A.length, 0)
            fill(self.goal_xi, self.A.length, 0)
            length = min(1.0, self.newton_step())
            shrinkage = self.recentre(length, 0) / mu
            self.recentre(length, mu * shrinkage * shrinkage * shrinkage)
            self.advance(min(1.0, 0.99 * self.newton_step()))
            steps += 1

    cdef void start(self) noexcept nogil:
        """From θ = 0 and Σαy = 0, which every step then keeps."""
        cdef Size i, rows = self.A.rows
        cdef double[2] totals = [0, 0]
        cdef bint positive
        cdef double excess
        self.boxed = self.loss == HINGE
        fill(self.theta, self.size, 0)
        fill(self.scores, self.cells, 0)
        self.add_offsets(self.scores)
        for i in range(self.A.length):
            positive = self.targets[i] == self.positive
            self.y[i] = 0 if i >= rows else 1 if positive else -1
            self.nu[i] = 1 if i >= rows else self.A.weights[i] * (self.boost if positive else 1)
            totals[positive] += self.nu[i] * (i < rows)
        for i in range(self.A.length):
            self.alpha[i] = self.nu[i] * min(totals[0], totals[1]) / totals[self.y[i] > 0] / 2
            self.nu[i] = self.nu[i] - self.alpha[i] if self.boxed else 2 * self.nu[i]
            excess = self.y[i] * self.scores[i] - 1
            self.t[i], self.xi[i] = 1 + max(excess, 0), 1 + self.boxed * max(-excess, 0)

    cdef double measure(self, double* mu) noexcept nogil:
        """Sets the slopes, D, the loss and the mean product μ. Returns the rows' gap."""
        cdef vec[double] zero = splat(<double>0), loss = zero, bound = zero, products = zero
        cdef vec[double] y, alpha, nu, t, xi, shortfall, excess, half = splat(0.5)
        cdef Size i = 0
        while i < self.A.length:
            y, alpha, nu = load(self.y + i), load(self.alpha + i), load(self.nu + i)
            t, xi = load(self.t + i), load(self.xi + i)
            shortfall = y * y - y * load(self.scores + i)
            excess = larger(shortfall, zero)
            if self.boxed:
                loss, bound = loss + (alpha + nu) * excess, bound + alpha * shortfall
            else:
                loss = loss + half * nu * excess * excess
                bound = bound + alpha * (shortfall - half * y * y * alpha / nu)
            products = products + alpha * t + splat(self.boxed) * nu * xi
            store(self.slopes + i, -(y * alpha))
            store(self.diagonal + i, alpha * nu / (t * nu + xi * alpha))
            i += lanes(mu)
        self.loss_sum, mu[0] = lane_sum(loss), lane_sum(products) / self.pairs()
        return self.loss_sum - lane_sum(bound)

    cdef inline double pairs(self) noexcept nogil:
        return (1 + self.boxed) * self.A.length

    cdef double newton_step(self) noexcept nogil:
        """Sets `direction`, `moves`, and dα in `change`. Returns how far it can go."""
        cdef vec[double] one = splat(<double>1), steepest = splat(1e-3), y, r, d, alpha, nu
        cdef vec[double] boxed = splat(self.boxed)
        cdef Size i = 0
        while i < self.A.length:
            y = load(self.y + i)
            r = one - y * load(self.scores + i) + load(self.goal_t + i) - (
                load(self.goal_xi + i) if self.boxed else load(self.alpha + i) / load(self.nu + i)
            )
            store(self.change + i, load(self.diagonal + i) * r)
            store(self.moves + i, -(y * load(self.change + i)))
            i += lanes(self.y)
        memcpy(self.summed, self.gradient, 8 * self.size)
        self.A.add_transposed_times(self.moves, 1, self.summed, self.threads)
        fill(self.foreseen, self.size, 0)
        self.aim(self.summed)
        self.A.times(self.direction, 1, self.moves, self.threads)
        i = 0
        while i < self.A.length:
            d = load(self.change + i) - (
                load(self.diagonal + i) * load(self.y + i) * load(self.moves + i)
            )
            store(self.change + i, d)
            # The relative changes of α and ν, and from them those of t and ξ.
            alpha, nu = d / load(self.alpha + i), -(boxed * d) / load(self.nu + i)
            store(self.goal_t + i, load(self.goal_t + i) / load(self.t + i) - one - alpha)
            store(self.goal_xi + i, boxed * (load(self.goal_xi + i) / load(self.xi + i) - one - nu))
            steepest = larger(steepest, -smaller(
                smaller(alpha, nu), smaller(load(self.goal_t + i), load(self.goal_xi + i))
            ))
            i += lanes(self.y)
        return 1 / greatest(steepest)

    cdef double recentre(self, double length, double mu) noexcept nogil:
        """With no μ, returns what it would be after the step. With one, sets the goals to it, less
        the step's second-order term."""
        cdef vec[double] products = splat(<double>0), step = splat(length), d, dt, dxi, alpha, nu
        cdef Size i = 0
        while i < self.A.length:
            d, alpha, nu = load(self.change + i), load(self.alpha + i), load(self.nu + i)
            dt = load(self.goal_t + i) * load(self.t + i)
            dxi = load(self.goal_xi + i) * load(self.xi + i)
            if mu:
                store(self.goal_t + i, (splat(mu) - d * dt) / alpha)
                store(self.goal_xi + i, (splat(mu) + d * dxi) / nu)
            else:
                products = products + (alpha + step * d) * (load(self.t + i) + step * dt)
                if self.boxed:
                    products = products + (nu - step * d) * (load(self.xi + i) + step * dxi)
            i += lanes(self.y)
        return lane_sum(products) / self.pairs() + 1e-300

    cdef void advance(self, double length) noexcept nogil:
        cdef Size i
        add_scaled(self.theta, length, self.direction, self.size)
        add_scaled(self.scores, length, self.moves, self.A.length)
        add_scaled(self.alpha, length, self.change, self.A.length)
        add_scaled(self.nu, -self.boxed * length, self.change, self.A.length)
        for i in range(self.A.length):
            self.t[i] *= 1 + length * self.goal_t[i]
            self.xi[i] *= 1 + length * self.goal_xi[i]

    cdef bint finish(self, double value, bint snaps) noexcept nogil:
        """Returns whether there is now a dual point. If not, all is as it was."""
        cdef Size i
        cdef double cost, mu
        for i in range(self.A.rows if self.boxed else 0):
            cost = self.A.weights[i] * (self.boost if self.y[i] > 0 else 1)
            self.slopes[i] = -self.y[i] * min(self.alpha[i], cost)
            if snaps and (self.alpha[i] < cost * self.t[i] or self.nu[i] < cost * self.xi[i]):
                self.slopes[i] = -self.y[i] * cost * (self.t[i] < self.xi[i])
                self.diagonal[i] = 0
        self.sum_gradient()
        fill(self.foreseen, self.size, 0)
        if self.aim(self.gradient) <= 0.5 * self.tol * value and self.correct(value):
            return True
        self.measure(&mu)
        self.sum_gradient()
        return False
