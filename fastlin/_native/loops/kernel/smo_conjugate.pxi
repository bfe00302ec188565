# Pair updates whose direction is made conjugate to the last one: Torres-Barrán, Alaíz and
# Dorronsoro 2021, "Faster SVM training via conjugate SMO". Where plain pairs zigzag, as they do on
# a kernel of low rank, this takes a half to a third of the steps.
#
# The direction is p = eᵢ − eⱼ + γ p′, with γ such that pᵀKp′ = 0. As the last step ended at the
# best point along p′, the slope along p is still gᵢ − gⱼ. After a step that did not, p′ is dropped.
#
# Uses kernel/smo_pairs.pxi: choose_second, set_masks, update_and_choose_first, WorkingSet.

cdef enum:
    LONGEST_DIRECTION = 32  # entries; more would cost a step more than they save


# The non-zero entries of p.
cdef struct Direction:
    Size count
    Size[LONGEST_DIRECTION] places
    double[LONGEST_DIRECTION] values


cdef Size update_conjugate_pairs(
    WorkingSet* work, double tolerance, Size limit, floating* g
) noexcept nogil:
    """As `update_pairs`, for one group with finite bounds."""
    cdef const floating* K = <const floating*>work.K
    cdef const floating* diagonal = <const floating*>work.diagonal
    cdef const floating* Ki = K
    cdef const floating* Kj = K
    cdef floating* Kp = <floating*>work.Kp
    cdef floating gi
    cdef Direction p
    cdef Size i, j, updates = 0
    cdef double step = 0, gamma = 0, curvature = 0, own, least, overlap
    # Of Kᵢᵢ + Kⱼⱼ: a smaller curvature may be mere rounding.
    cdef double resolution = 1e-4 if sizeof(floating) == 4 else 1e-8
    cdef bint forgets = True
    p.count = 0
    fill(Kp, work.step, 0)
    while updates < limit:
        i = update_and_choose_first(g, <floating>step, Ki, Kj, Kp, <floating>gamma,
                                    <floating*>work.rise_masks, work.size, &gi)
        Ki = K + i * work.step
        j = choose_second(g, gi, Ki, <floating>diagonal[i], diagonal, <floating*>work.fall_masks,
                          work.size, tolerance)
        if j < 0:
            break
        Kj = K + j * work.step
        own = max(<double>diagonal[i] + diagonal[j] - 2 * Ki[j], 1e-12)
        least = resolution * (<double>diagonal[i] + diagonal[j])
        if forgets or own <= least or p.count > LONGEST_DIRECTION - 2:
            p.count, gamma, curvature = 0, 0, own
            forgets = own <= least
        else:
            overlap = <double>Kp[j] - Kp[i]
            gamma = overlap / curvature
            curvature = max(own - gamma * overlap, least)
            forgets = curvature == least
        turn(&p, gamma, i, j)
        step = (<double>g[i] - g[j]) / curvature
        forgets |= step_along(work, &p, &step, g)
        updates += 1
    return updates


cdef inline void turn(Direction* p, double gamma, Size i, Size j) noexcept nogil:
    """p = eᵢ − eⱼ + γ p."""
    cdef Size s, at_i = -1, at_j = -1
    for s in range(p.count):
        p.values[s] *= gamma
        at_i = s if p.places[s] == i else at_i
        at_j = s if p.places[s] == j else at_j
    add_entry(p, at_i, i, 1)
    add_entry(p, at_j, j, -1)


cdef inline void add_entry(Direction* p, Size at, Size place, double value) noexcept nogil:
    if at >= 0:
        p.values[at] += value
    else:
        p.places[p.count], p.values[p.count] = place, value
        p.count += 1


cdef inline bint step_along(
    WorkingSet* work, Direction* p, double* step, floating* _
) noexcept nogil:
    """β += step × p. Returns whether a bound, which is then hit exactly, cut the step short."""
    cdef double[LONGEST_DIRECTION] bounds
    cdef double beta, length = step[0]
    cdef Size s, t, blocked = -1
    for s in range(p.count):
        t = p.places[s]
        bounds[s] = (work.upper if p.values[s] > 0 else work.lower)[t]
        if p.values[s] and fabs(length * p.values[s]) >= fabs(bounds[s] - work.beta[t]):
            length, blocked = (bounds[s] - work.beta[t]) / p.values[s], s
    for s in range(p.count):
        t = p.places[s]
        beta = bounds[s] if s == blocked else work.beta[t] + length * p.values[s]
        work.beta[t] = beta = min(max(beta, work.lower[t]), work.upper[t])
        set_masks(<floating*>work.rise_masks + t, <floating*>work.fall_masks + t, beta,
                  work.lower[t], work.upper[t])
    step[0] = length
    return blocked >= 0
