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
    DRAWN_STRETCH = 32768  # rows of a line that one part draws from


cdef struct Draw:
    int64_t row
    float factor
    int32_t group


@cython.final
cdef class Sampler:
    """Draws from the `curvature` and `distances` that a `Pass` has filled in."""

    cdef const float[:, ::1] curvature
    cdef const float[::1] distances, weights
    cdef vector[double] rates, totals  # by line; and by part, of the importances
    cdef Size stretches
    cdef bint weighted, pairs
    cdef float usual, highest
    cdef vector[vector[Draw]] draws

    def __init__(self, curvature, distances, weights, Size columns):
        self.curvature, self.distances, self.weights = curvature, distances, weights
        self.weighted = weights is not None
        # Distances average about `columns`. A few huge ones must not use up the whole budget.
        self.usual, self.highest = 20 * (columns + 1), 1e6 * (columns + 1)

    def draw(self, double budget, bint pairs, uint64_t seed, int threads):
        """About `budget` rows per line of curvature, as (rows, factors, starts of the groups).

        Group c estimates Σ curvature[c] x xᵀ. With `pairs` there is instead a group for each two
        classes c < d, in order, that estimates Σ p[c] p[d] x xᵀ.
        """
        cdef Size k = self.curvature.shape[0]
        self.pairs = pairs
        self.stretches = max(ceil_div(self.curvature.shape[1], DRAWN_STRETCH), 1)
        cdef Size c, parts = k * self.stretches
        self.rates.resize(k)
        self.totals.resize(parts)
        self.draws.clear()
        self.draws.resize(parts)
        threads = threads_for(k * self.curvature.shape[1], threads)
        with nogil:
            parallel_for(parts, threads, Sampler.add_importances, self)
            for c in range(k):
                self.rates[c] = min(budget / max(sum_of(&self.totals[c * self.stretches],
                                                        self.stretches), 1e-300), 1e30)
            parallel_for(parts, threads, Sampler.draw_stretch, self, seed)
        return self.sorted_by_group(k * (k - 1) // 2 if pairs else k)

    cdef inline vec[float] importances(self, Size c, Size i, float cap) noexcept nogil:
        cdef Size used = min(lanes(&cap), self.curvature.shape[1] - i)
        cdef vec[float] product = root(magnitude(load_first(&self.curvature[c, i], used)))
        product = product * smaller(load_first(&self.distances[i], used), splat(cap))
        return product * load_first(&self.weights[i], used) if self.weighted else product

    cdef void add_importances(self, Part part) noexcept nogil:
        cdef Size c = part.index // self.stretches, i = part.index % self.stretches * DRAWN_STRETCH
        cdef Size last = min(i + DRAWN_STRETCH, self.curvature.shape[1])
        cdef vec[float] sums = splat(<float>0)
        while i < last:
            sums = sums + self.importances(c, i, self.usual)
            i += lanes(&self.usual)
        self.totals[part.index] = lane_sum(sums)

    cdef void draw_stretch(self, uint64_t seed, Part part) noexcept nogil:
        cdef float[PAD] chances
        cdef vector[Draw] drawn  # here, where no other thread's shares a cache line with it
        cdef Size c = part.index // self.stretches, i = part.index % self.stretches * DRAWN_STRETCH
        cdef Size last = min(i + DRAWN_STRETCH, self.curvature.shape[1])
        cdef Size lane, width = lanes(&self.usual)
        cdef uint64_t state = seed * 1000003 + part.index
        cdef unsigned hits
        cdef double chance
        cdef vec[float] one = splat(<float>1), rate = splat(<float>self.rates[c]), expected, uniform
        cdef vec[float] offsets = count_from(<float>0) / splat(<float>width)
        while i < last:
            expected = rate * self.importances(c, i, self.highest)
            uniform = offsets + splat(<float>next_uniform(&state))
            hits = lanes_below(select(uniform < one, uniform, uniform - one), expected)
            store(&chances[0], expected)
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                chance = min(1.0, <double>chances[lane])
                if self.pairs:
                    self.draw_partners(drawn, c, i + lane, chance, &state)
                else:
                    self.keep(drawn, i + lane, c, fabs(self.curvature[c, i + lane]) / chance)
            i += width
        self.draws[part.index].swap(drawn)

    cdef inline void keep(
        self, vector[Draw]& drawn, Size row, Size group, double factor
    ) noexcept nogil:
        if self.weighted:
            factor *= self.weights[row]
        drawn.push_back(Draw(row, <float>factor, <int32_t>group))

    cdef inline double rate_at(self, Size c, Size row) noexcept nogil:
        """The row's uncapped chance in line c, per unit of curvature."""
        cdef double rate = self.rates[c] * min(self.distances[row], self.highest)
        rate /= sqrtf(fabsf(self.curvature[c, row])) + 1e-30
        return rate * self.weights[row] if self.weighted else rate

    cdef void draw_partners(
        self, vector[Draw]& drawn, Size c, Size row, double chance, uint64_t* state
    ) noexcept nogil:
        """Splits p[c](1 − p[c]) = Σ p[c] p[d] among the other classes, by systematic sampling."""
        cdef Size d, low, high, k = self.curvature.shape[0]
        cdef double p = probability(self.curvature[c, row]), clock = next_uniform(state) * chance
        cdef double own_rate = self.rate_at(c, row), product, here, there
        for d in range(k):
            if d == c:
                continue
            product = p * probability(self.curvature[d, row])
            here = min(1.0, own_rate * product)
            if here < 1:
                clock -= here
                if clock >= 0:
                    continue
                clock += chance
            there = min(1.0, self.rate_at(d, row) * product)
            # A pair can be drawn from either end. If one end is sure to, the other stands back.
            if there == 1 and (here < 1 or d < c):
                continue
            low, high = min(c, d), max(c, d)
            self.keep(drawn, row, low * (2 * k - low - 3) // 2 + high - 1,
                      product if here == 1 else product / (here + there))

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
