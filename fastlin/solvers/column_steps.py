"""Proximal Newton steps for wide data: coordinate descent on columns, with the exact Hessian."""

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.problem import Objective, Point

FIRST_SET = 4000  # coordinates
MOST_SWEEPS = 50


class ColumnSteps:
    """Works on a growing set of coordinates, whose columns it copies."""

    def __init__(self, objective: Objective, l1: Array) -> None:
        assert isinstance(objective.data, Examples)
        self.objective, self.data, self.l1 = objective, objective.data, l1
        self.seed = objective.problem.seed
        # A rare feature's rows may have no curvature, so its step is bounded, in units of score.
        self.radius, self.cramped = 2.0, False
        centre = objective.frame.centre
        if self.data.X.sparse:  # centring fills a column, so it is for those more than half full
            centre = np.where(centre**2 > objective.columns.variance, centre, 0)
        self.columns = loops.Columns(self.data.X, centre, self.data.threads)
        self.uncentred = np.append(objective.frame.centre - centre, 0)

    def learn(self, direction: Array, step: float, change: Array, relative_gain: float) -> None:
        if step < 1:
            self.radius = max(self.radius / 2, 0.5)
        elif self.cramped:
            self.radius *= 1.15 if relative_gain > 1e-3 else 2

    def reconsider(self) -> bool:
        """Every model is exact and fresh, so a verdict of convergence stands."""
        return False

    def minimise_model(self, point: Point, monitor: Monitor) -> tuple[Array, bool]:
        """The model's minimiser over the working set, and whether it was found in full."""
        theta, gradient = point.theta.copy(), point.gradient
        has_intercept = self.objective.problem.free_intercept
        if has_intercept:  # the slopes for columns as they are stored
            gradient = gradient + np.outer(gradient[:, -1], self.uncentred)
        classes, features, complete = self._working_set(theta, gradient)
        if not len(features):
            return theta, True
        x, self.seed = theta[classes, features], self.seed + 1
        softmax = self.data.loss == loops.Loss.MULTINOMIAL
        model = loops.ColumnModel(
            self.columns,
            self.data.curvature,
            self.data.single_weights,
            softmax,
            classes,
            features,
            gradient[classes, features],
            x,
            self.l1[classes, features],
            self.objective.ridge[features],
            self.radius,
            self.seed,
        )
        settled = _descend(model, 0.05 * point.value, monitor)
        theta[classes, features], self.cramped = x, model.cramped
        if has_intercept:
            theta[:, -1] += (theta - point.theta) @ self.uncentred
        if softmax:
            self._shift_classes(theta)
        return theta, complete and settled and not model.cramped

    def _working_set(self, theta: Array, gradient: Array) -> tuple[Array, Array, bool]:
        """The support and the strongest violators, which may at most double it."""
        held = np.flatnonzero((theta != 0) | (self.l1 == 0))
        excess = np.abs(gradient) - self.l1
        excess.flat[held] = 0
        violators, room = (
            np.flatnonzero(excess > 0),
            max(len(held), min(FIRST_SET, int(self.data.X.rows / 6)), 100),
        )
        chosen = np.append(held, _largest(violators, excess.ravel(), room))
        classes, features = np.divmod(chosen, theta.shape[1])
        if not self.columns.has(features).all():  # copying costs a pass, so take the likely too
            nearest = excess.max(axis=0)
            likely = np.flatnonzero(nearest > -self.l1[0] / 4)
            self.columns.add(np.append(features, _largest(likely, nearest, 2 * len(features))))
        return classes, features, len(violators) <= room

    def _shift_classes(self, theta: Array) -> None:
        """Adds to all classes of a feature the amount that the penalty likes best.

        The loss cannot tell, and coordinate descent would crawl there. The amount is the median
        of the weights and k + 1 points around their mean.
        """
        k, ridge = len(theta), self.objective.ridge
        used = np.flatnonzero((2 * np.count_nonzero(theta, axis=0) >= k) & (self.l1[0] > 0))
        weights = theta[:, used]
        reach = self.l1[0, used] / np.maximum(ridge[used], 1e-100)
        around = weights.mean(axis=0) + np.arange(-k, k + 1, 2)[:, None] / k * reach
        if not ridge.any() and k % 2 == 0:  # anything between the middle two is as good: stay
            around[k // 2] = 0
        theta[:, used] -= np.median(np.concatenate([weights, around]), axis=0)


def _descend(model: loops.ColumnModel, plenty: float, monitor: Monitor) -> bool:
    """Returns whether little is left to gain."""
    gained = 0.0
    for sweeps in range(1, MOST_SWEEPS):
        gain = model.sweep(0.0, overshoot=0.7 if sweeps > 1 else 0.0)
        gained += gain
        if gain * sweeps <= 0.15 * gained:  # gains dwindle slowly: allow for as many sweeps again
            return True
        if gained > plenty or monitor.out_of_time():  # after a long step, the model is out of date
            break
        for _ in range(20):  # a few short, collinear columns hold most of what is left
            gain = model.sweep(12 * gain, overshoot=0.7)
            gained += gain
    return False


def _largest(places: Array, values: Array, count: int) -> Array:
    """Those of the places, `count` at most, with the largest values."""
    if len(places) <= count:
        return places
    return places[np.argpartition(values[places], -count)[-count:]]
