"""A problem's objective and the gradient of its smooth part, at the cost of a pass each."""

from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin._native.threads.caching import cached_property
from fastlin.data.matrices import Array
from fastlin.data.rows import Curvature, Metric, Passes
from fastlin.objectives.losses import sides
from fastlin.objectives.problem import Problem


class Point(NamedTuple):
    theta: Array  # for centred columns
    loss: float
    value: float  # the loss and the whole penalty
    gradient: Array  # of the loss and the L2 term
    curvature: Curvature
    single: bool  # from a float32 pass, which no proof may rest on


class Objective:
    """Counts its `passes`, which solvers weigh other work against."""

    def __init__(self, problem: Problem, like: "Objective | None" = None) -> None:
        """`like` has the same rows, under other weights, and has measured their distances."""
        self.problem, self.passes = problem, 0
        self.spent = 0.0  # in passes, on them and on all else
        self._like = None if like is None else like._evaluate
        self._last: Point | None = None
        self.single = False  # whether passes are in float32

    @cached_property
    def _evaluate(self) -> Passes:
        problem = self.problem
        mean = problem.survey.mean
        origin = mean if problem.free_intercept else np.zeros_like(mean)
        metric = Metric(origin, 1 / (problem.variances + np.square(mean - origin)))
        like, self._like = self._like, None
        return problem.data.passes(problem.loss.name, problem.centring, metric, like)

    def __call__(self, theta: Array) -> Point:
        if self._last and self._last.theta is theta and self._last.single == self.single:
            return self._last
        self._last = None  # free it first
        self.passes += 1
        self.spent += 1
        penalty = self.problem.penalty
        loss, gradient, curvature = self._evaluate(theta, self.single)
        # The first pass doubles as the check of X: a NaN or a huge value anywhere shows in it.
        if self.passes == 1 and not (
            np.vdot(gradient, gradient) < 1e60 and self._evaluate.farthest < 1e29
        ):
            self.problem.data.check_values()
            if self.single:
                self.single = False
                return self(theta)
        gradient += penalty.l2 * theta
        self._last = Point(theta, loss, loss + penalty(theta), gradient, curvature, self.single)
        return self._last

    def allow_copy(self, room: float) -> None:
        self._evaluate.allow_copy(room)

    def exact(self, point: Point) -> Point:
        """The same point in float64, as are all passes from now on."""
        self.single = False
        return self(point.theta) if point.single else point

    def at_null(self) -> Point:
        return self(self.problem.centring.centred(self.problem.null_model()))

    @cached_property
    def null_value(self) -> float:
        """Of the model with no weights. Usually one row can stand for each class."""
        problem, data = self.problem, self.problem.data
        if data.has_offsets or problem.penalty.bounds is not None:
            return self.at_null().value
        name, intercepts = problem.loss.name, problem.null_intercepts
        if problem.loss.splits:
            positives, negatives = sides(data)
            return loops.constant_loss(
                name, intercepts.tolist(), positives.tolist(), negatives.tolist()
            )
        k = data.outputs
        losses = loops.RowLosses(name, k, np.arange(float(k)), data.class_totals, None, None, None)
        return losses.at(intercepts[:, None].repeat(k, axis=1))[0]

    def loss_gradient(self, point: Point) -> Array:
        return point.gradient - self.problem.penalty.l2 * point.theta
