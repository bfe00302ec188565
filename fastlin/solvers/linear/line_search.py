"""Finds a step along a descent direction. The full step nearly always does, at one pass.

The conditions are Wolfe's. Where rounding hides the change in value, the slopes stand in for it
(Hager and Zhang, "A new conjugate gradient method with guaranteed descent", 2005).
"""

import math
from typing import NamedTuple

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.objective import Objective, Point

MOST_TRIALS = 30
NOISE = {True: 1e-6, False: 1e-13}  # the relative error of a value from float32, and from float64


class Probe(NamedTuple):
    step: float
    rise: float
    slope: float


def search(
    objective: Objective,
    start: Point,
    direction: Array,
    decrement: float,
    longest: float = math.inf,
    l1_change: float = 0.0,
    thorough: bool = False,
) -> tuple[float, Point]:
    """The step and the point there. The step is 0 if none helps.

    The objective must fall at the rate `decrement` at first. Its L1 term is taken to change evenly,
    by `l1_change` over a step of 1, which by convexity is the most that it can.

    A Newton step moves a row that is on its way out by a margin of just 1, and leaves 1/e of the
    slope. A `thorough` search goes on from there.
    """
    noise = NOISE[start.single or objective.single] * start.value
    penalty = objective.problem.penalty
    short, long = Probe(0.0, 0.0, -decrement), None
    # No objective is negative, whatever the model foresees.
    step = min(longest, 1.0 if decrement <= 4 * start.value else 2 * start.value / decrement)
    for trials in range(MOST_TRIALS if decrement > 0 else 0):
        point = objective(penalty.move(start.theta, direction if step == 1 else step * direction))
        slope = float(np.vdot(point.gradient, direction)) + l1_change
        rise = point.value - start.value
        lost_in_noise = step * decrement < 10 * noise and abs(rise) < 10 * noise
        if lost_in_noise:
            rise = step * (slope - decrement) / 2
        if not rise <= -1e-4 * step * decrement:
            if lost_in_noise and trials > 8:
                break
            long = Probe(step, rise, slope)
        elif slope > -(0.25 if thorough else 0.9) * decrement or step == longest:
            return step, point
        elif trials > 12:
            return (0.0, start) if lost_in_noise else (step, point)
        else:
            short = Probe(step, rise, slope)
        step = min(5 * step, longest) if long is None else _between(short, long)
    return 0.0, start


def _between(short: Probe, long: Probe) -> float:
    """The lowest point of the cubic through two trials, kept off the ends.

    Where an outlier meets a squared hinge's margin, a line turns into a steep parabola instead.
    The step must end just beyond that wall, or the next Hessian will not see it.
    """
    width = long.step - short.step
    first, last, rise = short.slope * width, long.slope * width, long.rise - short.rise
    if last > -1e3 * first > 0 and 1e-6 < (wall := 1 - 2 * (rise - first) / (last - first)) < 0.9:
        return short.step + width * (wall - (1 - wall) * first / (last - first))
    bend = first + last - 3 * rise
    square, place = bend * bend - first * last, 0.1
    if 0 < square < math.inf and last > first:
        root = math.sqrt(square)
        place = 1 - (last + root - bend) / (last - first + 2 * root)
    return short.step + width * min(max(place, 0.1 if short.step else 0.01), 0.8)
