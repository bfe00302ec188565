"""Runs the tasks of a search on all cores, under one progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from time import perf_counter
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from fastlin._native.threads import run_each, serial_blas, thread_count, thread_limit
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import search as tuning
from fastlin.training.measures import MEASURES
from fastlin.training.search import linear
from fastlin.training.search.dataset import Dataset
from fastlin.training.search.plan import Means, Path, Task, paths_of
from fastlin.training.search.trials import Failure, FittedTrial, Trial
from fastlin.training.settings import require_choice

Report = Callable[[Trial | Failure], None]


class Search:
    """Use it as a context manager. `fits` is how many the bar expects; `max_time` covers all."""

    def __init__(
        self,
        n_jobs: int | None = None,
        verbose: bool = False,
        fits: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.threads = thread_count(n_jobs)
        self._monitor = Monitor(max_time=max_time)
        self._lock = Lock()
        self._bar: Any = None
        self._gap = -1.0
        if verbose:
            from tqdm.auto import tqdm

            self._bar = tqdm(desc="fastlin", total=fits, unit=" fits")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._monitor.__exit__()
        if self._bar is not None:
            self._bar.close()

    def advance(self, fits: int, gap: float = 0.0) -> None:
        """Moves the bar."""
        if self._bar is not None:
            if gap > self._gap:
                self._gap = gap
                self._bar.set_postfix_str(f"largest gap {gap:.1e}", refresh=False)
            self._bar.update(fits)

    def run(self, data: Dataset, candidates: Sequence[Any], report: Report) -> None:
        """Fits each of the settings on each fold, and reports it as soon as it is done.

        Reports come in any order and from other threads, but one at a time.
        """
        folds = data.folds()
        families: dict[ModuleType, list[Path]] = {}
        for path in paths_of(candidates):
            families.setdefault(_family(path[0].settings), []).append(path)
        with serial_blas(), thread_limit(self.threads):
            for family, paths in families.items():
                tasks = list(family.plan(paths, folds))
                is_tiny = family is linear and data.X.entries < tuning.LEAST_THREADED_ENTRIES
                self._run_tasks([task for task in tasks if task.needs_all_threads], 1, report)
                others = [task for task in tasks if not task.needs_all_threads]
                self._run_tasks(others, 1 if is_tiny else min(self.threads, len(others)), report)

    def _run_tasks(self, tasks: list[Task], workers: int, report: Report) -> None:
        def run_task(task: Task) -> None:
            means = Means(self._monitor, self.threads // workers, workers)
            with self._monitor.enclosing(), thread_limit(means.threads):
                for trial in _quietly(_trials(task, means)):
                    with self._lock:
                        report(trial)
                        self.advance(1, 0.0 if isinstance(trial, Failure) else trial.gap)

        run_each(run_task, tasks, workers)


class Scores(NamedTuple):
    """Each is candidates × folds."""

    scores: Array
    converged: Array


def cross_validate(
    folds: Iterable[Dataset],
    candidates: Sequence[Any],
    scoring: str,
    n_jobs: int | None = None,
    verbose: bool = False,
    n_folds: int | None = None,
) -> Scores:
    """Scores the settings by one of `MEASURES`, weighted as the rows are. A fit's error is raised.

    The folds are the splits of each dataset in turn: they have one each if their rows were
    prepared differently. `n_folds` is for the progress bar.
    """
    require_choice("scoring", scoring, MEASURES)
    with Search(n_jobs, verbose, n_folds and n_folds * len(candidates)) as search:
        parts = [_score(search, data, candidates, scoring) for data in folds]
    return Scores(*map(np.hstack, zip(*parts, strict=True)))


def _score(search: Search, data: Dataset, candidates: Sequence[Any], scoring: str) -> Scores:
    measure, shape = MEASURES[scoring], (len(candidates), len(data.splits))
    if data.multilabel and not measure.multilabel:
        raise ValueError(f"{scoring} cannot score a multilabel y.")
    if measure.binary and len(data.encoded[0]) != 2:
        raise ValueError(f"{scoring} needs two classes, but y has {len(data.encoded[0]):,}.")
    result = Scores(np.empty(shape), np.empty(shape, bool))

    def record(trial: Trial | Failure) -> None:
        if isinstance(trial, Failure):
            raise trial.error
        place, test = (trial.candidate.number, trial.fold.number), trial.fold.test
        result.scores[place] = measure(trial, test, test.sample_weight)
        result.converged[place] = trial.warning is None

    search.run(data, candidates, record)
    return result


def _family(settings: Any) -> ModuleType:
    """The module with its `plan` and `fit_alone`."""
    if not hasattr(settings, "kernel"):
        return linear
    from fastlin.training.search import kernel  # linear models start sooner without it

    return kernel


def _trials(task: Task, means: Means) -> Iterator[Trial | Failure]:
    """What the task leaves out is fitted alone, so after an error each fit gets its own."""
    left = {(one.number, fold.number): (one, fold) for one in task.path for fold in task.folds}
    with suppress(ValueError):
        for trial in task.solve(task, means):
            del left[trial.candidate.number, trial.fold.number]
            yield trial
    for candidate, fold in left.values():
        means.monitor.out_of_time()  # raises after Ctrl-C
        started, settings = perf_counter(), candidate.settings
        settings = replace(settings, budget=replace(settings.budget, verbose=False))
        try:
            fit = _family(settings).fit_alone(settings, fold)
        except ValueError as error:
            yield Failure(candidate, fold, perf_counter() - started, error)
        else:
            yield FittedTrial.of(candidate, fold, perf_counter() - started, fit)


def _quietly(trials: Iterator[Trial | Failure]) -> Iterator[Trial | Failure]:
    """Solvers test for overflow where it matters, but a user's scorer keeps its warnings."""
    while True:
        with np.errstate(all="ignore"):
            trial = next(trials, None)
        if trial is None:
            return
        yield trial
