"""Draws the rows that a Hessian is estimated from."""

from fastlin.data.examples import Grouping, Sample
from fastlin.data.matrices import Array
from fastlin.solvers.costs import Level, Option
from fastlin.solvers.damping import Damping
from fastlin.solvers.problem import Objective

GROUPINGS = {
    Level.SHARED: Grouping.POOLED,
    Level.BLOCKS: Grouping.CLASSES,
    Level.COUPLED: Grouping.PAIRS,
}


class Sampling:
    def __init__(self, seed: int, cold: bool) -> None:
        self.seed, self.cold, self.draws = seed, cold, 0
        self.damping = Damping(cold)

    def draw(self, objective: Objective, option: Option) -> tuple[Sample, Array]:
        """The sample, and the damping for the diagonal of each output's Hessian."""
        self.seed, self.draws, k = self.seed + 1, self.draws + 1, objective.data.outputs
        size = option.sample_size * self._growth(objective, option)
        sample = objective.data.sample(size, GROUPINGS[option.level], self.seed)
        outputs = {Level.SHARED: 1, Level.BLOCKS: k, Level.COUPLED: k / 2}[option.level]
        return sample, self.damping.diagonal(objective, sample.factors.sum() / outputs)

    def _growth(self, objective: Objective, option: Option) -> float:
        """The first step is crude anyway. Many steps are a sign that the sample is too small."""
        if self.draws == 1 and self.cold and option.passes > 2 and not option.by_rows:
            return 0.3
        small = objective.data.shape.rows * objective.data.outputs**2 < 1e5
        return 2 ** min(max(self.draws - 15, 0) / 3, 40 if small else 3)
