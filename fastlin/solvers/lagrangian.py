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
from fastlin.solvers.monitor import INSEPARABLE, Monitor, Outcome, Stop
from fastlin.solvers.problem import THINNING, Problem
from fastlin.solvers.smoothed_hinge import SmoothedHinge

DEFAULT_MAX_ITER = 200
MOST_NEWTON_STEPS = 60  # in one outer step


class Standing(NamedTuple):
    objective: float
    gap: float  # relative; 1 only if there is no feasible point yet
    stretch: float  # both are for θ times this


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

    @property
    def solution(self) -> Array:
        theta = self.inner.theta * self._standing().stretch
        if self.problem.free_intercept:
            theta[-1] -= theta[:-1] @ self.inner.centre
        return theta[None]

    @property
    def alpha(self) -> Array:
        return self.inner.costs * self.inner.rows.shares

    def run(self, tol: float, monitor: Monitor) -> Outcome:
        """May be called again with a smaller `tol`."""
        best_gap, last, stalls = np.inf, Standing(0.0, 0.0, 1.0), 0
        while True:
            steps = self._minimise(tol, monitor)
            objective, gap, _ = standing = self._standing()
            monitor.iterations += 1
            monitor.record(objective, gap)
            if gap <= tol:
                return Outcome(objective, gap, monitor.iterations)
            if gap == 1 and self._hulls_meet():
                raise ValueError(INSEPARABLE)
            moving = gap < 0.9 * best_gap or abs(objective - last.objective) > 1e-7 * objective
            best_gap, stalls = min(best_gap, gap), 0 if moving else stalls + 1
            stuck = stalls > 8 or self.inner.rows.sigma > 1e13
            if stop := Stop.PRECISION if stuck else monitor.halt(DEFAULT_MAX_ITER):
                return Outcome(objective, gap, monitor.iterations, stop)
            # Needless sharpening only costs digits, and hasty sharpening Newton steps.
            self.inner.anchor(1 if gap < last.gap / 30 else 4 if steps <= 4 else 2)
            last = standing

    def _minimise(self, tol: float, monitor: Monitor) -> int:
        """Newton steps until the smoothing is what limits the gap. Returns how many."""
        inner, steps = self.inner, 0
        while steps < MOST_NEWTON_STEPS and not monitor.out_of_time():
            objective, gap, _ = self._standing()
            if gap <= tol:
                break
            decrement, steps = inner.newton_step(monitor), steps + 1
            slack = abs(inner.loss - inner.bound)
            slack_matters = inner.hard or slack > tol * objective / 2
            if decrement <= 1e-22 * objective or (slack_matters and decrement < 0.3 * slack):
                break
        return steps

    def _standing(self) -> Standing:
        inner, penalised = self.inner, self.inner.ridge > 0
        penalty, gradient = float(inner.ridge @ inner.theta**2) / 2, inner.gradient
        # Penalty minus dual value, plus what an unmet Σ αᵢyᵢ = 0 could have added to the latter.
        gap = (gradient[penalised] ** 2 / inner.ridge[penalised]).sum() / 2 - inner.bound
        gap += np.abs(gradient[~penalised]).sum()
        excess, stretch = np.inf if inner.hard else inner.loss, 1.0
        # With no row at its upper bound, clearing every margin may be cheaper than any loss.
        if inner.hard or inner.pull < inner.costs.max():
            sizes = np.sqrt(self.columns.variance) + np.abs(self.columns.mean) / 100
            rounding = 1e-13 * (1 + np.abs(inner.theta[: len(sizes)]) @ sizes)
            narrowest = float(inner.rows.margins[inner.costs > 0].min() - rounding)
            if narrowest > 1e-100 and (price := penalty * (1 / narrowest**2 - 1)) < excess:
                excess, stretch = price, 1 / narrowest
        if excess == np.inf:
            return Standing(penalty, 1.0, 1.0)
        relative = float(gap + excess) / (penalty + excess or 1)
        return Standing(penalty + excess, min(max(relative, 0), 0.99), stretch)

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
