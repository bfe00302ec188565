"""Chooses the variables to go on with, while the others rest at their bounds.

Joachims 1999, "Making large-scale SVM learning practical", section 4. Here the kept variables form
a smaller problem of the same kind, which may shrink in its turn.
"""

from typing import NamedTuple

import numpy as np

from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import Iterate
from fastlin.solvers.tuning import kernel as tuning


def active_set(point: Iterate, violation: float) -> Array | None:
    """A mask of the variables that are nearest to moving, or None if they are too many."""
    slack = point.slack()
    near = tuning.ACTIVE_DISTANCE * violation
    if np.count_nonzero(slack <= near) > tuning.MOST_ACTIVE * len(slack):
        return None
    sample = slack[:: len(slack) // tuning.QUANTILE_SAMPLE + 1]
    rank = int(tuning.LEAST_KEPT * len(sample))
    kept = slack <= max(near, np.partition(sample, rank)[rank])
    return kept if np.count_nonzero(kept) < tuning.MOST_KEPT * len(kept) else None


def shrunk_tolerance(tol: float, violation: float) -> float:
    """How closely to solve the smaller problem before all variables are checked again."""
    is_early = violation > tuning.EARLY_VIOLATION
    return max(tol, tuning.EARLY_REDUCTION * violation) if is_early else tol


class Stage(NamedTuple):
    """A smaller problem may be left at this violation, once there have been so many updates."""

    violation: float
    updates: float


FINAL_STAGE = Stage(0.0, 0.0)


def next_stage(violation: float, cost: float, updates: int) -> Stage:
    """Variables that come back undo a slow convergence, so they are looked at as soon as that has
    cost more than the `cost` of their gradient does."""
    return Stage(tuning.STAGE_REDUCTION * violation, updates + cost / tuning.UPDATE_COST)
