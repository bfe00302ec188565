"""A list of lazy blocks, and running a function on every one.

Tasks are pure functions of their blocks, so the scheduler can redo whatever a lost worker held.
They carry Python functions and arrays, never an object of the compiled loops: a worker may have
another processor, and then it loads another build.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler

from fastlin._native.threads import one_thread
from fastlin.data.dask.graphs import Graph

FAN_IN = 16  # results that one task adds up


@dataclass(frozen=True)
class Blocks:
    graph: Graph
    keys: Sequence[Any]

    def map(self, function: Callable[..., Any], *others: "Blocks") -> "Blocks":
        """Lazily applies function(block, *blocks of the others)."""
        graph = dict(self.graph)
        for other in others:
            graph |= other.graph
        inputs = zip(self.keys, *(other.keys for other in others), strict=True)
        return with_tasks(graph, [(partial(serially, function), *keys) for keys in inputs])

    def compute(self) -> list[Any]:
        return list((get_scheduler() or dask.threaded.get)(self.graph, list(self.keys)))

    def reduce(self, combine: Callable[[list[Any]], Any]) -> Any:
        """Combines the blocks in a fixed order, on the workers until few are left."""
        blocks = self
        while len(blocks.keys) > FAN_IN:
            starts = range(0, len(blocks.keys), FAN_IN)
            groups = [(combine, list(blocks.keys[start : start + FAN_IN])) for start in starts]
            blocks = with_tasks(blocks.graph, groups)
        return combine(blocks.compute())

    def persist(self) -> "Blocks":
        name, count = unique_name(), len(self.keys)
        aliases = {(name, place): key for place, key in enumerate(self.keys)}
        held = da.Array(self.graph | aliases, name, ((1,) * count,), dtype=object)
        held = held.persist(optimize_graph=False)
        return Blocks(dict(held.__dask_graph__()), list(aliases))


def with_tasks(graph: Graph, tasks: Sequence[Any]) -> Blocks:
    """A block for each task; the tasks may refer to keys of the graph."""
    name = unique_name()
    layer = {(name, place): task for place, task in enumerate(tasks)}
    return Blocks(graph | layer, list(layer))


def unique_name() -> str:
    return f"fastlin-{uuid4().hex}"


def serially(function: Callable[..., Any], *blocks: Any) -> Any:
    with one_thread(), np.errstate(all="ignore"):  # Dask runs one task per thread that it has
        return function(*blocks)
