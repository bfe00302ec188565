# The inner loop of Platt scaling: Platt 1999, "Probabilistic outputs for support vector machines".
#
# Uses core/softmax.pxi: sigmoid.

def platt_sums(const double[::1] scores, const double[::1] targets, const double[::1] weights,
               double slope, double offset):
    """Cross-entropy of σ(slope × score + offset) against targets, its two first derivatives and
    its three second ones: in slope twice, in both, in offset twice."""
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1)
    cdef vec[double] x, z, p, softplus, target, weight, residual, curvature
    cdef vec[double] sums[6]
    cdef Size i = 0, used
    for used in range(6):
        sums[used] = zero
    while i < scores.shape[0]:
        used = min(lanes(&slope), scores.shape[0] - i)
        x = load_first(&scores[i], used)
        target = load_first(&targets[i], used)
        weight = load_first(&weights[i], used)
        z = splat(slope) * x + splat(offset)
        p = sigmoid(z)
        softplus = larger(z, zero) + log_in_range(one + vexp(-magnitude(z)))  # log(1 + eᶻ)
        residual = weight * (p - target)
        curvature = weight * p * (one - p)
        sums[0] = sums[0] + weight * (softplus - target * z)
        sums[1] = sums[1] + residual * x
        sums[2] = sums[2] + residual
        sums[3] = sums[3] + curvature * x * x
        sums[4] = sums[4] + curvature * x
        sums[5] = sums[5] + curvature
        i += used
    return [lane_sum(sums[i]) for i in range(6)]
