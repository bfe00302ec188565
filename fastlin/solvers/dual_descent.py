"""Dual coordinate descent: a handful of epochs on wide, well-scaled data, for every loss."""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.duality import balancing_factors, loss_and_gap
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem

FINEST_TOL = 1e-8  # what float32 weights can vouch for
CALL_WORK = 2e7  # entries × outputs in one compiled call
EPOCHS_PER_ITERATION = 8
# Epochs that the solver taking over would match, roughly.
PATIENCE = {
    loops.Loss.HINGE: 1500,
    loops.Loss.SQUARED_HINGE: 400,
    loops.Loss.LOGISTIC: 200,
    loops.Loss.MULTINOMIAL: 400,
}


class DualDescent:
    """`run` ends with Stop.PRECISION when another solver would do better from here."""

    def __init__(self, problem: Problem[Examples]) -> None:
        data = problem.data
        self.problem, self.data = problem, data
        self.norms = loops.squared_norms(data.X, data.threads)
        if not self.norms.max() < 1e30:
            data.check_values()
        self.costs = problem.C * data.row_weights()
        self.rho = (problem.intercept_scaling or 0.0) ** 2 if problem.intercept else 0.0
        if problem.free_intercept:  # the intercept then moves by the method of multipliers
            self.rho = 0.05 * self.norms.mean() or 1.0
        self.stiffness = float(self.costs @ (self.norms + self.rho) / np.count_nonzero(self.costs))
        self.state = loops.DualDescent(
            data.X,
            data.loss,
            data.outputs,
            data.labels,
            self.costs,
            self.norms,
            self.rho,
            problem.seed,
        )

    @property
    def is_promising(self) -> bool:
        """Unscaled columns make rows nearly parallel, and then each step undoes the last."""
        return (
            1e-20 < float(self.norms.max()) < 1e20
            and self.problem.C > 1e-20
            and self.stiffness < 1e8
        )

    @property
    def theta(self) -> Array:
        """Stored with each feature's weights together, which suits sparse products."""
        columns = self.data.X.columns
        theta = np.empty(self.problem.theta_shape[::-1])
        theta[:columns], theta[columns:] = self.state.weights, self.state.bias
        if self.data.loss == loops.Loss.MULTINOMIAL and self.problem.free_intercept:
            theta[-1] -= theta[-1].mean()
        return theta.T

    def run(self, tol: float, monitor: Monitor) -> Outcome:
        """Gives up if the gap's decline so far foretells more epochs than are worthwhile."""
        target, epochs, patience = max(tol, FINEST_TOL), 0.0, PATIENCE[self.data.loss]
        gap_per_gain, dual_value, last_gap = 0.3, 0.0, 1.0
        while True:
            # Checks cost a pass, so wait until an epoch's gain suggests that one will succeed.
            started = epochs
            while epochs - started < EPOCHS_PER_ITERATION and not monitor.out_of_time():
                gain, share_of_rows = self._epoch(monitor)
                dual_value, epochs = dual_value + gain, epochs + max(share_of_rows, 0.02)
                if gap_per_gain * gain <= target * dual_value:
                    break
            objective, gap = self._check()
            monitor.iterations += 1
            monitor.record(objective, gap)
            outcome = Outcome(objective, gap, monitor.iterations)
            if gap <= tol:
                return outcome
            rate = np.log(last_gap / gap) / max(epochs - started, 1e-9)
            hopeless = rate * (patience - epochs) < np.log(gap / target) or epochs > patience
            stop = monitor.halt()
            if stop or not gap > target or (hopeless and epochs >= patience / 10):
                return replace(outcome, stop=stop or Stop.PRECISION)
            dual_value, last_gap = objective, gap
            gap_per_gain = max(gap * objective / max(gain, 1e-300), 0.05)
            self.state.visit(np.flatnonzero(self.costs))

    def _epoch(self, monitor: Monitor) -> tuple[float, float]:
        X, rows, gain = self.data.X, self.state.shuffle(), 0.0
        step = int(CALL_WORK / ((X.entries / X.rows + 30) * self.data.outputs)) + 1
        for first in range(0, rows, step):
            if not monitor.out_of_time():
                gain += self.state.sweep(first, min(first + step, rows))
        self.state.finish_epoch()
        if self.problem.free_intercept:
            self.state.bias[:] += self.rho * self.state.duals.sum(axis=0)
        return gain, rows / X.rows

    def _check(self) -> tuple[float, float]:
        """The objective, and its relative duality gap."""
        data, duals = self.data, self.state.duals
        scores, square = self.state.scores(data.threads)
        drift = 0.0
        if self.problem.free_intercept:
            # Only duals that sum to zero bound anything. Scaling them moves their W by at most:
            factors = balancing_factors(data.labels, duals)[data.labels]
            drift = (1 - factors) @ np.sqrt(self.norms * np.einsum("ij,ij->i", duals, duals))
            duals = duals * factors[:, None]
        elif self.rho:
            square += self.state.bias @ self.state.bias / self.rho
        loss, gaps = loss_and_gap(data.loss, data.labels, self.costs, scores, duals)
        objective = float(square / 2 + loss)
        return objective, float(np.clip((gaps.sum() + drift**2 / 2) / objective, 1e-9, 1.0))
