# Platt scaling: the sigmoid that best turns held-out scores into probabilities.
#
# Platt 1999, "Probabilistic outputs for support vector machines", with the line search of Lin, Lin
# and Weng 2007, "A note on Platt's probabilistic outputs for support vector machines".
#
# Uses core/softmax.pxi: sigmoid.

ctypedef (double, double) Sigmoid  # σ(slope × score + offset)


# The cross-entropy, its two first derivatives, and its three second ones.
cdef struct PlattSums:
    double loss, by_slope, by_offset, slopes, mixed, offsets


def fit_sigmoid(const double[::1] scores, const double[::1] signs, const double[::1] weights):
    """Slope and offset."""
    cdef double[::1] targets = np.array(signs), scaled = np.array(weights)
    cdef Sigmoid fitted
    with nogil:
        fitted = platt_sigmoid(&scores[0], &targets[0], &scaled[0], scores.shape[0])
    return fitted


cdef Sigmoid platt_sigmoid(
    const double* scores, double* targets, double* weights, Size count
) noexcept nogil:
    """By Newton's method. `targets` holds the signs at first; it and `weights` are overwritten."""
    soften(targets, weights, count)
    cdef double positive = dot(weights, targets, count)
    cdef double negative = 0
    cdef Size i
    for i in range(count):
        negative += weights[i] * (1 - targets[i])
    cdef double prior = log(positive / negative), slope = 0, offset = prior
    cdef double determinant, slope_step, offset_step, decrement, step
    cdef PlattSums at, trial = platt_sums(scores, targets, weights, count, slope, offset)
    for i in range(100):
        at = trial
        at.slopes = at.slopes * (1 + 1e-9) + 1e-100
        at.offsets = at.offsets * (1 + 1e-9) + 1e-100
        determinant = at.slopes * at.offsets - at.mixed * at.mixed
        slope_step = (at.mixed * at.by_offset - at.offsets * at.by_slope) / determinant
        offset_step = (at.mixed * at.by_slope - at.slopes * at.by_offset) / determinant
        decrement = -(at.by_slope * slope_step + at.by_offset * offset_step)
        step = 1
        while step * decrement > 1e-9 * at.loss:
            trial = platt_sums(scores, targets, weights, count, slope + step * slope_step,
                               offset + step * offset_step)
            if trial.loss < at.loss:
                slope += step * slope_step
                offset += step * offset_step
                break
            step /= 2
        else:
            break
    if slope > 0:
        return slope, offset
    return 1e-6, prior  # scores that tell nothing must not be turned round


cdef void soften(double* targets, double* weights, Size count) noexcept nogil:
    """Turns signs into targets short of 0 and 1, which keep the slope finite, and scales the
    weights to a mean of 1. A class counts as Kish's (Σw)² / Σw² rows, whatever the unit of w."""
    cdef double[2] largest = [0, 0]
    cdef double[2] sums = [0, 0]
    cdef double[2] squared = [0, 0]
    cdef double doubt, mean = sum_of(weights, count) / count
    cdef Size i, side
    for i in range(count):
        side = targets[i] > 0
        largest[side] = max(largest[side], weights[i])
    for i in range(count):
        side = targets[i] > 0
        sums[side] += weights[i] / largest[side]
        squared[side] += (weights[i] / largest[side]) * (weights[i] / largest[side])
    for i in range(count):
        side = targets[i] > 0
        doubt = 1 / (sums[side] * sums[side] / squared[side] + 2)
        targets[i] = 1 - doubt if side else doubt
        weights[i] /= mean


cdef PlattSums platt_sums(
    const double* scores, const double* targets, const double* weights, Size count, double slope,
    double offset,
) noexcept nogil:
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1)
    cdef vec[double] x, z, p, softplus, target, weight, residual, curvature
    cdef vec[double] sums[6]
    cdef Size i = 0, used
    for used in range(6):
        sums[used] = zero
    while i < count:
        used = min(lanes(&slope), count - i)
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
    return PlattSums(lane_sum(sums[0]), lane_sum(sums[1]), lane_sum(sums[2]), lane_sum(sums[3]),
                     lane_sum(sums[4]), lane_sum(sums[5]))
