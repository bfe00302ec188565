"""What contestants are asked to solve, and the form in which they hand in their answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

Matrix = Any  # An array, a sparse matrix, a DataFrame, or whatever a contestant turns those into.


@dataclass(frozen=True)
class Linear:
    """Minimise (1 − l1_ratio) ½‖w‖² + l1_ratio ‖w‖₁ + C Σ loss; the intercept is unpenalised.

    With more than two classes "logistic" is softmax, and the hinges are one-vs-rest.
    """

    loss: Literal["logistic", "squared_hinge", "hinge"] = "logistic"
    C: float = 1.0
    l1_ratio: float = 0.0
    intercept: bool = True

    accuracy = 1e-4
    sign = 1


@dataclass(frozen=True)
class KernelDual:
    """Maximise the SVM dual D(α), summed over class pairs. The fields are those of `SVC`."""

    C: float = 1.0
    gamma: float = 1.0
    kernel: str | Callable[[np.ndarray, np.ndarray], np.ndarray] = "rbf"
    degree: int = 3
    coef0: float = 0.0

    accuracy = 1e-5
    sign = -1


Objective = Linear | KernelDual


@dataclass(frozen=True)
class Problem:
    X: Matrix
    y: np.ndarray
    objective: Objective
    weights: np.ndarray | None = None
    X_new: Matrix | None = None  # Rows to time prediction on.

    @cached_property
    def codes(self) -> np.ndarray:
        """The labels as 0..k−1, in sorted order."""
        return np.unique(self.y, return_inverse=True)[1]

    @cached_property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def miniature(self) -> Self:
        """A few rows of every class, in the same formats, for warming up."""
        per_class = max(3, 200 // self.n_classes)
        members = [np.flatnonzero(self.codes == code)[:per_class] for code in range(self.n_classes)]
        rows = np.sort(np.concatenate(members))
        X = getattr(self.X, "iloc", self.X)[rows]
        if getattr(self.objective, "kernel", None) == "precomputed":
            X = X[:, rows]
        if isinstance(X, np.ndarray) and np.isfortran(self.X):
            X = np.asfortranarray(X)
        weights = None if self.weights is None else self.weights[rows]
        objective = self.objective
        if getattr(objective, "l1_ratio", 0):
            # Or zero would be optimal at once, and a just-in-time compiler would not be run.
            objective = replace(objective, C=objective.C * self.n_rows / len(rows))
        return type(self)(X, self.y[rows], objective, weights)


@dataclass(frozen=True)
class LinearSolution:
    """One row a class in sorted order; for two classes, one row that favours the second."""

    coef: np.ndarray
    intercept: np.ndarray


@dataclass(frozen=True)
class KernelSolution:
    """LIBSVM's layout: `dual_coef` is (k − 1) × len(support) and holds yα.

    A support vector's column lists its pairs with the other classes, in sorted order.
    """

    support: np.ndarray
    dual_coef: np.ndarray


Solution = LinearSolution | KernelSolution


def dense(X: Matrix, dtype: type = np.float64) -> np.ndarray:
    return X.astype(dtype).toarray() if sparse.issparse(X) else np.asarray(X, dtype=dtype)
