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
    point, matrix = solver.point, solver.matrix
    scores = problem.signs - point.reduced_gradient()
    size = float(np.linalg.norm(point.beta)) * matrix.squared_radius
    if scores.std() < score_noise(matrix, tol) * min(size, 1):
        scores[:] = 0
    else:
        _hold_out(solver, problem, scores, folds, tol, monitor)
    return loops.fit_sigmoid(scores, problem.signs, weights)


def _hold_out(
    solver: DualSolver, problem: CSvc, scores: Array, folds: Array, tol: float, monitor: Monitor
) -> None:
    """Changes each fold's scores to those of a refit without its rows."""
    point = solver.point
    beta, gradient = point.beta.copy(), point.gradient.copy()
    positives = np.count_nonzero(problem.signs > 0)
    fold_count = int(folds.max()) + 1
    if min(positives, len(folds) - positives) < fold_count:  # too few to hold any out
        return
    tol = max(tol, CALIBRATION_TOL)
    for fold in range(fold_count):
        held_out = folds == fold
        point.beta[:] = beta
        point.gradient[:] = gradient
        solver.solve_again(problem.without(held_out, beta), tol, monitor.branch())
        # A fold's own bias can be anywhere in a wide range, so match the full model's instead.
        change = gradient - point.gradient
        scores[held_out] += change[held_out] - change.sum() / len(change)
