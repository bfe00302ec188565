"""The one quadratic program behind every kernel model, in signed variables β:

    maximise    D(β) = p·β − ½ βᵀKβ
    subject to  lower ≤ β ≤ upper,  and for each group G,  Σ_G β = Σ_G start

Its gradient is g = p − Kβ. At the optimum each group has a multiplier b, with g ≤ b where β can
rise and g ≥ b where it can fall. So the violation of optimality is the largest gᵢ − gⱼ over the i
that can rise and the j of the same group that can fall.

This is the general form of Chang and Lin 2011, "LIBSVM: a library for support vector machines",
section 4, with βᵢ = yᵢαᵢ.
"""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array


@dataclass(frozen=True)
class DualProblem:
    """Every array has one entry for each variable."""

    rows: Array  # of X, so Kᵢⱼ = K(X[rows[i]], X[rows[j]]). A row may have several variables.
    linear: Array  # p
    lower: Array
    upper: Array
    start: Array  # within the bounds
    split: int | None = None  # with two groups, the first variable of the second

    @property
    def group_starts(self) -> tuple[int, ...]:
        """Ends with the number of variables."""
        count = len(self.rows)
        return (0, count) if self.split is None else (0, self.split, count)


@dataclass
class Iterate:
    """β and its gradient, which solvers update in place."""

    problem: DualProblem
    beta: Array
    gradient: Array

    @staticmethod
    def at_zero(problem: DualProblem) -> "Iterate":
        """Where the gradient needs no kernel values. A solver moves on to the start from here."""
        return Iterate(problem, np.zeros(len(problem.rows)), problem.linear.copy())

    def restricted(self, places: Array) -> "Iterate":
        """A copy of some variables, in rising order, as a problem that starts where they are.

        The others are fixed, and act through the gradient alone; so `objective` is not its D.
        """
        whole, beta = self.problem, self.beta[places]
        split = None if whole.split is None else int(np.searchsorted(places, whole.split))
        arrays = whole.rows, whole.linear, whole.lower, whole.upper
        rows, linear, lower, upper = (array[places] for array in arrays)
        part = DualProblem(rows, linear, lower, upper, beta.copy(), split)
        return Iterate(part, beta, self.gradient[places])

    def objective(self) -> float:
        """D = ½ β·(p + g)."""
        return float(self.beta.dot(self.problem.linear + self.gradient)) / 2

    def violation(self) -> float:
        return self._survey()[0]

    def multipliers(self) -> list[float]:
        """Each group's b. With one group, it is the bias of f(x) = Σ βᵢK(xᵢ, x) + b."""
        return self._survey()[1]

    def reduced_gradient(self) -> Array:
        """g − b, which is zero at the optimum for a variable strictly between its bounds."""
        multipliers, split = self.multipliers(), self.problem.split
        reduced = self.gradient - multipliers[0]
        if split is not None:
            reduced[split:] = self.gradient[split:] - multipliers[1]
        return reduced

    def slack(self) -> Array:
        """How far each gᵢ must change before βᵢ would move; at most 0 if it is free or would."""
        reduced = self.reduced_gradient()
        to_rise = np.where(self.beta < self.problem.upper, -reduced, np.inf)
        to_fall = np.where(self.beta > self.problem.lower, reduced, np.inf)
        return np.minimum(to_rise, to_fall)

    def _survey(self) -> tuple[float, list[float]]:
        problem = self.problem
        return loops.survey_groups(
            self.beta, self.gradient, problem.lower, problem.upper, problem.group_starts
        )
