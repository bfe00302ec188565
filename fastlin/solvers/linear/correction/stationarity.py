"""The conditions that a correction aims to meet."""

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.penalties import Penalty


class Stationarity:
    """Aᵀs + l2 (θ + d) + l1 sign = 0 for the `active` variables, or for all if that is None.

    Under an L1 penalty those are the support, and any others that have been admitted. `empty` marks
    the columns that the rows at hand have nothing in.
    """

    def __init__(
        self, penalty: Penalty, theta: Array, value: float, rounding: Array, empty: Array
    ) -> None:
        self.penalty, self.theta, self.rounding = penalty, theta, rounding
        self.signs = np.sign(theta)
        self.active = None
        loose = empty & penalty.free  # nothing holds these, so they must not move
        if penalty.has_l1 or loose.any():
            self.active = ((theta != 0) | (penalty.l1 == 0)) & ~loose
        # What a residual adds to the gap: r² / 2 l2, or by scaling all slopes, value × |r| / l1.
        self.quadratic = 0.5 / np.where(penalty.l2 > 0, penalty.l2, np.inf)
        self.linear = np.where(penalty.l2 > 0, 0.0, value / (penalty.l1 + 1e-200 * value))

    def residual(self, gradient: Array, step: Array) -> Array:
        residual = gradient + self.penalty.l2 * (self.theta + step)
        return residual + self.penalty.l1 * self.signs if self.penalty.has_l1 else residual

    def cost(self, residual: Array) -> float:
        excess = np.maximum(np.abs(residual) - self.rounding / 2, 0)
        return float(np.vdot(excess * self.quadratic, excess) + (excess * self.linear).max())

    def admit(self, gradient: Array) -> bool:
        """Activates those whose gradient is past their l1. Returns whether there were any."""
        if self.active is None:
            return False
        l1 = self.penalty.l1
        entering = ~self.active & (l1 > 0) & (np.abs(gradient) > l1 + self.rounding)
        self.active = self.active | entering
        self.signs[entering] = -np.sign(gradient[entering])
        return bool(entering.any())
