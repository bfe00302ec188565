"""Finds a step along a descent direction. The full step nearly always does, at one pass."""

import math
from typing import NamedTuple

import numpy as np

from fastlin.data.matrices import Array
from fastlin.solvers.problem import Objective, Point

MOST_TRIALS = 30
SINGLE_GAP = 1e-6  # the relative gap down to which float32 passes can be trusted


class Trial(NamedTuple):
    step: float
    rise: float
    slope: float


def sharpen(objective: Objective, point: Point, decrement: float, target: float) -> Point:
    """Moves on to float64 passes once the relative decrement is too fine for float32."""
    if max(decrement, target / 3) < SINGLE_GAP and objective.use_double():
        return point._replace(noise=SINGLE_GAP)
    return point


def search(
    objective: Objective,
    start: Point,
    direction: Array,
    decrement: float,
    tilt: float | None = None,
) -> tuple[float, Point]:
    """A step that meets Wolfe's conditions, and the point there, which is the last evaluated.

    The step is 0 if none helps. `tilt` is the change of a further convex term over the full step,
    which is then the longest.
    """
    noise = max(start.noise, 3e-7 if objective.frame.single else 1e-13) * start.value
    short, long, step = Trial(0.0, 0.0, -decrement), None, 1.0
    if tilt is None and decrement > 4 * start.value:  # the model foresees a negative objective
        step = 2 * start.value / decrement
    for trials in range(MOST_TRIALS if decrement > 0 else 0):
        point = objective(start.theta + (direction if step == 1 else step * direction))
        slope, rise = float(np.vdot(point.gradient, direction)), point.value - start.value
        if tilt is not None:
            slope, rise = slope + tilt, rise + step * tilt
        lost_in_noise = step * decrement < 10 * noise and abs(rise) < 10 * noise
        if lost_in_noise:  # values cannot rank the points, but slopes still can
            rise = step * (slope - decrement) / 2
        if not rise <= -1e-4 * step * decrement:
            if lost_in_noise and trials > 8:
                break
            long = Trial(step, rise, slope)
        elif slope > -0.9 * decrement or (tilt is not None and step == 1):
            return step, point
        elif trials > 12:
            return (0.0, start) if lost_in_noise else (step, point)
        else:
            short = Trial(step, rise, slope)
        step = 5 * step if long is None else _between(short, long)
    return 0.0, start


def _between(short: Trial, long: Trial) -> float:
    """The lowest point of the cubic through two trials, kept off the ends."""
    width = long.step - short.step
    first, last, rise = short.slope * width, long.slope * width, long.rise - short.rise
    bend = first + last - 3 * rise
    square, place = bend * bend - first * last, 0.1
    if 0 < square < math.inf and last > first:
        root = math.sqrt(square)
        place = 1 - (last + root - bend) / (last - first + 2 * root)
    return short.step + width * min(max(place, 0.1 if short.step else 0.01), 0.8)
