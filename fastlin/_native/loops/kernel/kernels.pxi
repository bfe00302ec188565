# Kernel values K(source, target), a tile at a time.
#
# Sources are the few rows that act (a working set, the support vectors). Targets are the many rows
# acted on; they are transposed into panels, so that each lane holds one target. That is the packing
# of Goto and van de Geijn 2008, "Anatomy of high-performance matrix multiplication". Every kernel
# is f(scale × source · target + source offset + target offset).
#
# Uses core/tiles.pxi: accumulate, pair_products, TILE_ROWS.
# Uses core/softmax.pxi: sigmoid.
# Uses core/matrix.pxi: column_at, column_of, fetch_row, gather_rows, Matrix, Row, row_of,
#     row_square, unpack_row, value_at.

FLOAT32_LANES = BYTES // 4
HAS_PAIR_PRODUCTS = MULTIPLIES_PAIRS

cpdef enum KernelKind:
    LINEAR
    POLY
    RBF
    TANH
    PRECOMPUTED  # K(source, target) = X[target, source]

cdef enum:
    BATCH = 48  # sources whose values against one panel are held at a time
    SHORT_SUM = 128  # products that are added up on their own, in float32


@cython.final
cdef class KernelPlan:
    """A kernel, and how to compute it.

    `compress`: keep only the sources' entries that differ from the `centre`.
    `wide`: also let a panel hold only the features that its targets have. The centre is then zero.
    `subtracts`: for RBF, sum squared differences, which is slower but cannot cancel.
    `unit`: for RBF in float32, unless it is 0: X holds paired rows on a lattice of this unit.
    Their squared distances are sums of 16-bit products, which are faster and exact.
    """

    cdef KernelKind kind
    cdef readonly bint single
    cdef bint compress, wide, subtracts
    cdef bint unpacks  # whether rows are made dense on their way, to be centred
    cdef const double[::1] centre
    cdef double gamma, coef0, unit
    cdef Size degree, columns
    cdef Size item, width  # bytes in a number, and targets in a panel

    def __init__(self, KernelKind kind, double gamma, double coef0, Size degree, centre, *,
                 bint single, bint compress, bint wide, bint subtracts, double unit):
        self.unit = unit
        self.subtracts = subtracts
        self.kind = kind
        self.gamma = gamma / log(2) if kind == RBF else gamma  # exp(x) = 2^(x / log 2)
        self.coef0 = coef0
        self.degree = degree
        self.centre = centre
        self.single = single
        self.compress = compress
        self.wide = wide
        self.unpacks = not compress or centre.any()
        self.columns = 0 if kind == PRECOMPUTED else len(centre)
        if unit:
            self.columns = ceil_div(self.columns, 2)
        self.item = 4 if single else 8
        self.width = REGISTERS // 8 * BYTES // self.item


cdef inline Size panel_width(const floating* like) noexcept nogil:
    return REGISTERS // 8 * lanes(like)


cdef Size longest_row(Matrix X) noexcept nogil:
    cdef Size i, longest = 0
    if not X.sparse:
        return X.columns
    for i in range(X.rows):
        longest = max(longest, row_of(X, i).count)
    return longest


@cython.final
cdef class Sources:
    """Up to `capacity` rows of X, centred and scaled."""

    cdef KernelPlan kernel
    cdef Matrix X
    cdef const int64_t* rows
    cdef Size count, step
    cdef Scratch values, features  # capacity × step; `features` only if compressed
    cdef Scratch offsets, counts   # by source

    def __init__(self, KernelPlan kernel, Matrix X, Size capacity):
        self.kernel = kernel
        self.X = X
        self.step = kernel.columns + kernel.compress if kernel.unpacks else longest_row(X) + 1
        capacity += TILE_ROWS
        self.values = scratch(1, capacity * self.step * kernel.item)
        self.features = scratch(1, capacity * self.step * 4 * kernel.compress)
        self.offsets = scratch(1, capacity * 8)
        self.counts = scratch(1, capacity * 8)

    cdef void close_up(self) noexcept nogil:
        """For compressed sources that are loaded for good: every panel reads them all."""
        cdef const Size* counts = <const Size*>self.counts.at(0)
        cdef char* values = <char*>self.values.at(0)
        cdef int32_t* features = <int32_t*>self.features.at(0)
        cdef Size s, step = 0, item = self.kernel.item
        for s in range(self.count):
            step = max(step, counts[s])
        for s in range(self.count):
            memmove(values + s * step * item, values + s * self.step * item, counts[s] * item)
            memmove(features + s * step, features + s * self.step, counts[s] * 4)
        self.step = step


