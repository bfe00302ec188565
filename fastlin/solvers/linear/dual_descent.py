"""Dual coordinate descent: a handful of epochs on wide, well-scaled data.

With w = Σ αᵢyᵢxᵢ at hand, each αᵢ in turn is solved for exactly. See Hsieh et al., "A dual
coordinate descent method for large-scale linear SVM", 2008, and Yu, Huang and Lin, "Dual coordinate
descent methods for logistic regression and maximum entropy models", 2011.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin.data.design import Centring, Design
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import DualPoint, PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.slopes import MovableSlopes, sum_rounding
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


def dual_descent(
    objective: Objective, start: Point | None, monitor: Monitor
) -> "DualDescent | None":
    """None where it does not apply, or would crawl."""
    problem, data = objective.problem, objective.problem.data
    l2 = problem.penalty.l2[: data.shape.columns]
    known = problem.loss.name in tuning.DUAL_PATIENCE
    if not known or not 0 < l2.min() == l2.max() < 1e20:
        return None
    solver = DualDescent(objective, monitor)
    if not solver.is_promising:
        return None
    if start is not None:
        solver.start_near(problem.centring.raw(start.theta))
    return solver


def _patience(problem: Problem, stiffness: float) -> float:
    """Epochs that cost about as much as the solvers that would take over."""
    shape, k = problem.data.shape, problem.data.outputs
    patience: float = tuning.DUAL_PATIENCE[problem.loss.name]
    if problem.loss.smooth:
        share = min(costs.primal_epochs(shape, k) / tuning.PATIENT_EPOCHS, 1)
        patience *= share if k > 1 else share**2
    if problem.loss.hinged:
        step = k * (costs.pass_cost(shape, 1) + costs.cholesky_cost(shape.columns))
        lagrangian = tuning.FACTORED_STEPS * step / costs.epoch_cost(shape, k)
        patience *= max(stiffness / tuning.PRIMAL_STIFFNESS, 1)
        patience = min(patience, lagrangian, tuning.DUAL_PATIENCE["hinge"])
    return max(patience, tuning.LEAST_PATIENCE)


class Mark(NamedTuple):
    epochs: float
    gap: float  # the least so far
    gain: float  # in the last epoch


class DualDescent:
    """Gives up if the gap's decline so far foretells more epochs than are worthwhile."""

    most_iterations = loosest_aim = np.inf

    def __init__(self, objective: Objective, monitor: Monitor) -> None:
        problem: Problem[Examples] = objective.problem
        data, self.l2 = problem.data, float(problem.penalty.l2[0])
        self.objective, self.problem, self.data, self.monitor = objective, problem, data, monitor
        self.design = Design(data.X, Centring.none(data.X.columns), problem.intercept, data.threads)
        norms = loops.squared_norms(data.X, data.threads)
        if not norms.max() < 1e30:
            data.check_values()
        self.costs = data.row_weights() / self.l2
        # The intercept is the weight of a constant feature, whose square is ρ. A free one then
        # moves by the method of multipliers.
        self.rho = 0.0
        if problem.free_intercept:
            least = (
                tuning.INTERCEPT_STIFFNESS * self.l2 * (data.outputs / objective.null_value) ** 0.5
            )
            self.rho = max(0.05 * norms.mean(), least)
        elif problem.intercept:
            self.rho = self.l2 / problem.penalty.l2[-1]
        # Unscaled columns make rows nearly parallel, and then each step undoes the last.
        self.stiffness = self.costs @ (norms + self.rho) / np.count_nonzero(self.costs)
        self.is_promising = 1e-20 < norms.max() < 1e20 and self.stiffness < 1e8
        self.losses = data.losses(problem.loss.name)
        self.state = loops.DualCoordinates(
            data.X, self.losses, self.costs, norms, self.rho, problem.seed
        )
        if problem.free_intercept:
            self.state.bias[:] = problem.null_intercepts
        self.value, self.estimate = objective.null_value, 1.0
        self.epochs, self.gap_per_sign, self.hopeless = 0.0, 0.3, False
        self.start_value = 0.0
        self.marks = [Mark(0.0, 1.0, 0.0)]
        sizes = data.shape, data.outputs
        self.epoch_passes = costs.epoch_cost(*sizes) / costs.pass_cost(*sizes)
        self.patience = _patience(problem, float(self.stiffness))
        self.primal: PrimalPoint | None = None

    def start_near(self, theta: Array) -> None:
        """From θ's own slopes, scaled down so that their weights are nearest to θ's. That gives
        back the duals of a smaller C, and next to nothing for a θ that is far from optimal."""
        state, n = self.state, self.data.X.columns
        duals = self.losses.at(self.design.times(theta))[1] / -self.l2
        weights = self.design.transposed_times(duals)[:, :n]
        overlap, square = (np.einsum("cj,cj", weights, other) for other in (theta[:, :n], weights))
        if 0 < overlap < np.inf:
            share = min(overlap / square, 1.0)
            state.duals[:], state.weights[:] = share * duals.T, share * weights.T
            sums = self.rho * state.duals.sum(axis=0, dtype=float)
            state.bias[:] = theta[:, -1] if self.problem.free_intercept else sums
            self.start_value = self.problem.penalty(theta)  # the dual is at least about this

    def advance(self, tol: float) -> bool:
        if self.hopeless or self.estimate <= tuning.FINEST_DUAL_GAP:
            return False
        # After a proof that fell short, the goal is lower.
        goal = max(min(tol, self.estimate / 3), tuning.FINEST_DUAL_GAP)
        self._choose_precision(goal)
        started, gain, sign = self.epochs, 0.0, 0.0
        dual_value = self.value if self.epochs else self.start_value
        self.rows, self.state.slack = self._restless_rows(), np.inf
        # Checks cost a pass, so wait until an epoch's gain suggests that one will succeed.
        while self.epochs - started < min(tuning.EPOCHS_PER_ITERATION, self.patience / 4):
            gain = self._epoch()
            dual_value += gain
            # The hinge's gap is linear in the rows' violations, whose squares make up the gain.
            sign = gain if self.problem.loss.smooth else (gain * dual_value) ** 0.5
            if self.gap_per_sign * sign <= goal * dual_value or self.monitor.out_of_time():
                break
        self._check()
        self.objective.spent += 1 + self.epoch_passes * (self.epochs - started)
        self.hopeless = self._is_hopeless(gain, goal)
        self.gap_per_sign = max(self.estimate * self.value / max(sign, 1e-300), 0.05)
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        return Proposal(self.primal or self._check(), self._duals())

    def _choose_precision(self, goal: float) -> None:
        """With one output, float32 must repay the proof's pass; and its rounding of the margins,
        which a hinge magnifies by C, must stay below the goal."""
        state, n = self.state, self.data.X.columns
        is_coarse = not self.problem.loss.smooth and goal < 1e-6 * self.stiffness
        is_tame = self.data.X.sparse and n > tuning.SINGLE_WEIGHTS and not is_coarse
        if self.data.outputs == 1 and state.weights.itemsize == 4 and not is_tame:
            moved = np.flatnonzero(state.duals)
            state.widen(self.design.take(moved).transposed_times(state.duals[moved].T)[0, :n])

    def _is_hopeless(self, gain: float, goal: float) -> bool:
        """By the later half of the run. Gaps are noisy, so the gains may show a better pace."""
        then = self.marks[len(self.marks) // 2]
        now = Mark(self.epochs, min(self.estimate, self.marks[-1].gap), gain + 1e-300)
        self.marks.append(now)
        rate = np.log(max(then.gap / now.gap, then.gain / now.gain)) / (now.epochs - then.epochs)
        epochs_left = max(self.patience - self.epochs, self.patience / 2)  # as the rest is sunk
        too_slow = rate * epochs_left < np.log(now.gap / goal)
        return self.epochs > 3 * self.patience or (too_slow and self.epochs >= self.patience / 10)

    def _duals(self) -> Iterator[DualPoint]:
        """Float32 weights have drifted from their duals, so then the gradient is summed anew."""
        if self.state.weights.itemsize == 4:
            gradient = self.design.transposed_times(self.slopes)
        else:
            change = self.slopes + self.l2 * self.state.duals.T
            moved = np.flatnonzero(change) if self.problem.free_intercept else np.zeros(0, int)
            gradient = self.design.take(moved).transposed_times(change.take(moved, axis=1))
            gradient[0, : self.data.X.columns] -= self.l2 * self.state.weights[:, 0]
            gradient[0, self.data.X.columns :] = self.slopes.sum()
        rounding = np.zeros(self.design.variables)
        if self.problem.intercept:
            rounding[-1] = sum_rounding(self.data.X.rows, np.square(self.slopes).sum())
        yield DualPoint(self.data, self.scores, self.slopes, gradient, rounding)

    def _restless_rows(self) -> Array:
        """The hinges drop rows as they go. After a check, only those that it shows to be near the
        margin come back."""
        if self.primal is None or not self.problem.loss.hinged or self.data.outputs > 1:
            return np.flatnonzero(self.costs)
        offsets = 0.0 if self.data.offsets is None else self.data.offsets[0]
        shortfall = 1 - (2 * self.data.targets - 1) * (self.scores[0] + offsets)
        alpha, upper = np.abs(self.state.duals[:, 0]), self.problem.loss.steepest * self.costs
        slack = np.where(alpha == 0, -shortfall, shortfall * (alpha == upper))
        return np.flatnonzero(
            (slack <= tuning.RETURNING_SLACK * self.state.violation) & (self.costs > 0)
        )

    def _epoch(self) -> float:
        """Returns about how much the dual rose."""
        state = self.state
        order, state.violation = state.shuffled(self.rows, tuning.RUN), 0.0
        gain = self._sweep(order)
        state.slack, self.rows = state.violation, self.rows[state.pressures[self.rows] >= 0]
        self._revisit_hard_rows(order)
        if self.problem.free_intercept:
            state.bias[:] += self.rho * state.duals.sum(axis=0, dtype=float)
        self.epochs += 0.02
        return gain

    def _revisit_hard_rows(self, order: Array) -> None:
        """At a large C, a few rows that are nearly the same undo each other's steps, and hold most
        of the gap. They get sweeps of their own, in a fixed order and ever more over-relaxed."""
        pressures = self.state.pressures
        least = tuning.HARD_PRESSURE * pressures[self.rows].sum() / max(len(self.rows), 1)
        hard = order[pressures[order] > least]
        if len(hard) > tuning.HARD_SHARE * len(self.rows):
            return
        last_epoch = self.epochs + tuning.HARD_EPOCHS * len(self.rows) / len(pressures)
        for sweeps in range(tuning.HARD_SWEEPS):
            if not len(hard) or self.epochs > last_epoch:
                return
            self._sweep(hard, 2 - tuning.RAMP / (sweeps + tuning.RAMP))
            hard = hard[pressures[hard] > least]

    def _sweep(self, rows: Array, relaxation: float = 1.0) -> float:
        X, gain = self.data.X, 0.0
        step = int(tuning.SWEEP_WORK / ((X.entries / X.rows + 30) * self.data.outputs)) + 1
        for first in range(0, len(rows), step):
            if not self.monitor.out_of_time():
                gain += self.state.sweep(rows[first : first + step], relaxation)
        self.epochs += len(rows) / X.rows
        return gain * self.l2

    def _check(self) -> PrimalPoint:
        """Finds the objective, and the rows' part of the gap, which is nearly all of it."""
        problem, n = self.problem, self.data.X.columns
        # Each feature's weights are stored together, which suits sparse products.
        theta = np.empty(problem.theta_shape, order="F")
        theta.T[:n], theta.T[n:] = self.state.weights, self.state.bias
        self.scores = self.design.times(theta)
        self.slopes = np.multiply(self.state.duals.T, -self.l2, order="C", dtype=float)
        if problem.free_intercept:
            movable = MovableSlopes(problem.loss, self.data, self.slopes)
            if self.data.outputs == 1:  # the rows that move must be read again
                some = movable.rows[:: len(movable.rows) // tuning.BALANCING_ROWS + 1]
                movable = MovableSlopes(problem.loss, self.data, self.slopes, rows=some)
            movable.balance(self.slopes.sum(axis=1))
            self.slopes = movable.values()
        losses = self.losses
        self.primal = PrimalPoint(theta, self.design.centring, losses.at(self.scores)[0])
        self.value = self.primal.loss + problem.penalty(theta)
        gap = losses.fenchel_gap(self.scores, self.slopes) / self.value
        self.estimate = min(max(gap, 1e-300), 1.0)
        return self.primal
