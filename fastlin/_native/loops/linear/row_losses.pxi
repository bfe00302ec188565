# A loss together with what it needs to know of each row, applied a block of rows at a time.
#
# Uses linear/losses.pxi: Loss, margin_conjugate, margin_loss, softmax_conjugate, softmax_loss,
#     SOFTMAX_LOSS.

cdef enum:
    LOSS_BLOCK = 256  # rows at a time, where there is no product to set the pace


cdef inline Size loss_room(Size k, Size step) noexcept nogil:
    """Numbers that a block needs: k lines each of scores, curvature and spare; two more."""
    return (3 * k + 2) * step


@cython.final
cdef class RowLosses:
    """Row i's loss is weights[i] × loss(scores[:, i] + offsets[:, i], targets[i]).

    With one output, target 1 is the positive class; with k, target c is output c's, and for that
    output it weighs `boosts[c]` times as much. `probabilities` (m × k) stand in for the softmax's
    targets, which must then be 0. All but the targets may be None. If rows are `labelled`, they may
    be positive for any number of outputs, and a target has bit c set for output c.
    """

    cdef Loss loss
    cdef Size k
    cdef const double[::1] targets, weights
    cdef vector[double] boosts
    cdef const double[:, :] offsets, probabilities
    cdef bint weighted, has_offsets, soft, labelled

    def __init__(self, name, Size k, targets, weights, offsets, boosts, probabilities,
                 bint labelled=False):
        self.labelled = labelled
        self.loss, self.k, self.targets = LOSSES[name], k, targets
        self.weights, self.weighted = weights, weights is not None
        self.offsets, self.has_offsets = offsets, offsets is not None
        self.probabilities, self.soft = probabilities, probabilities is not None
        if boosts is None:
            self.boosts.assign(k, 1.0)
        else:
            self.boosts = boosts.tolist()

    cdef inline double positive(self, Size c) noexcept nogil:
        """What output c's positive rows have in the targets that `lay_targets` gives."""
        return 1 if self.labelled or self.k == 1 else c

    def at(self, const double[:, ::1] scores):
        """The sum of the losses, and the slopes."""
        slopes = np.empty((scores.shape[0], scores.shape[1]))
        cdef double[:, ::1] out = slopes
        cdef Size c, first, count, m = self.rows_of(scores)
        cdef Scratch room = scratch(1, 8 * loss_room(self.k, LOSS_BLOCK))
        cdef double* z = <double*>room.at(0)
        cdef double summed = 0
        for first in range(0, m, 256):
            count = min(<Size>LOSS_BLOCK, m - first)
            read_block(scores, first, count, z)
            add_offsets(self, first, count, z, LOSS_BLOCK)
            summed += block_loss(self, first, count, z, LOSS_BLOCK)
            for c in range(self.k):
                memcpy(&out[c, first], z + c * LOSS_BLOCK, 8 * count)
        return summed, slopes

    def fenchel_gap(self, const double[:, ::1] scores, const double[:, ::1] slopes):
        """Σ ℓᵢ(zᵢ) + ℓᵢ*(sᵢ) − sᵢ·zᵢ, which is zero if the slopes s are those at the scores z."""
        cdef Size c, first, count, m = min(self.rows_of(scores), self.rows_of(slopes))
        cdef Scratch room = scratch(1, 8 * loss_room(self.k, LOSS_BLOCK))
        cdef double* z = <double*>room.at(0)
        cdef double gap = 0, linear, loss, near, conjugate, rounding
        for first in range(0, m, 256):
            count, linear = min(<Size>LOSS_BLOCK, m - first), 0
            read_block(scores, first, count, z)
            add_offsets(self, first, count, z, LOSS_BLOCK)
            for c in range(self.k):
                linear += dot(z + c * LOSS_BLOCK, &slopes[c, first], count)
            loss = block_loss(self, first, count, z, LOSS_BLOCK)
            near = self.second_order_gap(z, slopes, first, count)
            read_block(slopes, first, count, z)
            conjugate = self.block_conjugate(z, first, count)
            rounding = 1e-15 * (loss + fabs(conjugate) + fabs(linear))
            if loss + conjugate - linear < 10 * rounding and near < 20 * rounding:
                gap += near
            else:
                gap += loss + conjugate - linear + rounding
        return gap

    cdef double second_order_gap(
        self, const double* own, const double[:, ::1] slopes, Size first, Size count
    ) noexcept nogil:
        """Σ (s − ℓ′)² / ℓ″: twice the gap, where that is so small that the formula loses it."""
        cdef const double* curvature = own + self.k * LOSS_BLOCK
        cdef const double* weights = own + (3 * self.k + 1) * LOSS_BLOCK
        cdef vec[double] sums = splat(<double>0), change, weighted
        cdef Size c, i, used
        for c in range(self.k):
            i = 0
            while i < count:
                used = min(lanes(own), count - i)
                change = load_first(&slopes[c, first + i], used) - load(own + c * LOSS_BLOCK + i)
                weighted = magnitude(load(curvature + c * LOSS_BLOCK + i)) * load(weights + i)
                sums = sums + change * change / larger(weighted, splat(<double>1e-300))
                i += used
        return lane_sum(sums)

    cdef Size rows_of(self, const double[:, ::1] lines) except -1:
        if lines.shape[0] != self.k or lines.shape[1] != self.targets.shape[0]:
            raise ValueError("The scores do not match the rows.")
        return lines.shape[1]

    cdef double block_conjugate(self, double* slopes, Size first, Size count) noexcept nogil:
        """For the rows whose targets and weights `block_loss` has just laid out."""
        cdef Size c, k = self.k
        cdef double* targets = slopes + 3 * k * LOSS_BLOCK
        cdef const double* weights = targets + LOSS_BLOCK
        cdef double summed = 0
        if self.loss == SOFTMAX_LOSS:
            return softmax_conjugate(slopes, LOSS_BLOCK, k, targets, weights, count)
        for c in range(k):
            if self.labelled:
                lay_targets(self, c, first, count, targets)
            summed += margin_conjugate(self.loss, slopes + c * LOSS_BLOCK, targets, weights,
                                       self.positive(c), self.boosts[c], count)
        return summed