cdef void load_sources(
    Sources sources, const int64_t* rows, Size count, int threads, floating* _
) noexcept nogil:
    sources.rows = rows
    sources.count = count
    if sources.kernel.kind == PRECOMPUTED:
        return
    threads = threads_for(2.0 * count * sources.step, threads)
    parallel_for(threads, threads, load_some_sources[floating], sources,
                 <floating*>sources.values.at(0))


cdef void load_some_sources(Sources sources, floating* values, Part part) noexcept nogil:
    cdef Size s, count = ceil_div(sources.count, TILE_ROWS) * TILE_ROWS
    for s in range(part.start(count), part.stop(count)):
        load_source(sources, s, values + s * sources.step)


cdef inline void load_source(Sources sources, Size s, floating* values) noexcept nogil:
    """The last tile is filled up with copies of the last source."""
    cdef Row row = row_of(sources.X, sources.rows[min(s, sources.count - 1)])
    cdef int32_t* features = <int32_t*>sources.features.at(0) + s * sources.step
    cdef Size p, used = 0
    cdef double gamma = sources.kernel.gamma, offset = sources.kernel.coef0
    if s + 4 < sources.count:
        fetch_row(row_of(sources.X, sources.rows[s + 4]))
    if sources.kernel.unit:
        memcpy(values, row.values, 4 * sources.step)
        (<int32_t*>sources.offsets.at(0))[s] = (<const int32_t*>row.values)[sources.step]
        return
    if sources.kernel.unpacks:
        unpack_row(row, &sources.kernel.centre[0], 1.0, values, sources.kernel.columns)
        row = Row(<char*>values, NULL, sources.kernel.columns, 1, sizeof(floating) == 4, False)
    if sources.kernel.compress:
        for p in range(row.count):
            values[used] = <floating>value_at(row, p)
            features[used] = <int32_t>column_at(row, p)
            used += values[used] != 0
    else:
        used = row.count
    if sources.kernel.subtracts:
        gamma = 1
    elif sources.kernel.kind == RBF:  # −γ‖x − z‖² = 2γ x·z − γ‖x‖² − γ‖z‖²
        offset = -gamma * dot(values, values, used)
        gamma *= 2
    for p in range(used):
        values[p] *= <floating>gamma
    (<floating*>sources.offsets.at(0))[s] = <floating>offset
    (<Size*>sources.counts.at(0))[s] = used


cdef struct Panel:
    void* packed  # (2 + features) × width: the target offsets, zeros, and then Xᵀ
    int32_t* slot_of  # for wide data: feature j is packed[1 + slot_of[j]], so zeros if absent
    const int64_t* rows
    Size count


