"""Chooses the solver for a linear problem, and hands over when the first choice is slow."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers import proximal_newton, quasi_newton
from fastlin.solvers.costs import Level, options
from fastlin.solvers.curvature import AFFORDABLE_PASSES
from fastlin.solvers.dual_descent import DualDescent
from fastlin.solvers.lagrangian import Lagrangian
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem

# Iterations after which a squared hinge is so stiff that it needs the exact line searches.
SQUARED_HINGE_PATIENCE = 50


def solve(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    data = problem.data
    if problem.C == np.inf:
        problem = replace(problem, l1_ratio=0.0)
    if not isinstance(data, Examples):
        return quasi_newton.solve(problem, start, tol, monitor)
    hinged = data.loss in (loops.Loss.HINGE, loops.Loss.SQUARED_HINGE)
    smooth = not hinged or (data.loss == loops.Loss.SQUARED_HINGE and problem.C < np.inf)
    wide = is_wide(problem)
    if hinged and data.outputs > 1 and (wide or problem.l1_ratio or not smooth):
        return _each_output(solve, problem, start, tol, monitor)
    if problem.l1_ratio:
        return proximal_newton.solve(problem, start, tol, monitor)
    if wide and start is None:
        start, outcome = _by_dual_descent(problem, tol, monitor)
        if start is not None and outcome.stop is not Stop.PRECISION:
            return start, outcome
    if smooth:
        patience = SQUARED_HINGE_PATIENCE if hinged else np.inf
        start, outcome = quasi_newton.solve(problem, start, tol, monitor, patience)
        if not hinged or outcome.stop is not Stop.PRECISION:
            return start, outcome
    return _each_output(_by_lagrangian, problem, start, tol, monitor)


def _by_dual_descent(
    problem: Problem[Examples], tol: float, monitor: Monitor
) -> tuple[Array | None, Outcome]:
    """No θ if it got nowhere."""
    descent, outcome = DualDescent(problem), Outcome(np.inf, 1.0, 0, Stop.PRECISION)
    if descent.is_promising:
        outcome = descent.run(tol, monitor)
    if outcome.stop is not Stop.PRECISION:
        return descent.theta, outcome
    return np.ascontiguousarray(descent.theta) if outcome.gap < 0.5 else None, outcome


def _by_lagrangian(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    lagrangian = Lagrangian(problem, start, monitor)
    outcome = lagrangian.run(tol, monitor)
    return lagrangian.solution, outcome


def is_wide(problem: Problem) -> bool:
    """Whether there are too many features for a Gram matrix, which favours the dual."""
    shape = problem.data.shape
    if problem.C == np.inf or not (shape.sparse or problem.data.loss == loops.Loss.HINGE):
        return False
    if not shape.sparse:
        return shape.columns > max(shape.rows / 2, 200)
    return not any(
        option.level > Level.DIAGONAL and option.passes <= AFFORDABLE_PASSES
        for option in options(problem)
    )


def _each_output(
    solver: Callable[..., tuple[Array, Outcome]],
    problem: Problem[Examples],
    start: Array | None,
    tol: float,
    monitor: Monitor,
) -> tuple[Array, Outcome]:
    data, theta = problem.data, np.empty(problem.theta_shape)

    def solve_one(output: int, branch: Monitor, threads: int) -> tuple[None, Outcome]:
        binary = replace(problem, data=replace(data.one_against_rest(output), threads=threads))
        own_start = None if start is None else start[output : output + 1]
        theta[output], outcome = solver(binary, own_start, tol, branch)
        return None, outcome

    # Small problems spend their time in Python, and those with Gram matrices thread well alone.
    workers = data.threads if is_wide(problem) and data.X.entries > 1e5 else 1
    _, outcomes = monitor.solve_each(solve_one, range(data.outputs), data.threads, workers)
    return theta, Outcome.total(outcomes)
