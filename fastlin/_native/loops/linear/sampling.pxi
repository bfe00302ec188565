# Chooses the rows from which the Hessian is estimated.
#
# A row is kept with chance min(1, rate × weight × √curvature × distance) and then counts 1 / chance
# times. Its squared, standardised distance from the mean stands in for its leverage score (Xu et
# al., "Sub-sampled Newton methods with non-uniform sampling", 2016), and keeps the few rows that
# carry a rare or outlying column. The root keeps some rows of low curvature, which are all there is
# where a class never meets a category.
#
# Uses linear/losses.pxi: probability.

cdef enum:
    DRAWN_STRETCH = 32768  # curvatures that one part draws from


cdef struct Draw:
    int64_t row
    float factor
    int32_t group


@cython.final
cdef class Sampler:
    """Draws from the `curvature` and `distances` that a `Pass` has filled in."""

    cdef const float[:, ::1] curvature
    cdef const float[::1] distances, weights
    cdef double[:, ::1] totals  # of the importances, by line and part
    cdef vector[float] rates    # by line
    cdef Size k, m
    cdef bint weighted, pairs
    cdef float mean  # of the distances
    cdef vector[vector[Draw]] draws
    cdef Scratch room

    def __init__(self, curvature, distances, weights, Size columns):
        self.curvature, self.distances, self.weights = curvature, distances, weights
        self.k, self.m = curvature.shape
        self.weighted, self.mean = weights is not None, columns + 1

    def draw(self, double budget, bint pairs, uint64_t seed, int threads):
        """About `budget` rows per line of curvature, as (rows, factors, starts of the groups).

        Group c estimates Σ curvature[c] x xᵀ. With `pairs` there is instead a group for each two
        classes c < d, in order, that estimates Σ p[c] p[d] x xᵀ.
        """
        cdef Size c, k = self.k, parts = max(ceil_div(k * self.m, DRAWN_STRETCH), 1)
        threads = threads_for(k * self.m, threads)
        self.pairs = pairs
        self.totals, self.room = np.empty((k, parts)), scratch(threads, 12 * k * PAD)
        self.rates.resize(k)
        self.draws.clear()
        self.draws.resize(parts)
        with nogil:
            parallel_for(parts, threads, Sampler.add_importances, self)
            for c in range(k):
                self.rates[c] = min(budget / max(sum_of(&self.totals[c, 0], parts), 1e-300), 1e30)
            parallel_for(parts, threads, Sampler.draw_stretch, self, seed)
        return self.sorted_by_group(k * (k - 1) // 2 if pairs else k)

    cdef inline vec[float] importances(self, Size c, Size i, vec[float] distances) noexcept nogil:
        cdef Size used = min(lanes(&self.mean), self.m - i)
        cdef vec[float] own = root(magnitude(load_first(&self.curvature[c, i], used))) * distances
        return own * load_first(&self.weights[i], used) if self.weighted else own

    cdef inline vec[float] distances_at(self, Size i, float most) noexcept nogil:
        cdef Size used = min(lanes(&most), self.m - i)
        return smaller(load_first(&self.distances[i], used), splat(most * self.mean))

    cdef void add_importances(self, Part part) noexcept nogil:
        """A few huge distances must not use up the whole budget."""
        cdef Size c, i, last = part_start(self.m, part.index + 1, part.count)
        cdef vec[float] sums
        for c in range(self.k):
            sums, i = splat(<float>0), part_start(self.m, part.index, part.count)
            while i < last:
                sums = sums + self.importances(c, i, self.distances_at(i, 20))
                i += lanes(&self.mean)
            self.totals[c, part.index] = lane_sum(sums)

    cdef void draw_stretch(self, uint64_t seed, Part part) noexcept nogil:
        cdef vector[Draw] drawn  # here, where no other thread's shares a cache line with it
        cdef float* chances = <float*>self.room.at(part.thread)  # k × PAD; not yet capped at 1
        cdef float* p = chances + self.k * PAD
        cdef unsigned* hits = <unsigned*>(p + self.k * PAD)
        cdef Size c, lane, width = lanes(p), i = part_start(self.m, part.index, part.count)
        cdef Size last = part_start(self.m, part.index + 1, part.count)
        cdef uint64_t state = seed * 1000003 + part.index
        cdef vec[float] one = splat(<float>1), distances, own, uniform
        cdef vec[float] offsets = count_from(<float>0) / splat(<float>width)
        while i < last:
            distances = self.distances_at(i, 1e6)
            for c in range(self.k):
                own = splat(<float>self.rates[c]) * self.importances(c, i, distances)
                store(chances + c * PAD, own)
                uniform = offsets + splat(<float>next_uniform(&state))
                hits[c] = lanes_below(select(uniform < one, uniform, uniform - one), own)
                if self.pairs:
                    store(p + c * PAD, probability(
                        load_first(&self.curvature[c, i], min(width, last - i))
                    ))
            for c in range(self.k):
                while hits[c]:
                    lane = lowest_bit(hits[c])
                    hits[c] &= hits[c] - 1
                    if self.pairs:
                        self.draw_partners(drawn, c, i + lane, chances + lane, p + lane, &state)
                    else:
                        self.keep(drawn, i + lane, c, fabs(self.curvature[c, i + lane])
                                  / min(1.0, <double>chances[c * PAD + lane]))
            i += width
        self.draws[part.index].swap(drawn)

    cdef inline void keep(
        self, vector[Draw]& drawn, Size row, Size group, double factor
    ) noexcept nogil:
        if self.weighted:
            factor *= self.weights[row]
        drawn.push_back(Draw(row, <float>factor, <int32_t>group))

    cdef inline void draw_partners(
        self, vector[Draw]& drawn, Size c, Size row, const float* chances, const float* p,
        uint64_t* state,
    ) noexcept nogil:
        """Splits p[c](1 − p[c]) = Σ p[c] p[d] among the other classes, by systematic sampling."""
        cdef Size d, low, high, k = self.k
        cdef double chance = min(1.0, <double>chances[c * PAD])
        cdef double clock = next_uniform(state) * chance
        cdef double share = p[c * PAD] / fabs(self.curvature[c, row]), product, here, there
        for d in range(k):
            here = chances[c * PAD] * min(share * p[d * PAD], 1.0) * (d != c)
            if here < 1:
                clock -= here
                if clock >= 0:
                    continue
                clock += chance
            product = <double>p[c * PAD] * p[d * PAD]
            there = chances[d * PAD] * min(product / (fabs(self.curvature[d, row]) + 1e-100), 1.0)
            # A pair can be drawn from either end. If one end is sure to, the other stands back.
            if there >= 1 and (here < 1 or d < c):
                continue
            low, high = min(c, d), max(c, d)
            self.keep(drawn, row, low * (2 * k - low - 3) // 2 + high - 1,
                      product if here >= 1 else product / (here + there))

    cdef tuple sorted_by_group(self, Size groups):
        cdef Size line, i, g, count = 0
        cdef Draw drawn
        starts = np.zeros(groups + 2, np.int64)
        cdef int64_t[::1] ends = starts
        for line in range(<Size>self.draws.size()):
            count += self.draws[line].size()
            for drawn in self.draws[line]:
                ends[drawn.group + 2] += 1
        for g in range(groups):
            ends[g + 2] += ends[g + 1]
        rows, factors = np.empty(count, np.int64), np.empty(count)
        cdef int64_t[::1] rows_view = rows
        cdef double[::1] factors_view = factors
        for line in range(<Size>self.draws.size()):
            for drawn in self.draws[line]:
                i = ends[drawn.group + 1]
                ends[drawn.group + 1] += 1
                rows_view[i], factors_view[i] = drawn.row, drawn.factor
        return rows, factors, starts[:groups + 1]