@cython.final
cdef class Targets:
    """Rows of X, packed into panels on demand. If `keeps`, each panel is packed only once."""

    cdef KernelPlan kernel
    cdef Matrix X
    cdef const int64_t* rows
    cdef Size count, panel_bytes
    cdef bint keeps
    cdef uint8_t[::1] store
    cdef vector[uint8_t] is_packed
    cdef int32_t[:, ::1] slot_of  # threads × features
    cdef Scratch room, staging  # by thread: a panel, and PAD rows on their way into it

    def __init__(self, KernelPlan kernel, Matrix X, bint keeps, int threads):
        cdef Size features = kernel.columns
        self.kernel = kernel
        self.X = X
        self.keeps = keeps and not kernel.wide and kernel.kind != PRECOMPUTED
        if kernel.wide:
            features = min(features, kernel.width * longest_row(X))
            self.slot_of = np.zeros((threads, kernel.columns), np.int32)
        self.staging = scratch(threads, kernel.unpacks * PAD * features * kernel.item)
        self.panel_bytes = (2 + features) * kernel.width * kernel.item
        self.room = scratch(threads, 0 if self.keeps else self.panel_bytes)
        self.release()

    cdef inline void aim_at(self, const int64_t* rows, Size count) noexcept nogil:
        self.rows = rows
        self.count = count
        if not self.is_packed.empty():
            memset(self.is_packed.data(), 0, min(self.panels(), <Size>self.is_packed.size()))

    cdef void reserve(self, Size rows) except *:
        """Must come before any panel is opened, if they are kept."""
        cdef Size panels = ceil_div(rows, self.kernel.width)
        if self.keeps and self.store is None:
            self.is_packed.assign(panels, False)
            self.store = np.empty(panels * self.panel_bytes + LINE, np.uint8)

    cdef void release(self) except *:
        self.store = None

    cdef inline Size panels(self) noexcept nogil:
        return ceil_div(self.count, self.kernel.width)


cdef Panel open_panel(Targets targets, Size index, Size thread, floating* _) noexcept nogil:
    cdef Panel panel
    cdef Size alignment, first = index * targets.kernel.width
    panel.rows = targets.rows + first
    panel.count = min(targets.kernel.width, targets.count - first)
    panel.slot_of = &targets.slot_of[thread, 0] if targets.kernel.wide else NULL
    if targets.keeps:
        alignment = -<size_t>&targets.store[0] % LINE
        panel.packed = &targets.store[alignment + index * targets.panel_bytes]
        if targets.is_packed[index]:
            return panel
        targets.is_packed[index] = True
    else:
        panel.packed = targets.room.at(thread)
    if targets.kernel.unit:
        pack_pairs(targets, panel, <int32_t*>targets.staging.at(thread))
    elif targets.kernel.kind != PRECOMPUTED:
        pack_panel(targets, panel, <floating*>targets.staging.at(thread))
    return panel


cdef void pack_panel(Targets targets, Panel panel, floating* staged) noexcept nogil:
    cdef floating* offsets = <floating*>panel.packed
    cdef Size width = panel_width(offsets), n = targets.kernel.columns, t, p, j, used = 0, first = 0
    cdef floating* features = offsets + 2 * width
    cdef double factor = -targets.kernel.gamma if targets.kernel.kind == RBF else 0
    cdef Row row
    fill(offsets, 2 * width, 0)
    if not panel.slot_of and (not targets.kernel.unpacks or panel.count < width):
        fill(features, n * width, 0)
    if not targets.kernel.unpacks:
        for t in range(panel.count):
            row = row_of(targets.X, panel.rows[t])
            offsets[t] = <floating>(factor * row_square(row))
            for p in range(row.count):
                j = column_at(row, p)
                if panel.slot_of:
                    if panel.slot_of[j] == 0:
                        fill(features + used * width, width, 0)
                        used += 1
                        panel.slot_of[j] = used
                    j = panel.slot_of[j] - 1
                features[j * width + t] = <floating>value_at(row, p)
        return
    while first < panel.count:
        used = min(<Size>PAD, panel.count - first)
        gather_rows(targets.X, panel.rows + first, used, &targets.kernel.centre[0], NULL, staged, n)
        for t in range(used):
            offsets[first + t] = <floating>(factor * dot(staged + t * n, staged + t * n, n))
        transpose(staged, n, features + first, width, used, n)
        first += used


cdef void pack_pairs(Targets targets, Panel panel, int32_t* staged) noexcept nogil:
    """As `pack_panel`, on a lattice. The offsets are the rows' squares."""
    cdef Size t, used, first = 0, width = targets.kernel.width, n = targets.kernel.columns
    cdef int32_t* packed = <int32_t*>panel.packed
    cdef const int32_t* row
    if panel.count < width:
        memset(packed, 0, targets.panel_bytes)
    while first < panel.count:
        used = min(<Size>PAD, panel.count - first)
        for t in range(first, first + used):
            fetch_row(row_of(targets.X, panel.rows[min(t + 4, panel.count - 1)]))
            row = <const int32_t*>row_of(targets.X, panel.rows[t]).values
            memcpy(staged + (t - first) * n, row, 4 * n)
            packed[t] = row[n]
        transpose(staged, n, packed + 2 * width + first, width, used, n)
        first += used


