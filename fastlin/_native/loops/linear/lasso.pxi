# Coordinate descent on  g·(x − x₀) + ½ (x − x₀)ᵀ H (x − x₀) + Σ l1ⱼ |xⱼ|,  the model that one
# proximal Newton step minimises. H is implicit in columns of the data. See
# Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
# coordinate descent", 2010.
#
# Uses linear/losses.pxi: probability.
# Uses linear/penalties.pxi: best_coordinate, Kinks, kinks_of, within.
# Uses linear/column_store.pxi: ColumnStore, Entry.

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
    cdef const double[::1] slopes, start, l1, l2
    cdef const double[:, :] bounds
    cdef double[::1] x, diagonal, costs, last_gains
    cdef float[:, ::1] weighted, p, changes
    cdef float[::1] means
    cdef int64_t[::1] order
    cdef bint coupled
    cdef double radius
    cdef readonly bint at_radius  # whether the radius has held a coordinate back

    def __init__(self, ColumnStore columns, const float[:, ::1] curvature, const float[::1] weights,
                 bint coupled, classes, features, slopes, x, l1, l2, bounds, double radius,
                 uint64_t seed):
        cdef Size i, c, used, k = curvature.shape[0], m = curvature.shape[1]
        self.columns, self.coupled, self.radius = columns, coupled, radius
        self.classes, self.features, self.slopes = classes, features, slopes
        self.x, self.start, self.l1, self.l2, self.bounds = x, x.copy(), l1, l2, bounds
        self.order = np.arange(len(x))
        shuffle(&self.order[0], len(x), &seed)
        self.diagonal, self.costs, self.last_gains = np.zeros((3, len(x)))
        for i in range(self.x.shape[0]):
            c = columns.slots[self.features[i]]
            self.costs[i] = 30 + columns.sparse[c].size() + columns.whole[c].size() / 8.0
        self.changes, self.means = np.zeros((k, m), np.float32), np.zeros(m, np.float32)
        self.weighted = self.p = np.array(curvature)
        if coupled:
            i = 0
            while i < k * m:
                used = min(lanes(&self.means[0]), k * m - i)
                store_first(&self.p[0, 0] + i, probability(load_first(&curvature[0, 0] + i, used)),
                            used)
                i += used
            self.weighted = self.p = np.divide(self.p, np.sum(self.p, axis=0))
        if weights is not None:
            self.weighted = np.multiply(self.p, weights)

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
                c, slot = self.classes[j], self.columns.slots[self.features[j]]
                slope = self.slopes[j] + self.l2[j] * (self.x[j] - self.start[j])
                slope = slope + self.slope(c, slot)
                self.last_gains[j] /= 2
                if self.x[j] == 0 and fabs(slope) <= self.l1[j]:
                    continue
                if self.diagonal[j] == 0:
                    self.diagonal[j] = self.curvature(c, slot) * (1 + 1e-6) + self.l2[j] + 1e-100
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
        cdef float even = 0, odd = 0
        while i < m:
            used = min(lanes(x), m - i)
            term = load_first(scaled + i, used)
            if self.coupled:
                term = term - load_first(h + i, used) * load_first(mean + i, used)
            sums = sums + term * load_first(x + i, used)
            i += used
        for i in range(<Size>self.columns.sparse[slot].size()):
            row = entries[i].row
            prefetch(entries + i + 256)
            even, odd = odd, even + entries[i].value * (
                scaled[row] - h[row] * mean[row] if self.coupled else scaled[row]
            )
        return even + odd + lane_sum(sums)

    cdef inline void move(self, Size c, Size slot, float change) noexcept nogil:
        cdef const float* h = &self.weighted[c, 0]
        cdef const float* p = &self.p[c, 0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef float* scaled = &self.changes[c, 0]
        cdef float* mean = &self.means[0]
        cdef Size i
        cdef Entry entry
        for i in range(<Size>self.columns.whole[slot].size()):
            scaled[i] += change * x[i] * h[i]
            if self.coupled:
                mean[i] += change * x[i] * p[i]
        for entry in self.columns.sparse[slot]:
            scaled[entry.row] += change * entry.value * h[entry.row]
            if self.coupled:
                mean[entry.row] += change * entry.value * p[entry.row]
