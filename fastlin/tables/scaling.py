"""Shifts and stretches the columns of a matrix."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastlin.data.matrices import LARGEST_VALUE, as_matrix, check_values, is_sparse

Method = Literal["standard", "range"]
HELD_ENTRIES = 2**17  # of differences from the mean, which then stay in the cache


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps each column x to (x − centre) × factor + level."""

    centre: NDArray
    factor: NDArray
    level: NDArray | None = None  # only where the factor is 0, as the centre does the rest

    @classmethod
    def learn(cls, X: Any, method: Method) -> Self:
        """Gives the columns mean 0 and variance 1, or the range [−1, 1].

        A constant column becomes 0. If X is too sparse to fill in, its mostly empty columns get
        the same factor but no shift.
        """
        low, high = (_dense(bound).ravel() for bound in (X.min(axis=0), X.max(axis=0)))
        if not max(-low.min(initial=0), high.max(initial=0)) < LARGEST_VALUE:
            check_values(as_matrix(X))  # names the value
        if method == "standard":
            centre, spread = _mean_and_deviation(X)
        else:
            centre, spread = low / 2 + high / 2, high / 2 - low / 2
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=(low < high) & (spread > 0))
        if is_sparse(X) and not fits_dense(X.shape, X.nnz):
            centre[np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0] / 2] = 0
        return cls(centre, factor)

    def widened(self, n_features: int) -> "Scaling":
        """With further columns, which stay as they are."""
        more = 0, n_features - len(self.centre)
        return Scaling(np.pad(self.centre, more), np.pad(self.factor, more, constant_values=1))

    def then(self, second: "Scaling") -> "Scaling":
        """One scaling that does this one and then the `second`, whose factors are not 0."""
        level = (0 if self.level is None else self.level) - second.centre
        moving = self.factor != 0
        centre = self.centre - np.divide(level, self.factor, out=np.zeros_like(level), where=moving)
        level = np.where(moving, 0, level * second.factor)
        return Scaling(centre, self.factor * second.factor, level if level.any() else None)

    def touches_only(self, n_first: int) -> bool:
        """Whether it only shifts and stretches so many leading columns."""
        rest_moves = self.centre[n_first:].any() or (self.factor[n_first:] != 1).any()
        return self.level is None and not rest_moves

    def apply(self, X: Any) -> Any:
        """Takes a dense or CSR matrix, which stays CSR unless many columns are shifted."""
        if self.level is not None:
            return (_dense(X) - self.centre) * self.factor + self.level
        if not is_sparse(X) or np.count_nonzero(self.centre) > X.shape[1] / 4:
            return (_dense(X) - self.centre) * self.factor

        from scipy import sparse

        if self.centre.any():
            X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self.centre[None])
        return sparse.csr_array((X.data * self.factor[X.indices], X.indices, X.indptr), X.shape)


def fits_dense(shape: tuple[int, int], n_entries: int) -> bool:
    """Whether a matrix with so many non-zero entries is small or full enough to store dense."""
    return shape[0] * shape[1] <= max(10 * n_entries, 2**20)


def _dense(X: Any) -> NDArray:
    return X.toarray() if is_sparse(X) else X


def _mean_and_deviation(X: Any) -> tuple[NDArray, NDArray]:
    if not is_sparse(X):
        mean, squares = X.mean(axis=0), np.empty(X.shape[1])
        step = HELD_ENTRIES // len(X) + 1
        for start in range(0, len(mean), step):
            some = slice(start, start + step)
            differences = X[:, some] - mean[some]
            squares[some] = np.einsum("ij,ij->j", differences, differences)
        return mean, np.sqrt(squares / len(X))
    m, n = X.shape
    mean = np.bincount(X.indices, X.data, n) / m
    n_zeros = m - np.bincount(X.indices, minlength=n)
    squares = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, n) + n_zeros * mean**2
    return mean, np.sqrt(squares / m)