def constant_loss(name, list scores, list positives, list negatives):
    """Of a loss that splits, if each output has one score for all its rows, of these weights."""
    cdef double[PAD] z, curvature, targets, weights
    cdef double summed = 0
    fill(&targets[0], PAD, 0)
    fill(&weights[0], PAD, 0)
    targets[0] = 1
    for c, score in enumerate(scores):
        fill(&z[0], PAD, <double>score)
        weights[0], weights[1] = positives[c], negatives[c]
        summed += margin_loss(<Loss>LOSSES[name], &z[0], &curvature[0], &targets[0], &weights[0],
                              1.0, 1.0, 2, True)
    return summed


cdef void read_block(const double[:, ::1] lines, Size first, Size count, double* z) noexcept nogil:
    cdef Size c
    for c in range(lines.shape[0]):
        memcpy(z + c * LOSS_BLOCK, &lines[c, first], 8 * count)
        fill(z + c * LOSS_BLOCK + count, padded(count) - count, 0)


cdef inline void add_offsets(
    RowLosses rows, Size first, Size count, floating* z, Size step
) noexcept nogil:
    cdef Size c, i
    for c in range(rows.k if rows.has_offsets else 0):
        for i in range(count):
            z[c * step + i] += <floating>rows.offsets[c, first + i]


cdef inline void lay_targets(
    RowLosses rows, Size c, Size first, Size count, floating* targets
) noexcept nogil:
    cdef Size i
    cdef const double* own = &rows.targets[first]
    cdef int bit = c
    if rows.labelled:
        for i in range(count):
            targets[i] = (<uint32_t>own[i] >> bit) & 1
    else:
        for i in range(count):
            targets[i] = <floating>own[i]


cdef double block_loss(
    RowLosses rows, Size first, Size count, floating* z, Size step
) noexcept nogil:
    """Turns the scores at the head of the room z into slopes. Their curvature follows them."""
    cdef Size i, c, k = rows.k
    cdef floating* curvature = z + k * step
    cdef floating* scores = curvature + k * step
    cdef floating* targets = scores + k * step
    cdef floating* weights = targets + step
    cdef double summed = 0
    lay_targets(rows, 0, first, count, targets)
    if rows.weighted:
        for i in range(count):
            weights[i] = <floating>rows.weights[first + i]
    else:
        fill(weights, count, 1)
    fill(targets + count, padded(count) - count, 0)
    fill(weights + count, padded(count) - count, 0)
    if rows.loss != SOFTMAX_LOSS:
        for c in range(k):
            if rows.labelled and c:
                lay_targets(rows, c, first, count, targets)
            summed += margin_loss(rows.loss, z + c * step, curvature + c * step, targets, weights,
                                  <floating>rows.positive(c), <floating>rows.boosts[c], count,
                                  rows.weighted or rows.boosts[c] != 1)
        return summed
    if rows.soft:
        memcpy(scores, z, k * step * sizeof(floating))
    summed = softmax_loss(z, curvature, step, k, targets, weights, count)
    if rows.soft:
        summed += soften_targets(z, scores, step, rows.probabilities, first, count)
    return summed


cdef double soften_targets(
    floating* slopes, const floating* scores, Size step, const double[:, :] probabilities,
    Size first, Size count,
) noexcept nogil:
    """Turns the softmax loss for class 0 into that for the given probabilities.

    The loss is linear in them, so this adds Σ (one-hot − probabilities) · scores.
    """
    cdef Size i, c
    cdef double change = 0, p
    for i in range(count):
        for c in range(1, probabilities.shape[1]):
            p = probabilities[first + i, c]
            change += p * (<double>scores[i] - scores[c * step + i])
            slopes[c * step + i] -= p
            slopes[i] += p
    return change
