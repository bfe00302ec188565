# Dual coordinate descent: one row's dual variables at a time, each solved exactly.
#
# The weights are kept as W = Σ dualᵢ xᵢ. That is in float32, which halves the memory traffic,
# until one output is told to `widen`. The bias is the weight of a feature whose square is `rho`.
#
# Uses core/softmax.pxi: LOG_SOFTMAX, normalise_along, SOFTMAX.
# Uses core/matrix.pxi: address, fetch_row, Matrix, Row, row_add, row_adds, row_dot, row_dots,
#     row_of, sparse_add.
# Uses linear/losses.pxi: LOGISTIC, SOFTMAX_LOSS, SQUARED_HINGE.
# Uses linear/row_losses.pxi: RowLosses.

cdef inline vec[floating] logistic_duals(
    vec[floating] offset, vec[floating] slope, vec[floating] guess
) noexcept nogil:
    """σ(t), where t + offset + slope σ(t) = 0."""
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), p = zero
    cdef vec[floating] t, bend, step
    # Mirrored so that t ≤ 0, where the equation is convex and Newton's method safe.
    cdef mask[floating] mirrored = offset + offset + slope < zero
    cdef int _
    offset = select(mirrored, -offset - slope, offset)
    t = smaller(select(mirrored, -guess, guess), zero)
    for _ in range(100):
        p = vexp(t)
        p = p / (one + p)
        bend = p * (one - p)
        step = smaller(-(t + offset + slope * p) / (one + slope * bend), -t)
        t = t + step
        if not lanes_below(splat(<floating>1e-2), magnitude(step)):
            p = p + step * bend
            break
    return select(mirrored, one - p, p)


cdef inline vec[floating] entropy_gap(
    vec[floating] squared_change, vec[floating] alpha, vec[floating] cost, vec[floating] norm
) noexcept nogil:
    """With h = cost × ℓ″, α changes by h / (1 + norm h) times the error of the score."""
    cdef vec[floating] h = larger(alpha - alpha * alpha / cost, splat(<floating>1e-30))
    cdef vec[floating] damping = splat(<floating>1) + norm * h
    return squared_change * damping * damping / (h + h)


cdef void softmax_duals(
    const double* goal, double slope, double* t, double* q, Size k
) noexcept nogil:
    """Finds probabilities q with log q + slope q = goal + constant, from the guess log q = t.

    Newton's system is diagonal plus rank one. The arrays are padded.
    """
    cdef Size c, width = lanes(t)
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1), A = splat(slope)
    cdef vec[double] p, damping, step, weighted, weights, constant, longest
    cdef int _
    for _ in range(50):
        normalise_along(t, t, k, LOG_SOFTMAX, 0)
        weighted = weights = longest = zero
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
            longest = larger(longest, magnitude(step))
            store(q + c, p + p * step)  # exact in the linear term, however large the slope
            # A rising p cannot pass the point where slope × q alone makes up the difference.
            store(t + c, select(step > zero, smaller(load(t + c) + step,
                                                     vlog(p + step * damping / A)),
                                load(t + c) + step))
            c += width
        if greatest(longest) < 1e-2:
            return
    normalise_along(t, q, k, SOFTMAX, 0)


cdef aligned_zeros(Size count, dtype):
    """From the start of a cache line; or of a huge page, if small ones would crowd the TLB."""
    cdef Size size = count * np.dtype(dtype).itemsize
    cdef size_t unit = HUGE_BYTES // 2 if size > 2 * CACHED_BYTES else LINE
    memory = np.zeros(size + 2 * unit, np.uint8)
    first = -address(memory) % unit
    return memory[first : first + size].view(dtype)


