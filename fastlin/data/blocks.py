"""Dask collections as blocks of whole rows, and running a function on every block.

Tasks are pure functions of their blocks, so the scheduler can redo whatever a lost worker held.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.core import flatten
from dask.utils import key_split

from fastlin._native.threads import one_thread
from fastlin.data.matrices import Array, is_dask

FAN_IN = 16  # results that one task adds up


@dataclass(frozen=True)
class Blocks:
    graph: dict[Any, Any]
    keys: Sequence[Any]

    def map(self, function: Callable[..., Any], *others: "Blocks") -> "Blocks":
        """Lazily applies function(block, *blocks of the others)."""
        graph = dict(self.graph)
        for other in others:
            graph |= other.graph
        inputs = zip(self.keys, *(other.keys for other in others), strict=True)
        return _with_tasks(graph, [(partial(_serially, function), *keys) for keys in inputs])

    def compute(self) -> list[Any]:
        return list((get_scheduler() or dask.threaded.get)(self.graph, list(self.keys)))

    def reduce(self, combine: Callable[[list[Any]], Any]) -> Any:
        """Combines the blocks in a fixed order, on the workers until few are left."""
        blocks = self
        while len(blocks.keys) > FAN_IN:
            starts = range(0, len(blocks.keys), FAN_IN)
            groups = [(combine, list(blocks.keys[start : start + FAN_IN])) for start in starts]
            blocks = _with_tasks(blocks.graph, groups)
        return combine(blocks.compute())

    def persist(self) -> "Blocks":
        name, count = f"fastlin-{uuid4().hex}", len(self.keys)
        aliases = {(name, place): key for place, key in enumerate(self.keys)}
        held = da.Array(self.graph | aliases, name, ((1,) * count,), dtype=object)
        held = held.persist(optimize_graph=False)
        return Blocks(dict(held.__dask_graph__()), list(aliases))

    def recut(self, lengths: Sequence[int], wanted: Sequence[int]) -> "Blocks":
        """Blocks of a column, of the given lengths, cut anew as arrays of the wanted lengths."""
        ends, tasks, first = np.cumsum(lengths), [], 0
        for length in wanted:
            low, high = np.searchsorted(ends, [first + 1, first + length])
            skip = int(first - (ends[low] - lengths[low]))
            tasks.append((partial(_join, skip, length), list(self.keys[low : high + 1])))
            first += length
        return _with_tasks(self.graph, tasks)


def _with_tasks(graph: dict[Any, Any], tasks: Sequence[Any]) -> Blocks:
    name = f"fastlin-{uuid4().hex}"
    layer = {(name, place): task for place, task in enumerate(tasks)}
    return Blocks(graph | layer, list(layer))


def _serially(function: Callable[..., Any], *blocks: Any) -> Any:
    with one_thread(), np.errstate(all="ignore"):  # Dask runs one task per thread that it has
        return function(*blocks)


def _join(skip: int, length: int, parts: list[Any]) -> Array:
    return np.concatenate([np.asarray(part) for part in parts])[skip : skip + length]


def _length(block: Any) -> int:
    return block.shape[0]


def row_blocks(collection: Any) -> tuple[Blocks, list[int]]:
    """The blocks of a Dask array, DataFrame or Series, and their lengths."""
    lengths: list[Any] = [np.nan]
    if isinstance(collection, da.Array):
        collection = _whole_rows(collection)
        lengths = list(collection.chunks[0])
    else:
        with _orderly_shuffles():
            collection = collection.optimize()
    blocks = Blocks(dict(collection.__dask_graph__()), list(flatten(collection.__dask_keys__())))
    if any(str(key_split(key)).startswith("zpartd") for key in blocks.graph):
        raise ValueError(
            "Dask's shuffle on disk orders the rows anew on every run, which would part them from "
            "their labels. Persist the DataFrame first, or pass shuffle_method='tasks'."
        )
    return blocks, blocks.map(_length).compute() if np.isnan(lengths).any() else lengths


def _orderly_shuffles() -> Any:
    """X and y are computed apart, and X again on every pass, so rows must keep their order."""
    return dask.config.set({"dataframe.shuffle.method": "tasks"})


def accuracy(predicted: da.Array, y: Any, sample_weight: Any) -> float:
    blocks, lengths = without_empty(*row_blocks(predicted))
    weights = 1.0 if sample_weight is None else sample_weight
    given = column_blocks(y, "y", lengths), column_blocks(weights, "sample_weight", lengths)
    right, total = blocks.map(_count_right, *given).reduce(sum)
    return float(right / total)


def _count_right(predicted: Array, y: Array, weights: Array) -> Array:
    return np.array([weights[predicted == y.ravel()].sum(), weights.sum()])


def without_empty(blocks: Blocks, lengths: list[int]) -> tuple[Blocks, list[int]]:
    keys = [key for key, length in zip(blocks.keys, lengths, strict=True) if length]
    return Blocks(blocks.graph, keys), [int(length) for length in lengths if length]


def column_blocks(values: Any, name: str, lengths: Sequence[int]) -> Blocks:
    """Labels or weights, from Dask or from memory, cut as X is."""
    if not is_dask(values):
        values = np.asarray(values)
        values = np.broadcast_to(values, sum(lengths)) if values.ndim == 0 else values
        chunks = (1_000_000, *values.shape[1:])
        values = da.from_array(values, chunks=chunks, name=False)
    blocks, own = row_blocks(values)
    if sum(own) != sum(lengths):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {sum(lengths)} rows, "
            f"{name} has {sum(own)}."
        )
    return blocks.recut(own, lengths)


def cluster_memory() -> float:
    """The bytes that the workers may use together; 0 without a cluster."""
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return 0.0
    workers = client.scheduler_info()
    limits = [worker["memory_limit"] or np.inf for worker in workers["workers"].values()]
    return float(np.mean(limits or [0])) * workers.get("n_workers", len(limits))


def map_rows(function: Callable[[Any], Array], X: Any) -> da.Array:
    """A lazy array of function(rows), for a function that gives one result per row."""
    if not isinstance(X, da.Array):
        with _orderly_shuffles():
            X = X.astype(np.float64).optimize().to_dask_array()
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    X = _whole_rows(X)
    # One row of zeros checks the width now, and shows the results' type and shape.
    like = function(np.zeros((1, X.shape[1]), X.dtype))[:0]
    return X.map_blocks(
        partial(_serially, partial(_predict_block, function, like)),
        chunks=(X.chunks[0], *((size,) for size in like.shape[1:])),
        drop_axis=[] if like.ndim == 2 else [1],
        meta=like,
        name=f"fastlin-{uuid4().hex}",
    )


def _predict_block(function: Callable[[Any], Array], like: Array, block: Any) -> Array:
    return function(block).astype(like.dtype, copy=False) if block.shape[0] else like


def _whole_rows(array: da.Array) -> da.Array:
    """Dask also cuts wide arrays by columns."""
    if array.ndim == 0:
        raise ValueError("Expected an array of rows, got a Dask scalar instead.")
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array
