"""Estimates how far an iterate is from the optimum, from the decreases that a solver foresees."""

import numpy as np

from fastlin.solvers.problem import Objective

FAST = 0.1  # the decrement shrinks at least this much per step in Newton's own regime


class GapEstimate:
    """The Newton decrement is sharp, but only as good as the Hessian behind it.

    It is believed alone while a true Hessian makes it collapse. Otherwise the gap is taken to be
    all that the last fifth of the iterations gained, which a plateau cannot hide from for long.
    """

    def __init__(self) -> None:
        self.gains: list[float] = []
        self._last_decrement = 0.0

    def stepped(self, decrement: float, step: float) -> None:
        self.gains.append(decrement * step / 2)
        self._last_decrement = decrement if step == 1 else 0.0

    def is_fast(self, decrement: float) -> bool:
        return decrement <= FAST * self._last_decrement

    def __call__(self, decrement: float, true_hessian: bool) -> float:
        if true_hessian and self.is_fast(decrement):
            return decrement
        window = max(1 if true_hessian else 3, len(self.gains) // 5)
        if len(self.gains) < window:
            return np.inf
        return decrement + sum(self.gains[-window:])


def outlier_reach(objective: Objective) -> float:
    """About how many typical steps from the rest the farthest value lies."""
    return objective.data.farthest**0.5 * max(objective.columns.tails, 1.0)


def guarded(tol: float, reach: float) -> float:
    """The tolerance to aim for, so as to meet `tol` in spite of outliers.

    While a row `reach` steps out moves to its own side, its fading curvature blocks a column. A
    relative gain G is then hidden behind a decrement of only √G / reach.
    """
    return min(tol, 10 * tol**0.5 / reach)
