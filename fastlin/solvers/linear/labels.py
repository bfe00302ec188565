"""Several labels as the outputs of one problem, so that each reading of X serves them all."""

from dataclasses import replace

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.losses import sides
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import choose
from fastlin.solvers.linear.small import is_small
from fastlin.solvers.monitor import Monitor, Outcome


def solve_labels(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, list[Outcome]]:
    """Each label is proved to `tol` on its own: the gap of their sum bounds that of each."""
    k = problem.data.outputs
    theta, outcomes = np.empty(problem.theta_shape), list[Outcome | None]([None] * k)
    together = monitor.branch()
    if k > 1 and not problem.free_features and (is_small(problem) or choose.shares_work(problem)):
        theta, outcomes = _solve_together(problem, start, tol, together)
        start = theta

    def alone(label: int) -> Outcome:
        binary = replace(problem, data=problem.data.one_against_rest(label))
        own_start = None if start is None else start[label : label + 1]
        branch = monitor.branch()
        branch.iterations = together.iterations
        theta[label], outcome = choose.solve(binary, own_start, tol, branch)
        return outcome

    return theta, [outcome or alone(label) for label, outcome in enumerate(outcomes)]


def _solve_together(
    problem: Problem[Examples], start: Array | None, tol: float, monitor: Monitor
) -> tuple[Array, list[Outcome | None]]:
    """No outcome for a label that is not yet proved."""
    data, sizes = problem.data, np.minimum(*sides(problem.data))  # objectives are roughly so
    theta, whole = choose.solve(problem, start, tol * sizes.min() / sizes.sum() / 2, monitor)
    centred, slack = problem.centring.centred(theta), whole.gap * whole.objective
    scores, outcomes = problem.design(data).times(centred), list[Outcome | None]()
    for label in range(data.outputs):
        line = slice(label, label + 1)
        loss = data.one_against_rest(label).losses(problem.loss.name).at(scores[line])[0]
        value = problem.scale * (loss + problem.penalty(theta[line]))
        proved = slack <= tol * value
        outcomes.append(Outcome(value, slack / value, whole.iterations) if proved else None)
    return theta, outcomes
