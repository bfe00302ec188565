"""Prepares Dask collections for the same solver that data in memory gets."""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastlin._native.threads import thread_count
from fastlin.data.dask.cluster import cluster_memory
from fastlin.data.dask.examples import SpreadExamples
from fastlin.data.dask.pairing import map_labelled
from fastlin.data.matrices import Array, as_matrix
from fastlin.data.rows import Shape
from fastlin.data.statistics import Survey, survey
from fastlin.training.labels import (
    as_labels,
    as_weights,
    check_discrete,
    class_totals,
    encode,
    weigh_classes,
)
from fastlin.training.layout import Layout
from fastlin.training.linear_settings import LinearSettings

HELD_SHARE = 0.25  # X stays in the workers' memory if it takes no more; else each pass rereads it
ROW_BYTES = 16  # a label and a weight


class Block(NamedTuple):
    """Checked rows with their labels. A tuple, so that workers can tell its size."""

    X: Any
    names: Array  # the labels that occur in this block
    codes: Array  # places in `names`
    weights: Array | None
    offset: Array | None  # as it was given


@dataclass(frozen=True)
class Summary:
    """Of one block."""

    shape: Shape
    names: Array
    totals: Array
    lightest: float
    columns: Survey | None


def spread_examples(
    X: Any, y: Any, settings: LinearSettings, sample_weight: Any, offset: Any
) -> tuple[Layout, SpreadExamples]:
    _refuse_unsupported(settings)
    if getattr(X, "ndim", None) != 2:
        raise ValueError("Training requires a 2D array or DataFrame X.")
    blocks, lengths = map_labelled(_checked, X, y, sample_weight, offset)
    room = HELD_SHARE * cluster_memory()
    row_bytes = ROW_BYTES + (0 if offset is None else 8 * prod(np.shape(offset)[1:]))
    if (8 * X.shape[1] + row_bytes) * sum(lengths) < room:  # even if it proves to be dense
        blocks = blocks.persist()
    summaries = blocks.map(_summarise).compute()

    names, places = encode(np.concatenate([summary.names for summary in summaries]))
    check_discrete(names, sum(lengths))
    totals = np.bincount(places, np.concatenate([summary.totals for summary in summaries]))
    classes, shape = weigh_classes(names, totals, settings.class_weight), _whole_shape(summaries)
    layout = Layout(classes, settings, shape.rows)
    layout.require_memory(max(lengths), shape.columns)
    numbers, factors = layout.weigh(np.arange(len(names), dtype=np.int32), np.ones(len(names)))
    assert factors is not None
    blocks = blocks.map(partial(_renumber, layout, numbers, factors))
    return layout, SpreadExamples(
        blocks.persist() if shape.bytes + row_bytes * shape.rows < room else blocks,
        layout.outputs,
        layout.boosts,
        thread_count(settings.budget.n_jobs),
        shape,
        (totals * factors)[classes.present],
        min(summary.lightest for summary in summaries) * factors[classes.present].min(),
        _whole_survey(summaries),
        offset is not None,
    )


def _refuse_unsupported(settings: LinearSettings) -> None:
    for unsupported, what in (
        (settings.loss == "hinge", "loss='hinge'"),
        (settings.loss == "squared_hinge" and settings.C == np.inf, "The hard margin (C=inf)"),
        (settings.gradient_descent, "solver='gd'"),
    ):
        if unsupported:
            raise ValueError(f"{what} is not supported on Dask input. Use data in memory.")


def _checked(
    rows: Any, y: Array, weights: Array | None = None, offset: Array | None = None
) -> Block:
    X = as_matrix(rows, compact=True)
    return Block(X.source, *encode(as_labels(y, X.rows)), as_weights(weights, X.rows), offset)


def _summarise(block: Block) -> Summary:
    rows, names, codes, weights, _ = block
    X, weights = as_matrix(rows), as_weights(weights, len(codes))
    totals = class_totals(codes, weights, len(names))
    lightest = 1.0 if weights is None else weights[weights > 0].min(initial=np.inf)
    return Summary(
        Shape.of(X), names, totals, lightest, survey(X, weights) if totals.any() else None
    )


def _renumber(
    layout: Layout, numbers: Array, factors: Array, block: Block
) -> tuple[Any, Array, Array | None, Array | None]:
    """The rows with their labels and weights as solvers see them, given those of each class."""
    places, weights = layout.classes.names.searchsorted(block.names)[block.codes], block.weights
    if (factors != 1).any():
        weights = factors[places] * (1.0 if weights is None else weights)
    offsets = None if block.offset is None else layout.offsets(block.offset, len(places))
    return block.X, numbers[places].astype(float), weights, offsets


def _whole_shape(summaries: list[Summary]) -> Shape:
    shapes = [summary.shape for summary in summaries]
    if len({shape.columns for shape in shapes}) > 1:
        raise ValueError("The blocks of X do not all have the same number of features.")
    return Shape(
        sum(shape.rows for shape in shapes),
        shapes[0].columns,
        sum(shape.entries for shape in shapes),
        any(shape.sparse for shape in shapes),
        all(shape.single for shape in shapes),
    )


def _whole_survey(summaries: list[Summary]) -> Survey:
    surveys = [summary.columns for summary in summaries if summary.columns]
    weights = [summary.totals.sum() for summary in summaries if summary.columns]
    means = np.array([columns.mean for columns in surveys])
    mean = means[0] + np.average(means - means[0], 0, weights)  # exact for a constant column
    variances = np.array([columns.variance for columns in surveys]) + (means - mean) ** 2
    return Survey(
        mean, np.average(variances, 0, weights), max(columns.tails for columns in surveys)
    )
