"""Proximal Newton: the smooth losses under an L1 or elastic-net penalty."""

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers.column_steps import ColumnSteps
from fastlin.solvers.convergence import Convergence
from fastlin.solvers.costs import Level, Option, options, true_level
from fastlin.solvers.gram_steps import GramSteps
from fastlin.solvers.line_search import search, sharpen
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Objective, Problem

DEFAULT_MAX_ITER = 2000
AFFORDABLE_PASSES = 40  # for a Gram matrix; sweeps over columns cost many passes too


def solve(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    objective = Objective(problem, problem.data.survey())
    l1 = problem.penalty_scales() * (problem.l1_ratio / problem.C)
    l1 = np.tile(l1, (problem.data.outputs, 1))
    point = objective.first_evaluation(objective.enter(start))
    failures, smallest_gap, gram = 0, 1.0, _gram_option(problem)
    starts_on_gram = gram is not None and gram.passes <= AFFORDABLE_PASSES
    convergence = Convergence(objective, tol, has_kinks=starts_on_gram)
    steps: GramSteps | ColumnSteps | None = None
    while True:
        if gram and gram.passes <= max(AFFORDABLE_PASSES, 5 * objective.passes):
            steps, gram = GramSteps(objective, l1, gram, start is None and steps is None), None
        steps = steps or ColumnSteps(objective, l1)
        l1_term = float(np.vdot(l1, np.abs(point.theta)))
        value = point.value + l1_term
        penalty = l1_term + point.penalty
        goal, complete = steps.minimise_model(point, monitor)
        direction = goal - point.theta
        if true_level(problem) is Level.COUPLED and problem.free_intercept:
            direction[:, -1] -= direction[:, -1].mean()  # nothing else keeps that from drifting
        tilt = float(np.vdot(l1, np.abs(goal) - np.abs(point.theta)))
        decrement = abs(float(np.vdot(direction, point.gradient)) + tilt)
        gap, target = convergence.judge(decrement, value, penalty, complete)
        if gap <= target and steps.reconsider():
            smallest_gap = min(smallest_gap, gap)
            continue
        monitor.record(value * objective.scale, gap)
        stop = Stop.PRECISION if failures > 3 else monitor.halt(DEFAULT_MAX_ITER)
        if gap <= target or stop:
            break
        point = sharpen(objective, point, decrement / value, target)
        step, reached = search(objective, point, direction, decrement, tilt)
        convergence.stepped(decrement, step)
        steps.learn(direction, step, reached.gradient - point.gradient, step * decrement / value)
        if step:
            point = reached
            monitor.iterations += 1
        else:
            failures += 1
            objective.use_double()
            point = objective(point.theta)
    if stop is Stop.PRECISION:  # no step helps, whatever the last model promised
        gap = min(gap, smallest_gap)
    if gap <= tol:
        stop = None
    if stop is Stop.PRECISION and start is not None:  # so far out that no row has any curvature
        return solve(problem, None, tol, monitor)
    outcome = Outcome(value * objective.scale, gap, monitor.iterations, stop)
    return objective.leave(point.theta), outcome


def _gram_option(problem: Problem[Examples]) -> Option | None:
    best, (k, size) = options(problem)[-1], problem.theta_shape
    fits = 30 * (k * size) ** 2 < problem.memory_allowance()
    return best if fits and best.level is true_level(problem) else None
