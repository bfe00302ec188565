# Products of one block of rows with the weights (scores) and with slopes (gradient).
#
# Uses core/tiles.pxi: combine, combine_and_fetch, dots, Lookahead.
# Uses core/softmax.pxi: LOG_SOFTMAX, normalise_across, SOFTMAX.
# Uses core/matrix.pxi: address, column_of, fetch_row, lies_by_rows, Matrix, Row, row_add, row_adds,
#     gathered_dot, row_dot, row_dots, row_of, sparse_add, unpack_row, value_at.

cdef enum:
    DEPTH = 1024  # features in one sweep, so that the weights in use stay in cache
    STREAMS = 16  # columns of a Fortran-ordered block that are read side by side


@cython.final
cdef class Product:
    """How k × n weights and blocks of X are laid out for each other, in one precision.

    A dense block is read in place if it can be. It is copied to scratch memory first if it is
    strided, a subset, of the other precision, or to be centred.
    """

    cdef Matrix X
    cdef Size k, block, class_step, feature_step, copy_step, size, item
    cdef bint single, by_rows, copies
    cdef const double* centre  # subtracted from copied blocks, unless NULL
    cdef const void* weights
    cdef Scratch own_weights

    cdef double work(self) noexcept nogil:
        return self.X.entries * (1 + self.k / 4.0) + 12.0 * self.X.rows * self.k

    cdef Size scratch_bytes(self) noexcept nogil:
        """Room for a copied block, or for one sparse row's k scores."""
        if self.X.sparse:
            return padded(self.k) * self.item
        if not self.copies:
            return 0
        return self.copy_step * (self.block if self.by_rows else self.X.columns) * self.item

    cdef void read_weights(self, const double[:, :] W) except *:
        """For a product alone, which can use the weights in place; they must outlive it."""
        cdef bint few_products = not (self.X.sparse and self.k > 1 and self.X.entries > W.shape[1])
        if not self.single and W.strides[1] == 8 and few_products:
            self.weights, self.class_step, self.feature_step = &W[0, 0], W.strides[0] // 8, 1
        elif not self.single and W.strides[0] == 8 and self.X.sparse:
            self.weights, self.class_step, self.feature_step = &W[0, 0], 1, W.strides[1] // 8
        else:
            self.set_weights(W)

    cdef void set_weights(self, const double[:, :] W) except *:
        cdef Size c, j, n = self.X.columns
        cdef Size start = 0, stop
        if self.own_weights is None:
            self.own_weights = scratch(1, self.size * self.item)
        cdef void* out = self.own_weights.at(0)
        self.weights = out
        while start < n:  # in stretches, as this may be a transposition
            stop = min(n, start + 256)
            for c in range(self.k):
                for j in range(start, stop):
                    if self.single:
                        (<float*>out)[c * self.class_step + j * self.feature_step] = W[c, j]
                    else:
                        (<double*>out)[c * self.class_step + j * self.feature_step] = W[c, j]
            start = stop


