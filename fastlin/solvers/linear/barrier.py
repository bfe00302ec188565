"""The last resort: a barrier method whose Newton systems are solved by QR.

The other solvers factor AᵀHA, which squares the condition number and so loses the difference
between two Unix times. And where a weak penalty makes nearly a linear program, they crawl from one
kink to the next. Here each kink, of the hinge or of the L1 term, is rounded by a logarithmic
barrier of weight μ, which costs the objective about μ. See Boyd and Vandenberghe, "Convex
Optimization", chapter 11. It is far slower than they are, so it is for modest sizes only.
"""

from typing import NamedTuple

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import EPSILON, PrimalPoint
from fastlin.objectives.losses import RowHessians
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.rounds import Correction, Effort
from fastlin.solvers.linear.correction.slopes import MovableSlopes
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.linear.hessian.orthogonal import orthogonal_cost, orthogonal_inverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


def barrier(objective: Objective, start: Point | None, monitor: Monitor) -> "Barrier | None":
    """None where it does not apply, or would take too long. It starts from no weights."""
    problem, data = objective.problem, objective.problem.data
    if not isinstance(data, Examples) or problem.loss.name == "hard_margin":
        return None
    if problem.free_features or problem.penalty.bounds is not None:
        return None
    if problem.loss.splits and data.outputs > 1:
        return None
    largest = problem.design(data).column_sizes(np.arange(data.X.rows), data.row_weights())[1]
    used = np.flatnonzero(largest)
    cost = orthogonal_cost(data.X.rows, len(used), data.outputs)
    suits = largest[: data.X.columns].any() and cost < tuning.BARRIER_STEP_COST
    return Barrier(objective, used, monitor) if suits else None


class Derivatives(NamedTuple):
    slopes: Array
    curvatures: Array


def rounded_abs(x: Array, mu: float) -> Derivatives:
    """Of the least t − μ log(t² − x²), which tends to |x|."""
    root = np.hypot(mu, x)
    return Derivatives(x / (mu + root), mu / (root * (mu + root)))


class Barrier:
    """Works on the `used` variables, as a dense matrix. An iteration is one value of μ."""

    most_iterations = 40.0
    loosest_aim = np.inf

    def __init__(self, objective: Objective, used: Array, monitor: Monitor) -> None:
        problem: Problem[Examples] = objective.problem
        self.problem, self.used, self.monitor = problem, used, monitor
        self.design, self.penalty = problem.design(problem.data), problem.penalty.take(used)
        self.losses, self.lines = problem.data.losses(problem.loss.name), self.design.columns(used)
        self.x = problem.null_model()[:, used]
        self.scores = self.x @ self.lines
        self.kinks = self.x.size + self.scores.size
        self.value, self.estimate = objective.null_value, 1.0
        self.mu = self.value / self.kinks

    def advance(self, tol: float) -> bool:
        if self.estimate < EPSILON:
            return False
        self.mu /= tuning.BARRIER_RATIO
        self.scores = self.x @ self.lines  # their running sums have drifted
        for _ in range(tuning.BARRIER_STEPS):
            if self.monitor.out_of_time() or self._newton_step() < self.mu / 100:
                break
        self.value = self.losses.at(self.scores)[0] + self.penalty(self.x)
        self.estimate = min(self.kinks * self.mu / self.value, 1.0)
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        """A weight goes to zero if the barrier holds it more firmly than the rows do."""
        problem, rows = self.problem, self._rows(self.scores)
        firmness = self.penalty.l1**2 * rounded_abs(self.penalty.l1 * self.x, self.mu).curvatures
        theta = np.zeros(problem.theta_shape)
        theta[:, self.used] = self.x * (firmness <= rows.curvatures @ np.square(self.lines.T))
        scores = self.design.times(theta)
        factors = 1.0
        if not problem.loss.smooth:  # with these, the correction's Hessian is the barrier's
            factors = rows.curvatures[0] / np.maximum(problem.data.row_weights(), 1e-300)
        every_row = np.arange(problem.data.X.rows)
        duals = Correction(
            problem=problem,
            theta=theta,
            value=self.value,
            slopes=MovableSlopes(problem.loss, problem.data, rows.slopes, factors, every_row),
            scores=scores,
            gradient=self.design.transposed_times(rows.slopes),
            effort=Effort(allowed_gap, tuning.CORRECTION_STEPS, self.monitor),
            invert=self._invert,
            variables=self.used,
        )
        return Proposal(PrimalPoint(theta, problem.centring, self.losses.at(scores)[0]), duals)

    def _invert(self, system: NewtonSystem) -> Inverse:
        ridge = np.broadcast_to(system.ridge, self.x.shape)
        if system.active is not None:
            ridge = np.where(system.active, ridge, np.inf)
        lines = system.design.columns(np.arange(len(self.used)))
        return orthogonal_inverse(lines, system.hessians, ridge)

    def _newton_step(self) -> float:
        """Returns the decrement."""
        from scipy.optimize import brentq  # slow to import, and few fits come here

        rows, penalty = self._rows(self.scores), self._penalty(self.x)
        hessians = RowHessians(rows.curvatures)
        if self.problem.loss.smooth:
            hessians = self.problem.loss.hessians(rows.slopes, self.problem.data.score_weights())
        gradient = rows.slopes @ self.lines.T + penalty.slopes
        direction = orthogonal_inverse(self.lines, hessians, penalty.curvatures)(-gradient)
        level = self.penalty.l1 == 0  # where the softmax's weights sum to zero
        direction[:, level] = self.problem.loss.without_shift(direction[:, level])
        moves = direction @ self.lines

        def slope(step: float) -> float:
            of_rows = np.vdot(self._rows(self.scores + step * moves).slopes, moves)
            return of_rows + np.vdot(self._penalty(self.x + step * direction).slopes, direction)

        decrement, step = -slope(0.0), 1.0
        if not decrement > 0:
            return 0.0
        if slope(step) > 0:
            step = brentq(slope, 0.0, step, xtol=1e-300, rtol=1e-12, maxiter=200, disp=False)
        self.x, self.scores = self.x + step * direction, self.scores + step * moves
        return decrement

    def _rows(self, scores: Array) -> Derivatives:
        data, loss = self.problem.data, self.problem.loss
        if loss.smooth:
            slopes = self.losses.at(scores)[1]
            return Derivatives(slopes, loss.hessians(slopes, data.score_weights()).curvatures())
        # max(0, t) = (t + |t|) / 2
        weights, signs = data.row_weights(), 2 * data.targets - 1
        margins = signs * (scores if data.offsets is None else scores + data.offsets)
        size = rounded_abs(weights * (1 - margins), self.mu)
        return Derivatives(
            -signs * weights * (1 + size.slopes) / 2, weights**2 * size.curvatures / 2
        )

    def _penalty(self, x: Array) -> Derivatives:
        l1, l2 = self.penalty.l1, self.penalty.l2
        size = rounded_abs(l1 * x, self.mu)
        return Derivatives(l2 * x + l1 * size.slopes, l2 + l1**2 * size.curvatures)
