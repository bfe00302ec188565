"""How large a Hessian sample to draw, and how far to distrust it."""

import numpy as np

from fastlin.data.examples import Grouping, Sample
from fastlin.data.matrices import Array
from fastlin.solvers.costs import Level, Option
from fastlin.solvers.problem import Objective

GROUPINGS = {
    Level.SHARED: Grouping.POOLED,
    Level.BLOCKS: Grouping.CLASSES,
    Level.COUPLED: Grouping.PAIRS,
}


class Sampling:
    """Draws samples, and damps them as Levenberg and Marquardt would.

    Rows that are far from the boundary have next to no curvature, yet a long step runs into them.
    Damping adds a share of each column's variance to the Hessian, more after a step is cut short.
    """

    def __init__(self, seed: int, cold: bool) -> None:
        self.seed, self.cold, self.draws = seed, cold, 0
        self.damping = 0.02 if cold else 0.0
        self.is_damped = False  # whether the last draw was

    def draw(self, objective: Objective, option: Option) -> tuple[Sample, Array]:
        """The sample, and what to add to the diagonal of each output's Hessian besides the ridge."""
        data, frame = objective.data, objective.frame
        self.seed, self.draws, self.is_damped = self.seed + 1, self.draws + 1, self.damping > 0
        size = option.sample_size * self._growth(objective, option)
        sample = data.sample(size, GROUPINGS[option.level], self.seed)
        outputs = {Level.SHARED: 1, Level.BLOCKS: data.outputs, Level.COUPLED: data.outputs / 2}
        curvature = sample.factors.sum() / outputs[option.level] + 1e-30
        extra = np.full(len(objective.ridge), curvature * self.damping + 1e-30)
        # A centre that is subtracted from sums leaves rounding errors, which must not look flat.
        rounding = 0 if frame.exact_centre else 1e-14 * frame.centre**2
        extra[: len(frame.centre)] = curvature * (self.damping * objective.spread + rounding)
        return sample, extra

    def adapt(self, step: float, relative_gain: float) -> None:
        if 0 < step < 1:
            self.damping = min(max(3 * self.damping, min(relative_gain, 1e-4)), 0.1)
        else:
            self.damping /= 3.5

    def _growth(self, objective: Objective, option: Option) -> float:
        """The first step is crude anyway. Many steps are a sign that the sample is too small."""
        if self.draws == 1 and self.cold and option.passes > 2:
            return 0.3
        small = objective.data.shape.rows * objective.data.outputs**2 < 1e5
        return 2 ** min(max(self.draws - 15, 0) / 3, 40 if small else 3)
