"""The other forms in which users hand over a problem."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from .problem import Matrix, Problem

Variant = Callable[[Problem], Problem]


def _converting(convert: Callable[[Matrix], Matrix]) -> Variant:
    return lambda problem: replace(problem, X=convert(problem.X))


def _data_frame(X: np.ndarray) -> Matrix:
    import pandas

    return pandas.DataFrame(X).add_prefix("x")


float32 = _converting(lambda X: X.astype(np.float32))
fortran = _converting(np.asfortranarray)
data_frame = _converting(_data_frame)
csc = _converting(sparse.csc_matrix)
integers = _converting(lambda X: (10 * X).round().astype(np.int32))
gram = _converting(rbf_kernel)


def string_labels(problem: Problem) -> Problem:
    return replace(problem, y=np.char.add("class ", problem.y.astype(str)))


def weighted(problem: Problem) -> Problem:
    return replace(problem, weights=np.random.default_rng(0).lognormal(size=problem.n_rows))


def quadratic_kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (1 + left @ right.T / left.shape[1]) ** 2


def spread_weights(problem: Problem, decades: float) -> Problem:
    weights = 10 ** np.random.default_rng(0).uniform(0, decades, problem.n_rows)
    return replace(problem, weights=weights / weights.mean())
