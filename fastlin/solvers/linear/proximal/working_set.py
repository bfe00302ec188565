"""The coordinates that a step on wide data may change."""

from typing import NamedTuple

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.objective import Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.tuning import linear as tuning


class WorkingSet(NamedTuple):
    outputs: Array  # of each coordinate
    features: Array
    variables: Array  # the distinct features, in order
    likely: Array  # features that may join soon


def working_set(problem: Problem, point: Point) -> WorkingSet:
    """The support and the strongest violators, which may at most double it.

    Those that are all but violators count too, since a proof must keep them in bounds.
    """
    l1, theta = problem.penalty.l1, point.theta
    held = np.flatnonzero((theta != 0) | (l1 == 0))
    pressure = np.abs(point.gradient) / np.maximum(l1, 1e-300)
    pressure.flat[held] = 0
    room = max(len(held), min(tuning.FIRST_WORKING_SET, problem.data.shape.rows // 6), 100)
    near = np.flatnonzero(pressure > 0.75)
    entering = _largest(near[pressure.flat[near] > 0.98], pressure, room)
    # The first feature makes sure that there is one.
    outputs, features = np.divmod(np.union1d(np.append(held, entering), 0), theta.shape[1])
    likely = _largest(near, pressure, 2 * len(features)) % theta.shape[1]
    return WorkingSet(outputs, features, np.unique(features), likely)


def _largest(places: Array, values: Array, count: int) -> Array:
    """Those of the places, `count` at most, with the largest values."""
    if len(places) <= count:
        return places
    return places[np.argpartition(values.flat[places], -count)[-count:]]
