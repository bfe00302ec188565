"""Examples spread over Dask blocks. Each sum over rows is a round trip to the blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastlin._native import loops
from fastlin.data.columns import Frame, Survey, stride_for
from fastlin.data.dask.blocks import Blocks
from fastlin.data.examples import Examples, Grouping, Sample, Shape
from fastlin.data.matrices import Array, as_matrix, is_sparse

THINNED_ROWS = 20_000  # the most that travel for a first, rough solution


@dataclass(eq=False)
class SpreadExamples:
    """A `Summable`. Each block is (checked rows, int32 labels, weights or None)."""

    blocks: Blocks
    loss: loops.Loss
    outputs: int
    boosts: Array | None
    threads: int  # for the solver, on the client
    shape: Shape
    class_totals: Array
    lightest: float
    columns: Survey
    farthest: float = 0.0
    _last: tuple[Array, Frame] = field(init=False)

    def survey(self) -> Survey:
        return self.columns

    def evaluate(self, theta: Array, frame: Frame) -> tuple[float, Array]:
        self._last = theta, frame
        if self.farthest:  # leverage is needed once
            frame = replace(frame, precision=None)
        value, gradient, farthest = self._each(_evaluate, theta, frame).reduce(_add_evaluations)
        self.farthest = self.farthest or farthest
        return value, gradient

    def curvature_totals(self) -> Array:
        return self._each(_curvature_totals, *self._last).reduce(sum)

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        share = size / self.shape.rows
        parts = self._each(_sample, *self._last, share, grouping, seed).compute()
        blocks, places, factors, starts = zip(*parts, strict=True)
        firsts = np.cumsum([0, *(block.shape[0] for block in blocks[:-1])])
        rows = np.concatenate(places) + np.repeat(firsts, [len(own) for own in places])
        sizes = np.diff(starts)  # blocks × groups
        groups = np.repeat(np.tile(np.arange(sizes.shape[1]), len(blocks)), sizes.ravel())
        order = np.argsort(groups, kind="stable")
        return Sample(
            _stack(blocks), rows[order], np.concatenate(factors)[order], np.sum(starts, 0)
        )

    def thinned(self, step: int) -> Examples | None:
        step = max(step, stride_for(self.shape.rows // THINNED_ROWS + 1))
        if self.shape.rows < 20 * step * self.shape.columns:
            return None
        blocks, labels, weights = zip(*self._each(_thin, step).compute(), strict=True)
        return Examples(
            _stack(blocks),
            np.concatenate(labels),
            self.loss,
            self.outputs,
            self.threads,
            np.concatenate(weights),
            self.boosts,
        )

    def check_values(self) -> None:
        self._each(Examples.check_values).compute()

    def _each(self, function: Callable[..., Any], *arguments: Any) -> Blocks:
        task = partial(_on_block, function, arguments, int(self.loss), self.outputs, self.boosts)
        return self.blocks.map(task)


def _on_block(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    loss: int,
    outputs: int,
    boosts: Array | None,
    block: tuple[Any, Array, Array | None],
) -> Any:
    X, *labelled = block
    labels, weights, boosts = map(_aligned, (*labelled, boosts))
    examples = Examples(as_matrix(X), labels, loops.Loss(loss), outputs, 1, weights, boosts)
    return function(examples, *map(_aligned, arguments))


def _aligned(value: Any) -> Any:
    """Arrays that come over the network can start at any byte."""
    if isinstance(value, Frame):
        return replace(value, centre=_aligned(value.centre), precision=_aligned(value.precision))
    return np.require(value, requirements=["A"]) if isinstance(value, np.ndarray) else value


def _evaluate(block: Examples, theta: Array, frame: Frame) -> tuple[float, Array, float]:
    return *block.evaluate(theta, frame), block.farthest


def _add_evaluations(parts: list[tuple[float, Array, float]]) -> tuple[float, Array, float]:
    values, gradients, farthest = zip(*parts, strict=True)
    return sum(values), np.sum(gradients, axis=0), max(farthest)


def _curvature_totals(block: Examples, theta: Array, frame: Frame) -> Array:
    block.evaluate(theta, frame)
    return block.curvature_totals()


def _sample(
    block: Examples, theta: Array, frame: Frame, share: float, grouping: Grouping, seed: int
) -> tuple[Any, Array, Array, Array]:
    block.evaluate(theta, frame)
    sample = block.sample(share * block.X.rows, grouping, seed + int(block.farthest) % 2**31)
    distinct, places = np.unique(sample.rows, return_inverse=True)
    return block.X.source[distinct], places, sample.factors, sample.starts


def _thin(block: Examples, step: int) -> tuple[Any, Array, Array]:
    return block.X.source[::step].copy(), block.labels[::step], block.row_weights()[::step]


def _stack(blocks: tuple[Any, ...]) -> loops.Matrix:
    if any(is_sparse(block) for block in blocks):
        return loops.Matrix(sparse.vstack([sparse.csr_array(block) for block in blocks], "csr"))
    return loops.Matrix(np.concatenate(blocks))
