"""The state of the SVM dual, as stated in smo_pairs.pxi."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array


@dataclass
class Dual:
    """βᵢ = yᵢαᵢ for the given rows of X, with its bounds and its gradient y − Kβ."""

    rows: Array
    signs: Array
    beta: Array
    gradient: Array
    lower: Array
    upper: Array

    @staticmethod
    def at_zero(rows: Array, signs: Array, costs: Array) -> "Dual":
        bounds = signs * costs
        lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
        return Dual(rows, signs, np.zeros(len(rows)), signs.copy(), lower, upper)

    def take(self, which: Array) -> "Dual":
        return Dual(*(array[which] for array in vars(self).values()))

    def objective(self) -> float:
        return float(self.beta @ (self.signs + self.gradient)) / 2

    def violation(self) -> float:
        highest, lowest, _ = loops.survey_gradient(self.beta, self.gradient, self.lower, self.upper)
        return max(highest - lowest, 0.0)

    def bias(self) -> float:
        """The mean gradient of the free rows; without any, the middle of the range that fits."""
        *ends, mean = loops.survey_gradient(self.beta, self.gradient, self.lower, self.upper)
        if not np.isnan(mean):
            return mean
        return float(np.mean([end for end in ends if abs(end) < np.inf] or [0.0]))

    def distances(self) -> Array:
        """How far each row is from wanting to move; not positive if it is free or wants to."""
        excess = self.gradient - self.bias()
        rise = np.where(self.beta < self.upper, -excess, np.inf)
        return np.minimum(rise, np.where(self.beta > self.lower, excess, np.inf))

    def margins(self) -> Array:
        """yᵢ f(xᵢ)."""
        return 1 - self.signs * (self.gradient - self.bias())

    def balanced(self, beta: Array) -> Array:
        """Restores Σβ = 0 by shrinking the heavier class: its free β if they suffice, else all."""
        excess = beta.sum()
        if abs(excess) <= 1e-12 * (beta @ self.signs):  # no cause to move a β off its bound
            return beta
        heavier = beta * excess > 0
        free = heavier & (self.lower < beta) & (beta < self.upper)
        chosen = free if abs(beta @ free) >= abs(excess) else heavier
        return beta * (1 - chosen * min(excess / (beta @ chosen), 1))
