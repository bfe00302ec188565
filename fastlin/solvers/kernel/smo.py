"""Sequential minimal optimisation (Platt 1998), for any dual problem.

The rounds are compiled, and described in `_native/loops/kernel/smo.pxi`. This file decides when to
shrink, keeps the budgets, and confirms in float64 what float32 has found.
"""

import numpy as np

from fastlin.data.kernels import ERROR_BOUND, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.decomposition import Decomposition
from fastlin.solvers.kernel.dual import DualProblem, Iterate
from fastlin.solvers.kernel.formulations import CSvc, margins
from fastlin.solvers.kernel.neighbourhoods import neighbourhoods
from fastlin.solvers.kernel.shrinking import (
    FINAL_STAGE,
    Stage,
    active_set,
    next_stage,
    shrunk_tolerance,
)
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome, Stop
from fastlin.solvers.tuning import kernel as tuning

# An iteration ends when the violation has halved, or after this many pair updates a variable.
UPDATES_PER_ITERATION = 100
LEAST_UPDATES_PER_ITERATION = 100_000
DEFAULT_MAX_ITER = 1000
HARD_MARGIN_MAX_ITER = 100
OBJECTIVE_ERROR = 2e-5  # the most, relative, that float32 may leave in D
HARD_MARGIN_ERROR = 0.1  # rounding error in the margins at which they no longer separate


