# An active set method for a working set: Scheinberg 2006, "An efficient implementation of an active
# set method for SVMs". At a large C the free variables' kernel matrix is nearly singular, and pair
# updates zigzag among them for millions of steps. Newton's method settles them in one.
#
# The free variables F step along d, where K_FF d = g_F − b and Σd = 0, until one meets its bound
# and leaves F. After a whole step the worst violator joins F. A Cholesky factor of K_FF follows.
#
# Uses kernel/smo_pairs.pxi: set_masks, WorkingSet.

cdef double NEWTON_RIDGE = 1e-12  # of the largest Kᵢᵢ: a flat direction then runs into a bound


# RᵀR = K_FF + ridge I + lift 11ᵀ. As Σd = 0, the lift changes no step, but it keeps R regular.
cdef struct FreeSet:
    Size count, step
    double ridge, lift
    double* R         # upper triangular, with rows `step` apart
    Size* places      # in the working set
    double* ones      # R⁻ᵀ 1
    double* pull      # R⁻ᵀ (g_F − b)
    double* line      # room for one more vector
    double* settled   # by member: the β that the gradient stands at


cdef inline Size free_set_bytes(Size step) noexcept nogil:
    return 8 * step * (step + 5)


cdef Size update_free_set(
    WorkingSet* work, double tolerance, Size limit, double* g, double* room
) noexcept nogil:
    """For one group, in float64. Returns the number of steps, and leaves g up to date."""
    cdef const double* diagonal = <const double*>work.diagonal
    cdef Size s, joining, steps = 0, step = work.step
    cdef double largest = 0
    for s in range(work.size):
        largest = max(largest, fabs(diagonal[s]))
        if not isfinite(work.upper[s] - work.lower[s]):  # nothing would stop a flat direction
            return 0
    cdef FreeSet free = FreeSet(0, step, NEWTON_RIDGE * largest, largest, room + 5 * step,
                                <Size*>room, room + step, room + 2 * step, room + 3 * step,
                                room + 4 * step)
    memcpy(free.settled, work.beta, 8 * work.size)
    for s in range(work.size):
        if work.lower[s] < work.beta[s] < work.upper[s]:
            join_free_set(&free, work, s)
    while steps < limit and largest > 0:
        steps += settle_free_set(&free, work, g)
        joining = worst_violator(&free, work, g, tolerance)
        if joining < 0:
            break
        join_free_set(&free, work, joining)
    return steps


cdef Size worst_violator(
    FreeSet* free, WorkingSet* work, const double* g, double tolerance
) noexcept nogil:
    """−1 if the violation is within `tolerance`, or if the worst is free already."""
    cdef const double* rise_mask = <const double*>work.rise_masks
    cdef const double* fall_mask = <const double*>work.fall_masks
    cdef vec[double] high = splat(<double>-INFINITY), low = high
    cdef Size s = 0, worst = 0
    while s < work.size:
        high = larger(load(g + s) - load(rise_mask + s), high)
        low = larger(-load(g + s) - load(fall_mask + s), low)
        s += lanes(g)
    cdef double highest = greatest(high), lowest = -greatest(low)
    if not tolerance < highest - lowest < INFINITY:
        return -1
    cdef double b = g[free.places[0]] if free.count else lowest
    if highest - b >= b - lowest:
        while g[worst] != highest or rise_mask[worst]:
            worst += 1
    else:
        while g[worst] != lowest or fall_mask[worst]:
            worst += 1
    for s in range(free.count):
        if free.places[s] == worst:
            return -1
    return worst


cdef Size settle_free_set(FreeSet* free, WorkingSet* work, double* g) noexcept nogil:
    """Steps until none is cut short, and then updates g. Returns the number of steps."""
    cdef Size s, t, blocked = 0, steps = 0
    cdef double length = 1
    for s in range(free.count):
        free.pull[s] = g[free.places[s]] - g[free.places[0]]
    solve_transposed(free, free.pull)
    while blocked >= 0 and free.count > 1:
        aim_free_set(free)
        blocked = step_free_set(free, work, &length)
        steps += 1
        if blocked >= 0:
            for s in range(free.count):
                free.pull[s] *= 1 - length
            leave_free_set(free, blocked)
    for t in range(work.size):
        if work.beta[t] != free.settled[t]:
            add_scaled(g, free.settled[t] - work.beta[t], <const double*>work.K + t * work.step,
                       work.size)
            free.settled[t] = work.beta[t]
            set_masks(<double*>work.rise_masks + t, <double*>work.fall_masks + t, work.beta[t],
                      work.lower[t], work.upper[t])
    return max(steps, 1)