cdef void close_panel(Targets targets, Panel panel) noexcept nogil:
    cdef Size t, p
    cdef Row row
    if panel.slot_of:
        for t in range(panel.count):
            row = row_of(targets.X, panel.rows[t])
            for p in range(row.count):
                panel.slot_of[column_at(row, p)] = 0


cdef inline vec[floating] rbf(vec[floating] exponent) noexcept nogil:
    # The floor keeps products with the result clear of subnormal numbers, which are slow.
    cdef floating lowest = -90 if sizeof(floating) == 4 else -900
    exponent = larger(exponent, splat(lowest))
    if floating is double:  # float32 is used only where rounding cannot lift it far above zero
        exponent = smaller(exponent, splat(<floating>0))
    return exp2_in_range(exponent)


cdef inline vec[floating] rbf_by_differences(
    const floating* source, const floating* targets, Size features, double gamma
) noexcept nogil:
    cdef vec[floating] sums = splat(<floating>0), difference
    cdef Size j
    for j in range(features):
        difference = load(targets + j * panel_width(targets)) - splat(<floating>source[j])
        sums = sums + difference * difference
    return rbf(sums * splat(<floating>-gamma))


cdef void finish_values(KernelPlan kernel, floating* values, Size count) noexcept nogil:
    """Applies the polynomial's power or the sigmoid's tanh."""
    cdef vec[floating] x, power, one = splat(<floating>1)
    cdef Size i = 0, degree
    while i < count:
        x = load(values + i)
        if kernel.kind == TANH:
            power = one - (one + one) * sigmoid(-(x + x))
        else:
            power = one
            degree = kernel.degree
            while degree:
                if degree & 1:
                    power = power * x
                x = x * x
                degree >>= 1
        store(values + i, power)
        i += lanes(values)


