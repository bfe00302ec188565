"""Trains a linear support vector regression."""

from typing import Any

import numpy as np

from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.models.base import feature_names_of
from fastlin.models.linear import LinearRegressionModel
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.tube import Tube
from fastlin.solvers.linear import choose
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.labels import as_targets, as_weights, require_some_weight
from fastlin.training.layout import starting_lines
from fastlin.training.linear import GAP
from fastlin.training.linear_settings import (
    HINGE_OF,
    RegressionSettings,
    penalty_of,
    with_named_columns,
)


def train_regression(
    X: Any,
    y: Any,
    settings: RegressionSettings,
    sample_weight: Any = None,
    start: LinearRegressionModel | None = None,
) -> Fit[LinearRegressionModel]:
    with thread_limit(settings.budget.n_jobs):
        matrix = as_matrix(X, compact=True)
    targets, weights = as_targets(y, matrix.rows), as_weights(sample_weight, matrix.rows)
    fit = train_regression_on(matrix, targets, weights, with_named_columns(settings, X), start)
    fit.model.feature_names = feature_names_of(X)
    return fit


def train_regression_on(
    X: Matrix,
    targets: Array,
    weights: Array | None,
    settings: RegressionSettings,
    start: LinearRegressionModel | None = None,
) -> Fit[LinearRegressionModel]:
    """As `train_regression`, on input that has been checked."""
    require_some_weight(weights)
    budget, tol, n = settings.budget, settings.tolerance, X.columns
    tube = Tube.of(
        X, targets, weights, float(settings.epsilon), float(settings.C),
        LOSSES[HINGE_OF[settings.loss]], penalty_of(settings, n, 1.0),
        thread_count(budget.n_jobs), budget.seed,
    )  # fmt: skip
    problem = tube.problem
    first = None
    if start is not None:
        first = tube.standardised(starting_lines(start, 1, n)[:, : n + problem.intercept])

    def solve(monitor: Monitor) -> tuple[Array, Outcome]:
        if not tube.is_flat:
            return choose.solve(problem, first, tol, monitor)
        problem.data.check_values()
        monitor.conclude(0.0, 0.0)
        return np.zeros(problem.theta_shape), Outcome(0.0, 0.0, 0)

    (theta, outcome), history = run(budget, 2 * X.entries, solve)
    line = tube.raw(theta)[0]
    model = LinearRegressionModel(line[:n].copy(), np.array([line[n:].sum()]))
    return Fit.of(model, outcome, history, shortfall(outcome, tol, GAP), np.empty(0))
