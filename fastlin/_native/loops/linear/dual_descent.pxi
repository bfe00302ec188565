# Dual coordinate descent: one row's dual variables at a time, each solved exactly.
#
# The weights are kept as W = Σ dualᵢ xᵢ in float32, which halves the memory traffic. The proof sums
# them anew, in float64. The bias is the weight of a feature whose square is `rho`.
#
# Uses core/softmax.pxi: LOG_SOFTMAX, normalise_along, SOFTMAX.
# Uses core/matrix.pxi: address, fetch_row, Matrix, Row, row_add, row_adds, row_dot, row_dots,
#     row_of, sparse_add.
# Uses linear/losses.pxi: LOGISTIC, Loss, SOFTMAX_LOSS, SQUARED_HINGE.

cdef inline double logistic_dual(double offset, double slope, double guess) noexcept nogil:
    """σ(t), where t + offset + slope σ(t) = 0."""
    cdef bint mirrored = offset + slope / 2 < 0
    cdef double t, p = 0, step
    cdef int _
    if mirrored:  # so that t ≤ 0, where the equation is convex and Newton's method safe
        offset, guess = -offset - slope, -guess
    t = min(guess, 0)
    for _ in range(100):
        p = exp(t)
        p /= 1 + p
        step = min(-(t + offset + slope * p) / (1 + slope * p * (1 - p)), -t)
        t += step
        if fabs(step) < 1e-2:
            p += step * p * (1 - p)
            break
    return 1 - p if mirrored else p


cdef void softmax_duals(
    const double* goal, double slope, double* t, double* q, Size k
) noexcept nogil:
    """Finds probabilities q with log q + slope q = goal + constant, from the guess log q = t.

    Newton's system is diagonal plus rank one. The arrays are padded.
    """
    cdef Size c, width = lanes(t)
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1), A = splat(slope)
    cdef vec[double] p, damping, step, weighted, weights, constant, moved
    cdef int _
    for _ in range(50):
        normalise_along(t, t, k, LOG_SOFTMAX, 0)
        weighted = weights = moved = zero
        c = 0
        while c < k:
            p = select(first_lanes(<double>(k - c)), vexp(load(t + c)), zero)
            store(q + c, p)
            damping = p / (one + A * p)
            weighted = weighted + damping * (load(goal + c) - load(t + c) - A * p)
            weights = weights + damping
            c += width
        constant = splat(lane_sum(weighted) / lane_sum(weights))
        c = 0
        while c < k:
            p = load(q + c)
            damping = one + A * p
            step = (load(goal + c) - load(t + c) - A * p - constant) / damping
            step = select(first_lanes(<double>(k - c)), step, zero)
            moved = larger(moved, magnitude(step))
            # A rising p cannot pass the point where slope × q alone makes up the difference.
            store(t + c, select(step > zero, smaller(load(t + c) + step,
                                                     vlog(p + step * damping / A)),
                                load(t + c) + step))
            c += width
        if greatest(moved) < 1e-2:
            break
    normalise_along(t, q, k, SOFTMAX, 0)


