# The small pairs of classes at one C after another. A pair keeps its kernel values throughout, and
# each C starts from the last one's solution, as solvers/kernel/path.py explains.
#
# Uses kernel/small_dual.pxi: clock_seconds, Progress, SmallRules.
# Uses kernel/small_svc.pxi: SmallSvc.
# Uses kernel/pairs.pxi: ClassPairs.

from libcpp.atomic cimport atomic


@cython.final
cdef class PathBatch:
    """`results` has like `ClassPairs`, one for each of the rising `Cs`; `solvers` one a thread.

    A pair's path ends at the first C that is left unfinished.
    """

    cdef list results, solvers
    cdef vector[void*] result_of, solver_of  # the same, for use without the GIL
    cdef vector[double] Cs
    cdef Size count
    cdef double pause_at
    cdef atomic[Size] next_pair

    def __init__(self, list results, Cs, list solvers):
        cdef ClassPairs pairs
        cdef SmallSvc solver
        self.results, self.Cs, self.solvers = results, Cs, solvers
        self.next_pair.store(0)
        for pairs in results:
            self.result_of.push_back(<void*>pairs)
            self.count = pairs.count
        for solver in solvers:
            self.solver_of.push_back(<void*>solver)
            solver.deadline = INFINITY

    def run(self, double seconds):
        """Begins pairs for so many seconds. Returns whether any are left."""
        cdef Size threads = self.solver_of.size()
        self.pause_at = clock_seconds() + seconds
        with nogil:
            parallel_for(threads, threads, PathBatch.take_pairs, self)
        return self.next_pair.load() < self.count

    cdef void take_pairs(self, Part part) noexcept nogil:
        cdef Size pair
        while True:
            pair = self.next_pair.fetch_add(1)
            if pair >= self.count:
                return
            self.follow(<SmallSvc>self.solver_of[part.index], <ClassPairs>self.result_of[0], pair)
            if clock_seconds() > self.pause_at:
                return

    cdef void follow(self, SmallSvc solver, ClassPairs pairs, Size pair) noexcept nogil:
        cdef Size i, place, count = pairs.size(pair)
        if count > solver.exact.most or not pairs.is_untried(pair):
            return
        solver.problem.count = count
        pairs.list_rows(pair, solver.problem.rows, solver.signs)
        for i in range(count):
            solver.weights[i] = pairs.weights[solver.problem.rows[i]]
        cdef Progress progress = solver.fit(self.Cs[0])
        cdef double carried = 0
        for place in range(<Size>self.Cs.size()):
            if place:
                progress = raise_cost(solver, self.Cs[place], &carried)
            if not keep_result(solver, progress, <ClassPairs>self.result_of[place], pair):
                return


cdef bint keep_result(
    SmallSvc solver, Progress progress, ClassPairs pairs, Size pair
) noexcept nogil:
    """Returns whether the pair is solved."""
    cdef double objective = solver.objective(), gap = solver.gap()
    if not isfinite(objective + gap):
        pairs.report(pair, 0, 0, 2, 0, UNFINISHED)
        return False
    pairs.store_beta(pair, solver.problem.beta)
    pairs.report(pair, solver.bias(), objective, gap, solver.iterations,
                 SOLVED if progress == SOLVED else UNFINISHED)
    return progress == SOLVED


cdef Progress raise_cost(SmallSvc solver, double C, double* carried) noexcept nogil:
    """`carried` is the ‖β‖ that the gradient's rounding error is in proportion to."""
    cdef double factor = stretch(solver, C)
    carried[0] = factor * max(carried[0], solver.norm())
    cdef SmallRules* rules = &solver.rules
    cdef double worst = rules.error_bound * rules.float32_rounding * carried[0]
    if solver.single and worst > (1 - rules.lowest_goal) * rules.tol:  # each C would need a check
        solver.single = False
        solver.exact.aim_at(solver.problem)
        renew_gradient(solver, carried)
    cdef Progress progress = solver.solve(rules.tol)
    cdef double unit = rules.float32_rounding if solver.single else rules.float64_rounding
    worst = rules.error_bound * unit * carried[0]
    if progress == SOLVED and carried[0] > 2 * solver.norm() and (
        solver.violation + worst > rules.tol
    ):
        renew_gradient(solver, carried)
        return solver.solve(rules.tol)
    return progress


cdef double stretch(SmallSvc solver, double C) noexcept nogil:
    """Moves the bounds to C, and β with them if any of it is bounded. Returns β's factor."""
    cdef Variables at = solver.problem
    cdef double* shares = solver.array(10)  # of the bounds, so that β meets them exactly
    cdef double factor = C / solver.C
    cdef bint is_bounded = False
    cdef Size i
    for i in range(at.count):
        shares[i] = at.beta[i] / (at.lower[i] + at.upper[i])
        is_bounded |= shares[i] == 1
    solver.C = C
    solver.hold_out(-1)
    if not is_bounded:
        return 1
    for i in range(at.count):
        at.beta[i] = shares[i] * (at.lower[i] + at.upper[i])
        at.gradient[i] = solver.signs[i] - factor * (solver.signs[i] - at.gradient[i])
    return factor


cdef void renew_gradient(SmallSvc solver, double* carried) noexcept nogil:
    cdef Variables at = solver.problem
    cdef double* beta = solver.array(10)
    memcpy(beta, at.beta, 8 * at.count)
    fill(at.beta, at.count, 0)
    memcpy(at.gradient, solver.signs, 8 * at.count)
    solver.move_to(beta)
    carried[0] = solver.norm()
