"""The losses. Their values, slopes and conjugates are compiled, under the same names, in
_native/loops/linear/losses.pxi; here is all else that a solver may ask of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fastlin.data.matrices import Array
from fastlin.data.rows import Rows


@dataclass(frozen=True)
class RowHessians:
    """For each row, a k × k matrix: diag(`diagonal`), less `diagonal` `mixing`ᵀ if there is any."""

    diagonal: Array  # k × m
    mixing: Array | None = None  # k × m

    def times(self, changes: Array) -> Array:
        if self.mixing is not None:
            changes = changes - np.einsum("ci,ci->i", self.mixing, changes)
        return self.diagonal * changes

    def scaled(self, factors: Array | float) -> "RowHessians":
        return RowHessians(self.diagonal * factors, self.mixing)

    def take(self, rows: Array) -> "RowHessians":
        mixing = None if self.mixing is None else self.mixing.take(rows, axis=1)
        return RowHessians(self.diagonal.take(rows, axis=1), mixing)

    def curvatures(self) -> Array:
        """The matrices' diagonals."""
        return self.diagonal if self.mixing is None else self.diagonal * (1 - self.mixing)

    def solve_sum(self, vector: Array) -> Array:
        """(Σ of the matrices)⁻¹ vector; zero along directions without curvature."""
        if self.mixing is None:
            totals = self.diagonal.sum(axis=1)
            return vector / np.where(totals > 0, totals, np.inf)
        # A graph Laplacian. Its diagonal is the sum of the rest, which does not cancel.
        links = self.diagonal @ self.mixing.T
        np.fill_diagonal(links, 0)
        degrees = links.sum(axis=1)
        degrees[degrees.argmax()] *= 2  # pins the shift common to all classes
        return np.linalg.solve(np.diag(degrees * (1 + 1e-15) + 1e-300) - links, vector)


class Loss(ABC):
    """A convex function of one row's scores, whose infimum is zero."""

    name: ClassVar[str]
    link: ClassVar[str] = "none"  # how a model turns its scores into probabilities
    smooth: ClassVar[bool] = True  # has a gradient, and so suits Newton's method
    splits: ClassVar[bool] = True  # is a sum over the outputs, which can then be fitted apart
    hinged: ClassVar[bool] = False  # an SVM's: suits the Lagrangian, and C=inf is the hard margin
    attains_zero: ClassVar[bool] = True  # if not, free weights may grow without end
    steepest: ClassVar[float] = np.inf  # the bound on |slope|, and so on a dual variable
    most_curvature: ClassVar[float] = np.inf

    @abstractmethod
    def null_scores(self, data: Rows) -> Array:
        """The best score for each output if all rows must have the same."""

    @abstractmethod
    def hessians(self, slopes: Array, weights: Array) -> RowHessians:
        """How readily the slopes can change: weight × ℓ″ at the scores that have these slopes."""

    def without_shift(self, lines: Array) -> Array:
        """Removes, in place, what changes no row's loss whatever the data."""
        return lines


def sides(data: Rows) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows of each output."""
    totals = data.class_totals
    if totals.ndim == 2:
        negatives, positives = totals
    else:
        positives = totals[-data.outputs :]
        negatives = totals[:1] if data.outputs == 1 else sum(totals.tolist()) - positives
    return positives if data.boosts is None else positives * data.boosts, negatives


class Logistic(Loss):
    """log(1 + e^−margin), where the margin is the score, negated for a negative row."""

    name = "logistic"
    link = "logistic"
    attains_zero = False
    steepest = 1.0
    most_curvature = 0.25

    def null_scores(self, data: Rows) -> Array:
        positives, negatives = sides(data)
        return np.log(positives / negatives)

    def hessians(self, slopes: Array, weights: Array) -> RowHessians:
        alpha = np.abs(slopes)
        return RowHessians(alpha * np.maximum(1 - alpha / (weights + 1e-300), 0))


class Softmax(Loss):
    """logsumexp(scores) − the score of the row's class."""

    name = "softmax"
    link = "softmax"
    splits = False
    attains_zero = False
    steepest = 1.0
    most_curvature = 0.5

    def null_scores(self, data: Rows) -> Array:
        return self.without_shift(np.log(data.class_totals))

    def hessians(self, slopes: Array, weights: Array) -> RowHessians:
        """diag(p) − ppᵀ. A slope is weight × p, or weight × (p − 1) for the row's own class."""
        weighted = np.maximum(slopes + weights * (slopes < 0), 0)
        return RowHessians(weighted, weighted / (weighted.sum(axis=0) + 1e-300))

    def without_shift(self, lines: Array) -> Array:
        lines -= lines.sum(axis=0) / len(lines)
        return lines


class SquaredHinge(Loss):
    """max(0, 1 − margin)²."""

    name = "squared_hinge"
    hinged = True
    most_curvature = 2.0

    def null_scores(self, data: Rows) -> Array:
        positives, negatives = sides(data)
        return (positives - negatives) / (positives + negatives)

    def hessians(self, slopes: Array, weights: Array) -> RowHessians:
        return RowHessians(2.0 * weights * (slopes != 0))


class Hinge(Loss):
    """max(0, 1 − margin)."""

    name = "hinge"
    hinged = True
    smooth = False
    steepest = 1.0

    def null_scores(self, data: Rows) -> Array:
        return np.sign(np.subtract(*sides(data)))

    def hessians(self, slopes: Array, weights: Array) -> RowHessians:
        """Only the rows on the margin, with α strictly between its bounds, can change for free."""
        return RowHessians(weights * ((slopes != 0) & (np.abs(slopes) < self.steepest * weights)))


class HardMargin(Hinge):
    """0 where the margin is at least 1, and infinite elsewhere."""

    name = "hard_margin"
    steepest = np.inf


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Logistic(), Softmax(), SquaredHinge(), Hinge(), HardMargin())
}
