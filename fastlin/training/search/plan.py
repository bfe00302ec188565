"""Groups the candidates of a search into paths, along which only C changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastlin.solvers.monitor import Monitor
from fastlin.training.search.dataset import Fold
from fastlin.training.search.trials import Candidate, Trial

# So few iterations may be meant to end a fit early, and then its start decides its result.
FEW_ITERATIONS = 100

Path = list[Candidate]  # by rising C


@dataclass(frozen=True)
class Task:
    """What one thread takes on. `solve` may leave fits out, which are then made separately."""

    path: Path
    folds: Sequence[Fold]
    solve: Callable[["Task", "Means"], Iterator[Trial]]
    needs_all_threads: bool = False


class Means(NamedTuple):
    """What a task may use."""

    monitor: Monitor
    threads: int
    workers: int  # tasks that run at once


def is_cut_short(settings: Any) -> bool:
    max_iter = settings.budget.max_iter
    return max_iter is not None and max_iter < FEW_ITERATIONS


def paths_of(candidates: Sequence[Any]) -> list[Path]:
    """`candidates` are settings of any kind."""
    paths: dict[Any, Path] = {}
    for number, settings in enumerate(candidates):
        others = (_key(value) for name, value in vars(settings).items() if name != "C")
        key = number if is_cut_short(settings) else (type(settings), *others)
        paths.setdefault(key, []).append(Candidate(number, settings))
    return [sorted(path, key=lambda one: getattr(one.settings, "C", 0)) for path in paths.values()]


def _key(value: Any) -> Any:
    """Candidates take their arrays and dicts from one grid, so equal ones are the same object."""
    try:
        hash(value)
    except TypeError:
        return "object", id(value)
    return value
