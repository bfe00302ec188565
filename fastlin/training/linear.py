"""Trains a linear model."""

from functools import partial
from typing import Any

from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix, as_matrix, is_dask
from fastlin.data.rows import Rows
from fastlin.models.linear import LinearModel
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import choose, gradient_descent
from fastlin.solvers.linear.small import is_small
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.fit import SMALL_JOB, Fit, run, shortfall
from fastlin.training.labels import read_labels
from fastlin.training.layout import Layout
from fastlin.training.linear_settings import LinearSettings, with_named_columns

GAP = "the relative gap to the optimum"


def train_linear(
    X: Any,
    y: Any,
    settings: LinearSettings,
    sample_weight: Any = None,
    start: LinearModel | None = None,
    offset: Any = None,
) -> Fit[LinearModel]:
    return train_on(*read_examples(X, y, settings, sample_weight, offset), X, start)


def read_examples(
    X: Any, y: Any, settings: LinearSettings, sample_weight: Any, offset: Any
) -> tuple[Layout, Rows]:
    """From what users pass, in memory or on Dask."""
    if settings.penalty_weights is not None or settings.bounds is not None:
        settings = with_named_columns(settings, X)
    if is_dask(X):
        from fastlin.training.distributed import spread_examples

        return spread_examples(X, y, settings, sample_weight, offset)
    with thread_limit(settings.budget.n_jobs):
        matrix = as_matrix(X, compact=True)
    return lay_out(matrix, y, settings, thread_count(settings.budget.n_jobs), sample_weight, offset)


def lay_out(
    X: Matrix,
    y: Any,
    settings: LinearSettings,
    threads: int,
    sample_weight: Any = None,
    offset: Any = None,
) -> tuple[Layout, Examples]:
    """Checks the labels and weights of rows in memory, and puts them as solvers want them."""
    labels = read_labels(y, X.rows, sample_weight, settings.class_weight)
    layout = Layout(labels.classes, settings, X.rows)
    layout.require_memory(X.rows, X.columns)
    return layout, layout.examples(X, labels.codes, labels.sample_weight, threads, offset)


def train_on(layout: Layout, data: Rows, X: Any, start: LinearModel | None) -> Fit[LinearModel]:
    settings = layout.settings
    problem = layout.problem(data, settings.C, settings.l1_ratio)
    first = None if start is None else layout.theta(start, data.shape.columns)
    solve = partial(_solve, problem, settings, first)
    work = data.shape.entries * data.outputs
    if work > SMALL_JOB and is_small(problem):  # which calls no BLAS
        work = 0
    (theta, outcome, warning), history = run(settings.budget, work, solve, on_dask=is_dask(X))
    model = layout.model(theta, X)
    model.needs_offset = data.has_offsets
    if warning is None and outcome.stop is not None:
        warning = shortfall(outcome, settings.tolerance, GAP, model.feature_names)
    return Fit.of(model, outcome, history, warning, layout.classes.weights)


def _solve(
    problem: Problem, settings: LinearSettings, start: Array | None, monitor: Monitor
) -> tuple[Array, Outcome, str | None]:
    """θ, how far it has come, and any warning about the learning rate."""
    tol = settings.tolerance
    if settings.gradient_descent:
        return gradient_descent.solve(problem, start, settings.learning_rate, tol, monitor)
    return *choose.solve(problem, start, tol, monitor), None
