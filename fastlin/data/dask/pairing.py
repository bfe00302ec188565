"""Pairs each block of X with its labels and weights, or refuses if their order is in doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn

import dask.array as da
import numpy as np
from dask.task_spec import DataNode

from fastlin.data.dask.blocks import Blocks, with_tasks
from fastlin.data.dask.graphs import Graph, Lineage
from fastlin.data.dask.plans import Planned, plan_together
from fastlin.data.matrices import Array, is_dask


def map_labelled(
    function: Callable[..., Any], X: Any, y: Any, sample_weight: Any, offset: Any = None
) -> tuple[Blocks, list[int]]:
    """Lazy blocks of function(rows, labels[, weights[, offset]]), and their lengths."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    given = {"X": X, "y": y}
    if sample_weight is not None or offset is not None:
        given["sample_weight"] = 1.0 if sample_weight is None else sample_weight
    return map_paired(function, given if offset is None else given | {"offset": offset})


def map_paired(function: Callable[..., Any], given: dict[str, Any]) -> tuple[Blocks, list[int]]:
    """Lazy blocks of function(rows of "X", the same rows of each of the others). None is empty.

    A block is one task from where X and the others part ways. So it holds matching rows each time
    that it is computed, even if a shuffle before it orders them anew.
    """
    graph, plans = plan_together({name: part for name, part in given.items() if is_dask(part)})
    for name, values in given.items():
        shuffles = plans[name].shuffles if name in plans else frozenset()
        if shuffles != plans["X"].shuffles and np.ndim(values):
            _refuse_order(name)
    extents = _measure(given, graph, plans)
    lengths = extents["X"].lengths
    if not any(lengths):
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    reordered = any(plan.reorderings for plan in plans.values())

    columns = []
    for name, values in given.items():
        if name in extents:
            _require_same_rows(name, extents[name], extents["X"])
        if name in plans and extents[name].lengths == lengths:
            keys = [key for key, rows in zip(plans[name].keys, lengths, strict=True) if rows]
            columns.append(Blocks(graph, keys))
        elif reordered and np.ndim(values):
            _refuse_order(name)
        elif name in plans:
            columns.append(_recut(Blocks(graph, plans[name].keys), extents[name].lengths, lengths))
        else:
            columns.append(_from_memory(values, lengths))
    paired = columns[0].map(partial(_with_plain_columns, function), *columns[1:])
    fused = Lineage(paired.graph).fuse(paired.keys)
    return Blocks(fused, paired.keys), [rows for rows in lengths if rows]


class _Stretch(NamedTuple):
    """A block's length; and if it has an index, Σ hashᵢ and Σ i × hashᵢ over it, modulo 2⁶⁴."""

    rows: int
    hashes: int = 0
    moment: int = 0

    @staticmethod
    def of(block: Any) -> "_Stretch":
        if not hasattr(block, "iloc"):
            return _Stretch(block.shape[0] if hasattr(block, "shape") else len(block))
        from pandas.util import hash_pandas_object

        hashes = hash_pandas_object(block.index).to_numpy()
        places = np.arange(len(hashes), dtype=np.uint64)
        return _Stretch(len(hashes), int(hashes.sum()), int(hashes @ places))


@dataclass(frozen=True)
class _Extent:
    """A collection's block lengths, and digests of its index that do not depend on the cut."""

    lengths: list[int]
    members: int
    order: int

    @staticmethod
    def of(stretches: Sequence[_Stretch]) -> "_Extent":
        first = members = order = 0
        for rows, hashes, moment in stretches:
            members += hashes
            order += moment + first * hashes
            first += rows
        return _Extent([stretch.rows for stretch in stretches], members % 2**64, order % 2**64)


def _measure(given: dict[str, Any], graph: Graph, plans: dict[str, Planned]) -> dict[str, _Extent]:
    """Of all that are not one number. It takes a pass unless all lengths are known."""
    stretches, unknown = {}, []
    for name, values in given.items():
        if isinstance(values, da.Array) and not np.isnan(values.shape[0]):
            stretches[name] = [_Stretch(int(rows)) for rows in values.chunks[0]]
        elif name in plans:
            unknown.append(name)
        elif np.ndim(values):
            stretches[name] = [_Stretch.of(values)]
    if unknown:
        keys = [key for name in unknown for key in plans[name].keys]
        measured = iter(Blocks(graph, keys).map(_Stretch.of).compute())
        stretches |= {name: [next(measured) for _ in plans[name].keys] for name in unknown}
    return {name: _Extent.of(parts) for name, parts in stretches.items()}


def _require_same_rows(name: str, own: _Extent, X: _Extent) -> None:
    if sum(own.lengths) != sum(X.lengths):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {sum(X.lengths)} rows, "
            f"{name} has {sum(own.lengths)}."
        )
    if own.members == X.members and own.order != X.order:
        raise ValueError(
            f"X and {name} have the same index in different orders, so their rows do not match. "
            f"Take both from one DataFrame; or, to pair them by position, pass {name} as an array."
        )


def _refuse_order(name: str) -> NoReturn:
    raise ValueError(
        f"The rows of X and {name} cannot be known to be in the same order, as they do not come "
        "from one run of the same shuffle, sort, join or sample. Pass columns of one Dask "
        "DataFrame, as in (table[features], table[label]), or persist the whole table before "
        "taking them from it."
    )


def _spans(lengths: Sequence[int]) -> list[tuple[int, int]]:
    """The first row and the end of each block that is not empty."""
    ends = np.cumsum(lengths).tolist()
    return [(end - rows, end) for rows, end in zip(lengths, ends, strict=True) if rows]


def _recut(column: Blocks, own: Sequence[int], wanted: Sequence[int]) -> Blocks:
    ends, tasks = np.cumsum(own), []
    for start, end in _spans(wanted):
        low, high = np.searchsorted(ends, [start + 1, end])
        first = int(ends[low] - own[low])
        rows = slice(start - first, end - first)
        tasks.append((partial(_join, rows), list(column.keys[low : high + 1])))
    return with_tasks(column.graph, tasks)


def _join(rows: slice, parts: list[Any]) -> Array:
    return np.concatenate([_plain(part) for part in parts])[rows]


def _from_memory(values: Any, lengths: Sequence[int]) -> Blocks:
    """Persisted, so that the values travel once and not with every pass."""
    values = np.asarray(values)
    values = values if values.ndim else np.broadcast_to(values, sum(lengths))
    parts = [DataNode(None, values[start:end]) for start, end in _spans(lengths)]
    return with_tasks({}, parts).persist()


def _with_plain_columns(function: Callable[..., Any], rows: Any, *columns: Any) -> Any:
    return function(rows, *map(_plain, columns))


def _plain(column: Any) -> Array:
    return np.asarray(column.todense() if hasattr(column, "todense") else column)