cdef void aim_free_set(FreeSet* free) noexcept nogil:
    """Chooses b so that Σd = 0, and puts d into `line`."""
    cdef Size s, count = free.count
    cdef double* d = free.line
    cdef double* row
    cdef double shift = dot(free.ones, free.pull, count) / dot(free.ones, free.ones, count)
    add_scaled(free.pull, -shift, free.ones, count)
    for s in range(count - 1, -1, -1):
        row = free.R + s * free.step
        d[s] = (free.pull[s] - dot(row + s + 1, d + s + 1, count - s - 1)) / row[s]
    shift = sum_of(d, count) / count  # what rounding has left
    for s in range(count):
        d[s] -= shift


cdef Size step_free_set(FreeSet* free, WorkingSet* work, double* length) noexcept nogil:
    """β += length × d. Returns the free variable that met its bound, exactly; or −1."""
    cdef const double* d = free.line
    cdef Size s, t, blocked = -1
    cdef double room
    length[0] = 1
    if not isfinite(sum_of(free.line, free.count)):
        return -1
    for s in range(free.count):
        t = free.places[s]
        room = (work.upper[t] if d[s] > 0 else work.lower[t]) - work.beta[t]
        if fabs(room) < length[0] * fabs(d[s]):
            length[0], blocked = room / d[s], s
    for s in range(free.count):
        t = free.places[s]
        work.beta[t] = min(max(work.beta[t] + length[0] * d[s], work.lower[t]), work.upper[t])
        if s == blocked:
            work.beta[t] = work.upper[t] if d[s] > 0 else work.lower[t]
    return blocked


cdef inline void solve_transposed(FreeSet* free, double* x) noexcept nogil:
    """x = R⁻ᵀ x."""
    cdef Size s
    cdef double* row
    for s in range(free.count):
        row = free.R + s * free.step
        x[s] /= row[s]
        if x[s] != 0:
            add_scaled(x + s + 1, -x[s], row + s + 1, free.count - s - 1)


cdef void join_free_set(FreeSet* free, WorkingSet* work, Size member) noexcept nogil:
    """A pivot below the ridge is raised to it, which only shortens steps."""
    cdef const double* values = <const double*>work.K + member * work.step
    cdef double* column = free.line
    cdef Size s, last = free.count
    for s in range(last):
        column[s] = values[free.places[s]] + free.lift
    solve_transposed(free, column)
    for s in range(last):
        free.R[s * free.step + last] = column[s]
    cdef double pivot = sqrt(max(values[member] + free.lift - dot(column, column, last), 0.0)
                             + free.ridge)
    free.R[last * free.step + last] = pivot
    free.ones[last] = (1 - dot(column, free.ones, last)) / pivot
    free.places[last] = member
    free.count += 1


cdef void leave_free_set(FreeSet* free, Size leaving) noexcept nogil:
    """Drops a column of R, and makes it triangular again by Givens rotations."""
    cdef Size s, first, count = free.count - 1
    cdef double* row
    cdef double size, cosine, sine
    for s in range(count + 1):
        row, first = free.R + s * free.step, max(leaving, s - 1)
        memmove(row + first, row + first + 1, 8 * (count - first))
    for s in range(leaving, count):
        free.places[s] = free.places[s + 1]
        row = free.R + s * free.step + s
        size = sqrt(row[0] * row[0] + row[free.step] * row[free.step])
        cosine, sine = row[0] / size, row[free.step] / size
        rotate(row, row + free.step, count - s, cosine, sine)
        rotate(free.ones + s, free.ones + s + 1, 1, cosine, sine)
        rotate(free.pull + s, free.pull + s + 1, 1, cosine, sine)
    free.count = count


cdef inline void rotate(double* x, double* y, Size count, double c, double s) noexcept nogil:
    cdef Size i
    for i in range(count):
        x[i], y[i] = c * x[i] + s * y[i], c * y[i] - s * x[i]
