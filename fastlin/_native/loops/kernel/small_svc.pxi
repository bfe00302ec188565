# A small C-SVC from start to finish, without Python: SMO's rounds, the check of float32 in float64,
# and the held-out scores for calibration. A problem that needs more (a ray search, the linear
# solvers, an error message, or just more time) is left UNFINISHED.
#
# Uses kernel/smo.pxi: gradient_range, GradientRange, multiplier, SmoRounds, subtract_sources,
#     Variables.
# Uses kernel/platt.pxi: platt_sigmoid, Sigmoid.

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cpdef enum Progress:
    UNTRIED
    UNFINISHED
    SOLVED
    OUT_OF_ITERATIONS
    OUT_OF_TIME


# Explained where they are set, in solvers/kernel/batch.py.
cdef struct SmallRules:
    double tol, fold_tol, max_iter, effort
    bint restarts, conjugates
    Size float64_rows
    double float32_rounding, float64_rounding, error_bound, objective_error
    double usual_goal, lowest_goal
    Size updates_per_iteration, least_updates_per_iteration


ctypedef (Size, double, double, double) Milestone  # iteration, clock, objective, violation


cdef inline double clock_seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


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


@cython.final
cdef class SmallSvc:
    """One thread's solver. `exact` works in float64; `quick`, which may be None, in float32.

    The caller fills in `problem`'s count and rows, `signs`, `weights` and, to calibrate, `folds`.
    """

    cdef SmoRounds quick, exact
    cdef SmallRules rules
    cdef Scratch arrays
    cdef Variables problem
    cdef Variables doubtful  # those whose gradient is being recomputed; only rows and gradient
    cdef double* signs
    cdef double* weights
    cdef int64_t* folds
    cdef bint single, keeps_history
    cdef double C, deadline, effort_left, violation, error
    cdef Size iterations, updates  # the latter since the last iteration
    cdef double last_violation
    cdef vector[Milestone] history

    def __init__(self, SmoRounds quick, SmoRounds exact, SmallRules rules):
        self.quick = quick
        self.exact = exact
        self.rules = rules
        cdef SmoRounds smo
        for smo in (exact,) if quick is None else (exact, quick):
            smo.reserve_panels()
            smo.conjugates = rules.conjugates
        self.arrays = scratch(14, 8 * exact.most)
        self.problem = Variables(0, <int64_t*>self.array(0), self.array(1), self.array(2),
                                 self.array(3), self.array(4))
        self.doubtful = Variables(0, <int64_t*>self.array(5), NULL, self.array(6), NULL, NULL)
        self.signs = self.array(7)
        self.weights = self.array(8)
        self.folds = <int64_t*>self.array(9)

    cdef inline double* array(self, Size slot) noexcept nogil:
        return <double*>self.arrays.at(slot)

    cdef Progress fit(self, double C) noexcept nogil:
        cdef Size count = self.problem.count
        self.C = C
        self.hold_out(-1)
        fill(self.problem.beta, count, 0)
        memcpy(self.problem.gradient, self.signs, 8 * count)
        self.single = self.quick is not None and count > self.rules.float64_rows
        if self.single:
            self.quick.aim_at(self.problem)
        else:
            self.exact.aim_at(self.problem)
        return self.solve(self.rules.tol)

    cdef double objective(self) noexcept nogil:
        """D = ½ β·(y + g)."""
        cdef Variables at = self.problem
        return (dot(at.beta, self.signs, at.count) + dot(at.beta, at.gradient, at.count)) / 2

    cdef double bias(self) noexcept nogil:
        return multiplier(self.survey())

    cdef Progress calibrate(self, Sigmoid* fitted) noexcept nogil:
        """As solvers/kernel/held_out.py, then Platt scaling. This uses up the solution."""
        cdef Variables at = self.problem
        cdef double* beta = self.array(10)
        cdef double* gradient = self.array(11)
        cdef double* start = self.array(12)
        cdef double* scores = self.array(13)
        cdef double shift = self.bias()
        cdef Size i, fold, folds = 0, positives = 0
        self.keeps_history = False
        for i in range(at.count):
            beta[i], gradient[i] = at.beta[i], at.gradient[i]
            scores[i] = self.signs[i] - gradient[i] + shift
            folds = max(folds, self.folds[i] + 1)
            positives += self.signs[i] > 0
        for fold in range(folds if min(positives, at.count - positives) >= folds else 0):
            self.hold_out(fold)
            for i in range(at.count):
                at.beta[i], at.gradient[i] = beta[i], gradient[i]
                start[i] = 0 if self.folds[i] == fold else beta[i]
            balance(start, at.lower, at.upper, at.count)
            if self.single:
                self.quick.move_to(start)
            else:
                self.exact.move_to(start)
            if self.solve(self.rules.fold_tol) == UNFINISHED:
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

    cdef Progress solve(self, double tol) noexcept nogil:
        cdef Progress reached
        self.effort_left = self.rules.effort
        self.iterations = self.updates = 0
        self.last_violation = INFINITY
        if self.single:
            reached = self.descend(self.quick, tol)
            if reached == SOLVED and not self.confirm(tol):
                self.recompute(INFINITY, True)
                self.exact.aim_at(self.problem)
                reached = self.descend(self.exact, tol)
        else:
            reached = self.descend(self.exact, tol)
        if not isfinite(self.objective()):
            return UNFINISHED
        if reached == SOLVED:
            return SOLVED if self.violation + self.error <= tol else UNFINISHED
        if self.violation + self.rules.error_bound * self.error <= tol:
            return SOLVED
        return UNFINISHED if reached == OUT_OF_ITERATIONS and self.rules.restarts else reached

    cdef Progress descend(self, SmoRounds smo, double tol) noexcept nogil:
        """SOLVED means only that this precision can do no more."""
        cdef SmallRules* rules = &self.rules
        cdef double goal
        smo.refresh_all_masks()
        smo.updates = 0
        while True:
            smo.choose_members()
            self.violation = max(smo.violation, 0.0)
            self.error = self.rounding_error(smo.kernel.single)
            if smo.updates:
                self.count_iteration(smo.updates)
            goal = tol - rules.error_bound * self.error  # low enough to need no check
            if not self.error or goal < rules.lowest_goal * tol:
                goal = max(rules.usual_goal * tol, self.error)
            if not self.violation > goal:
                return SOLVED
            if self.iterations >= rules.max_iter:
                return OUT_OF_ITERATIONS
            if clock_seconds() > self.deadline:
                return OUT_OF_TIME
            if self.effort_left <= 0:
                return UNFINISHED
            smo.updates = 0
            self.effort_left -= smo.do_round(goal, self.effort_left)
            if not smo.updates:
                return SOLVED

    cdef void count_iteration(self, Size updates) noexcept nogil:
        cdef Size most = max(self.rules.updates_per_iteration * self.problem.count,
                             self.rules.least_updates_per_iteration)
        self.updates += updates
        if self.violation <= self.last_violation / 2 or self.updates >= most:
            self.iterations += 1
            self.updates = 0
            self.last_violation = self.violation
            if self.keeps_history and self.history.size() < self.history.capacity():
                self.history.push_back(
                    (self.iterations, clock_seconds(), self.objective(), self.violation)
                )

    cdef bint confirm(self, double tol) noexcept nogil:
        """Whether float32's result holds. The gradient is made exact where it could mislead."""
        cdef double worst = self.rules.error_bound * self.error
        cdef bint inexact = self.error * self.norm() > (
            self.rules.objective_error * fabs(self.objective())
        )
        if self.violation + worst <= tol and not inexact:
            return True
        self.recompute(2 * worst, inexact)
        cdef GradientRange found = self.survey()
        self.violation = max(found.highest - found.lowest, 0.0)
        self.error = self.rounding_error(False)
        return self.violation + self.error <= tol

    cdef void recompute(self, double reach, bint all_support) noexcept nogil:
        """The gradient in float64, for the variables within `reach` of violating optimality."""
        cdef Variables at = self.problem
        cdef GradientRange found = self.survey()
        cdef int64_t* places = <int64_t*>self.array(12)  # a fold's start is not needed any more
        cdef double* beta = <double*>self.exact.work.g
        cdef Size i, count = 0, sources = 0
        for i in range(at.count):
            if (
                (all_support and at.beta[i] != 0) or reach == INFINITY
                or (at.beta[i] < at.upper[i] and at.gradient[i] >= found.lowest - reach)
                or (at.beta[i] > at.lower[i] and at.gradient[i] <= found.highest + reach)
            ):
                places[count] = i
                self.doubtful.rows[count] = at.rows[i]
                self.doubtful.gradient[count] = self.signs[i]
                count += 1
        if not count:
            return
        self.doubtful.count = count
        self.exact.aim_at(self.doubtful)
        for i in range(at.count):
            if at.beta[i] != 0:
                self.exact.source_rows[sources] = at.rows[i]
                self.exact.to_cache[sources] = NULL
                beta[sources] = at.beta[i]
                sources += 1
            if sources == min(self.exact.most, self.exact.whole_size) or i == at.count - 1:
                subtract_sources(self.exact, beta, sources)
                sources = 0
        for i in range(count):
            at.gradient[places[i]] = self.doubtful.gradient[i]

    cdef GradientRange survey(self) noexcept nogil:
        cdef Variables at = self.problem
        return gradient_range(at.beta, at.gradient, at.lower, at.upper, 0, at.count)

    cdef inline double norm(self) noexcept nogil:
        return sqrt(dot(self.problem.beta, self.problem.beta, self.problem.count))

    cdef inline double rounding_error(self, bint single) noexcept nogil:
        """The usual size of the error in an entry of the gradient."""
        cdef double unit = self.rules.float32_rounding if single else self.rules.float64_rounding
        return unit * self.norm()
