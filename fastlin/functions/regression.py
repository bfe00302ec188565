"""Loss, gradient and gradient descent for logistic and softmax regression, with no intercept."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.functions.checks import finite, positives
from fastlin.solvers.descent import PlainObjective, descend
from fastlin.solvers.problem import Problem
from fastlin.training.fit import run
from fastlin.training.settings import (
    Budget,
    require_at_least_zero,
    require_count,
    require_positive,
)


@dataclass(frozen=True)
class DescentResult:
    weights: Array
    losses: Array  # J before each step and after the last
    learning_rate: float


def logistic_loss_grad(X: Any, y: Any, w: Any, lam: float) -> tuple[float, Array]:
    """J(w) = mean cross-entropy + λ‖w‖² / 2m, and its gradient. Labels are 0 and 1."""
    data = _binary(X, y)
    value, gradient = _loss_grad(data, finite(w, "w", (data.X.columns,))[None], lam)
    return value, gradient[0]


def softmax_loss_grad(X: Any, Y: Any, W: Any, lam: float) -> tuple[float, Array]:
    """J(W) and its gradient. W is k × n; Y is m × k probabilities, or m labels in 0..k−1."""
    matrix = as_matrix(X)
    W = _class_weights(W, "W", matrix)
    return _loss_grad(_multinomial(matrix, Y, len(W)), W, lam)


def logistic_gd(
    X: Any,
    y: Any,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: Any = None,
) -> DescentResult:
    """Exactly `n_iter` steps of gradient descent. The default rate, 1 / L, is sure to descend."""
    data = _binary(X, y)
    start = None if w0 is None else finite(w0, "w0", (data.X.columns,))[None]
    result = _descend(data, start, lam, learning_rate, n_iter)
    return DescentResult(result.weights[0], result.losses, result.learning_rate)


def softmax_gd(
    X: Any,
    Y: Any,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: Any = None,
) -> DescentResult:
    """As `logistic_gd`, with k × n weights."""
    matrix = as_matrix(X)
    start = None if w0 is None else _class_weights(w0, "w0", matrix)
    data = _multinomial(matrix, Y, None if start is None else len(start))
    return _descend(data, start, lam, learning_rate, n_iter)


def _binary(X: Any, y: Any) -> Examples:
    matrix = as_matrix(X)
    require_memory(64.0 * matrix.columns, f"A model of {matrix.columns:,} features")
    labels = positives(y, matrix.rows, 0).astype(np.int32)
    return Examples(matrix, labels, loops.Loss.LOGISTIC, 1, thread_count())


def _class_weights(W: Any, name: str, X: Matrix) -> Array:
    W = finite(W, name)
    if W.ndim != 2 or W.shape[1] != X.columns or not len(W):
        raise ValueError(f"{name} must have shape (k, {X.columns}) to match X, not {W.shape}.")
    return W


def _multinomial(X: Matrix, Y: Any, k: int | None) -> Examples:
    Y, targets = finite(Y, "Y"), None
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
        Y, targets = (Y.argmax(axis=1), None) if one_hot else (np.zeros(X.rows), Y)
    require_memory(
        64.0 * k * (X.columns + 1000), f"A model of {X.columns:,} features and {k:,} classes"
    )
    return Examples(
        X, Y.astype(np.int32), loops.Loss.MULTINOMIAL, k, thread_count(), targets=targets
    )


def _problem(data: Examples, lam: float) -> Problem[Examples]:
    require_at_least_zero("lam", lam)
    return Problem(data, 1 / float(lam) if lam else np.inf, intercept=False)


def _loss_grad(data: Examples, theta: Array, lam: float) -> tuple[float, Array]:
    problem = _problem(data, lam)
    point, _ = run(Budget(), theta.size, lambda _: PlainObjective(problem).first_evaluation(theta))
    return point.value / data.X.rows, point.gradient / data.X.rows


def _descend(
    data: Examples, start: Array | None, lam: float, learning_rate: float | None, n_iter: int
) -> DescentResult:
    require_positive("learning_rate", learning_rate, optional=True)
    require_count("n_iter", n_iter)
    problem = _problem(data, lam)
    descent, _ = run(
        Budget(max_iter=n_iter),
        data.X.entries * data.outputs,
        lambda monitor: descend(problem, start, learning_rate, None, monitor),
    )
    if descent.warning:
        warnings.warn(descent.warning, RuntimeWarning, stacklevel=3)
    return DescentResult(descent.theta, descent.losses, descent.learning_rate)
