"""Lazy predictions, and scores against labels."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np

from fastlin.data.dask.blocks import Blocks, serially, unique_name
from fastlin.data.dask.pairing import map_labelled, map_paired
from fastlin.data.dask.plans import repeatable_shuffles, whole_rows
from fastlin.data.matrices import Array, is_dask

Predictor: TypeAlias = Callable[..., Array]  # of rows and perhaps their offset; a result for each


def map_rows(predict: Predictor, X: Any, offset: Any = None) -> da.Array:
    """A lazy array of predict(rows, offset)."""
    if np.ndim(offset):
        return _map_with_offset(predict, X, offset)
    if offset is not None:
        predict = partial(predict, offset=offset)
    if not isinstance(X, da.Array):
        with repeatable_shuffles():
            X = X.astype(np.float64).optimize().to_dask_array()
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    X = whole_rows(X)
    # One row of zeros checks the width now, and shows the results' type and shape.
    like = predict(np.zeros((1, X.shape[1]), X.dtype))[:0]
    return X.map_blocks(
        partial(serially, partial(_predict_block, predict, like)),
        chunks=(X.chunks[0], *((size,) for size in like.shape[1:])),
        drop_axis=[] if like.ndim == 2 else [1],
        meta=like,
        name=unique_name(),
    )


def _map_with_offset(predict: Predictor, X: Any, offset: Any) -> da.Array:
    like = predict(np.zeros((1, X.shape[-1])), 0.0)[:0]
    blocks, lengths = map_paired(predict, {"X": X, "offset": offset})
    name, widths = unique_name(), like.shape[1:]
    aliases = {(name, place, *[0] * len(widths)): key for place, key in enumerate(blocks.keys)}
    return da.Array(blocks.graph | aliases, name, (tuple(lengths), *zip(widths)), meta=like)


def _predict_block(predict: Predictor, like: Array, block: Any) -> Array:
    return predict(block).astype(like.dtype, copy=False) if block.shape[0] else like


def accuracy(predict: Predictor, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> float:
    blocks = _beside_labels(predict, X, y, sample_weight, offset)
    right, total = blocks.map(_count_right).reduce(sum)
    return float(right / total)


def gather_predictions(
    predict: Predictor, X: Any, y: Any, sample_weight: Any, offset: Any = None
) -> list[Array]:
    """The predictions, labels and weights, in memory and in one order."""
    parts = _beside_labels(predict, X, y, sample_weight, offset).compute()
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _beside_labels(predict: Predictor, X: Any, y: Any, sample_weight: Any, offset: Any) -> Blocks:
    if offset is not None and not (is_dask(X) and np.ndim(offset)):
        predict, offset = partial(predict, offset=offset), None
    if not is_dask(X):
        X, predict = da.from_array(predict(X), chunks=-1, name=False), np.asarray
    return map_labelled(partial(_predict_labelled, predict), X, y, sample_weight, offset)[0]


def _predict_labelled(
    predict: Predictor, rows: Any, y: Array, weights: Array | None = None, *offset: Array
) -> tuple[Array, Array, Array]:
    y = y[:, 0] if y.shape[1:] == (1,) else y
    return (
        predict(rows, *offset),
        y,
        np.ones(len(y)) if weights is None else weights,
    )


def _count_right(block: tuple[Array, Array, Array]) -> Array:
    predicted, y, weights = block
    if predicted.shape != y.shape:
        raise ValueError(
            f"A block of y has shape {y.shape}, but its predictions {predicted.shape}."
        )
    right = (predicted == y).reshape(len(y), -1).all(axis=1)
    return np.array([weights[right].sum(), weights.sum()])
