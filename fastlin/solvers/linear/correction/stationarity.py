"""The conditions that a correction aims to meet."""

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.penalties import Penalty


class Stationarity:
    """Aᵀs + l2 (θ + d) + l1 sign = 0 for the `active` variables, or for all if that is None.

    Those are the ones that are not at a kink, and any others that have been admitted. `empty` marks
    the columns that the rows at hand have nothing in.
    """

    def __init__(
        self, penalty: Penalty, theta: Array, value: float, rounding: Array, empty: Array
    ) -> None:
        self.penalty, self.theta, self.rounding = penalty, theta, rounding
        self.active = None
        loose = empty & penalty.free  # nothing holds these, so they must not move
        if penalty.has_kinks or loose.any():
            self.left, self.right = penalty.one_sided_slopes(theta)
            self.active = (self.left == self.right) & ~loose
            self.l1_slopes = np.where(self.active, self.left, 0.0)
        # What a residual adds to the gap: r² / 2 l2, or by scaling all slopes, value × |r| / l1.
        self.quadratic = 0.5 / np.where(penalty.l2 > 0, penalty.l2, np.inf)
        self.linear = np.where(penalty.l2 > 0, 0.0, value / (penalty.l1 + 1e-200 * value))

    def residual(self, gradient: Array, step: Array) -> Array:
        residual = gradient + self.penalty.l2 * (self.theta + step)
        return residual if self.active is None else residual + self.l1_slopes

    def cost(self, residual: Array) -> float:
        excess = np.maximum(np.abs(residual) - self.rounding / 2, 0)
        return float(np.vdot(excess * self.quadratic, excess) + (excess * self.linear).max())

    def admit(self, gradient: Array) -> bool:
        """Activates those that would gain by leaving their kink. Returns whether there were any."""
        if self.active is None:
            return False
        smooth, waiting = (
            gradient + self.penalty.l2 * self.theta,
            ~self.active & (self.left < self.right),
        )
        rising = waiting & (smooth + self.right < -self.rounding)
        falling = waiting & (smooth + self.left > self.rounding)
        self.active = self.active | rising | falling
        self.l1_slopes[rising], self.l1_slopes[falling] = self.right[rising], self.left[falling]
        return bool(rising.any() or falling.any())