@cython.final
cdef class DualCoordinates:
    """Holds `duals` (m × k), `weights` (n × k) and `bias`, and improves them a row at a time.

    duals[i] is −costs[i] × ∂loss/∂score at the optimum. `pressures[i]` is about the row's share of
    the gap when it was last visited; or −1, if it has lain at a bound with more than `slack`.
    """

    cdef readonly object duals, weights, bias, pressures
    cdef public double slack, violation
    cdef double[:, ::1] dual
    cdef float[:, ::1] W, lane_dual
    cdef bint has_lanes, rests  # whether the row in hand may be dropped
    cdef double[::1] w, b, pressure
    cdef Matrix X
    cdef RowLosses rows
    cdef const double[::1] costs, norms
    cdef const int64_t[::1] order
    cdef Size k, step
    cdef double rho, relaxation, least_slack, row_pressure
    cdef uint64_t state
    cdef Scratch room

    def __init__(self, Matrix X, RowLosses rows, costs, norms, double rho, seed):
        cdef Size k = rows.k
        self.X, self.rows, self.k, self.rho, self.state = X, rows, k, rho, seed
        self.costs, self.norms, self.slack = costs, norms, INFINITY
        self.has_lanes = k > 1 and rows.loss != SOFTMAX_LOSS
        if self.has_lanes:
            self.lane_dual = np.zeros((X.rows, padded(k)), np.float32)
            self.duals = self.lane_dual.base[:, :k]
        else:
            self.dual = self.duals = np.zeros((X.rows, k))
        self.pressure = self.pressures = np.zeros(X.rows)
        # A feature's weights must not straddle more cache lines than they need.
        self.step = padded(k) if k > 8 else 8 if k > 4 else 4 if k > 2 else k
        self.W = aligned_zeros(X.columns * self.step, np.float32).reshape(X.columns, self.step)
        self.weights = self.W.base[:, :k]
        self.b = self.bias = np.zeros(k)
        self.room = scratch(4, 8 * padded(k))
        memset(self.room.at(0), 0, 4 * self.room.step)
        if self.has_lanes:
            add_scaled(<float*>self.room.at(2), 1.0, rows.boosts.data(), k)

    def widen(self, const double[::1] weights):
        """Goes on in float64, from these."""
        self.w, self.W = aligned_zeros(self.X.columns, np.float64), None
        self.w[:] = weights
        self.weights = self.w.base[:, None]

    def shuffled(self, const int64_t[::1] rows, Size run):
        """In runs of so many neighbours, whose memory is of a piece."""
        cdef Size i, start, count = 0, m = rows.shape[0]
        cdef int64_t[::1] starts = np.arange(0, m + 1, run)
        order = np.empty(m, np.int64)
        cdef int64_t[::1] out = order
        shuffle(&starts[0], starts.shape[0], &self.state)
        for start in starts:
            for i in range(start, min(start + run, m)):
                out[count] = rows[i]
                count += 1
        return order

    def sweep(self, const int64_t[::1] order, double relaxation):
        """Updates these rows in turn. Returns about how much the dual rose.

        With a `relaxation` between 1 and 2, each row's norm counts so much less, so it overshoots.
        """
        cdef Size turn, later
        cdef double gain = 0
        self.order, self.relaxation = order, relaxation
        self.least_slack = min(max(self.slack, 1e-30), 1e30)
        with nogil:
            for turn in range(order.shape[0]):
                later = self.upcoming(turn + 4)
                fetch_row(row_of(self.X, later))
                prefetch(<void*>&self.lane_dual[later, 0] if self.has_lanes
                         else <void*>&self.dual[later, 0])
                if self.k > PAD and self.has_lanes:
                    prefetch(&self.lane_dual[later, PAD])
                prefetch(&self.rows.targets[later])
                prefetch(&self.costs[later])
                prefetch(&self.norms[later])
                self.row_pressure, self.rests = 0, self.rows.loss != SOFTMAX_LOSS
                if self.rows.loss == SOFTMAX_LOSS:
                    gain += self.update_classes(turn)
                elif self.has_lanes:
                    gain += self.update_outputs(turn)
                elif self.W is None:
                    gain += update_one(self, turn, &self.w[0])
                else:
                    gain += update_one(self, turn, &self.W[0, 0])
                self.pressure[order[turn]] = -1 if self.rests else self.row_pressure
        return gain

    cdef inline Size upcoming(self, Size turn) noexcept nogil:
        return self.order[min(turn, self.order.shape[0] - 1)]

    cdef inline double shift(self, Size c, Size i) noexcept nogil:
        return self.b[c] + (self.rows.offsets[c, i] if self.rows.has_offsets else 0)

    cdef inline double update_outputs(self, Size turn) noexcept nogil:
        """For a loss that splits, with an output in each lane. Spare lanes have no sign."""
        cdef Size c, i = self.order[turn], width = lanes(<float*>NULL)
        cdef Row row = row_of(self.X, i)
        cdef float* line = <float*>self.room.at(0)
        cdef float* signs = <float*>self.room.at(1)
        cdef const float* boosts = <float*>self.room.at(2)
        cdef int32_t lane, k = self.k, target = <uint32_t>self.rows.targets[i]
        cdef vec[float] sign, cost, dual, changes = splat(<float>0)
        cdef double gain = 0
        row_dots(row, &self.W[0, 0], self.step, self.step, line)
        add_scaled(line, 1.0, &self.b[0], k)
        for c in range(k if self.rows.has_offsets else 0):
            line[c] += self.rows.offsets[c, i]
        if self.rows.labelled:
            for lane in range(2 * PAD):
                signs[lane] = (2 * ((target >> lane) & 1) - 1) * (lane < k)
        else:
            for lane in range(k):
                signs[lane] = 2 * (lane == target) - 1
        c = 0
        while c < k:
            sign, dual = load(signs + c), load(&self.lane_dual[i, c])
            cost = splat(<float>(self.costs[i] * (1 - 3e-7)))  # never above the true bound
            cost = select(sign > splat(<float>0), cost * load(boosts + c), cost)
            gain += solve_lanes(self, i, load(line + c), sign, cost, &dual, &changes)
            store(&self.lane_dual[i, c], dual)
            store(line + c, changes)
            c += width
        if gain:
            add_scaled(&self.b[0], self.rho, line, k)
            row_adds(row, line, &self.W[0, 0], self.step, self.step,
                     row_of(self.X, self.upcoming(turn + 1)), self.X.columns)
        return gain

    cdef double update_classes(self, Size turn) noexcept nogil:
        cdef Size i = self.order[turn]
        cdef Row row = row_of(self.X, i)
        cdef float* line = <float*>self.room.at(0)
        cdef double* goal = <double*>self.room.at(1)
        cdef double* t = <double*>self.room.at(2)
        cdef double* q = <double*>self.room.at(3)
        cdef double cost = self.costs[i], change, squares = 0
        cdef double curvature = (self.norms[i] + self.rho) / self.relaxation
        cdef double slope = max(cost * curvature, 1e-100)
        cdef Size c, label = <Size>self.rows.targets[i]
        cdef double old = self.dual[i, label]
        row_dots(row, &self.W[0, 0], self.step, self.step, line)
        for c in range(self.k):  # dual = cost × (one-hot label − q)
            t[c] = line[c] + self.shift(c, i)
            goal[c] = t[c] + slope * ((c == label) - self.dual[i, c] / cost)
        softmax_duals(goal, slope, t, q, self.k)
        q[label] = 0
        q[label] = -sum_of(q, self.k)
        for c in range(self.k):
            change = -cost * q[c] - self.dual[i, c]
            self.dual[i, c] = -cost * q[c]
            self.b[c] += self.rho * change
            line[c] = <float>change
            squares += change * change
        self.row_pressure = first_lane(entropy_gap(
            splat(squares), splat((self.dual[i, label] + old) / 2), splat(cost), splat(curvature)
        ))
        row_adds(row, line, &self.W[0, 0], self.step, self.step,
                 row_of(self.X, self.upcoming(turn + 1)), self.X.columns)
        return (curvature + 2 / cost) * squares / 2


