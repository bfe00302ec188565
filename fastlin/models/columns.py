"""What training did to the columns of a data file, kept so that prediction can repeat it."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastlin.data.matrices import is_sparse


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each column x to (x − centre) × factor."""

    centre: NDArray
    factor: NDArray

    @classmethod
    def learn(cls, X: Any, method: Literal["standard", "range"], scaled: NDArray) -> Self:
        """Gives the columns marked in `scaled` mean 0 and variance 1, or the range [−1, 1].

        A constant column becomes 0. If X is too sparse to fill in, its mostly empty columns get
        the same factor but no shift.
        """
        low, high = (_dense(bound).ravel() for bound in (X.min(axis=0), X.max(axis=0)))
        if method == "standard":
            centre, spread = _mean_and_deviation(X)
        else:
            centre, spread = low / 2 + high / 2, high / 2 - low / 2
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=(low < high) & (spread > 0))
        if is_sparse(X) and not fits_dense(X.shape, X.nnz):
            centre[np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0] / 2] = 0
        return cls(np.where(scaled, centre, 0), np.where(scaled, factor, 1))

    def apply(self, X: Any) -> Any:
        """Takes a dense or CSR matrix, which stays CSR unless many columns are shifted."""
        if not is_sparse(X) or np.count_nonzero(self.centre) > X.shape[1] / 4:
            return (_dense(X) - self.centre) * self.factor

        from scipy import sparse

        if self.centre.any():
            X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self.centre[None])
        return sparse.csr_array((X.data * self.factor[X.indices], X.indices, X.indptr), X.shape)


@dataclass(frozen=True, eq=False)
class TableLayout:
    """How a table becomes a matrix: its numeric columns, then one feature for each category."""

    names: list[str]  # of all the training table's columns, in order
    label: str | None
    means: dict[str, float]  # for each numeric column, what stands in for a missing number
    categories: dict[str, list[str]]  # for each one-hot encoded column
    header: bool = True
    decimal: str = "."

    @property
    def feature_names(self) -> list[str]:
        one_hot = [
            f"{name}={level}" for name, levels in self.categories.items() for level in levels
        ]
        return [*self.means, *one_hot]


@dataclass(frozen=True, eq=False)
class Columns:
    """A model's record of its training file: a table if it has a layout, else svmlight."""

    label_spellings: list[str]  # one for each class
    scaling: Scaling | None = None
    table: TableLayout | None = None
    index_base: int = 1  # the svmlight index of the first feature

    def scale(self, X: Any) -> Any:
        return X if self.scaling is None else self.scaling.apply(X)


def fits_dense(shape: tuple[int, int], n_entries: int) -> bool:
    """Whether a matrix with so many non-zero entries is small or full enough to store dense."""
    return shape[0] * shape[1] <= max(10 * n_entries, 2**20)


def _dense(X: Any) -> NDArray:
    return X.toarray() if is_sparse(X) else X


def _mean_and_deviation(X: Any) -> tuple[NDArray, NDArray]:
    if not is_sparse(X):
        return X.mean(axis=0), X.std(axis=0)
    m, n = X.shape
    mean = np.bincount(X.indices, X.data, n) / m
    n_zeros = m - np.bincount(X.indices, minlength=n)
    squares = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, n) + n_zeros * mean**2
    return mean, np.sqrt(squares / m)
