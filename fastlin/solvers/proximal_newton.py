"""Proximal Newton: the smooth losses under an L1 or elastic-net penalty."""

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.convergence import GapEstimate, guarded, outlier_reach
from fastlin.solvers.curvature import Level, T, options
from fastlin.solvers.lasso_steps import ColumnSteps, GramSteps
from fastlin.solvers.line_search import Point, search
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Objective, Problem

DEFAULT_MAX_ITER = 1000
AFFORDABLE_PASSES = 40  # for a Gram matrix; sweeps over columns cost many passes too


def solve(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    objective = Objective(problem, problem.data.survey())
    if tol < 1e-5:
        objective.use_double()
    l1 = problem.penalty_scales() * (problem.l1_ratio / problem.C)
    l1 = np.tile(l1, (problem.data.outputs, 1))
    theta = objective.enter(start)
    point = Point(theta, *objective.first_evaluation(theta))
    reach, estimate, failures = outlier_reach(objective), GapEstimate(), 0
    steps = _choose_steps(objective, l1, None, AFFORDABLE_PASSES)
    while True:
        if isinstance(steps, GramSteps) and (reach > 1e3 or steps.age >= T("LW", 1) * steps.option.passes):
            steps.refresh()
        target, left_out = steps.target(point, monitor)
        direction = target - point.theta
        tilt = float(np.vdot(l1, np.abs(target) - np.abs(point.theta)))
        decrement = max(-float(np.vdot(direction, point.gradient)) - tilt, 0.0)
        value = point.value + float(np.vdot(l1, np.abs(point.theta)))
        gap = min((estimate(decrement, steps.is_hessian) + left_out) / value, 1.0)
        if not direction.any():
            gap = 0.0
        if T("DBG",0): print(monitor.iterations, objective.passes, type(steps).__name__, value*objective.scale, decrement/value, gap, np.count_nonzero(point.theta))
        monitor.record(value * objective.scale, gap)
        stop = Stop.PRECISION if failures > 3 else monitor.halt(DEFAULT_MAX_ITER)
        if gap <= guarded(tol, reach) or stop:
            break
        step, reached = search(objective, point, direction, decrement, tilt)
        estimate.stepped(decrement, step)
        if step == 0:
            failures += 1
            objective.use_double()
            point = Point(point.theta, *objective(point.theta))
        else:
            monitor.iterations += 1
        if isinstance(steps, GramSteps):
            steps.learn(step * direction, reached.gradient - point.gradient)
            steps.age = steps.age if step == 1 else np.inf
        point = reached if step else point
        steps = _choose_steps(objective, l1, steps, 5 * objective.passes)
    outcome = Outcome(value * objective.scale, gap, monitor.iterations, None if gap <= tol else stop)
    return objective.leave(point.theta), outcome


def _choose_steps(
    objective: Objective, l1: Array, current: GramSteps | ColumnSteps | None, passes: float
) -> GramSteps | ColumnSteps:
    """A Gram matrix once it costs no more than `passes`."""
    if isinstance(current, GramSteps):
        return current
    whole = Level.COUPLED if objective.data.loss == loops.Loss.MULTINOMIAL else Level.BLOCKS
    for option in options(objective.problem):
        fits = 30 * l1.size**2 < objective.problem.memory_allowance()
        if option.level == whole and option.passes <= passes and fits:
            return GramSteps(objective, l1, option)
    return current or ColumnSteps(objective, l1)
