"""Prepares Dask collections for the same solver that data in memory gets."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastlin._native.threads import thread_count
from fastlin.data.blocks import cluster_memory, column_blocks, row_blocks, without_empty
from fastlin.data.columns import Survey, survey
from fastlin.data.examples import Shape
from fastlin.data.matrices import Array, as_matrix
from fastlin.data.spread import SpreadExamples
from fastlin.training.labels import as_labels, as_weights, class_totals, encode, weigh_classes
from fastlin.training.layout import Layout
from fastlin.training.settings import LinearSettings

HELD_SHARE = 0.25  # X stays in the workers' memory if it takes no more; else each pass rereads it


@dataclass(frozen=True)
class Summary:
    """Of one block."""

    shape: Shape
    names: Array
    totals: Array
    lightest: float
    columns: Survey | None


def spread_examples(
    X: Any, y: Any, settings: LinearSettings, sample_weight: Any
) -> tuple[Layout, SpreadExamples]:
    _refuse_unsupported(settings)
    if X.ndim != 2 or y is None:
        raise ValueError("Training requires y to be passed, and a 2D array or DataFrame X.")
    rows, lengths = without_empty(*row_blocks(X))
    if not lengths:
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    rows, room = rows.map(_checked), HELD_SHARE * cluster_memory()
    held = 8 * sum(lengths) * X.shape[1] < room
    weights = (
        [] if sample_weight is None else [column_blocks(sample_weight, "sample_weight", lengths)]
    )
    labels = column_blocks(y, "y", lengths).map(_read_labels, *weights).persist()
    rows = rows.persist() if held else rows
    summaries = rows.map(_summarise, labels).compute()

    names, places = encode(np.concatenate([summary.names for summary in summaries]))
    totals = np.bincount(places, np.concatenate([summary.totals for summary in summaries]))
    classes, shape = weigh_classes(names, totals, settings.class_weight), _whole_shape(summaries)
    layout = Layout(classes, settings, shape.rows)
    layout.require_memory(max(lengths), shape.columns)
    own_weights = layout.weigh(np.arange(len(names), dtype=np.int32), np.ones(len(names)))[1]
    assert own_weights is not None
    return layout, SpreadExamples(
        rows.persist() if not held and shape.bytes < room else rows,
        labels.map(partial(_renumber, layout)).persist(),
        layout.loss,
        layout.outputs,
        layout.boosts,
        thread_count(settings.budget.n_jobs),
        shape,
        (totals * own_weights)[classes.present],
        min(summary.lightest for summary in summaries) * own_weights[classes.present].min(),
        _whole_survey(summaries),
    )


def _refuse_unsupported(settings: LinearSettings) -> None:
    for unsupported, what in (
        (settings.l1_ratio and settings.C < np.inf, "An L1 or elastic-net penalty (l1_ratio > 0)"),
        (settings.loss == "hinge", "loss='hinge'"),
        (settings.loss == "squared_hinge" and settings.C == np.inf, "The hard margin (C=inf)"),
        (settings.gradient_descent, "solver='gd'"),
    ):
        if unsupported:
            raise ValueError(f"{what} is not supported on Dask input. Use data in memory.")


def _checked(block: Any) -> Any:
    return as_matrix(block, compact=True).source


def _read_labels(y: Array, weights: Array | None = None) -> tuple[Array, Array, Array | None]:
    return *encode(as_labels(y, len(y))), as_weights(weights, len(y))


def _summarise(block: Any, labelled: tuple[Array, Array, Array | None]) -> Summary:
    X, (names, codes, weights) = as_matrix(block), labelled
    totals = class_totals(codes, weights, len(names))
    lightest = 1.0 if weights is None else weights[weights > 0].min(initial=np.inf)
    return Summary(
        Shape.of(X), names, totals, lightest, survey(X, weights) if totals.any() else None
    )


def _renumber(
    layout: Layout, labelled: tuple[Array, Array, Array | None]
) -> tuple[Array, Array | None]:
    names, codes, weights = labelled
    return layout.weigh(layout.classes.names.searchsorted(names).astype(np.int32)[codes], weights)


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
