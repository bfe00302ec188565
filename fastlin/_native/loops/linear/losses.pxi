# The losses and their conjugates, on a block of scores: a line per output and a lane per row.
#
# A loss replaces the scores by the slopes, weight × ∂loss/∂score, and returns Σ weight × loss. It
# also writes the unweighted ∂²loss/∂score² to `curvature`. Lines are padded with rows of no weight.
#
# Uses only core/basics.pxi.

cdef enum Loss:
    LOGISTIC
    SOFTMAX_LOSS
    SQUARED_HINGE
    HINGE
    HARD_MARGIN

cdef dict LOSSES = {
    "logistic": LOGISTIC,
    "softmax": SOFTMAX_LOSS,
    "squared_hinge": SQUARED_HINGE,
    "hinge": HINGE,
    "hard_margin": HARD_MARGIN,
}


cdef inline vec[floating] log_one_plus(vec[floating] x, vec[floating] reciprocal) noexcept nogil:
    """log(1 + x) for x ≥ 0, given about 1 / (1 + x). Exact for tiny x too."""
    cdef vec[floating] one = splat(<floating>1), rounded = one + x
    return log_in_range(rounded) + (x - (rounded - one)) * reciprocal


cdef double margin_loss(
    Loss loss, floating* z, floating* curvature, const floating* targets, const floating* weights,
    floating positive, floating boost, Size count, bint weighted,
) noexcept nogil:
    """One output: the rows whose target is `positive`, weights times `boost`, against the rest.

    Unless `weighted`, all weights are 0 or 1, and logarithms add up as one of a product.
    """
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), sums = zero
    cdef vec[floating] sign, factor, weight, margin, e, larger_p, alpha, second, product = zero
    cdef mask[floating] is_positive
    cdef Size i = 0
    while i < count:
        is_positive = load(targets + i) == splat(positive)
        sign, factor = select(is_positive, one, -one), select(is_positive, splat(boost), one)
        weight, margin = load(weights + i) * factor, sign * load(z + i)
        # Each case adds to `sums`, and sets α = −∂loss/∂margin and the `second` derivative.
        if loss == LOGISTIC:
            # log(1 + e^−m) = max(−m, 0) + log(1 + e^−|m|)
            e = vexp(-magnitude(margin))
            larger_p = one / (one + e)
            sums = sums + weight * larger(zero, -margin)
            if weighted:
                sums = sums + weight * log_one_plus(e, larger_p)
            else:
                product = product + weight * e * (one + product)  # Π (1 + e) − 1
                if (i + lanes(z)) % (32 * lanes(z)) == 0 or i + lanes(z) >= count:
                    sums, product = sums + log_one_plus(product, one / (one + product)), zero
            alpha, second = select(margin < zero, one, e) * larger_p, e * larger_p * larger_p
        elif loss == SQUARED_HINGE:
            e = larger(zero, one - margin)
            sums = sums + weight * e * e
            alpha, second = e + e, select(e > zero, one + one, zero)
        else:
            e = weight * larger(zero, one - margin)
            sums = sums + (e if loss == HINGE else select(e > zero, splat(<floating>INFINITY), e))
            alpha, second = select(e > zero, one, zero), zero
        store(curvature + i, factor * second)
        store(z + i, -(sign * weight * alpha))
        i += lanes(z)
    return lane_sum(sums)


cdef inline vec[double] x_log_x(vec[double] x) noexcept nogil:
    return x * log_in_range(larger(x, splat(<double>1e-300)))


cdef inline vec[double] x_log_x_of_complement(vec[double] x) noexcept nogil:
    """(1 − x) log(1 − x), with the part of a tiny x that 1 − x rounds away."""
    cdef vec[double] one = splat(<double>1), complement = one - x
    return x_log_x(larger(complement, splat(<double>0))) + ((one - complement) - x)


cdef inline bint lies_outside(vec[double] x, double upper) noexcept nogil:
    """Whether a lane is below 0, or above `upper` by more than rounding."""
    return (lanes_below(x, splat(<double>0)) | lanes_below(splat(upper * (1 + 1e-14)), x)) != 0


