"""Fits and scores groups of candidates, here or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter
from traceback import format_exception
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from fastlin.data.matrices import Array, as_matrix
from fastlin.estimators.search.candidates import Group, Member
from fastlin.estimators.search.judge import Judge, Scene
from fastlin.estimators.search.results import FoldResult
from fastlin.models.base import feature_names_of
from fastlin.training.folds import Split
from fastlin.training.search import Dataset, Search
from fastlin.training.search.dataset import Subset
from fastlin.training.search.plan import paths_of
from fastlin.training.search.trials import Failure, Trial

METADATA = ("sample_weight", "offset")  # what fastlin's estimators take beside X and y

Splits = dict[int, Split]  # by number


class Job(NamedTuple):
    group: Group
    splits: Splits


@dataclass
class Evaluation:
    """`fit_params` are the whole estimator's, so those of its last step begin with `prefix`."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    prefix: str
    score_params: dict[str, Any]
    judge: Judge
    scores_training_rows: bool
    data: Dataset | None  # None for a pipeline, where each fold has its own

    def run_here(self, groups: list[Group], splits: Splits, search: Search) -> list[FoldResult]:
        jobs = [job for group in groups for job in _jobs(group, splits)]
        return [record for job in jobs for record in self._run(job, search)]

    def run_on_cluster(
        self, groups: list[Group], splits: Splits, search: Search, n_jobs: int | None
    ) -> list[FoldResult]:
        """Through joblib. A job is one fold, for a path of C or for all behind the same front."""
        jobs = [
            Job(part, {number: split})
            for group in groups
            for part in ([group] if group.front else _paths(group))
            for number, split in splits.items()
        ]
        # joblib sends each large argument to the workers only once, so X is one of its own.
        bare = replace(self, X=None, data=None)
        calls = (delayed(_run_remotely)(bare, self.X, job) for job in jobs)
        records = []
        for found, complaints in Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(
            calls
        ):
            records += found
            self.judge.complaints |= complaints
            search.advance(len(found))
        return records

    def _run(self, job: Job, search: Search) -> list[FoldResult]:
        """What has no trial is then fitted plainly, so that it fails as it would anywhere."""
        records = self._run_shared(job, search)
        done = {(record.candidate, record.fold) for record in records}
        for member in job.group.members:
            for number, split in job.splits.items():
                if (member.number, number) not in done:
                    records.append(self._run_plainly(job.group, member, number, split))
                    search.advance(1)
        return records

    def _run_shared(self, job: Job, search: Search) -> list[FoldResult]:
        group, numbers, started = job.group, list(job.splits), perf_counter()
        members = [member for member in group.members if member.settings is not None]
        if self.data is None:
            try:
                front, data, again = self._transform(group.front, job.splits[numbers[0]])
            except Exception:
                return []
        else:
            front, data, again = None, copy(self.data), None
            data.splits = list(job.splits.values())
        lead_time = (perf_counter() - started) / len(group.members) / len(numbers)
        records = []

        def record(trial: Trial | Failure) -> None:
            member, number = members[trial.candidate.number], numbers[trial.fold.number]
            found = FoldResult(member.number, number, lead_time + trial.seconds)
            records.append(found)
            if isinstance(trial, Failure):
                self._note_failure(found, trial.error)
                return
            found.shortfall = trial.warning
            fitted = cache(lambda: group.assemble(front, _fitted(member, trial, data)))
            rows = again or trial.fold.train, trial.fold.test
            trials = [(member.estimator, trial, some) for some in rows]
            self._score(found, fitted, job.splits[number], trials)

        search.run(data, [member.settings for member in members], record)
        return records

    def _transform(self, front: Any, split: Split) -> tuple[Any, Dataset, Subset | None]:
        """The fitted front, and the fold's rows as it leaves them.

        To be scored, training rows are transformed again: a `TargetEncoder` then gives others.
        """
        train, test = split
        earlier = {k: v for k, v in self.fit_params.items() if not k.startswith(self.prefix)}
        front, scored = clone(front), [test, train][: 1 + self.scores_training_rows]
        X, y = _take(self.X, train), _take(self.y, train)
        parts = [front.fit_transform(X, y, **self._params_at(earlier, train))]
        parts += [front.transform(_take(self.X, rows)) for rows in scored]
        order = np.concatenate([train, *scored])
        places = np.split(np.arange(len(order)), np.cumsum([len(train), len(test)]))
        data = self.dataset(_stack(parts), order)
        data.table, data.splits = parts[0], [(places[0], places[1])]
        return front, data, Subset(data, places[2]) if self.scores_training_rows else None

    def dataset(self, X: Any, rows: Array | None = None) -> Dataset:
        """Without splits. X has the given rows of the search, or all."""
        known = [self.y, *(self.fit_params.get(self.prefix + name) for name in METADATA)]
        y, weights, offset = known if rows is None else [_take(values, rows) for values in known]
        return Dataset(X, y, [], weights, offset)

    def _run_plainly(self, group: Group, member: Member, number: int, split: Split) -> FoldResult:
        found, started, train = FoldResult(member.number, number, 0.0), perf_counter(), split[0]
        estimator = clone(group.assemble(group.front, member.estimator))
        try:
            _, X, *y = self._scene(estimator, train, train)
            estimator.fit(X, *y, **self._params_at(self.fit_params, train))
        except Exception as error:
            self._note_failure(found, error)
        found.fit_time = perf_counter() - started
        if found.error is None:
            self._score(found, lambda: estimator, split, [None, None])
        return found

    def _note_failure(self, record: FoldResult, error: Exception) -> None:
        if self.judge.error_score == "raise":
            raise error
        record.error = "".join(format_exception(error))

    def _score(
        self,
        record: FoldResult,
        fitted: Callable[[], Any],
        split: Split,
        trials: Sequence[Any],
    ) -> None:
        """`split` and `trials` each have the training rows, and then the held-out ones."""

        def on(side: int) -> Any:
            rows, params = split[side], self._params_at(self.score_params, split[side])
            return self.judge.score(
                lambda: self._scene(fitted(), rows, split[0]), params, trials[side]
            )

        started = perf_counter()
        record.test = on(1)
        record.score_time = perf_counter() - started
        if self.scores_training_rows:
            record.train = on(0)

    def _scene(self, estimator: Any, rows: Array, train: Array) -> Scene:
        X = _take(self.X, rows)
        if get_tags(estimator).input_tags.pairwise:
            X = (X if sparse.issparse(X) else np.asarray(X))[:, train]
        return (estimator, X) if self.y is None else (estimator, X, _take(self.y, rows))

    def _params_at(self, params: dict[str, Any], rows: Array) -> dict[str, Any]:
        """Those with an entry for each row are cut down."""
        count = self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)
        return {
            name: _take(value, rows) if np.shape(value)[:1] == (count,) else value
            for name, value in params.items()
        }


