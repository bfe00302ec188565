"""A start for ν-SVC and the one-class SVM, from the solution on a sample of the rows.

Their sums force a share of the variables to the bound at once, at the cost of a kernel row each;
and each wrong choice costs another to undo. The sample tells which rows are likely to stay there.
ν-SVR does as well with its largest and smallest targets.
"""

import numpy as np

from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import DualProblem
from fastlin.solvers.kernel.formulations import filled
from fastlin.solvers.tuning import kernel as tuning


def thinned(problem: DualProblem) -> DualProblem:
    """On some of each group's rows, with bounds so much wider that the sums can stay."""
    every = np.arange(len(problem.rows))
    places = np.concatenate([every[group][:: tuning.START_STEP] for group in problem.groups])
    sample = problem.part(places, np.zeros(len(places)))
    for group, own in zip(problem.groups, sample.groups, strict=True):
        widening = _bounds(problem)[group].sum() / _bounds(sample)[own].sum()
        sample.lower[own] *= widening
        sample.upper[own] *= widening
        sample.start[own] = filled(_bounds(sample)[own], problem.start[group].sum())
    return sample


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
