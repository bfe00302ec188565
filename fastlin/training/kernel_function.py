"""Solves for the one function of a kernel regression or a one-class SVM."""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel import formulations
from fastlin.solvers.kernel.dual import DualProblem
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.training.kernel_settings import KernelSettings

FINEST_TARGET = 1e-9  # of the targets' spread: the least violation that the default tol asks for
FINEST_SUM = 1e-13  # of a one-class SVM's scores: where they are huge, this will do for tol
OUTLYING = 10  # times the median distance from the median: the most that counts as their spread


class OneFunction:
    """Without targets it is a one-class SVM. Rows of zero weight are left out.

    `problem` has the targets less their `centre`, and these, ε and β in a `unit` near their spread,
    so that the solvers meet the same numbers whatever the targets measure.
    """

    def __init__(
        self,
        kernels: KernelMatrix,
        targets: Array | None,
        weights: Array | None,
        settings: KernelSettings,
        threads: int,
    ) -> None:
        self.kernels = kernels
        self.settings = settings
        self.threads = threads
        self.centre, self.unit = 0.0, 1.0
        weights = np.ones(kernels.X.rows) if weights is None else weights
        # As for a classifier, the rows are shuffled unless the kernel is given.
        seed = None if kernels.kind == loops.KernelKind.PRECOMPUTED else settings.budget.seed
        self.rows = rows = loops.rows_with_weight(weights, seed)
        if targets is not None:
            self.problem = self._regression(targets[rows], weights[rows])
        else:
            assert settings.nu is not None
            self.problem = formulations.one_class(rows, weights[rows], settings.nu)
            self.tol = settings.tol * min(formulations.scale_of_sums(self.problem, kernels), 1.0)

    def solve(self, monitor: Monitor) -> Outcome:
        """The outcome is in the problem's unit."""
        cache_bytes = self.settings.cache_bytes(self.threads)
        is_one_class = self.settings.task == "novelty detection"
        self.solver = DualSolver(
            self.kernels, self.problem, cache_bytes, self.threads, guides_start=is_one_class
        )
        outcome = self.solver.solve(self.tol, monitor)
        if is_one_class and outcome.stop is Stop.PRECISION:
            scale = formulations.scale_of_sums(self.problem, self.kernels)
            if outcome.gap <= FINEST_SUM * max(scale, np.abs(self.solver.point.gradient).max()):
                self.tol = 2 * outcome.gap
                return replace(outcome, stop=None)
        return outcome

    def in_own_units(self, outcome: Outcome, history: Array) -> Outcome:
        """Converts the history in place."""
        history["objective"] *= self.unit**2
        history["gap"] *= self.unit
        objective, gap = outcome.objective * self.unit**2, outcome.gap * self.unit
        return replace(outcome, objective=objective, gap=gap)

    def terms(self) -> tuple[Array, Array, Array | None, Array]:
        """The support vectors' rows and coefficients, the linear kernel's w, and the intercept."""
        point = self.solver.point
        beta = np.zeros(self.kernels.X.rows)
        beta[self.rows] = self.unit * self.problem.by_row(point.beta)
        support, multipliers = beta.nonzero()[0], point.multipliers()
        intercept = self.centre + self.unit * sum(multipliers) / len(multipliers)
        if self.settings.task == "novelty detection":
            intercept = formulations.inclusive_bias(point, self.tol)
        weights = None
        if self.kernels.kind == loops.KernelKind.LINEAR:
            weights = self.unit * self.solver.weights()[None]
            intercept -= float(weights[0] @ self.kernels.centre)
        return support.astype(np.int32), beta[support][None], weights, np.array([intercept])

    def _regression(self, targets: Array, weights: Array) -> DualProblem:
        settings, middle = self.settings, len(targets) // 2
        self.centre = np.partition(targets, middle).item(middle)
        targets = targets - self.centre
        distances = np.partition(np.abs(targets), middle)
        spread = min(targets.std(), OUTLYING * distances[middle] or np.inf)
        if spread:  # a power of two, which changes no digit
            self.unit = 2.0 ** round(np.log2(spread))
        tol, spread = settings.tol, float(spread) or 1.0
        self.tol = max(tol * min(spread, 1.0), min(tol, FINEST_TARGET) * spread) / self.unit
        targets, costs = targets / self.unit, settings.C / self.unit * weights
        if settings.nu is None:
            return formulations.epsilon_svr(self.rows, targets, costs, settings.epsilon / self.unit)
        return formulations.nu_svr(self.rows, targets, costs, settings.nu)