cdef inline void start_sums(
    vec[floating]* sums, const floating* sources, const floating* targets, int rows
) noexcept nogil:
    cdef int r, v
    for r in range(rows):
        for v in range(REGISTERS // 8):
            sums[4 * r + v] = splat(<floating>sources[r]) + load(targets + v * lanes(targets))


cdef inline void add_short_sums(
    vec[floating]* sums, const floating* sources, Size step, const floating* targets
) noexcept nogil:
    """Each term of one long sum would be rounded to the last digit of the whole."""
    cdef vec[floating] partial[24]
    cdef int r, v
    for r in range(TILE_ROWS):
        for v in range(REGISTERS // 8):
            partial[4 * r + v] = splat(<floating>0)
    accumulate(partial, sources, step, 1, targets, panel_width(targets), SHORT_SUM, TILE_ROWS,
               REGISTERS // 8, lanes(targets), NULL, 0)
    for r in range(TILE_ROWS):
        for v in range(REGISTERS // 8):
            sums[4 * r + v] = sums[4 * r + v] + partial[4 * r + v]


cdef inline void store_values(
    vec[floating]* sums, floating* out, int rows, bint is_rbf
) noexcept nogil:
    cdef int r, v
    for r in range(rows):
        for v in range(REGISTERS // 8):
            store(out + r * panel_width(out) + v * lanes(out),
                  rbf(sums[4 * r + v]) if is_rbf else sums[4 * r + v])


cdef void lattice_values(
    Sources sources, Size first, Size count, const int32_t* packed, float* out
) noexcept nogil:
    cdef vec[int32_t] sums[24]
    cdef vec[int32_t] squared
    cdef vec[float] scale = splat(<float>(-sources.kernel.gamma * sources.kernel.unit**2))
    cdef const int32_t* squares = <const int32_t*>sources.offsets.at(0) + first
    cdef Size s = 0, width = panel_width(out), step = sources.step
    cdef int r, v
    while s < count:
        pair_products(sums, <const int32_t*>sources.values.at(0) + (first + s) * step, step, 1,
                      packed + 2 * width, width, step)
        for r in range(TILE_ROWS):
            for v in range(REGISTERS // 8):
                squared = splat(<int32_t>squares[s + r]) + load(packed + v * lanes(packed))
                squared = squared - sums[4 * r + v] - sums[4 * r + v]
                store(out + (s + r) * width + v * lanes(out), rbf(scale * as_floats(squared)))
        s += TILE_ROWS


cdef void kernel_values(
    Sources sources, Size first, Size count, Targets targets, Panel panel, floating* out
) noexcept nogil:
    """out[s, t] = K(source first + s, target t). `first` starts a batch, and `out` holds one."""
    cdef vec[floating] sums[24]
    cdef const floating* packed = <const floating*>panel.packed
    cdef const floating* offsets = <const floating*>sources.offsets.at(0) + first
    cdef const floating* values = <const floating*>sources.values.at(0) + first * sources.step
    cdef const int32_t* features
    cdef Size s = 0, p, v, slot, width = panel_width(out), step = sources.step
    cdef Row given
    cdef KernelKind kind = sources.kernel.kind
    if kind == PRECOMPUTED:
        fill(out, count * width, 0)
        for s in range(count):
            given = column_of(targets.X, sources.rows[first + s], 0, targets.X.rows)
            for p in range(panel.count):
                out[s * width + p] = <floating>value_at(given, panel.rows[p])
    elif sources.kernel.unit:
        lattice_values(sources, first, count, <const int32_t*>panel.packed, <float*>out)
    elif sources.kernel.subtracts:
        for s in range(count):
            for v in range(REGISTERS // 8):
                store(out + s * width + v * lanes(out), rbf_by_differences(
                    values + s * step, packed + 2 * width + v * lanes(out), step,
                    sources.kernel.gamma
                ))
    elif sources.kernel.compress:
        for s in range(count):
            features = <const int32_t*>sources.features.at(0) + (first + s) * step
            start_sums(sums, offsets + s, packed, 1)
            for p in range((<const Size*>sources.counts.at(0))[first + s]):
                slot = 1 + panel.slot_of[features[p]] if panel.slot_of else 2 + features[p]
                accumulate(sums, values + s * step + p, 0, 0, packed + slot * width, 0, 1, 1,
                           REGISTERS // 8, lanes(out), NULL, 0)
            store_values(sums, out + s * width, 1, kind == RBF)
    else:
        while s < count:
            start_sums(sums, offsets + s, packed, TILE_ROWS)
            p = 0
            while sizeof(floating) == 4 and step - p > SHORT_SUM:
                add_short_sums(sums, values + s * step + p, step, packed + (2 + p) * width)
                p += SHORT_SUM
            accumulate(sums, values + s * step + p, step, 1, packed + (2 + p) * width, width,
                       step - p, TILE_ROWS, REGISTERS // 8, lanes(out), NULL, 0)
            store_values(sums, out + s * width, TILE_ROWS, kind == RBF)
            s += TILE_ROWS
    if kind not in (LINEAR, RBF, PRECOMPUTED):
        finish_values(sources.kernel, out, count * width)


cdef void merge_sources(Sources sources, const floating* factors) noexcept nogil:
    """For the linear kernel, uncompressed: the first source becomes Σ factors[s] × source s."""
    cdef floating* values = <floating*>sources.values.at(0)
    cdef Size s, j
    for j in range(sources.step):
        values[j] *= factors[0]
    for s in range(1, sources.count):
        add_scaled(values, factors[s], values + s * sources.step, sources.step)


cdef inline void merged_values(Sources sources, Panel panel, floating* out) noexcept nogil:
    """out[t] = that source · target t."""
    cdef vec[floating] sums[24]
    cdef const floating* packed = <const floating*>panel.packed
    cdef floating zero = 0
    start_sums(sums, &zero, packed, 1)
    accumulate(sums, <const floating*>sources.values.at(0), 0, 1, packed + 2 * panel_width(out),
               panel_width(out), sources.step, 1, REGISTERS // 8, lanes(out), NULL, 0)
    store_values(sums, out, 1, False)
