# The inner level of SMO: pair updates on a working set whose kernel matrix is at hand.
#
# In βᵢ = yᵢαᵢ the dual is: maximise y·β − ½ βᵀKβ over lower ≤ β ≤ upper and Σβ = 0. Its gradient
# is g = y − Kβ. It is optimal when no β that can rise has a larger g than one that can fall;
# the largest such difference is the violation.
#
# Uses only core/basics.pxi.

cdef struct WorkingSet:
    Size size, step  # `step` is the padded length of every array, and of K's rows
    double* beta
    double* lower
    double* upper
    # The rest are in the kernel's precision. The bars are 0 where β can move, and else infinite.
    void* K
    void* g
    void* diagonal
    void* rise_bar
    void* fall_bar


cdef inline Size lane_of(vec[floating] best, vec[floating] places, floating top) noexcept nogil:
    return <Size>greatest(select(best == splat(top), places, splat(<floating>0)))


cdef inline void set_bars(
    floating* rise_bar, floating* fall_bar, double beta, double lower, double upper
) noexcept nogil:
    rise_bar[0] = 0 if beta < upper else INFINITY
    fall_bar[0] = 0 if beta > lower else INFINITY


cdef Size update_pairs(
    WorkingSet* work, double tolerance, double reduction, Size limit, floating* g
) noexcept nogil:
    """Runs until the violation is within `tolerance` or has shrunk by `reduction`.

    Returns the number of updates, at most `limit`.
    """
    cdef const floating* K = <const floating*>work.K
    cdef const floating* diagonal = <const floating*>work.diagonal
    cdef floating* rise_bar = <floating*>work.rise_bar
    cdef floating* fall_bar = <floating*>work.fall_bar
    cdef const floating* Ki = K
    cdef const floating* Kj = K
    cdef Size updates, t, i, j, width = lanes(g), size = work.size
    cdef vec[floating] zero = splat(<floating>0), stride = splat(<floating>width)
    cdef vec[floating] flattest = splat(<floating>1e-12), moved = zero
    cdef vec[floating] best, places, place, x, difference, widest, own
    cdef floating top
    cdef double step, rise_room, fall_room
    for updates in range(limit):
        # Apply the last update, and find the i that most wants to rise.
        best, places, place, t = splat(<floating>-INFINITY), zero, count_from(<floating>0), 0
        while t < size:
            x = load(g + t) - moved * (load(Ki + t) - load(Kj + t))
            store(g + t, x)
            x = x - load(rise_bar + t)
            places, best = select(x > best, place, places), larger(x, best)
            place = place + stride
            t += width
        top = greatest(best)
        i = lane_of(best, places, top)
        Ki, own = K + i * work.step, splat(<floating>diagonal[i])

        # Its partner j gives the largest gain, (gᵢ − gⱼ)² / (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ).
        best, widest, places, place, t = zero, zero, zero, count_from(<floating>0), 0
        while t < size:
            difference = larger(splat(top) - load(g + t) - load(fall_bar + t), zero)
            widest = larger(difference, widest)
            x = own + load(diagonal + t) - load(Ki + t) - load(Ki + t)
            x = difference * difference / larger(x, flattest)
            places, best = select(x > best, place, places), larger(x, best)
            place = place + stride
            t += width
        if updates == 0:
            tolerance = max(tolerance, reduction * greatest(widest))
        top = greatest(best)
        if not (greatest(widest) > tolerance and top > 0):
            return updates
        j = lane_of(best, places, top)
        Kj = K + j * work.step

        # The best step along βᵢ + step, βⱼ − step, cut off at the bounds, which it hits exactly.
        rise_room, fall_room = work.upper[i] - work.beta[i], work.beta[j] - work.lower[j]
        step = (<double>g[i] - g[j]) / max(<double>diagonal[i] + diagonal[j] - 2 * Ki[j], 1e-12)
        step = min(step, rise_room, fall_room)
        work.beta[i] = work.upper[i] if step == rise_room else work.beta[i] + step
        work.beta[j] = work.lower[j] if step == fall_room else work.beta[j] - step
        set_bars(rise_bar + i, fall_bar + i, work.beta[i], work.lower[i], work.upper[i])
        set_bars(rise_bar + j, fall_bar + j, work.beta[j], work.lower[j], work.upper[j])
        moved = splat(<floating>step)
    return limit
