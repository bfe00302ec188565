"""Solves a dual problem: by SMO, or where that would crawl by a method that keeps w."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, scores
from fastlin.solvers.kernel.dual import DualProblem, Iterate
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.interior_point import InteriorPoint
from fastlin.solvers.kernel.linear_kernel import LinearDual
from fastlin.solvers.kernel.small import SmallPlan, descent_work
from fastlin.solvers.kernel.smo import Smo
from fastlin.solvers.kernel.starts import following, thinned
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome
from fastlin.solvers.tuning import kernel as tuning


class DualSolver:
    """Leaves the solution in `point`.

    The linear kernel is taken about the matrix's centre c, so its multipliers are those of
    f(x) = w·(x − c) + b. `smo_first` says whether SMO gets a short try on it; by default the data
    decides. With `guides_start`, only the start's sums count, and a better one may be sought.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        problem: DualProblem,
        cache_bytes: float,
        threads: int,
        smo_first: bool | None = None,
        guides_start: bool = False,
    ) -> None:
        self.matrix = matrix
        self.threads = threads
        self.smo_first = smo_first
        self.guides_start = guides_start
        self.cache_bytes = cache_bytes
        self.is_linear = matrix.kind == loops.KernelKind.LINEAR
        self.is_svc = isinstance(problem, CSvc)
        self.by_smo = not (self.is_linear and self.is_svc)
        self._total = _total(problem) if self.is_linear and not self.is_svc else 0.0
        self.point = Iterate.at_zero(self._centred(problem) if self._total else problem)

    @cached_property
    def smo(self) -> Smo:
        return Smo(self.matrix, self.point, self.cache_bytes, self.threads)

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        if self.is_svc:
            return (self.smo.solve if self.by_smo else self._solve_linear_svc)(tol, monitor)
        outcome = self._solve_other(tol, monitor)
        if not self._total:
            return outcome
        constant = self._total**2 * float(self.matrix.centre @ self.matrix.centre) / 2
        monitor.record(outcome.objective - constant, outcome.gap)
        return replace(outcome, objective=outcome.objective - constant)

    def solve_again(self, problem: CSvc, tol: float, monitor: Monitor) -> None:
        """For other bounds and another start on the same rows, with the kernel rows at hand."""
        self.point.problem = problem
        (self.smo if self.by_smo else self._linear).solve(tol, monitor)

    def weights(self) -> Array:
        """The linear kernel's w = Σ βᵢxᵢ."""
        if self.by_smo:
            centred = self._linear.sum_of_rows()
        else:
            centred = self._linear.weights if self.is_svc else self._own_weights
        return centred + self._total * self.matrix.centre

    @cached_property
    def _linear(self) -> LinearDual:
        return LinearDual(self.matrix, self.point, self.threads)

    def _centred(self, problem: DualProblem) -> DualProblem:
        """With s = Σβ,  ½‖Σ βᵢxᵢ‖² = ½‖Σ βᵢ(xᵢ − c)‖² + s Σ βᵢ c·(xᵢ − c) + ½ s²‖c‖²."""
        centre = self.matrix.centre
        along_centre = scores(self.matrix.X, centre, -float(centre @ centre), self.threads)
        return replace(problem, linear=problem.linear - self._total * along_centre[problem.rows])

    def _solve_other(self, tol: float, monitor: Monitor) -> Outcome:
        """Any problem but C-SVC."""
        point, plan = self.point, SmallPlan(self.matrix)
        rows = point.problem.distinct
        rank = min(rows, self.matrix.X.columns)
        if rows <= plan.most_rows:
            if outcome := plan.solve(point, tol, monitor, self.cache_bytes, self.threads):
                return outcome
            start = point.beta if np.isfinite(point.beta).all() else point.problem.start
            self.point = point = Iterate.at_zero(replace(point.problem, start=start))
        elif not self.is_linear and self.guides_start:
            point.problem = replace(point.problem, start=self._guided_start(tol, monitor))
        is_too_large = rank > tuning.INTERIOR_POINT_RANK
        is_hinged = point.problem.has_twins and point.problem.split is None  # ε-SVR
        if not self.is_linear or (is_too_large and not is_hinged):
            return self.smo.solve(tol, monitor)
        outcome = self._try_smo(tol, monitor) if rank > tuning.SHORT_TRY_RANK else None
        if outcome is None:
            solver = self._linear if is_too_large else InteriorPoint(self.matrix, point)
            outcome = solver.solve(tol, monitor)
            self.by_smo, self._own_weights = False, solver.weights
        monitor.iterations = outcome.iterations
        monitor.record(outcome.objective, outcome.gap)
        return outcome

    def _guided_start(self, tol: float, monitor: Monitor) -> Array:
        problem, matrix = self.point.problem, self.matrix
        sample = thinned(problem)
        solver = DualSolver(matrix, sample, self.cache_bytes, self.threads, guides_start=True)
        solver.solve(tuning.START_LOOSENESS * tol, monitor.branch(tuning.START_ITERATIONS))
        beta, single = solver.point.beta, matrix.rounding[True] < tuning.START_ROUNDING
        used = np.flatnonzero(beta)
        sums = matrix.sums(
            sample.rows[used], beta[used], problem.rows, single, self.threads, monitor.out_of_time
        )
        return following(problem, problem.linear - sums)

    def _solve_linear_svc(self, tol: float, monitor: Monitor) -> Outcome:
        tries_smo = self._suits_smo() if self.smo_first is None else self.smo_first
        outcome = self._try_smo(tol, monitor) if tries_smo else None
        if outcome is None:
            outcome = self._linear.solve(tol, monitor)
        else:
            self.by_smo = True
            monitor.iterations = outcome.iterations
        monitor.record(outcome.objective, outcome.gap)
        return outcome

    def _suits_smo(self) -> bool:
        problem = self.point.problem
        scale = problem.upper.max() * self.matrix.squared_radius
        most = max(tuning.SHORT_TRY_ROWS, tuning.SHORT_TRY_TALLNESS * self.matrix.filled)
        if self.matrix.wide:
            most = (descent_work(self.matrix) / self.matrix.entry_cost) ** 0.5
        return len(problem.rows) <= most and scale < tuning.SHORT_TRY_SCALE

    def _try_smo(self, tol: float, monitor: Monitor) -> Outcome | None:
        """The outcome, if SMO converges soon."""
        limit = tuning.SHORT_TRY if monitor.max_iter is None else monitor.max_iter
        with suppress(InseparableError):  # the linear solvers can resolve a thinner margin
            outcome = self.smo.solve(tol, monitor.branch(min(limit, tuning.SHORT_TRY)))
            if outcome.stop is None:
                return outcome
        return None


def _total(problem: DualProblem) -> float:
    """Σβ, without what rounding leaves of groups that cancel."""
    total = float(problem.start.sum())
    return total if abs(total) > 1e-11 * np.abs(problem.start).sum() else 0.0
