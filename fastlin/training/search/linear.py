"""Solves a path of linear models. Each C starts from the one before it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from fastlin.data.examples import Examples
from fastlin.solvers.linear.path import PathSolver, shares_curvature
from fastlin.solvers.tuning import search as tuning
from fastlin.training.fit import Fit, shortfall
from fastlin.training.layout import Layout
from fastlin.training.linear import GAP, train_linear
from fastlin.training.linear_regression import train_regression
from fastlin.training.linear_settings import RegressionSettings, with_named_columns
from fastlin.training.multilabel import train_multilabel
from fastlin.training.search.dataset import Fold
from fastlin.training.search.plan import Means, Path, Task, is_cut_short
from fastlin.training.search.trials import FittedTrial, Trial


def plan(paths: Sequence[Path], folds: Sequence[Fold]) -> Iterator[Task]:
    """Large folds take turns, to lend each other curvature, and tiny ones form a compiled batch.
    Others run side by side."""
    for path in paths:
        settings = path[0].settings
        if folds[0].train.whole.multilabel:  # its labels keep the threads busy
            yield from (Task(path, [fold], _refit, needs_all_threads=True) for fold in folds)
        elif isinstance(settings, RegressionSettings):
            yield from (Task(path, [fold], _refit) for fold in folds)
        elif _go_together(settings, folds[0]) and not is_cut_short(settings):
            yield Task(path, folds, _classify, needs_all_threads=True)
        else:
            yield from (Task(path, [fold], _classify) for fold in folds)


def fit_alone(settings: Any, fold: Fold) -> Fit[Any]:
    return _train(settings, fold, None)


def _train(settings: Any, fold: Fold, start: Any) -> Fit[Any]:
    train = fold.train
    trainer: Any = train_regression if isinstance(settings, RegressionSettings) else train_linear
    trainer = train_multilabel if train.whole.multilabel else trainer
    settings = with_named_columns(settings, train.whole.table)
    return trainer(train.X, train.y, settings, train.sample_weight, start, **train.offset)


def _lay_out(settings: Any, fold: Fold, threads: int) -> tuple[Layout, Examples]:
    train, settings = fold.train, with_named_columns(settings, fold.train.whole.table)
    X, labels = train.X, train.labels(settings.class_weight)
    layout = Layout(labels.classes, settings, X.rows)
    layout.require_memory(X.rows, X.columns)
    return layout, layout.examples(X, labels.codes, labels.sample_weight, threads, **train.offset)


def _go_together(settings: Any, fold: Fold) -> bool:
    if fold.train.X.entries < tuning.LEAST_THREADED_ENTRIES and settings.budget.max_time is None:
        return True
    try:
        layout, data = _lay_out(settings, fold, 1)
    except ValueError:
        return False
    return shares_curvature(layout.problem(data, settings.C, settings.l1_ratio))


def _classify(task: Task, means: Means) -> Iterator[Trial]:
    first = task.path[0].settings
    if first.gradient_descent:
        return
    laid_out = []
    for fold in task.folds:
        with suppress(ValueError):  # such as a fold of one class, which need not hold up the others
            laid_out.append((fold, *_lay_out(first, fold, means.threads)))
    tol, budget = first.tolerance, first.budget
    solver = PathSolver(tol)
    new_monitor = partial(means.monitor.for_fit, budget.max_iter, budget.max_time)
    for candidate in task.path:
        settings = candidate.settings
        started = perf_counter()
        if settings.C == float("inf"):  # the hinge becomes another loss
            laid_out = [(fold, *_lay_out(settings, fold, means.threads)) for fold, *_ in laid_out]
        problems = [lay.problem(data, settings.C, settings.l1_ratio) for _, lay, data in laid_out]
        solved = solver.solve(problems, new_monitor)
        for (fold, layout, data), (theta, outcome, monitor) in zip(laid_out, solved, strict=True):
            warning = shortfall(outcome, tol, GAP)
            model = layout.model(theta)
            model.needs_offset = data.has_offsets
            fit = Fit.of(model, outcome, monitor.history, warning, layout.classes.weights)
            yield FittedTrial.of(candidate, fold, perf_counter() - started, fit)
            started = perf_counter()


def _refit(task: Task, means: Means) -> Iterator[Trial]:
    """Whole fits, each of which starts from the last one's model."""
    (fold,), start = task.folds, None
    for candidate in task.path:
        started, budget = perf_counter(), candidate.settings.budget
        elapsed, allowed = means.monitor.for_fit(None, budget.max_time).clock()
        budget = replace(budget, max_time=max(allowed - elapsed, 0), verbose=False)
        fit = _train(replace(candidate.settings, budget=budget), fold, start)
        start = fit.model
        yield FittedTrial.of(candidate, fold, perf_counter() - started, fit)
