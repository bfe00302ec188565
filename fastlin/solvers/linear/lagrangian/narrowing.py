"""Leaves out the rows that the next Newton steps will hardly bring to the margin."""

import numpy as np

from fastlin.solvers.linear.lagrangian.smoothed_hinge import SmoothedHinge
from fastlin.solvers.tuning import linear as tuning


class Narrowing:
    """`part` has the rows whose margins are within `reach` of freeing them."""

    def __init__(self, whole: SmoothedHinge, reach: float) -> None:
        self.part, self.reach = whole.narrowed(np.flatnonzero(whole.distances() < reach)), reach
        self.first_margins = self.part.rows.margins.copy()

    @staticmethod
    def of(whole: SmoothedHinge) -> "Narrowing | None":
        """None while the scores still move so far that most rows must be kept."""
        shape = whole.problem.data.shape
        if whole.hard or whole.problem.data.has_offsets or shape.filled < tuning.NARROWING_ENTRIES:
            return None
        sample = whole.distances(shape.rows // 1000 + 1)
        rank = int(tuning.NEAR_SHARE * len(sample))
        least, most = (times * whole.movement for times in tuning.REACHES)
        reach = min(np.partition(sample, rank)[rank], most)
        return Narrowing(whole, reach) if reach > max(least, sample.min()) else None

    @property
    def has_strayed(self) -> bool:
        """Whether rows that were left out may have come to the margin."""
        change = self.part.rows.margins - self.first_margins
        return bool(np.square(change).mean() > self.reach**2)
