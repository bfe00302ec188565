"""An augmented Lagrangian around Newton's method: the hinges on tall or unscaled data.

Each outer step minimises a smoothed hinge exactly enough, takes the slopes that it ends with as
the dual variables, and sharpens the smoothing. See hinge.pxi for the smoothed loss.
"""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.columns import Survey
from fastlin.data.examples import Examples, Sample
from fastlin.data.matrices import Array, scores
from fastlin.solvers.factors import Factors
from fastlin.solvers.monitor import INSEPARABLE, Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem

DEFAULT_MAX_ITER = 200
MOST_NEWTON_STEPS = 60  # in one outer step
THINNING = 11


class Lagrangian:
    """Two classes. Its variables are θ for centred columns, as an Objective's are."""

    def __init__(
        self,
        problem: Problem[Examples],
        start: Array | None,
        monitor: Monitor,
        columns: Survey | None = None,
    ) -> None:
        data, X = problem.data, problem.data.X
        self.problem, self.X, self.threads = problem, X, data.threads
        self.columns = columns or data.survey()
        self.centre = self.columns.mean * problem.free_intercept
        self.spread = self.columns.variance + (self.columns.mean - self.centre) ** 2
        self.sizes = np.sqrt(self.columns.variance) + np.abs(self.columns.mean) / 100
        self.ridge = problem.penalty_scales() ** 2
        self.hard = np.inf == problem.C
        weights = data.row_weights()
        self.costs = (
            np.sign(weights) / (self.spread.sum() or 1) if self.hard else problem.C * weights
        )
        squared = data.loss == loops.Loss.SQUARED_HINGE and not self.hard
        self.signs = 2.0 * data.labels - 1
        self.factors = Factors(X.columns > 40, self.threads)

        sigma = 0.5
        if start is None:
            start = self._rough_start(monitor)
        self.theta = np.zeros(len(self.ridge))
        if start is not None:
            self.theta, sigma = start[0].copy(), 4
            if problem.free_intercept:
                self.theta[-1] += self.theta[:-1] @ self.centre
        # Rows of a huge norm need no sharp smoothing to hold them, and cannot afford one.
        sigma = min(
            sigma,
            (1e9 if X.rows > 3 * X.columns else 1e2)
            / (self.costs.max() * X.columns * np.median(self.spread) + 1e-300),
        )
        first_scores = self._scores(self.theta)
        if not np.abs(first_scores).max() < 1e30:
            data.check_values()
        self.margins, self.shares = (
            np.zeros(X.rows),
            np.full(X.rows, 0.0 if self.hard else min(sigma, 0.5)),
        )
        self.rows = loops.HingeRows(
            self.costs,
            self.signs,
            self.margins,
            self.shares,
            np.inf if self.hard or squared else 1.0,
            0.5 * squared,
            sigma,
            self.threads,
        )
        self.shares[:] = 0
        self.pulled = np.zeros(len(self.ridge))  # Σ αᵢyᵢ[xᵢ − centre, 1]
        self._move(first_scores, 1.0)
        if not np.abs(self.pulled).max() < 1e30:
            data.check_values()

    @property
    def solution(self) -> Array:
        theta = self.theta * self._objective_and_gap()[2]
        if self.problem.free_intercept:
            theta[-1] -= theta[:-1] @ self.centre
        return theta[None]

    @property
    def alpha(self) -> Array:
        return self.costs * self.shares

    def run(self, tol: float, monitor: Monitor) -> Outcome:
        """May be called again with a smaller `tol`."""
        best, last_gap, last_objective, stalls = np.inf, 0.0, 0.0, 0
        while True:
            steps = self._minimise(tol, monitor)
            objective, gap, _ = self._objective_and_gap()
            monitor.iterations += 1
            monitor.record(objective, gap)
            moving = gap < 0.9 * best or abs(objective - last_objective) > 1e-7 * objective
            best, stalls, last_objective = min(best, gap), 0 if moving else stalls + 1, objective
            stop = (
                Stop.PRECISION
                if stalls > 8 or self.rows.sigma > 1e13
                else monitor.halt(DEFAULT_MAX_ITER)
            )
            if self.hard and gap == 1 and self._hulls_meet():
                raise ValueError(INSEPARABLE)
            if gap <= tol or stop:
                return Outcome(objective, gap, monitor.iterations, None if gap <= tol else stop)
            self.rows.anchor()
            if gap > last_gap / 30:  # needless sharpening only costs digits
                self.rows.sigma *= 4 if steps <= 4 else 2
            last_gap = gap
            self._move(self.margins, 0.0)

    def _minimise(self, tol: float, monitor: Monitor) -> int:
        """Newton steps on the smoothed problem, until the smoothing is what limits the gap."""
        for steps in range(MOST_NEWTON_STEPS):
            objective, gap, _ = self._objective_and_gap()
            if gap <= tol or monitor.out_of_time():
                break
            gradient = self.ridge * self.theta - self.pulled
            direction = self._newton_direction(gradient, monitor)
            decrement = -float(gradient @ direction)
            if not decrement > 0:
                break
            change = self._scores(direction)
            step = self._best_step(direction, change, decrement)
            self.theta += step * direction
            self._move(change, step)
            slack = abs(self.loss - self.work)
            if decrement <= 1e-22 * objective or (
                decrement < 0.3 * slack and (self.hard or slack > tol * objective / 2)
            ):
                break
        return steps + 1

    def _objective_and_gap(self) -> tuple[float, float, float]:
        """For θ times the factor that is also returned."""
        penalty = float(self.ridge @ self.theta**2) / 2
        gradient = self.ridge * self.theta - self.pulled
        penalised = self.ridge > 0
        # The dual bound, less what an intercept's unmet constraint Σ αᵢyᵢ = 0 could add to it.
        gap = (gradient[penalised] ** 2 / self.ridge[penalised]).sum() / 2 - self.work
        gap += np.abs(gradient[~penalised]).sum()
        excess, factor = np.inf if self.hard else self.loss, 1.0
        # With no row at its upper bound, clearing every margin may be cheaper than any loss.
        if self.hard or self.pull < self.costs.max():
            rounding = 1e-13 * (1 + np.abs(self.theta[: self.X.columns]) @ self.sizes)
            narrowest = self.margins[self.costs > 0].min() - rounding
            if narrowest > 0 and (stretching := penalty * (1 / narrowest**2 - 1)) < excess:
                excess, factor = stretching, 1 / narrowest
        if excess == np.inf:
            return penalty, 1.0, 1.0
        return (
            penalty + excess,
            min(max(float(gap + excess) / (penalty + excess or 1), 0), 0.99),
            factor,
        )

    def _hulls_meet(self) -> bool:
        """No margin can be wider than ‖w‖ / Σα."""
        finest = np.sqrt(self.spread[self.spread > 0].min(initial=self.spread.max() or 1))
        return bool(self.pull * finest > 1e7 * np.linalg.norm(self.ridge * self.theta))

    def _scores(self, theta: Array) -> Array:
        w = theta[: self.X.columns]
        return scores(self.X, w, theta[len(w) :].sum() - w @ self.centre, self.threads)

    def _move(self, change: Array, step: float) -> None:
        changes, self.free, self.loss, self.pull, self.work, net = self.rows.move(change, step)
        self.pulled[: self.X.columns] += loops.weighted_sum(
            self.X, changes, self.centre, self.threads
        )
        self.pulled[self.X.columns :] = net

    def _best_step(self, direction: Array, change: Array, decrement: float) -> float:
        """Finds the zero of the slope, which is piecewise linear, by bracketed Newton steps."""
        first, second = (self.ridge * direction) @ self.theta, self.ridge @ direction**2
        low, high, step = 0.0, np.inf, 1.0
        for _ in range(60):
            slope, curvature = self.rows.slope(change, step)
            slope, curvature = slope + first + step * second, curvature + second
            if abs(slope) <= 1e-2 * decrement or high - low < 1e-9 * step:
                break
            low, high = (step, high) if slope < 0 else (low, step)
            guess = step - slope / curvature if curvature > 0 else np.inf
            step = (
                guess
                if low < guess < high
                else min(4 * step, low + (high - low) / (2 if low else 8))
            )
        return step

    def _newton_direction(self, gradient: Array, monitor: Monitor) -> Array:
        """Solves (ridge + σ Σ costᵢ x̃ᵢx̃ᵢᵀ) d = −gradient, the sum being over the free rows."""
        X, size, free = self.X, len(gradient), self.free
        factors = self.rows.stiffness * self.costs[free]
        ridge = self.ridge.copy()
        if self.problem.free_intercept:  # no row may be free
            ridge[-1] = 1e-6 * self.rows.stiffness * self.costs.max() if not len(free) else 0
        filled = X.entries / X.rows
        direct = len(free) * loops.gram_cost(filled, X.columns, X.sparse)[0] + size**3 / 60
        iterative = 200 * (2 * len(free) * filled + 10 * size + 5e4)
        if direct > iterative or 10 * size**2 > self.problem.memory_allowance():
            return self._conjugate_gradients(gradient, factors, ridge, monitor)
        sample = Sample(X, free, factors, np.array([0, len(free)]))
        self.factors.update(
            lambda single: sample.grams(self.centre, size, single, self.threads), ridge
        )
        return self.factors.solve(-gradient[None])[0]

    def _conjugate_gradients(
        self, gradient: Array, factors: Array, ridge: Array, monitor: Monitor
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

        # Only columns that outweigh a whole typical row are rescaled: with few free rows, most
        # of the Hessian is the identity, and a full diagonal scaling would spoil that.
        level = np.quantile(self.spread, 0.99) * 10 or 1.0
        scales = np.maximum(np.append(self.spread, 1.0)[: len(ridge)], level)
        diagonal = 1 + factors.sum() * scales
        shape = (len(ridge), len(ridge))
        return cg(
            LinearOperator(shape, hessian_times, dtype=float),
            -gradient,
            rtol=1e-2,
            maxiter=300,
            M=LinearOperator(shape, lambda v: v / diagonal, dtype=float),
        )[0]

    def _rough_start(self, monitor: Monitor) -> Array | None:
        if self.hard or self.X.rows < THINNING * max(300, 20 * self.X.columns):
            return None
        thinned = self.problem.data.thinned(THINNING)
        if thinned.class_totals.min() < 5:
            return None
        smaller = Lagrangian(
            replace(self.problem, data=thinned, C=self.problem.C * 4), None, monitor, self.columns
        )
        smaller.run(3e-2, monitor.branch())
        return smaller.solution
