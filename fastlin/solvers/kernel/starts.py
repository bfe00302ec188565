"""A start for the ν models and the one-class SVM, from the solution on a sample of the rows.

Their sums force a share of the variables to the bound at once, at the cost of a kernel row each;
and each wrong choice costs another to undo. The sample tells which rows are likely to stay there.
"""

from dataclasses import replace

import numpy as np

from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import DualProblem
from fastlin.solvers.kernel.formulations import filled
from fastlin.solvers.tuning import kernel as tuning


def thinned(problem: DualProblem) -> DualProblem:
    """On some of each group's rows, with bounds so much wider that the sums can stay."""
    chosen = np.arange(problem.distinct) % tuning.START_STEP == 0
    chosen[[group.start % problem.distinct for group in problem.groups]] = True
    places = np.flatnonzero(problem.by_variable(chosen))
    sample = problem.part(places, np.zeros(len(places)))
    for group, own in zip(problem.groups, sample.groups, strict=True):
        widening = _bounds(problem)[group].sum() / _bounds(sample)[own].sum()
        sample.lower[own] *= widening
        sample.upper[own] *= widening
        sample.start[own] = problem.start[group].sum() / len(sample.start[own])
    return replace(sample, start=following(sample, sample.linear))


def following(problem: DualProblem, gradient: Array) -> Array:
    """The start's sums, spent on the variables that the gradient pushes hardest."""
    start, bounds = np.empty(len(gradient)), _bounds(problem)
    for group in problem.groups:
        total = problem.start[group].sum()
        order = np.argsort(-np.sign(total) * gradient[group], kind="stable")
        start[group] = filled(bounds[group], total, order)
    return start


def _bounds(problem: DualProblem) -> Array:
    """Each variable's bound other than zero."""
    return problem.lower + problem.upper
