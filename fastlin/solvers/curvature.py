"""The estimate of the Hessian that preconditions the quasi-Newton solver."""

import numpy as np

from fastlin._native import cholesky
from fastlin.data.matrices import Array
from fastlin.solvers.costs import CALL_COST, Level, options, pass_cost, row_option, true_level
from fastlin.solvers.factors import Factors
from fastlin.solvers.problem import Objective
from fastlin.solvers.row_factors import RowFactors
from fastlin.solvers.sampling import Sampling

AFFORDABLE_PASSES = 12


class Curvature:
    """`solve` applies the inverse of the estimate that `refresh` last made.

    It starts at the best level that costs only a few passes, and can `upgrade` once as much has
    been spent on passes as a better one would cost.
    """

    def __init__(self, objective: Objective, cold: bool) -> None:
        problem = objective.problem
        self.options, self.true_level = options(problem), true_level(problem)
        self.option, self._last_resort = self.options[0], row_option(problem)
        self.upgrade(AFFORDABLE_PASSES)
        self.softmax = self.true_level is Level.COUPLED
        # On tiny problems the exact Hessian costs less than deciding whether to make it.
        cost = self.option.passes * pass_cost(problem.data.shape, problem.data.outputs)
        every_row = problem.data.shape.rows <= self.option.sample_size
        self.is_trivial = self.is_hessian and every_row and cost < 1.5 * CALL_COST
        self.sampling = Sampling(problem.seed, cold and not self.is_trivial)
        self.ready = False
        variables = problem.theta_shape[1] * (problem.data.outputs if self.softmax else 1)
        self._factors = Factors(variables > 100, problem.data.threads)
        self._scales = np.ones(1)

    @property
    def is_hessian(self) -> bool:
        """Whether the estimate has the true Hessian's structure."""
        return self.option.level is self.true_level

    def upgrade(self, passes_spent: float) -> bool:
        before = self.option
        for option in self.options:
            if option.level > before.level and option.passes <= passes_spent:
                self.option = option
        rows = self._last_resort
        if rows and self.option.level < rows.level and passes_spent > 40 + 3 * rows.passes:
            self.option = rows
        return self.option is not before

    def refresh(self, objective: Objective) -> None:
        """Estimates the Hessian at the point that `objective` last evaluated."""
        level, data, ridge = self.option.level, objective.data, objective.ridge
        self.ready = True
        if level is Level.DIAGONAL:
            self._scales = 1 / _diagonal(objective)
            return
        if level is Level.SHARED:
            totals = data.curvature_totals() + 1e-30
            self._scales = np.minimum(totals.mean() / totals, 1e3)[:, None]
        sample, extra = self.sampling.draw(objective, self.option)

        if self.option.by_rows:
            centre, lines = objective.frame.centre, range(data.outputs)
            self._by_rows = [RowFactors(sample, line, centre, ridge + extra) for line in lines]
            return

        def build(single: bool) -> Array:
            grams = sample.grams(objective.frame.centre, len(ridge), single, data.threads)
            return cholesky.couple(grams, data.outputs, ridge) if level is Level.COUPLED else grams

        diagonal = ridge + extra
        if level is Level.COUPLED:
            diagonal = np.concatenate([diagonal] * data.outputs)
        self._factors.update(build, diagonal)

    def solve(self, lines: Array) -> Array:
        level = self.option.level
        if level is Level.DIAGONAL:
            lines = lines * self._scales
        elif level is Level.SHARED:
            lines = self._factors.solve(lines) * self._scales
        elif self.option.by_rows:
            lines = np.array([self._by_rows[c].solve(line) for c, line in enumerate(lines)])
        elif level is Level.BLOCKS:
            lines = self._factors.solve(lines)
        else:
            lines = self._factors.solve(lines.reshape(1, -1)).reshape(lines.shape)
        if self.softmax:  # a shift common to all classes only adds penalty
            lines -= lines.sum(axis=0) / len(lines)
        return lines


def _diagonal(objective: Objective) -> Array:
    totals = objective.data.curvature_totals() + 1e-30
    return totals[:, None] * objective.curvature_scales[0] + objective.ridge
