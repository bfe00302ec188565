"""The design matrix A = [X − centre, 1], as a wrapper around X that never forms it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array, Matrix

# Subtracting the centre from sums loses about ½ log₁₀(mean² / variance) digits. Beyond these
# ratios, for float64 and float32, dense entries are centred one by one, which costs a copy.
MOST_REMOTENESS = {False: 1e8, True: 1e2}
COPIED_ENTRIES = 1_000_000  # at a time, where columns must be made dense and centred


@dataclass(frozen=True, eq=False)
class Centring:
    """The change of variables w·x + b = w·(x − centre) + b′, which only a free b allows.

    A column is centred if its mean exceeds its deviation. So a sparse one is then more than half
    full, and a mean that is all due to an outlier is left alone.
    """

    far_means: Array  # the means of those columns, and 0 for the rest
    remoteness: float  # the largest mean² / variance
    applies: bool

    @classmethod
    def of(cls, mean: Array, variance: Array, free_intercept: bool) -> Self:
        ratios = mean * mean / variance
        return cls(np.where(ratios > 1, mean, 0.0), float(ratios.max()), free_intercept)

    @classmethod
    def none(cls, columns: int) -> Self:
        return cls(np.zeros(columns), 0.0, False)

    @property
    def centre(self) -> Array:
        return self.far_means if self.applies else np.zeros(len(self.far_means))

    def by_entry(self, single: bool) -> bool:
        return self.applies and self.remoteness > MOST_REMOTENESS[single]

    def centred(self, theta: Array) -> Array:
        return self._shifted(theta, +1)

    def raw(self, theta: Array) -> Array:
        return self._shifted(theta, -1)

    def rounding(self, theta: Array) -> float:
        """The error of a score in which large terms cancel, and so the relative error of a loss."""
        if self.remoteness <= 1:
            return 0.0
        weights = np.abs(theta[:, : len(self.far_means)])
        return float((weights @ np.abs(self.far_means)).max()) * 2.0**-53

    def _shifted(self, theta: Array, sign: int) -> Array:
        if not self.applies or self.remoteness <= 1:
            return theta
        theta = theta.copy("K")
        theta[:, -1] += sign * (theta[:, :-1] @ self.far_means)
        return theta


@dataclass(frozen=True, eq=False)
class Design:
    """Products are in float64, unless they are asked to be `single`."""

    X: Matrix
    centring: Centring
    intercept: bool
    threads: int

    @property
    def variables(self) -> int:
        return self.X.columns + self.intercept

    def times(self, theta: Array) -> Array:
        """The scores θAᵀ, k × m."""
        centring = self.centring
        return loops.design_times(
            self.X, theta, centring.centre, centring.by_entry(False), self.threads
        )

    def transposed_times(self, slopes: Array) -> Array:
        """The gradient sA, k × variables."""
        centring = self.centring
        return loops.design_transposed_times(
            self.X, slopes, centring.centre, centring.by_entry(False), self.intercept, self.threads
        )

    def fused_pass(self, outputs: int, single: bool, spare_bytes: float = 0.0) -> loops.Pass:
        centre, by_entry = self.centring.centre, self.centring.by_entry(single)
        return loops.Pass(
            self.X, outputs, centre, single=single, by_entry=by_entry, threads=self.threads,
            spare_bytes=spare_bytes,
        )  # fmt: skip

    def columns(self, variables: Array) -> Array:
        """Some columns of A in ascending order, as dense lines."""
        features = variables[variables < self.X.columns]
        X, lines = self.X.copy(columns=features), np.ones((len(variables), self.X.rows))
        lines[: len(features)] = (X.toarray() if self.X.sparse else X).T
        lines[: len(features)] -= self.centring.centre[features, None]
        return lines

    def grams(self, rows: Array, factors: Array, starts: Array, single: bool) -> Array:
        """Upper triangles of Σ factorᵢ aᵢaᵢᵀ, one over each stretch starts[g]:starts[g + 1]."""
        size, dtype = self.variables, np.float32 if single else np.float64
        stack = np.empty((len(starts) - 1, size, size), dtype)
        loops.grams(self.X, rows, factors, starts, self.centring.centre, stack, self.threads)
        return stack

    def gram_strip(
        self, rows: Array, factors: Array, head: Array, single: bool
    ) -> tuple[Array, Array]:
        """The columns of Σ factorᵢ aᵢaᵢᵀ that belong to the variables `head`: their own block, and
        a line for every other variable, which may be `single`."""
        strip = np.zeros((self.variables, len(head)), np.float32 if single else float)
        if self.X.sparse:
            centre = self.centring.centre
            return loops.gram_strip(self.X, rows, factors, centre, head, strip, self.threads), strip
        some = self.take(rows)
        lines = some.transposed_times(some.columns(head) * factors).T
        strip[:] = lines
        return lines[head], strip

    def row_products(self, scales: Array, single: bool = False) -> Array:
        """The upper triangle of A diag(scales) Aᵀ, m × m: a Gram matrix of the columns."""
        X, n = self.X, self.X.columns
        centred = np.flatnonzero(self.centring.centre)
        columns = (X.copy() if X.source is None else X.source).T
        plain = scales[:n] * (self.centring.centre == 0)
        products = self._gram_of(columns.tocsr() if X.sparse else columns, plain, single)
        for first in range(0, len(centred), step := COPIED_ENTRIES // X.rows + 1):
            some = centred[first : first + step]
            products += self._gram_of(self.columns(some), scales[some], single)
        products += scales[n:].sum()
        return products

    def _gram_of(self, lines: Any, factors: Array, single: bool) -> Array:
        used = np.flatnonzero(factors)
        design = Design(loops.Matrix(lines), Centring.none(self.X.rows), False, self.threads)
        gram = design.grams(used, factors[used], np.array([0, len(used)]), single)[0]
        return gram.astype(float, copy=False)

    def column_sizes(self, rows: Array, factors: Array) -> tuple[Array, Array]:
        """For each variable, Σ factorᵢ aᵢⱼ², and the largest |aᵢⱼ| with a positive factor."""
        return loops.column_sizes(
            self.X, rows, factors, self.centring.centre, self.variables, self.threads
        )

    def take(self, rows: Array) -> "Design":
        """Some rows, without a copy."""
        return replace(self, X=self.X.take(rows))

    def select(self, variables: Array) -> "Design":
        """A copy of some columns, given in ascending order and with a feature among them."""
        features = variables[variables < self.X.columns]
        X = loops.Matrix(self.X.copy(columns=features))
        centring = replace(self.centring, far_means=self.centring.far_means[features])
        return Design(X, centring, len(features) < len(variables), self.threads)
