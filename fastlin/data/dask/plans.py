"""One graph for X, y and the weights, and what in it puts rows in another order.

Dask plans each collection of a DataFrame for the columns that it needs: it reads other
partitions, and shuffles them on its own. Two plans of one table can thus order its rows
differently, even with a shuffle that is repeatable.
"""

import re
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
from dask.base import collections_to_expr
from dask.core import flatten

from fastlin.data.dask.graphs import Graph, Lineage

# Dask's names for steps that move rows between blocks, and for those that reorder or draw rows
# within a block. The second kind is repeatable, but only on the same blocks.
SHUFFLE = re.compile(r"((simple|task|disk|p2p)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")
WITHIN_BLOCKS = re.compile(r"(blockwisemerge|sample|pd_split)-[0-9a-f]+")


@dataclass(frozen=True)
class Planned:
    """One collection's part of a plan."""

    keys: list[Any]
    shuffles: frozenset[str]
    reorderings: frozenset[str]  # the shuffles, and the steps within blocks


def plan_together(collections: dict[str, Any]) -> tuple[Graph, dict[str, Planned]]:
    """A graph in which the collections share every step that they have in common."""
    graph, plans = _plan(collections, simplify=True)
    if len({plan.reorderings for plan in plans.values()}) > 1:  # simplifying may have parted them
        return _plan(collections, simplify=False)
    return graph, plans


def _plan(collections: dict[str, Any], simplify: bool) -> tuple[Graph, dict[str, Planned]]:
    graph: Graph = {}
    keys, tables = {}, {}
    for name, collection in collections.items():
        if isinstance(collection, da.Array):
            array = whole_rows(collection)
            graph |= array.__dask_graph__()
            keys[name] = list(flatten(array.__dask_keys__()))
        elif getattr(collection, "ndim", 0):
            tables[name] = collection
        else:
            raise ValueError(f"{name} must be a Dask array, DataFrame or Series, or in memory.")
    if tables:
        # Not Dask's whole optimiser, which fuses a copy of shared steps into each collection.
        with repeatable_shuffles():
            expression = collections_to_expr(list(tables.values()))
            expression = (expression.simplify() if simplify else expression).lower_completely()
        graph |= expression.__dask_graph__()
        table_keys = expression.__dask_keys__()
        keys |= zip(
            tables, table_keys if len(tables) > 1 else [list(flatten(table_keys))], strict=True
        )
    lineage = Lineage(graph)
    return graph, {name: _planned(lineage, keys[name]) for name in collections}


def _planned(lineage: Lineage, keys: list[Any]) -> Planned:
    steps = lineage.steps(keys)
    shuffles = frozenset(filter(SHUFFLE.fullmatch, steps))
    return Planned(keys, shuffles, shuffles.union(filter(WITHIN_BLOCKS.fullmatch, steps)))


def repeatable_shuffles() -> Any:
    """Dask's other methods order the rows anew on every run."""
    return dask.config.set({"dataframe.shuffle.method": "tasks"})


def whole_rows(array: da.Array) -> da.Array:
    """Dask also cuts wide arrays by columns."""
    if array.ndim == 0:
        raise ValueError("Expected an array of rows, got a Dask scalar instead.")
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array
