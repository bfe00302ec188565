"""Curvature between a diagonal and a full Gram matrix.

One-hot and raw data have a few stiff columns and a long tail. With the head's block A, the tail's
diagonal D and the block B between them, one sweep of symmetric block Gauss-Seidel solves with

    [ A    B            ]        t = D⁻¹ (g_tail − BᵀA⁻¹ g_head)
    [ Bᵀ   D + BᵀA⁻¹B   ]        h = A⁻¹ (g_head − B t)

which is positive definite, and exact in the head's lines. See Gondzio, "Matrix-free interior point
method", 2012, for a partial Cholesky factor of this kind.
"""

import numpy as np

from fastlin._native import loops
from fastlin.data.design import Centring, Design
from fastlin.data.matrices import Array
from fastlin.solvers.linear.hessian.factors import Factors

SINGLE_STRIP_PIVOT = 1e-10  # of A; with a smaller one, BᵀA⁻¹B would magnify float32's rounding


class StripInverse:
    """Output c has the Hessian  ridge + (its share of the `totals`) × Σ factorᵢ aᵢaᵢᵀ.

    Variables that are not `active` (k × variables) are held at zero.
    """

    def __init__(
        self,
        design: Design,
        rows: Array,
        factors: Array,
        totals: Array,
        ridge: Array,
        width: int,
        active: Array | None = None,
    ) -> None:
        self.scales = (totals / totals.mean())[:, None]
        squares = design.column_sizes(rows, factors)[0]
        stiffness = squares / (ridge + 1e-30) * (1.0 if active is None else active.any(axis=0))
        if design.intercept:
            stiffness[-1] = np.inf
        width = min(width, len(squares))
        self.head = np.sort(np.argpartition(stiffness, -width)[-width:])
        self.tail_inverse = 1 / (self.scales * squares + ridge + 1e-100)
        is_moderate = 1e-15 < self.tail_inverse.min() <= self.tail_inverse.max() < 1e15
        self.in_head = np.ones((len(totals), width), bool)
        if active is not None:
            self.tail_inverse *= active
            self.in_head = active[:, self.head]
        self.tail_inverse[:, self.head] = 0
        kept = self.in_head[:, :, None] & self.in_head[:, None, :]
        single = squares.max() < 1e30
        block, strip = design.gram_strip(rows, factors, self.head, single)
        self.factors = Factors(
            lambda _: self.scales[:, None] * block * kept, ridge[self.head], threads=design.threads
        )
        if single and self.factors.pivot < SINGLE_STRIP_PIVOT:
            strip = design.gram_strip(rows, factors, self.head, False)[1]
        B = Design(loops.Matrix(strip), Centring.none(width), False, design.threads)
        self.through_strip = B.fused_pass(len(totals), B.X.single and is_moderate).hessian_times

    def __call__(self, lines: Array) -> Array:
        size = np.abs(lines).max() or 1.0  # keeps them within float32's range
        head, solved = lines[:, self.head], np.divide(lines, -size, order="C")
        first = self.scales / size * self.factors(head * self.in_head)
        coupling = self.through_strip(-first, self.tail_inverse, None, solved)  # which leaves t
        solved *= size
        solved[:, self.head] = self.factors((head - size * self.scales * coupling) * self.in_head)
        return solved
