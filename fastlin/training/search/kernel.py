"""Solves a path of kernel models on one fold, whose rows are those of its dual problems."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.path import SmoPath, follow_small_pairs
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.tuning import search as tuning
from fastlin.training.fit import Fit, shortfall
from fastlin.training.kernel import (
    VIOLATION,
    fit_of_function,
    fit_of_pairs,
    kernel_matrix,
    read_features,
    train_kernel,
)
from fastlin.training.kernel_function import OneFunction
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.labels import Labels, as_targets
from fastlin.training.one_vs_one import OneVsOne
from fastlin.training.search.dataset import Fold
from fastlin.training.search.distances import Distances, repay_sharing
from fastlin.training.search.kernel_scores import (
    FunctionScores,
    FunctionTrial,
    PairScores,
    PairsTrial,
)
from fastlin.training.search.plan import Means, Path, Task
from fastlin.training.search.trials import FittedTrial, Trial

SOLVED = int(loops.Progress.SOLVED)


def plan(paths: Sequence[Path], folds: Sequence[Fold]) -> Iterator[Task]:
    """The largest gamma goes first, as it tends to take longest."""
    distances = None
    radial = [path[0].settings for path in paths if path[0].settings.kernel == "rbf"]
    if radial:
        threads = thread_count()
        with suppress(ValueError):  # each fit will report it
            kernels = kernel_matrix(folds[0].train.whole.X, replace(radial[0], gamma=0), threads)
            if repay_sharing(kernels, len(radial) * len(folds), radial[0].cache_bytes(threads)):
                distances = Distances(kernels, threads)
    for path in sorted(paths, key=_gamma, reverse=True):
        yield from (Task(path, [fold], partial(_solve, distances)) for fold in folds)


def fit_alone(settings: KernelSettings, fold: Fold) -> Fit[Any]:
    train = fold.train
    if train.offset:
        raise ValueError("Kernel models take no offset.")
    is_given = settings.kernel == "precomputed" and train.X.columns == train.whole.X.rows
    X = train.X.copy(train.rows if is_given else None)
    return train_kernel(X, train.y, settings, train.sample_weight)


def _gamma(path: Path) -> float:
    gamma = path[0].settings.gamma
    return inf if isinstance(gamma, str) else gamma


def _solve(distances: Distances | None, task: Task, means: Means) -> Iterator[Trial]:
    settings, (fold,) = task.path[0].settings, task.folds
    # Calibration has folds of its own, which depend on the order of the rows.
    if settings.probability or fold.train.offset or not fold.train.counts.any():
        return
    solver = PathOnFold(settings, fold, means, distances)
    if settings.task == "classification":
        yield from solver.classifiers(task.path)
    else:
        yield from solver.functions(task.path)


class PathOnFold:
    """`kernels` are the model's, and `values` the same for the solvers, perhaps precomputed."""

    def __init__(
        self, settings: KernelSettings, fold: Fold, means: Means, distances: Distances | None
    ) -> None:
        self.settings, self.fold, self.threads = settings, fold, means.threads
        self._monitor, self._lap_start = means.monitor, perf_counter()
        self.cache_bytes = settings.cache_bytes(means.threads * means.workers) / means.workers
        self.features = X = fold.train.whole.X
        if settings.kernel == "precomputed":
            X = read_features(X.source, settings)[1]
        self.kernels = self.values = kernel_matrix(X, settings, self.threads, fold.train.counts)
        if distances is not None and settings.kernel == "rbf":
            self.values = distances.in_place_of(self.kernels)

    def classifiers(self, path: Path) -> Iterator[Trial]:
        train = self.fold.train
        own = train.labels(self.settings.class_weight)
        if not own.classes.present.all():
            return
        codes = np.zeros(train.whole.X.rows, np.int32)
        codes[train.rows] = own.codes
        labels, k = Labels(own.classes, codes, train.counts), len(own.classes.names)
        step = max(1, int(tuning.PATH_BYTES / (8 * k * len(codes))))
        for first in range(0, len(path), step):
            yield from self._classifiers(path[first : first + step], labels)

    def _classifiers(self, path: Path, labels: Labels) -> Iterator[Trial]:
        settings = self.settings
        problems = [OneVsOne(self.values, labels, self._own(one), self.threads) for one in path]
        outcomes = self._solve_pairs(problems)
        seconds = self._lap() / len(path)
        scores = PairScores(self.values, problems, labels, self.threads)
        for place, (one, solved, outcome) in enumerate(zip(path, problems, outcomes, strict=True)):
            fit = partial(self._fit_of_pairs, solved, labels, outcome)
            if settings.kernel == "linear" or solved.without_margin:  # w is quicker, and exact
                yield FittedTrial.of(one, self.fold, seconds, fit())
            else:
                warning = shortfall(outcome, settings.tol, VIOLATION)
                yield PairsTrial(one, self.fold, seconds, outcome.gap, warning, fit, scores, place)
        self._lap()

    def _solve_pairs(self, problems: list[OneVsOne]) -> list[Outcome]:
        """Small pairs go first, then the others; what has no path is solved on its own."""
        settings, first = self.settings, problems[0]
        has_path = settings.nu is None and settings.budget.max_time is None
        chained = [one for one in problems if has_path and one.settings.C < inf]
        stops: dict[OneVsOne, Stop] = {}
        if chained:
            Cs, results = [one.settings.C for one in chained], [one.pairs for one in chained]
            follow_small_pairs(first.batch, results, Cs, settings.tol, self._budget())
        if chained and settings.kernel != "linear":
            for pair in np.flatnonzero(results[-1].progress != SOLVED).tolist():
                left = [one for one in chained if one.pairs.progress[pair] != SOLVED]
                stops |= self._follow_pair(pair, left)
        outcomes = []
        for one in problems:
            objective, gap, iterations, least, _ = one.pairs.totals()
            reached = Outcome(objective, gap, iterations, stops.get(one))
            outcomes.append(reached if least == SOLVED else one.solve(self._budget()))
        return outcomes

    def _follow_pair(self, pair: int, problems: list[OneVsOne]) -> dict[OneVsOne, Stop]:
        """Returns why some fell short."""
        rows, signs, beta = problems[0].pairs.pose(pair)
        weights, stops = problems[0].weights[rows], {}
        first = CSvc.of(rows, signs, problems[0].settings.C * weights)
        path = SmoPath(self.values, first, beta, self.cache_bytes, self.threads)
        for one in problems:
            problem = CSvc.of(rows, signs, one.settings.C * weights)
            ended = path.solve(problem, self.settings.tol, self._budget())
            (bias,), beta = path.point.multipliers(), path.point.beta
            one.pairs.store(pair, beta, bias, ended.objective, ended.gap, ended.iterations)
            if ended.stop:
                stops[one] = ended.stop
        return stops

    def _fit_of_pairs(self, solved: OneVsOne, labels: Labels, outcome: Outcome) -> Fit[Any]:
        solved.kernels, X = self.kernels, self.features.source
        return self._on_fold(fit_of_pairs(solved, labels, X, X, outcome, Monitor().history))

    def functions(self, path: Path) -> Iterator[Trial]:
        """A regression, or a one-class SVM."""
        settings, train, X = self.settings, self.fold.train, self.features.source
        targets = (
            as_targets(train.whole.y, train.whole.X.rows) if settings.task == "regression" else None
        )
        fits, seconds, follower = [], [], None
        for one in path:
            function = OneFunction(self.values, targets, train.counts, self._own(one), self.threads)
            monitor = self._budget()
            if follower is None:
                outcome = function.solve(monitor)
                solver = function.solver
            else:
                outcome = follower.solve(function.problem, function.tol, monitor)
                function.solver = solver
            function.kernels = self.kernels
            fits.append(fit_of_function(function, X, X, outcome, monitor.history))
            seconds.append(self._lap())
            if outcome.stop or settings.kernel == "linear":
                follower = None
            elif follower is None:
                start = function.problem, solver.point.beta
                follower = SmoPath(self.values, *start, self.cache_bytes, self.threads)
                solver.point = follower.point  # where later models are read from
        scores = FunctionScores(self.values, [fit.model for fit in fits], self.threads)
        for place, (one, fit, spent) in enumerate(zip(path, fits, seconds, strict=True)):
            fit = self._on_fold(fit)
            if settings.kernel == "linear" or targets is None:
                yield FittedTrial.of(one, self.fold, spent, fit)
            else:
                yield FunctionTrial(one, self.fold, spent, fit.gap, fit.warning, fit, scores, place)

    def _on_fold(self, fit: Fit[Any]) -> Fit[Any]:
        """As if the model had been given the training rows alone."""
        train, model = self.fold.train, fit.model
        places = np.zeros(train.whole.X.rows, np.int32)
        places[train.rows] = np.arange(len(train.rows))
        width = len(train.rows) if self.settings.kernel == "precomputed" else model.n_features
        return replace(fit, model=replace(model, support=places[model.support], n_features=width))

    def _own(self, candidate: Any) -> KernelSettings:
        """With this thread's share of the cache."""
        return replace(candidate.settings, cache_size=self.cache_bytes / 2**20)

    def _budget(self) -> Monitor:
        return self._monitor.for_fit(self.settings.budget.max_iter, self.settings.budget.max_time)

    def _lap(self) -> float:
        """The seconds since the last call."""
        last, self._lap_start = self._lap_start, perf_counter()
        return self._lap_start - last
