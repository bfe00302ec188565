"""Trains a linear model."""

from typing import Any

from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.matrices import Array, as_matrix, is_dask
from fastlin.data.rows import Rows
from fastlin.models.linear import LinearModel
from fastlin.solvers.linear import choose, gradient_descent
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.labels import read_labels
from fastlin.training.layout import Layout
from fastlin.training.linear_settings import LinearSettings

GAP = "the relative gap to the optimum"


def train_linear(
    X: Any,
    y: Any,
    settings: LinearSettings,
    sample_weight: Any = None,
    start: LinearModel | None = None,
) -> Fit[LinearModel]:
    if is_dask(X):
        from fastlin.training.distributed import spread_examples

        layout, data = spread_examples(X, y, settings, sample_weight)
        return train_on(layout, data, X, start)
    with thread_limit(settings.budget.n_jobs):
        matrix = as_matrix(X, compact=True)
    labels = read_labels(y, matrix.rows, sample_weight, settings.class_weight)
    layout = Layout(labels.classes, settings, matrix.rows)
    layout.require_memory(matrix.rows, matrix.columns)
    threads = thread_count(settings.budget.n_jobs)
    return train_on(
        layout, layout.examples(matrix, labels.codes, labels.sample_weight, threads), X, start
    )


def train_on(layout: Layout, data: Rows, X: Any, start: LinearModel | None) -> Fit[LinearModel]:
    settings = layout.settings
    problem = layout.problem(data, settings.C, settings.l1_ratio)
    first = None if start is None else layout.theta(start, data.shape.columns)
    tol = settings.tolerance

    def solve(monitor: Monitor) -> tuple[Array, Outcome, str | None]:
        if settings.gradient_descent:
            return gradient_descent.solve(problem, first, settings.learning_rate, tol, monitor)
        return *choose.solve(problem, first, tol, monitor), None

    (theta, outcome, warning), history = run(
        settings.budget, data.shape.entries * data.outputs, solve, on_dask=is_dask(X)
    )
    model = layout.model(theta, X)
    warning = warning or shortfall(outcome, tol, GAP, model.feature_names)
    return Fit.of(model, outcome, history, warning, layout.classes.weights)
