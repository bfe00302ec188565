"""The SVM's dual, its Lagrangian, and SMO. Labels are −1 and 1."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, as_matrix, check_values, scores
from fastlin.functions.checks import finite, positives
from fastlin.solvers.kernel.formulations import CSvc, margins
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.fit import run, shortfall
from fastlin.training.kernel import VIOLATION, kernel_matrix, read_features
from fastlin.training.kernel_settings import KernelSettings


@dataclass(frozen=True)
class SMOResult:
    alpha: Array
    b: float
    w: Array | None  # for the linear kernel
    support: Array  # the rows with α > 0
    margins: Array  # yᵢ f(xᵢ)
    objective: float  # D(α)
    n_iter: int  # pair updates


def svm_smo(
    X: Any,
    y: Any,
    C: float = 1.0,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float = 1e-3,
) -> SMOResult:
    """Maximises D(α) over 0 ≤ α ≤ C and Σ αᵢyᵢ = 0. `C=inf` is the hard margin.

    The `kernel` of rows of X is "linear", "rbf" exp(−gamma ‖x − z‖²), "poly"
    (gamma x·z + coef0)^degree, "sigmoid" tanh(gamma x·z + coef0), or "precomputed".
    Labels are ±1. It stops when the violation of optimality is within `tol`. Where SMO crawls
    with the linear kernel, the linear solvers finish, as they do for `SVC`.

    Returns `alpha`, `b`, `w` (for the linear kernel), `support`, `margins`, `objective` and
    `n_iter` (pair updates).
    """
    settings = KernelSettings(kernel, C, gamma, degree, coef0, tol=tol)
    matrix, signs = _read(X, y, settings)
    if abs(signs.sum()) == len(signs):
        raise ValueError("y holds only one class, and an SVM needs both −1 and 1.")
    order = np.random.default_rng(0).permutation(len(signs))
    problem = CSvc.of(order, signs[order], np.full(len(order), float(C)))
    threads = thread_count()
    solver = DualSolver(matrix, problem, settings.cache_bytes(threads), threads, smo_first=True)
    point = solver.point

    def solve(monitor: Monitor) -> Outcome:
        outcome = solver.solve(tol, monitor)
        if solver.by_smo:  # the margins are wanted to full precision
            solver.smo.recompute(np.arange(len(order)))
            return replace(outcome, objective=point.objective())
        return outcome

    outcome, _ = run(settings.budget, min(len(order), 1e6), solve)
    if warning := shortfall(outcome, tol, VIOLATION):
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    (b,) = point.multipliers()
    w = solver.weights() if kernel == "linear" else None
    if w is not None:
        b -= float((w * matrix.centre).sum())
    by_row = np.argsort(order)
    alpha = np.abs(point.beta)[by_row]
    support = np.flatnonzero(alpha)
    updates = solver.smo.updates
    return SMOResult(alpha, b, w, support, margins(point)[by_row], outcome.objective, updates)


def svm_dual(
    X: Any,
    y: Any,
    alpha: Any,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> float:
    """D(α) = Σ αᵢ − ½ Σ αᵢαⱼyᵢyⱼ K(xᵢ, xⱼ), in float64.

    The `kernel` of rows of X is "linear", "rbf" exp(−gamma ‖x − z‖²), "poly"
    (gamma x·z + coef0)^degree, "sigmoid" tanh(gamma x·z + coef0), or "precomputed".
    Labels are ±1, and `alpha` has an entry for each row.
    """
    matrix, signs = _read(X, y, KernelSettings(kernel, 1.0, gamma, degree, coef0))
    alpha = finite(alpha, "alpha", signs.shape)
    return float(alpha.sum() - half_squared_norm(matrix, alpha * signs))


def half_squared_norm(matrix: KernelMatrix, beta: Array) -> float:
    """½ βᵀKβ."""
    if matrix.kind == loops.KernelKind.LINEAR:
        w = loops.weighted_sum(matrix.X, beta, np.zeros(matrix.X.columns), thread_count())
        return float(np.square(w).sum() / 2)
    support = np.flatnonzero(beta)
    sums = matrix.sums(support, beta[support], support, False, thread_count())
    if not np.isfinite(sums).all():
        raise ValueError("Kernel values overflow. Rescale X, or lower gamma or degree.")
    return float((beta[support] * sums).sum() / 2)


def svm_lagrangian(X: Any, y: Any, w: Any, b: float, alpha: Any) -> float:
    """L(w, b, α) = ½‖w‖² − Σ αᵢ [yᵢ(w·xᵢ + b) − 1].

    Labels are ±1, and `alpha` has an entry for each row of X.
    """
    matrix = as_matrix(X)
    signs = np.where(positives(y, matrix.rows, -1), 1.0, -1.0)
    w = finite(w, "w", (matrix.columns,))
    alpha = finite(alpha, "alpha", signs.shape)
    values = scores(matrix, w, float(finite(b, "b", ())), thread_count())
    if not np.isfinite(values).all():
        check_values(matrix)
    return float(np.square(w).sum() / 2 - (alpha * (signs * values - 1)).sum())


def read_kernel(X: Any, settings: KernelSettings) -> KernelMatrix:
    matrix = read_features(X, settings)[1]
    require_memory(100.0 * matrix.columns, f"An SVM on {matrix.columns:,} features")
    return kernel_matrix(matrix, settings, thread_count())


def _read(X: Any, y: Any, settings: KernelSettings) -> tuple[KernelMatrix, Array]:
    matrix = read_kernel(X, settings)
    return matrix, np.where(positives(y, matrix.X.rows, -1), 1.0, -1.0)
