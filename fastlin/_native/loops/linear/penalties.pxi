# The elastic net R(θ) = Σ ½ l2ⱼ θ² + l1ⱼ |θ|, for θ of k × variables in any memory order.
#
# Uses only core/basics.pxi.

cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return x - threshold if x > threshold else (x + threshold if x < -threshold else 0)


cdef inline double best_coordinate(
    double x, double slope, double curvature, double l1
) noexcept nogil:
    """The proximal map: where a parabola through x, plus l1 |x|, is lowest."""
    return soft_threshold(x - slope / curvature, l1 / curvature)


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


cdef inline double fenchel_slack(double x, double g, double l2, double l1) noexcept nogil:
    """R(x) + R*(−g) + xg, in a form that does not cancel. R*(−g) is (|g| − l1)₊² / 2 l2; or
    without l2 it is 0, and |g| must not exceed l1."""
    cdef double within = min(max(g, -l1), l1), beyond = l2 * x + (g - within)
    return l1 * fabs(x) + x * within + (beyond * beyond / (2 * l2) if l2 else 0)


def penalty_gap(
    const double[:, :] theta, const double[:, :] gradient, const double[::1] l2,
    const double[::1] l1, const double[::1] rounding,
):
    """See `Penalty.fenchel_gap`."""
    cdef Size c, j, k = theta.shape[0]
    cdef double x, g, excess, slack, t = 1, gap = 0
    with nogil:
        for j in range(theta.shape[1]):
            for c in range(0 if l2[j] else k):
                excess = fabs(gradient[c, j]) - rounding[j]
                if not excess <= l1[j]:
                    t = min(t, l1[j] / excess) if excess < INFINITY else 0
        for j in range(theta.shape[1]):
            for c in range(k):
                x, g = theta[c, j], t * gradient[c, j]
                slack = fenchel_slack(x, g, l2[j], l1[j])
                if rounding[j]:
                    # Within its rounding, g may take the value that suits x. As a change of X, that
                    # could have moved the optimum by as much times |x|.
                    excess = g + l2[j] * x + copysign(l1[j], x) if x else soft_threshold(g, l1[j])
                    excess = min(max(excess, -rounding[j]), rounding[j])
                    excess = fenchel_slack(x, g - excess, l2[j], l1[j]) + fabs(excess * x)
                    slack = min(slack, excess) if l2[j] or fabs(g) <= l1[j] else excess
                gap += slack
    return t, gap
