# The elastic net R(θ) = Σ ½ l2ⱼ θ² + l1ⱼ |θ| within bounds, for θ of k × variables in any order.
#
# Uses only core/basics.pxi.

# The part of one variable's penalty that is not smooth.
cdef struct Kinks:
    double l1, lower, upper


cdef inline Kinks kinks_of(const double[::1] l1, const double[:, :] bounds, Size j) noexcept nogil:
    if bounds is None:
        return Kinks(l1[j], -INFINITY, INFINITY)
    return Kinks(l1[j], bounds[0, j], bounds[1, j])


cdef inline bint has_kinks(Kinks own) noexcept nogil:
    return own.l1 > 0 or own.lower > -INFINITY or own.upper < INFINITY


cdef inline bint is_at_kink(double x, Kinks own) noexcept nogil:
    return (x == 0 and own.l1 > 0) or x == own.lower or x == own.upper


cdef inline double within(double x, Kinks own) noexcept nogil:
    return min(max(x, own.lower), own.upper)


cdef inline double least_slope(double x, double slope, Kinks own) noexcept nogil:
    """The subgradient at x that is nearest to zero, given the smooth part's slope."""
    cdef double rightwards = slope + (-own.l1 if x < 0 else own.l1)
    cdef double leftwards = slope + (own.l1 if x > 0 else -own.l1)
    if rightwards < 0:
        return rightwards if x < own.upper else 0
    return 0 if leftwards <= 0 or x == own.lower else leftwards


cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return x - threshold if x > threshold else (x + threshold if x < -threshold else 0)


cdef inline double best_coordinate(
    double x, double slope, double curvature, Kinks own
) noexcept nogil:
    """The proximal map: where a parabola through x, plus l1 |x|, is lowest within the bounds."""
    return within(soft_threshold(x - slope / curvature, own.l1 / curvature), own)


cdef inline double moved(double x, double step, Kinks own) noexcept nogil:
    """x + step, within the bounds; and on one, if it is short of that by rounding alone."""
    cdef double rounding = 1e-15 * (fabs(x) + fabs(step))
    x += step
    return own.lower if x - rounding < own.lower else own.upper if x + rounding > own.upper else x


def take_step(const double[:, :] theta, const double[:, :] step, const double[:, :] bounds):
    """θ + step, as `moved` has it."""
    cdef Size c, j
    result = np.empty((theta.shape[0], theta.shape[1]))
    cdef double[:, ::1] out = result
    for c in range(theta.shape[0]):
        for j in range(theta.shape[1]):
            out[c, j] = moved(theta[c, j], step[c, j], Kinks(0, bounds[0, j], bounds[1, j]))
    return result


def penalty_value(const double[:, :] theta, const double[::1] l2, const double[::1] l1):
    cdef Size c, j
    cdef double squares, sizes, summed = 0
    with nogil:
        for j in range(theta.shape[1]):
            squares = sizes = 0
            for c in range(theta.shape[0]):
                squares += theta[c, j] * theta[c, j]
                sizes += fabs(theta[c, j])
            summed += l2[j] * squares / 2 + l1[j] * sizes
    return summed


cdef inline double fenchel_slack(double x, double g, double l2, Kinks own) noexcept nogil:
    """R(x) + R*(−g) + xg, in a form that does not cancel: how far R + g· is above its minimum.

    Without l2 or a bound there is none if |g| exceeds l1, and the excess is left out.
    """
    cdef double l1 = own.l1, held = min(max(g, -l1), l1), beyond = l2 * x + (g - held), best
    if x != within(x, own):
        return INFINITY
    if own.lower > -INFINITY or own.upper < INFINITY:
        best = 0 if g == held else (held - g) / l2 if l2 else copysign(INFINITY, -g)
        if best != within(best, own):
            best = within(best, own)
            return (x - best) * (l2 * (x + best) / 2 + g) + l1 * (fabs(x) - fabs(best))
    return l1 * fabs(x) + x * held + (beyond * beyond / (2 * l2) if l2 else 0)


cdef inline bint is_unopposed(double g, double l2, Kinks own) noexcept nogil:
    """Whether R + g· falls for ever, so that R*(−g) is infinite."""
    return not (l2 or fabs(g) <= own.l1 or (g > 0 and own.lower > -INFINITY)
                or (g < 0 and own.upper < INFINITY))


def penalty_gap(
    const double[:, :] theta, const double[:, :] gradient, const double[::1] l2,
    const double[::1] l1, const double[:, :] bounds, const double[::1] rounding,
):
    """See `Penalty.fenchel_gap`."""
    cdef Size c, j, k = theta.shape[0]
    cdef double x, g, excess, slack, t = 1, gap = 0
    cdef Kinks own
    with nogil:
        for j in range(theta.shape[1]):
            for c in range(0 if l2[j] else k):
                excess = fabs(gradient[c, j]) - rounding[j]
                if not excess <= l1[j] and is_unopposed(gradient[c, j], 0, kinks_of(l1, bounds, j)):
                    t = min(t, l1[j] / excess) if excess < INFINITY else 0
        for j in range(theta.shape[1]):
            own, slack = kinks_of(l1, bounds, j), 0
            if l2[j] and not (rounding[j] or has_kinks(own)):  # the usual case, for all outputs
                for c in range(k):
                    slack += (l2[j] * theta[c, j] + t * gradient[c, j]) ** 2
                gap += slack / (2 * l2[j])
                continue
            for c in range(k):
                x, g = theta[c, j], t * gradient[c, j]
                slack = fenchel_slack(x, g, l2[j], own)
                if rounding[j]:
                    # Within its rounding, g may take the value that suits x. As a change of X, that
                    # could have moved the optimum by as much times |x|.
                    excess = least_slope(x, g + l2[j] * x, own)
                    excess = min(max(excess, -rounding[j]), rounding[j])
                    excess = fenchel_slack(x, g - excess, l2[j], own) + fabs(excess * x)
                    slack = excess if is_unopposed(g, l2[j], own) else min(slack, excess)
                gap += slack
    return t, gap
