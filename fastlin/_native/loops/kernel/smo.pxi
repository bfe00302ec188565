# The outer level of SMO. A round chooses a working set, solves it by pair updates, and brings the
# whole gradient up to date with one tile of the kernel. See Joachims 1999, "Making large-scale SVM
# learning practical", and Wen et al. 2018, "ThunderSVM: a fast SVM library on GPUs and CPUs".
#
# Uses core/matrix.pxi: Matrix.
# Uses kernel/kernels.pxi: BATCH, KernelPlan, Sources, Targets.
# Uses kernel/cache.pxi: RowCache.
# Uses kernel/smo_pairs.pxi: MAX_GROUPS, set_masks, update_pairs, WorkingSet.
# Uses kernel/smo_conjugate.pxi: update_conjugate_pairs.
# Uses kernel/smo_newton.pxi: free_set_bytes, update_free_set.
# Uses kernel/smo_values.pxi: fill_kernel_matrix, update_gradient.

cdef enum:
    LEAST_SET = 64  # leaves each of two groups a vector of candidates of both kinds
    LARGEST_SET = 1024
    MAX_BUCKETS = 512  # half of that


# One group's worst violators. Rather than sorted, its variables are dealt into buckets in turn.
cdef struct Violators:
    double[MAX_BUCKETS] high, high_at  # by bucket: max g where β can rise, and where that is
    double[MAX_BUCKETS] low, low_at    # likewise min g where β can fall
    double highest, lowest             # over all buckets


# A problem's arrays, with an entry for each variable. Variable i belongs to row rows[i] of X.
cdef struct Variables:
    Size count
    int64_t* rows
    double* beta
    double* gradient
    double* lower
    double* upper
    Size split      # the first variable of the second group, or −1 if there is only one
    bint has_twins  # the second half of the variables has the same rows as the first


cdef Variables variables_of(problem, double[::1] beta, double[::1] gradient, Size most) except *:
    """Pointers into a `DualProblem` and a point of it, which the caller must keep alive."""
    cdef const int64_t[::1] rows = problem.rows
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    cdef Size count = rows.shape[0], split = -1 if problem.split is None else problem.split
    if not 0 < count <= most or split > count:
        raise ValueError(f"There is room for 1 to {most} variables, in one or two groups.")
    return Variables(count, <int64_t*>&rows[0], &beta[0], &gradient[0], <double*>&lower[0],
                     <double*>&upper[0], split, problem.has_twins)


# A working set is solved until its violation has shrunk by `reduction`, in at most `steps` pair
# updates a member.
ctypedef (double, Size) Thoroughness


