"""ν-SVC finds its own margin ρ, and divided by that its solution is C-SVC's for C = 1/ρ.

Chang and Lin 2001, "Training ν-support vector classifiers: theory and algorithms". They also show
that ρ is zero, and so is w, if ν is below what the overlap of the classes allows.
"""

from dataclasses import replace

import numpy as np

from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.formulations import CSvc, nu_svc, scale_of_sums
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Outcome, Stop

# LIBSVM's tol says little where ρ is as small. So a fit goes on until the violation is within this
# share of ρ, though to no less than the second share of tol.
RESOLVED = 0.1
FINEST = 1e-3


class NuSvc:
    """For rows that are sorted by class. After `solve`, all is in units of the margin, if there is
    one."""

    def __init__(
        self, matrix: KernelMatrix, rows: Array, signs: Array, weights: Array, nu: float
    ) -> None:
        self.matrix = matrix
        self.signs = signs
        self.problem = nu_svc(rows, signs, weights, nu)

    def resume(self, beta: Array) -> None:
        """From where a batch left off, unless that had divided β by the margin already."""
        if np.isclose(np.abs(beta).sum(), np.abs(self.problem.start).sum(), rtol=1e-12, atol=0):
            self.problem = replace(self.problem, start=beta)

    def solve(self, tol: float, monitor: Monitor, cache_bytes: float, threads: int) -> Outcome:
        """The outcome is in the units of the ν problem."""
        matrix, problem = self.matrix, self.problem
        goal = tol * min(scale_of_sums(problem, matrix), 1.0)
        finest = FINEST * goal
        while True:
            is_first = problem is self.problem
            self.solver = DualSolver(matrix, problem, cache_bytes, threads, guides_start=is_first)
            outcome = self.solver.solve(goal, monitor)
            first, second = self.solver.point.multipliers()
            margin = float(self.signs[0]) * (second - first) / 2
            if outcome.stop or outcome.gap <= RESOLVED * margin or goal <= finest:
                break
            goal = max(min(RESOLVED * margin, goal) / 4, finest)
            problem = replace(problem, start=self.solver.point.beta)
        self.has_margin = margin > max(outcome.gap, FINEST * finest)
        self.C = 1 / margin if self.has_margin else 1.0
        self.beta = self.C * self.solver.point.beta
        self.bias = self.C * (first + second) / 2
        # Where rounding rules out LIBSVM's tol, as beside a huge ρ, C-SVC's will do.
        if outcome.stop is Stop.PRECISION and self.has_margin and self.C * outcome.gap <= tol:
            return replace(outcome, stop=None)
        return outcome

    def weights(self) -> Array:
        """The linear kernel's w."""
        return self.C * self.solver.weights()

    def as_c_svc(self) -> tuple[DualSolver, CSvc]:
        """A solver that stands at the same solution."""
        own, problem = self.solver, self.problem
        svc = CSvc.of(problem.rows, self.signs, self.C * (problem.upper - problem.lower))
        solver = DualSolver(self.matrix, svc, own.cache_bytes, own.threads)
        solver.point.beta[:] = self.beta
        solver.point.gradient += self.C * own.point.gradient
        return solver, svc
