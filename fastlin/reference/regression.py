"""Logistic and softmax regression: the objectives, their gradients, and gradient descent."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import svds

from . import checks
from .activations import log_softmax, sigmoid
from .checks import Matrix

LossAndGradient = tuple[float, NDArray]


@dataclass(frozen=True)
class DescentResult:
    weights: NDArray
    losses: NDArray  # J before each step, and after the last
    learning_rate: float


def logistic_loss_grad(X: Any, y: ArrayLike, w: ArrayLike, lam: float) -> LossAndGradient:
    """J(w) = −(1/m) Σ [y log p + (1 − y) log(1 − p)] + λ/(2m) ‖w‖², and its gradient."""
    return _logistic(*_logistic_arguments(X, y, lam, w, "w"))


def softmax_loss_grad(X: Any, Y: ArrayLike, W: ArrayLike, lam: float) -> LossAndGradient:
    """J(W) = −(1/m) Σ Y ∘ log P + λ/(2m) ‖W‖², and its gradient. Y is m × k, or m labels."""
    return _softmax(*_softmax_arguments(X, Y, lam, W, "W"))


def logistic_gd(
    X: Any,
    y: ArrayLike,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: ArrayLike | None = None,
) -> DescentResult:
    """Takes `n_iter` steps w ← (1 − αλ/m) w + (α/m) Xᵀ(y − p). The default α is 1/L."""
    X, y, lam, w = _logistic_arguments(X, y, lam, w0, "w0")
    safe_rate = partial(_safe_rate, X, lam, curvature=1 / 4)
    return _descend(partial(_logistic, X, y, lam), w, learning_rate, n_iter, safe_rate)


def softmax_gd(
    X: Any,
    Y: ArrayLike,
    lam: float = 1.0,
    learning_rate: float | None = None,
    n_iter: int = 1000,
    w0: ArrayLike | None = None,
) -> DescentResult:
    """Takes `n_iter` steps W ← (1 − αλ/m) W − (α/m) (P − Y)ᵀX. The default α is 1/L."""
    X, Y, lam, W = _softmax_arguments(X, Y, lam, w0, "w0")
    safe_rate = partial(_safe_rate, X, lam, curvature=1 / 2)
    return _descend(partial(_softmax, X, Y, lam), W, learning_rate, n_iter, safe_rate)


def _logistic(X: Matrix, y: NDArray, lam: float, w: NDArray) -> LossAndGradient:
    m = X.shape[0]
    z = X @ w
    # −log p = log(1 + e^−z) and −log(1 − p) = log(1 + e^z), which stay finite where p rounds.
    losses = np.logaddexp(0, (1 - 2 * y) * z)
    J = losses.mean() + lam / (2 * m) * (w @ w)
    return float(J), (X.T @ (sigmoid(z) - y) + lam * w) / m


def _softmax(X: Matrix, Y: NDArray, lam: float, W: NDArray) -> LossAndGradient:
    m = X.shape[0]
    log_P = log_softmax(X @ W.T)
    J = -np.vdot(Y, log_P) / m + lam / (2 * m) * np.vdot(W, W)
    return float(J), ((np.exp(log_P) - Y).T @ X + lam * W) / m


def _descend(
    loss_grad: Callable[[NDArray], LossAndGradient],
    weights: NDArray,
    learning_rate: float | None,
    n_iter: int,
    safe_rate: Callable[[], float],
) -> DescentResult:
    n_iter = checks.count("n_iter", n_iter)
    rate = safe_rate() if learning_rate is None else checks.positive("learning_rate", learning_rate)

    def advice() -> str:
        return f"learning_rate={rate:g} is too large; {safe_rate():.3g} is safe"

    losses = np.empty(n_iter + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(n_iter + 1):
            losses[step], gradient = loss_grad(weights)
            if not np.isfinite(losses[step]):
                raise ValueError(f"gradient descent overflowed at step {step}: {advice()}")
            if step < n_iter:
                weights = weights - rate * gradient

    rounding = 1e-9 * losses[:-1]
    if (np.diff(losses) > rounding).any():
        warnings.warn(f"the loss rose: {advice()}", RuntimeWarning, stacklevel=3)
    return DescentResult(weights, losses, rate)


def _safe_rate(X: Matrix, lam: float, curvature: float) -> float:
    """1/L, where L = (c‖X‖₂² + λ)/m bounds the Hessian of J, and c that of one row's loss."""
    L = (curvature * _spectral_norm(X) ** 2 + lam) / X.shape[0]
    return 1 / L if L > 0 else 1.0


def _spectral_norm(X: Matrix) -> float:
    frobenius = float(np.sqrt((X * X).sum()))
    if min(X.shape) == 1 or frobenius == 0:  # ARPACK refuses these, and the two norms agree
        return frobenius
    start = np.random.default_rng(0).standard_normal(min(X.shape))
    return float(svds(X, k=1, v0=start, return_singular_vectors=False)[0])


def _logistic_arguments(
    X: Any, y: ArrayLike, lam: float, w: ArrayLike | None, w_name: str
) -> tuple[Matrix, NDArray, float, NDArray]:
    X = checks.matrix(X)
    m, n = X.shape
    y = checks.two_labels(y, m, negative=0)
    return X, y, checks.not_negative("lam", lam), _weights(w_name, w, (n,))


def _softmax_arguments(
    X: Any, Y: ArrayLike, lam: float, W: ArrayLike | None, w_name: str
) -> tuple[Matrix, NDArray, float, NDArray]:
    X = checks.matrix(X)
    m, n = X.shape
    n_classes = np.shape(W)[0] if W is not None and np.ndim(W) == 2 else None
    Y = checks.probabilities(Y, m, n_classes)
    return X, Y, checks.not_negative("lam", lam), _weights(w_name, W, (Y.shape[1], n))


def _weights(name: str, given: ArrayLike | None, shape: tuple[int, ...]) -> NDArray:
    return np.zeros(shape) if given is None else checks.finite(name, given, shape).copy()
