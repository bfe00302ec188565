"""The two ways to find a proximal Newton step: on a sampled Hessian, or on columns of the data."""

import numpy as np
from scipy.linalg.blas import dger

from fastlin._native import cholesky, loops
from fastlin.data.examples import Examples, Grouping
from fastlin.data.matrices import Array
from fastlin.solvers.curvature import Option, T
from fastlin.solvers.factors import Factors
from fastlin.solvers.line_search import Point
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.problem import Objective


class GramSteps:
    """For tall data. Between refreshes, BFGS updates keep the sampled Hessian true."""

    is_hessian = True

    def __init__(self, objective: Objective, l1: Array, option: Option) -> None:
        self.objective, self.l1, self.option = objective, l1.ravel(), option
        self.hessian = np.empty((0, 0))
        self.single = len(self.l1) > 100 and objective.columns.tails < 1e3
        self.seed = objective.problem.seed
        self.age = np.inf  # steps since the last refresh

    def refresh(self) -> None:
        objective, data = self.objective, self.objective.data
        k, size = objective.problem.theta_shape
        self.seed, self.age = self.seed + 1, 0
        grouping = Grouping.PAIRS if data.loss == loops.Loss.MULTINOMIAL else Grouping.CLASSES
        sample = data.sample(self.option.sample_size, grouping, self.seed)
        upper = sample.grams(objective.frame.centre, size, self.single, data.threads)
        if not np.isfinite(upper).all() and self.single:
            self.single = False
            return self.refresh()
        self.hessian = loops.symmetric((cholesky.couple(upper, k, None) if k > 1 else upper)[0])
        diagonal = np.einsum("ii->i", self.hessian)
        diagonal += np.tile(objective.ridge, k) + 1e-30
        diagonal += (1e-6 if self.single else 1e-12) * diagonal

    def learn(self, step: Array, change: Array) -> None:
        self.age += 1
        step, change = step.ravel(), change.ravel()
        foreseen = self.hessian @ step
        if step @ change > 0.1 * (step @ foreseen) > 0:
            for vector, sign in ((change, 1), (foreseen, -1)):
                dger(sign / (step @ vector), vector, vector, a=self.hessian.T, overwrite_a=True)

    def target(self, point: Point, monitor: Monitor) -> tuple[Array, float]:
        """The model's minimiser, and the gain left out of account (none)."""
        x, slopes = point.theta.ravel().copy(), point.gradient.ravel().copy()
        gained = loops.sweep_gram(self.hessian, slopes, x, self.l1, 1)
        for _ in range(100):
            # Sweeps find the support and Newton's method the values, however collinear they are.
            loops.sweep_gram(self.hessian, slopes, x, self.l1, int(T("SW", 10)))
            gain = self._solve_on_support(x, slopes)
            gained += gain
            if loops.sweep_gram(self.hessian, slopes, x, self.l1, 1) + gain <= T("GT", 0.1) * gained:
                break
            if monitor.out_of_time():
                break
        return x.reshape(point.theta.shape), 0.0

    def _solve_on_support(self, x: Array, slopes: Array) -> float:
        support = np.flatnonzero((x != 0) | (self.l1 == 0))
        if not len(support):
            return 0.0
        old, l1, slope = x[support], self.l1[support], slopes[support]
        rows = self.hessian[support]
        square = rows[:, support]
        factors = Factors(False, 1)
        factors.update(lambda _: square[None].copy(), np.zeros(len(support)))
        newton = -factors.solve((slope + l1 * np.sign(old))[None])[0]
        if self.single and newton @ (np.diagonal(square) * newton) > 1e4 * (newton @ square @ newton):
            self.single, self.age = False, np.inf  # this flat a direction is lost in float32
        crossing = (l1 > 0) & (old * newton < 0)
        to_zero = np.where(crossing, -old / np.where(crossing, newton, 1), np.inf)
        step, safe = 1.0, min(1.0, to_zero.min())  # up to the first zero, the model must fall
        while True:
            new = np.where(to_zero <= step, 0.0, old + step * newton)
            change = new - old
            gain = -change @ (slope + square @ change / 2) - l1 @ (np.abs(new) - np.abs(old))
            if gain > 0:
                x[support] = new
                slopes += change @ rows
                return float(gain)
            if step == safe:
                return 0.0
            step = max(step / 3, safe) if step > 1e-2 else safe


class ColumnSteps:
    """For wide data: coordinate descent with the exact Hessian, over a growing working set."""

    is_hessian = False

    def __init__(self, objective: Objective, l1: Array) -> None:
        assert isinstance(objective.data, Examples)
        self.objective, self.data, self.l1 = objective, objective.data, l1
        self.seed = objective.problem.seed
        self.centre = objective.frame.centre
        if self.data.X.sparse:  # centring fills a column, so it is for those more than half full
            self.centre = np.where(self.centre**2 > objective.columns.variance, self.centre, 0)
        self.columns = loops.Columns(self.data.X, self.centre, self.data.threads)
        self.uncentred = objective.frame.centre - self.centre

    def target(self, point: Point, monitor: Monitor) -> tuple[Array, float]:
        """The minimiser over the working set, and about what the rest could gain."""
        theta, gradient = point.theta.copy(), point.gradient
        has_intercept = self.objective.problem.free_intercept
        if has_intercept:  # the slopes for columns as they are stored
            gradient = gradient + np.outer(gradient[:, -1], np.append(self.uncentred, 0))
        (classes, features), left_out = self._working_set(theta, gradient)
        self.columns.add(features)
        x, self.seed = theta[classes, features], self.seed + 1
        softmax = self.data.loss == loops.Loss.MULTINOMIAL
        model = loops.ColumnModel(
            self.columns, self.data.curvature, self.data.single_weights, softmax, classes, features,
            gradient[classes, features], x, self.l1[classes, features],
            self.objective.ridge[features], self.seed,
        )  # fmt: skip
        gained = 0.0
        for sweep in range(int(T("MS", 200))):
            gain = model.sweep(sweep % 4 > 1)
            gained += gain
            if gain <= T("CT", 0.1) * gained / (sweep + 1) or monitor.out_of_time():
                break
        if T("DBG",0): print("  ws", len(x), np.count_nonzero(x), sweep+1)
        theta[classes, features] = x
        if has_intercept:
            theta[:, -1] += (theta - point.theta)[:, :-1] @ self.uncentred
        if softmax:
            self._shift_classes(theta)
        return theta, left_out

    def _working_set(self, theta: Array, gradient: Array) -> tuple[tuple[Array, ...], float]:
        """The support and the strongest violators, which may at most double it."""
        held = np.flatnonzero((theta != 0) | (self.l1 == 0))
        excess = (np.abs(gradient) - self.l1).ravel()
        excess[held] = 0
        violators = np.flatnonzero(excess > 0)
        room, left_out = int(max(T("GROW", 1) * len(held), T("WS0", 1000))), 0.0
        if len(violators) > room:
            violators = violators[np.argpartition(excess[violators], -room)[-room:]]
            left_out = np.inf
        return np.divmod(np.concatenate([held, violators]), theta.shape[1]), left_out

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
