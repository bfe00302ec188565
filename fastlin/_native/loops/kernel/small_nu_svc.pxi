# A small ν-SVC, as solvers/kernel/margin.py solves it. A thin margin is left to that.
#
# Uses kernel/violation.pxi: multiplier.
# Uses kernel/smo.pxi: SmoRounds, Variables.
# Uses kernel/small_dual.pxi: Progress.
# Uses kernel/small_svc.pxi: SmallSvc.

@cython.final
cdef class SmallNuSvc(SmallSvc):
    """The rows come sorted by class."""

    cdef Scratch zeros
    cdef double nu, largest_value, resolved

    def __init__(self, SmoRounds quick, SmoRounds exact, rules):
        super().__init__(quick, exact, rules)
        self.nu = rules["nu"]
        self.largest_value = rules["largest_value"]
        self.resolved = rules["resolved"]
        self.zeros = scratch(1, 8 * exact.most)
        fill(<double*>self.zeros.at(0), exact.most, 0)

    cdef Progress fit(self, double _) noexcept nogil:
        cdef Size count = self.problem.count, split = 0
        cdef double* start = self.array(10)
        cdef double total = self.nu * sum_of(self.weights, count)
        while self.signs[split] == self.signs[0]:
            split += 1
        fill_up(start, self.signs, self.weights, split, total / 2)
        fill_up(start + split, self.signs + split, self.weights + split, count - split, total / 2)
        self.C = 1
        self.hold_out(-1)
        self.problem.split = split
        self.linear = <double*>self.zeros.at(0)
        self.begin_at_zero()
        self.move_to(start)
        return self.solve(self.rules.tol * min(total * self.largest_value, 1))

    cdef Progress finish(self, Progress progress) noexcept nogil:
        """Divides by the margin, and so becomes the C-SVC with the same solution."""
        cdef Variables at = self.problem
        cdef double first = multiplier(self.survey(0)), second = multiplier(self.survey(1))
        cdef double margin = self.signs[0] * (second - first) / 2
        cdef Size i
        if progress == UNFINISHED or (
            progress == SOLVED and not self.gap() < self.resolved * margin
        ):
            return UNFINISHED
        self.C = 1 / margin if margin > self.gap() else 1
        for i in range(at.count):
            at.beta[i] *= self.C
            at.gradient[i] = self.signs[i] + self.C * at.gradient[i]
        self.hold_out(-1)
        self.problem.split = -1
        self.linear = self.signs
        self.take_up()
        return progress


cdef void fill_up(
    double* beta, const double* signs, const double* weights, Size count, double total
) noexcept nogil:
    """As `filled` in solvers/kernel/formulations.py."""
    cdef double crumb = 1e-13 * total, left = total
    cdef Size i
    for i in range(count):
        beta[i] = signs[i] * (weights[i] if left >= weights[i] - crumb else left) * (left > crumb)
        left -= weights[i]