cdef Product plan_product(Matrix X, Size k, bint single, const double* centre):
    cdef Product plan = Product.__new__(Product)
    cdef Size n = X.columns, item = 4 if single else 8
    plan.X, plan.k, plan.single, plan.item, plan.centre = X, k, single, item, centre
    plan.by_rows = lies_by_rows(X)
    plan.copies = not X.sparse and (
        single != X.single or centre != NULL or X.subset != NULL
        or (X.column_step if plan.by_rows else X.row_step) != 1
    )
    if X.sparse:
        plan.class_step = 1
        plan.feature_step = padded(k) if k > 1 and n * k < 100000 else k
        plan.size = n * plan.feature_step
        plan.block = min(16384 // (k * item), 8000 * X.rows // (X.entries + 1))
    else:
        plan.class_step, plan.feature_step = padded(n), 1
        plan.size = k * plan.class_step
        # A block is read twice, so it should stay in cache: the nearest one if there is little to
        # compute, while many classes need many rows to pay for each sweep over their weights.
        plan.block = max(16384 // ((n + 2 * k) * item), min(3 * k, 96))
        if not plan.by_rows:
            plan.block = max(plan.block, min(256, 2000000 // (n * item)))
    plan.block = padded(max(1, min(plan.block, 512, X.rows)))
    plan.copy_step = padded(n) if plan.by_rows else plan.block
    if plan.copies and plan.block * n > 4000000:  # very wide: bound the copy
        plan.block = PAD
        plan.copy_step = padded(n) if plan.by_rows else <Size>PAD
    return plan


cdef inline void copy_line(floating* out, Row line, double shift) noexcept nogil:
    cdef Size p
    if line.step == 1:
        for p in range(line.count):
            out[p] = <floating>(value_at(line, p) - shift)
    else:
        for p in range(line.count):
            out[p] = <floating>(value_at(line, p) - shift)


cdef const floating* dense_block(
    Product plan, Size first, Size count, floating* copy
) noexcept nogil:
    cdef Size i, j, n = plan.X.columns
    if not plan.copies:
        return <const floating*>row_of(plan.X, first).values
    for i in range(first + count, min(first + 2 * count, plan.X.rows) if plan.X.subset else 0):
        fetch_row(row_of(plan.X, i))
    if not plan.by_rows:
        for j in range(n):
            copy_line(copy + j * plan.copy_step, column_of(plan.X, j, first, count),
                      plan.centre[j] if plan.centre else 0.0)
    elif plan.centre:
        for i in range(count):
            unpack_row(row_of(plan.X, first + i), plan.centre, 1.0, copy + i * plan.copy_step, n)
    else:
        for i in range(count):
            copy_line(copy + i * plan.copy_step, row_of(plan.X, first + i), 0.0)
    return copy


cdef inline bint has_short_rows(Matrix X) noexcept nogil:
    """In the usual format. To ask each for that, and to fetch it, would cost as much again."""
    return not (X.subset or X.single or X.long_indices) and X.entries < 40 * X.rows


cdef inline Row usual_row(Matrix X, Size i) noexcept nogil:
    cdef const int32_t* starts = <const int32_t*>X.starts
    cdef const char* indices = X.indices + 4 * <Size>starts[i]
    return Row(X.values + 8 * <Size>starts[i], indices, starts[i + 1] - starts[i], 1, False, False)


cdef inline Size line_step(Product plan) noexcept nogil:
    if plan.copies:
        return plan.copy_step
    return plan.X.row_step if plan.by_rows else plan.X.column_step


cdef inline Lookahead next_block(Product plan, Size first, Size count) noexcept nogil:
    """The memory of the rows that follow, if they are all of a piece."""
    cdef const char* start = row_of(plan.X, min(first + count, plan.X.rows - 1)).values
    cdef bint contiguous = plan.X.row_step == plan.X.columns and not plan.X.subset
    return Lookahead(start, start + count * plan.X.columns * (8 - 4 * plan.X.single) * contiguous)


cdef void block_scores(
    Product plan, Size first, Size count, const floating* x, const double* bias, floating* z,
    floating* spare,
) noexcept nogil:
    """z[c, i] = bias[c] + W[c] · X[first + i], where x is the `dense_block`."""
    cdef const floating* W = <const floating*>plan.weights
    cdef Size c, i, j = 0, k = plan.k, n = plan.X.columns, step = line_step(plan)
    for c in range(k):
        fill(z + c * plan.block, padded(count), bias[c])
    if not plan.X.sparse:
        while j < n:
            if plan.by_rows:
                dots(z, plan.block, W + j, plan.class_step, x + j, step, k,
                     min(<Size>DEPTH, n - j), count)
                j += DEPTH
            else:
                combine(z, plan.block, W + j, plan.class_step, 1, x + j * step, step, k,
                        min(STREAMS * (1 + k // 4), n - j), count)
                j += STREAMS * (1 + k // 4)
    elif k == 1 and has_short_rows(plan.X):
        for i in range(count):
            z[i] += gathered_dot(usual_row(plan.X, first + i), W)
    elif plan.feature_step == 1:
        for c in range(k):
            for i in range(count):
                z[c * plan.block + i] += row_dot(row_of(plan.X, first + i), W + c * plan.class_step)
    else:
        for i in range(count):
            row_dots(row_of(plan.X, first + i), W, plan.feature_step, k, spare)
            for c in range(k):
                z[c * plan.block + i] += spare[c]


cdef void block_gradient(
    Product plan, Size first, Size count, const floating* x, const floating* r, floating* G,
    floating* spare, Lookahead ahead,
) noexcept nogil:
    """G[c] += Σᵢ r[c, i] X[first + i], with G laid out as the weights are."""
    cdef Size c, i, k = plan.k, n = plan.X.columns
    if not plan.X.sparse and plan.by_rows:
        # While this block is in cache, memory is free to deliver the next.
        combine_and_fetch(G, plan.class_step, r, plan.block, 1, x, line_step(plan), k, count, n,
                          ahead)
    elif not plan.X.sparse:
        dots(G, plan.class_step, r, plan.block, x, line_step(plan), k, count, n)
    elif k == 1 and has_short_rows(plan.X):
        for i in range(count):
            row_add(usual_row(plan.X, first + i), r[i], G)
    elif k == 1:
        for i in range(count):
            sparse_add(row_of(plan.X, first + i), r[i], G,
                       row_of(plan.X, min(first + count + i, plan.X.rows - 1)))
    else:
        fill(spare, padded(k), 0)
        for i in range(count):
            for c in range(k):
                spare[c] = r[c * plan.block + i]
            row_adds(row_of(plan.X, first + i), spare, G, plan.feature_step, plan.feature_step,
                     row_of(plan.X, first + min(i + 1, count - 1)), n)


cpdef enum Link:
    SCORES
    PROBABILITIES
    LOG_PROBABILITIES


cdef bint predict_block(
    Product plan, Size first, const double* bias, Link link, floating* z, floating* spare,
    floating* out, Size outputs,
) noexcept nogil:
    """Returns whether a score is not finite."""
    cdef Size c, count = min(plan.block, plan.X.rows - first), step = plan.block
    cdef double check = 0
    # One score stands for two classes, the first of which scores zero.
    cdef floating* scores = z + (outputs - plan.k) * step
    fill(z, step, 0)
    block_scores(plan, first, count, dense_block(plan, first, count, spare), bias, scores, spare)
    for c in range(plan.k):
        check += sum_of(scores + c * step, count)
    if link != SCORES:
        normalise_across(z, z, outputs, step, count,
                         SOFTMAX if link == PROBABILITIES else LOG_SOFTMAX)
    if outputs == 1:
        memcpy(out + first, z, count * sizeof(floating))
    else:
        transpose(z, step, out + first * outputs, outputs, outputs, count)
    return not isfinite(check)


def predict(Matrix X, const double[:, :] W, const double[::1] bias, Link link, bint single,
            int threads):
    """The link of XWᵀ + bias, and whether all scores were finite (as they are only if X is)."""
    cdef Size k = W.shape[0], outputs = 2 if k == 1 and link != SCORES else k
    if W.shape[1] != X.columns or bias.shape[0] != k or X.columns == 0 or k == 0:
        raise ValueError("The weights do not match the data.")
    cdef Product plan = plan_product(X, k, single, NULL)
    plan.read_weights(W)
    result = np.empty((X.rows, outputs), np.float32 if single else np.float64)
    if X.rows == 0:
        return result, True
    cdef void* out = <void*>address(result.reshape(-1))
    threads = threads_for(plan.work(), threads)
    cdef Scratch room = scratch(threads, outputs * plan.block * plan.item + plan.scratch_bytes())
    cdef vector[uint8_t] faults = vector[uint8_t](threads)
    cdef Size parts = parts_for(threads)
    with nogil:
        if single:
            parallel_for(parts, threads, predict_part[float], plan, &bias[0], link, room,
                         <float*>out, outputs, faults.data())
        else:
            parallel_for(parts, threads, predict_part[double], plan, &bias[0], link, room,
                         <double*>out, outputs, faults.data())
    return result, not any(faults)


cdef void predict_part(
    Product plan, const double* bias, Link link, Scratch room, floating* out, Size outputs,
    uint8_t* faults, Part part,
) noexcept nogil:
    cdef floating* z = <floating*>room.at(part.thread)
    cdef floating* spare = z + outputs * plan.block
    cdef Size block, blocks = ceil_div(plan.X.rows, plan.block)
    for block in range(part.start(blocks), part.stop(blocks)):
        if predict_block(plan, block * plan.block, bias, link, z, spare, out, outputs):
            faults[part.thread] = True


def weighted_sum(Matrix X, const double[::1] factors, const double[::1] centre, int threads):
    """Σ factorsᵢ (xᵢ − centre), skipping the rows whose factor is zero."""
    cdef Size i, n = X.columns, used = 0
    for i in range(X.rows):
        used += factors[i] != 0
    threads = threads_for(used * (8 + X.entries / (X.rows + 1.0)) - 4 * n, threads)
    sums = np.zeros((threads, padded(n) + PAD))
    cdef double[:, ::1] out = sums
    with nogil:
        parallel_for(threads, threads, add_rows, X, &factors[0], &centre[0], out)
    return sums[:, :n].sum(axis=0)


cdef void add_rows(
    Matrix X, const double* factors, const double* centre, double[:, ::1] sums, Part part
) noexcept nogil:
    cdef Size first = part_start(X.rows, part.index, part.count)
    cdef Size last = part_start(X.rows, part.index + 1, part.count)
    cdef double* out = &sums[part.index, 0]
    cdef Size i, j, used, count
    cdef Size[256] chosen
    cdef double summed = 0
    while first < last:
        used, count = 0, min(256, last - first)
        for i in range(first, first + count):
            chosen[used] = i
            used += factors[i] != 0
        for j in range(used):
            if j + 4 < used:
                fetch_row(row_of(X, chosen[j + 4]))
            row_add(row_of(X, chosen[j]), factors[chosen[j]], out)
            summed += factors[chosen[j]]
        first += count
    add_scaled(out, -summed, centre, X.columns)
