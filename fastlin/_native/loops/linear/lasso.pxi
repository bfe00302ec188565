# Coordinate descent on  g·(x − x₀) + ½ (x − x₀)ᵀ H (x − x₀) + Σ l1ⱼ |xⱼ|,  the model that one
# proximal Newton step minimises. H is either a matrix, or implicit in columns of the data.
#
# Uses linear/losses.pxi: probability.
# Uses linear/column_store.pxi: Columns, Entry.

cdef inline double shrink(double x, double slope, double curvature, double l1) noexcept nogil:
    """The best value of one coordinate; an exact zero where the penalty holds it there."""
    cdef double free = x - slope / curvature, pull = l1 / curvature
    return free - pull if free > pull else (free + pull if free < -pull else 0)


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


def sweep_gram(
    const double[:, ::1] H, double[::1] slopes, double[::1] x, const double[::1] l1, int sweeps
):
    """Updates x and the smooth part's `slopes` in place. Returns the last sweep's gain."""
    cdef Size j, size = x.shape[0]
    cdef double change, gain = 0
    cdef int _
    with nogil:
        for _ in range(sweeps):
            gain = 0
            for j in range(size):
                change = shrink(x[j], slopes[j], H[j, j], l1[j]) - x[j]
                if change != 0:
                    x[j] += change
                    add_scaled(&slopes[0], change, &H[j, 0], size)
                    gain += H[j, j] * change * change / 2
    return gain


