# The few figures about the data by which a kernel is scaled, centred and given a precision.
#
# Uses only core/basics.pxi.

def total_spread(const double[::1] mean, const double[::1] variance):
    """Over the columns: Σ variance, Σ mean², and Σ (mean − the mean of all entries)²."""
    cdef Size j, n = mean.shape[0]
    cdef double overall = sum_of(&mean[0], n) / n, between = 0
    for j in range(n):
        between += (mean[j] - overall) * (mean[j] - overall)
    return sum_of(&variance[0], n), dot(&mean[0], &mean[0], n), between
