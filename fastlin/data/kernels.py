"""Kernels, and how to compute one on given rows: layout, precision and rounding error."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin.data import kernel_costs
from fastlin.data.lattice import Lattice, find_lattice, some_rows
from fastlin.data.matrices import Array, Matrix, as_floats, as_matrix, check_values, is_sparse

KINDS = {
    "linear": loops.KernelKind.LINEAR,
    "poly": loops.KernelKind.POLY,
    "rbf": loops.KernelKind.RBF,
    "sigmoid": loops.KernelKind.TANH,
    "precomputed": loops.KernelKind.PRECOMPUTED,
}
WIDEST_PANEL = 64  # targets
ERROR_BOUND = 10  # how many times their usual size rounding errors are taken to reach at worst
# The most cancellation that is let into ‖x‖² + ‖z‖² − 2x·z: as ‖mean‖² / variance before sparse
# rows are centred, and as γ max‖x − centre‖² before RBF subtracts entry by entry instead.
LARGEST_OFFSET = 30
LARGEST_EXPONENT = 1e6
MODAL_ROWS = 500  # from which a look for the columns' most common values repays its cost


@dataclass(frozen=True)
class Kernel:
    name: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0


class Spread:
    """Where the rows lie, by weight."""

    def __init__(self, X: Matrix, weights: Array | None = None) -> None:
        self.mean, variances = loops.column_moments(X, weights)
        # Sums over the columns; the last is n × the variance among their means.
        self.variance, self.squared_mean, self.between = loops.total_spread(self.mean, variances)
        if not self.variance + self.squared_mean < 1e150:
            check_values(X)


def count_rows(items: Any) -> int:
    return items.shape[0] if hasattr(items, "shape") else len(items)


def call_kernel(kernel: Callable[[Any, Any], Any], A: Any, B: Any) -> Matrix:
    values = kernel(A, B)
    values = as_matrix(values.toarray() if is_sparse(values) else as_floats(values, "The kernel"))
    rows = count_rows(A), count_rows(B)
    if (values.rows, values.columns) != rows:
        raise ValueError(f"The kernel returned shape {values.source.shape} instead of {rows}.")
    return values


class KernelMatrix:
    """K(xᵢ, xⱼ) for rows of X, computed on demand. For a precomputed kernel X is that matrix.

    Linear and RBF kernels are taken about `centre`, as ‖x‖² + ‖z‖² − 2x·z cancels far from it.
    That changes no RBF value; `DualSolver` accounts for the linear kernel's. Rows of zero weight
    count towards neither the centre nor `squared_radius`, which is max‖x − centre‖².
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        threads: int,
        weights: Array | None = None,
        spread: Spread | None = None,
    ) -> None:
        """`spread` is that of X under these weights, if it is at hand."""
        self.kernel = kernel
        self.X = X
        self.kind = loops.KernelKind.PRECOMPUTED if callable(kernel.name) else KINDS[kernel.name]
        self.centre = np.zeros(X.columns)
        self.is_centred = False
        self.compress = self.wide = self.subtracts = False  # as `loops.KernelPlan` explains
        self.lattice: Lattice | None = None
        self.paired: Matrix | None = None  # the rows on it
        self.filled = 0.0  # the entries of a row that are multiplied
        if self.kind == loops.KernelKind.PRECOMPUTED:
            check_values(X)
            self.squared_norms = np.abs(X.source.diagonal())
            self.squared_radius = float(self.squared_norms.max())
            self.entry_cost = kernel_costs.PRECOMPUTED_COST
        else:
            self._choose_layout(weights, spread)
            self._measure_rows(weights, threads)
        # The usual error in Σ βᵢK(xᵢ, x) per unit of ‖β‖, in float32 (True) and float64.
        self.rounding = {False: self._rounding(False), True: self._rounding(True)}

    def on_lattice(self, values: float, threads: int) -> "KernelMatrix":
        """For about so many values among rows on a lattice, the quicker way; or else itself."""
        cost = kernel_costs.dense_cost(self.X.columns / 2)
        saving = (self.entry_cost - cost) * values * loops.HAS_PAIR_PRODUCTS
        is_plain = self.kind == loops.KernelKind.RBF and self.rounding[True] < np.inf
        if not is_plain or saving < kernel_costs.lattice_search_cost(self.X.rows, self.X.columns):
            return self
        mean = self.centre if self.is_centred else Spread(self.X).mean
        # An entry that is δ off changes a kernel value by about δ√γ.
        lattice = find_lattice(self.X, mean, 2.0**-24 / self.kernel.gamma**0.5)
        if not (lattice and (paired := lattice.paired(self.X, threads))):
            return self
        quicker = copy(self)
        quicker.lattice, quicker.paired, quicker.entry_cost = lattice, paired, cost
        quicker.rounding = self.rounding | {True: 3 * 2.0**-24}
        return quicker

    def _measure_rows(self, weights: Array | None, threads: int) -> None:
        X, kernel = self.X, self.kernel
        norms = loops.squared_norms(X, threads, self.centre if self.is_centred else None)
        self.squared_norms = norms
        self.squared_radius = norms.item(norms.argmax())  # NaN, if there is one
        if not self.squared_radius < 1e150:
            check_values(X)
        if weights is not None:
            self.squared_radius = float(norms[weights > 0].max())
        has_outliers = kernel.gamma * self.squared_radius > LARGEST_EXPONENT
        if self.kind == loops.KernelKind.RBF and has_outliers and not self.wide:
            self.centre = np.zeros(X.columns)  # as no centre is near all rows
            self.subtracts = True
            self.compress = self.is_centred = False
        if not self.compress:
            self.filled = X.columns
        self.entry_cost = self._entry_cost()  # cycles for one float32 value

    def _choose_layout(self, weights: Array | None, spread: Spread | None) -> None:
        X = self.X
        self.filled = _entries_per_row(X)
        dense_cost = kernel_costs.dense_cost(X.columns)
        self.compress = kernel_costs.compressed_cost(self.filled, self.X.columns) < dense_cost
        self.wide = self.compress and X.sparse and kernel_costs.is_wide(self.filled, X.columns)
        if self.kind in (loops.KernelKind.LINEAR, loops.KernelKind.RBF) and not self.wide:
            spread = spread or Spread(X, weights)
            if spread.squared_mean > LARGEST_OFFSET * spread.variance or not self.compress:
                self.centre = spread.mean
                self.is_centred = True
                self.compress = False
                if self.kind == loops.KernelKind.RBF and X.rows >= MODAL_ROWS:
                    self._centre_on_modes()

    def _centre_on_modes(self) -> None:
        """Scaling moves a one-hot column's zeros to another value, about which it is sparse."""
        rows = some_rows(self.X)
        medians = np.sort(rows, axis=0)[len(rows) // 2]
        shares = (rows == medians).mean(axis=0)
        filled, n = float(np.where(shares > 0.5, 1 - shares, 1).sum()), self.X.columns
        if kernel_costs.compressed_cost(filled, n) < kernel_costs.dense_cost(n):
            self.centre = np.where(shares > 0.5, medians, self.centre)
            self.filled, self.compress = filled, True

    def _entry_cost(self) -> float:
        if self.wide:
            return kernel_costs.wide_cost(self.filled)
        if self.compress:
            return kernel_costs.compressed_cost(self.filled, self.X.columns)
        return kernel_costs.dense_cost(self.filled)

    def plan(self, single: bool) -> tuple[loops.KernelPlan, Matrix]:
        """And the rows as it reads them."""
        paired = self.paired if single else None
        gamma, coef0 = self.kernel.gamma, self.kernel.coef0
        if self.kind == loops.KernelKind.LINEAR:
            gamma, coef0 = 1.0, 0.0
        plan = loops.KernelPlan(
            self.kind,
            gamma,
            coef0,
            self.kernel.degree,
            self.centre,
            single=single,
            compress=self.compress and not paired,
            wide=self.wide and not paired,
            subtracts=self.subtracts,
            unit=self.lattice.unit if self.lattice and paired else 0.0,
        )
        return plan, paired or self.X

    def _rounding(self, single: bool) -> float:
        unit = 2.0**-24 if single else 2.0**-53
        if self.subtracts:
            return np.inf if single else 4 * unit
        if single and not (self.squared_radius < 1e30 and 1e-30 < self.kernel.gamma < 1e30):
            return np.inf
        growth = 1 + self.filled**0.5 / 8  # rounding in a long dot product
        argument = self.kernel.gamma * self.squared_radius
        if self.kind == loops.KernelKind.RBF:
            return unit * (2 + 2 * growth * argument)
        if self.kind == loops.KernelKind.TANH:
            return unit * (3 + growth * argument + abs(self.kernel.coef0))
        if self.kind == loops.KernelKind.POLY:
            return unit * growth * (1 + self.kernel.degree) * self.largest_value
        return unit * 2 * growth * self.squared_radius

    @property
    def largest_value(self) -> float:
        """About the largest |K|; for the linear kernel, about the centre."""
        kernel = self.kernel
        if self.kind == loops.KernelKind.POLY:
            with np.errstate(over="ignore"):
                base = np.float64(kernel.gamma * self.squared_radius + abs(kernel.coef0))
                return float(base**kernel.degree)
        is_bounded = self.kind in (loops.KernelKind.RBF, loops.KernelKind.TANH)
        return 1.0 if is_bounded else self.squared_radius

    def sums(
        self,
        sources: Array,
        beta: Array,
        targets: Array,
        single: bool,
        threads: int,
        gives_up: Callable[[], object] = lambda: False,
    ) -> Array:
        """Σ βₛ K(source s, target) for each target; both are row numbers of X.

        If `gives_up` says so between two compiled calls, the sums are left unfinished.
        """
        result = np.zeros(len(targets))
        plan, X = self.plan(single)
        batch = max(1024, int(2e6 / (self.filled + 1)))  # bounds the copy of the sources
        for start in range(0, len(sources), batch):
            rows = sources[start : start + batch]
            part = beta[None, start : start + batch]
            sums = loops.KernelSums(plan, X, rows, np.array([0, len(rows)]), part, threads)
            step = self.targets_per_call(len(rows), threads)
            for first in range(0, len(targets), step):
                if gives_up():
                    return result
                some = slice(first, first + step)
                result[some] += sums(X, targets[some], threads)[0, 0]
        return result

    def targets_per_call(self, sources: int, threads: int) -> int:
        """A whole number of the widest panels for each thread."""
        panel_cost = WIDEST_PANEL * self.entry_cost * max(sources, 1)
        return WIDEST_PANEL * threads * max(1, int(kernel_costs.CALL_EFFORT / panel_cost))


def _entries_per_row(X: Matrix) -> float:
    if X.sparse:
        return X.entries / X.rows
    rows = X.source[:: X.rows // 32 + 1]
    return np.count_nonzero(rows) / len(rows)
