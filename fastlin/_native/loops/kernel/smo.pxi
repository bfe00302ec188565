# The outer level of SMO. A round chooses a working set, solves it by pair updates, and brings the
# whole gradient up to date with one tile of the kernel. See Joachims 1999, "Making large-scale SVM
# learning practical", and Wen et al. 2018, "ThunderSVM: a fast SVM library on GPUs and CPUs".
#
# Uses core/tiles.pxi: combine.
# Uses core/matrix.pxi: Matrix.
# Uses kernel/kernels.pxi: BATCH, close_panel, kernel_values, KernelPlan, load_sources, open_panel,
#     Panel, panel_width, Sources, Targets.
# Uses kernel/cache.pxi: RowCache.
# Uses kernel/smo_pairs.pxi: MAX_GROUPS, set_masks, update_pairs, WorkingSet.

cdef enum:
    LEAST_SET = 64  # leaves each group a vector of candidates of both kinds
    LARGEST_SET = 1024
    MAX_BUCKETS = 512  # half of that
    CHUNK = 2048  # gradient entries that stay in cache while cached rows are added to them


def survey_groups(const double[::1] beta, const double[::1] gradient, const double[::1] lower,
                  const double[::1] upper, tuple starts):
    """The violation of optimality, and each group's multiplier."""
    cdef double violation = 0
    cdef GradientRange found
    cdef Size group
    multipliers = []
    for group in range(len(starts) - 1):
        found = gradient_range(beta, gradient, lower, upper, starts[group], starts[group + 1])
        violation = max(found.highest - found.lowest, violation)
        multipliers.append(multiplier(found))
    return violation, multipliers


cdef struct GradientRange:
    double highest       # where β can rise
    double lowest        # where β can fall
    double mean_of_free  # where it can do both; NaN if nowhere


cdef double multiplier(GradientRange found) noexcept:
    """Without free variables it has a range, and this is the middle, or the one finite end."""
    if isfinite(found.mean_of_free):
        return found.mean_of_free
    if isfinite(found.highest):
        return (found.highest + found.lowest) / 2 if isfinite(found.lowest) else found.highest
    return found.lowest if isfinite(found.lowest) else 0


cdef GradientRange gradient_range(
    const double[::1] beta, const double[::1] gradient, const double[::1] lower,
    const double[::1] upper, Size first, Size last,
) noexcept:
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1), sums = zero, counts = zero
    cdef vec[double] none = splat(<double>-INFINITY), high = none, low = none, b, g, rises, falls
    cdef Size i = first, used
    while i < last:
        used = min(lanes(&beta[0]), last - i)
        b = load_first(&beta[i], used)
        g = load_first(&gradient[i], used)
        rises = select(b < load_first(&upper[i], used), one, zero)
        falls = select(b > load_first(&lower[i], used), one, zero)
        high = larger(select(rises > zero, g, none), high)
        low = larger(select(falls > zero, -g, none), low)
        sums = sums + rises * falls * g
        counts = counts + rises * falls
        i += used
    return GradientRange(greatest(high), -greatest(low), lane_sum(sums) / lane_sum(counts))


# One group's worst violators. Rather than sorted, its variables are dealt into buckets in turn.
cdef struct Violators:
    double[MAX_BUCKETS] high, high_at  # by bucket: max g where β can rise, and where that is
    double[MAX_BUCKETS] low, low_at    # likewise min g where β can fall
    double highest, lowest             # over all buckets


