"""An augmented Lagrangian around Newton's method: the hinges on tall or unscaled data.

Each outer step minimises a smoothed hinge exactly enough, takes the slopes that it ends with as
the dual variables, and sharpens the smoothing.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlin.data.columns import Survey
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome, Stop
from fastlin.solvers.problem import THINNING, Problem
from fastlin.solvers.smoothed_hinge import SmoothedHinge

DEFAULT_MAX_ITER = 200
MOST_NEWTON_STEPS = 60  # in one outer step


class Standing(NamedTuple):
    objective: float
    gap: float  # relative; 1 only if there is no feasible point yet
    stretch: float  # both are for θ times this
    slack: float  # the part of the absolute gap that is due to the smoothing


class Lagrangian:
    def __init__(
        self,
        problem: Problem[Examples],
        start: Array | None,
        monitor: Monitor,
        columns: Survey | None = None,
    ) -> None:
        self.problem, self.columns = problem, columns or problem.data.survey()
        start = self._rough_start(monitor) if start is None else start
        self.inner = SmoothedHinge(problem, self.columns, start)
        self._best = Standing(np.inf, 1.0, 1.0, 0.0), self.inner.theta, np.empty(0)  # with θ and α

    @property
    def solution(self) -> Array:
        theta = self._best[1].copy()
        if self.problem.free_intercept:
            theta[-1] -= theta[:-1] @ self.inner.centre
        return theta[None]

    @property
    def alpha(self) -> Array:
        return self._best[2]

    def run(self, tol: float, monitor: Monitor) -> Outcome:
        """May be called again with a smaller `tol`."""
        last, stalls = Standing(0.0, 0.0, 1.0, 0.0), 0
        while True:
            steps = self._minimise(tol, monitor)
            objective, gap, *_ = standing = self._standing()
            monitor.iterations += 1
            monitor.record(objective, gap)
            best = self._keep_if_best(standing)
            if gap <= tol:
                return Outcome(objective, gap, monitor.iterations)
            if gap == 1 and self._hulls_meet():
                raise InseparableError
            moving = gap < 0.9 * last.gap or abs(objective - last.objective) > 1e-7 * objective
            stalls = 0 if moving and (best is standing or best.gap > 1e-8) else stalls + 1
            stuck = stalls > 8 or self.inner.rows.sigma > (1e40 if self.inner.hard else 1e13)
            if stop := Stop.PRECISION if stuck else monitor.halt(DEFAULT_MAX_ITER):
                return Outcome(best.objective, best.gap, monitor.iterations, stop)
            # Needless sharpening only costs digits, and hasty sharpening Newton steps.
            needless = gap < last.gap / 30 or (gap < 1e-3 and standing.slack < gap * objective / 30)
            self.inner.anchor(1 if needless else 4 if steps <= 4 else 2)
            last = standing

    def _keep_if_best(self, standing: Standing) -> Standing:
        """Past the limit of precision, iterates get worse again. Returns the best standing."""
        best, inner = self._best[0], self.inner
        if standing.gap <= best.gap or best.gap > 1e-2:
            self._best = standing, inner.theta * standing.stretch, inner.costs * inner.rows.shares
        return self._best[0]

    def _minimise(self, tol: float, monitor: Monitor) -> int:
        """Newton steps until the smoothing is what limits the gap. Returns how many."""
        inner, standing, steps = self.inner, self._standing(), 0
        while steps < MOST_NEWTON_STEPS and not monitor.out_of_time():
            if standing.gap <= tol:
                break
            decrement, steps = inner.newton_step(monitor), steps + 1
            objective, _, _, slack = standing = self._standing()
            slack_matters = inner.hard or slack > tol * objective / 2
            if decrement <= 1e-22 * objective or (slack_matters and decrement < 0.3 * slack):
                break
        return steps

    def _standing(self) -> Standing:
        inner, penalised = self.inner, self.inner.ridge > 0
        penalty, gradient = float(inner.ridge @ inner.theta**2) / 2, inner.gradient
        # Penalty minus dual value, plus what an unmet Σ αᵢyᵢ = 0 could have added to the latter.
        gap = (gradient[penalised] ** 2 / inner.ridge[penalised]).sum() / 2 - inner.bound
        gap += np.abs(gradient[~penalised]) @ (1 + np.abs(inner.theta[~penalised]))
        excess, stretch = np.inf if inner.hard else inner.loss, 1.0
        # With no row at its upper bound, clearing every margin may be cheaper than any loss.
        if inner.hard or inner.pull < inner.costs.max():
            sizes = np.sqrt(self.columns.variance) + np.abs(self.columns.mean) / 100
            rounding = 1e-13 * (1 + np.abs(inner.theta[: len(sizes)]) @ sizes)
            narrowest = float(inner.rows.margins[inner.costs > 0].min() - rounding)
            if narrowest > 1e-100 and (price := penalty * (1 / narrowest**2 - 1)) < excess:
                excess, stretch = price, 1 / narrowest
        if excess == np.inf:
            return Standing(penalty, 1.0, 1.0, abs(inner.loss - inner.bound))
        relative = float(gap + excess) / (penalty + excess or 1)
        return Standing(
            penalty + excess, min(max(relative, 0), 0.99), stretch, abs(excess - inner.bound)
        )

    def _hulls_meet(self) -> bool:
        """No margin can be wider than ‖w‖ / Σα."""
        inner, spread = self.inner, self.inner.spread
        finest = np.sqrt(spread[spread > 0].min(initial=spread.max() or 1))
        return bool(inner.pull * finest > 1e7 * np.linalg.norm(inner.ridge * inner.theta))

    def _rough_start(self, monitor: Monitor) -> Array | None:
        problem, X = self.problem, self.problem.data.X
        if problem.C == np.inf or X.rows < THINNING * max(300, 20 * X.columns):
            return None
        thinned = problem.data.thinned(THINNING)
        if thinned.class_totals.min() < 5:
            return None
        rough = replace(problem, data=thinned, C=4 * problem.C)
        smaller = Lagrangian(rough, None, monitor, self.columns)
        smaller.run(3e-2, monitor.branch())
        return smaller.solution
