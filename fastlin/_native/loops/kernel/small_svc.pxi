# A small C-SVC from start to finish, without Python, with the held-out scores for calibration.
#
# Uses kernel/violation.pxi: multiplier.
# Uses kernel/smo.pxi: SmoRounds, Variables.
# Uses kernel/small_dual.pxi: Progress, SmallDual.
# Uses kernel/platt.pxi: platt_sigmoid, Sigmoid.

def balanced(const double[::1] beta, const double[::1] lower, const double[::1] upper):
    """A copy with Σβ = 0."""
    result = np.array(beta)
    cdef double[::1] out = result
    balance(&out[0], &lower[0], &upper[0], out.shape[0])
    return result


cdef void balance(
    double* beta, const double* lower, const double* upper, Size count
) noexcept nogil:
    """Restores Σβ = 0 by scaling down the heavier class: its free β if they suffice, or all."""
    cdef double excess = sum_of(beta, count), size = 0, heavier = 0, free_part = 0
    cdef Size i
    for i in range(count):
        size += fabs(beta[i])
        if beta[i] * excess > 0:
            heavier += beta[i]
            free_part += beta[i] if lower[i] < beta[i] < upper[i] else 0
    if not fabs(excess) > 1e-12 * size:  # no cause to move a β off its bound
        return
    cdef bint free_suffice = fabs(free_part) >= fabs(excess)
    cdef double factor = 1 - min(excess / (free_part if free_suffice else heavier), 1.0)
    for i in range(count):
        if beta[i] * excess > 0 and (lower[i] < beta[i] < upper[i] or not free_suffice):
            beta[i] *= factor


cdef double deviation(double* values, Size count) noexcept nogil:
    cdef double mean = sum_of(values, count) / count, squares = 0
    cdef Size i
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    return sqrt(squares / count)


cdef class SmallSvc(SmallDual):
    """The caller fills in `problem`'s count and rows, `signs`, `weights` and, to calibrate,
    `folds`."""

    cdef Scratch arrays
    cdef double* signs
    cdef double* weights
    cdef int64_t* folds
    cdef double C, fold_tol, score_noise, squared_radius

    def __init__(self, SmoRounds quick, SmoRounds exact, rules):
        super().__init__(quick, exact, rules)
        self.fold_tol = rules["fold_tol"]
        self.score_noise = rules["score_noise"]
        self.squared_radius = rules["squared_radius"]
        self.arrays = scratch(12, 8 * exact.most)
        self.problem = Variables(0, <int64_t*>self.array(0), self.array(1), self.array(2),
                                 self.array(3), self.array(4), -1, False)
        self.linear = self.signs = self.array(5)
        self.weights = self.array(6)
        self.folds = <int64_t*>self.array(7)

    cdef inline double* array(self, Size slot) noexcept nogil:
        return <double*>self.arrays.at(slot)

    cdef Progress fit(self, double C) noexcept nogil:
        self.C = C
        self.hold_out(-1)
        self.begin_at_zero()
        return self.solve(self.rules.tol)

    cdef Progress finish(self, Progress progress) noexcept nogil:
        """Comes between reading the objective and reading the model."""
        return progress

    cdef double bias(self) noexcept nogil:
        return multiplier(self.survey(0))

    cdef Progress calibrate(self, Sigmoid* fitted) noexcept nogil:
        """As solvers/kernel/held_out.py, then Platt scaling. This uses up the solution."""
        cdef Variables at = self.problem
        cdef double* beta = self.array(8)
        cdef double* gradient = self.array(9)
        cdef double* start = self.array(10)
        cdef double* scores = self.array(11)
        cdef double shift = self.bias()
        cdef double noise = self.score_noise * min(self.norm() * self.squared_radius, 1)
        cdef Size i, fold, folds = 0, positives = 0
        self.keeps_history = False
        for i in range(at.count):
            beta[i], gradient[i] = at.beta[i], at.gradient[i]
            scores[i] = self.signs[i] - gradient[i] + shift
            folds = max(folds, self.folds[i] + 1)
            positives += self.signs[i] > 0
        if deviation(scores, at.count) < noise:
            fill(scores, at.count, 0)
            folds = 0
        for fold in range(folds if min(positives, at.count - positives) >= folds else 0):
            self.hold_out(fold)
            for i in range(at.count):
                at.beta[i], at.gradient[i] = beta[i], gradient[i]
                start[i] = 0 if self.folds[i] == fold else beta[i]
            balance(start, at.lower, at.upper, at.count)
            self.move_to(start)
            if self.solve(self.fold_tol) == UNFINISHED:
                return UNFINISHED
            shift = (sum_of(gradient, at.count) - sum_of(at.gradient, at.count)) / at.count
            for i in range(at.count):
                if self.folds[i] == fold:
                    scores[i] += gradient[i] - at.gradient[i] - shift
        fitted[0] = platt_sigmoid(scores, self.signs, self.weights, at.count)
        return SOLVED

    cdef void hold_out(self, Size fold) noexcept nogil:
        """Sets the bounds, which fix that fold's β at zero. With −1, no row is held out."""
        cdef Size i
        cdef double bound
        for i in range(self.problem.count):
            bound = self.signs[i] * self.C * self.weights[i]
            if fold >= 0 and self.folds[i] == fold:
                bound = 0
            self.problem.lower[i] = min(bound, 0.0)
            self.problem.upper[i] = max(bound, 0.0)
