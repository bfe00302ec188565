# The outer level of SMO: choose a working set, solve it, and bring the gradient up to date.
#
# Uses core/tiles.pxi: combine.
# Uses core/matrix.pxi: Matrix.
# Uses kernel/kernels.pxi: BATCH, close_panel, kernel_values, KernelPlan, load_sources, open_panel,
#     Panel, panel_width, Sources, Targets.
# Uses kernel/cache.pxi: RowCache.
# Uses kernel/smo_pairs.pxi: set_bars, update_pairs, WorkingSet.

cdef enum:
    LARGEST_SET = 1024
    GATHER_COST = 2  # cycles to pick one value out of a cached row
    STRETCH = 2048  # gradient entries that stay in cache while cached rows are added to them


def survey_gradient(const double[::1] beta, const double[::1] gradient, const double[::1] lower,
                    const double[::1] upper):
    """The highest gradient among the β that can rise, the lowest among those that can fall, and
    the mean over those that can do both (NaN if none can)."""
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1), sums = zero, counts = zero
    cdef vec[double] none = splat(<double>-INFINITY), high = none, low = none, b, g, rises, falls
    cdef Size i = 0, used
    while i < beta.shape[0]:
        used = min(lanes(&beta[0]), beta.shape[0] - i)
        b, g = load_first(&beta[i], used), load_first(&gradient[i], used)
        rises = select(b < load_first(&upper[i], used), one, zero)
        falls = select(b > load_first(&lower[i], used), one, zero)
        high = larger(select(rises > zero, g, none), high)
        low = larger(select(falls > zero, -g, none), low)
        sums, counts = sums + rises * falls * g, counts + rises * falls
        i += used
    return greatest(high), -greatest(low), lane_sum(sums) / lane_sum(counts)


