"""Linear support vector regression, posed as a problem of hinges.

The ε-insensitive loss, squared or not, is the sum of two hinges, of which at most one is active:

    max(0, |y − z| − ε) = max(0, 1 − (z + 1 − y + ε)) + max(0, 1 + (z − 1 − y − ε))

So each row appears twice, as a positive and as a negative one, with an offset each time.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix
from fastlin.data.statistics import SURVEYED_ROWS, stride_for
from fastlin.objectives.losses import Loss
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem


@dataclass(frozen=True)
class Tube:
    """`problem` has the targets (y − centre) / unit, and reports the objective of y itself."""

    problem: Problem[Examples]
    centre: float
    unit: float
    is_flat: bool  # `centre` alone has no loss: that is the optimum, with nothing to solve

    @classmethod
    def of(
        cls,
        X: Matrix,
        targets: Array,
        weights: Array | None,
        epsilon: float,
        C: float,
        hinge: Loss,
        penalty: Penalty,
        threads: int,
        seed: int = 0,
    ) -> Self:
        """Minimises penalty + C Σ weight × loss, where the loss is squared if `hinge` is."""
        counted = targets if weights is None else targets[weights > 0]
        free_intercept = len(penalty.l2) > X.columns and penalty.free[-1]
        centre, unit, is_flat = _locate(counted, epsilon, free_intercept)
        scale = C * unit ** (2 if hinge.smooth else 1)
        if weights is not None:  # solvers like weights near 1
            scale, weights = scale * weights.mean(), np.repeat(weights / weights.mean(), 2)
        # A row's twins are neighbours, so that a pass fetches it from memory once.
        edges = np.array([1.0, -1.0]) * (1 + epsilon / unit)
        offsets = (edges - ((targets - centre) / unit)[:, None]).reshape(1, -1)
        doubled, sides = X.take(np.arange(X.rows).repeat(2)), np.tile([1.0, 0.0], X.rows)
        examples = Examples(doubled, sides, 1, threads, weights, None, offsets)
        scaled = Penalty(penalty.l2 * (unit**2 / scale), penalty.l1 * (unit / scale))
        return cls(Problem(examples, hinge, scaled, scale, seed), centre, unit, is_flat)

    def raw(self, theta: Array) -> Array:
        """θ for the targets as they are."""
        theta = theta * self.unit
        theta[:, -1] += self.centre
        return theta

    def standardised(self, theta: Array) -> Array:
        """The inverse of `raw`."""
        theta = theta.copy()
        theta[:, -1] -= self.centre
        return theta / self.unit

    def dual_coefficients(self, slopes: Array) -> Array:
        """β = α − α* for each row of X, from the slopes of the doubled rows: w = Σ βᵢxᵢ."""
        return slopes.reshape(-1, 2).sum(axis=1) * (-self.problem.scale / self.unit)


def _locate(targets: Array, epsilon: float, free_intercept: bool) -> tuple[float, float, bool]:
    """A centre, the typical distance from it, and whether all are within ε of it.

    Medians, so that an outlier leaves the other rows their digits.
    """
    low, high = float(targets.min()), float(targets.max())
    middle = (low + high) / 2 if free_intercept else 0.0
    if max(high - middle, middle - low) <= epsilon:
        return middle, 1.0, True
    some = targets[:: stride_for(len(targets) // SURVEYED_ROWS)]
    centre = _median(some) if free_intercept else 0.0
    unit = _median(np.abs(some - centre)) or float(np.abs(targets - centre).mean())
    return centre, unit, False


def _median(values: Array) -> float:
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle])
