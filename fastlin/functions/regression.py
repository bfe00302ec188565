"""Loss, gradient and gradient descent for logistic and softmax regression, with no intercept."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.functions.checks import finite, positives
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.gradient_descent import Descent
from fastlin.solvers.monitor import Monitor
from fastlin.training.fit import run
from fastlin.training.settings import Budget, require_at_least_zero, require_count, require_positive


@dataclass(frozen=True)
class DescentResult:
    weights: Array
    losses: Array  # J before each step and after the last
    learning_rate: float


def logistic_loss_grad(X: Any, y: Any, w: Any, lam: float) -> tuple[float, Array]:
    """J(w) = mean cross-entropy + λ‖w‖² / 2m, and its gradient. Labels are 0 and 1.

    X is m × n, dense or sparse; `lam` is λ. There is no intercept.
    """
    data = _binary(X, y)
    value, gradient = _loss_grad(
        _problem(data, "logistic", lam), finite(w, "w", (data.X.columns,))[None]
    )
    return value, gradient[0]


def softmax_loss_grad(X: Any, Y: Any, W: Any, lam: float) -> tuple[float, Array]:
    """J(W) = mean cross-entropy + λ‖W‖² / 2m, and its gradient.

    X is m × n, dense or sparse; `lam` is λ. There is no intercept.
    W is k × n; Y is m × k probabilities, or m labels in 0..k−1.
    """
    matrix = as_matrix(X)
    W = _class_weights(W, "W", matrix)
    return _loss_grad(_problem(_multinomial(matrix, Y, len(W)), "softmax", lam), W)


def logistic_gd(
    X: Any,
    y: Any,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: Any = None,
) -> DescentResult:
    """Exactly `n_iter` steps of gradient descent on the mean cross-entropy + λ‖w‖² / 2m.

    X is m × n, dense or sparse; `lam` is λ. There is no intercept. Labels are 0 and 1.
    The steps start from `w0`, or zeros. The default `learning_rate`, 1 / L, is sure to descend.
    Returns `weights`, `losses` (before each step and after the last) and `learning_rate`.
    """
    data = _binary(X, y)
    start = None if w0 is None else finite(w0, "w0", (data.X.columns,))[None]
    result = _descend(_problem(data, "logistic", lam), start, learning_rate, n_iter)
    return DescentResult(result.weights[0], result.losses, result.learning_rate)


def softmax_gd(
    X: Any,
    Y: Any,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: Any = None,
) -> DescentResult:
    """Exactly `n_iter` steps of gradient descent on the mean cross-entropy + λ‖W‖² / 2m.

    X is m × n, dense or sparse; `lam` is λ. There is no intercept.
    W is k × n; Y is m × k probabilities, or m labels in 0..k−1.
    The steps start from `w0`, or zeros. The default `learning_rate`, 1 / L, is sure to descend.
    Returns `weights`, `losses` (before each step and after the last) and `learning_rate`.
    """
    matrix = as_matrix(X)
    start = None if w0 is None else _class_weights(w0, "w0", matrix)
    data = _multinomial(matrix, Y, None if start is None else len(start))
    return _descend(_problem(data, "softmax", lam), start, learning_rate, n_iter)


def _binary(X: Any, y: Any) -> Examples:
    matrix = as_matrix(X)
    require_memory(64.0 * matrix.columns, f"A model of {matrix.columns:,} features")
    return Examples(matrix, positives(y, matrix.rows, 0).astype(float), 1, thread_count())


def _class_weights(W: Any, name: str, X: Matrix) -> Array:
    W = finite(W, name)
    if W.ndim != 2 or W.shape[1] != X.columns or not len(W):
        raise ValueError(f"{name} must have shape (k, {X.columns}) to match X, not {W.shape}.")
    return W


def _multinomial(X: Matrix, Y: Any, k: int | None) -> Examples:
    Y, probabilities = finite(Y, "Y"), None
    if Y.ndim not in (1, 2) or len(Y) != X.rows or (Y.ndim == 2 and k not in (None, Y.shape[1])):
        raise ValueError(f"Y must have shape ({X.rows},) or ({X.rows}, {k or 'k'}), not {Y.shape}.")
    if Y.ndim == 1:
        k = k or max(int(Y.max()), 0) + 1
        for other in Y[(np.floor(Y) != Y) | (Y < 0) | (k <= Y)][:1]:
            raise ValueError(
                f"The labels in Y must be whole numbers from 0 to {k - 1}, but one is {other:g}."
            )
    else:
        k = Y.shape[1]
        if Y.min(initial=0) < 0 or np.abs(np.einsum("ij->i", Y) - 1).max() > 1e-5:
            raise ValueError(
                "Each row of Y must be a probability vector: not negative, with sum 1."
            )
        one_hot = np.count_nonzero(Y) == X.rows
        Y, probabilities = (Y.argmax(axis=1), None) if one_hot else (np.zeros(X.rows), Y)
    require_memory(
        64.0 * k * (X.columns + 1000), f"A model of {X.columns:,} features and {k:,} classes"
    )
    targets = np.ascontiguousarray(Y, float)
    return Examples(X, targets, k, thread_count(), probabilities=probabilities)


def _problem(data: Examples, loss: str, lam: float) -> Problem[Examples]:
    require_at_least_zero("lam", lam)
    return Problem(data, LOSSES[loss], Penalty.elastic_net(data.X.columns, float(lam)))


def _loss_grad(problem: Problem[Examples], theta: Array) -> tuple[float, Array]:
    descent, _ = run(Budget(), theta.size, lambda _: Descent(problem, theta))
    return descent.losses[0], descent.gradient


def _descend(
    problem: Problem[Examples], start: Array | None, learning_rate: float | None, n_iter: int
) -> DescentResult:
    require_positive("learning_rate", learning_rate, optional=True)
    require_count("n_iter", n_iter)

    def descend(monitor: Monitor) -> Descent:
        descent = Descent(problem, start)
        descent.choose_rate(learning_rate)
        for _ in range(n_iter):
            monitor.out_of_time()  # which ends the thread after Ctrl-C
            descent.step()
        return descent

    descent, _ = run(Budget(), problem.data.X.entries * problem.data.outputs, descend)
    if warning := descent.warning():
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    return DescentResult(descent.theta, np.array(descent.losses), descent.rate)
