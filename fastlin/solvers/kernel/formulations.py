"""Each kernel model as a dual problem, with what is particular to it."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import DualProblem, Iterate


@dataclass(frozen=True)
class CSvc(DualProblem):
    """C-SVC (Cortes and Vapnik 1995, "Support-vector networks"):

        maximise Σα − ½ Σ αᵢαⱼyᵢyⱼKᵢⱼ  over  0 ≤ α ≤ costs,  Σ αᵢyᵢ = 0

    With β = yα that is p = y, and one group that starts from zero.
    """

    @staticmethod
    def of(rows: Array, signs: Array, costs: Array) -> "CSvc":
        bounds = signs * costs
        return CSvc(rows, signs, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(len(rows)))

    @property
    def signs(self) -> Array:
        return self.linear

    @property
    def costs(self) -> Array:
        return self.upper - self.lower

    @property
    def has_hard_margin(self) -> bool:
        return bool(self.upper.max() == np.inf)

    def without(self, left_out: Array, beta: Array) -> "CSvc":
        """The problem with some rows' β fixed at zero, and a start that is near `beta`."""
        lower = np.where(left_out, 0.0, self.lower)
        upper = np.where(left_out, 0.0, self.upper)
        return CSvc(self.rows, self.signs, lower, upper, self.balanced(beta * ~left_out))

    def balanced(self, beta: Array) -> Array:
        """Restores Σβ = 0 by scaling down the heavier class: its free β if they suffice, or all."""
        return loops.balanced(beta, self.lower, self.upper)


def margins(point: Iterate) -> Array:
    """C-SVC's yᵢ f(xᵢ) = 1 − yᵢ (gᵢ − b)."""
    return 1 - point.problem.linear * point.reduced_gradient()
