"""Turns arguments into float64 arrays, or says what is wrong with them."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Matrix: TypeAlias = NDArray | sparse.csr_array


def matrix(X: Any) -> Matrix:
    """X as a dense or CSR matrix of finite numbers, with a row and a column at least."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.check_format(full_check=True)
        X.data = finite("X", X.data)
        X.sum_duplicates()
    else:
        X = finite("X", X)
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, rows by features, but has shape {X.shape}")
    if 0 in X.shape:
        raise ValueError(f"X has no rows or no columns: its shape is {X.shape}")
    return X


def finite(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> NDArray:
    """`values` as finite numbers, of the given shape if there is one."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
    if shape is not None and values.shape != shape:
        raise ValueError(f"{name} must have shape {shape} to match X, not {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return values.astype(np.float64, copy=False)


def two_labels(y: ArrayLike, n_rows: int, negative: int) -> NDArray:
    """One label a row, each either `negative` or 1."""
    y = finite("y", y, (n_rows,))
    others = y[(y != negative) & (y != 1)]
    if others.size:
        raise ValueError(f"the labels in y must be {negative} or 1, but one is {others[0]:g}")
    return y


def probabilities(Y: ArrayLike, n_rows: int, n_classes: int | None) -> NDArray:
    """One probability vector a row. Labels in 0..k−1 become one-hot rows."""
    Y = finite("Y", Y)
    if Y.ndim not in (1, 2) or len(Y) != n_rows:
        raise ValueError(f"Y must have shape ({n_rows},) or ({n_rows}, k), not {Y.shape}")
    if Y.ndim == 1:
        classes = np.arange(n_classes or max(int(Y.max()), 0) + 1)
        others = Y[~np.isin(Y, classes)]
        if others.size:
            raise ValueError(
                f"the labels in Y must be whole numbers from 0 to {classes[-1]}, "
                f"but one is {others[0]:g}"
            )
        return (Y[:, None] == classes).astype(np.float64)
    if (Y < 0).any() or not np.allclose(Y.sum(axis=1), 1):
        raise ValueError("each row of Y must be a probability vector: not negative, with sum 1")
    return Y


def positive(name: str, value: float) -> float:
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return value


def not_negative(name: str, value: float) -> float:
    if not 0 <= value < np.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return value


def count(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 0:
        raise ValueError(f"{name} must be a whole number and not negative, not {value}")
    return int(value)
