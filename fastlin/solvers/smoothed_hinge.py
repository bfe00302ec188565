"""The inner problem of the augmented Lagrangian, and one Newton step on it. See hinge.pxi."""

from collections.abc import Callable

import numpy as np

from fastlin._native import loops
from fastlin.data.columns import Survey
from fastlin.data.examples import Examples, Sample
from fastlin.data.matrices import Array, scores
from fastlin.solvers.factors import Factors
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.problem import Problem
from fastlin.solvers.row_factors import RowFactors, row_factor_cost


class SmoothedHinge:
    """Two classes. `theta` is for centred columns, as an Objective's variables are."""

    def __init__(self, problem: Problem[Examples], columns: Survey, start: Array | None) -> None:
        data, X = problem.data, problem.data.X
        self.problem, self.X, self.threads = problem, X, data.threads
        self.centre = columns.mean * problem.free_intercept
        self.spread = columns.variance + (columns.mean - self.centre) ** 2
        self.ridge = problem.penalty_scales() ** 2
        self.factors = Factors(X.columns > 40, self.threads)
        self.theta = np.zeros(len(self.ridge)) if start is None else start[0].copy()
        if problem.free_intercept:
            self.theta[-1] += self.theta[:-1] @ self.centre

        self.hard = problem.C == np.inf
        self.costs = problem.C * data.row_weights()
        if self.hard:  # the costs then only set a scale
            self.costs = np.sign(data.row_weights()) / (self.spread.sum() or 1)
        # Rows of a huge norm need no sharp smoothing to hold them, and cannot afford one.
        rank = max(X.columns // 2, X.columns - X.rows)  # of the columns that a fit leans on
        grip = self.costs.max() * X.columns * np.partition(self.spread, rank)[rank] + 1e-300
        sigma = min(0.5 if start is None else 4, (1e9 if X.rows > 3 * X.columns else 1e2) / grip)
        softness = 0.5 if data.loss == loops.Loss.SQUARED_HINGE and not self.hard else 0.0
        top = np.inf if self.hard or softness else 1.0
        anchors = np.full(X.rows, 0.0 if self.hard else min(sigma, 0.5))
        self.rows = loops.HingeRows(
            self.costs, 2.0 * data.labels - 1, anchors, top, softness, sigma, self.threads
        )
        self.pulled = np.zeros(len(self.ridge))  # Σ αᵢyᵢ[xᵢ − centre, 1]
        first_scores = self._scores(self.theta)
        self._move(first_scores, 1.0)
        if not np.abs(first_scores).max() + np.abs(self.pulled).max() < 1e30:
            data.check_values()

    @property
    def gradient(self) -> Array:
        return self.ridge * self.theta - self.pulled

    def anchor(self, sharpening: float) -> None:
        """The outer step: the present shares become the multipliers, and σ grows."""
        self.rows.anchor()
        self.rows.sigma *= sharpening
        self._move(self.rows.margins, 0.0)

    def newton_step(self, monitor: Monitor) -> float:
        """Returns the decrement."""
        gradient = self.gradient
        direction = self._direction(gradient, monitor)
        decrement = -float(gradient @ direction)
        if not decrement > 0:
            return 0.0
        change = self._scores(direction)
        step = self._best_step(direction, change, decrement)
        self.theta += step * direction
        self._move(change, step)
        return decrement

    def _scores(self, theta: Array) -> Array:
        w = theta[: self.X.columns]
        return scores(self.X, w, theta[len(w) :].sum() - w @ self.centre, self.threads)

    def _move(self, change: Array, step: float) -> None:
        changes, self.free, self.loss, self.pull, self.bound, net = self.rows.move(change, step)
        n = self.X.columns
        self.pulled[:n] += loops.weighted_sum(self.X, changes, self.centre, self.threads)
        self.pulled[n:] = net

    def _best_step(self, direction: Array, change: Array, decrement: float) -> float:
        """Finds the zero of the slope, which is piecewise linear, by bracketed Newton steps."""
        first, second = (self.ridge * direction) @ self.theta, self.ridge @ direction**2
        low, high, step = 0.0, np.inf, 1.0
        # Past the minimum a slope can be slight and yet climb for ever, so bound the climb.
        climb = 1e-2 * min(decrement, self.loss + self.ridge @ self.theta**2)
        for trial in range(100):
            slope, curvature = self.rows.slope(change, step)
            slope, curvature = slope + first + step * second, curvature + second
            if abs(slope) <= 1e-2 * decrement and slope * (step - low) <= climb:
                return step
            low, high = (step, high) if slope < 0 else (low, step)
            if high - low < 1e-12 * step:
                return high
            guess = step - slope / curvature if curvature > 0 else np.inf
            cautious = 8 * low if high == np.inf else max((low * high) ** 0.5, high / 8)
            trusted = low < guess < min(high, 8 * step) and (trial < 6 or trial % 2)
            step = guess if trusted else cautious
        return low

    def _direction(self, gradient: Array, monitor: Monitor) -> Array:
        """Solves (ridge + σ Σ costᵢ x̃ᵢx̃ᵢᵀ) d = −gradient, the sum being over the free rows."""
        X, size, free = self.X, len(gradient), self.free
        factors, ridge = self.rows.stiffness * self.costs[free], self.ridge.copy()
        if self.problem.free_intercept and not len(free):
            ridge[-1] = 1e-6 * self.rows.stiffness * self.costs.max()
        filled = X.entries / X.rows
        direct = len(free) * loops.gram_cost(filled, X.columns, X.sparse)[0] + size**3 / 60
        iterative = 200 * (2 * len(free) * filled + 10 * size + 5e4)
        sample = Sample(X, free, factors, np.array([0, len(free)]))
        by_rows = (
            row_factor_cost(self.problem.data.shape, len(free)) if len(free) < size else np.inf
        )
        if 10 * size**2 > self.problem.memory_allowance():
            direct = np.inf
        if by_rows < min(direct / 2, 20 * iterative):
            exact = RowFactors(sample, 0, self.centre, ridge)
            return self._conjugate_gradients(gradient, factors, ridge, exact.solve, monitor)
        if direct > 5 * iterative:
            return self._conjugate_gradients(
                gradient, factors, ridge, self._scaling(factors), monitor
            )
        self.factors.update(
            lambda single: sample.grams(self.centre, size, single, self.threads), ridge
        )
        return self.factors.solve(-gradient[None])[0]

    def _conjugate_gradients(
        self,
        gradient: Array,
        factors: Array,
        ridge: Array,
        precondition: Callable[[Array], Array],
        monitor: Monitor,
    ) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        n, pulls = self.X.columns, np.zeros(self.X.rows)

        def hessian_times(v: Array) -> Array:
            monitor.out_of_time()
            change = loops.row_scores(self.X, self.free, v[:n], self.threads)
            pulls[self.free] = factors * (change + (v[n:].sum() - v[:n] @ self.centre))
            product = ridge * v
            product[:n] += loops.weighted_sum(self.X, pulls, self.centre, self.threads)
            product[n:] += pulls.sum()
            return product

        shape = len(ridge), len(ridge)
        hessian = LinearOperator(shape, hessian_times, dtype=float)
        inverse = LinearOperator(shape, precondition, dtype=float)
        return cg(hessian, -gradient, rtol=1e-2, maxiter=300, M=inverse)[0]

    def _scaling(self, factors: Array) -> Callable[[Array], Array]:
        """Rescales only columns that stand out, as most of the Hessian may be the identity."""
        level = np.quantile(self.spread, 0.99) * 10 or 1.0
        sizes = np.maximum(np.append(self.spread, 1.0)[: len(self.ridge)], level)
        diagonal = 1 + factors.sum() * sizes
        return lambda v: v / diagonal
