"""Solves with a Hessian made of fewer rows than it has variables, by Woodbury's identity.

(R + AᵀA)⁻¹ = R⁻¹ − R⁻¹Aᵀ (I + A R⁻¹Aᵀ)⁻¹ A R⁻¹, where A holds the rows times √factor.
"""

import numpy as np
from scipy import sparse

from fastlin.data.examples import Sample, Shape
from fastlin.data.matrices import Array
from fastlin.solvers.factors import Factors

FLATTEST = 1e-11  # the identity cancels, so no ridge may be a smaller share of its diagonal


def row_factor_cost(shape: Shape, rows: float) -> float:
    """In cycles; infinite if the rows' copy or their products would take too much memory."""
    filled = shape.entries / shape.rows
    if rows * (rows + 3 * filled) > 1e7:
        return np.inf
    overlap = 20 + 10 * filled**2 / shape.columns + filled / 3 if shape.sparse else filled / 20
    return rows * rows * (overlap + rows / 30) + 30 * (rows * filled + shape.columns) + 1e6


class RowFactors:
    """For one group of a sample. Like a Gram matrix, it is for variables of centred columns."""

    def __init__(self, sample: Sample, group: int, centre: Array, ridge: Array) -> None:
        some, n = slice(*sample.starts[group : group + 2]), len(centre)
        roots, rows = np.sqrt(sample.factors[some]), sample.X.source[sample.rows[some]]
        ones = np.ones((len(roots), len(ridge) - n))
        if sample.X.sparse:  # centring would fill it, so `solve` changes the variables instead
            self.shift = centre
            self.A = sparse.diags_array(roots) @ sparse.csr_array(sparse.hstack([rows, ones]))
        else:
            self.shift = np.zeros(n)
            self.A = roots[:, None] * np.hstack([rows - centre, ones])
        self.ridge = np.maximum(ridge, FLATTEST * (self.A * self.A).sum(axis=0)) + 1e-100
        scaled = (
            self.A @ sparse.diags_array(1 / self.ridge) if sample.X.sparse else self.A / self.ridge
        )
        products = scaled @ self.A.T
        products = products.toarray() if sample.X.sparse else products
        self.inner = Factors(False, 1)
        if len(roots):
            self.inner.update(lambda _: products[None].copy(), np.ones(len(roots)))

    def solve(self, line: Array) -> Array:
        n, line = len(self.shift), line.copy()
        line[:n] += line[n:].sum() * self.shift
        line /= self.ridge
        if self.A.shape[0]:
            line -= self.inner.solve((self.A @ line)[None])[0] @ self.A / self.ridge
        line[n:] += line[:n] @ self.shift
        return line
