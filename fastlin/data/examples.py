"""Labelled rows under a loss. Solvers ask only for sums over rows, so the rows can be anywhere."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Protocol

import numpy as np

from fastlin._native import loops
from fastlin.data.columns import Frame, Survey, survey
from fastlin.data.matrices import Array, Matrix, check_values


class Grouping(Enum):
    """What the groups of a Hessian sample stand for."""

    POOLED = auto()  # one group, for the mean curvature over classes
    CLASSES = auto()
    PAIRS = auto()  # of classes


@dataclass(frozen=True)
class Sample:
    """Σ factorᵢ xᵢxᵢᵀ over rows[starts[g]:starts[g + 1]] of X estimates group g's curvature."""

    X: Matrix
    rows: Array
    factors: Array
    starts: Array

    def grams(self, centre: Array, size: int, single: bool, threads: int) -> Array:
        """Upper triangles. If `size` exceeds the features, the last variable is the intercept."""
        stack = np.empty((len(self.starts) - 1, size, size), np.float32 if single else np.float64)
        loops.grams(self.X, self.rows, self.factors, self.starts, centre, stack, threads)
        return stack


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    entries: int
    sparse: bool
    single: bool

    @staticmethod
    def of(X: Matrix) -> "Shape":
        return Shape(X.rows, X.columns, X.entries, X.sparse, X.single)

    @property
    def bytes(self) -> int:
        return self.entries * ((4 if self.single else 8) + 4 * self.sparse)


class Summable(Protocol):
    """All that the quasi-Newton solver needs of the data."""

    loss: loops.Loss
    outputs: int
    threads: int

    @property
    def shape(self) -> Shape: ...

    @property
    def class_totals(self) -> Array:
        """The weight of each class."""

    @property
    def lightest(self) -> float:
        """The smallest positive weight."""

    @property
    def farthest(self) -> float:
        """The largest leverage, known after the first evaluation."""

    def survey(self) -> Survey: ...

    def evaluate(self, theta: Array, frame: Frame) -> tuple[float, Array]:
        """The weighted sum of losses, and its gradient."""

    def curvature_totals(self) -> Array:
        """Σ weight × ∂²loss/∂score² for each output, at the point last evaluated."""

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        """About `size` rows per output, at the point last evaluated."""

    def thinned(self, step: int) -> "Summable | None":
        """Every step-th row, if that is cheap to have."""

    def check_values(self) -> None:
        """Raises ValueError if X holds a value that cannot be computed with."""


@dataclass(eq=False)
class Examples:
    """Rows in memory. With one output, label 1 is the positive class."""

    X: Matrix
    labels: Array  # int32
    loss: loops.Loss
    outputs: int
    threads: int
    weights: Array | None = None
    boosts: Array | None = None  # one-vs-rest: an extra weight on each output's own class
    targets: Array | None = None  # class probabilities, in place of labels that are all 0
    leverage: Array | None = None
    _pass: tuple[Frame, loops.Pass] | None = field(default=None, init=False)

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.X)

    @cached_property
    def class_totals(self) -> Array:
        if self.outputs == 1 and self.weights is None:
            positives = np.count_nonzero(self.labels)
            return np.array([self.X.rows - positives, positives], float)
        return np.bincount(self.labels, self.weights, max(2, self.outputs)).astype(float)

    @cached_property
    def lightest(self) -> float:
        return 1.0 if self.weights is None else self.weights[self.weights > 0].min()

    @cached_property
    def farthest(self) -> float:
        return 1.0 if self.leverage is None else float(self.leverage.max())

    @cached_property
    def curvature(self) -> Array:
        """Outputs × rows, as the last evaluation left it."""
        return np.empty((self.outputs, self.X.rows), np.float32)

    @cached_property
    def single_weights(self) -> Array | None:
        return None if self.weights is None else self.weights.astype(np.float32)

    def survey(self) -> Survey:
        return survey(self.X, self.weights)

    def fused_pass(self, frame: Frame) -> loops.Pass:
        if self._pass is None or self._pass[0] is not frame:
            boosts = np.ones(self.outputs) if self.boosts is None else self.boosts
            self._pass = None  # free the old scratch memory first
            self._pass = (
                frame,
                loops.Pass(
                    self.X,
                    self.loss,
                    self.outputs,
                    self.labels,
                    self.weights,
                    boosts,
                    self.targets,
                    frame.centre,
                    single=frame.single,
                    exact_centre=frame.exact_centre,
                    threads=self.threads,
                ),
            )
        return self._pass[1]

    def evaluate(self, theta: Array, frame: Frame) -> tuple[float, Array]:
        run = self.fused_pass(frame)
        if frame.precision is None:
            return run(theta)
        if self.leverage is not None:
            return run(theta, self.curvature)
        self.leverage = np.empty(self.X.rows, np.float32)
        return run(theta, self.curvature, self.leverage, frame.centre, frame.precision)

    def curvature_totals(self) -> Array:
        curvature = np.abs(self.curvature)
        if self.single_weights is not None:
            curvature *= self.single_weights
        return curvature.sum(axis=1).astype(float)

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        curvature = self.curvature
        if grouping is Grouping.POOLED:
            curvature = np.abs(curvature).mean(axis=0, keepdims=True)
        sampler = loops.Sampler(curvature, self.leverage, self.single_weights, self.X.columns)
        return Sample(self.X, *sampler.draw(size, grouping is Grouping.PAIRS, seed, self.threads))

    def thinned(self, step: int) -> "Examples":
        weights = None if self.weights is None else self.weights[::step].copy()
        labels = self.labels[::step].copy()
        return replace(self, X=self.X.every(step), labels=labels, weights=weights, leverage=None)

    def check_values(self) -> None:
        check_values(self.X)

    def one_against_rest(self, output: int) -> "Examples":
        """The two-class problem behind one output of a hinge loss."""
        if self.outputs == 1:
            return self
        positive = self.labels == output
        weights = self.weights
        if self.boosts is not None:
            weights = np.where(positive, self.boosts[output], 1.0) * self.row_weights()
        return Examples(self.X, positive.astype(np.int32), self.loss, 1, self.threads, weights)

    def row_weights(self) -> Array:
        return np.ones(self.X.rows) if self.weights is None else self.weights