cdef inline double update_one(DualCoordinates state, Size turn, floating* w) noexcept nogil:
    cdef Size i = state.order[turn]
    cdef Row row = row_of(state.X, i), later = row_of(state.X, state.upcoming(turn + 2))
    cdef double change, score = row_dot(row, w) + state.shift(0, i)
    cdef vec[double] changes = splat(<double>0)
    cdef vec[double] dual = splat(state.dual[i, 0]), sign = splat(2 * state.rows.targets[i] - 1)
    cdef double gain = solve_lanes(state, i, splat(score), sign, splat(state.costs[i]), &dual,
                                   &changes)
    state.dual[i, 0], change = first_lane(dual), first_lane(changes)
    state.b[0] += state.rho * change
    if state.X.sparse:
        sparse_add(row, change, w, later)
    elif change:
        row_add(row, change, w)
    return gain


cdef inline double over_outputs(vec[floating] x) noexcept nogil:
    """The sum. In float64 there is one output, which stands in every lane."""
    return first_lane(x) if floating is double else lane_sum(x)


cdef inline double solve_lanes(
    DualCoordinates state, Size i, vec[floating] score, vec[floating] sign, vec[floating] cost,
    vec[floating]* dual, vec[floating]* change,
) noexcept nogil:
    """Sets row i's duals for one vector of outputs, and adds to its pressure. Returns the gain."""
    cdef vec[floating] zero = splat(<floating>0), half = splat(<floating>0.5)
    cdef vec[floating] norm = splat(<floating>((state.norms[i] + state.rho) / state.relaxation))
    cdef vec[floating] old = sign * dual[0], margin = sign * score
    cdef vec[floating] new, shortfall, curvature, squares, slack
    if state.rows.loss == LOGISTIC:
        new = sign * sign * cost * logistic_duals(margin - norm * old, norm * cost, -margin)
        squares, curvature = (new - old) * (new - old), norm + splat(<floating>4) / cost
        state.row_pressure += over_outputs(entropy_gap(squares, half * (new + old), cost, norm))
        state.rests = False
    else:
        shortfall, curvature = sign * sign - margin, larger(norm, splat(<floating>1e-30))
        if state.rows.loss == SQUARED_HINGE:
            shortfall, curvature = shortfall - half * old / cost, norm + half / cost
            cost = splat(<floating>INFINITY)
        new = smaller(larger(old + shortfall / curvature, zero), cost)
        squares = (new - old) * (new - old)
        state.row_pressure += over_outputs(curvature * curvature * squares)
        slack = select(new == old, zero, magnitude(shortfall))
        if lanes_below(splat(<floating>state.violation), slack):
            state.violation = greatest(slack)
        slack = select(old == zero, -shortfall, select(old == cost, shortfall, zero))
        state.rests &= not lanes_below(slack, magnitude(sign) * splat(<floating>state.least_slack))
    dual[0], change[0] = sign * new, sign * (new - old)
    return over_outputs(curvature * squares) / 2
