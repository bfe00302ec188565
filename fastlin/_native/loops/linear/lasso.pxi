# Coordinate descent on  g·(x − x₀) + ½ (x − x₀)ᵀ H (x − x₀) + Σ l1ⱼ |xⱼ|,  the model that one
# proximal Newton step minimises. H is implicit in columns of the data. See
# Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
# coordinate descent", 2010.
#
# Uses linear/penalties.pxi: best_coordinate, Kinks, kinks_of, within.
# Uses linear/column_store.pxi: column_add, column_dot, ColumnStore, Entry.

def symmetric(const floating[:, ::1] upper):
    """The whole float64 matrix, from its upper triangle."""
    cdef Size i, j, first, size = upper.shape[0]
    result = np.empty((size, size))
    cdef double[:, ::1] out = result
    for first in range(0, size, 16):
        for j in range(first, size):
            for i in range(first, min(first + 16, j + 1)):
                out[i, j] = out[j, i] = upper[i, j]
    return result


@cython.final
cdef class ColumnSweeps:
    """The quadratic model over coordinates (classes[j], features[j]), at one point.

    Per row, H is diag(h) for independent outputs and diag(h) − h pᵀ for the softmax, with h in
    `weighted`. `changes` holds h × (change of score), and `means` holds p · (change of scores).
    No coordinate may change the scores of its rows by more than about `radius`.
    """

    cdef ColumnStore columns
    cdef const int64_t[::1] classes, features
    cdef const double[::1] l1, l2
    cdef const double[:, :] bounds
    cdef double[::1] x, start, slopes, diagonal, costs, last_gains
    cdef float[:, ::1] weighted, p, changes
    cdef float[::1] means
    cdef int64_t[::1] order
    cdef bint coupled
    cdef double radius
    cdef readonly bint at_radius  # whether the radius has held a coordinate back

    def __init__(self, ColumnStore columns, classes, features, slopes, x, l1, l2, bounds,
                 uint64_t seed):
        """`slopes` are those of the loss and the L2 term at x. A call of `expand` must follow."""
        cdef Size j, slot
        self.columns, self.classes, self.features, self.slopes = columns, classes, features, slopes
        self.x, self.start, self.l1, self.l2, self.bounds = x, x.copy(), l1, l2, bounds
        self.order = np.arange(len(x))
        shuffle(&self.order[0], len(x), &seed)
        self.diagonal, self.costs, self.last_gains = np.zeros((3, len(x)))
        for j in range(self.x.shape[0]):
            slot = columns.slots[self.features[j]]
            self.costs[j] = 30 + columns.sparse[slot].size() + columns.whole[slot].size() / 8.0

    def expand(self, weighted, p, slope_changes, double radius):
        """Takes the model about the present x, where the rows' slopes differ so from the last."""
        cdef double work = sum_of(&self.costs[0], self.x.shape[0])
        cdef int threads = threads_for(work, self.columns.threads)
        self.weighted, self.coupled = weighted, p is not None
        self.p, self.radius, self.at_radius = weighted if p is None else p, radius, False
        self.changes, self.means = slope_changes, np.zeros(weighted.shape[1], np.float32)
        with nogil:
            parallel_for(parts_for(threads), threads, ColumnSweeps.expand_some, self)
        self.changes[:] = 0

    cdef void expand_some(self, Part part) noexcept nogil:
        cdef Size j, c, slot
        for j in range(part.start(self.x.shape[0]), part.stop(self.x.shape[0])):
            c, slot = self.classes[j], self.columns.slots[self.features[j]]
            self.slopes[j] += self.slope(c, slot) + self.l2[j] * (self.x[j] - self.start[j])
            self.diagonal[j] = self.curvature(c, slot) * (1 + 1e-6) + self.l2[j] + 1e-100
            self.start[j] = self.x[j]

    def score_changes(self):
        """Since `expand`, whose h must be positive for this."""
        return np.divide(self.changes, self.weighted)

    def sweep(self, double threshold, double overrelaxation):
        """Visits coordinates in turn, updating x in place. Returns the gain.

        A coordinate is skipped if its last visit gained less than its cost's share of `threshold`.
        Moves go further than is best by the fraction `overrelaxation`, which hastens slow zigzags.
        """
        cdef Size turn, j, c, slot
        cdef Kinks own
        cdef double best, reach, change, slope, gain = 0
        cdef double all_costs = sum_of(&self.costs[0], self.x.shape[0])
        with nogil:
            for turn in range(self.order.shape[0]):
                j = self.order[turn]
                if self.last_gains[j] * all_costs < threshold * self.costs[j]:
                    continue
                if not threshold and turn + 2 < self.order.shape[0]:
                    slot = self.columns.slots[self.features[self.order[turn + 2]]]
                    prefetch(self.columns.sparse[slot].data())
                c, slot = self.classes[j], self.columns.slots[self.features[j]]
                slope = self.slopes[j] + self.l2[j] * (self.x[j] - self.start[j])
                slope = slope + self.slope(c, slot)
                self.last_gains[j] /= 2
                if self.x[j] == 0 and fabs(slope) <= self.l1[j]:
                    continue
                own = kinks_of(self.l1, self.bounds, j)
                best = best_coordinate(self.x[j], slope, self.diagonal[j], own)
                if best * self.x[j] > 0 and (best + overrelaxation * (best - self.x[j])) * best > 0:
                    best = within(best + overrelaxation * (best - self.x[j]), own)
                reach = self.radius / self.columns.sizes[slot]
                best = min(max(best, self.start[j] - reach), self.start[j] + reach)
                self.at_radius |= fabs(best - self.start[j]) > 0.99 * reach
                change, self.x[j] = best - self.x[j], best
                self.move(c, slot, <float>change)
                self.last_gains[j] += self.diagonal[j] * change * change / 4
                gain += self.diagonal[j] * change * change / 2
        return gain

    cdef inline double curvature(self, Size c, Size slot) noexcept nogil:
        cdef const float* h = &self.weighted[c, 0]
        cdef const float* p = &self.p[c, 0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef Size i = 0, used, m = self.columns.whole[slot].size()
        cdef vec[float] sums = splat(<float>0), term
        cdef double summed = 0
        cdef Entry entry
        while i < m:
            used = min(lanes(x), m - i)
            term = load_first(x + i, used) * load_first(x + i, used) * load_first(h + i, used)
            sums = sums + (term - term * load_first(p + i, used) if self.coupled else term)
            i += used
        for entry in self.columns.sparse[slot]:
            summed += entry.value * entry.value * h[entry.row] * (
                1 - p[entry.row] if self.coupled else 1
            )
        return summed + lane_sum(sums)

    cdef inline double slope(self, Size c, Size slot) noexcept nogil:
        cdef const float* h = &self.weighted[c, 0]
        cdef const float* scaled = &self.changes[c, 0]
        cdef const float* mean = &self.means[0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef const Entry* entries = self.columns.sparse[slot].data()
        cdef Size i = 0, row, used, m = self.columns.whole[slot].size()
        cdef vec[float] sums = splat(<float>0), term
        cdef Size count = self.columns.sparse[slot].size()
        cdef float summed = 0
        while i < m:
            used = min(lanes(x), m - i)
            term = load_first(scaled + i, used)
            if self.coupled:
                term = term - load_first(h + i, used) * load_first(mean + i, used)
            sums = sums + term * load_first(x + i, used)
            i += used
        if self.coupled:
            for i in range(count):
                row = entries[i].row
                summed += entries[i].value * (scaled[row] - h[row] * mean[row])
            return summed + lane_sum(sums)
        return column_dot(entries, count, scaled) + lane_sum(sums)

    cdef inline void move(self, Size c, Size slot, float change) noexcept nogil:
        cdef const float* h = &self.weighted[c, 0]
        cdef const float* p = &self.p[c, 0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef float* scaled = &self.changes[c, 0]
        cdef float* mean = &self.means[0]
        cdef Size i
        for i in range(<Size>self.columns.whole[slot].size()):
            scaled[i] += change * x[i] * h[i]
            if self.coupled:
                mean[i] += change * x[i] * p[i]
        column_add(self.columns.sparse[slot], change, h, scaled)
        if self.coupled:
            column_add(self.columns.sparse[slot], change, p, mean)
