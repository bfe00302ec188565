# The per-row state of the hinge's augmented Lagrangian.
#
# Row i pulls on the weights with costᵢ × shareᵢ, where
#   share = clip((anchor + σ(1 − margin)) / (1 + σ softness), 0, top).
# The hinge has top 1 and softness 0; the squared hinge has no top and softness ½. A row is free
# while its share lies strictly between the bounds.
#
# Uses core/matrix.pxi: Matrix, row_dot, row_of.

cdef inline vec[double] clip(vec[double] x, double top) noexcept nogil:
    return smaller(larger(x, splat(<double>0)), splat(top))


@cython.final
cdef class HingeRows:
    cdef const double[::1] costs, signs
    cdef readonly object margins, shares
    cdef double[::1] margin, share, anchors, changes
    cdef int64_t[::1] free_rows
    cdef double top, softness
    cdef int threads
    cdef public double sigma

    def __init__(self, costs, signs, anchors, double top, double softness, double sigma,
                 int threads):
        """Margins and shares are zero until the first `move`. No array is empty."""
        self.costs, self.signs, self.anchors = costs, signs, anchors
        self.margin = self.margins = np.zeros(len(costs))
        self.share = self.shares = np.zeros(len(costs))
        self.changes = np.empty(len(costs))
        self.free_rows = np.empty(len(costs) + PAD, np.int64)
        self.top, self.softness, self.sigma = top, softness, sigma
        self.threads = threads_for(2 * len(costs), min(threads, <int>MAX_PARTS))

    @property
    def stiffness(self):
        """How fast a free row's share changes with its margin."""
        return self.sigma / (1 + self.sigma * self.softness)

    def anchor(self):
        """The outer step: the present shares become the multipliers."""
        self.anchors[:] = self.share

    def slope(self, const double[::1] scores, double step):
        """First and second derivative of the rows' term, `step` along a change of the scores."""
        cdef double[MAX_PARTS][8] sums
        cdef Size part
        with nogil:
            parallel_for(self.threads, self.threads, HingeRows.slope_of, self, &scores[0], step,
                         &sums[0][0])
        for part in range(1, self.threads):
            add_scaled(&sums[0][0], 1.0, &sums[part][0], 2)
        return -sums[0][0], self.stiffness * sums[0][1]

    cdef inline vec[double] share_at(self, Size i, Size used, vec[double] margin) noexcept nogil:
        cdef vec[double] push = splat(self.sigma) * (splat(<double>1) - margin)
        return clip((load_first(&self.anchors[i], used) + push)
                    * splat(1 / (1 + self.sigma * self.softness)), self.top)

    cdef inline vec[double] if_free(self, vec[double] share, vec[double] x) noexcept nogil:
        cdef vec[double] zero = splat(<double>0)
        return select(smaller(share, splat(self.top) - share) > zero, x, zero)

    cdef void slope_of(
        self, const double* scores, double step, double* sums, Part part
    ) noexcept nogil:
        cdef vec[double] first = splat(<double>0), second = first, rise, pull, share
        cdef Size used, i = part_start(self.costs.shape[0], part.index, part.count)
        cdef Size last = part_start(self.costs.shape[0], part.index + 1, part.count)
        sums += 8 * part.index
        while i < last:
            used = min(lanes(scores), last - i)
            rise = load_first(scores + i, used) * load_first(&self.signs[i], used)
            pull = rise * load_first(&self.costs[i], used)
            share = self.share_at(i, used, load_first(&self.margin[i], used) + splat(step) * rise)
            first = first + pull * share
            second = second + self.if_free(share, pull * rise)
            i += used
        sums[0], sums[1] = lane_sum(first), lane_sum(second)

    def move(self, const double[::1] scores, double step):
        """Takes the step. Returns each row's change of signed pull, the free rows, and four sums:
        the loss, the pull, the pull's lower bound on the loss, and the signed pull."""
        cdef double[MAX_PARTS][8] sums
        cdef Size[MAX_PARTS] found
        cdef Size part, count = 0, m = self.costs.shape[0]
        with nogil:
            parallel_for(self.threads, self.threads, HingeRows.move_rows, self, &scores[0], step,
                         &sums[0][0], &found[0])
        for part in range(self.threads):
            memmove(&self.free_rows[count], &self.free_rows[part_start(m, part, self.threads)],
                    8 * found[part])
            count += found[part]
            if part:
                add_scaled(&sums[0][0], 1.0, &sums[part][0], 4)
        return (self.changes.base, self.free_rows.base[:count], sums[0][0], sums[0][1], sums[0][2],
                sums[0][3])

    cdef void move_rows(
        self, const double* scores, double step, double* sums, Size* counts, Part part
    ) noexcept nogil:
        cdef vec[double] zero = splat(<double>0), loss = zero, pull = zero, work = zero, net = zero
        cdef vec[double] cost, sign, margin, share, shortfall, excess
        cdef Size first = part_start(self.costs.shape[0], part.index, part.count)
        cdef Size last = part_start(self.costs.shape[0], part.index + 1, part.count)
        cdef Size used, i = first, found = 0
        cdef unsigned free
        sums += 8 * part.index
        while i < last:
            used = min(lanes(scores), last - i)
            cost, sign = load_first(&self.costs[i], used), load_first(&self.signs[i], used)
            margin = load_first(&self.margin[i], used) + (
                splat(step) * sign * load_first(scores + i, used)
            )
            share, shortfall = self.share_at(i, used, margin), splat(<double>1) - margin
            store_first(&self.changes[i], cost * sign * (share - load_first(&self.share[i], used)),
                        used)
            store_first(&self.margin[i], margin, used)
            store_first(&self.share[i], share, used)
            excess = larger(shortfall, zero)
            loss = loss + cost * (excess * excess if self.softness else excess)
            pull, net = pull + cost * share, net + cost * share * sign
            work = work + cost * share * (shortfall - splat(self.softness / 2) * share)
            free = lanes_below(zero, self.if_free(share, cost))
            while free:
                self.free_rows[first + found] = i + lowest_bit(free)
                found += 1
                free &= free - 1
            i += used
        sums[0], sums[1] = lane_sum(loss), lane_sum(pull)
        sums[2], sums[3] = lane_sum(work), lane_sum(net)
        counts[part.index] = found


def row_scores(Matrix X, const int64_t[::1] rows, const double[::1] w, int threads):
    """X[rows] · w."""
    scores = np.empty(rows.shape[0])
    cdef double[::1] out = scores
    threads = threads_for(rows.shape[0] * (X.entries / (X.rows + 1.0)), threads)
    with nogil:
        parallel_for(parts_for(threads), threads, score_chosen_rows, X, rows, &w[0], out)
    return scores


cdef void score_chosen_rows(
    Matrix X, const int64_t[::1] rows, const double* w, double[::1] out, Part part
) noexcept nogil:
    cdef Size i
    for i in range(part.start(rows.shape[0]), part.stop(rows.shape[0])):
        out[i] = row_dot(row_of(X, rows[i]), w)
