# Products with the design matrix A = [X − centre, 1], whose 1 is there only if θ has room for it,
# and the fused pass: loss, gradient and curvature from one reading of X.
#
# `by_entry` subtracts the centre from each dense entry rather than from the sums, which costs a
# copy but does not cancel.
#
# Uses core/tiles.pxi: Lookahead.
# Uses core/matrix.pxi: entries_within, Matrix, Row, row_adds, row_of.
# Uses core/columns.pxi: measure_distances.
# Uses linear/row_losses.pxi: add_offsets, block_loss, loss_room, RowLosses.
# Uses linear/products.pxi: block_gradient, block_scores, dense_block, next_block, plan_product,
#     Product.
# Uses linear/short_blocks.pxi: lengthen, Runs, runs_of, short_bytes, shorten.

cdef enum:
    PARTIAL_BYTES = 64000000  # most memory for partial gradients, beyond two of them
    FLUSH_ROWS = 8192         # rows after which a float32 gradient moves into float64


cdef Product plan_centred(Matrix X, Size k, bint single, const double[::1] centre, bint by_entry):
    if centre.shape[0] != X.columns:
        raise ValueError("The centre does not match the data.")
    return plan_product(X, k, single, &centre[0] if by_entry and not X.sparse else NULL)


cdef void set_biases(
    Product plan, const double[:, :] theta, const double[::1] centre, double* biases
) except *:
    """What each output adds to its product with the rows as `plan` reads them."""
    cdef Size c, j, n = plan.X.columns
    if theta.shape[0] != plan.k or not n <= theta.shape[1] <= n + 1:
        raise ValueError("The weights do not match the data.")
    for c in range(plan.k):
        biases[c] = theta[c, n] if theta.shape[1] > n else 0
    for j in range(0 if plan.centre else n):
        for c in range(plan.k if centre[j] else 0):
            biases[c] -= theta[c, j] * centre[j]