cdef double margin_conjugate(
    Loss loss, const double* slopes, const double* targets, const double* weights,
    double positive, double boost, Size count,
) noexcept nogil:
    """Σ weight × loss*(−α), for the α that give these slopes; infinite outside its domain."""
    cdef vec[double] one = splat(<double>1), sums = splat(<double>0), weight, alpha, conjugate
    cdef mask[double] is_positive
    cdef double upper
    cdef Size i = 0
    while i < count:
        is_positive = load(targets + i) == splat(positive)
        weight = load(weights + i) * select(is_positive, splat(boost), one)
        alpha = select(is_positive, -load(slopes + i), load(slopes + i))
        alpha = alpha / larger(weight, splat(<double>1e-300))
        if loss == LOGISTIC:
            upper, conjugate = 1, x_log_x(alpha) + x_log_x_of_complement(alpha)
        elif loss == SQUARED_HINGE:
            upper, conjugate = 1e150, alpha * (splat(<double>0.25) * alpha - one)
        else:
            upper, conjugate = 1 if loss == HINGE else 1e200, -alpha
        if lies_outside(alpha, upper):
            return INFINITY
        sums = sums + weight * conjugate
        i += lanes(slopes)
    return lane_sum(sums)


cdef double softmax_loss(
    floating* z, floating* curvature, Size step, Size k, const floating* targets,
    const floating* weights, Size count,
) noexcept nogil:
    """The curvature p(1 − p) is negated where p > ½, so that p can be recovered from it."""
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), sums = zero
    cdef vec[floating] half = splat(<floating>0.5), tiny = splat(<floating>1e-30)
    cdef vec[floating] label, weight, top, shifted, e, own, own_e, others, scale, p, rest
    cdef mask[floating] is_label
    cdef Size i = 0, c
    while i < count:
        label, weight, top = load(targets + i), load(weights + i), load(z + i)
        for c in range(1, k):
            top = larger(load(z + c * step + i), top)
        # The label's term is kept apart, so that 1 − p stays exact as p nears 1.
        own = own_e = others = zero
        for c in range(k):
            is_label = label == splat(<floating>c)
            shifted = load(z + c * step + i) - top
            e = vexp(shifted)
            own, own_e = select(is_label, shifted, own), select(is_label, e, own_e)
            others = others + select(is_label, zero, e)
            store(z + c * step + i, e)
        scale = one / (own_e + others)
        sums = sums + weight * (log_one_plus((own_e - one) + others, scale) - own)
        for c in range(k):
            is_label = label == splat(<floating>c)
            p = load(z + c * step + i) * scale
            rest = select(is_label, others * scale, one - p)
            store(z + c * step + i, weight * select(is_label, -rest, p))
            store(curvature + c * step + i, select(p > half, -(p * rest + tiny), p * rest))
        i += lanes(z)
    return lane_sum(sums)


cdef double softmax_conjugate(
    const double* slopes, Size step, Size k, const double* targets, const double* weights,
    Size count,
) noexcept nogil:
    """Σ weight × q·log q, where slopes = weight × (q − one-hot); infinite unless each q is a
    vector of probabilities."""
    cdef vec[double] zero = splat(<double>0), sums = zero, scale, q, others, net, terms
    cdef Size i = 0, c
    while i < count:
        scale = splat(<double>1) / larger(load(weights + i), splat(<double>1e-300))
        others = net = terms = zero
        for c in range(k):
            q = load(slopes + c * step + i) * scale
            net = net + q
            q = select(load(targets + i) == splat(<double>c), zero, q)
            if lies_outside(q, 1):
                return INFINITY
            others, terms = others + q, terms + x_log_x(q)
        if lies_outside(others, 1) or lies_outside(magnitude(net), 1e-13):
            return INFINITY
        sums = sums + load(weights + i) * (terms + x_log_x_of_complement(others))
        i += lanes(slopes)
    return lane_sum(sums)


cdef inline vec[float] probability(vec[float] curvature) noexcept nogil:
    """Solves p(1 − p) = |curvature|; the sign tells which root."""
    cdef vec[float] zero = splat(<float>0), one = splat(<float>1), twice = magnitude(curvature)
    twice = twice + twice
    cdef vec[float] lower = twice / (one + root(larger(zero, one - twice - twice)))
    return select(curvature < zero, one - lower, lower)
