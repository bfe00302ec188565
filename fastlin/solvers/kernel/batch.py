"""Solves the small pairs of classes in compiled code, many to a call.

This file sizes the batch and reports on it; the work is in `_native/loops/kernel/batch.pxi`. Pairs
that are too large, or that plain SMO does not finish, are left for `DualSolver`.
"""

from math import inf

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.held_out import CALIBRATION_TOL, score_noise
from fastlin.solvers.kernel.margin import RESOLVED
from fastlin.solvers.kernel.small import SmallPlan
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import kernel as tuning

CALL_SECONDS = 0.03  # between checks for Ctrl-C


class Batch:
    """For C-SVC with bounds of C × the pairs' weights; or with `nu`, for ν-SVC."""

    def __init__(
        self,
        matrix: KernelMatrix,
        pairs: loops.ClassPairs,
        C: float,
        cache_bytes: float,
        threads: int,
        nu: float | None = None,
    ) -> None:
        self.matrix = matrix
        self.pairs = pairs
        self.C = C
        self.nu = nu
        self.plan = SmallPlan(matrix, C < inf or nu is not None)
        self.restarts = self.plan.restarts
        self.count, self.largest, entries = pairs.sizes_up_to(self.plan.most_rows)
        work = entries * matrix.entry_cost + self.count * tuning.LEAST_PAIR_WORK
        self.workers = max(1, min(threads, self.count, int(work / tuning.BATCH_WORK_PER_THREAD)))
        self.threads_each = threads // self.workers if work > tuning.SHARED_PAIR * self.count else 1
        self.cache_bytes = cache_bytes / self.workers

    def solve(
        self, tol: float, monitor: Monitor, folds: Array | None, sigmoids: Array | None
    ) -> None:
        """With `folds`, one for each row of X, it also calibrates: `sigmoids` is pairs × 2."""
        rules = self.rules(tol, monitor.max_iter)
        solvers = [self.solver(rules) for _ in range(self.workers if self.count else 0)]
        batch = loops.PairBatch(self.pairs, solvers, self.C, folds, sigmoids)
        while batch.done < self.pairs.count:
            monitor.adopt(batch.run(CALL_SECONDS, *monitor.clock()))

    def solver(self, rules: dict[str, float]) -> loops.SmallSvc:
        rounds = self.plan.rounds(self.largest, self.largest, self.cache_bytes, self.threads_each)
        return (loops.SmallSvc if self.nu is None else loops.SmallNuSvc)(*rounds, rules)

    def rules(self, tol: float, max_iter: int | None) -> dict[str, float]:
        rules = self.plan.rules(self.largest, tol, max_iter, self.nu is None) | {
            "fold_tol": max(tol, CALIBRATION_TOL),
            "score_noise": score_noise(self.matrix, tol),
            "squared_radius": self.matrix.squared_radius,
        }
        if self.nu is not None:
            largest_value = self.matrix.largest_value
            rules |= {"nu": self.nu, "largest_value": largest_value, "resolved": RESOLVED}
        return rules