@cython.final
cdef class SmoRounds:
    """Improves `beta` and `gradient` in place. Variable i belongs to row rows[i] of X.

    Group g is the variables from starts[g] to starts[g + 1]. A working set has up to `capacity`
    members, and is solved until its violation has shrunk by `reduction`, in at most `steps` pair
    updates a member. With `gathers`, its kernel values are read from cached rows where possible.
    """

    cdef KernelPlan kernel
    cdef const int64_t[::1] rows
    cdef double[::1] beta, gradient
    cdef const double[::1] lower, upper
    cdef double[::1] rise_mask, fall_mask  # 0 where β can move that way, and else infinite
    cdef Size[MAX_GROUPS + 1] starts
    cdef Size count, capacity, steps, updates
    cdef double entry_cost, reduction, violation
    cdef bint gathers
    cdef int threads
    cdef Sources sources
    cdef Targets all_targets, member_targets
    cdef RowCache cache
    cdef Scratch K, arrays, room
    cdef WorkingSet work
    cdef Violators[MAX_GROUPS] violators
    cdef uint8_t[::1] is_member
    cdef int64_t[LARGEST_SET] members, source_rows
    cdef void* to_cache[LARGEST_SET]  # for each source, where its kernel row goes, or NULL

    def __init__(self, KernelPlan kernel, Matrix X, rows, beta, gradient, starts, *, Size capacity,
                 double reduction, Size steps, bint gathers, double entry_cost, double cache_bytes,
                 int threads):
        cdef Size group
        if not 2 <= len(starts) <= MAX_GROUPS + 1 or starts[len(starts) - 1] != len(rows):
            raise ValueError("The variables must fall into one or two groups.")
        self.work.groups = len(starts) - 1
        for group in range(len(starts)):
            self.starts[group] = starts[group]
        self.kernel = kernel
        self.rows = rows
        self.beta = beta
        self.gradient = gradient
        self.count = len(rows)
        self.capacity = min(max(capacity, <Size>LEAST_SET), self.count, <Size>LARGEST_SET)
        self.reduction = reduction
        self.steps = steps
        self.gathers = gathers
        self.entry_cost = entry_cost
        self.threads = threads
        self.rise_mask = np.empty(self.count)
        self.fall_mask = np.empty(self.count)
        self.is_member = np.zeros(self.count, np.uint8)
        self.sources = Sources(kernel, X, self.capacity)
        self.all_targets = Targets(kernel, X, True, threads)
        self.all_targets.aim_at(&self.rows[0], self.count)
        self.member_targets = Targets(kernel, X, False, threads)
        self.cache = RowCache(self.count, padded(self.count) * kernel.item, cache_bytes)
        self.room = scratch(threads, (BATCH + 1) * kernel.width * kernel.item)
        self.allocate_working_set()

    cdef void allocate_working_set(self) except *:
        self.work.step = ceil_div(self.capacity, 64) * 64 + PAD
        self.K = scratch(1, self.capacity * self.work.step * self.kernel.item)
        self.arrays = scratch(7, 8 * self.work.groups * self.work.step)
        self.work.K = self.K.at(0)
        self.work.beta = <double*>self.arrays.at(0)
        self.work.lower = <double*>self.arrays.at(1)
        self.work.upper = <double*>self.arrays.at(2)
        self.work.g = self.arrays.at(3)
        self.work.diagonal = self.arrays.at(4)
        self.work.rise_masks = self.arrays.at(5)
        self.work.fall_masks = self.arrays.at(6)

    def run(self, lower, upper, double tolerance, double effort, Size rounds):
        """Does rounds until the violation is within `tolerance`, or about `effort` cycles or that
        many `rounds` are spent. Returns the violation and the number of pairs updated."""
        cdef Size i, before
        self.lower = lower
        self.upper = upper
        self.updates = 0
        self.all_targets.reserve()
        with nogil:
            for i in range(self.count):
                self.refresh_masks(i)
            while True:
                self.choose_members()
                if not self.violation > tolerance or effort <= 0 or rounds == 0:
                    break
                before = self.updates
                if self.kernel.single:
                    effort -= solve_round(self, tolerance, <float*>self.work.g)
                else:
                    effort -= solve_round(self, tolerance, <double*>self.work.g)
                rounds -= 1
                if self.updates == before:
                    break
        return self.violation, self.updates

    def release_panels(self):
        """Frees the packed rows, while a smaller problem is solved."""
        self.all_targets.release()

    def assign(self, const int64_t[::1] places, const double[::1] beta):
        """Sets some of β, a working set's worth at most, and brings the gradient up to date."""
        cdef Size s
        self.all_targets.reserve()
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

    cdef inline void refresh_masks(self, Size i) noexcept nogil:
        set_masks(&self.rise_mask[i], &self.fall_mask[i], self.beta[i], self.lower[i],
                  self.upper[i])

    cdef inline void clear_members(self) noexcept nogil:
        cdef Size s
        for s in range(self.work.size):
            self.is_member[self.members[s]] = False
        self.work.size = 0

    cdef inline void add_member(self, Size i) noexcept nogil:
        if not self.is_member[i]:
            self.is_member[i] = True
            self.members[self.work.size] = i
            self.work.size += 1

    cdef void choose_members(self) noexcept nogil:
        """Keeps the newest free members, half a set at most, and adds violators of both kinds."""
        cdef int64_t[LARGEST_SET] previous
        cdef Violators* found
        cdef Size i, s, group, kept = 0
        for s in range(self.work.size):
            i = self.members[s]
            if kept < self.capacity // 2 and self.lower[i] < self.beta[i] < self.upper[i]:
                previous[kept] = i
                kept += 1
        cdef Size buckets = max((self.capacity - kept) // (16 * self.work.groups) * 8, 8)
        self.violation = -INFINITY
        for group in range(self.work.groups):
            found = &self.violators[group]
            self.find_violators(self.starts[group], self.starts[group + 1], buckets, found)
            self.violation = max(self.violation, found.highest - found.lowest)
        self.clear_members()
        if self.capacity == self.count:
            for i in range(self.count):
                self.add_member(i)
            return
        for s in range(buckets):
            for group in range(self.work.groups):
                found = &self.violators[group]
                if found.high[s] > -INFINITY:
                    self.add_member(<Size>found.high_at[s])
                if found.low[s] < INFINITY:
                    self.add_member(<Size>found.low_at[s])
        for s in range(kept):
            self.add_member(previous[s])

    cdef void find_violators(
        self, Size i, Size last, Size buckets, Violators* found
    ) noexcept nogil:
        cdef double* high = found.high
        cdef double* low = found.low
        cdef Size s = 0, used, width = lanes(high)
        cdef vec[double] g, x, place, past_end
        fill(high, buckets, -INFINITY)
        fill(low, buckets, INFINITY)
        fill(&found.high_at[0], buckets, 0)
        fill(&found.low_at[0], buckets, 0)
        while i < last:
            used = min(width, last - i)
            place = count_from(<double>i)
            past_end = select(first_lanes(<double>used), splat(<double>0), splat(<double>INFINITY))
            g = load_first(&self.gradient[i], used)
            x = g - load_first(&self.rise_mask[i], used) - past_end
            store(&found.high_at[s], select(x > load(high + s), place, load(&found.high_at[s])))
            store(high + s, larger(x, load(high + s)))
            x = g + load_first(&self.fall_mask[i], used) + past_end
            store(&found.low_at[s], select(x < load(low + s), place, load(&found.low_at[s])))
            store(low + s, smaller(x, load(low + s)))
            i += width
            s = s + width if s + width < buckets else 0
        found.highest = -INFINITY
        found.lowest = INFINITY
        for s in range(buckets):
            found.highest = max(found.highest, high[s])
            found.lowest = min(found.lowest, low[s])


cdef double solve_round(SmoRounds smo, double tolerance, floating* g) noexcept nogil:
    """Returns about how many cycles the round took."""
    cdef Size s, size = smo.work.size
    fill_kernel_matrix(smo, <floating*>smo.work.K)
    load_members(smo, g)
    tolerance = max(tolerance / 2, smo.reduction * smo.violation)
    cdef Size updates = update_pairs(&smo.work, tolerance, smo.steps * size, g)
    smo.updates += updates
    cdef Size computed = update_gradient(smo, g)
    for s in range(size):
        smo.refresh_masks(smo.members[s])
    cdef double entries = size * size + computed * smo.count
    cdef double update_cost = 100 + 16 * size // lanes(<float*>NULL)
    return entries * smo.entry_cost + updates * update_cost + 4 * smo.count


cdef void load_members(SmoRounds smo, floating* g) noexcept nogil:
    """Copies the members' variables into the working set."""
    cdef WorkingSet* work = &smo.work
    cdef floating* rise_masks = <floating*>work.rise_masks
    cdef floating* fall_masks = <floating*>work.fall_masks
    cdef double[MAX_GROUPS] middles  # a shift of g within a group would only cost digits
    cdef Size s, i, group
    for group in range(work.groups):
        middles[group] = (smo.violators[group].highest + smo.violators[group].lowest) / 2
        if not isfinite(middles[group]):  # the group has no pair that can move
            middles[group] = 0
    fill(g, work.step, 0)
    fill(<floating*>work.diagonal, work.step, 0)
    fill(rise_masks, work.groups * work.step, INFINITY)
    fill(fall_masks, work.groups * work.step, INFINITY)
    for s in range(work.size):
        i = smo.members[s]
        group = i >= smo.starts[1]
        work.beta[s] = smo.beta[i]
        work.lower[s] = smo.lower[i]
        work.upper[s] = smo.upper[i]
        g[s] = smo.gradient[i] - middles[group]
        rise_masks[group * work.step + s] = smo.rise_mask[i]
        fall_masks[group * work.step + s] = smo.fall_mask[i]
        (<floating*>work.diagonal)[s] = (<floating*>work.K)[s * work.step + s]


cdef void fill_kernel_matrix(SmoRounds smo, floating* K) noexcept nogil:
    """The working set's. Members whose values are to be computed go first, the cached ones last."""
    cdef Size s, i, size = smo.work.size, step = smo.work.step, missing = 0
    cdef int64_t[LARGEST_SET] cached
    smo.cache.clock += 1
    for s in range(size):
        i = smo.members[s]
        if smo.cache.find(i) and smo.gathers:
            cached[s - missing] = i
        else:
            smo.members[missing] = i
            smo.source_rows[missing] = smo.rows[i]
            missing += 1
    memcpy(&smo.members[0] + missing, &cached[0], 8 * (size - missing))
    load_sources(smo.sources, &smo.source_rows[0], missing, smo.threads, K)
    smo.member_targets.aim_at(&smo.source_rows[0], missing)
    cdef int threads = threads_for(missing * missing * smo.entry_cost, smo.threads)
    parallel_for(smo.member_targets.panels(), threads, compute_columns[floating], smo, K)
    if missing < size:
        threads = threads_for(8 * (size - missing) * size, smo.threads)
        parallel_for(parts_for(threads), threads, gather_cached[floating], smo, missing, K)
        transpose(K + missing * step, step, K + missing, step, size - missing, missing)
    for s in range(size):
        fill(K + s * step + size, padded(size) - size, 0)


cdef void compute_columns(SmoRounds smo, floating* K, Part part) noexcept nogil:
    cdef Panel panel = open_panel(smo.member_targets, part.index, part.thread, K)
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Size s, count, first = 0, width = panel_width(K)
    while first < smo.sources.count:
        count = min(<Size>BATCH, smo.sources.count - first)
        kernel_values(smo.sources, first, count, smo.member_targets, panel, values)
        for s in range(count):
            memcpy(K + (first + s) * smo.work.step + part.index * width, values + s * width,
                   width * sizeof(floating))
        first += count
    close_panel(smo.member_targets, panel)


cdef void gather_cached(SmoRounds smo, Size first, floating* K, Part part) noexcept nogil:
    cdef Size s, t, size = smo.work.size
    cdef const floating* row
    for s in range(first + part.start(size - first), first + part.stop(size - first)):
        row = <const floating*>smo.cache.find(smo.members[s])
        for t in range(size):
            K[s * smo.work.step + t] = row[smo.members[t]]


cdef Size update_gradient(SmoRounds smo, floating* changes) noexcept nogil:
    """Adopts the working set's β, and sets g −= K Δβ. Returns how many kernel rows it computed.

    `changes` is room for Δβ of the members whose rows are not cached.
    """
    cdef Size s, i, computed = 0, reused = 0
    cdef floating* cached_rows[LARGEST_SET]
    cdef double[LARGEST_SET] cached_changes
    cdef double change
    for s in range(smo.work.size):
        i = smo.members[s]
        change = smo.work.beta[s] - smo.beta[i]
        if change == 0:
            continue
        smo.beta[i] = smo.work.beta[s]
        cached_rows[reused] = <floating*>smo.cache.find(i)
        if cached_rows[reused]:
            cached_changes[reused] = change
            reused += 1
        else:
            changes[computed] = change
            smo.source_rows[computed] = smo.rows[i]
            smo.to_cache[computed] = smo.cache.claim(i)
            computed += 1
    cdef int threads = threads_for(computed * smo.count * smo.entry_cost, smo.threads)
    if computed:
        load_sources(smo.sources, &smo.source_rows[0], computed, smo.threads, changes)
        parallel_for(smo.all_targets.panels(), threads, subtract_computed[floating], smo, changes)
    if reused:
        threads = threads_for(reused * smo.count / 2.0, smo.threads)
        parallel_for(ceil_div(smo.count, CHUNK), threads, subtract_cached[floating], smo,
                     &cached_rows[0], &cached_changes[0], reused)
    return computed


cdef void subtract_computed(SmoRounds smo, const floating* changes, Part part) noexcept nogil:
    """One panel's entries of g −= K Δβ. The kernel values go into the cache on the way."""
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Panel panel = open_panel(smo.all_targets, part.index, part.thread, values)
    cdef Size s, count, first = 0, width = panel_width(values), column = part.index * width
    cdef floating* sums = values + BATCH * width
    while first < smo.sources.count:
        count = min(<Size>BATCH, smo.sources.count - first)
        kernel_values(smo.sources, first, count, smo.all_targets, panel, values)
        fill(sums, width, 0)
        combine(sums, width, changes + first, 0, 1, values, width, 1, count, width)
        add_scaled(&smo.gradient[column], -1.0, sums, panel.count)
        if smo.cache.capacity:
            for s in range(count):
                if smo.to_cache[first + s]:
                    memcpy(<floating*>smo.to_cache[first + s] + column, values + s * width,
                           panel.count * sizeof(floating))
        first += count
    close_panel(smo.all_targets, panel)


cdef void subtract_cached(
    SmoRounds smo, floating** rows, const double* changes, Size count, Part part
) noexcept nogil:
    cdef Size s, first = part.index * CHUNK, length = min(<Size>CHUNK, smo.count - first)
    for s in range(count):
        add_scaled(&smo.gradient[first], -changes[s], rows[s] + first, length)