@cython.final
cdef class PartialSums:
    """A gradient for each part of the rows. They are added in order, so that the bits do not
    depend on which thread took which part.

    A part holds its sum over X as `plan` lays out the weights, then k sums of slopes, then a loss.
    """

    cdef Product plan
    cdef const double[::1] centre
    cdef Size parts, size
    cdef int threads
    cdef Scratch sums

    def __init__(self, Product plan, centre, int threads):
        self.plan, self.centre, self.size = plan, centre, plan.size + plan.k + 1
        threads = threads_for(plan.work() - 3 * self.size, threads)  # each part costs its sums
        cdef Size worthwhile = <Size>(plan.work() / (100.0 * self.size + 2 * THREAD_WORK))
        self.parts = min(max(min(worthwhile, <Size>MAX_PARTS) // threads, 1) * threads,
                         max(PARTIAL_BYTES // (8 * self.size), 2))
        self.threads = min(threads, self.parts)
        self.sums = scratch(self.parts, 8 * self.size)

    cdef inline double* start(self, Size part) noexcept nogil:
        fill(<double*>self.sums.at(part), self.size, 0)
        return <double*>self.sums.at(part)

    cdef double collect(self, double[:, :] gradient) noexcept nogil:
        """Returns the loss."""
        cdef Size c, n = self.plan.X.columns
        cdef double* sums = <double*>self.sums.at(0)
        cdef int threads = threads_for(self.parts * self.size / 2.0, self.threads)
        parallel_for(ceil_div(self.size, 1024), threads, PartialSums.add_parts, self)
        parallel_for(ceil_div(n, 256), threads, PartialSums.write_gradient, self, gradient)
        if gradient.shape[1] > n:
            for c in range(self.plan.k):
                gradient[c, n] = sums[self.plan.size + c]
        return sums[self.size - 1]

    cdef void add_parts(self, Part part) noexcept nogil:
        """Adds 1024 entries of the later parts' sums to the first part's."""
        cdef Size later, first = 1024 * part.index, count = min(1024, self.size - first)
        for later in range(1, self.parts):
            add_scaled(<double*>self.sums.at(0) + first, 1.0, <double*>self.sums.at(later) + first,
                       count)

    cdef void write_gradient(self, double[:, :] gradient, Part part) noexcept nogil:
        cdef Size c, j, n = self.plan.X.columns
        cdef Size class_step = self.plan.class_step, feature_step = self.plan.feature_step
        cdef const double* sums = <double*>self.sums.at(0)
        cdef const double* slope_sums = sums + self.plan.size
        for c in range(self.plan.k):
            for j in range(part.start(n), part.stop(n)):
                gradient[c, j] = sums[c * class_step + j * feature_step] - (
                    0 if self.plan.centre else slope_sums[c] * self.centre[j]
                )


@cython.final
cdef class Pass:
    """Takes θ to the scores θAᵀ, those to slopes s, and those to sA, a block of rows at a time.

    In float32, the first call may keep up to `spare_bytes` of short blocks for the later ones.
    """

    cdef Product plan
    cdef RowLosses losses  # or else:
    cdef const double[:, ::1] diagonal, mixing
    cdef double[:, ::1] goals
    cdef PartialSums partial
    cdef const double[::1] origin, scales
    cdef float[:, ::1] curvature
    cdef float[::1] distances
    cdef bint keeps_curvature, keeps_distances, backwards, has_shorts
    cdef double distance_of_zero
    cdef Size short_blocks  # of each part
    cdef Scratch biases, room, shorts

    def __init__(
        self, Matrix X, Size k, centre, *, bint single, bint by_entry, int threads,
        double spare_bytes=0,
    ):
        cdef Product plan = plan_centred(X, k, single, centre, by_entry)
        self.plan = plan
        self.partial = PartialSums(plan, centre, threads)
        self.biases = scratch(1, 8 * k)
        self.room = scratch(self.partial.threads, (
            (loss_room(k, plan.block) + single * padded(plan.size)) * plan.item
            + plan.scratch_bytes() + 8 * max(0 if X.sparse else X.columns, plan.block)
        ))
        cdef Size parts = self.partial.parts, size = short_bytes(runs_of(plan))
        if single and plan.copies:
            self.short_blocks = <Size>min(spare_bytes / (parts * size),
                                          X.rows / <double>(parts * plan.block) + 2)
        self.shorts = scratch(parts, self.short_blocks * size)

    def evaluate(self, const double[:, :] theta, RowLosses losses, curvature=None, distances=None,
                 origin=None, scales=None):
        """Returns loss and gradient. Fills `curvature` (k × m) and `distances` if they are given;
        see `measure_distances` for those."""
        cdef Size j
        if losses.targets.shape[0] != self.plan.X.rows or losses.k != self.plan.k:
            raise ValueError("The targets do not match the data.")
        self.losses = losses
        self.curvature, self.keeps_curvature = curvature, curvature is not None
        self.distances, self.keeps_distances = distances, distances is not None
        if self.keeps_distances:
            self.origin, self.scales, self.distance_of_zero = origin, scales, 0
            for j in range(self.plan.X.columns):
                self.distance_of_zero += self.origin[j] * self.origin[j] * self.scales[j]
        return self.run(theta)

    def hessian_times(self, const double[:, :] direction, diagonal, mixing, goals=None):
        """Σ Hᵢ ⊗ aᵢaᵢᵀ times the direction, for Hᵢ as in `RowHessians`.

        Any `goals` are first taken off the scores, and are replaced by the slopes that result.
        """
        shape = self.plan.k, self.plan.X.rows
        if diagonal.shape != shape or not (goals is None or goals.shape == shape):
            raise ValueError("The curvature does not match the data.")
        self.losses, self.diagonal, self.mixing, self.goals = None, diagonal, mixing, goals
        self.keeps_curvature = self.keeps_distances = False
        return self.run(direction)[1]

    cdef tuple run(self, const double[:, :] theta):
        set_biases(self.plan, theta, self.partial.centre, <double*>self.biases.at(0))
        self.plan.set_weights(theta)
        result = np.empty((theta.shape[0], theta.shape[1]))
        cdef double[:, :] gradient = result
        cdef double loss
        self.backwards = not self.backwards
        with nogil:
            parallel_for(self.partial.parts, self.partial.threads, Pass.sum_rows, self)
            loss = self.partial.collect(gradient)
        self.curvature, self.has_shorts = None, True
        return loss, result

    cdef void sum_rows(self, Part part) noexcept nogil:
        cdef Size index = part.index, run = part.count // self.partial.threads
        # Every other pass reverses each thread's run of parts, to start on rows still in cache.
        if self.backwards and index < run * self.partial.threads:
            index += run - 1 - 2 * (index % run)
        if self.plan.single:
            run_part(self, index, <float*>self.room.at(part.thread))
        else:
            run_part(self, index, <double*>self.room.at(part.thread))


cdef inline void apply_hessians(Pass job, Size first, Size count, floating* z) noexcept nogil:
    cdef Size c, i, k = job.plan.k, step = job.plan.block
    cdef floating* means = z + k * step
    fill(means, count, 0)
    for c in range(0 if job.goals is None else k):
        add_scaled(z + c * step, -1.0, &job.goals[c, first], count)
    for c in range(0 if job.mixing is None else k):
        for i in range(count):
            means[i] += <floating>job.mixing[c, first + i] * z[c * step + i]
    for c in range(k):
        for i in range(count):
            z[c * step + i] = <floating>job.diagonal[c, first + i] * (z[c * step + i] - means[i])
        for i in range(0 if job.goals is None else count):
            job.goals[c, first + i] = z[c * step + i]


cdef void run_part(Pass job, Size part, floating* z) noexcept nogil:
    cdef Size k = job.plan.k, step = job.plan.block, size = job.plan.size, c, i, count, pending = 0
    cdef Size first = part_start(job.plan.X.rows, part, job.partial.parts)
    cdef Size last = part_start(job.plan.X.rows, part + 1, job.partial.parts)
    cdef double* sums = job.partial.start(part)
    cdef floating* G = z + loss_room(k, step)
    cdef floating* spare = G
    cdef const floating* x
    cdef float* kept
    if floating is float:
        spare = G + padded(size)
        fill(G, size, 0)
    else:
        G = sums
    cdef double* line = <double*>(<char*>spare + job.plan.scratch_bytes())
    cdef Runs runs = runs_of(job.plan)
    cdef char* shorts = <char*>job.shorts.at(part)
    cdef char* shorts_end = shorts + job.short_blocks * short_bytes(runs)
    cdef Lookahead ahead
    if job.short_blocks and not job.has_shorts:  # the padding is shortened too
        memset(spare, 0, job.plan.scratch_bytes())
    while first < last:
        count = min(step, last - first)
        if shorts < shorts_end and job.has_shorts:
            lengthen(runs, shorts, <float*>spare)
            shorts += short_bytes(runs)
            x, ahead = spare, Lookahead(shorts + 4096, shorts + short_bytes(runs) // 2)
        else:
            x = dense_block(job.plan, first, count, spare)
            ahead = next_block(job.plan, first, count)
            if shorts < shorts_end:
                shorten(runs, <float*>spare, shorts)
                shorts += short_bytes(runs)
        block_scores(job.plan, first, count, x, <double*>job.biases.at(0), z, spare)
        if job.losses is None:
            apply_hessians(job, first, count, z)
        else:
            add_offsets(job.losses, first, count, z, step)
            sums[size + k] += block_loss(job.losses, first, count, z, step)
        for c in range(k if job.keeps_curvature else 0):
            kept = &job.curvature[c, first]
            for i in range(count):
                kept[i] = <float>z[(k + c) * step + i]
        block_gradient(job.plan, first, count, x, z, G, spare, ahead)
        for c in range(k):
            sums[size + c] += sum_of(z + c * step, count)
        if job.keeps_distances:
            measure_distances(job.plan.X, first, count, &job.origin[0], &job.scales[0],
                              job.distance_of_zero, line, &job.distances[first])
        first += count
        pending += count
        if floating is float and (pending >= FLUSH_ROWS or first == last):
            add_scaled(sums, 1.0, G, size)
            fill(G, size, 0)
            pending = 0


def design_times(Matrix X, const double[:, :] theta, centre, bint by_entry, int threads):
    """The scores θAᵀ."""
    cdef Product plan = plan_centred(X, theta.shape[0], False, centre, by_entry)
    cdef Scratch biases = scratch(1, 8 * plan.k)
    set_biases(plan, theta, centre, <double*>biases.at(0))
    plan.read_weights(theta)
    result = np.empty((plan.k, X.rows))
    cdef double[:, ::1] scores = result
    threads = threads_for(plan.work(), threads)
    cdef Scratch room = scratch(threads, 8 * plan.k * plan.block + plan.scratch_bytes())
    with nogil:
        parallel_for(parts_for(threads), threads, score_part, plan, <double*>biases.at(0), room,
                     scores)
    return result


cdef void score_part(
    Product plan, const double* biases, Scratch room, double[:, ::1] scores, Part part
) noexcept nogil:
    cdef double* z = <double*>room.at(part.thread)
    cdef double* spare = z + plan.k * plan.block
    cdef Size c, count, first = part_start(plan.X.rows, part.index, part.count)
    cdef Size last = part_start(plan.X.rows, part.index + 1, part.count)
    while first < last:
        count = min(plan.block, last - first)
        block_scores(plan, first, count, dense_block(plan, first, count, spare), biases, z, spare)
        for c in range(plan.k):
            memcpy(&scores[c, first], z + c * plan.block, 8 * count)
        first += count


def design_transposed_times(
    Matrix X, const double[:, ::1] slopes, centre, bint by_entry, bint intercept, int threads
):
    """The gradient sA. For sparse rows it comes in Fortran order, as it is summed."""
    if slopes.shape[1] != X.rows:
        raise ValueError("The slopes do not match the data.")
    cdef Product plan = plan_centred(X, slopes.shape[0], False, centre, by_entry)
    if X.sparse and X.rows and plan.k > 3 and PARTIAL_BYTES < 32 * plan.size and X.columns < 2**31:
        return wide_transposed_times(X, slopes, centre, intercept, min(threads, 8))
    cdef PartialSums partial = PartialSums(plan, centre, threads)
    cdef Scratch room = scratch(partial.threads, 8 * plan.k * plan.block + plan.scratch_bytes())
    result = np.empty((plan.k, X.columns + intercept), order="F" if X.sparse else "C")
    cdef double[:, :] gradient = result
    with nogil:
        parallel_for(partial.parts, partial.threads, sum_part, plan, slopes, room, partial)
        partial.collect(gradient)
    return result


cdef void sum_part(
    Product plan, const double[:, ::1] slopes, Scratch room, PartialSums partial, Part part
) noexcept nogil:
    cdef double* block = <double*>room.at(part.thread)
    cdef double* spare = block + plan.k * plan.block
    cdef double* sums = partial.start(part.index)
    cdef Size c, count, first = part_start(plan.X.rows, part.index, part.count)
    cdef Size last = part_start(plan.X.rows, part.index + 1, part.count)
    while first < last:
        count = min(plan.block, last - first)
        for c in range(plan.k):
            memcpy(block + c * plan.block, &slopes[c, first], 8 * count)
            sums[plan.size + c] += sum_of(&slopes[c, first], count)
        block_gradient(plan, first, count, dense_block(plan, first, count, spare), block, sums,
                       spare, next_block(plan, first, count))
        first += count


cdef wide_transposed_times(
    Matrix X, const double[:, ::1] slopes, centre, bint intercept, int threads
):
    """A gradient too large for each part to have its own: here each takes some of the columns."""
    result = np.zeros((X.columns + intercept, slopes.shape[0]))
    cdef double[:, ::1] gradient = result
    cdef Scratch room = scratch(3 * threads, 16 * max(X.columns + 1, padded(slopes.shape[0])))
    with nogil:
        parallel_for(threads, threads, sum_columns, X, slopes, room, gradient)
    sums, centred = np.sum(slopes, axis=1), np.flatnonzero(centre)
    result[centred] -= np.outer(centre[centred], sums)
    result[X.columns :] = sums
    return result.T


cdef void sum_columns(
    Matrix X, const double[:, ::1] slopes, Scratch room, double[:, ::1] gradient, Part part
) noexcept nogil:
    cdef Size i, c, k = slopes.shape[0], first = part.start(X.columns), last = part.stop(X.columns)
    cdef double* line = <double*>room.at(3 * part.index + 2)
    cdef Row row, later = entries_within(row_of(X, 0), first, last, <char*>room.at(3 * part.index))
    fill(line, padded(k), 0)
    for i in range(X.rows):
        row, later = later, entries_within(row_of(X, min(i + 1, X.rows - 1)), first, last,
                                           <char*>room.at(3 * part.index + (i + 1) % 2))
        for c in range(k):
            line[c] = slopes[c, i]
        row_adds(row, line, &gradient[0, 0], k, k, later, X.columns)
