"""Solves with a Hessian BᵀB through the QR factors of B, which keep twice the digits that a
Cholesky factor would. See Björck, "Numerical Methods for Least Squares Problems", chapter 2."""

import numpy as np
from scipy.linalg import cho_solve

from fastlin.data.matrices import Array
from fastlin.objectives.losses import RowHessians
from fastlin.solvers.linear.hessian.factors import Inverse


def orthogonal_cost(rows: int, variables: int, outputs: int) -> float:
    return float(outputs * (rows + variables) * (outputs * variables + 30) ** 2)


def orthogonal_inverse(lines: Array, hessians: RowHessians, ridge: Array) -> Inverse:
    """`lines` are the columns of A. The ridge is k × variables; where it is infinite, the solution
    is zero.

    Row i's Hessian diag(h) − h pᵀ has the square root diag(√h) (I − 1pᵀ).
    """
    k, free = len(ridge), np.flatnonzero(ridge < np.inf)
    mixing = 0.0 if hessians.mixing is None else hessians.mixing.T
    roots = np.sqrt(hessians.diagonal)[:, :, None] * (np.eye(k)[:, None] - mixing)
    B = np.einsum("cid,ji->cidj", roots, lines).reshape(-1, ridge.size)[:, free]
    floor = 1e-22 * np.square(B).sum(axis=0) + 1e-100
    R = np.linalg.qr(np.vstack([B, np.diag(np.sqrt(ridge.flat[free] + floor))]), "r")

    def solve(right: Array) -> Array:
        solved = np.zeros(right.shape)
        solved.flat[free] = cho_solve((R, False), right.flat[free], check_finite=False)
        return solved

    return solve
