"""Finds a step along a descent direction. The full step nearly always does, at one pass."""

import math
from dataclasses import dataclass

import numpy as np

from fastlin.data.matrices import Array
from fastlin.solvers.problem import Objective

MOST_TRIALS = 30


@dataclass(frozen=True)
class Point:
    theta: Array
    value: float
    gradient: Array
    noise: float = 0.0  # relative error of `value`, if more than that of the passes to come


def search(
    objective: Objective, start: Point, direction: Array, decrement: float, tilt: float | None = None
) -> tuple[float, Point]:
    """The step and the point reached, which is also the last evaluated; or 0 if none helps.

    `tilt` is the change of a further convex term over the full step, which is then the longest.
    """
    noise = max(start.noise, 3e-7 if objective.frame.single else 1e-13) * start.value
    step, overshot = 1.0, False
    for _ in range(MOST_TRIALS if decrement > 0 else 0):
        theta = start.theta + step * direction
        point = Point(theta, *objective(theta))
        slope, rise = float(np.vdot(point.gradient, direction)), point.value - start.value
        if tilt is not None:
            slope, rise = slope + tilt, rise + step * tilt
        lost_in_noise = step * decrement < 10 * noise and abs(rise) < 10 * noise
        if lost_in_noise:  # values cannot rank the points, but slopes still can
            rise = step * (slope - decrement) / 2
        if not rise <= -1e-4 * step * decrement:
            if lost_in_noise and overshot:
                break
            step, overshot = step * _cubic_minimum(rise, -step * decrement, step * slope), True
        elif slope < -0.9 * decrement and not overshot and tilt is None:
            step *= 5
        else:
            return step, point
    return 0.0, start


def _cubic_minimum(rise: float, first_slope: float, last_slope: float) -> float:
    """Where on (0, 1) the cubic with this rise and these end slopes is lowest, kept off the ends."""
    bend = first_slope + last_slope - 3 * rise
    square = bend * bend - first_slope * last_slope
    if not 0 < square < math.inf:
        return 0.1
    root = math.sqrt(square)
    place = 1 - (last_slope + root - bend) / (last_slope - first_slope + 2 * root)
    return min(max(place, 0.01), 0.7)
