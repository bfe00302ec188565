# The per-row state of the hinge's augmented Lagrangian.
#
# Row i has the dual variable αᵢ = weightᵢ × dualᵢ, where
#   dual = clip((multiplier + σ(1 − margin)) / (1 + σ ridge), 0, upper).
# The hinge has an upper bound of 1 and no ridge; the squared hinge has no bound and a ridge of ½.
# A row is free while its dual lies strictly between the bounds.
#
# Uses only core/basics.pxi.

cdef inline vec[double] clip(vec[double] x, double upper) noexcept nogil:
    return smaller(larger(x, splat(<double>0)), splat(upper))


@cython.final
cdef class HingeRows:
    cdef const double[::1] weights, signs
    cdef readonly object margins, duals
    cdef double[::1] margin, dual, multipliers, changes
    cdef int64_t[::1] free_rows
    cdef double upper, ridge
    cdef int threads
    cdef public double sigma

    def __init__(self, weights, signs, multipliers, double upper, double ridge, double sigma,
                 int threads):
        """Margins and duals are zero until the first `move`. No array is empty."""
        self.weights, self.signs, self.multipliers = weights, signs, multipliers
        self.margin = self.margins = np.zeros(len(weights))
        self.dual = self.duals = np.zeros(len(weights))
        self.changes = np.empty(len(weights))
        self.free_rows = np.empty(len(weights) + PAD, np.int64)
        self.upper, self.ridge, self.sigma = upper, ridge, sigma
        self.threads = threads_for(2 * len(weights), min(threads, <int>MAX_PARTS))

    @property
    def curvature(self):
        """How fast a free row's dual changes with its margin."""
        return self.sigma / (1 + self.sigma * self.ridge)

    def update_multipliers(self):
        """The outer step: the present duals become the multipliers."""
        self.multipliers[:] = self.dual

    def slope(self, const double[::1] scores, double step):
        """First and second derivative of the rows' term, `step` along a change of the scores."""
        cdef double[MAX_PARTS][8] sums
        cdef Size part
        with nogil:
            parallel_for(self.threads, self.threads, HingeRows.slope_of, self, &scores[0], step,
                         &sums[0][0])
        for part in range(1, self.threads):
            add_scaled(&sums[0][0], 1.0, &sums[part][0], 2)
        return -sums[0][0], self.curvature * sums[0][1]

    cdef inline vec[double] dual_at(self, Size i, Size used, vec[double] margin) noexcept nogil:
        cdef vec[double] shift = splat(self.sigma) * (splat(<double>1) - margin)
        return clip((load_first(&self.multipliers[i], used) + shift)
                    * splat(1 / (1 + self.sigma * self.ridge)), self.upper)

    cdef inline vec[double] if_free(self, vec[double] dual, vec[double] x) noexcept nogil:
        cdef vec[double] zero = splat(<double>0)
        return select(smaller(dual, splat(self.upper) - dual) > zero, x, zero)

    cdef void slope_of(
        self, const double* scores, double step, double* sums, Part part
    ) noexcept nogil:
        cdef vec[double] first = splat(<double>0), second = first, rise, weighted, dual
        cdef Size used, i = part_start(self.weights.shape[0], part.index, part.count)
        cdef Size last = part_start(self.weights.shape[0], part.index + 1, part.count)
        sums += 8 * part.index
        while i < last:
            used = min(lanes(scores), last - i)
            rise = load_first(scores + i, used) * load_first(&self.signs[i], used)
            weighted = rise * load_first(&self.weights[i], used)
            dual = self.dual_at(i, used, load_first(&self.margin[i], used) + splat(step) * rise)
            first = first + weighted * dual
            second = second + self.if_free(dual, weighted * rise)
            i += used
        sums[0], sums[1] = lane_sum(first), lane_sum(second)

    def move(self, const double[::1] scores, double step):
        """Takes the step. Returns each row's change of αᵢyᵢ, the free rows, and four sums: the
        loss, Σα, the lower bound that α gives on the loss, and Σαy."""
        cdef double[MAX_PARTS][8] sums
        cdef Size[MAX_PARTS] found
        cdef Size part, count = 0, m = self.weights.shape[0]
        with nogil:
            parallel_for(self.threads, self.threads, HingeRows.move_rows, self, &scores[0], step,
                         &sums[0][0], &found[0])
        for part in range(self.threads):
            memmove(&self.free_rows[count], &self.free_rows[part_start(m, part, self.threads)],
                    8 * found[part])
            count += found[part]
            if part:
                add_scaled(&sums[0][0], 1.0, &sums[part][0], 4)
        return (self.changes.base, self.free_rows.base[:count], sums[0][0], sums[0][1], sums[0][2],
                sums[0][3])

    cdef void move_rows(
        self, const double* scores, double step, double* sums, Size* counts, Part part
    ) noexcept nogil:
        cdef vec[double] zero = splat(<double>0)
        cdef vec[double] loss = zero, alphas = zero, bound = zero, net = zero
        cdef vec[double] weight, sign, margin, dual, shortfall, excess
        cdef Size first = part_start(self.weights.shape[0], part.index, part.count)
        cdef Size last = part_start(self.weights.shape[0], part.index + 1, part.count)
        cdef Size used, i = first, found = 0
        cdef unsigned free
        sums += 8 * part.index
        while i < last:
            used = min(lanes(scores), last - i)
            weight, sign = load_first(&self.weights[i], used), load_first(&self.signs[i], used)
            margin = load_first(&self.margin[i], used) + (
                splat(step) * sign * load_first(scores + i, used)
            )
            dual, shortfall = self.dual_at(i, used, margin), splat(<double>1) - margin
            store_first(&self.changes[i], weight * sign * (dual - load_first(&self.dual[i], used)),
                        used)
            store_first(&self.margin[i], margin, used)
            store_first(&self.dual[i], dual, used)
            excess = larger(shortfall, zero)
            loss = loss + weight * (excess * excess if self.ridge else excess)
            alphas, net = alphas + weight * dual, net + weight * dual * sign
            bound = bound + weight * dual * (shortfall - splat(self.ridge / 2) * dual)
            free = lanes_below(zero, self.if_free(dual, weight))
            while free:
                self.free_rows[first + found] = i + lowest_bit(free)
                found += 1
                free &= free - 1
            i += used
        sums[0], sums[1] = lane_sum(loss), lane_sum(alphas)
        sums[2], sums[3] = lane_sum(bound), lane_sum(net)
        counts[part.index] = found
