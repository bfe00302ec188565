# How far a dual point is from optimal, and the multipliers of its equality constraints.
#
# Uses only core/basics.pxi.

def survey_groups(const double[::1] beta, const double[::1] gradient, const double[::1] lower,
                  const double[::1] upper, tuple starts):
    """The violation of optimality, and each group's multiplier."""
    cdef double violation = 0
    cdef GradientRange found
    cdef Size group
    multipliers = []
    for group in range(len(starts) - 1):
        found = gradient_range(&beta[0], &gradient[0], &lower[0], &upper[0], starts[group],
                               starts[group + 1])
        violation = max(found.highest - found.lowest, violation)
        multipliers.append(multiplier(found))
    return violation, multipliers


cdef struct GradientRange:
    double highest       # where β can rise
    double lowest        # where β can fall
    double mean_of_free  # where it can do both; NaN if nowhere


cdef double multiplier(GradientRange found) noexcept nogil:
    """Without free variables it has a range, and this is the middle, or the one finite end."""
    if isfinite(found.mean_of_free):
        return found.mean_of_free
    if isfinite(found.highest):
        return (found.highest + found.lowest) / 2 if isfinite(found.lowest) else found.highest
    return found.lowest if isfinite(found.lowest) else 0


cdef GradientRange gradient_range(
    const double* beta, const double* gradient, const double* lower, const double* upper,
    Size first, Size last,
) noexcept nogil:
    cdef vec[double] zero = splat(<double>0), one = splat(<double>1), sums = zero, counts = zero
    cdef vec[double] none = splat(<double>-INFINITY), high = none, low = none, b, g, rises, falls
    cdef Size i = first, used
    while i < last:
        used = min(lanes(&beta[0]), last - i)
        b = load_first(&beta[i], used)
        g = load_first(&gradient[i], used)
        rises = select(b < load_first(&upper[i], used), one, zero)
        falls = select(b > load_first(&lower[i], used), one, zero)
        high = larger(select(rises > zero, g, none), high)
        low = larger(select(falls > zero, -g, none), low)
        sums = sums + rises * falls * g
        counts = counts + rises * falls
        i += used
    return GradientRange(greatest(high), -greatest(low), lane_sum(sums) / lane_sum(counts))
