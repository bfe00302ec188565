"""C-SVC's scores on rows that it was not fitted to, from which probabilities are calibrated.

A fold is held out by fixing its β at zero. Each refit then starts from the full solution and
reuses its kernel rows: DeCoste and Wagstaff 2000, "Alpha seeding for support vector machines".
"""

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor

CALIBRATION_TOL = 0.4  # held-out scores feed two parameters, so they can be rough


def score_noise(matrix: KernelMatrix, tol: float) -> float:
    """Where w cancels to zero, linear scores spread by about this, times ‖β‖ max‖x‖² if that is
    below 1. A sigmoid fitted to them would magnify what is only the solver's tolerance."""
    return 2 * min(tol, 1e-3) if matrix.kind == loops.KernelKind.LINEAR else 0.0


def calibrate(
    solver: DualSolver, problem: CSvc, weights: Array, folds: Array, tol: float, monitor: Monitor
) -> tuple[float, float]:
    """The slope and offset of Platt's sigmoid. This uses up the solver's solution."""
    size = float(np.linalg.norm(solver.point.beta)) * solver.matrix.squared_radius
    noise = score_noise(solver.matrix, tol) * min(size, 1)
    scores = _held_out_scores(solver, problem, folds, tol, monitor)
    return loops.fit_sigmoid(scores, problem.signs, weights, noise)


def _held_out_scores(
    solver: DualSolver, problem: CSvc, folds: Array, tol: float, monitor: Monitor
) -> Array:
    """f on each fold's rows, refitted without them."""
    point = solver.point
    beta, gradient = point.beta.copy(), point.gradient.copy()
    scores = problem.signs - point.reduced_gradient()
    positives = np.count_nonzero(problem.signs > 0)
    fold_count = int(folds.max()) + 1
    if min(positives, len(folds) - positives) < fold_count:  # too few to hold any out
        return scores
    tol = max(tol, CALIBRATION_TOL)
    for fold in range(fold_count):
        held_out = folds == fold
        point.beta[:] = beta
        point.gradient[:] = gradient
        solver.solve_again(problem.without(held_out, beta), tol, monitor.branch())
        # A fold's own bias can be anywhere in a wide range, so match the full model's instead.
        change = gradient - point.gradient
        scores[held_out] += change[held_out] - change.sum() / len(change)
    return scores
