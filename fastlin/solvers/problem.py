"""A linear problem, penalty + C Σ loss, and its smooth part as a function of one array."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fastlin._native import loops
from fastlin.data.columns import Frame, Survey
from fastlin.data.examples import Summable
from fastlin.data.matrices import Array

Data = TypeVar("Data", bound=Summable, covariant=True)

THINNING = 11  # a rough start takes every so many rows; a prime, so as to miss no short cycle


@dataclass(frozen=True)
class Problem(Generic[Data]):
    """Solvers return θ: a line of weights per output, followed by its intercept if there is one."""

    data: Data
    C: float
    intercept: bool
    intercept_scaling: float | None = None  # penalises intercept / scaling like a weight
    l1_ratio: float = 0.0
    seed: int = 0
    weight_unit: float = 1.0  # what the rows' weights were divided by, and C multiplied by

    @property
    def free_intercept(self) -> bool:
        return self.intercept and self.intercept_scaling is None

    @property
    def theta_shape(self) -> tuple[int, int]:
        return self.data.outputs, self.data.shape.columns + self.intercept

    def penalty_scales(self) -> Array:
        """What each variable is multiplied by before it is penalised."""
        scales = np.ones(self.theta_shape[1])
        if self.intercept:
            scales[-1] = 1 / self.intercept_scaling if self.intercept_scaling else 0
        return scales

    def memory_allowance(self) -> float:
        """Bytes that a solver may spend on going faster."""
        return max(200e6, self.data.shape.bytes / 4)


class Point(NamedTuple):
    theta: Array
    value: float
    gradient: Array
    penalty: float  # its part in `value`
    noise: float = 0.0  # relative error of `value`, if more than that of the passes to come


class Objective:
    """Σ loss + ½ Σ ridge θ², which is the smooth part of the problem divided by C.

    Its variables are θ for centred columns; `enter` and `leave` convert.
    """

    def __init__(self, problem: Problem[Summable], columns: Survey, frame: Frame | None = None):
        self.problem, self.data, self.columns = problem, problem.data, columns
        self.ridge = problem.penalty_scales() ** 2 * ((1 - problem.l1_ratio) / problem.C)
        self.scale = problem.C if problem.C < np.inf else problem.weight_unit
        # Variance far below the penalty does not matter; a column never seen to vary might.
        self.spread = columns.variance + max(1 / (problem.C * self.data.shape.rows), 1e-150)
        if not columns.variance.all():
            self.spread[columns.variance == 0] += 1e-4 * np.median(columns.variance)
        self.frame = frame or self._choose_frame()
        self.passes = 0

    @cached_property
    def curvature_scales(self) -> tuple[Array, Array]:
        """Per unit of the rows' curvature: each variable's usual share, and its rounding error."""
        variances = np.ones(len(self.ridge))
        variances[: len(self.spread)] = self.spread
        floor = 1e-30 * variances
        if not self.frame.exact_centre:  # subtracting the centre from sums cancels
            floor[: len(self.spread)] += 1e-14 * self.frame.centre**2
        return variances, floor

    def __call__(self, theta: Array) -> Point:
        self.passes += 1
        value, gradient = self.data.evaluate(theta, self.frame)
        pull = self.ridge * theta
        gradient += pull
        penalty = float(np.vdot(pull, theta)) / 2
        return Point(theta, value + penalty, gradient, penalty)

    def first_evaluation(self, theta: Array) -> Point:
        """Doubles as the check of X: a NaN or a huge value anywhere shows in the gradient."""
        point = self(theta)
        steepness = np.vdot(point.gradient, point.gradient)
        if not (point.value < np.inf and steepness < 1e60 and self.data.farthest < 1e29):
            self.data.check_values()
            if self.use_double():
                return self(theta)
        return point

    def use_double(self) -> bool:
        """Switches to float64 passes. Returns False if they were in use already."""
        was_single = self.frame.single
        if was_single:
            self.frame = replace(self.frame, single=False)
        return was_single

    def enter(self, theta: Array | None) -> Array:
        """Without a start, the best model that has no weights."""
        if theta is not None:
            return self._shifted(theta.copy(), +1)
        theta = np.zeros(self.problem.theta_shape)
        if self.problem.free_intercept:
            shares = self.data.class_totals / self.data.class_totals.sum()
            if self.data.loss == loops.Loss.SQUARED_HINGE:
                theta[:, -1] = 2 * shares[-len(theta) :] - 1
            else:
                logs = np.log(shares)
                theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        return theta

    def leave(self, theta: Array) -> Array:
        theta = self._shifted(theta, -1)
        if self.data.loss == loops.Loss.MULTINOMIAL and self.problem.free_intercept:
            theta[:, -1] -= theta[:, -1].mean()
        return theta

    def _shifted(self, theta: Array, sign: int) -> Array:
        if self.problem.free_intercept:
            theta[:, -1] += sign * (theta[:, :-1] @ self.frame.centre)
        return theta

    def _choose_frame(self) -> Frame:
        shape, mean, spread = self.data.shape, self.columns.mean, self.spread
        centre = mean if self.problem.free_intercept else np.zeros_like(mean)
        offset = (mean * mean / spread).max()
        can_centre = self.problem.free_intercept and not shape.sparse
        # Converting float64 blocks on the fly pays only where arithmetic outweighs memory traffic.
        worthwhile = (
            shape.single
            or self.data.outputs >= (5 if shape.sparse else 8)
            or (shape.sparse and shape.columns > 1e5)
        )
        single = bool(
            worthwhile
            and shape.entries * self.data.outputs > 1e5
            and 1e-20 < spread.min() <= spread.max() < 1e20
            and self.columns.tails < 1e3
            and (can_centre or offset < 1e3)
        )
        precision = 1 / (spread + np.square(mean - centre))
        exact_centre = can_centre and offset > (1e2 if single else 1e8)
        return Frame(centre, precision, single, bool(exact_centre))
