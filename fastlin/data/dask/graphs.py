"""Reads and rewrites task graphs: what a block descends from, and what must run as one task."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from dask._task_spec import convert_legacy_graph
from dask.task_spec import Alias, Task

Graph: TypeAlias = dict[Any, Any]


def step_of(key: Any) -> str:
    """The name that the tasks of one operation share."""
    return str(key[0] if isinstance(key, tuple) else key)


class Lineage:
    """A graph's tasks and their inputs. A block that is already on a worker has no task."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.tasks = convert_legacy_graph(graph)

    def inputs(self, key: Any) -> Iterable[Any]:
        return self.tasks[key].dependencies if key in self.tasks else ()

    def ancestors(self, keys: Iterable[Any]) -> set[Any]:
        """The keys, and all that they are computed from."""
        found = set(keys)
        waiting = list(found)
        while waiting:
            new = set(self.inputs(waiting.pop())) - found
            found |= new
            waiting += new
        return found

    def steps(self, keys: Iterable[Any]) -> set[str]:
        """The operations behind the keys, with those that Dask has fused into others."""
        ancestors = self.ancestors(keys)
        fused = (inner for key in ancestors for inner in _fused_keys(self.tasks.get(key)))
        return {step_of(key) for key in (*ancestors, *fused)}

    def fuse(self, keys: Sequence[Any]) -> Graph:
        """The graph of the keys, each in one task with the blockwise work that only it needs.

        One task is redone whole or not at all, so its parts always see the same inputs.
        """
        needed = self.ancestors(keys)
        readers = Counter(source for key in needed for source in self.inputs(key))
        graph = {key: task for key, task in self.graph.items() if key in needed}
        for key in keys:
            parts = [key]
            for part in parts:  # which grows
                for source in self.inputs(part):
                    readers[source] -= 1
                    if not readers[source] and self._is_blockwise(source):
                        parts.append(source)
                        del graph[source]
            readers.update(source for part in parts for source in self.inputs(part))
            graph[key] = Task.fuse(*(self.tasks[part] for part in parts), key=key)
        return graph

    def _is_blockwise(self, key: Any) -> bool:
        """Not data, not a gathering of many blocks, and not tied to a worker by a P2P shuffle."""
        if not isinstance(self.graph.get(key), (Task, Alias, tuple)) or key not in self.tasks:
            return False
        steps = [step_of(source) for source in self.inputs(key)]
        return len(set(steps)) == len(steps) and not any("barrier" in step for step in steps)


def _fused_keys(task: Any) -> Iterator[Any]:
    if isinstance(task, Task) and task.has_subgraph():
        for key, part in task.args[0].items():
            yield key
            yield from _fused_keys(part)
