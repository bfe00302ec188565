"""Solves a dual problem: by SMO, or where that would crawl by the linear solvers."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, scores
from fastlin.solvers.kernel.dual import DualProblem, Iterate
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.linear_kernel import LinearDual
from fastlin.solvers.kernel.smo import Smo
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome
from fastlin.solvers.tuning import kernel as tuning


class DualSolver:
    """Leaves the solution in `point`.

    The linear kernel is taken about the matrix's centre c, so its multipliers are those of
    f(x) = w·(x − c) + b. `smo_first` says whether SMO gets a short try on it; by default the data
    decides.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        problem: DualProblem,
        cache_bytes: float,
        threads: int,
        smo_first: bool | None = None,
    ) -> None:
        self.matrix = matrix
        self.threads = threads
        self.smo_first = smo_first
        is_linear = matrix.kind == loops.KernelKind.LINEAR
        self.by_smo = not (is_linear and isinstance(problem, CSvc))
        self._total = float(problem.start.sum()) if is_linear and self.by_smo else 0.0  # Σβ
        self.point = Iterate.at_zero(self._centred(problem) if self._total else problem)
        self.smo = Smo(matrix, self.point, cache_bytes, threads)

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        if not self.by_smo:
            return self._solve_linear_svc(tol, monitor)
        outcome = self.smo.solve(tol, monitor)
        if not self._total:
            return outcome
        constant = self._total**2 * float(self.matrix.centre @ self.matrix.centre) / 2
        return replace(outcome, objective=outcome.objective - constant)

    def solve_again(self, problem: CSvc, tol: float, monitor: Monitor) -> None:
        """For other bounds and another start on the same rows, with the kernel rows at hand."""
        self.point.problem = problem
        (self.smo if self.by_smo else self._linear).solve(tol, monitor)

    def weights(self) -> Array:
        """The linear kernel's w = Σ βᵢxᵢ."""
        if not self.by_smo:
            return self._linear.weights
        return self._linear.sum_of_rows() + self._total * self.matrix.centre

    @cached_property
    def _linear(self) -> LinearDual:
        return LinearDual(self.matrix, self.point, self.threads)

    def _centred(self, problem: DualProblem) -> DualProblem:
        """With s = Σβ,  ½‖Σ βᵢxᵢ‖² = ½‖Σ βᵢ(xᵢ − c)‖² + s Σ βᵢ c·(xᵢ − c) + ½ s²‖c‖²."""
        centre = self.matrix.centre
        along_centre = scores(self.matrix.X, centre, -float(centre @ centre), self.threads)
        return replace(problem, linear=problem.linear - self._total * along_centre[problem.rows])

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
        return len(problem.rows) <= tuning.SHORT_TRY_ROWS and scale < tuning.SHORT_TRY_SCALE

    def _try_smo(self, tol: float, monitor: Monitor) -> Outcome | None:
        """The outcome, if SMO converges soon."""
        limit = tuning.SHORT_TRY if monitor.max_iter is None else monitor.max_iter
        with suppress(InseparableError):  # the linear solvers can resolve a thinner margin
            outcome = self.smo.solve(tol, monitor.branch(min(limit, tuning.SHORT_TRY)))
            if outcome.stop is None:
                return outcome
        return None
