"""Rows in memory with their targets, and passes over them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastlin._native import loops
from fastlin._native.threads.caching import cached_property
from fastlin.data.design import Centring, Design
from fastlin.data.matrices import Array, Matrix, check_values
from fastlin.data.rows import Grouping, Metric, Passes, Sample, Shape
from fastlin.data.statistics import Survey, survey


@dataclass(frozen=True, eq=False)
class Examples:
    """`Rows` in memory. For a classifier, the targets are class numbers; with one output, 1 is
    the positive class."""

    X: Matrix
    targets: Array  # m, float64
    outputs: int
    threads: int
    weights: Array | None = None  # m
    boosts: Array | None = None  # k
    offsets: Array | None = None  # k × m, added to the scores
    probabilities: Array | None = None  # m × k, for the softmax, in place of targets that are 0
    labelled: bool = False  # whether a target has instead a bit for each output, set if positive

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.X)

    @cached_property
    def class_totals(self) -> Array:
        if self.labelled:
            weights = self.row_weights()
            totals = np.array([self.positives(c) @ weights for c in range(self.outputs)])
            return np.array([weights.sum() - totals, totals])
        if self.outputs == 1 and self.weights is None:
            positives = float(np.count_nonzero(self.targets))
            return np.array([self.X.rows - positives, positives])
        classes = self.targets.astype(np.intp)
        return np.bincount(classes, self.weights, max(2, self.outputs)).astype(float)

    @property
    def has_offsets(self) -> bool:
        return self.offsets is not None

    @cached_property
    def lightest(self) -> float:
        return 1.0 if self.weights is None else self.weights[self.weights > 0].min()

    def positives(self, output: int) -> Array:
        """Which rows are, for one of several outputs."""
        return self._bits & (1 << output) != 0 if self.labelled else self.targets == output

    @cached_property
    def _bits(self) -> Array:
        return self.targets.astype(np.uint32)

    def row_weights(self) -> Array:
        return np.ones(self.X.rows) if self.weights is None else self.weights

    def score_weights(self) -> Array:
        """The weight of each score's loss, in a shape that broadcasts to k × m."""
        weights = self.row_weights()[None]
        if self.boosts is None:
            return weights
        own = np.array([self.positives(c) for c in range(self.outputs)])
        return weights * np.where(own, self.boosts[:, None], 1.0)

    def survey(self) -> Survey:
        return survey(self.X, self.weights)

    def losses(self, loss: str) -> loops.RowLosses:
        known = self.targets, self.weights, self.offsets, self.boosts, self.probabilities
        return loops.RowLosses(loss, self.outputs, *known, self.labelled)

    def passes(
        self, loss: str, centring: Centring, metric: Metric | None, like: Passes | None = None
    ) -> "LocalPasses":
        distances = like.distances if isinstance(like, LocalPasses) else None
        return LocalPasses(self, loss, centring, metric, distances)

    def take(self, rows: Array) -> "Examples":
        """Some of the rows, without a copy of X."""
        return self._with(self.X.take(rows), rows)

    def thinned(self, step: int) -> "Examples":
        return self._with(self.X.every(step), slice(None, None, step))

    def one_against_rest(self, output: int) -> "Examples":
        """The two-class problem behind one output."""
        if self.outputs == 1:
            return self
        positive, weights = self.positives(output), self.weights
        if self.boosts is not None:
            weights = np.where(positive, self.boosts[output], 1.0) * self.row_weights()
        offsets = None if self.offsets is None else self.offsets[output : output + 1]
        return Examples(self.X, positive.astype(float), 1, self.threads, weights, None, offsets)

    def check_values(self) -> None:
        check_values(self.X)

    def _with(self, X: Matrix, rows: Array | slice) -> "Examples":
        return replace(
            self,
            X=X,
            targets=np.ascontiguousarray(self.targets[rows]),
            weights=None if self.weights is None else np.ascontiguousarray(self.weights[rows]),
            offsets=None if self.offsets is None else self.offsets[:, rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )


@dataclass(eq=False)
class LocalPasses:
    """The first pass also measures the rows' distances."""

    examples: Examples
    loss: str
    centring: Centring
    metric: Metric | None
    distances: Array | None = None
    _room: float = 0.0
    _compiled: tuple[bool, loops.Pass] | None = None

    @property
    def farthest(self) -> float:
        return 1.0 if self.distances is None else float(self.distances.max())

    @cached_property
    def single_weights(self) -> Array | None:
        weights = self.examples.weights
        return None if weights is None else weights.astype(np.float32)

    @cached_property
    def _losses(self) -> loops.RowLosses:
        return self.examples.losses(self.loss)

    def allow_copy(self, room: float) -> None:
        self._room = room

    def __call__(self, theta: Array, single: bool) -> tuple[float, Array, "LocalCurvature"]:
        run = partial(self._pass(single).evaluate, theta, self._losses)
        rows = self.examples.X.rows
        if self.metric is None:
            return *run(), LocalCurvature(self, np.empty((len(theta), 0), np.float32))
        curvature = LocalCurvature(self, np.empty((len(theta), rows), np.float32))
        if self.distances is not None:
            return *run(curvature.values), curvature
        self.distances = np.empty(rows, np.float32)
        return *run(curvature.values, self.distances, *self.metric), curvature

    def _pass(self, single: bool) -> loops.Pass:
        if self._compiled is None or self._compiled[0] != single:
            self._compiled = None  # free the old scratch memory first
            examples = self.examples
            design = Design(examples.X, self.centring, False, examples.threads)
            compiled = design.fused_pass(examples.outputs, single, self._room)
            self._compiled = single, compiled
        return self._compiled[1]


@dataclass(frozen=True, eq=False)
class LocalCurvature:
    passes: LocalPasses
    values: Array  # k × m, unweighted, float32; see `softmax_loss` for the meaning of a sign

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        examples, weights = self.passes.examples, self.passes.single_weights
        pairs, values, totals = grouping is Grouping.PAIRS, self.values, np.ones(1)
        if grouping is Grouping.POOLED and len(values) > 1:
            values = np.abs(values)
            totals = (values.sum(axis=1) if weights is None else values @ weights).astype(float)
            totals += 1e-9 * totals.max() + 1e-30
            values = (totals.mean() / totals / len(totals)).astype(np.float32)[None] @ values
        if size >= examples.X.rows and not pairs:
            size = np.inf
        sampler = loops.Sampler(values, self.passes.distances, weights, examples.X.columns)
        rows, factors, starts = sampler.draw(size, pairs, seed, examples.threads)
        if grouping is not Grouping.POOLED:
            return Sample(examples, rows, factors, starts)
        own = values[0, rows] if weights is None else values[0, rows] * weights[rows]
        return Sample(examples, rows, factors, starts, factors / own, totals)
