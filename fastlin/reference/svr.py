"""Support vector regression: its dual, and sequential minimal optimisation."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .kernels import KernelMatrix
from .svm import CACHE_BYTES, LEAST_CURVATURE


@dataclass(frozen=True)
class SVRResult:
    beta: NDArray  # α − α*
    b: float
    w: NDArray | None  # Σ βᵢxᵢ, for the linear kernel
    support: NDArray  # the rows with β ≠ 0
    objective: float  # D(β)


def svr_dual(
    X: Any,
    y: ArrayLike,
    beta: ArrayLike,
    epsilon: float = 0.1,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> float:
    """D(β) = Σ βᵢyᵢ − ε Σ |βᵢ| − ½ Σ βᵢβⱼ K(xᵢ, xⱼ)."""
    X = checks.matrix(X)
    y = checks.finite("y", y, (X.shape[0],))
    beta = checks.finite("beta", beta, y.shape)
    scores = KernelMatrix(X, kernel, gamma, degree, coef0).times(beta)
    return _dual(y, beta, checks.not_negative("epsilon", epsilon), scores)


def svr_smo(
    X: Any,
    y: ArrayLike,
    C: float = 1.0,
    epsilon: float = 0.1,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
) -> SVRResult:
    """Maximises D(β) over −C ≤ β ≤ C and Σβ = 0."""
    X = checks.matrix(X)
    y = checks.finite("y", y, (X.shape[0],))
    C, epsilon = checks.positive("C", C), checks.not_negative("epsilon", epsilon)
    K = KernelMatrix(X, kernel, gamma, degree, coef0)

    beta, scores, b = _smo(K, y, C, epsilon, checks.positive("tol", tol))
    w = X.T @ beta if kernel == "linear" else None
    return SVRResult(beta, b, w, np.flatnonzero(beta), _dual(y, beta, epsilon, scores))


def _dual(y: NDArray, beta: NDArray, epsilon: float, scores: NDArray) -> float:
    return float(beta @ y - epsilon * np.abs(beta).sum() - beta @ scores / 2)


def _smo(
    K: KernelMatrix, y: NDArray, C: float, epsilon: float, tol: float
) -> tuple[NDArray, NDArray, float]:
    """Returns β, the scores Kβ, and b.

    It is the classifier's SMO with a kink: moving βᵢ away from zero costs ε, and moving it back
    gains as much. So a step ends at zero, as it does at a bound.
    """
    m = len(y)
    row = lru_cache(CACHE_BYTES // (8 * m))(K.row)
    beta, scores = np.zeros(m), np.zeros(m)
    max_steps = max(100 * m, 1_000_000)

    for n_iter in range(max_steps + 1):
        slope = y - scores
        rising = np.where(beta < C, slope - np.where(beta < 0, -epsilon, epsilon), -np.inf)
        falling = np.where(beta > -C, slope - np.where(beta > 0, epsilon, -epsilon), np.inf)
        i = int(rising.argmax())
        violation = rising[i] - falling.min()
        if violation < tol or n_iter == max_steps:
            break

        gain = np.maximum(rising[i] - falling, 0)
        curvature = np.maximum(K.diagonal[i] + K.diagonal - 2 * row(i), LEAST_CURVATURE)
        j = int((gain**2 / curvature).argmax())

        end_i, end_j = 0 if beta[i] < 0 else C, 0 if beta[j] > 0 else -C
        room_i, room_j = end_i - beta[i], beta[j] - end_j
        step = min(gain[j] / curvature[j], room_i, room_j)
        beta[i] = end_i if step == room_i else beta[i] + step
        beta[j] = end_j if step == room_j else beta[j] - step
        scores += step * (row(i) - row(j))

    if violation >= tol:
        message = f"SMO stopped violating optimality by {violation:.3g}: scale X, or lower C"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    # A free row lies on the tube's edge, where b is its slope. Without one, b has an interval.
    free = (beta != 0) & (np.abs(beta) < C)
    b = rising[free].mean() if free.any() else (rising[i] + falling.min()) / 2
    return beta, scores, float(b)