class Smo:
    """Improves `point` in place. Given new bounds and a new start, it can solve again."""

    def __init__(
        self, matrix: KernelMatrix, point: Iterate, cache_bytes: float, threads: int
    ) -> None:
        self.matrix = matrix
        self.point = point
        self.cache_bytes = cache_bytes
        self.threads = threads
        self.hard_margin = isinstance(point.problem, CSvc) and point.problem.has_hard_margin
        single = (
            matrix.rounding[True] < tuning.FLOAT32_ROUNDING
            and len(point.beta) > tuning.WHOLE_PROBLEM
            and not self.hard_margin
        )
        self.whole = Decomposition(matrix, point, single, cache_bytes, threads)
        self.updates = 0
        self._is_dividing = False

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        """Goes from the problem's start until the violation, with its rounding, is within `tol`."""
        point = self.point
        self.monitor = monitor
        self.single = self.whole.single
        self.stop = monitor.halt()
        self._last_iteration = np.inf, self.updates  # its violation, and the updates until then
        self._total = abs(float(point.problem.start.sum()))
        self._set_aside = 0.0  # ‖β‖² of the variables that shrinking has left out
        self._rounding = dict(self.matrix.rounding)
        self._is_measured = False
        self.objective = point.objective() if self._move_to_start() else np.nan
        self._descend(self.whole, tol, self.cache_bytes)
        if self.single and self.stop in (None, Stop.PRECISION):
            self._confirm_in_float64(tol)
        return self._outcome(tol)

    def recompute(self, places: Array) -> None:
        """Makes the gradient of some variables exact; they rise, and include their twins."""
        point = self.point
        sums = self._kernel_sums(point.problem, point.beta, point.problem, places, single=False)
        if self.stop is not Stop.MAX_TIME:
            point.gradient[places] = point.problem.linear[places] - sums

    def _outcome(self, tol: float) -> Outcome:
        point, monitor = self.point, self.monitor
        violation = point.violation()
        error = self._rounding_error(point)
        objective = point.objective()
        stop = None if violation + error <= tol else self.stop or Stop.PRECISION
        if self.stop is Stop.MAX_TIME:  # some of the gradient may be out of date
            objective = self.objective
            stop = self.stop
        gave_up = stop not in (None, Stop.MAX_TIME) and monitor.max_iter is None
        if self.hard_margin and gave_up and not margins(point).min() > ERROR_BOUND * error:
            raise InseparableError  # a margin within its own rounding error separates nothing
        monitor.record(objective, violation)
        return Outcome(objective, max(violation, error), monitor.iterations, stop)

    def _move_to_start(self) -> bool:
        """Returns whether there was time to bring the gradient up to date."""
        point, problem, start = self.point, self.point.problem, self.point.problem.start
        moved = (start != point.beta).nonzero()[0]
        if not len(moved) or self.whole.assign(moved, start[moved], self.monitor, opens=True):
            return True
        every = np.arange(len(start))
        point.gradient -= self._kernel_sums(
            problem, start - point.beta, problem, every, self.single
        )
        point.beta[:] = start
        return self.stop is not Stop.MAX_TIME

    def _kernel_sums(
        self, source: DualProblem, beta: Array, target: DualProblem, places: Array, single: bool
    ) -> Array:
        """Σ β K(source's row, target's row), for the target's variables at `places`.

        Running out of time ends the solve, and leaves these unfinished.
        """
        beta, rows = source.by_row(beta), source.rows
        targets = target.rows[places[: np.searchsorted(places, target.distinct)]]
        used = np.flatnonzero(beta)
        out_of_time = self.monitor.out_of_time
        sums = self.matrix.sums(rows[used], beta[used], targets, single, self.threads, out_of_time)
        if out_of_time():
            self.stop = Stop.MAX_TIME
        return target.by_variable(sums)

    def _rounding_error(self, point: Iterate) -> float:
        """The usual size of the error in an entry of the gradient, which grows with ‖β‖.

        The part that all of a row's kernel values have in common grows with Σβ.
        """
        norm = (self._set_aside + float(point.beta.dot(point.beta))) ** 0.5
        return self._rounding[self.single] * (norm + self._total)

    def _measure_rounding(self, point: Iterate) -> None:
        """The stated error of float32 takes every kernel value to be as large as any, and so can be
        a hundred times too high. This takes instead the worst of a sample of the rows."""
        problem, beta = point.problem, point.beta
        is_whole, self._is_measured = point is self.point, True
        if problem.distinct < tuning.MEASURED_SHARE * tuning.MEASURED_ROWS or not beta.any():
            return
        norms = self.matrix.squared_norms[problem.rows[: problem.distinct]]
        farthest = np.argpartition(norms, -tuning.MEASURED_ROWS // 4)[-tuning.MEASURED_ROWS // 4 :]
        spread = np.arange(0, len(norms), len(norms) // tuning.MEASURED_ROWS)
        places = np.union1d(farthest, spread)
        exact = self._kernel_sums(problem, beta, problem, places, single=False)[: len(places)]
        if is_whole:  # the gradient also has the error of all its updates
            rounded = (problem.linear - point.gradient)[places]
        else:
            rounded = self._kernel_sums(problem, beta, problem, places, single=True)[: len(places)]
        worst = np.abs(rounded - exact).max() / (np.linalg.norm(beta) + self._total * is_whole)
        if self.stop is not Stop.MAX_TIME:
            self._rounding[True] = float(worst) / 3  # the usual size

    def _descend(
        self, level: Decomposition, tol: float, cache_bytes: float, stage: Stage = FINAL_STAGE
    ) -> None:
        """Solves the whole problem or a shrunk one, by rounds and by shrinking further."""
        point = level.point
        is_cold = not point.beta.any() and point.problem.distinct >= tuning.DIVIDED_WHOLE
        if is_cold or level is not self.whole:
            self._divide(level, tol, cache_bytes)
        violation = point.violation()
        while not self.stop:
            error = self._rounding_error(point)
            is_limited = ERROR_BOUND * error > tol and violation < tuning.MEASURED_NEAR * error
            if self.single and is_limited and not self._is_measured:
                self._measure_rounding(point)
                error = self._rounding_error(point)
            goal = self._goal(tol, error)
            if violation <= goal or (
                violation <= stage.violation and self.updates >= stage.updates
            ):
                break
            may_shrink = level.repays_shrinking(self.updates) and not self.hard_margin
            if may_shrink and (kept := active_set(point, violation)) is not None:
                self._solve_shrunk(level, kept, shrunk_tolerance(tol, violation), cache_bytes)
                violation = point.violation()
            else:
                violation = self._run_rounds(level, goal)
                self._count_iteration(violation, len(point.beta))

    def _divide(self, level: Decomposition, tol: float, cache_bytes: float) -> None:
        """Solves for one neighbourhood after another."""
        problem = level.point.problem
        # Where most rows stay in the cache, each is computed about once as it is.
        if self.hard_margin or self._is_dividing or 2 * level.cached_rows > problem.distinct:
            return
        self._is_dividing = True
        goal = max(tol, tuning.CLUSTER_REDUCTION * level.point.violation())
        for members in neighbourhoods(self.matrix, problem.rows[: problem.distinct], self.threads):
            if not self.stop:
                self._solve_shrunk(level, problem.by_variable(members), goal, cache_bytes)
        self._is_dividing = False

    def _solve_shrunk(
        self, level: Decomposition, kept: Array, tol: float, cache_bytes: float
    ) -> None:
        """Solves for the kept variables alone, then updates the gradient of the rest."""
        point, places = level.point, np.flatnonzero(kept)
        part = point.restricted(places)
        cache_bytes -= level.suspend()
        set_aside_before = self._set_aside
        self._set_aside += float(point.beta @ (point.beta * ~kept))
        smaller = Decomposition(self.matrix, part, self.single, cache_bytes, self.threads)
        cost = (
            len(places)
            * (len(kept) - len(places))
            * level.entry_cost
            / (1 + 3 * part.problem.has_twins)
        )
        self._descend(smaller, tol, cache_bytes, next_stage(part.violation(), cost, self.updates))
        smaller.close()
        self._set_aside = set_aside_before
        change = part.beta - point.beta[places]
        moved = change != 0
        if level.assign(places[moved], part.beta[moved], self.monitor, opens=self._is_dividing):
            return
        point.beta[places] = part.beta
        point.gradient[places] = part.gradient
        rest = np.flatnonzero(~kept)
        point.gradient[rest] -= self._kernel_sums(
            part.problem, change, point.problem, rest, level.single
        )

    def _run_rounds(self, level: Decomposition, goal: float) -> float:
        """Returns the violation."""
        point, monitor = level.point, self.monitor
        beta, gradient = point.beta.copy(), point.gradient.copy()
        iterations_left = (monitor.max_iter or np.inf) - monitor.iterations
        violation, updates = level.run(goal, one_round=iterations_left < tuning.LAST_ITERATIONS)
        self.updates += updates
        # D is quadratic, so ΔD = Δβ · the mean of the gradients at both ends.
        self.objective += float((point.beta - beta).dot(point.gradient + gradient)) / 2
        if self.hard_margin and not abs(self.objective) < 1e150:
            raise InseparableError
        if not abs(self.objective) < np.inf:
            raise ValueError("Kernel values overflow. Rescale X, or lower gamma or degree.")
        if violation > goal and not updates:
            self.stop = Stop.PRECISION
        elif violation > goal and self.hard_margin:
            self._search_along_ray()
            return point.violation()
        return violation

    def _count_iteration(self, violation: float, variables: int) -> None:
        last_violation, last_updates = self._last_iteration
        most_updates = max(UPDATES_PER_ITERATION * variables, LEAST_UPDATES_PER_ITERATION)
        if violation <= last_violation / 2 or self.updates - last_updates >= most_updates:
            self._last_iteration = violation, self.updates
            self.monitor.iterations += 1
            self.monitor.record(self.objective, violation)
        max_iter = HARD_MARGIN_MAX_ITER if self.hard_margin else DEFAULT_MAX_ITER
        self.stop = self.stop or self.monitor.halt(max_iter)

    def _search_along_ray(self) -> None:
        """With no upper bounds tβ is feasible, and D(tβ) is largest at t = p·β / βᵀKβ.

        On inseparable classes β then grows geometrically, which soon exposes the unbounded dual.
        """
        point, linear = self.point, self.point.problem.linear
        kernel_sums = linear - point.gradient
        quadratic = point.beta @ kernel_sums
        if quadratic <= 0:
            raise InseparableError
        scale = (point.beta @ linear) / quadratic
        if self._rounding_error(point) * scale > HARD_MARGIN_ERROR:
            raise InseparableError
        if scale > tuning.LEAST_RAY_SCALE:
            point.beta *= scale
            point.gradient[:] = linear - kernel_sums * scale
            self.objective = point.objective()

    def _confirm_in_float64(self, tol: float) -> None:
        """Recomputes the gradient where float32 could have misled, and if need be goes on there.

        What that changes is so small that float32 serves for its effect on the other variables.
        """
        point, problem = self.point, self.point.problem
        if not self._is_measured and self._is_beyond_doubt(tol):
            return
        self._measure_rounding(point)
        if not self.stop:  # by the new measure, a little further in float32 may spare the check
            self._descend(self.whole, tol, self.cache_bytes)
        if self._is_beyond_doubt(tol):
            return
        violation, error = point.violation(), self._rounding_error(point)
        inexact_objective = self._has_inexact_objective()
        self.single = False
        self.stop = None
        reach = ERROR_BOUND * error + tuning.CHECKED_VIOLATIONS * violation
        exact = np.zeros(len(point.beta), bool)
        while not self.stop:
            support = problem.by_variable(problem.by_row(point.beta) != 0)
            doubtful = (point.slack() <= reach) | (inexact_objective & support)
            self.recompute(np.flatnonzero(doubtful & ~exact))
            exact |= doubtful
            error = self._rounding_error(point)
            if point.violation() <= max(tol - error, error):
                break
            self.whole.close()  # its cached float32 rows would spoil the exact entries
            self._solve_shrunk(self.whole, exact, tol, self.cache_bytes)

    def _is_beyond_doubt(self, tol: float) -> bool:
        worst = self.point.violation() + ERROR_BOUND * self._rounding_error(self.point)
        return worst <= tol and not self._has_inexact_objective()

    def _has_inexact_objective(self) -> bool:
        error = self._rounding_error(self.point) * float(np.linalg.norm(self.point.beta))
        return error > OBJECTIVE_ERROR * abs(self.objective)

    def _goal(self, tol: float, error: float) -> float:
        """Below the tolerance by the worst rounding error, if that spares a dear float64 check.

        It must be the same for a problem and its shrunk part, or each would wait for the other.
        """
        if error == 0:
            return tuning.USUAL_GOAL * tol
        spared = max(tol - ERROR_BOUND * error, error)
        check_cost = 2 * self.matrix.entry_cost * np.count_nonzero(self.point.beta) ** 2
        is_dear = not self.single or check_cost > tuning.UPDATE_COST * self.updates
        if is_dear and (spared > tuning.LOWEST_GOAL * tol or not self.single):
            return max(spared, tuning.LOWEST_GOAL * tol)
        return max(spared, tol - 2 * error)
