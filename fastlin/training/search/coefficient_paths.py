"""A search over C and the L1 ratio that keeps every fold's coefficients, and then a final fit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.matrices import Array, is_dask, is_sparse
from fastlin.models.base import LEFT_OUT, feature_names_of
from fastlin.models.linear import LinearModel
from fastlin.models.multilabel import MultilabelModel
from fastlin.training.fit import Fit
from fastlin.training.folds import Split
from fastlin.training.labels import class_totals, is_multilabel, read_labels
from fastlin.training.layout import Layout
from fastlin.training.linear import train_on
from fastlin.training.linear_settings import LinearSettings, with_named_columns
from fastlin.training.measures import Measure
from fastlin.training.multilabel import train_multilabel
from fastlin.training.search.choice import Choice, mean_coefficients
from fastlin.training.search.dataset import Dataset
from fastlin.training.search.runner import Search
from fastlin.training.search.trials import Failure, Trial


@dataclass
class Paths:
    """Results run over folds × L1 ratios × values of C. A fold of one class has NaN."""

    coefficients: Array  # then over lines of coefficients × (features and intercept)
    scores: Array
    iterations: Array
    present: Array  # folds × classes: which had weight in the training rows
    gap: float = 0.0  # the largest of any fit,
    warning: str | None = None  # and what that fit said


class CrossValidation(ABC):
    """`for_data` gives the kind that suits y."""

    lines: int  # of a model's coefficients

    def __init__(self, data: Dataset, settings: LinearSettings) -> None:
        self.started = perf_counter()
        self.data = data
        self.settings = with_named_columns(settings, data.table)

    @staticmethod
    def for_data(
        X: Any, y: Any, settings: LinearSettings, sample_weight: Any, offset: Any
    ) -> "CrossValidation":
        multilabel = y is not None and not is_dask(y) and is_multilabel(y)
        with thread_limit(settings.budget.n_jobs):
            data = Dataset(X, y, [], sample_weight, offset, multilabel)
        return (OfLabels if multilabel else OfClasses)(data, settings)

    def paths(
        self,
        splits: Sequence[Split],
        Cs: Array,
        l1_ratios: Array,
        measure: Measure | None,
        weights: Array | None,
    ) -> Paths:
        """Scored by `measure`, if there is one, with these `weights` for the rows."""
        columns, lines, budget = self.data.X.columns, self.lines, self.settings.budget
        shape = len(splits), len(l1_ratios), len(Cs)
        require_memory(8.0 * np.prod(shape) * lines * columns, "coefs_paths_")
        coefficients = np.full((*shape, lines, columns + 1), np.nan)
        present = np.array([self._present(train) for train, _ in splits])
        paths = Paths(coefficients, np.full(shape, np.nan), np.zeros(shape, np.int32), present)
        usable = np.flatnonzero(present.any(axis=1))
        if not len(usable):
            raise ValueError("No fold has 2 classes of positive weight in its training rows.")
        self.data.splits = [splits[fold] for fold in usable.tolist()]

        def record(trial: Trial | Failure) -> None:
            if isinstance(trial, Failure):
                raise trial.error
            fit, test = trial.fit, trial.fold.test
            place = usable[trial.fold.number], *divmod(trial.candidate.number, len(Cs))
            coefficients[place] = np.column_stack([fit.model.coef, fit.model.intercept])
            paths.iterations[place] = fit.n_iter
            if measure is not None:
                paths.scores[place] = measure(trial, test, test.of(weights))
            if fit.gap > paths.gap:
                paths.gap, paths.warning = fit.gap, fit.warning

        each = replace(self.settings, budget=replace(budget, max_time=None))
        grid = [replace(each, C=C, l1_ratio=r) for r in l1_ratios.tolist() for C in Cs.tolist()]
        fits = len(grid) * len(usable)
        with Search(budget.n_jobs, budget.verbose, fits, self._time_left()) as search:
            search.run(self.data, grid, record)
        return paths

    def final_fit(
        self, paths: Paths, choice: Choice, C: float, l1_ratio: float, refit: bool
    ) -> Fit:
        """On all rows; or without `refit`, the mean of the folds' chosen models."""
        chosen = paths.coefficients[choice.folds, choice.ratios, choice.places]
        mean = self.model(self._mean(chosen, paths.present[choice.folds]))
        budget = replace(self.settings.budget, max_time=self._time_left(), verbose=False)
        if not refit:  # with no iterations, a fit only reports where the mean model stands
            budget = replace(budget, max_iter=0)
        settings = replace(self.settings, C=C, l1_ratio=l1_ratio, budget=budget)
        fit = self._train(settings, mean)
        gap, warning = max(fit.gap, paths.gap), paths.warning or (fit.warning if refit else None)
        return replace(fit, gap=gap, converged=gap <= settings.tolerance, warning=warning)

    @abstractmethod
    def model(self, coefficients: Array) -> LinearModel:
        """From lines × (features and intercept)."""

    @abstractmethod
    def _present(self, train: Array) -> Array:
        """What these rows can be fitted to; nothing, if they give no model."""

    @abstractmethod
    def _mean(self, coefficients: Array, present: Array) -> Array:
        """Over the folds."""

    @abstractmethod
    def _train(self, settings: LinearSettings, start: LinearModel) -> Fit:
        """On all rows."""

    def _time_left(self) -> float | None:
        allowed = self.settings.budget.max_time
        return None if allowed is None else max(allowed - (perf_counter() - self.started), 0)


