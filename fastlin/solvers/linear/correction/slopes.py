"""The slopes of some rows, as a correction moves them."""

from typing import Any

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import EPSILON
from fastlin.objectives.losses import Loss
from fastlin.solvers.tuning import linear as tuning


class MovableSlopes:
    """They stay in the conjugate's domain, and keep at least half their size.

    A row that a move would take further is held where it is. That is the outlier whose curvature
    deceives the Newton step. As no slope becomes zero, feasible slopes also prove that a finite
    optimum exists: along a direction d that harmed no row and helped some, d·Aᵀs would be negative.
    """

    def __init__(
        self,
        loss: Loss,
        examples: Examples,
        slopes: Array,
        expansions: Array | float = 1.0,
        rows: Array | None = None,
    ) -> None:
        """Only the `rows` move, by default all that have any curvature. `expansions` multiply
        their curvature."""
        self.examples, self.all = examples, slopes
        if rows is not None:
            examples, slopes = examples.take(rows), slopes.take(rows, axis=1)
        weights = examples.score_weights()
        self.hessians = loss.hessians(slopes, weights).scaled(expansions)
        curved = np.flatnonzero(self.hessians.diagonal.any(axis=0))
        self.rows = curved if rows is None else rows[curved]
        # Of the slopes of all the rows that each stands for; those that are named stand alone.
        self.squares = np.einsum("ci,ci->i", slopes, slopes) * (expansions if rows is None else 1)
        if len(curved) < slopes.shape[1]:
            self.hessians, self.squares = self.hessians.take(curved), self.squares[curved]
            slopes, weights = slopes.take(curved, axis=1), weights.take(curved, axis=1)
        self.first, self.limit = slopes, loss.steepest * np.maximum(weights, 1e-300)
        self.change = np.zeros(slopes.shape)
        self.moving = np.ones(len(self.rows), bool)

    def values(self) -> Array:
        """Of all the examples."""
        if len(self.rows) == self.all.shape[1]:
            return self.first + self.change
        slopes = self.all.copy()
        slopes[:, self.rows] += self.change
        return slopes

    def move(self, score_changes: Array) -> bool:
        """Returns whether all rows could follow."""
        change = self.change + self.hessians.times(score_changes)
        keeps_half = self.first * (self.first + 2 * change) >= 0
        allowed = np.all(keeps_half & (np.abs(self.first + change) <= self.limit), axis=0)
        if allowed.all():
            self.change = change
            return True
        self.change = np.where(allowed, change, self.change)
        self.moving &= allowed
        self.hessians = self.hessians.scaled(self.moving)
        return False

    def balance(self, sums: Array) -> None:
        """Makes each output's slopes, which at first had these sums, add up to zero. That is what
        a free intercept demands."""
        for _ in range(tuning.CORRECTION_ROUNDS):
            shift = self.hessians.solve_sum(-sums - self.change.sum(axis=1))
            if self.move(shift[:, None] * self.moving):
                return


def sum_rounding(terms: int, square_sums: Any) -> Any:
    """Within the usual bound for a float64 sum of so many terms, given the sum of their squares."""
    return EPSILON * (terms + 100) * square_sums**0.5
