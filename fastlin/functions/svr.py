"""Support vector regression's dual, and its solution."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin.data.matrices import Array
from fastlin.functions.checks import finite
from fastlin.functions.svm import half_squared_norm, read_kernel
from fastlin.training.kernel import train_kernel
from fastlin.training.kernel_settings import KernelSettings


@dataclass(frozen=True)
class SVRResult:
    beta: Array  # α − α*
    b: float
    w: Array | None  # for the linear kernel
    support: Array  # the rows with β ≠ 0
    objective: float  # D(β)


def svr_smo(
    X: Any,
    y: Any,
    C: float = 1.0,
    epsilon: float = 0.1,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
) -> SVRResult:
    """Maximises D(β) over −C ≤ β ≤ C and Σβ = 0, as `SVR` does.

    The `kernel` of rows of X is "linear", "rbf" exp(−gamma ‖x − z‖²), "poly"
    (gamma x·z + coef0)^degree, "sigmoid" tanh(gamma x·z + coef0), or "precomputed".
    Targets y within `epsilon` of the function cost nothing. It stops when the violation of
    optimality is within `tol`.

    Returns `beta`, `b`, `w` (for the linear kernel), `support` and `objective`.
    """
    settings = KernelSettings(
        kernel, C, gamma, degree, coef0, tol=tol, task="regression", epsilon=epsilon
    )
    fit = train_kernel(X, y, settings)
    if fit.warning:
        warnings.warn(fit.warning, RuntimeWarning, stacklevel=2)
    model, beta = fit.model, np.zeros(len(y))
    beta[model.support] = model.dual_coef[0]
    w = None if model.weights is None else model.weights[0]
    return SVRResult(beta, model.intercept.item(), w, model.support, fit.objective)


def svr_dual(
    X: Any,
    y: Any,
    beta: Any,
    epsilon: float = 0.1,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> float:
    """D(β) = Σ βᵢyᵢ − ε Σ |βᵢ| − ½ Σ βᵢβⱼ K(xᵢ, xⱼ), in float64.

    The `kernel` of rows of X is "linear", "rbf" exp(−gamma ‖x − z‖²), "poly"
    (gamma x·z + coef0)^degree, "sigmoid" tanh(gamma x·z + coef0), or "precomputed".
    `beta` has an entry for each row, and `epsilon` is ε.
    """
    matrix = read_kernel(X, KernelSettings(kernel, 1.0, gamma, degree, coef0, epsilon=epsilon))
    y = finite(y, "y", (matrix.X.rows,))
    beta = finite(beta, "beta", y.shape)
    return float((beta * y - epsilon * np.abs(beta)).sum() - half_squared_norm(matrix, beta))