@cython.final
cdef class ColumnModel:
    """The quadratic model over coordinates (classes[j], features[j]), at one point.

    Per row, H is diag(gain) for independent outputs and diag(gain) − gain pᵀ for the softmax.
    `pulls` holds gain × (change of score), and `means` holds p · (change of scores).
    No coordinate may change the scores of its rows by more than about `radius`.
    """

    cdef Columns columns
    cdef const int64_t[::1] classes, features
    cdef const double[::1] slopes, start, l1, l2
    cdef double[::1] x, diagonal, costs, last_gains
    cdef float[:, ::1] gains, p, pulls
    cdef float[::1] means
    cdef int64_t[::1] order
    cdef bint coupled
    cdef double radius
    cdef readonly bint cramped  # whether the radius has held a coordinate back

    def __init__(self, Columns columns, const float[:, ::1] curvature, const float[::1] weights,
                 bint coupled, classes, features, slopes, x, l1, l2, double radius,
                 uint64_t seed):
        cdef Size i, c, k = curvature.shape[0], m = curvature.shape[1]
        cdef float summed
        self.columns, self.coupled, self.radius = columns, coupled, radius
        self.classes, self.features, self.slopes = classes, features, slopes
        self.x, self.start, self.l1, self.l2 = x, x.copy(), l1, l2
        self.order = np.arange(len(x))
        shuffle(&self.order[0], len(x), &seed)
        self.diagonal, self.costs, self.last_gains = np.zeros((3, len(x)))
        for i in range(self.x.shape[0]):
            c = columns.slots[self.features[i]]
            self.costs[i] = 30 + columns.sparse[c].size() + columns.whole[c].size() / 8.0
        self.pulls, self.means = np.zeros((k, m), np.float32), np.zeros(m, np.float32)
        self.gains = self.p = np.array(curvature)
        if coupled:
            for i in range(m):
                summed = 0
                for c in range(k):
                    self.p[c, i] = probability(curvature[c, i])
                    summed += self.p[c, i]
                for c in range(k):
                    self.p[c, i] /= summed
        if weights is not None:
            self.gains = np.multiply(self.p, weights)

    def sweep(self, double bar, double overshoot):
        """Visits coordinates in turn, updating x in place. Returns the gain.

        A coordinate is skipped if its last visit gained less than its cost's share of `bar`.
        Moves go further than is best by the fraction `overshoot`, which hastens slow zigzags.
        """
        cdef Size turn, j, c, slot
        cdef double best, reach, change, slope, gain = 0
        cdef double all_costs = sum_of(&self.costs[0], self.x.shape[0])
        with nogil:
            for turn in range(self.order.shape[0]):
                j = self.order[turn]
                if self.last_gains[j] * all_costs < bar * self.costs[j]:
                    continue
                c, slot = self.classes[j], self.columns.slots[self.features[j]]
                slope = self.slopes[j] + self.l2[j] * (self.x[j] - self.start[j])
                slope = slope + self.slope(c, slot)
                self.last_gains[j] /= 2
                if self.x[j] == 0 and fabs(slope) <= self.l1[j]:
                    continue
                if self.diagonal[j] == 0:
                    self.diagonal[j] = self.curvature(c, slot) * (1 + 1e-6) + self.l2[j] + 1e-100
                best = shrink(self.x[j], slope, self.diagonal[j], self.l1[j])
                if best * self.x[j] > 0 and (best + overshoot * (best - self.x[j])) * best > 0:
                    best += overshoot * (best - self.x[j])
                reach = self.radius / self.columns.sizes[slot]
                best = min(max(best, self.start[j] - reach), self.start[j] + reach)
                self.cramped |= fabs(best - self.start[j]) > 0.99 * reach
                change, self.x[j] = best - self.x[j], best
                self.move(c, slot, <float>change)
                self.last_gains[j] += self.diagonal[j] * change * change / 4
                gain += self.diagonal[j] * change * change / 2
        return gain

    cdef inline double curvature(self, Size c, Size slot) noexcept nogil:
        cdef const float* gain = &self.gains[c, 0]
        cdef const float* p = &self.p[c, 0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef Size i = 0, used, m = self.columns.whole[slot].size()
        cdef vec[float] sums = splat(<float>0), term
        cdef double summed = 0
        cdef Entry entry
        while i < m:
            used = min(lanes(x), m - i)
            term = load_first(x + i, used) * load_first(x + i, used) * load_first(gain + i, used)
            sums = sums + (term - term * load_first(p + i, used) if self.coupled else term)
            i += used
        for entry in self.columns.sparse[slot]:
            summed += entry.value * entry.value * gain[entry.row] * (
                1 - p[entry.row] if self.coupled else 1
            )
        return summed + lane_sum(sums)

    cdef inline double slope(self, Size c, Size slot) noexcept nogil:
        cdef const float* gain = &self.gains[c, 0]
        cdef const float* pull = &self.pulls[c, 0]
        cdef const float* mean = &self.means[0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef const Entry* entries = self.columns.sparse[slot].data()
        cdef Size i = 0, row, used, m = self.columns.whole[slot].size()
        cdef vec[float] sums = splat(<float>0), term
        cdef float even = 0, odd = 0
        while i < m:
            used = min(lanes(x), m - i)
            term = load_first(pull + i, used)
            if self.coupled:
                term = term - load_first(gain + i, used) * load_first(mean + i, used)
            sums = sums + term * load_first(x + i, used)
            i += used
        for i in range(<Size>self.columns.sparse[slot].size()):
            row = entries[i].row
            prefetch(entries + i + 256)
            even, odd = odd, even + entries[i].value * (
                pull[row] - gain[row] * mean[row] if self.coupled else pull[row]
            )
        return even + odd + lane_sum(sums)

    cdef inline void move(self, Size c, Size slot, float change) noexcept nogil:
        cdef const float* gain = &self.gains[c, 0]
        cdef const float* p = &self.p[c, 0]
        cdef const float* x = self.columns.whole[slot].data()
        cdef float* pull = &self.pulls[c, 0]
        cdef float* mean = &self.means[0]
        cdef Size i
        cdef Entry entry
        for i in range(<Size>self.columns.whole[slot].size()):
            pull[i] += change * x[i] * gain[i]
            if self.coupled:
                mean[i] += change * x[i] * p[i]
        for entry in self.columns.sparse[slot]:
            pull[entry.row] += change * entry.value * gain[entry.row]
            if self.coupled:
                mean[entry.row] += change * entry.value * p[entry.row]