@cython.final
cdef class DualCoordinates:
    """Holds `duals` (m × k), `weights` (n × k) and `bias`, and improves them an epoch at a time.

    duals[i] is −costs[i] × ∂loss/∂score at the optimum. With k = 1, target 1 is positive.
    """

    cdef readonly object duals, weights, bias
    cdef double[:, ::1] dual
    cdef float[:, ::1] W
    cdef double[::1] b
    cdef Matrix X
    cdef Loss loss
    cdef const double[::1] targets, costs, norms
    cdef int64_t[::1] order
    cdef Size active, k, step
    cdef double rho, slack, violation
    cdef uint64_t state
    cdef Scratch room

    def __init__(self, Matrix X, loss, Size k, targets, costs, norms, double rho, seed):
        self.X, self.loss, self.k, self.rho, self.state = X, LOSSES[loss], k, rho, seed
        self.targets, self.costs, self.norms = targets, costs, norms
        self.dual = self.duals = np.zeros((X.rows, k))
        # A feature's weights must not straddle more cache lines than they need.
        self.step = padded(k) if k > 8 else 8 if k > 4 else 4 if k > 2 else k
        memory = np.zeros(X.columns * self.step + PAD, np.float32)
        first = -<size_t>address(memory) % LINE // 4
        self.W = memory[first : first + X.columns * self.step].reshape(X.columns, self.step)
        self.weights = self.W.base[:, :k]
        self.b = self.bias = np.zeros(k)
        self.room = scratch(4, 8 * padded(k))
        memset(self.room.at(0), 0, 4 * self.room.step)
        self.visit(np.flatnonzero(costs))

    def visit(self, rows):
        """Sets the rows that the next epochs work on. The hinges drop more as they go."""
        self.order, self.active, self.slack = rows, len(rows), INFINITY

    def shuffle(self):
        """Starts an epoch, and returns how many rows it has."""
        if self.active:
            shuffle(&self.order[0], self.active, &self.state)
        self.violation = 0
        return self.active

    def sweep(self, Size first, Size last):
        """Updates one stretch of the epoch's rows. Returns about how much the dual rose."""
        cdef Size turn, later
        cdef double gain = 0
        with nogil:
            for turn in range(first, last):
                later = self.upcoming(turn + 4)
                fetch_row(row_of(self.X, later))
                prefetch(&self.dual[later, 0])
                prefetch(&self.costs[later])
                prefetch(&self.norms[later])
                if self.loss == SOFTMAX_LOSS:
                    gain += self.update_classes(turn)
                else:
                    gain += self.update_one(turn)
        return gain

    def finish_epoch(self):
        cdef Size turn, kept = 0
        for turn in range(self.active):
            self.order[kept] = self.order[turn]
            kept += self.order[turn] >= 0
        self.active, self.slack = kept, self.violation

    cdef inline Size upcoming(self, Size turn) noexcept nogil:
        return self.order[min(turn, self.active - 1)]

    cdef inline double update_one(self, Size turn) noexcept nogil:
        cdef Size i = self.order[turn]
        cdef Row row = row_of(self.X, i), later = row_of(self.X, self.upcoming(turn + 2))
        cdef double sign = 1 if self.targets[i] == 1 else -1, cost = self.costs[i]
        cdef double old = sign * self.dual[i, 0], new, curvature = self.norms[i] + self.rho
        cdef double margin = sign * (row_dot(row, &self.W[0, 0]) + self.b[0]), shortfall
        if self.loss == LOGISTIC:
            new = cost * logistic_dual(margin - curvature * old, curvature * cost, -margin)
            curvature += 4 / cost
        else:
            shortfall = 1 - margin
            if self.loss == SQUARED_HINGE:
                shortfall -= old / (2 * cost)
                curvature += 1 / (2 * cost)
                cost = INFINITY
            if (old == 0 and shortfall < -self.slack) or (old == cost and shortfall > self.slack):
                self.order[turn] = -1
            new = min(max(old + shortfall / max(curvature, 1e-300), 0), cost)
            if new != old:
                self.violation = max(self.violation, fabs(shortfall))
        self.dual[i, 0] = sign * new
        if self.X.sparse:
            sparse_add(row, sign * (new - old), &self.W[0, 0], later)
        elif new != old:
            row_add(row, sign * (new - old), &self.W[0, 0])
        self.b[0] += self.rho * sign * (new - old)
        return curvature * (new - old) * (new - old) / 2

    cdef double update_classes(self, Size turn) noexcept nogil:
        cdef Size i = self.order[turn]
        cdef Row row = row_of(self.X, i)
        cdef float* line = <float*>self.room.at(0)
        cdef double* goal = <double*>self.room.at(1)
        cdef double* t = <double*>self.room.at(2)
        cdef double* q = <double*>self.room.at(3)
        cdef double cost = self.costs[i], curvature = self.norms[i] + self.rho, change, gain = 0
        cdef double slope = max(cost * curvature, 1e-100)
        cdef Size c, label = <Size>self.targets[i]
        row_dots(row, &self.W[0, 0], self.step, self.step, line)
        for c in range(self.k):  # dual = cost × (one-hot label − q)
            t[c] = line[c] + self.b[c]
            goal[c] = t[c] + slope * ((c == label) - self.dual[i, c] / cost)
        softmax_duals(goal, slope, t, q, self.k)
        q[label] = 0
        q[label] = -sum_of(q, self.k)
        for c in range(self.k):
            change = -cost * q[c] - self.dual[i, c]
            self.dual[i, c] = -cost * q[c]
            self.b[c] += self.rho * change
            line[c] = <float>change
            gain += change * change
        row_adds(row, line, &self.W[0, 0], self.step, self.step,
                 row_of(self.X, self.upcoming(turn + 1)))
        return (curvature + 2 / cost) * gain / 2