@cython.final
cdef class Smo:
    """Improves `beta` and `gradient` in place, for the problem stated in smo_pairs.pxi."""

    cdef KernelPlan kernel
    cdef const int64_t[::1] rows
    cdef double[::1] beta, gradient
    cdef const double[::1] lower, upper
    cdef double[:, ::1] bars  # rise and fall, as in a WorkingSet
    cdef Size count, capacity
    cdef int threads
    cdef double entry_cost
    cdef Sources sources
    cdef Targets everyone, square
    cdef RowCache cache
    cdef Scratch K, arrays, room
    cdef WorkingSet work
    cdef uint8_t[::1] is_member
    cdef int64_t[LARGEST_SET] members, chosen_rows
    cdef void* cached[LARGEST_SET]
    cdef double[LARGEST_SET] changes
    cdef double highest, lowest  # g among those that can rise, and that can fall
    cdef Size updates

    def __init__(self, KernelPlan kernel, Matrix X, rows, beta, gradient, lower, upper,
                 Size capacity, double entry_cost, double cache_bytes, int threads):
        cdef Size step
        self.kernel, self.rows, self.beta, self.gradient = kernel, rows, beta, gradient
        self.lower, self.upper, self.count = lower, upper, len(rows)
        self.entry_cost, self.threads = entry_cost, threads
        self.capacity = min(capacity, self.count, <Size>LARGEST_SET)
        self.bars, self.is_member = np.empty((2, self.count)), np.zeros(self.count, np.uint8)
        self.sources = Sources(kernel, X, self.capacity)
        self.everyone = Targets(kernel, X, True, threads)
        self.everyone.rows, self.everyone.count = &self.rows[0], self.count
        self.square = Targets(kernel, X, False, threads)
        self.cache = RowCache(self.count, padded(self.count) * kernel.item, cache_bytes)
        self.room = scratch(threads, (BATCH + 1) * kernel.width * kernel.item)
        self.work.step = step = ceil_div(self.capacity, 64) * 64 + PAD
        self.K, self.arrays = scratch(1, self.capacity * step * kernel.item), scratch(7, 8 * step)
        self.work.K = self.K.at(0)
        self.work.beta, self.work.g = <double*>self.arrays.at(0), self.arrays.at(1)
        self.work.lower, self.work.upper = <double*>self.arrays.at(2), <double*>self.arrays.at(3)
        self.work.rise_bar, self.work.fall_bar = self.arrays.at(4), self.arrays.at(5)
        self.work.diagonal = self.arrays.at(6)

    def run(self, double tolerance, double effort, Size rounds):
        """Does rounds until the violation is within `tolerance`, or about `effort` cycles or that
        many `rounds` are spent. Returns the violation and the number of pairs updated."""
        cdef Size i, before
        self.updates = 0
        self.everyone.reserve()
        with nogil:
            for i in range(self.count):
                set_bars(&self.bars[0, i], &self.bars[1, i], self.beta[i], self.lower[i],
                         self.upper[i])
            while True:
                self.choose_members()
                if not self.highest - self.lowest > tolerance or effort <= 0 or rounds == 0:
                    break
                before = self.updates
                if self.kernel.single:
                    effort -= solve_round(self, tolerance, <float*>self.work.g)
                else:
                    effort -= solve_round(self, tolerance, <double*>self.work.g)
                rounds -= 1
                if self.updates == before:
                    break
        return self.highest - self.lowest, self.updates

    def rest(self):
        """Frees the packed rows, while a smaller problem is solved."""
        self.everyone.release()

    def assign(self, const int64_t[::1] places, const double[::1] beta):
        """Sets some of β, a working set's worth at most, and brings the gradient up to date."""
        cdef Size s
        self.everyone.reserve()
        self.clear_members()
        self.cache.clock += 1
        for s in range(min(places.shape[0], self.capacity)):
            self.add_member(places[s])
            self.work.beta[s] = beta[s]
        with nogil:
            if self.kernel.single:
                update_gradient(self, <float*>self.work.g)
            else:
                update_gradient(self, <double*>self.work.g)

    cdef inline void clear_members(self) noexcept nogil:
        cdef Size s
        for s in range(self.work.size):
            self.is_member[self.members[s]] = False
        self.work.size = 0

    cdef void choose_members(self) noexcept nogil:
        """Keeps the newest free members, half a set at most, and adds violators of both kinds.

        Rather than sorting, rows are dealt into groups in turn and each group sends its worst.
        """
        cdef int64_t[LARGEST_SET] previous
        cdef double[4][LARGEST_SET] best  # g and place of the risers, then of the fallers
        cdef Size i, s, kept = 0, size = self.work.size
        for s in range(size):
            i = self.members[s]
            if kept < self.capacity // 2 and self.lower[i] < self.beta[i] < self.upper[i]:
                previous[kept] = i
                kept += 1
        cdef Size groups = max((self.capacity - kept) // 16 * 8, 8)
        self.find_violators(groups, best[0], best[1], best[2], best[3])
        self.clear_members()
        if self.capacity == self.count:
            for i in range(self.count):
                self.add_member(i)
            return
        for s in range(groups):
            if best[0][s] > -INFINITY:
                self.add_member(<Size>best[1][s])
            if best[2][s] < INFINITY:
                self.add_member(<Size>best[3][s])
        for s in range(kept):
            self.add_member(previous[s])

    cdef inline void add_member(self, Size i) noexcept nogil:
        if not self.is_member[i]:
            self.is_member[i], self.members[self.work.size] = True, i
            self.work.size += 1

    cdef void find_violators(
        self, Size groups, double* high, double* high_at, double* low, double* low_at
    ) noexcept nogil:
        cdef Size i = 0, s = 0, used, width = lanes(high)
        cdef vec[double] g, x, place, barred
        fill(high, groups, -INFINITY)
        fill(low, groups, INFINITY)
        fill(high_at, groups, 0)
        fill(low_at, groups, 0)
        while i < self.count:
            used, place = min(width, self.count - i), count_from(<double>i)
            barred = select(first_lanes(<double>used), splat(<double>0), splat(<double>INFINITY))
            g = load_first(&self.gradient[i], used)
            x = g - load_first(&self.bars[0, i], used) - barred
            store(high_at + s, select(x > load(high + s), place, load(high_at + s)))
            store(high + s, larger(x, load(high + s)))
            x = g + load_first(&self.bars[1, i], used) + barred
            store(low_at + s, select(x < load(low + s), place, load(low_at + s)))
            store(low + s, smaller(x, load(low + s)))
            i += width
            s = s + width if s + width < groups else 0
        self.highest, self.lowest = -INFINITY, INFINITY
        for s in range(groups):
            self.highest, self.lowest = max(self.highest, high[s]), min(self.lowest, low[s])


cdef double solve_round(Smo smo, double tolerance, floating* g) noexcept nogil:
    """Returns about how many cycles the round took."""
    cdef WorkingSet* work = &smo.work
    cdef floating* rise_bar = <floating*>work.rise_bar
    cdef floating* fall_bar = <floating*>work.fall_bar
    cdef Size s, i, size = work.size
    cdef double middle = (smo.highest + smo.lowest) / 2  # a common shift would only cost digits
    fill_square(smo, <floating*>work.K)
    fill(g, work.step, 0)
    fill(<floating*>work.diagonal, work.step, 0)
    fill(rise_bar, work.step, INFINITY)
    fill(fall_bar, work.step, INFINITY)
    for s in range(size):
        i = smo.members[s]
        work.beta[s], work.lower[s], work.upper[s] = smo.beta[i], smo.lower[i], smo.upper[i]
        g[s], rise_bar[s], fall_bar[s] = smo.gradient[i] - middle, smo.bars[0, i], smo.bars[1, i]
        (<floating*>work.diagonal)[s] = (<floating*>work.K)[s * work.step + s]
    cdef bint whole = size == smo.count
    cdef Size updates = update_pairs(work, tolerance / 2, 1e-3 if whole else 0.1,
                                     (200 if whole else 20) * size, g)
    smo.updates += updates
    cdef Size computed = update_gradient(smo, g)
    cdef double values = size * size + computed * smo.count
    return values * smo.entry_cost + updates * (size + 100) + 4 * smo.count


cdef void fill_square(Smo smo, floating* K) noexcept nogil:
    """The working set's kernel matrix: read from the cache where a member's row is there."""
    cdef Size s, size = smo.work.size, step = smo.work.step, missing = 0
    cdef int64_t[LARGEST_SET] found
    smo.cache.clock += 1
    for s in range(size):  # members whose values are to be computed go first
        if smo.cache.find(smo.members[s]) and smo.entry_cost > GATHER_COST:
            found[s - missing] = smo.members[s]
        else:
            smo.members[missing], smo.chosen_rows[missing] = (
                smo.members[s], smo.rows[smo.members[s]]
            )
            missing += 1
    memcpy(&smo.members[0] + missing, &found[0], 8 * (size - missing))
    load_sources(smo.sources, &smo.chosen_rows[0], missing, smo.threads, K)
    smo.square.rows, smo.square.count = &smo.chosen_rows[0], missing
    cdef int threads = threads_for(missing * missing * smo.entry_cost, smo.threads)
    parallel_for(smo.square.panels(), threads, fill_columns[floating], smo, K)
    if missing < size:
        threads = threads_for(8 * (size - missing) * size, smo.threads)
        parallel_for(parts_for(threads), threads, gather_cached[floating], smo, missing, K)
        transpose(K + missing * step, step, K + missing, step, size - missing, missing)
    for s in range(size):
        fill(K + s * step + size, padded(size) - size, 0)


cdef void gather_cached(Smo smo, Size first, floating* K, Part part) noexcept nogil:
    cdef Size s, t, size = smo.work.size
    cdef const floating* line
    for s in range(first + part.start(size - first), first + part.stop(size - first)):
        line = <const floating*>smo.cache.find(smo.members[s])
        for t in range(size):
            K[s * smo.work.step + t] = line[smo.members[t]]


cdef void fill_columns(Smo smo, floating* K, Part part) noexcept nogil:
    cdef Panel panel = open_panel(smo.square, part.index, part.thread, K)
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Size s, count, first = 0, width = panel_width(K)
    while first < smo.sources.count:
        count = min(<Size>BATCH, smo.sources.count - first)
        kernel_values(smo.sources, first, count, smo.square, panel, values)
        for s in range(count):
            memcpy(K + (first + s) * smo.work.step + part.index * width, values + s * width,
                   width * sizeof(floating))
        first += count
    close_panel(smo.square, panel)


cdef Size update_gradient(Smo smo, floating* changes) noexcept nogil:
    """g −= K Δβ, over the members that moved. Returns how many kernel rows it computed."""
    cdef Size s, i, computed = 0, reused = 0
    cdef void* lines[LARGEST_SET]
    cdef double change
    for s in range(smo.work.size):
        i = smo.members[s]
        change = smo.work.beta[s] - smo.beta[i]
        if change == 0:
            continue
        smo.beta[i] = smo.work.beta[s]
        set_bars(&smo.bars[0, i], &smo.bars[1, i], smo.beta[i], smo.lower[i], smo.upper[i])
        lines[reused] = smo.cache.find(i)
        if lines[reused]:
            smo.changes[reused] = change
            reused += 1
        else:
            smo.chosen_rows[computed], changes[computed] = smo.rows[i], change
            smo.cached[computed] = smo.cache.claim(i)
            computed += 1
    cdef int threads = threads_for(computed * smo.count * smo.entry_cost, smo.threads)
    if computed:
        load_sources(smo.sources, &smo.chosen_rows[0], computed, smo.threads, changes)
        parallel_for(smo.everyone.panels(), threads, update_panel[floating], smo, changes)
    if reused:
        threads = threads_for(reused * smo.count / 2.0, smo.threads)
        parallel_for(ceil_div(smo.count, STRETCH), threads, add_cached[floating], smo,
                     <floating**>&lines[0], reused)
    return computed


cdef void add_cached(Smo smo, floating** lines, Size count, Part part) noexcept nogil:
    cdef Size s, first = part.index * STRETCH, length = min(<Size>STRETCH, smo.count - first)
    for s in range(count):
        add_scaled(&smo.gradient[first], -smo.changes[s], lines[s] + first, length)


cdef void update_panel(Smo smo, const floating* changes, Part part) noexcept nogil:
    cdef Size index = part.index
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Panel panel = open_panel(smo.everyone, index, part.thread, values)
    cdef Size s, count, first = 0, width = panel_width(values)
    cdef floating* sums = values + BATCH * width
    while first < smo.sources.count:
        count = min(<Size>BATCH, smo.sources.count - first)
        kernel_values(smo.sources, first, count, smo.everyone, panel, values)
        fill(sums, width, 0)
        combine(sums, width, changes + first, 0, 1, values, width, 1, count, width)
        add_scaled(&smo.gradient[index * width], -1.0, sums, panel.count)
        if smo.cache.capacity:
            for s in range(count):
                if smo.cached[first + s]:
                    memcpy(<floating*>smo.cached[first + s] + index * width, values + s * width,
                           panel.count * sizeof(floating))
        first += count
    close_panel(smo.everyone, panel)
