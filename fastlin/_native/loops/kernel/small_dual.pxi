# A small dual problem from start to finish, without Python: SMO's rounds, and the check of float32
# in float64. A problem that needs more (a ray search, the linear solvers, an error message, or just
# more time) is left UNFINISHED.
#
# Uses kernel/violation.pxi: gradient_range, GradientRange.
# Uses kernel/smo.pxi: SmoRounds, Variables, variables_of.
# Uses kernel/smo_values.pxi: subtract_sources.

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef enum:
    MOST_MILESTONES = 256  # more halvings than lie between any violation and its rounding error


cpdef enum Progress:
    UNTRIED
    UNFINISHED
    SOLVED
    OUT_OF_ITERATIONS
    OUT_OF_TIME


# Explained where they are set, in solvers/kernel/small.py.
cdef struct SmallRules:
    double tol, max_iter, effort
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


cdef class SmallDual:
    """One thread's solver. `exact` works in float64; `quick`, which may be None, in float32."""

    cdef SmoRounds quick, exact
    cdef SmallRules rules
    cdef Variables problem
    cdef const double* linear
    cdef Variables doubtful  # those whose gradient is being recomputed; only rows and gradient
    cdef Scratch doubtful_arrays  # those two, and their places in the problem
    cdef bint single, keeps_history
    cdef double deadline, effort_left, violation, error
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
        cdef Scratch arrays = scratch(3, 8 * exact.most)
        self.doubtful_arrays = arrays
        self.doubtful = Variables(0, <int64_t*>arrays.at(0), NULL, <double*>arrays.at(1), NULL,
                                  NULL, -1, False)

    def run(self, problem, double[::1] beta, double[::1] gradient, double elapsed, double limit):
        """Solves a `DualProblem` into `beta` and `gradient`, until `elapsed` has risen to `limit`.

        Returns the progress, and the lines of the history, of which the last is the result.
        """
        cdef const double[::1] linear = problem.linear, start = problem.start
        cdef double began = clock_seconds() - elapsed
        cdef Progress progress
        self.problem = variables_of(problem, beta, gradient, self.exact.most)
        self.linear = &linear[0]
        self.deadline = began + limit
        self.keep_history()
        with nogil:
            self.begin_at_zero()
            self.move_to(&start[0])
            progress = self.solve(self.rules.tol)
        result = self.iterations, clock_seconds() - began, self.objective(), self.gap()
        return progress, [*self.history_since(began), result]

    cdef void keep_history(self) except *:
        self.keeps_history = True
        self.history.clear()
        self.history.reserve(MOST_MILESTONES)

    cdef list history_since(self, double began):
        cdef Milestone line
        return [(line[0], line[1] - began, line[2], line[3]) for line in self.history]

    cdef void begin_at_zero(self) noexcept nogil:
        cdef Size count = self.problem.count
        fill(self.problem.beta, count, 0)
        memcpy(self.problem.gradient, self.linear, 8 * count)
        self.single = self.quick is not None and count > self.rules.float64_rows
        self.take_up()

    cdef void take_up(self) noexcept nogil:
        if self.single:
            self.quick.aim_at(self.problem)
        else:
            self.exact.aim_at(self.problem)

    cdef void move_to(self, const double* beta) noexcept nogil:
        if self.single:
            self.quick.move_to(beta)
        else:
            self.exact.move_to(beta)

    cdef double objective(self) noexcept nogil:
        """D = ½ β·(p + g)."""
        cdef Variables at = self.problem
        cdef double* linear = <double*>self.linear
        return (dot(at.beta, linear, at.count) + dot(at.beta, at.gradient, at.count)) / 2

    cdef inline double gap(self) noexcept nogil:
        return max(self.violation, self.error)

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
        cdef GradientRange first = self.survey(0), second = self.survey(1)
        self.violation = max(first.highest - first.lowest, second.highest - second.lowest, 0.0)
        self.error = self.rounding_error(False)
        return self.violation + self.error <= tol

    cdef void recompute(self, double reach, bint all_support) noexcept nogil:
        """The gradient in float64, for the variables within `reach` of violating optimality."""
        cdef Variables at = self.problem
        cdef GradientRange found = self.survey(0)
        cdef int64_t* places = <int64_t*>self.doubtful_arrays.at(2)
        cdef double* beta = <double*>self.exact.work.g
        cdef Size i, count = 0, sources = 0
        for i in range(at.count):
            if i == at.split:
                found = self.survey(1)
            if (
                (all_support and at.beta[i] != 0) or reach == INFINITY
                or (at.beta[i] < at.upper[i] and at.gradient[i] >= found.lowest - reach)
                or (at.beta[i] > at.lower[i] and at.gradient[i] <= found.highest + reach)
            ):
                places[count] = i
                self.doubtful.rows[count] = at.rows[i]
                self.doubtful.gradient[count] = self.linear[i]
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

    cdef GradientRange survey(self, Size group) noexcept nogil:
        """With one group, the second is empty."""
        cdef Variables at = self.problem
        cdef Size split = at.count if at.split < 0 else at.split
        return gradient_range(at.beta, at.gradient, at.lower, at.upper, split if group else 0,
                              at.count if group else split)

    cdef inline double norm(self) noexcept nogil:
        return sqrt(dot(self.problem.beta, self.problem.beta, self.problem.count))

    cdef inline double rounding_error(self, bint single) noexcept nogil:
        """As `Smo._rounding_error`."""
        cdef double unit = self.rules.float32_rounding if single else self.rules.float64_rounding
        return unit * (self.norm() + fabs(sum_of(self.problem.beta, self.problem.count)))
