"""The kernels K(x, z), and the rows of the kernel matrix of a training set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import checks
from .checks import Matrix

NAMES = ("linear", "poly", "rbf", "sigmoid")


class KernelMatrix:
    """K(xᵢ, xⱼ) over the rows of X, a row at a time: the whole may not fit in memory."""

    def __init__(self, X: Matrix, name: str, gamma: float | str, degree: int, coef0: float) -> None:
        if name not in NAMES:
            raise ValueError(f"kernel must be one of {', '.join(NAMES)}, not {name!r}")
        self.name = name
        self.gamma = _resolve_gamma(X, gamma)
        self.degree = checks.count("degree", degree)
        self.coef0 = float(checks.finite("coef0", coef0))
        # Distances ignore a shift, and ‖x‖² + ‖z‖² − 2x·z cancels far from the origin.
        self.X: Any = X - X.mean(axis=0) if name == "rbf" and not sparse.issparse(X) else X
        self.squared_norms = (self.X * self.X).sum(axis=1)
        with np.errstate(over="ignore"):
            self.diagonal = self._from_products(self.squared_norms, self.squared_norms)
        if not np.isfinite(self.diagonal).all():
            raise ValueError("the kernel overflows: scale X, or lower gamma or degree")

    def row(self, i: int) -> NDArray:
        x = self.X[[i]].toarray()[0] if sparse.issparse(self.X) else self.X[i]
        return self._from_products(self.X @ x, self.squared_norms[i])

    def times(self, vector: NDArray) -> NDArray:
        """K @ vector, from the rows at which the vector is not zero."""
        if self.name == "linear":  # K = XXᵀ
            return self.X @ (self.X.T @ vector)
        product = np.zeros(len(vector))
        for i in np.flatnonzero(vector).tolist():
            product += vector[i] * self.row(i)
        return product

    def _from_products(self, products: NDArray, squared_norm: NDArray) -> NDArray:
        """K(xᵢ, z) for every i, from xᵢ·z and ‖z‖²."""
        if self.name == "linear":
            return products
        if self.name == "poly":
            return (self.gamma * products + self.coef0) ** self.degree
        if self.name == "sigmoid":
            return np.tanh(self.gamma * products + self.coef0)
        squared_distances = self.squared_norms + squared_norm - 2 * products
        return np.exp(-self.gamma * np.maximum(squared_distances, 0))


def _resolve_gamma(X: Matrix, gamma: float | str) -> float:
    n_features = X.shape[1]
    if gamma == "auto":
        return 1 / n_features
    if gamma == "scale":
        variance = (X * X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
        return 1 / (n_features * variance) if variance > 0 else 1.0
    if isinstance(gamma, str):
        raise ValueError(f'gamma must be a number, "scale" or "auto", not {gamma!r}')
    return checks.not_negative("gamma", gamma)