class OfClasses(CrossValidation):
    def __init__(self, data: Dataset, settings: LinearSettings) -> None:
        super().__init__(data, settings)
        rows = data.X.rows
        self.labels = read_labels(data.y, rows, data.sample_weight, settings.class_weight)
        data.y, data.keeps_classes = self.labels.classes.names[self.labels.codes], True
        layout = Layout(self.labels.classes, self.settings, rows)
        layout.require_memory(rows, data.X.columns)
        self.lines = layout.lines

    def model(self, coefficients: Array) -> LinearModel:
        link = "softmax" if len(coefficients) > 1 else "logistic"
        coef, intercept = coefficients[:, :-1], coefficients[:, -1].copy()
        classes, n_jobs = self.labels.classes.names, self.settings.budget.n_jobs
        return LinearModel(classes, coef, intercept, link, n_jobs=n_jobs)

    def _present(self, train: Array) -> Array:
        labels, weighted = self.labels, self.labels.classes.present
        weights = None if labels.sample_weight is None else labels.sample_weight[train]
        present = weighted & (class_totals(labels.codes[train], weights, len(weighted)) > 0)
        return present & (np.count_nonzero(present) > 1)

    def _mean(self, coefficients: Array, present: Array) -> Array:
        return mean_coefficients(coefficients, present)

    def _train(self, settings: LinearSettings, start: LinearModel) -> Fit:
        data, labels, threads = self.data, self.labels, thread_count(settings.budget.n_jobs)
        layout = Layout(labels.classes, settings, data.X.rows)
        rows = layout.examples(data.X, labels.codes, labels.sample_weight, threads, data.offset)
        return train_on(layout, rows, data.table, start)


class OfLabels(CrossValidation):
    """All labels get the same C."""

    def __init__(self, data: Dataset, settings: LinearSettings) -> None:
        super().__init__(data, settings)
        self.marks: Any = data.y
        self.lines = self.marks.shape[1]

    def model(self, coefficients: Array) -> LinearModel:
        coef, intercept = coefficients[:, :-1], coefficients[:, -1].copy()
        n_jobs, labels = self.settings.budget.n_jobs, np.arange(self.lines)
        return MultilabelModel(
            labels, coef, intercept, "logistic", n_jobs=n_jobs, sparse_labels=is_sparse(self.marks)
        )

    def _present(self, train: Array) -> Array:
        weights = self.data.sample_weight
        return np.full(self.lines, len(train) > 0 and (weights is None or weights[train].any()))

    def _mean(self, coefficients: Array, present: Array) -> Array:
        """For each label, over the folds in which it varies."""
        varies = np.abs(coefficients[..., -1:]) < abs(LEFT_OUT)
        return (coefficients * varies).sum(axis=0) / np.maximum(varies.sum(axis=0), 1)

    def _train(self, settings: LinearSettings, start: LinearModel) -> Fit:
        data = self.data
        fit = train_multilabel(data.X, self.marks, settings, data.sample_weight, start, data.offset)
        fit.model.feature_names = feature_names_of(data.table)
        return fit