@cython.final
cdef class SmoRounds:
    """Improves β and the gradient in place, for problem after problem of up to `most` variables.

    A problem of up to `whole_size` variables is its own working set, and its kernel matrix is
    computed once. Otherwise `set_sizes` has the fewest members, the most, and how many there are
    for each that moved in the last round. With `gathers`, a set's values are read from cached rows.
    """

    cdef KernelPlan kernel
    cdef const int64_t* rows
    cdef double* beta
    cdef double* gradient
    cdef const double* lower
    cdef const double* upper
    cdef object attached  # keeps those arrays alive
    cdef vector[double] rise_mask, fall_mask  # 0 where β can move that way, and else infinite
    cdef Size[MAX_GROUPS + 1] starts
    cdef Size most, whole_size, least_set, largest_set, count, capacity, updates
    cdef Size distinct  # the leading variables, for which kernel values are computed and cached
    cdef Thoroughness partial_set, whole_set, newton_set
    cdef double patience, growth, entry_cost, violation
    cdef bint gathers, has_whole_matrix
    cdef bint crawls  # whether a round of this problem has outlasted the `patience`
    cdef bint conjugates  # only for one group with finite bounds
    cdef int threads
    cdef Sources sources
    cdef Targets all_targets, member_targets
    cdef RowCache cache
    cdef Scratch K, arrays, room, newton_room
    cdef WorkingSet work
    cdef Violators[MAX_GROUPS] violators
    cdef vector[uint8_t] is_member
    cdef int64_t[LARGEST_SET] members, source_rows
    cdef void* to_cache[LARGEST_SET]  # for each source, where its kernel row goes, or NULL

    def __init__(self, KernelPlan kernel, Matrix X, Size most, *, Size whole_size, set_sizes,
                 partial_set, whole_set, newton_set, double patience, bint gathers,
                 double entry_cost, double cache_bytes, int threads):
        self.kernel = kernel
        self.most = most
        self.least_set, self.largest_set, self.growth = set_sizes
        self.whole_size = max(whole_size, self.largest_set)
        if not LEAST_SET <= self.least_set <= self.largest_set <= self.whole_size <= LARGEST_SET:
            raise ValueError(f"A working set has {LEAST_SET} to {LARGEST_SET} members.")
        cdef Size members = min(most, self.whole_size)
        self.partial_set = partial_set
        self.whole_set = whole_set
        self.newton_set = newton_set
        self.patience = patience
        self.gathers = gathers
        self.entry_cost = entry_cost
        self.threads = threads
        self.rise_mask.resize(most)
        self.fall_mask.resize(most)
        self.is_member.resize(most)
        self.sources = Sources(kernel, X, members)
        self.all_targets = Targets(kernel, X, most > self.whole_size, threads)
        self.member_targets = Targets(kernel, X, False, threads)
        self.cache = RowCache(most, self.row_bytes(most), cache_bytes)
        self.room = scratch(threads, (BATCH + 1) * kernel.width * kernel.item)
        self.allocate_working_set(members)

    cdef void allocate_working_set(self, Size members) except *:
        cdef Size step = set_step(members)
        self.K = scratch(1, members * step * self.kernel.item)
        self.arrays = scratch(8, 8 * MAX_GROUPS * step)
        self.newton_room = scratch(1, 0 if self.kernel.single else free_set_bytes(step))
        self.work.K = self.K.at(0)
        self.work.beta = <double*>self.arrays.at(0)
        self.work.lower = <double*>self.arrays.at(1)
        self.work.upper = <double*>self.arrays.at(2)
        self.work.g = self.arrays.at(3)
        self.work.diagonal = self.arrays.at(4)
        self.work.rise_masks = self.arrays.at(5)
        self.work.fall_masks = self.arrays.at(6)
        self.work.Kp = self.arrays.at(7)

    def attach(self, problem, double[::1] beta, double[::1] gradient):
        """Takes up a `DualProblem`, at this point."""
        self.attached = problem, beta, gradient
        self.aim_at(variables_of(problem, beta, gradient, self.most))
        self.capacity = self.room_for_members()  # a large problem begins with many violators

    def run(self, const double[::1] lower, const double[::1] upper, double tolerance,
            double effort, Size rounds):
        """Does rounds until the violation is within `tolerance`, or about `effort` cycles or that
        many `rounds` are spent. Returns the violation and the number of pairs updated."""
        cdef Size before
        self.lower = &lower[0]
        self.upper = &upper[0]
        self.updates = 0
        self.reserve_panels()
        with nogil:
            self.refresh_all_masks()
            while True:
                self.choose_members()
                if not self.violation > tolerance or effort <= 0 or rounds == 0:
                    break
                before = self.updates
                effort -= self.do_round(tolerance, INFINITY)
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
        self.reserve_panels()
        self.clear_members()
        with nogil:
            for s in range(min(places.shape[0], self.room_for_members())):
                self.add_member(places[s])
                self.work.beta[s] = beta[s]
            self.adopt_members()

    cdef void reserve_panels(self) except *:
        self.all_targets.reserve(self.most)

    cdef void aim_at(self, Variables problem) noexcept nogil:
        """Takes up a problem, and forgets all of the last one."""
        self.clear_members()
        self.rows = problem.rows
        self.beta = problem.beta
        self.gradient = problem.gradient
        self.lower = problem.lower
        self.upper = problem.upper
        self.count = self.starts[2] = problem.count
        self.starts[1] = problem.count if problem.split < 0 else problem.split
        self.distinct = self.count // 2 if problem.has_twins and not self.is_whole() else self.count
        self.capacity = self.count if self.is_whole() else self.least_set
        self.work.groups = 1 if problem.split < 0 else 2
        self.work.step = set_step(self.room_for_members())
        self.has_whole_matrix = self.crawls = False
        self.all_targets.aim_at(self.rows, self.distinct)
        self.cache.clear(self.distinct, self.row_bytes(self.distinct), not self.is_whole())

    cdef inline Size first_twin(self, Size i) noexcept nogil:
        return i if i < self.distinct else i - self.distinct

    cdef inline Size row_bytes(self, Size count) noexcept nogil:
        """Of a cached kernel row: whole panels."""
        return ceil_div(count, self.kernel.width) * self.kernel.width * self.kernel.item

    cdef inline bint is_whole(self) noexcept nogil:
        return self.count <= self.whole_size

    cdef inline Size room_for_members(self) noexcept nogil:
        return self.count if self.is_whole() else self.largest_set

    cdef inline bint merges_sources(self) noexcept nogil:
        """Whether the linear kernel's Σ Δβ K(x, ·) is taken as K(Σ Δβ x, ·)."""
        return self.kernel.kind == LINEAR and not self.kernel.compress and not self.cache.capacity

    cdef double do_round(self, double tolerance, double effort) noexcept nogil:
        if self.kernel.single:
            return solve_round(self, tolerance, effort, <float*>self.work.g)
        return solve_round(self, tolerance, effort, <double*>self.work.g)

    cdef void move_to(self, const double* beta) noexcept nogil:
        """Sets all of β, and brings the gradient up to date."""
        cdef Size i
        self.clear_members()
        for i in range(self.count):
            if beta[i] != self.beta[i]:
                self.work.beta[self.work.size] = beta[i]
                self.add_member(i)
            if self.work.size == self.room_for_members() or i == self.count - 1:
                self.adopt_members()
                self.clear_members()

    cdef void adopt_members(self) noexcept nogil:
        self.cache.clock += 1
        if self.kernel.single:
            update_gradient(self, <float*>self.work.g)
        else:
            update_gradient(self, <double*>self.work.g)

    cdef Size count_free(self) noexcept nogil:
        cdef Size i, count = 0
        for i in range(self.count):
            count += (self.rise_mask[i] == 0) & (self.fall_mask[i] == 0)
        return count

    cdef void refresh_all_masks(self) noexcept nogil:
        cdef Size i
        for i in range(self.count):
            self.refresh_masks(i)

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
        if self.is_whole():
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


