"""Cross-validates a linear model along a path of C. A fold is all of X with some weights zero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.matrices import Array, as_matrix
from fastlin.models.linear import LinearModel
from fastlin.solvers.linear.path import PathSolver
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.choice import Choice, mean_coefficients
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.labels import Labels, class_totals, read_labels, weigh_classes
from fastlin.training.layout import Layout
from fastlin.training.linear import GAP, train_on
from fastlin.training.linear_settings import LinearSettings

Split = tuple[Array, Array]


@dataclass(frozen=True)
class Paths:
    """Results run over folds × L1 ratios × values of C. A fold of one class has NaN."""

    coefficients: Array  # then over lines of coefficients × (features and intercept)
    iterations: Array
    present: Array  # folds × classes: which had weight in the training rows
    outcome: Outcome  # of all the fits together

    @property
    def fitted(self) -> Array:
        """The folds that had models."""
        return np.flatnonzero(self.present.any(axis=1))


class CrossValidation:
    def __init__(self, X: Any, y: Any, settings: LinearSettings, sample_weight: Any) -> None:
        self.started = perf_counter()
        self.settings = settings
        with thread_limit(settings.budget.n_jobs):
            self.X = as_matrix(X, compact=True)
        self.labels = read_labels(y, self.X.rows, sample_weight, settings.class_weight)
        self.y = self.labels.classes.names[self.labels.codes]
        self.layout = Layout(self.labels.classes, settings, self.X.rows)
        self.layout.require_memory(self.X.rows, self.X.columns)
        self.threads = thread_count(settings.budget.n_jobs)

    def paths(self, splits: Sequence[Split], Cs: Array, l1_ratios: Array) -> Paths:
        """Each fit starts from its neighbours, and the folds at one C share their curvature."""
        settings, X = self.settings, self.X
        shape = len(splits), len(l1_ratios), len(Cs)
        require_memory(8.0 * np.prod(shape) * self.layout.lines * X.columns, "coefs_paths_")
        coefficients = np.full((*shape, self.layout.lines, X.columns + 1), np.nan)
        iterations = np.zeros(shape, np.int32)
        layouts = self._fold_layouts(splits)
        present = np.zeros((len(splits), len(self.layout.present)), bool)
        present[list(layouts)] = [layout.present for layout in layouts.values()]

        def solve_all(monitor: Monitor) -> list[Outcome]:
            outcomes = []
            for ratio, l1_ratio in enumerate(l1_ratios):
                solver = PathSolver(settings.tolerance)
                for place in np.argsort(Cs):
                    for turn, (fold, layout) in enumerate(layouts.items()):
                        weights = self._training_labels(splits[fold][0]).sample_weight
                        data = layout.examples(X, self.labels.codes, weights, self.threads)
                        problem = layout.problem(data, Cs[place], l1_ratio)
                        theta, outcome = solver.solve(turn, problem, monitor.branch())
                        model = layout.model(theta)
                        coefficients[fold, ratio, place, :, :-1] = model.coef
                        coefficients[fold, ratio, place, :, -1] = model.intercept
                        iterations[fold, ratio, place] = outcome.iterations
                        outcomes.append(outcome)
            return outcomes

        outcomes, _ = run(settings.budget, X.entries * self.layout.outputs, solve_all)
        return Paths(coefficients, iterations, present, Outcome.total(outcomes))

    def final_fit(
        self, paths: Paths, choice: Choice, C: float, l1_ratio: float, refit: bool
    ) -> Fit:
        """On all rows; or without `refit`, the mean of the folds' chosen models."""
        chosen = paths.coefficients[choice.folds, choice.ratios, choice.places]
        mean = self.model(mean_coefficients(chosen, paths.present[choice.folds]))
        # With no iterations, a fit only reports where the mean model stands.
        budget = self.settings.budget if refit else replace(self.settings.budget, max_iter=0)
        if budget.max_time is not None:
            left = budget.max_time - (perf_counter() - self.started)
            budget = replace(budget, max_time=max(left, 0))
        layout = self._layout(
            self.labels, replace(self.settings, C=C, l1_ratio=l1_ratio, budget=budget)
        )
        data = layout.examples(self.X, self.labels.codes, self.labels.sample_weight, self.threads)
        fit = train_on(layout, data, None, mean)
        tol, gap = self.settings.tolerance, max(fit.gap, paths.outcome.gap)
        warning = shortfall(paths.outcome, tol, GAP) or (fit.warning if refit else None)
        return replace(fit, gap=gap, converged=gap <= tol, warning=warning)

    def model(self, coefficients: Array) -> LinearModel:
        link = "softmax" if len(coefficients) > 1 else "logistic"
        coef, intercept = coefficients[:, :-1], coefficients[:, -1].copy()
        return LinearModel(self.labels.classes.names, coef, intercept, link, n_jobs=self.threads)

    def log_likelihoods(self, coefficients: Array, rows: Array, weights: Array | None) -> Array:
        """The weighted mean over the rows, for each of a stack of models."""
        weights = np.ones(len(rows)) if weights is None else np.asarray(weights)[rows]
        totals = np.zeros(len(coefficients))
        step = int(1e6 / (self.X.entries / self.X.rows + 1)) + 1  # rows copied at a time
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            X, own = self.X.source[some], (np.arange(len(some)), self.labels.codes[some])
            for place, lines in enumerate(coefficients):
                # The floor is scikit-learn's, and keeps a class that a fold lacks from deciding.
                log_p = np.maximum(self.model(lines).predict_log_proba(X)[own], np.log(2.0**-52))
                totals[place] += (weights[start : start + step] * log_p).sum()
        return totals / weights.sum()

    def _fold_layouts(self, splits: Sequence[Split]) -> dict[int, Layout]:
        """By fold, for those that train on two classes or more."""
        layouts = {}
        for fold, (train, _) in enumerate(splits):
            labels = self._training_labels(train)
            totals = class_totals(labels.codes, labels.sample_weight, len(self.layout.present))
            if np.count_nonzero(totals[self.layout.present]) > 1:
                layouts[fold] = self._layout(labels, self.settings)
        if not layouts:
            raise ValueError("No fold has 2 classes of positive weight in its training rows.")
        return layouts

    def _training_labels(self, train: Array) -> Labels:
        weights = np.bincount(train, minlength=self.X.rows).astype(float)
        if self.labels.sample_weight is not None:
            weights *= self.labels.sample_weight
        return replace(self.labels, sample_weight=weights)

    def _layout(self, labels: Labels, settings: LinearSettings) -> Layout:
        names = labels.classes.names
        totals = class_totals(labels.codes, labels.sample_weight, len(names))
        return Layout(weigh_classes(names, totals, settings.class_weight), settings, self.X.rows)
