"""Proximal Newton steps for tall data: the lasso on a sampled Hessian, which needs no pass."""

import numpy as np
from scipy.linalg.blas import dger

from fastlin._native import cholesky, loops
from fastlin.data.matrices import Array
from fastlin.solvers.costs import Option
from fastlin.solvers.factors import Factors
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.problem import Objective, Point
from fastlin.solvers.sampling import Sampling


class GramSteps:
    """Between refreshes, BFGS updates keep the Hessian true."""

    def __init__(self, objective: Objective, l1: Array, option: Option, cold: bool) -> None:
        self.objective, self.l1, self.option = objective, l1.ravel(), option
        self.sampling = Sampling(objective.problem.seed, cold)
        self.damping = self.sampling.damping
        self.hessian = np.empty((0, 0))
        self.single = (
            len(self.l1) > 100 and objective.columns.tails < 1e3 and objective.spread.max() < 1e20
        )
        self.age = np.inf  # steps since the last refresh

    def learn(self, direction: Array, step: float, change: Array, relative_gain: float) -> None:
        self.damping.adapt(step, relative_gain)
        self.age = self.age + 1 if step else np.inf
        moved, change = step * direction.ravel(), change.ravel()
        foreseen = self.hessian @ moved
        if self.age < self.option.passes and moved @ change > 0.1 * (moved @ foreseen) > 0:
            for vector, sign in ((change, 1), (foreseen, -1)):
                dger(sign / (moved @ vector), vector, vector, a=self.hessian.T, overwrite_a=True)

    def reconsider(self) -> bool:
        """Whether a verdict of convergence must wait for a fresh, undamped Hessian."""
        doubtful, self.age = self.damping.lift() or self.age > 0, np.inf
        return doubtful

    def minimise_model(self, point: Point, monitor: Monitor) -> tuple[Array, bool]:
        """The model's minimiser, and whether it was found in full."""
        if self.age >= self.option.passes:
            self._refresh()
        x, slopes = point.theta.ravel().copy(), point.gradient.ravel().copy()
        gained, settled = loops.sweep_gram(self.hessian, slopes, x, self.l1, 1), False
        for _ in range(50):
            # Sweeps find the support and Newton's method the values, however collinear they are.
            loops.sweep_gram(self.hessian, slopes, x, self.l1, 5)
            gain, whole = self._solve_with_drops(x, slopes)
            signs, gained = np.sign(x), gained + gain
            left = loops.sweep_gram(self.hessian, slopes, x, self.l1, 1)
            settled = whole and (np.sign(x) == signs).all()
            enough_for_now = self.damping.in_use and gain + left < 0.1 * gained
            if settled or enough_for_now or monitor.out_of_time():
                break
        return x.reshape(point.theta.shape), bool(settled)

    def _refresh(self) -> None:
        objective, (k, size) = self.objective, self.objective.problem.theta_shape
        sample, extra = self.sampling.draw(objective, self.option)
        upper = sample.grams(objective.frame.centre, size, self.single, objective.data.threads)
        self.hessian = loops.symmetric((cholesky.couple(upper, k, None) if k > 1 else upper)[0])
        diagonal = np.einsum("ii->i", self.hessian)
        diagonal[:] = np.abs(diagonal) * (1 + (1e-6 if self.single else 1e-14))
        diagonal += np.tile(objective.ridge + extra, k) + 1e-100
        self.age = 0

    def _solve_with_drops(self, x: Array, slopes: Array) -> tuple[float, bool]:
        """Solves again whenever a step ends at a zero, as often as the support's size affords."""
        gained = 0.0
        for _ in range(int(1e6 / (np.count_nonzero(x) ** 2 + 1e4)) + 1):
            gain, whole = self._solve_on_support(x, slopes)
            gained += gain
            if whole:
                break
        return gained, whole

    def _solve_on_support(self, x: Array, slopes: Array) -> tuple[float, bool]:
        """A Newton step with the signs held. Returns its gain, and whether it was taken whole."""
        support = np.flatnonzero((x != 0) | (self.l1 == 0))
        if not len(support):
            return 0.0, True
        old, l1, slope = x[support], self.l1[support], slopes[support]
        rows = self.hessian[support]
        square = rows.take(support, axis=1)
        factors = Factors(False, 1)
        factors.update(lambda _: square[None].copy(), np.zeros(len(support)))
        newton = -factors.solve((slope + l1 * np.sign(old))[None])[0]
        if self.single and np.diagonal(square) @ newton**2 > 1e5 * (newton @ square @ newton):
            self.single, self.age = False, np.inf  # this flat a direction is lost in float32
        crossing = (l1 > 0) & (old * newton < 0)
        to_zero = np.where(crossing, -old / np.where(crossing, newton, 1), np.inf)
        step, safe = 1.0, min(1.0, to_zero.min())  # up to the first zero, the model must fall
        while True:
            new = np.where(to_zero <= step, 0.0, old + step * newton)
            change = new - old
            gain = -change @ (slope + square @ change / 2) - l1 @ (np.abs(new) - np.abs(old))
            if gain > 0 or step == safe:
                break
            step = max(step / 3, safe) if step > 1e-2 else safe
        if gain > 0:
            x[support] = new
            slopes += change @ rows
        return max(float(gain), 0.0), safe == 1 or gain <= 0
