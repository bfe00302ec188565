"""The method of multipliers around Newton's method.

Each iteration minimises a hinge smoothed over a width 1/σ, in which row i has the dual variable
clip(αᵢ + σ(1 − marginᵢ)). Those become the new α, and σ grows. See Yan and Li, "An efficient
augmented Lagrangian method for support vector machine", 2020.
"""

from typing import NamedTuple

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.rounds import Correction, Effort
from fastlin.solvers.linear.correction.slopes import MovableSlopes
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.lagrangian.narrowing import Narrowing
from fastlin.solvers.linear.lagrangian.smoothed_hinge import SmoothedHinge
from fastlin.solvers.monitor import InseparableError, Monitor
from fastlin.solvers.tuning import linear as tuning


class Estimate(NamedTuple):
    """From the running sums, so only a guide."""

    value: float
    gap: float  # relative; 1 only if there is no feasible point yet
    smoothing: float  # the part of the absolute gap that is due to it


class Lagrangian:
    most_iterations = 200.0
    loosest_aim = np.inf

    def __init__(self, objective: Objective, start: Point | None, monitor: Monitor) -> None:
        self.problem: Problem[Examples] = objective.problem
        self.objective, self.monitor = objective, monitor
        self.inner = SmoothedHinge(self.problem, start.theta if start else self._rough_solution())
        self.progress, self.last = self._progress(), Estimate(0.0, 0.0, 0.0)
        self.steps: int | None = None  # of the last minimisation
        self.stalls = 0

    @property
    def value(self) -> float:
        return self.progress.value

    @property
    def estimate(self) -> float:
        return self.progress.gap

    def advance(self, tol: float) -> bool:
        inner, (value, gap, smoothing), last = self.inner, self.progress, self.last
        if self.steps is not None:
            if gap == 1 and self._hulls_meet():
                raise InseparableError
            moving = gap < 0.9 * last.gap or abs(value - last.value) > 1e-7 * value
            self.stalls = 0 if moving or smoothing > gap * value / 2 else self.stalls + 1
            if self.stalls > 8 or inner.rows.sigma > (1e40 if inner.hard else 1e13):
                return False
            # Needless sharpening only costs digits, and hasty sharpening Newton steps.
            needless = gap < last.gap / 30 or (gap < 1e-3 and smoothing < gap * value / 30)
            inner.update_multipliers(1 if needless else 4 if self.steps <= 4 else 2)
            self.last = self.progress
        self._minimise(min(tol, gap / 3))
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        problem, inner = self.problem, self.inner
        theta, losses = inner.theta[None].copy(), problem.data.losses(problem.loss.name)
        scores = inner.design.times(theta)  # the running sums have drifted
        loss = losses.at(scores)[0]
        if (factor := self._enlargement(inner.signs * scores[0], loss)[0]) != 1:
            theta, scores = factor * theta, factor * scores
            loss = losses.at(scores)[0]
        slopes = inner.weights * inner.rows.duals
        support, free = np.flatnonzero(slopes > 0), inner.free
        slopes *= inner.signs
        slopes = np.negative(slopes, out=slopes)[None]
        gradient = inner.design.take(support).transposed_times(slopes.take(support, axis=1))
        # With these, the correction's Hessian is that of the smoothed hinge.
        weights = 1.0 if problem.data.weights is None else problem.data.weights[free]
        factors = inner.factors() / (weights * (2 if problem.loss.smooth else 1))
        duals = Correction(
            problem=problem,
            theta=theta,
            value=self.value,
            slopes=MovableSlopes(problem.loss, problem.data, slopes, factors, free),
            scores=scores,
            gradient=gradient,
            effort=Effort(allowed_gap, tuning.CORRECTION_STEPS, self.monitor),
            invert=lambda _: inner.inverse()[0],
        )
        return Proposal(PrimalPoint(theta, problem.centring, loss), duals)

    def _minimise(self, tol: float) -> None:
        """Newton steps until the smoothing is what limits the gap."""
        whole, self.steps, self.progress = self.inner, 0, self._progress()
        one_pass, narrowing = costs.pass_cost(self.problem.data.shape, 1), None
        while self.steps < tuning.INNER_STEPS and self.progress.gap > tol:
            if self.monitor.out_of_time():
                break
            if narrowing := narrowing or Narrowing.of(whole):
                self.inner = narrowing.part
            self.inner.newton_step(self.monitor)
            self.steps, self.progress = self.steps + 1, self._progress()
            self.objective.spent += self.inner.cost / one_pass + (not narrowing)
            if narrowing and (self._is_minimal(tol) or narrowing.has_strayed):
                narrowing = None
                self._widen(whole)
            if self._is_minimal(tol):
                break
        if narrowing:
            self._widen(whole)

    def _is_minimal(self, tol: float) -> bool:
        decrement, (value, gap, smoothing) = self.inner.decrement, self.progress
        smoothing_matters = self.inner.hard or smoothing > tol * value / 2
        is_level = decrement <= 1e-22 * value or (smoothing_matters and decrement < 0.3 * smoothing)
        return gap <= tol or is_level

    def _widen(self, whole: SmoothedHinge) -> None:
        whole.adopt(self.inner)
        self.inner = whole
        self.progress = self._progress()

    def _progress(self) -> Estimate:
        inner, gradient = self.inner, self.inner.gradient
        penalised, penalty = inner.l2 > 0, float(inner.l2 @ inner.theta**2) / 2
        excess = self._enlargement(inner.rows.margins, np.inf if inner.hard else inner.loss)[1]
        if excess == np.inf:
            return Estimate(penalty, 1.0, abs(inner.loss - inner.bound))
        # What the gradient costs the proof: little more than the decrement, once it is corrected.
        unsolved = (gradient[penalised] ** 2 / inner.l2[penalised]).sum() / 2
        unsolved += np.abs(gradient[~penalised]) @ (1 + np.abs(inner.theta[~penalised]))
        gap = excess - inner.bound + min(unsolved, tuning.CORRECTED_DECREMENT * inner.decrement)
        relative = min(max(float(gap) / (penalty + excess or 1), 0), 0.99)
        return Estimate(penalty + excess, relative, abs(excess - inner.bound))

    def _enlargement(self, margins: Array, loss: float) -> tuple[float, float]:
        """A factor for θ, and by how much the objective there exceeds the penalty of θ itself.

        With no row at its upper bound, clearing every margin may be cheaper than any loss.
        """
        inner, survey = self.inner, self.problem.survey
        if self.problem.data.has_offsets or (
            loss < np.inf and inner.alpha_sum > inner.weights.max()
        ):
            return 1.0, loss
        sizes = np.sqrt(survey.variance) + np.abs(survey.mean) / 100
        rounding = 1e-13 * (1 + np.abs(inner.theta[: len(sizes)]) @ sizes)
        narrowest = float(margins[inner.weights > 0].min() - rounding)
        price = inner.l2 @ inner.theta**2 / 2 * (1 / max(narrowest, 1e-100) ** 2 - 1)
        return (1 / narrowest, float(price)) if narrowest > 1e-100 and price < loss else (1.0, loss)

    def _hulls_meet(self) -> bool:
        """No margin can be wider than ‖w‖ / Σα."""
        inner, squares = self.inner, self.inner.squares
        finest = np.sqrt(squares[squares > 0].min(initial=squares.max() or 1))
        return bool(inner.alpha_sum * finest > 1e7 * np.linalg.norm(inner.l2 * inner.theta))

    def _rough_solution(self) -> Array | None:
        """On a fraction of the rows, where passes are cheap."""
        problem, X = self.problem, self.problem.data.X
        enough = X.rows >= tuning.THINNING * max(1000, 3 * X.columns)
        if problem.loss.name == "hard_margin" or not enough:
            return None
        thinned = problem.data.thinned(tuning.THINNING)
        if thinned.class_totals.min() < 5:
            return None
        smaller = problem.variant(problem.penalty.scaled(1 / 4), thinned)
        solver = Lagrangian(Objective(smaller), None, self.monitor)
        for _ in range(int(self.most_iterations)):
            if solver.estimate <= 3e-2 or self.monitor.out_of_time() or not solver.advance(3e-2):
                break
        return problem.adopted(solver.inner.theta[None], smaller)
