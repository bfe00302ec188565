"""Small dual problems, solved wholly in compiled code, as a fit would be nearly all Python.

This file sizes the solvers; the work is in `_native/loops/kernel/small_dual.pxi`.
"""

from math import inf

from fastlin._native import loops
from fastlin.data.kernel_costs import CALL_EFFORT
from fastlin.data.kernels import ERROR_BOUND, KernelMatrix
from fastlin.solvers.kernel import smo
from fastlin.solvers.kernel.decomposition import open_rounds
from fastlin.solvers.kernel.dual import Iterate
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.tuning import kernel as tuning

UNFINISHED = int(loops.Progress.UNFINISHED)
STOPS: dict[int, Stop] = {
    loops.Progress.OUT_OF_ITERATIONS: Stop.MAX_ITER,
    loops.Progress.OUT_OF_TIME: Stop.MAX_TIME,
}


def descent_work(matrix: KernelMatrix) -> float:
    """About what dual descent takes for the linear kernel on wide, sparse rows."""
    epochs = tuning.DESCENT_WORK * max(matrix.squared_radius, 1)  # long rows need more of them
    return epochs + tuning.DESCENT_COLUMN_WORK * matrix.X.columns


class SmallPlan:
    """How small problems on this matrix are solved, and up to how many rows one is small."""

    def __init__(self, matrix: KernelMatrix, is_bounded: bool = True) -> None:
        self.matrix = matrix
        self.is_bounded = is_bounded
        is_linear = matrix.kind == loops.KernelKind.LINEAR
        # Plain SMO is not the best method for these, so another starts afresh if it takes long.
        self.restarts = is_linear or not is_bounded
        rounding = tuning.LINEAR_FLOAT32_ROUNDING if is_linear else tuning.FLOAT32_ROUNDING
        self.suits_float32 = matrix.rounding[True] < rounding and is_bounded
        is_cheap = not matrix.compress and matrix.entry_cost < tuning.LINEAR_CACHED_COST
        goes_through_w = is_linear and is_cheap
        work = min(tuning.BATCH_WORK, descent_work(matrix) if is_linear and matrix.wide else inf)
        most = min(tuning.CACHE_RESIDENT, (work / matrix.entry_cost) ** 0.5)
        self.most_rows = int(tuning.LINEAR_BATCH_ROWS if goes_through_w else most)
        self.caches = not (goes_through_w or matrix.kind == loops.KernelKind.PRECOMPUTED)

    def solve(
        self, point: Iterate, tol: float, monitor: Monitor, cache_bytes: float, threads: int
    ) -> Outcome | None:
        """Takes `point` from its problem's start to the optimum; or part of the way, and then
        returns None."""
        problem, rows = point.problem, point.problem.distinct
        threads = threads if rows**2 * self.matrix.entry_cost > tuning.SHARED_PAIR else 1
        rules = self.rules(rows, tol, monitor.max_iter, problem.split is None)
        solver = loops.SmallDual(*self.rounds(len(point.beta), rows, cache_bytes, threads), rules)
        progress, lines = solver.run(problem, point.beta, point.gradient, *monitor.clock())
        before = monitor.iterations
        if progress != UNFINISHED or not self.restarts:
            monitor.adopt([(before + line[0], *line[1:]) for line in lines])
        if progress == UNFINISHED:
            return None
        return Outcome(*lines[-1][2:], monitor.iterations, STOPS.get(progress))

    def rounds(
        self, variables: int, rows: int, cache_bytes: float, threads: int
    ) -> tuple[loops.SmoRounds | None, loops.SmoRounds]:
        """In float32, if that suits, and in float64."""
        if not self.caches or variables <= tuning.WHOLE_PROBLEM:
            cache_bytes = 0.0
        quick = None
        if variables > tuning.FLOAT64_ROWS and self.suits_float32:
            quick = open_rounds(self.matrix, variables, rows, True, cache_bytes / 3, threads)
            cache_bytes *= 2 / 3  # as many rows again, in float64
        return quick, open_rounds(self.matrix, variables, rows, False, cache_bytes, threads)

    def rules(
        self, rows: int, tol: float, max_iter: int | None, has_one_group: bool = True
    ) -> dict[str, float]:
        """Those of `Smo`, and how many cycles a problem gets before it is left unfinished."""
        trial = tuning.LEAST_TRIAL + tuning.TRIAL_ROW_COST * self.matrix.entry_cost * rows
        trial += descent_work(self.matrix) if self.matrix.wide else 0
        return {
            "tol": tol,
            "max_iter": inf if max_iter is None else max_iter,
            "effort": min(trial, CALL_EFFORT) if self.restarts else CALL_EFFORT,
            "restarts": self.restarts,
            # Other kernels than the linear one hardly zigzag.
            "conjugates": self.restarts and self.is_bounded and has_one_group,
            "float64_rows": tuning.FLOAT64_ROWS,
            "float32_rounding": self.matrix.rounding[True],
            "float64_rounding": self.matrix.rounding[False],
            "error_bound": ERROR_BOUND,
            "objective_error": smo.OBJECTIVE_ERROR,
            "usual_goal": tuning.USUAL_GOAL,
            "lowest_goal": tuning.LOWEST_GOAL,
            "updates_per_iteration": smo.UPDATES_PER_ITERATION,
            "least_updates_per_iteration": smo.LEAST_UPDATES_PER_ITERATION,
        }
