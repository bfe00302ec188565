"""Trains a linear model."""

from typing import Any

from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix, as_matrix, is_dask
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
    threads = thread_count(settings.budget.n_jobs)
    return train_on(*lay_out(matrix, y, settings, threads, sample_weight), X, start)


def lay_out(
    X: Matrix, y: Any, settings: LinearSettings, threads: int, sample_weight: Any = None
) -> tuple[Layout, Examples]:
    """Checks the labels and weights of rows in memory, and puts them as solvers want them."""
    labels = read_labels(y, X.rows, sample_weight, settings.class_weight)
    layout = Layout(labels.classes, settings, X.rows)
    layout.require_memory(X.rows, X.columns)
    return layout, layout.examples(X, labels.codes, labels.sample_weight, threads)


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