cdef inline Size set_step(Size members) noexcept nogil:
    """Room for whole panels, and off a power of two, where rows would evict each other."""
    return ceil_div(members, 64) * 64 + PAD


cdef double solve_round(SmoRounds smo, double tolerance, double effort, floating* g) noexcept nogil:
    """Spends no more than `effort` cycles on pair updates. Returns about how many it all took."""
    cdef Size s, steps, updates, size = smo.work.size, moved = 0, computed = 0
    cdef double reduction, update_cost = (250 if smo.conjugates else 150) + 8 * size // lanes(g)
    if not smo.has_whole_matrix:
        computed = fill_kernel_matrix(smo, <floating*>smo.work.K)
        smo.has_whole_matrix = smo.is_whole()
    load_members(smo, g)
    reduction, steps = smo.whole_set if smo.is_whole() else smo.partial_set
    # Variables outside the set may undo some of its progress, so it goes further than it must.
    tolerance *= 0.9 if smo.is_whole() else 0.5
    cdef double spent = 0
    if floating is double:
        if smo.crawls and smo.count_free() <= smo.room_for_members():  # else others undo them
            spent = take_newton_steps(smo, tolerance, g)
    tolerance = max(tolerance, reduction * smo.violation)
    cdef Size limit = <Size>min(<double>steps * size, 1 + effort / update_cost)
    if smo.conjugates:
        updates = update_conjugate_pairs(&smo.work, tolerance, limit, g)
    else:
        updates = update_pairs(&smo.work, tolerance, limit, g)
    smo.updates += updates
    smo.crawls |= updates > smo.patience * size and smo.work.groups == 1
    for s in range(size):
        moved += smo.work.beta[s] != smo.beta[smo.members[s]]
    cdef Size rows = update_gradient(smo, g)
    for s in range(size):
        smo.refresh_masks(smo.members[s])
    if not smo.is_whole():
        smo.capacity = min(max(padded(<Size>(smo.growth * moved)), smo.least_set), smo.largest_set)
    cdef double entries = computed * computed + (4 if smo.merges_sources() else rows) * smo.distinct
    cdef double reads = 4 * smo.count + (moved - rows) / 2.0 * smo.distinct + size * size
    return entries * smo.entry_cost + updates * update_cost + reads + spent


cdef double take_newton_steps(SmoRounds smo, double tolerance, double* g) noexcept nogil:
    """Returns about how many cycles they took."""
    cdef Size size = smo.work.size
    tolerance = max(tolerance, smo.newton_set[0] * smo.violation)
    cdef Size steps = update_free_set(&smo.work, tolerance, smo.newton_set[1] * size, g,
                                      <double*>smo.newton_room.at(0))
    smo.updates += steps * size // 8  # as many pair updates take as long
    return steps * size * size / 4.0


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
