"""Solves a kernel model at one C after another, with the same kernel rows.

Each C starts from the solution before it: DeCoste and Wagstaff 2000, "Alpha seeding for support
vector machines". If no β is at its bound, that solution still holds. Otherwise β grows with the
bounds, which keeps the bounded ones there. Its gradient g = p − Kβ then needs no kernel value,
but its rounding error grows too, so it is computed anew if β shrinks back.

`_native/loops/kernel/path.pxi` does the same for small pairs of classes.
"""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import ERROR_BOUND, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.batch import CALL_SECONDS, Batch
from fastlin.solvers.kernel.decomposition import open_rounds
from fastlin.solvers.kernel.dual import DualProblem, Iterate
from fastlin.solvers.kernel.smo import Smo
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.tuning import search as tuning
from fastlin.solvers.tuning.kernel import CACHE_RESIDENT, CACHED_COST, FLOAT64_ROWS, WHOLE_PROBLEM


def follow_small_pairs(
    batch: Batch, results: list[loops.ClassPairs], Cs: list[float], tol: float, monitor: Monitor
) -> None:
    """`results` has one for each of the `Cs`, which rise and are finite. `batch` is the first's."""
    matrix, plan, threads = batch.matrix, batch.plan, batch.workers * batch.threads_each
    most = min(tuning.PATH_ROWS, int((tuning.PATH_WORK / matrix.entry_cost) ** 0.5))
    count, rows, _ = results[0].sizes_up_to(plan.most_rows if plan.restarts else most)
    if not count:
        return
    workers = min(batch.workers, count)
    whole = tuning.WHOLE_PATH if len(Cs) > 1 else WHOLE_PROBLEM
    caches = (
        plan.caches and rows > whole and (rows < CACHE_RESIDENT or matrix.entry_cost > CACHED_COST)
    )

    def rounds(single: bool) -> loops.SmoRounds:
        cache_bytes = batch.cache_bytes * caches * (1 if single else 2) / 3
        return open_rounds(matrix, rows, rows, single, cache_bytes, threads // workers, whole)

    rules, is_quick = batch.rules(tol, monitor.max_iter), plan.suits_float32 and rows > FLOAT64_ROWS
    solvers = [
        loops.SmallSvc(rounds(True) if is_quick else None, rounds(False), rules)
        for _ in range(workers)
    ]
    paths = loops.PathBatch(results, Cs, solvers)
    while paths.run(CALL_SECONDS):
        monitor.out_of_time()  # raises after Ctrl-C


class SmoPath:
    """For problems that differ from the first only by a factor on their bounds, which are finite.

    `beta` is a point of the first. Solutions are left in `point`.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        first: DualProblem,
        beta: Array,
        cache_bytes: float,
        threads: int,
    ) -> None:
        self.point = Iterate.at_zero(replace(first, start=beta.clip(first.lower, first.upper)))
        self.smo = Smo(matrix, self.point, cache_bytes, threads)
        self._carried = 0.0  # the ‖β‖ that the gradient's rounding error is in proportion to

    def solve(self, problem: DualProblem, tol: float, monitor: Monitor) -> Outcome:
        point = self.point
        self._stretch(problem)
        outcome = self.smo.solve(tol, monitor)
        worst = ERROR_BOUND * self.smo.matrix.rounding[self.smo.whole.single] * self._carried
        if self._carried > 2 * np.linalg.norm(point.beta) and outcome.gap + worst > tol:
            point.problem = replace(problem, start=point.beta.copy())
            point.beta[:], point.gradient[:], self._carried = 0, problem.linear, 0.0
            outcome = self.smo.solve(tol, monitor)
        point.problem = replace(problem, start=point.beta.copy())
        return outcome

    def _stretch(self, problem: DualProblem) -> None:
        """Each variable has one bound that is not zero. With two groups, their sums grow too."""
        point, last = self.point, self.point.problem
        bounds, last_bounds = problem.lower + problem.upper, last.lower + last.upper
        shares, start = last.start / last_bounds, last.start
        if problem.split is not None or (shares == 1).any():
            factor, start = bounds[0] / last_bounds[0], shares * bounds
            if point.beta.any():  # else the solver has yet to move to its first start
                point.beta[:] = start
                point.gradient[:] = problem.linear - factor * (problem.linear - point.gradient)
                self._carried *= factor
        self._carried = max(self._carried, float(np.linalg.norm(start)))
        point.problem = replace(problem, start=start)
