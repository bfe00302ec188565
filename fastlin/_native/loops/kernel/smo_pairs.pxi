# The inner level of SMO: pair updates on a working set whose kernel matrix is at hand.
#
# The problem is that of solvers/kernel/dual.py: maximise p·β − ½ βᵀKβ within bounds, while the sum
# of β over each group stays as it is. The gradient is g = p − Kβ. A step raises one βᵢ and lowers
# one βⱼ of the same group (Platt 1998, "Sequential minimal optimization"). The pair is chosen as in
# Fan, Chen and Lin 2005, "Working set selection using second order information for training SVM".
#
# Uses only core/basics.pxi.

cdef enum:
    MAX_GROUPS = 2


cdef struct WorkingSet:
    Size size, step  # `step` is the padded length of every array, and of K's rows
    Size groups
    double* beta
    double* lower
    double* upper
    # The rest are in the kernel's precision.
    void* K  # size × step
    void* g
    void* diagonal
    void* Kp  # for conjugate directions p
    # Groups × step. A mask is 0 where β is in the group and can move that way, and else infinite.
    void* rise_masks
    void* fall_masks


cdef inline Size argmax_lane(vec[floating] best, vec[floating] places, floating top) noexcept nogil:
    return <Size>greatest(select(best == splat(top), places, splat(<floating>0)))


cdef inline void set_masks(
    floating* rise_mask, floating* fall_mask, double beta, double lower, double upper
) noexcept nogil:
    rise_mask[0] = 0 if beta < upper else INFINITY
    fall_mask[0] = 0 if beta > lower else INFINITY


cdef inline Size update_and_choose_first(
    floating* g, floating step, const floating* Ki, const floating* Kj, floating* Kp,
    floating gamma, const floating* rise_mask, Size size, floating* highest,
) noexcept nogil:
    """Applies the last step, g −= step (Kᵢ − Kⱼ). Returns argmax g over the β that can rise.

    Unless `Kp` is NULL, it becomes Kᵢ − Kⱼ + γ Kp, and the step is along that.
    """
    cdef vec[floating] best = splat(<floating>-INFINITY), places = splat(<floating>0), x
    cdef vec[floating] place = count_from(<floating>0)
    cdef Size t = 0
    while t < size:
        x = load(Ki + t) - load(Kj + t)
        if Kp:
            x = x + splat(gamma) * load(Kp + t)
            store(Kp + t, x)
        x = load(g + t) - splat(step) * x
        store(g + t, x)
        x = x - load(rise_mask + t)
        places = select(x > best, place, places)
        best = larger(x, best)
        place = place + splat(<floating>lanes(g))
        t += lanes(g)
    highest[0] = greatest(best)
    return argmax_lane(best, places, highest[0])


cdef inline Size choose_second(
    const floating* g, floating gi, const floating* Ki, floating Kii, const floating* diagonal,
    const floating* fall_mask, Size size, double tolerance,
) noexcept nogil:
    """argmax (gᵢ − gⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ) over the β that can fall and have gⱼ < gᵢ.

    Returns −1 if no gᵢ − gⱼ exceeds the tolerance.
    """
    cdef vec[floating] zero = splat(<floating>0), best = zero, violation = zero, places = zero
    cdef vec[floating] place = count_from(<floating>0), difference, curvature, gain
    cdef Size t = 0
    while t < size:
        difference = larger(splat(gi) - load(g + t) - load(fall_mask + t), zero)
        violation = larger(difference, violation)
        curvature = splat(Kii) + load(diagonal + t) - load(Ki + t) - load(Ki + t)
        gain = difference * difference / larger(curvature, splat(<floating>1e-12))
        places = select(gain > best, place, places)
        best = larger(gain, best)
        place = place + splat(<floating>lanes(g))
        t += lanes(g)
    cdef floating top = greatest(best)
    return argmax_lane(best, places, top) if greatest(violation) > tolerance and top > 0 else -1


cdef Size update_pairs(WorkingSet* work, double tolerance, Size limit, floating* g) noexcept nogil:
    """Steps until the violation is within `tolerance`, the groups taking turns.

    Returns the number of steps, at most `limit`. Afterwards β is up to date, but g may not be.
    """
    cdef const floating* K = <const floating*>work.K
    cdef const floating* diagonal = <const floating*>work.diagonal
    cdef const floating* Ki = K
    cdef const floating* Kj = K
    cdef floating* rise_mask
    cdef floating* fall_mask
    cdef Size i, j, updates = 0, group = 0, settled = 0  # groups in a row that needed no step
    cdef floating gi
    cdef double step = 0, curvature, rise_room, fall_room
    while updates < limit and settled < work.groups:
        rise_mask = <floating*>work.rise_masks + group * work.step
        fall_mask = <floating*>work.fall_masks + group * work.step
        group = group + 1 if group + 1 < work.groups else 0
        i = update_and_choose_first(g, <floating>step, Ki, Kj, <floating*>NULL, <floating>0,
                                    rise_mask, work.size, &gi)
        Ki = K + i * work.step
        j = choose_second(g, gi, Ki, <floating>diagonal[i], diagonal, fall_mask, work.size,
                          tolerance)
        if j < 0:
            step = 0
            settled += 1
            continue
        Kj = K + j * work.step

        # The best step along βᵢ + step, βⱼ − step, cut off at the bounds, which it hits exactly.
        rise_room = work.upper[i] - work.beta[i]
        fall_room = work.beta[j] - work.lower[j]
        curvature = max(<double>diagonal[i] + diagonal[j] - 2 * Ki[j], 1e-12)
        step = min((<double>g[i] - g[j]) / curvature, rise_room, fall_room)
        work.beta[i] = work.upper[i] if step == rise_room else work.beta[i] + step
        work.beta[j] = work.lower[j] if step == fall_room else work.beta[j] - step
        set_masks(rise_mask + i, fall_mask + i, work.beta[i], work.lower[i], work.upper[i])
        set_masks(rise_mask + j, fall_mask + j, work.beta[j], work.lower[j], work.upper[j])
        settled = 0
        updates += 1
    return updates
