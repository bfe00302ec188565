# The smooth losses, on a block of scores with one line per output and one lane per row.
#
# Each replaces the scores by weight × ∂loss/∂score and returns Σ weight × loss. It also writes
# the unweighted ∂²loss/∂score² to `curvature`. Lines are padded with rows of zero weight.
#
# Uses only core/basics.pxi.

cpdef enum Loss:
    LOGISTIC
    MULTINOMIAL
    SQUARED_HINGE
    HINGE  # not smooth, so for the dual solvers only


cdef inline vec[floating] log_one_plus(vec[floating] x, vec[floating] reciprocal) noexcept nogil:
    """log(1 + x) for x ≥ 0, given about 1 / (1 + x). Exact for tiny x too."""
    cdef vec[floating] one = splat(<floating>1), rounded = one + x
    return log_in_range(rounded) + (x - (rounded - one)) * reciprocal


cdef double binary_loss(
    Loss loss, floating* z, floating* curvature, const floating* labels, const floating* weights,
    floating positive, floating boost, Size count, bint weighted,
) noexcept nogil:
    """Rows labelled `positive`, their weights times `boost`, against the rest.

    Unless `weighted`, all weights are 0 or 1, and logarithms add up as one of a product.
    """
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), sums = zero
    cdef vec[floating] sign, factor, weight, margin, e, larger_p, slope, growth = zero
    cdef mask[floating] is_positive
    cdef Size i = 0
    while i < count:
        is_positive = load(labels + i) == splat(positive)
        sign, factor = select(is_positive, one, -one), select(is_positive, splat(boost), one)
        weight, margin = load(weights + i) * factor, sign * load(z + i)
        if loss == LOGISTIC:
            # log(1 + e^−m) = max(−m, 0) + log(1 + e^−|m|)
            e = vexp(-magnitude(margin))
            larger_p = one / (one + e)
            sums = sums + weight * larger(zero, -margin)
            if weighted:
                sums = sums + weight * log_one_plus(e, larger_p)
            else:
                growth = growth + weight * e * (one + growth)  # Π (1 + e) − 1
                if (i + lanes(z)) % (32 * lanes(z)) == 0 or i + lanes(z) >= count:
                    sums, growth = sums + log_one_plus(growth, one / (one + growth)), zero
            slope = select(margin < zero, one, e) * larger_p
            store(curvature + i, factor * e * larger_p * larger_p)
        else:
            e = larger(zero, one - margin)
            sums = sums + weight * e * e
            slope = e + e
            store(curvature + i, select(e > zero, factor + factor, zero))
        store(z + i, -(sign * weight * slope))
        i += lanes(z)
    return lane_sum(sums)


cdef double multinomial_loss(
    floating* z, floating* curvature, Size step, Size k, const floating* labels,
    const floating* weights, Size count,
) noexcept nogil:
    """The curvature p(1 − p) is negated where p > ½, so that p can be recovered from it."""
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), sums = zero
    cdef vec[floating] half = splat(<floating>0.5)
    cdef vec[floating] label, weight, top, shifted, e, own, own_e, others, scale, p, rest
    cdef mask[floating] is_label
    cdef Size i = 0, c
    while i < count:
        label, weight, top = load(labels + i), load(weights + i), load(z + i)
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
            store(curvature + c * step + i, select(p > half, -p, p) * rest)
        i += lanes(z)
    return lane_sum(sums)


cdef inline float probability(float curvature) noexcept nogil:
    """Solves p(1 − p) = |curvature|; the sign tells which root."""
    cdef float h = fabsf(curvature), lower = 2 * h / (1 + sqrtf(max(<float>0, 1 - 4 * h)))
    return 1 - lower if signbit(curvature) else lower


cdef double soften_labels(
    floating* z, const floating* scores, Size step, const double[:, :] targets, Size first,
    Size count,
) noexcept nogil:
    """Turns the multinomial loss for label 0 into that for the probabilities `targets`.

    The loss is linear in the targets, so this adds Σ (one-hot − targets) · scores.
    """
    cdef Size i, c
    cdef double change = 0, target
    for i in range(count):
        for c in range(1, targets.shape[1]):
            target = targets[first + i, c]
            change += target * (<double>scores[i] - scores[c * step + i])
            z[c * step + i] -= target
            z[i] += target
    return change
