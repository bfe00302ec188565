"""Chooses the solver for a linear problem, and hands over when the first choice is slow."""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers import proximal_newton, quasi_newton
from fastlin.solvers.curvature import AFFORDABLE_PASSES, Level, options
from fastlin.solvers.dual_descent import DualDescent
from fastlin.solvers.lagrangian import Lagrangian
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem

# Epochs of coordinate descent that the solver taking over would match, roughly.
PATIENCE = {loops.Loss.HINGE: 1500, loops.Loss.SQUARED_HINGE: 400, loops.Loss.LOGISTIC: 200, loops.Loss.MULTINOMIAL: 400}


def solve(
    problem: Problem, start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    data = problem.data
    if problem.C == np.inf:
        problem = replace(problem, l1_ratio=0.0)
    if not isinstance(data, Examples):
        return quasi_newton.solve(problem, start, tol, monitor)
    if problem.C == np.inf and data.loss == loops.Loss.SQUARED_HINGE:  # the same hard margin
        return solve(replace(problem, data=replace(data, loss=loops.Loss.HINGE)), start, tol, monitor)
    one_vs_rest = data.outputs > 1 and data.loss != loops.Loss.MULTINOMIAL
    if one_vs_rest and (data.loss == loops.Loss.HINGE or problem.l1_ratio or is_wide(problem)):
        return _solve_outputs(problem, start, tol, monitor)
    if problem.l1_ratio:
        return proximal_newton.solve(problem, start, tol, monitor)
    if start is None and is_wide(problem):
        descent = DualDescent(problem)
        if descent.is_promising:
            outcome = descent.run(tol, monitor, PATIENCE[data.loss])
            if outcome.stop is not Stop.PRECISION:
                return descent.theta, outcome
            start = np.ascontiguousarray(descent.theta) if outcome.gap < 0.5 else None
        del descent
    if data.loss != loops.Loss.HINGE:
        return quasi_newton.solve(problem, start, tol, monitor)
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


def _solve_outputs(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, Outcome]:
    data, theta = problem.data, np.empty(problem.theta_shape)

    def solve_one(output: int, branch: Monitor, threads: int) -> tuple[None, Outcome]:
        binary = replace(problem, data=replace(data.one_against_rest(output), threads=threads))
        own_start = None if start is None else start[output : output + 1]
        theta[output], outcome = solve(binary, own_start, tol, branch)
        return None, outcome

    # Small problems spend their time in Python, and those with Gram matrices thread well alone.
    workers = data.threads if is_wide(problem) and data.X.entries > 1e5 else 1
    _, outcomes = monitor.solve_each(solve_one, range(data.outputs), data.threads, workers)
    return theta, Outcome.total(outcomes)
