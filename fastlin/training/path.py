"""Cross-validates a linear model along a path of C. A fold is all of X with some weights zero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count
from fastlin.data.matrices import Array, as_matrix
from fastlin.models.linear import LinearModel
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.path import PathSolver
from fastlin.training.fit import run, shortfall
from fastlin.training.labels import Labels, class_totals, read_labels, weigh_classes
from fastlin.training.layout import Layout
from fastlin.training.linear import GAP
from fastlin.training.settings import LinearSettings

Split = tuple[Array, Array]


@dataclass(frozen=True)
class Paths:
    """Arrays over folds × L1 ratios × values of C."""

    coefficients: Array  # then over lines of coefficients × (features and intercept)
    iterations: Array
    warning: str | None


class CrossValidation:
    def __init__(self, X: Any, y: Any, settings: LinearSettings, sample_weight: Any) -> None:
        self.settings, self.X = settings, as_matrix(X, compact=True)
        self.labels = read_labels(y, self.X.rows, sample_weight, settings.class_weight)
        self.layout = Layout(self.labels.classes, settings, self.X.rows)
        self.layout.require_memory(self.X.rows, self.X.columns)
        self.threads = thread_count(settings.budget.n_jobs)

    def paths(self, splits: Sequence[Split], Cs: Array, l1_ratios: Array) -> Paths:
        """Each fit starts from its neighbours, and the folds at one C share their curvature."""
        settings, X = self.settings, self.X
        shape = len(splits), len(l1_ratios), len(Cs)
        require_memory(8.0 * np.prod(shape) * self.layout.lines * X.columns, "coefs_paths_")
        coefficients = np.empty((*shape, self.layout.lines, X.columns + 1))
        iterations = np.zeros(shape, np.int32)
        layouts = [self._layout(self._training_labels(train)) for train, _ in splits]

        def solve_all(monitor: Monitor) -> list[Outcome]:
            outcomes = []
            for ratio, l1_ratio in enumerate(l1_ratios):
                solver = PathSolver(settings.tolerance)
                for place in np.argsort(Cs):
                    for fold, (layout, (train, _)) in enumerate(zip(layouts, splits, strict=True)):
                        layout.settings = replace(settings, C=Cs[place], l1_ratio=l1_ratio)
                        weights = self._training_labels(train).sample_weight
                        data = layout.examples(X, self.labels.codes, weights, self.threads)
                        theta, outcome = solver.solve(fold, layout.problem(data), monitor.branch())
                        model = layout.model(theta)
                        coefficients[fold, ratio, place, :, :-1] = model.coef
                        coefficients[fold, ratio, place, :, -1] = model.intercept
                        iterations[fold, ratio, place] = outcome.iterations
                        outcomes.append(outcome)
            return outcomes

        outcomes, _ = run(settings.budget, X.entries * self.layout.outputs, solve_all)
        return Paths(
            coefficients, iterations, shortfall(Outcome.total(outcomes), settings.tolerance, GAP)
        )

    def model(self, coefficients: Array) -> LinearModel:
        link = "softmax" if len(coefficients) > 1 else "logistic"
        coef, intercept = coefficients[:, :-1], coefficients[:, -1].copy()
        return LinearModel(self.labels.classes.names, coef, intercept, link, n_jobs=self.threads)

    def log_likelihoods(self, coefficients: Array, rows: Array) -> Array:
        """The mean over the rows, for each of a stack of models."""
        weights = self.labels.sample_weight
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        totals, step = (
            np.zeros(len(coefficients)),
            int(1e6 * self.X.rows / (self.X.entries + self.X.rows)) + 1,
        )
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            X, own = self.X.source[some], (np.arange(len(some)), self.labels.codes[some])
            for place, lines in enumerate(coefficients):
                # The floor is scikit-learn's, and keeps a class that a fold lacks from deciding.
                log_p = np.maximum(self.model(lines).predict_log_proba(X)[own], np.log(2.0**-52))
                totals[place] += (weights[start : start + step] * log_p).sum()
        return totals / (weights.sum() or 1)

    def _training_labels(self, train: Array) -> Labels:
        weights = np.bincount(train, minlength=self.X.rows).astype(float)
        if self.labels.sample_weight is not None:
            weights *= self.labels.sample_weight
        return replace(self.labels, sample_weight=weights)

    def _layout(self, labels: Labels) -> Layout:
        names = labels.classes.names
        totals = class_totals(labels.codes, labels.sample_weight, len(names))
        return Layout(
            weigh_classes(names, totals, self.settings.class_weight), self.settings, self.X.rows
        )
