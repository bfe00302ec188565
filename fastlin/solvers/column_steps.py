"""Proximal Newton steps for wide data: coordinate descent on columns, with the exact Hessian."""

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.costs import T
from fastlin.solvers.damping import Damping
from fastlin.solvers.line_search import Point
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.problem import Objective


class ColumnSteps:
    """Works on a growing set of coordinates, whose columns it copies."""

    def __init__(self, objective: Objective, l1: Array, cold: bool) -> None:
        assert isinstance(objective.data, Examples)
        self.objective, self.data, self.l1 = objective, objective.data, l1
        self.seed, self.damping = objective.problem.seed, Damping(cold)
        self.centre, self.radius, self.cramped = objective.frame.centre, T("RAD", 3), False
        if self.data.X.sparse:  # centring fills a column, so it is for those more than half full
            self.centre = np.where(self.centre**2 > objective.columns.variance, self.centre, 0)
        self.columns = loops.Columns(self.data.X, self.centre, self.data.threads)
        self.uncentred = objective.frame.centre - self.centre

    def learn(self, direction: Array, step: float, change: Array) -> None:
        if step < 1:
            self.radius = max(self.radius / 2, 0.5)
        elif self.cramped:
            self.radius *= T("RG", 1.3)

    def forget(self) -> bool:
        return False

    def minimise_model(self, point: Point, monitor: Monitor) -> tuple[Array, bool]:
        """A rough minimiser over the working set, and whether that held every violator."""
        theta, gradient = point.theta.copy(), point.gradient
        has_intercept = self.objective.problem.free_intercept
        if has_intercept:  # the slopes for columns as they are stored
            gradient = gradient + np.outer(gradient[:, -1], np.append(self.uncentred, 0))
        (classes, features), complete = self._working_set(theta, gradient)
        if not len(features):
            return theta, True
        if not self.columns.has(features).all():  # copying costs a pass, so take the likely too
            excess = (np.abs(gradient) - self.l1).max(axis=0)
            likely = np.flatnonzero(excess > -T("NEAR", 0.25) * self.l1[0])
            self.columns.add(np.append(features, _largest(likely, excess, int(T("XT", 2) * len(features)))))
        x, self.seed = theta[classes, features], self.seed + 1
        softmax = self.data.loss == loops.Loss.MULTINOMIAL
        curvature = float(self.data.curvature_totals().mean())
        diagonal = self.objective.ridge + T("CD", 1) * self.damping.diagonal(self.objective, curvature)
        model = loops.ColumnModel(
            self.columns, self.data.curvature, self.data.single_weights, softmax, classes, features,
            gradient[classes, features], x, self.l1[classes, features],
            diagonal[features], self.radius, self.seed,
        )  # fmt: skip
        gained, settled = 0.0, False
        for sweep in range(1, int(T("MS", 50))):
            gain = model.sweep(0.0)
            gained += gain
            # Gains may dwindle slowly, so allow for as many sweeps again at this rate.
            settled = gain * sweep <= T("CT", 0.1) * gained
            if settled or monitor.out_of_time():
                break
            for _ in range(int(T("EX", 4))):
                gain = model.sweep(T("TH", 1) * gain)
                gained += gain
        if T("DBG",0): print("  ws", len(x), np.count_nonzero(x), sweep, self.damping.share)
        theta[classes, features], self.cramped = x, model.cramped
        if has_intercept:
            theta[:, -1] += (theta - point.theta)[:, :-1] @ self.uncentred
        if softmax:
            self._shift_classes(theta)
        return theta, complete and settled and not model.cramped

    def _working_set(self, theta: Array, gradient: Array) -> tuple[tuple[Array, ...], bool]:
        """The support and the strongest violators, which may at most double it."""
        held = np.flatnonzero((theta != 0) | (self.l1 == 0))
        excess = (np.abs(gradient) - self.l1).ravel()
        excess[held] = 0
        violators = np.flatnonzero(excess > 0)
        room = int(max(T("GROW", 1) * len(held), T("WS0", 1000)))
        complete = len(violators) <= room
        violators = _largest(violators, excess, room)
        return np.divmod(np.concatenate([held, violators]), theta.shape[1]), complete

    def _shift_classes(self, theta: Array) -> None:
        """Adds to all classes of a feature the amount that the penalty likes best.

        The loss cannot tell, and coordinate descent would crawl there. The amount is the median
        of the weights and k + 1 points around their mean.
        """
        k, ridge = len(theta), self.objective.ridge
        used = np.flatnonzero((2 * np.count_nonzero(theta, axis=0) >= k) & (self.l1[0] > 0))
        weights = theta[:, used]
        reach = self.l1[0, used] / np.maximum(ridge[used], 1e-100)
        around = weights.mean(axis=0) + np.linspace(-1, 1, k + 1)[:, None] * reach
        if not ridge.any() and k % 2 == 0:  # anything between the middle two is as good: stay
            around[k // 2] = 0
        theta[:, used] -= np.median(np.concatenate([weights, around]), axis=0)


def _largest(places: Array, values: Array, count: int) -> Array:
    """Those of the places, `count` at most, with the largest values."""
    if len(places) <= count:
        return places
    return places[np.argpartition(values[places], -count)[-count:]]
