# The kernel values that a round of SMO needs: its working set's matrix, and the rows that bring the
# gradient up to date. Each is read from the cache, or computed and left there.
#
# Uses core/tiles.pxi: combine, TILE_ROWS.
# Uses kernel/kernels.pxi: BATCH, close_panel, kernel_values, load_sources, merge_sources,
#     merged_values, open_panel, Panel, panel_width.
# Uses kernel/smo.pxi: LARGEST_SET, SmoRounds.

cdef enum:
    CHUNK = 2048  # gradient entries that stay in cache while cached rows are added to them


cdef Size fill_kernel_matrix(SmoRounds smo, floating* K) noexcept nogil:
    """The working set's. Members whose values are to be computed go first, the cached ones last.
    Returns how many are computed."""
    cdef Size s, i, size = smo.work.size, step = smo.work.step, missing = 0
    cdef int64_t[LARGEST_SET] cached
    smo.cache.clock += 1
    for s in range(size):
        i = smo.members[s]
        if smo.cache.find(smo.first_twin(i)) and smo.gathers:
            cached[s - missing] = i
        else:
            smo.members[missing] = i
            smo.source_rows[missing] = smo.rows[i]
            missing += 1
    memcpy(&smo.members[0] + missing, &cached[0], 8 * (size - missing))
    load_sources(smo.sources, &smo.source_rows[0], missing, smo.threads, K)
    smo.member_targets.aim_at(&smo.source_rows[0], missing)
    cdef int threads = threads_for(missing * missing * smo.entry_cost / 2, smo.threads)
    parallel_for(smo.member_targets.panels(), threads, compute_columns[floating], smo, K)
    if missing < size:
        threads = threads_for(8 * (size - missing) * size, smo.threads)
        parallel_for(parts_for(threads), threads, gather_cached[floating], smo, missing, K)
        transpose(K + missing * step, step, K + missing, step, size - missing, missing)
    for s in range(size):
        fill(K + s * step + size, padded(size) - size, 0)
    return missing


cdef inline void copy_values(floating* out, const floating* values) noexcept nogil:
    """One source's values against a whole panel."""
    cdef Size v
    for v in range(REGISTERS // 8):
        store(out + v * lanes(out), load(values + v * lanes(out)))


cdef void compute_columns(SmoRounds smo, floating* K, Part part) noexcept nogil:
    """One panel's columns from the diagonal down, and by symmetry its rows."""
    cdef Panel panel = open_panel(smo.member_targets, part.index, part.thread, K)
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Size width = panel_width(K), step = smo.work.step, column = part.index * width
    cdef Size s, count, below, first = column - column % TILE_ROWS
    while first < smo.sources.count:
        count = min(<Size>BATCH, smo.sources.count - first)
        kernel_values(smo.sources, first, count, smo.member_targets, panel, values)
        for s in range(max(column - first, 0), count):
            copy_values(K + (first + s) * step + column, values + s * width)
        below = max(column + width - first, 0)
        if below < count:
            transpose(values + below * width, width, K + column * step + first + below, step,
                      count - below, width)
        first += count
    close_panel(smo.member_targets, panel)


cdef void gather_cached(SmoRounds smo, Size first, floating* K, Part part) noexcept nogil:
    cdef Size s, t, size = smo.work.size
    cdef const floating* row
    cdef Size[LARGEST_SET] places
    for t in range(size):
        places[t] = smo.first_twin(smo.members[t])
    for s in range(first + part.start(size - first), first + part.stop(size - first)):
        row = <const floating*>smo.cache.find(places[s])
        for t in range(size):
            K[s * smo.work.step + t] = row[places[t]]


cdef Size update_gradient(SmoRounds smo, floating* changes) noexcept nogil:
    """Adopts the working set's β, and sets g −= K Δβ. Returns how many kernel rows it computed.

    `changes` is room for Δβ of the members whose rows are not cached.
    """
    cdef Size s, i, computed = 0, reused = 0
    cdef floating* cached_rows[LARGEST_SET]
    cdef double[LARGEST_SET] cached_changes
    cdef double change
    cdef int threads
    for s in range(smo.work.size):
        i = smo.members[s]
        change = smo.work.beta[s] - smo.beta[i]
        if change == 0:
            continue
        smo.beta[i] = smo.work.beta[s]
        if smo.has_whole_matrix:
            cached_rows[reused] = <floating*>smo.work.K + i * smo.work.step
        else:
            cached_rows[reused] = <floating*>smo.cache.find(smo.first_twin(i))
        if cached_rows[reused]:
            cached_changes[reused] = change
            reused += 1
        else:
            changes[computed] = change
            smo.source_rows[computed] = smo.rows[i]
            smo.to_cache[computed] = smo.cache.claim(smo.first_twin(i))
            computed += 1
    # Twins' gradients change alike, so the second ones are held as differences meanwhile.
    add_scaled(smo.gradient + smo.distinct, -1.0, smo.gradient, smo.count - smo.distinct)
    subtract_sources(smo, changes, computed)
    if reused:
        threads = threads_for(reused * smo.distinct / 2.0, smo.threads)
        parallel_for(ceil_div(smo.distinct, CHUNK), threads, subtract_cached[floating], smo,
                     &cached_rows[0], &cached_changes[0], reused)
    add_scaled(smo.gradient + smo.distinct, 1.0, smo.gradient, smo.count - smo.distinct)
    return computed


cdef void subtract_sources(SmoRounds smo, floating* changes, Size count) noexcept nogil:
    """g −= Σ changes[s] K(source_rows[s], ·)."""
    if not count:
        return
    load_sources(smo.sources, &smo.source_rows[0], count, smo.threads, changes)
    cdef int threads
    if smo.merges_sources():
        merge_sources(smo.sources, changes)
        threads = threads_for(2 * smo.distinct * smo.entry_cost, smo.threads)
        parallel_for(threads, threads, subtract_merged[floating], smo, changes)
    else:
        threads = threads_for(count * smo.distinct * smo.entry_cost, smo.threads)
        parallel_for(smo.all_targets.panels(), threads, subtract_computed[floating], smo, changes)


cdef void subtract_merged(SmoRounds smo, const floating* _, Part part) noexcept nogil:
    """g −= X Δw, where Δw is the first source."""
    cdef floating* values = <floating*>smo.room.at(part.thread)
    cdef Size index, panels = smo.all_targets.panels()
    cdef Panel panel
    for index in range(part.start(panels), part.stop(panels)):
        panel = open_panel(smo.all_targets, index, part.thread, values)
        merged_values(smo.sources, panel, values)
        add_scaled(&smo.gradient[index * panel_width(values)], -1.0, values, panel.count)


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
                    copy_values(<floating*>smo.to_cache[first + s] + column, values + s * width)
        first += count
    close_panel(smo.all_targets, panel)


cdef void subtract_cached(
    SmoRounds smo, floating** rows, const double* changes, Size count, Part part
) noexcept nogil:
    """Four rows at a time are summed in their own precision, as in `subtract_computed`."""
    cdef Size s = 0, t, first = part.index * CHUNK, length = min(<Size>CHUNK, smo.distinct - first)
    cdef double* gradient = smo.gradient + first
    cdef const floating* row[4]
    cdef floating[4] change
    while s + 4 <= count:
        for t in range(4):
            row[t], change[t] = rows[s + t] + first, <floating>changes[s + t]
        for t in range(length):
            gradient[t] -= (change[0] * row[0][t] + change[1] * row[1][t]
                            + change[2] * row[2][t] + change[3] * row[3][t])
        s += 4
    for s in range(s, count):
        add_scaled(gradient, -changes[s], rows[s] + first, length)
