"""Judges how far an iterate is from the optimum, from the decreases that a solver foresees."""

import math

from fastlin._native import loops
from fastlin.data.columns import SURVEYED_ROWS
from fastlin.solvers.problem import Objective

WILD = 3e3  # typical steps from the rest, beyond which a value can deceive an old Hessian
FEW_ROWS = 2000  # among so few, any one row can hide a noticeable gain


class Convergence:
    """The Newton decrement is sharp, but only as good as the Hessian behind it.

    It is believed alone while a true Hessian makes it collapse. Otherwise the gap is taken to be
    all that the last fifth of the iterations gained, which a plateau cannot hide from for long.

    What can still deceive is a row on its way out, whose curvature blocks a direction until it has
    gone. Solvers aim at a `target` below the tolerance where that could matter.
    """

    def __init__(self, objective: Objective, tol: float, has_kinks: bool) -> None:
        """A kink, as in a hinge or an L1 penalty, can hide a slope behind it."""
        data = objective.data
        # An outlier that the survey saw has inflated its column's variance, and so looks near.
        seen = objective.columns.tails * min(data.farthest, SURVEYED_ROWS) ** 0.5
        reach = max(data.farthest**0.5, seen)
        self.has_outliers, self._few_rows = reach > WILD, data.shape.rows < FEW_ROWS
        self._target = min(tol**1.5, tol) if has_kinks else tol
        # A far row hides a relative gain G behind a decrement of about √G / reach; or of
        # G rows / reach² under the squared hinge, whose curvature does not fade but ends.
        if self.has_outliers:
            self._target = min(self._target, 2 * tol**0.5 / reach)
        if self.has_outliers and data.loss == loops.Loss.SQUARED_HINGE:
            self._target = min(self._target, tol * data.shape.rows / reach / reach)
        self._tol = tol
        self._gains: list[float] = []
        self._last_decrement = 0.0

    def stepped(self, decrement: float, step: float) -> None:
        self._gains.append(decrement * step / 2)
        self._last_decrement = decrement if step == 1 else 0.0

    def shrank_by(self, factor: float, decrement: float) -> bool:
        return decrement * factor <= self._last_decrement

    def judge(
        self, decrement: float, value: float, penalty: float, true_hessian: bool
    ) -> tuple[float, float]:
        """The gap and its target, as fractions of the objective's `value`."""
        # Once the loss has all but vanished, every row that counts is on its way out.
        value = max(value, 1e-300)
        target = self._target * min(1.0, 20 * max(1 - penalty / value, 1e-12))
        if decrement <= 1e-30 * value:  # the gradient is all rounding error
            return 0.0, target
        if not (true_hessian and self.shrank_by(10, decrement)):
            window = max(1 if true_hessian else 3, len(self._gains) // 5)
            decrement += sum(self._gains[-window:]) if len(self._gains) >= window else math.inf
            if self._few_rows and (true_hessian or len(self._gains) > 100):
                target = min(target, self._tol**1.5)
        elif self._few_rows:
            target = min(target, self._tol / 10)
        return min(decrement / value, 1.0), target
