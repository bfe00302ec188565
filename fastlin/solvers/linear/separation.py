"""Finds a direction along which an unpenalised loss falls for ever.

There is one if and only if no finite optimum exists: it harms no row's margin and helps some
(Albert and Anderson, "On the existence of maximum likelihood estimates in logistic regression
models", 1984). Feasible slopes rule that out for every row whose slope shows above rounding. So
what is left to search is the null space of those rows.
"""

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.sampled import sample_rows
from fastlin.solvers.linear.hessian.estimate import Hessian
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor

VISIBLE_SLOPE = 1e-7  # per unit of weight; a smaller one may be lost in a sum over all rows
OUT_OF_SIGHT = 100  # Newton steps, each of which moves a row that is on its way out by about 1
FOR_EVER = 1e3  # times the way out of sight: any harm to a row then shows in the loss
FLATTEST = 1e-11  # curvature, as a share of the diagonal, that still counts as some
PROJECTIONS, STEPS = 3, 50


def find_separation(
    objective: Objective, theta: Array, step: Array | None, monitor: Monitor
) -> Array | None:
    """A separating direction, or None. It is a part of θ, which has already taken rows out of
    sight; or else of a Newton `step` that is taking them there."""
    objective.single, penalty = False, objective.problem.penalty
    candidate, movable = (theta if step is None else step) * penalty.free, None
    if penalty.bounds is not None:
        movable = np.isinf(np.where(candidate > 0, penalty.bounds[1], penalty.bounds[0]))
        candidate = candidate * movable
    here = objective(theta)
    far = here if step is None else objective(theta + OUT_OF_SIGHT * candidate)
    direction = _spare_visible_rows(objective, far, candidate, movable, monitor)
    if direction is None:
        return None
    helps = objective(theta - direction).value > here.value * (1 + 1e-11)
    end = theta + FOR_EVER * (1 if step is None else OUT_OF_SIGHT) * direction
    rounding = 1e-9 + min(objective.problem.centring.rounding(end), 1e-2)
    if not (helps and objective(penalty.project(end)).value <= here.value * (1 + rounding)):
        return None
    # Among collinear columns, a part of it moves no row at all.
    idle = _spare_visible_rows(objective, objective.at_null(), direction, movable, monitor)
    return direction if idle is None else direction - idle


def leading_columns(problem: Problem, direction: Array) -> Array:
    """Those that the direction mostly consists of, the largest part first."""
    sizes = np.abs(direction[:, : len(problem.variances)]).max(axis=0) * np.sqrt(problem.variances)
    order = np.argsort(-sizes, kind="stable")
    return order[sizes[order] > 0.02 * sizes.max()]


def _spare_visible_rows(
    objective: Objective, point: Point, direction: Array, movable: Array | None, monitor: Monitor
) -> Array | None:
    """Projects the direction so that it moves no row that has a visible slope at the point.

    An outlier is out of sight too, but the direction that took it there dwindles away: None.
    """
    problem = objective.problem
    hessian = Hessian(problem, cold=False)
    hessian.upgrade(objective.passes)
    hessian.sampling.damping = VISIBLE_SLOPE  # of the ways to project, this picks the shortest
    hessian.refresh(objective, point)
    rows = sample_rows(problem, point, 2 * hessian.sampling.size, hessian.sampling.seed)
    design, weights = problem.design(rows.examples), rows.examples.score_weights()
    visible = np.where(np.abs(rows.slopes) < VISIBLE_SLOPE * weights, 0.0, rows.slopes)
    hessians = problem.loss.hessians(visible, weights).scaled(rows.expansions)
    system = NewtonSystem(design, hessians, problem.penalty.l2, movable).regularised(FLATTEST)
    for _ in range(PROJECTIONS):
        before, image = direction, system.rows_times(direction)
        direction = before - system.solve_roughly(image, hessian.solve, 1e-5, STEPS, monitor)
        if not np.abs(direction).max() > 1e-3 * np.abs(before).max():
            return None
    return direction
