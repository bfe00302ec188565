# The fused pass: loss, gradient and curvature from one reading of X.
#
# Uses core/matrix.pxi: Matrix.
# Uses core/columns.pxi: measure_leverage.
# Uses linear/losses.pxi: binary_loss, Loss, MULTINOMIAL, multinomial_loss, soften_labels.
# Uses linear/products.pxi: block_gradient, block_scores, plan_product, Product.

cdef enum:
    PARTIAL_BYTES = 64000000  # most memory for partial gradients, beyond two of them
    FLUSH_ROWS = 8192         # rows after which a float32 gradient moves into float64


@cython.final
cdef class Pass:
    """Evaluates Σ weightᵢ loss(θ · [xᵢ − centre, 1]) and its gradient; the 1 only if θ has room.

    Rows are cut into parts whose sums are added in order, so the bits do not depend on which
    thread takes which part. `exact_centre` subtracts the centre from each entry rather than from
    the sums, which costs a copy but does not cancel.
    """

    cdef Product plan
    cdef Loss loss
    cdef const int32_t[:] labels
    cdef const double[:] weights
    cdef const double[::1] boosts, centre
    cdef const double[:, :] targets
    cdef const double[::1] mean, precision
    cdef float[:, ::1] curvature
    cdef float[::1] leverage
    cdef bint weighted, soft, keeps_curvature, keeps_leverage, backwards
    cdef double leverage_at_zero
    cdef int threads
    cdef Size parts, sums_size
    cdef Scratch bias, room, sums

    def __init__(
        self, Matrix X, Loss loss, Size k, labels, weights, boosts, targets, centre, *,
        bint single, bint exact_centre, int threads,
    ):
        self.loss, self.labels, self.weights = loss, labels, weights
        self.boosts, self.targets, self.centre = boosts, targets, centre
        self.weighted, self.soft = weights is not None, targets is not None
        cdef Product plan = plan_product(
            X, k, single, &self.centre[0] if exact_centre and not X.sparse else NULL
        )
        self.plan = plan
        # Each part sums the gradient, then the k bias gradients, then the loss.
        self.sums_size = plan.size + k + 1
        threads = threads_for(plan.work(), threads)
        cdef Size worthwhile = <Size>(plan.work() / (100.0 * self.sums_size + 2 * THREAD_WORK))
        self.parts = min(max(min(worthwhile, <Size>MAX_PARTS) // threads, 1) * threads,
                         max(PARTIAL_BYTES // (8 * self.sums_size), 2))
        self.threads = min(threads, self.parts)
        self.bias = scratch(1, 8 * k)
        self.sums = scratch(self.parts, 8 * self.sums_size)
        self.room = scratch(self.threads, (
            ((3 * k + 2) * plan.block + single * padded(plan.size)) * plan.item
            + plan.scratch_bytes() + 8 * max(0 if X.sparse else X.columns, plan.block)
        ))

    def __call__(self, const double[:, ::1] theta, curvature=None, leverage=None, mean=None,
                 precision=None):
        """Returns loss and gradient. Fills `curvature` and `leverage` if they are given."""
        cdef Product plan = self.plan
        cdef Size c, j, k = plan.k, n = plan.X.columns
        cdef bint has_bias = theta.shape[1] > n
        cdef double* bias = <double*>self.bias.at(0)
        self.keeps_curvature, self.keeps_leverage = curvature is not None, leverage is not None
        if self.keeps_curvature:
            self.curvature = curvature
        if self.keeps_leverage:
            self.leverage, self.mean, self.precision = leverage, mean, precision
            self.leverage_at_zero = 0
            for j in range(n):
                self.leverage_at_zero += self.mean[j] * self.mean[j] * self.precision[j]
        plan.set_weights(theta)
        for c in range(k):
            bias[c] = theta[c, n] if has_bias else 0
            if plan.centre == NULL:
                bias[c] -= dot(&theta[c, 0], &self.centre[0], n)
        result = np.empty((k, theta.shape[1]))
        cdef double[:, ::1] gradient = result
        cdef double loss
        self.backwards = not self.backwards
        with nogil:
            parallel_for(self.parts, self.threads, Pass.sum_rows, self)
            loss = self.collect(gradient)
        return loss, result

    cdef void sum_rows(self, Part part) noexcept nogil:
        cdef Size index = part.index, run = self.parts // self.threads
        # Every other pass reverses each thread's run of parts, to start on rows still in cache.
        if self.backwards and index < run * self.threads:
            index += run - 1 - 2 * (index % run)
        if self.plan.single:
            run_part(self, index, <float*>self.room.at(part.thread))
        else:
            run_part(self, index, <double*>self.room.at(part.thread))

    cdef double collect(self, double[:, ::1] gradient) noexcept nogil:
        cdef Size c, n = self.plan.X.columns
        cdef double* sums = <double*>self.sums.at(0)
        cdef int threads = threads_for(self.parts * self.sums_size / 2.0, self.threads)
        parallel_for(ceil_div(self.sums_size, 1024), threads, Pass.add_parts, self)
        parallel_for(ceil_div(n, 256), threads, Pass.write_gradient, self, gradient)
        if gradient.shape[1] > n:
            for c in range(self.plan.k):
                gradient[c, n] = sums[self.plan.size + c]
        return sums[self.sums_size - 1]

    cdef void add_parts(self, Part part) noexcept nogil:
        """Adds 1024 entries of the later parts' sums to the first part's."""
        cdef Size later, first = 1024 * part.index, count = min(1024, self.sums_size - first)
        for later in range(1, self.parts):
            add_scaled(<double*>self.sums.at(0) + first, 1.0, <double*>self.sums.at(later) + first,
                       count)

    cdef void write_gradient(self, double[:, ::1] gradient, Part part) noexcept nogil:
        cdef Size c, j, n = self.plan.X.columns
        cdef Size class_step = self.plan.class_step, feature_step = self.plan.feature_step
        cdef const double* sums = <double*>self.sums.at(0)
        cdef const double* bias_sums = sums + self.plan.size
        for c in range(self.plan.k):
            for j in range(part.start(n), part.stop(n)):
                gradient[c, j] = sums[c * class_step + j * feature_step] - (
                    0 if self.plan.centre else bias_sums[c] * self.centre[j]
                )


cdef void run_part(Pass job, Size part, floating* room) noexcept nogil:
    cdef Size k = job.plan.k, step = job.plan.block, size = job.plan.size, c, count, pending = 0
    cdef Size first = part_start(job.plan.X.rows, part, job.parts)
    cdef Size last = part_start(job.plan.X.rows, part + 1, job.parts)
    cdef double* sums = <double*>job.sums.at(part)
    cdef floating* z = room
    cdef floating* G = room + (3 * k + 2) * step
    cdef floating* spare = G
    cdef const floating* x
    fill(sums, job.sums_size, 0)
    if floating is float:
        spare = G + padded(size)
        fill(G, size, 0)
    else:
        G = sums
    cdef double* line = <double*>(<char*>spare + job.plan.scratch_bytes())
    while first < last:
        count = min(step, last - first)
        x = block_scores(job.plan, first, count, <double*>job.bias.at(0), z, spare)
        sums[size + k] += block_loss(job, first, count, z)
        block_gradient(job.plan, first, count, x, z, G, spare)
        for c in range(k):
            sums[size + c] += sum_of(z + c * step, count)
        if job.keeps_leverage:
            measure_leverage(job.plan.X, first, count, &job.mean[0], &job.precision[0],
                             job.leverage_at_zero, line, &job.leverage[first])
        first += count
        pending += count
        if floating is float and (pending >= FLUSH_ROWS or first == last):
            add_scaled(sums, 1.0, G, size)
            fill(G, size, 0)
            pending = 0


cdef double block_loss(Pass job, Size first, Size count, floating* z) noexcept nogil:
    """Applies the loss to the scores z, which are followed by this function's working room."""
    cdef Size i, c, k = job.plan.k, step = job.plan.block
    cdef floating* curvature = z + k * step
    cdef floating* scores = curvature + k * step
    cdef floating* labels = scores + k * step
    cdef floating* weights = labels + step
    cdef double summed = 0
    cdef float* kept
    for i in range(count):
        labels[i] = job.labels[first + i]
    if job.weighted:
        for i in range(count):
            weights[i] = <floating>job.weights[first + i]
    else:
        fill(weights, count, 1)
    fill(labels + count, padded(count) - count, 0)
    fill(weights + count, padded(count) - count, 0)
    if job.loss != MULTINOMIAL:
        for c in range(k):
            summed += binary_loss(job.loss, z + c * step, curvature + c * step, labels, weights,
                                  <floating>(c if k > 1 else 1), <floating>job.boosts[c], count,
                                  job.weighted or job.boosts[c] != 1)
    elif job.soft:
        memcpy(scores, z, k * step * sizeof(floating))
        summed = multinomial_loss(z, curvature, step, k, labels, weights, count)
        summed += soften_labels(z, scores, step, job.targets, first, count)
    else:
        summed = multinomial_loss(z, curvature, step, k, labels, weights, count)
    if job.keeps_curvature:
        for c in range(k):
            kept = &job.curvature[c, first]
            for i in range(count):
                kept[i] = <float>curvature[c * step + i]
    return summed
