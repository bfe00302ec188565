"""Solves with a Hessian R + BᵀB of fewer rows than variables, where B holds the rows times √factor.

Woodbury's identity does so with the m × m matrix K = I + B R⁻¹Bᵀ, but it cancels in stiff columns.
So those form a head, which is solved for through its Schur complement, and K is the tail's alone:

    y = B_t R_t⁻¹ g_t
    d_h = (R_h + B_hᵀK⁻¹B_h)⁻¹ (g_h − B_hᵀK⁻¹y)
    d_t = R_t⁻¹ (g_t − B_tᵀK⁻¹(y + B_h d_h))
"""

import numpy as np

from fastlin.data.design import Design
from fastlin.data.matrices import Array
from fastlin.solvers.linear.hessian.factors import Factors

# The ridge's share of a diagonal entry: under the first a column is stiff, and it is raised to the
# second in those that the head has no room for.
STIFF, FLATTEST = 1e-6, 1e-11
WIDEST_HEAD = 50


class RowSpaceInverse:
    def __init__(self, design: Design, factors: Array, ridge: Array) -> None:
        self.design, self.roots = design, np.sqrt(factors)
        squares = design.column_sizes(np.arange(len(factors)), factors)[0]
        self.tail_inverse = 1 / (np.maximum(ridge, FLATTEST * squares) + 1e-100)
        if not len(factors):
            return
        shares = ridge / (squares + 1e-300)
        stiff = np.flatnonzero(shares < STIFF)
        self.head = np.sort(stiff[np.argsort(shares[stiff], kind="stable")[:WIDEST_HEAD]])
        self.tail_inverse[self.head] = 0
        products = design.row_products(self.tail_inverse)
        self.K = Factors.of(self.roots[:, None] * products * self.roots, 1.0, design.threads)
        if len(self.head):
            columns = self.roots * design.columns(self.head)
            self.solved_columns = self.K(columns)
            self.schur = Factors.of(columns @ self.solved_columns.T, ridge[self.head])

    def __call__(self, lines: Array) -> Array:
        solved = lines * self.tail_inverse
        if not len(self.roots):
            return solved
        y = self.roots * self.design.times(solved)[0]
        slopes, head = self.K(y), lines[0, self.head]
        if len(head):
            head = self.schur(head - self.solved_columns @ y)
            slopes += head @ self.solved_columns
        solved -= self.design.transposed_times(self.roots * slopes[None]) * self.tail_inverse
        solved[0, self.head] = head
        return solved
