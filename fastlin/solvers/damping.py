"""Levenberg and Marquardt's remedy for Newton steps that overshoot."""

from fastlin.data.matrices import Array
from fastlin.solvers.problem import Objective


class Damping:
    """Rows far from the boundary have next to no curvature, yet a long step runs into them.

    So a share of each column's variance is added to the Hessian: more after a step is cut short,
    less after a full one. It understates the gap, so no verdict may rest on it.
    """

    def __init__(self, cold: bool) -> None:
        self.share = 0.02 if cold else 0.0
        self.in_use = False  # whether the last `diagonal` had any

    def diagonal(self, objective: Objective, curvature: float) -> Array:
        """What to add for an output whose rows have this much curvature in all."""
        self.in_use, (variances, floor) = self.share > 0, objective.curvature_scales
        return (curvature + 1e-30) * (floor + self.share * variances if self.in_use else floor)

    def adapt(self, step: float, relative_gain: float) -> None:
        if 0 < step < 1:
            self.share = min(max(3 * self.share, min(relative_gain, 1e-4)), 0.1)
        else:
            self.share /= 3.5

    def lift(self) -> bool:
        """Ends the damping. Returns whether the present Hessian still has some."""
        self.share = 0.0
        return self.in_use
