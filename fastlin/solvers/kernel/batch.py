"""Solves the small pairs of classes in compiled code, many to a call.

This file sizes the batch and reports on it; the work is in `_native/loops/kernel/batch.pxi`. Pairs
that are too large, or that plain SMO does not finish, are left for `DualSolver`.
"""

from math import inf

from fastlin._native import loops
from fastlin.data.kernel_costs import CALL_EFFORT
from fastlin.data.kernels import ERROR_BOUND, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel import smo
from fastlin.solvers.kernel.decomposition import open_rounds
from fastlin.solvers.kernel.held_out import CALIBRATION_TOL
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import kernel as tuning

CALL_SECONDS = 0.03  # between checks for Ctrl-C


class Batch:
    """For C-SVC with bounds of C × the pairs' weights."""

    def __init__(
        self,
        matrix: KernelMatrix,
        pairs: loops.ClassPairs,
        C: float,
        cache_bytes: float,
        threads: int,
    ) -> None:
        self.matrix = matrix
        self.pairs = pairs
        self.C = C
        is_linear = matrix.kind == loops.KernelKind.LINEAR
        # Plain SMO is not the best method for these, so another starts afresh if it takes long.
        self.restarts = is_linear or C == inf
        rounding = tuning.LINEAR_FLOAT32_ROUNDING if is_linear else tuning.FLOAT32_ROUNDING
        self.suits_float32 = matrix.rounding[True] < rounding and C < inf
        is_cheap = not matrix.compress and matrix.entry_cost < tuning.LINEAR_CACHED_COST
        goes_through_w = is_linear and is_cheap
        most = min(tuning.CACHE_RESIDENT, (tuning.BATCH_WORK / matrix.entry_cost) ** 0.5)
        most = tuning.LINEAR_BATCH_ROWS if goes_through_w else most
        self.count, self.largest, entries = pairs.sizes_up_to(int(most))
        work = entries * matrix.entry_cost + self.count * tuning.LEAST_PAIR_WORK
        self.workers = max(1, min(threads, self.count, int(work / tuning.BATCH_WORK_PER_THREAD)))
        self.threads_each = threads // self.workers if work > tuning.SHARED_PAIR * self.count else 1
        is_given = matrix.kind == loops.KernelKind.PRECOMPUTED
        needs_cache = self.largest > tuning.WHOLE_PROBLEM and not (goes_through_w or is_given)
        self.cache_bytes = cache_bytes / self.workers if needs_cache else 0.0

    def solve(
        self, tol: float, monitor: Monitor, folds: Array | None, sigmoids: Array | None
    ) -> None:
        """With `folds`, one for each row of X, it also calibrates: `sigmoids` is pairs × 2."""
        rules = self._rules(tol, monitor.max_iter)
        solvers = [self._solver(rules) for _ in range(self.workers if self.count else 0)]
        batch = loops.PairBatch(self.pairs, solvers, self.C, folds, sigmoids)
        while batch.done < self.pairs.count:
            monitor.adopt(batch.run(CALL_SECONDS, *monitor.clock()))

    def _solver(self, rules: dict[str, float]) -> loops.SmallSvc:
        matrix, rows, cache_bytes = self.matrix, self.largest, self.cache_bytes
        quick = None
        if rows > tuning.FLOAT64_ROWS and self.suits_float32:
            quick = open_rounds(matrix, rows, True, cache_bytes / 3, self.threads_each)
            cache_bytes *= 2 / 3  # as many rows again, in float64
        exact = open_rounds(matrix, rows, False, cache_bytes, self.threads_each)
        return loops.SmallSvc(quick, exact, rules)

    def _rules(self, tol: float, max_iter: int | None) -> dict[str, float]:
        """Those of `Smo`, and how many cycles a pair gets before it is left unfinished."""
        return {
            "tol": tol,
            "fold_tol": max(tol, CALIBRATION_TOL),
            "max_iter": inf if max_iter is None else max_iter,
            "effort": self._trial_effort() if self.restarts else CALL_EFFORT,
            "restarts": self.restarts,
            "conjugates": self.restarts and self.C < inf,  # other kernels hardly zigzag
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

    def _trial_effort(self) -> float:
        row_cost = tuning.TRIAL_ROW_COST * self.matrix.entry_cost
        return min(tuning.LEAST_TRIAL + row_cost * self.largest, CALL_EFFORT)