def _jobs(group: Group, splits: Splits) -> Iterator[Job]:
    if group.front is None:
        yield Job(group, splits)
    else:
        yield from (Job(group, {number: split}) for number, split in splits.items())


def _paths(group: Group) -> list[Group]:
    valid = [member for member in group.members if member.settings is not None]
    paths = paths_of([member.settings for member in valid])
    invalid = [[member] for member in group.members if member.settings is None]
    parts = [[valid[candidate.number] for candidate in path] for path in paths]
    return [Group(None, members) for members in parts + invalid]


def _run_remotely(
    evaluation: Evaluation, X: Any, job: Job
) -> tuple[list[FoldResult], dict[str, None]]:
    evaluation = replace(evaluation, X=X)
    if job.group.front is None:
        evaluation.data = evaluation.dataset(X)
    with Search(job.group.members[0].estimator.n_jobs) as search:
        return evaluation._run(job, search), evaluation.judge.complaints


def _fitted(member: Member, trial: Trial, data: Dataset) -> Any:
    estimator, fit = copy(member.estimator), trial.fit
    is_given = getattr(estimator, "kernel", None) == "precomputed"
    model = replace(fit.model, feature_names=None if is_given else feature_names_of(data.table))
    estimator._take_fit(replace(fit, model=model, warning=None), trial.fold.train.y)
    return estimator


def _take(values: Any, rows: Array) -> Any:
    if isinstance(values, (list, tuple)):
        return [values[row] for row in rows]
    if hasattr(values, "take") and not isinstance(values, np.ndarray):  # pandas or Arrow
        return values.take(rows)
    return None if values is None else values[rows]


def _stack(parts: list[Any]) -> Any:
    arrays = [as_matrix(part, compact=True).source for part in parts]
    if any(map(sparse.issparse, arrays)):
        return sparse.vstack([sparse.csr_array(array) for array in arrays], "csr")
    return np.vstack(arrays)
