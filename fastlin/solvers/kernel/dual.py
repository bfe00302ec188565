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
from itertools import pairwise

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
    has_twins: bool = False  # the second half has the rows of the first, and shares its kernel rows

    @property
    def group_starts(self) -> tuple[int, ...]:
        """Ends with the number of variables."""
        count = len(self.rows)
        return (0, count) if self.split is None else (0, self.split, count)

    @property
    def groups(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.group_starts)]

    @property
    def distinct(self) -> int:
        """How many variables, from the first on, have all the rows."""
        return len(self.rows) // 2 if self.has_twins else len(self.rows)

    def by_row(self, values: Array) -> Array:
        """Adds up the values of twins."""
        return values[: self.distinct] + values[self.distinct :] if self.has_twins else values

    def by_variable(self, values: Array) -> Array:
        """Gives twins the value of their row."""
        return np.concatenate([values, values]) if self.has_twins else values

    def part(self, places: Array, start: Array) -> "DualProblem":
        """Some variables, in rising order and with their twins."""
        split = None if self.split is None else int(np.searchsorted(places, self.split))
        rows, linear, lower, upper = (
            array[places] for array in (self.rows, self.linear, self.lower, self.upper)
        )
        return DualProblem(rows, linear, lower, upper, start, split, self.has_twins)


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
        """A copy of a part of the variables, as a problem that starts where they are.

        The others are fixed, and act through the gradient alone; so `objective` is not its D.
        """
        beta = self.beta[places]
        return Iterate(self.problem.part(places, beta.copy()), beta, self.gradient[places])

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
        """How far each gᵢ must change before βᵢ or its twin would move; at most 0 if it is free or
        would."""
        reduced = self.reduced_gradient()
        to_rise = np.where(self.beta < self.problem.upper, -reduced, np.inf)
        to_fall = np.where(self.beta > self.problem.lower, reduced, np.inf)
        slack = np.minimum(to_rise, to_fall)
        if self.problem.has_twins:
            return self.problem.by_variable(slack.reshape(2, -1).min(axis=0))
        return slack

    def _survey(self) -> tuple[float, list[float]]:
        problem = self.problem
        return loops.survey_groups(
            self.beta, self.gradient, problem.lower, problem.upper, problem.group_starts
        )
