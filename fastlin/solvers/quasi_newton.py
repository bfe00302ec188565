"""L-BFGS from a sampled Hessian: the primal solver for the logistic, softmax and squared hinge."""

import math
from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array
from fastlin.solvers.convergence import GapEstimate, guarded, outlier_reach
from fastlin.solvers.curvature import CALL_COST, Curvature, T, pass_cost
from fastlin.solvers.line_search import Point, search
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import SINGLE_GAP, Objective, Problem

DEFAULT_MAX_ITER = 5000
MEMORY = int(T("MEM", 20))
THINNING = int(T("THIN", 11))
ROUGH_TOL = T("RT", 1e-2)
DEBUG = T("DBG", 0)


def solve(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    objective = Objective(problem, problem.data.survey())
    theta = rough_start(objective, monitor) if start is None else objective.enter(start)
    theta, outcome = QuasiNewton(objective).minimise(objective, theta, tol, monitor)
    return objective.leave(theta), outcome


def rough_start(objective: Objective, monitor: Monitor) -> Array:
    """Makes the early, crude steps on a fraction of the rows, where passes are cheap."""
    problem, theta = objective.problem, objective.enter(None)
    shape, (k, size) = problem.data.shape, problem.theta_shape
    if shape.rows < T("RR", 40) * THINNING * size or pass_cost(shape, k) < T("RC", 8) * CALL_COST:
        return theta
    thinned = problem.data.thinned(THINNING)
    if thinned is None or thinned.class_totals.min() < 5:
        return theta
    smaller = Objective(
        replace(problem, data=thinned, C=min(problem.C, 1e3) * T("RCC", 1), l1_ratio=0.0), objective.columns, objective.frame
    )
    branch = monitor.branch()
    branch.max_iter = 20
    return QuasiNewton(smaller).minimise(smaller, rough_start(smaller, monitor), ROUGH_TOL, branch)[0]


class QuasiNewton:
    """Keeps its curvature from one `minimise` to the next, which suits a run of like problems."""

    def __init__(self, objective: Objective) -> None:
        size = math.prod(objective.problem.theta_shape)
        room = int(objective.problem.memory_allowance() / (2 * 16 * size))
        self.secants = loops.Secants(min(MEMORY, 2 + room), size)
        self.curvature = Curvature(objective)
        self.age = 0  # passes since the curvature was refreshed
        self.stretch = 1.0  # corrects the size of the curvature estimate

    def carry_over(self, same_penalty: bool) -> None:
        """Prepares for the next problem."""
        if not same_penalty:
            self.curvature.ready, self.secants.count = False, 0

    def minimise(
        self, objective: Objective, theta: Array, tol: float, monitor: Monitor
    ) -> tuple[Array, Outcome]:
        if self.curvature.softmax:
            theta = theta - theta.mean(axis=0)
        point = Point(theta, *objective.first_evaluation(theta))
        reach, estimate = outlier_reach(objective), GapEstimate()
        target, failures = guarded(tol, reach), 0
        if not self.curvature.ready:
            self.refresh(objective)
        while True:
            direction, decrement = self.direction(point.gradient)
            gap = self.gap(objective, point, estimate(decrement, self.curvature.is_hessian))
            if self.age and (
                reach > 1e3 and gap <= target
                or gap > target and self.is_stale(objective, estimate, decrement)
            ):
                self.refresh(objective)
                direction, decrement = self.direction(point.gradient)
                gap = self.gap(objective, point, estimate(decrement, self.curvature.is_hessian))
            if DEBUG: print(objective.data.shape.rows, monitor.iterations, objective.passes, self.curvature.option, "age", self.age, f"{point.value*objective.scale:.6f} dec {decrement/point.value:.1e} gap {gap:.1e} st {self.stretch:.2f}", objective.frame.single, self.curvature._factors.single)
            monitor.record(point.value * objective.scale, gap)
            stop = Stop.UNBOUNDED if _separates(objective, point) else monitor.halt(DEFAULT_MAX_ITER)
            if failures > 2:
                stop = Stop.PRECISION
            if gap <= target or stop:
                break
            if decrement < 10 * SINGLE_GAP * point.value and target < 3 * SINGLE_GAP and objective.use_double():
                point = replace(point, noise=1e-6)
            passes = objective.passes
            step, reached = search(objective, point, direction, decrement)
            self.age += objective.passes - passes
            if step == 0:  # start afresh, with everything as exact as it can be
                failures += 1
                objective.use_double()
                point = Point(point.theta, *objective(point.theta))
                self.secants.count = 0
                self.refresh(objective)
                estimate.stepped(decrement, 0.0)
                continue
            self.learn(direction, step, point, reached)
            estimate.stepped(decrement, step)
            point = reached
            monitor.iterations += 1
        if gap <= tol and stop is not Stop.UNBOUNDED:
            stop = None
        return point.theta, Outcome(point.value * objective.scale, gap, monitor.iterations, stop)

    def direction(self, gradient: Array) -> tuple[Array, float]:
        """The step to the minimum of the model, and the decrement gᵀH⁻¹g."""
        direction = -gradient
        self.secants.strip(direction)
        direction = self.curvature.solve(direction)
        if self.stretch != 1:
            direction *= self.stretch
        self.secants.restore(direction)
        return direction, max(-float(np.vdot(direction, gradient)), 0.0)

    def learn(self, direction: Array, step: float, before: Point, after: Point) -> None:
        self.secants.add(direction, step, before.gradient, after.gradient)
        if not self.curvature.is_hessian or T("STR", 0):
            change = after.gradient - before.gradient
            along = step * np.vdot(direction, change)
            across = np.vdot(change, self.curvature.solve(change))
            if along > 0 and across > 0:
                self.stretch = float(along / across)

    def is_stale(self, objective: Objective, estimate: GapEstimate, decrement: float) -> bool:
        """Whether progress is slow, and the passes since the last refresh have paid for another."""
        curvature = self.curvature
        if curvature.is_hessian and decrement <= T("FR", 0.02) * estimate._last_decrement:
            return False
        if curvature.upgrade(objective.passes * T("UP", 1)):
            return True
        wait = T("W", 0.5) * curvature.option.passes
        if not curvature.is_hessian:
            wait = max(wait, T("BK", 0.5) * objective.passes)
        return self.age >= wait

    def refresh(self, objective: Objective) -> None:
        if self.curvature.is_hessian:
            self.secants.count = min(self.secants.count, int(T("KEEP", 0)))
        self.curvature.refresh(objective)
        self.age, self.stretch = 0, 1.0

    @staticmethod
    def gap(objective: Objective, point: Point, estimate: float) -> float:
        """Relative. Strong convexity bounds it too, if no variable is free of the ridge."""
        if not point.gradient.any():
            return 0.0
        return min(estimate / max(point.value, 1e-300), 1.0)


def _separates(objective: Objective, point: Point) -> bool:
    """A loss this small means that every row is on its own side, so larger weights do better."""
    return objective.problem.C == np.inf and point.value < 1e-3 * objective.data.lightest
