"""Examples spread over Dask blocks. Each sum over rows is a round trip to the blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastlin._native import loops
from fastlin.data.dask.blocks import Blocks
from fastlin.data.design import Centring
from fastlin.data.examples import Examples, LocalPasses
from fastlin.data.matrices import Array, as_matrix, is_sparse
from fastlin.data.rows import Grouping, Metric, Passes, Sample, Shape
from fastlin.data.statistics import Survey, stride_for

THINNED_ROWS = 20_000  # the most that travel for a first, rough solution

Block = tuple[Any, Array, Array | None, Array | None]  # checked rows, targets, weights, offsets


@dataclass(frozen=True, eq=False)
class SpreadExamples:
    """`Rows` in blocks."""

    blocks: Blocks
    outputs: int
    boosts: Array | None
    threads: int  # for the solver, on the client
    shape: Shape
    class_totals: Array
    lightest: float
    columns: Survey
    has_offsets: bool = False

    def survey(self) -> Survey:
        return self.columns

    def passes(
        self, loss: str, centring: Centring, metric: Metric | None, like: Passes | None = None
    ) -> "SpreadPasses":
        return SpreadPasses(self, loss, centring, metric)

    def thinned(self, step: int) -> Examples | None:
        step = max(step, stride_for(self.shape.rows // THINNED_ROWS + 1))
        if self.shape.rows < 20 * step * self.shape.columns:
            return None
        return self.gather(self.each(_thin, step).compute())

    def check_values(self) -> None:
        self.each(Examples.check_values).compute()

    def each(self, function: Callable[..., Any], *arguments: Any) -> Blocks:
        """Lazily calls function(the block's examples, *arguments)."""
        return self.blocks.map(partial(_on_block, function, arguments, self.outputs, self.boosts))

    def gather(self, blocks: Sequence[Block]) -> Examples:
        """Rows that have come to the client, as one whole."""
        parts, targets, weights, offsets = zip(*blocks, strict=True)
        if any(is_sparse(part) for part in parts):
            X = sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
        else:
            X = np.concatenate(parts)
        return Examples(
            loops.Matrix(X),
            np.concatenate(targets),
            self.outputs,
            self.threads,
            np.concatenate(weights),
            self.boosts,
            np.concatenate(offsets, axis=1) if self.has_offsets else None,
        )


@dataclass(eq=False)
class SpreadPasses:
    data: SpreadExamples
    loss: str
    centring: Centring
    metric: Metric | None
    farthest: float = 0.0

    def allow_copy(self, room: float) -> None:
        """Tasks keep nothing."""

    def __call__(self, theta: Array, single: bool) -> tuple[float, Array, "SpreadCurvature"]:
        metric = None if self.farthest else self.metric  # distances are needed once
        parts = self.data.each(_evaluate, self.loss, self.centring, metric, theta, single)
        loss, gradient, farthest = parts.reduce(_add_evaluations)
        self.farthest = self.farthest or farthest
        return loss, gradient, SpreadCurvature(self, theta, single)


@dataclass(frozen=True, eq=False)
class SpreadCurvature:
    """Tasks keep nothing, so each sample computes it anew."""

    passes: SpreadPasses
    theta: Array
    single: bool

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        passes, data = self.passes, self.passes.data
        point = passes.loss, passes.centring, passes.metric, self.theta, self.single
        drawn = data.each(_sample, *point, size / data.shape.rows, grouping, seed).compute()
        blocks, places, factors, starts, expansions, totals = zip(*drawn, strict=True)
        firsts = np.cumsum([0, *(len(targets) for _, targets, *_ in blocks[:-1])])
        rows = np.concatenate(places) + np.repeat(firsts, [len(own) for own in places])
        sizes = np.diff(starts)  # blocks × groups
        groups = np.repeat(np.tile(np.arange(sizes.shape[1]), len(blocks)), sizes.ravel())
        order = np.argsort(groups, kind="stable")
        sample = Sample(
            data.gather(blocks), rows[order], np.concatenate(factors)[order], np.sum(starts, 0)
        )
        if grouping is not Grouping.POOLED:
            return sample
        return replace(sample, expansions=np.concatenate(expansions), totals=np.sum(totals, 0))


def _on_block(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    outputs: int,
    boosts: Array | None,
    block: Block,
) -> Any:
    targets, weights, offsets = map(_aligned, block[1:])
    examples = Examples(
        as_matrix(block[0]), targets, outputs, 1, weights, _aligned(boosts), offsets
    )
    return function(examples, *map(_aligned, arguments))


def _aligned(value: Any) -> Any:
    """Arrays that come over the network can start at any byte."""
    if isinstance(value, Centring):
        return replace(value, far_means=_aligned(value.far_means))
    if isinstance(value, Metric):
        return Metric(*map(_aligned, value))
    return np.require(value, requirements=["A"]) if isinstance(value, np.ndarray) else value


def _evaluate(
    block: Examples, loss: str, centring: Centring, metric: Metric, theta: Array, single: bool
) -> tuple[float, Array, float]:
    passes = LocalPasses(block, loss, centring, metric)
    return *passes(theta, single)[:2], passes.farthest


def _add_evaluations(parts: list[tuple[float, Array, float]]) -> tuple[float, Array, float]:
    losses, gradients, farthest = zip(*parts, strict=True)
    return sum(losses), np.sum(gradients, axis=0), max(farthest)


def _sample(
    block: Examples,
    loss: str,
    centring: Centring,
    metric: Metric,
    theta: Array,
    single: bool,
    share: float,
    grouping: Grouping,
    seed: int,
) -> tuple[Any, ...]:
    passes = LocalPasses(block, loss, centring, metric)
    curvature = passes(theta, single)[2]
    own_seed = seed + int(passes.farthest) % 2**31  # so that blocks do not all draw alike
    sample = curvature.sample(share * block.X.rows, grouping, own_seed)
    distinct, places = np.unique(sample.rows, return_inverse=True)
    rows = _to_send(block.take(distinct))
    return rows, places, sample.factors, sample.starts, sample.expansions, sample.totals


def _thin(block: Examples, step: int) -> Block:
    return _to_send(block.thinned(step))


def _to_send(examples: Examples) -> Block:
    return examples.X.copy(), examples.targets, examples.row_weights(), examples.offsets
