"""Corrects the rows' own slopes on a sample of the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.data.rows import Grouping
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import precision
from fastlin.solvers.linear.correction.rounds import Correction, Effort
from fastlin.solvers.linear.correction.slopes import MovableSlopes
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class SampledRows(NamedTuple):
    examples: Examples
    expansions: Array | float  # for how many rows each stands
    scores: Array
    slopes: Array


def sample_rows(problem: Problem, point: Point, size: float, seed: int) -> SampledRows:
    """About `size` rows, drawn by their curvature at the point."""
    expansions: Array | float | None = 1.0
    examples = problem.data
    if not (isinstance(examples, Examples) and 2 * size >= examples.X.rows):
        size = min(size, costs.largest_sample(problem, costs.Structure.SHARED))
        sample = point.curvature.sample(size, Grouping.POOLED, seed)
        examples, expansions = sample.examples.take(sample.rows), sample.expansions
        room = min(tuning.SPEED_MEMORY / 4, problem.data.shape.bytes / 16)
        if not (examples.X.sparse or _suits_single(problem)) and examples.shape.bytes < room:
            examples = replace(examples, X=loops.Matrix(examples.X.copy()))  # it is read often
    assert expansions is not None
    scores = problem.design(examples).times(point.theta)
    return SampledRows(
        examples, expansions, scores, examples.losses(problem.loss.name).at(scores)[1]
    )


def correct_sample(
    objective: Objective,
    point: Point,
    rows: SampledRows,
    invert: Callable[[NewtonSystem], Inverse],
    allowed_gap: float,
    monitor: Monitor,
) -> Correction:
    """The point must be from a float64 pass. It may cost as much as the fit has so far."""
    problem, k = objective.problem, len(point.theta)
    step_passes = (
        2 * costs.pass_cost(rows.examples.shape, k) / costs.pass_cost(problem.data.shape, k)
    )
    return Correction(
        problem=problem,
        theta=point.theta,
        value=point.value,
        slopes=MovableSlopes(problem.loss, rows.examples, rows.slopes, rows.expansions),
        scores=rows.scores,
        gradient=objective.loss_gradient(point),
        effort=Effort(
            allowed_gap, tuning.CORRECTION_STEPS + objective.passes / step_passes, monitor
        ),
        invert=invert,
        single=_suits_single(problem),
    )


def _suits_single(problem: Problem) -> bool:
    """Only a ridge forgives an inexact step."""
    is_ridge = not (problem.penalty.has_kinks or problem.free_features)
    return is_ridge and precision.suits_single(problem) and problem.data.shape.columns > 100
