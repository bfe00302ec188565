"""When passes may be in float32. A proof always rests on one in float64."""

import numpy as np

from fastlin.data.examples import Examples
from fastlin.objectives.objective import Objective
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.tuning import linear as tuning


def choose_precision(objective: Objective, reserved: float) -> None:
    """For a solver's first passes. It needs so many bytes of the allowance for itself."""
    objective.single = suits_single(objective.problem)
    if _repays_a_copy(objective.problem):
        objective.allow_copy(max(costs.memory_allowance(objective.problem) - reserved, 0.0))


def _repays_a_copy(problem: Problem) -> bool:
    shape = problem.data.shape
    if shape.sparse or shape.single or not isinstance(problem.data, Examples):
        return False
    variables = shape.columns * problem.data.outputs
    return shape.bytes > tuning.SHORT_BYTES and variables >= tuning.SHORT_VARIABLES


def suits_single(problem: Problem) -> bool:
    shape, k, variances = problem.data.shape, problem.data.outputs, problem.variances
    # Converting float64 blocks on the fly pays only where arithmetic outweighs memory traffic.
    converts = k >= (5 if shape.sparse else 8) or (shape.sparse and shape.columns > 1e5)
    worthwhile = shape.single or converts or _repays_a_copy(problem)
    can_centre = problem.free_intercept and not shape.sparse
    return bool(
        worthwhile
        and shape.entries * k > 1e5
        and 1e-20 < variances.min() <= variances.max() < 1e20
        and problem.survey.tails < 1e3
        and (can_centre or problem.centring.remoteness < 1e3)
    )


def prepare_for_proof(
    objective: Objective, estimate: float, last_estimate: float, tol: float
) -> None:
    """Moves on to float64 if, at the present pace, the next point will be put to the proof."""
    pace = estimate / last_estimate if estimate < last_estimate < np.inf else 1.0
    if estimate * pace <= max(tol, tuning.SINGLE_DECREMENT):
        objective.single = False
