"""L-BFGS from a sampled Hessian: the primal solver for the logistic, softmax and squared hinge."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array
from fastlin.solvers.convergence import Convergence
from fastlin.solvers.costs import CALL_COST, pass_cost
from fastlin.solvers.curvature import Curvature
from fastlin.solvers.line_search import search, sharpen
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import THINNING, Objective, Point, Problem

DEFAULT_MAX_ITER = 5000
MEMORY = 20


def solve(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor, patience: float = np.inf
) -> tuple[Array, Outcome]:
    """After `patience` iterations it gives up, with Stop.PRECISION, unless it is nearly there."""
    objective = Objective(problem, problem.data.survey())
    theta = rough_start(objective, monitor) if start is None else objective.enter(start)
    theta, outcome = QuasiNewton(objective, start is None).minimise(
        objective, theta, tol, monitor, patience
    )
    return objective.leave(theta), outcome


def rough_start(objective: Objective, monitor: Monitor) -> Array:
    """Makes the early, crude steps on a fraction of the rows, where passes are cheap."""
    problem, (k, size) = objective.problem, objective.problem.theta_shape
    rows_per_variable = problem.data.shape.rows / (THINNING * size)
    if rows_per_variable < 6 or pass_cost(problem.data.shape, k) < 8 * CALL_COST:
        return objective.enter(None)
    thinned = problem.data.thinned(THINNING)
    if thinned is None or thinned.class_totals.min() < 3:
        return objective.enter(None)
    # A start that overfits its few rows is worse than none, so they get a firm penalty.
    C = min(problem.C, 1e3) * min(1.0, rows_per_variable / 40)
    rough = replace(problem, data=thinned, C=C, l1_ratio=0.0)
    smaller, branch = Objective(rough, objective.columns, objective.frame), monitor.branch(15)
    theta = rough_start(smaller, monitor)
    return QuasiNewton(smaller, True).minimise(smaller, theta, 3e-2, branch)[0]


class Plan(NamedTuple):
    direction: Array  # to the minimum of the quadratic model
    decrement: float  # gᵀH⁻¹g
    gap: float
    target: float


class QuasiNewton:
    """Keeps its curvature from one `minimise` to the next, which suits a run of like problems."""

    def __init__(self, objective: Objective, cold: bool) -> None:
        size = math.prod(objective.problem.theta_shape)
        room = int(objective.problem.memory_allowance() / (2 * 16 * size))
        self.secants = loops.Secants(min(MEMORY, 2 + room), size)
        self.curvature = Curvature(objective, cold)
        self.damping = self.curvature.sampling.damping
        self.age = 0  # passes since the curvature was refreshed
        self.stretch = 1.0  # corrects the size of the curvature estimate

    def carry_over(self, same_penalty: bool) -> None:
        """Prepares for the next problem."""
        self.curvature.sampling.draws = 1
        if not same_penalty:
            self.curvature.ready, self.secants.count = False, 0

    def minimise(
        self,
        objective: Objective,
        theta: Array,
        tol: float,
        monitor: Monitor,
        patience: float = np.inf,
    ) -> tuple[Array, Outcome]:
        if self.curvature.softmax:
            theta = theta - theta.sum(axis=0) / len(theta)
        point, failures = objective.first_evaluation(theta), 0
        convergence = Convergence(objective, tol, objective.data.loss == loops.Loss.SQUARED_HINGE)
        while True:
            direction, decrement, gap, target = self._plan(objective, point, convergence)
            monitor.record(point.value * objective.scale, gap)
            given_up = failures > 2 or monitor.iterations > patience * (1 if gap > tol else 2)
            stop = monitor.halt(DEFAULT_MAX_ITER) or (Stop.PRECISION if given_up else None)
            if _separates(objective, point):
                stop = Stop.UNBOUNDED
            if gap <= target or stop:
                break
            point = sharpen(objective, point, decrement / point.value, target)
            passes = objective.passes
            step, reached = search(objective, point, direction, decrement)
            self.age += objective.passes - passes
            convergence.stepped(decrement, step)
            self.damping.adapt(step, step * decrement / point.value)
            if step:
                self._learn(direction, step, point, reached)
                point = reached
                monitor.iterations += 1
            else:  # start afresh, with everything as exact as it can be
                failures += 1
                objective.use_double()
                point = objective(point.theta)
                self.secants.count, self.curvature.ready = 0, False
        # Short of the target, `tol` will do unless another solver is waiting to take over.
        hands_over = stop is Stop.PRECISION and patience < np.inf
        good_enough = gap <= target or (gap <= tol and not hands_over)
        if good_enough and stop is not Stop.UNBOUNDED:
            stop = None
        return point.theta, Outcome(point.value * objective.scale, gap, monitor.iterations, stop)

    def _plan(self, objective: Objective, point: Point, convergence: Convergence) -> Plan:
        """The next step, from curvature that is fresh enough for it and for the verdict."""
        if not self.curvature.ready:
            self._refresh(objective)
        plan = self._direction(point, convergence)
        if plan.gap <= 3 * plan.target:
            self.damping.lift()
        if plan.gap <= plan.target:
            doubtful = self.damping.in_use or (convergence.has_outliers and self.age > 0)
        else:
            doubtful = self._is_stale(objective, convergence, plan.decrement)
        if not doubtful:
            return plan
        self._refresh(objective)
        return self._direction(point, convergence)

    def _direction(self, point: Point, convergence: Convergence) -> Plan:
        direction = -point.gradient
        if self.secants.count:
            self.secants.strip(direction)
        direction = self.curvature.solve(direction)
        if self.stretch != 1:
            direction *= self.stretch
        if self.secants.count:
            self.secants.restore(direction)
        decrement = abs(float(np.vdot(direction, point.gradient)))
        verdict = convergence.judge(
            decrement, point.value, point.penalty, self.curvature.is_hessian
        )
        return Plan(direction, decrement, *verdict)

    def _learn(self, direction: Array, step: float, before: Point, after: Point) -> None:
        if self.curvature.is_trivial:  # plain Newton steps, then
            self.curvature.ready = False
            return
        self.secants.add(direction, step, before.gradient, after.gradient)
        if not self.curvature.is_hessian:
            change = after.gradient - before.gradient
            along = step * np.vdot(direction, change)
            across = np.vdot(change, self.curvature.solve(change.copy()))
            if along > 0 and across > 0:
                self.stretch = float(along / across)

    def _is_stale(self, objective: Objective, convergence: Convergence, decrement: float) -> bool:
        """Whether progress is slow, and the passes since the last refresh have paid for another."""
        curvature = self.curvature
        if not self.age or (curvature.is_hessian and convergence.shrank_by(50, decrement)):
            return False
        if curvature.upgrade(objective.passes):
            self.stretch = 1.0
            return True
        wait = 0.7 * curvature.option.passes
        return self.age >= (wait if curvature.is_hessian else max(wait, objective.passes / 2))

    def _refresh(self, objective: Objective) -> None:
        if self.curvature.is_hessian:  # old secants would only spoil it
            self.secants.count, self.stretch = 0, 1.0
        self.curvature.refresh(objective)
        self.age = 0


def _separates(objective: Objective, point: Point) -> bool:
    """A loss this small means that every row is on its own side, so larger weights do better."""
    return objective.problem.C == np.inf and point.value < 1e-3 * objective.data.lightest
