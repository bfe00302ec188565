"""The support vector machine: its Lagrangian, its dual, and sequential minimal optimisation."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .kernels import KernelMatrix

CACHE_BYTES = 200 * 2**20
LEAST_CURVATURE = 1e-12  # stands in where the kernel is flat or indefinite along a pair
THINNEST_MARGIN = 1e-7  # as a fraction of the data's radius; below it, rounding decides


@dataclass(frozen=True)
class SMOResult:
    alpha: NDArray
    b: float
    w: NDArray | None  # Σ αᵢyᵢxᵢ, for the linear kernel
    support: NDArray  # the rows with α > 0
    margins: NDArray  # yᵢf(xᵢ)
    objective: float  # D(α)
    n_iter: int


def svm_lagrangian(X: Any, y: ArrayLike, w: ArrayLike, b: float, alpha: ArrayLike) -> float:
    """L(w, b, α) = ½‖w‖² − Σ αᵢ [yᵢ(w·xᵢ + b) − 1], for y in {−1, +1}."""
    X = checks.matrix(X)
    m, n = X.shape
    y = checks.two_labels(y, m, negative=-1)
    w = checks.finite("w", w, (n,))
    alpha = checks.finite("alpha", alpha, (m,))
    return float(w @ w / 2 - alpha @ (y * (X @ w + checks.finite("b", b, ())) - 1))


def svm_dual(
    X: Any,
    y: ArrayLike,
    alpha: ArrayLike,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> float:
    """D(α) = Σ αᵢ − ½ Σ αᵢαⱼyᵢyⱼ K(xᵢ, xⱼ), for y in {−1, +1}."""
    X = checks.matrix(X)
    y = checks.two_labels(y, X.shape[0], negative=-1)
    alpha = checks.finite("alpha", alpha, y.shape)
    return _dual(y, alpha, KernelMatrix(X, kernel, gamma, degree, coef0).times(alpha * y))


def svm_smo(
    X: Any,
    y: ArrayLike,
    C: float = 1.0,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
) -> SMOResult:
    """Maximises D(α) over 0 ≤ α ≤ C and Σ αᵢyᵢ = 0. `C=inf` is the hard margin."""
    X = checks.matrix(X)
    y = checks.two_labels(y, X.shape[0], negative=-1)
    if (y == y[0]).all():
        raise ValueError("y holds only one class, and an SVM needs both −1 and 1")
    if not C > 0:
        raise ValueError(f"C must be positive, not {C}")
    K = KernelMatrix(X, kernel, gamma, degree, coef0)

    alpha, scores, b, n_iter = _smo(K, y, C, checks.positive("tol", tol))
    return SMOResult(
        alpha=alpha,
        b=b,
        w=X.T @ (alpha * y) if kernel == "linear" else None,
        support=np.flatnonzero(alpha),
        margins=y * (scores + b),
        objective=_dual(y, alpha, scores),
        n_iter=n_iter,
    )


def _dual(y: NDArray, alpha: NDArray, scores: NDArray) -> float:
    """D(α), given scoresᵢ = Σ αⱼyⱼ K(xᵢ, xⱼ), which is f(xᵢ) without the bias."""
    return float(alpha.sum() - (alpha * y) @ scores / 2)


def _smo(K: KernelMatrix, y: NDArray, C: float, tol: float) -> tuple[NDArray, NDArray, float, int]:
    """SMO with second-order choice of pairs. Returns α, the scores, b and the number of steps.

    The step is Platt's (1998), and the choice is that of Fan, Chen and Lin (2005).

    It works on βᵢ = αᵢyᵢ. Raising βᵢ and lowering βⱼ by the same step keeps Σ αᵢyᵢ = 0, and
    changes D by step (slopeᵢ − slopeⱼ) − ½ step² (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ), with slope = y − scores.
    """
    m = len(y)
    row = lru_cache(CACHE_BYTES // (8 * m))(K.row)
    lower, upper = np.minimum(0, y * C), np.maximum(0, y * C)
    beta, scores = np.zeros(m), np.zeros(m)
    max_steps = max(100 * m, 100_000 if np.isinf(C) else 1_000_000)

    for n_iter in range(max_steps + 1):
        slope = y - scores
        rising = np.where(beta < upper, slope, -np.inf)
        falling = np.where(beta > lower, slope, np.inf)
        i = int(rising.argmax())
        violation = rising[i] - falling.min()
        if violation < tol or n_iter == max_steps:
            break

        gain = np.maximum(slope[i] - falling, 0)
        curvature = np.maximum(K.diagonal[i] + K.diagonal - 2 * row(i), LEAST_CURVATURE)
        j = int((gain**2 / curvature).argmax())

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min(gain[j] / curvature[j], room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step  # exactly on the bound
        beta[j] = lower[j] if step == room_j else beta[j] - step
        scores += step * (row(i) - row(j))

        if np.isinf(C):
            scale = _best_scale(K, y, beta, scores)
            beta *= scale
            scores *= scale

    if violation >= tol:
        _report_no_convergence(C, max_steps, violation)
    # A free row lies on its margin, where b = slope. Without one, b has an interval to itself.
    free = (lower < beta) & (beta < upper)
    b = slope[free].mean() if free.any() else (rising[i] + falling.min()) / 2
    return np.abs(beta), scores, float(b), n_iter


def _best_scale(K: KernelMatrix, y: NDArray, beta: NDArray, scores: NDArray) -> float:
    """The factor t that maximises D(tα) = t Σ α − ½ t² ‖w‖², when α has no upper bound.

    No separator has a margin above ‖w‖ / Σ α. On inseparable data, scaling by t makes α grow
    geometrically, so that this bound soon proves the case.
    """
    total = beta @ y
    squared_norm = beta @ scores
    if squared_norm <= (THINNEST_MARGIN * total) ** 2 * np.abs(K.diagonal).max():
        raise ValueError("the classes are not separable, so C=inf has no solution: use a finite C")
    return total / squared_norm


def _report_no_convergence(C: float, n_steps: int, violation: float) -> None:
    if np.isinf(C):
        raise ValueError(
            f"no hard margin after {n_steps} steps: the classes are not separable, "
            "or only barely. Use a finite C"
        )
    warnings.warn(
        f"SMO stopped after {n_steps} steps, violating optimality by {violation:.3g}: "
        "scale X, or lower C",
        RuntimeWarning,
        stacklevel=4,
    )
