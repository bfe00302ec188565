"""Standard errors, tests and intervals for the coefficients of a logistic model."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from fastlin._native.machine import require_memory
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, is_dask
from fastlin.extras import import_extra
from fastlin.models.linear import LinearModel
from fastlin.objectives.information import Information, gradient_scatter, information
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import choose
from fastlin.solvers.monitor import Monitor
from fastlin.training.collinearity import dependencies
from fastlin.training.fit import run, shortfall
from fastlin.training.layout import Layout
from fastlin.training.linear import GAP, read_examples
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.settings import is_number, require, require_choice

NEAR = 1e-6  # the gap from which Newton's method soon reaches the last digits
CHEAP_STEPS = 8  # with an estimate of the Hessian, which may spare all but one exact one
PROVED = 1e-4  # rounding may stop solvers sooner, but they must show that an optimum exists
# Newton's decrement is the squared distance from the optimum, in standard errors.
EXACT, ACCEPTABLE = 1e-14, 1e-8


class Estimates(NamedTuple):
    """Contrasts × variables, for the columns as they are; NaN for a collinear one."""

    coefficients: Array
    errors: Array
    shortfall: float  # of the model's own objective, relative


def coef_table(
    X: Any,
    y: Any,
    settings: LinearSettings,
    model: LinearModel,
    sample_weight: Any = None,
    offset: Any = None,
    confidence: float = 0.95,
    robust: bool = False,
) -> Any:
    """A pandas DataFrame for the `model` that `train_linear` fitted with these arguments."""
    import_extra("pandas", "tables")
    require(is_number(confidence) and 0 < confidence < 1, "confidence", "in (0, 1)", confidence)
    require_choice("robust", robust, (True, False))
    _refuse_unsupported(settings, model, offset)
    model._check_names(X)
    settings = replace(settings, gradient_descent=False, learning_rate=None)
    layout, data = read_examples(X, y, settings, sample_weight, offset)
    same_classes = np.array_equal(layout.classes.names, model.classes)
    if data.shape.columns != model.n_features or not same_classes:
        raise ValueError("coef_table needs the X and y of the fit: the features or classes differ.")
    problem = layout.problem(data, settings.C, settings.l1_ratio)
    if (bounds := problem.penalty.bounds) is not None:
        _refuse_active_bounds(model, bounds)
        layout, data = read_examples(X, y, replace(settings, bounds=None), sample_weight, offset)
        problem = layout.problem(data, settings.C, settings.l1_ratio)
    size = max(data.outputs - 1, 1) * problem.theta_shape[1]
    require_memory(6 * 8.0 * size**2, f"The exact Hessian of {size:,} coefficients")

    estimates, _ = run(
        replace(settings.budget, max_iter=None, max_time=None),
        data.shape.entries * size,
        lambda monitor: _estimate(layout, problem, model, robust, monitor),
        on_dask=is_dask(X),
    )
    names = model.feature_names
    features = [f"x{j}" for j in range(model.n_features)] if names is None else names.tolist()
    _warn_of_doubts(estimates, features, settings.tolerance)
    labels = ["intercept"] * problem.intercept + features
    return _table(estimates, problem, layout.classes.names[layout.present], labels, confidence)


def _refuse_unsupported(settings: LinearSettings, model: LinearModel, offset: Any) -> None:
    if model.link == "none":
        raise ValueError("coef_table needs a logistic model: an SVM has no likelihood.")
    if model.task == "multilabel":
        raise ValueError("coef_table is not for multilabel models. Fit the label on its own.")
    if settings.l1_ratio and settings.C < np.inf:
        raise ValueError(
            "coef_table does not support an L1 or elastic-net penalty (l1_ratio > 0): the Hessian "
            "says nothing of the error in choosing the features."
        )
    if model.needs_offset and offset is None:
        raise ValueError("The model was fitted with an offset, so coef_table needs it too.")


def _refuse_active_bounds(model: LinearModel, bounds: Array) -> None:
    held = np.flatnonzero((model.coef == bounds[:, None, : model.n_features]).any(axis=(0, 1)))
    if len(held):
        names = held if model.feature_names is None else model.feature_names[held]
        raise ValueError(
            f"coef_table does not support active bounds, and those of {names.tolist()} are. Drop "
            "these columns, or move their part of the score into the offset."
        )


def _estimate(
    layout: Layout, problem: Problem, model: LinearModel, robust: bool, monitor: Monitor
) -> Estimates:
    centring, start = problem.centring, layout.theta(model, model.n_features)
    driver = choose.driver_for(problem, start, monitor)
    given, outcome = driver.value, driver.run(NEAR)
    if outcome.gap > PROVED:  # as when the classes are separable
        raise ValueError(shortfall(outcome, PROVED, GAP, model.feature_names))
    driver.refine(EXACT / driver.value, CHEAP_STEPS)
    theta, kept, covariance = _polish(problem, centring.centred(driver.theta), monitor)
    if robust:
        class_weights = layout.classes.weights[layout.present]
        scatter = _sum_rows(problem, gradient_scatter, sum, theta, class_weights)
        covariance = covariance @ _restricted(scatter, kept) @ covariance

    coefficients = _contrasts(centring.raw(theta))
    lines, errors = len(coefficients), np.full(coefficients.shape, np.nan)
    errors[:, kept] = covariance.diagonal().reshape(lines, -1)
    if problem.free_intercept:  # b = b′ − w·centre
        terms = np.kron(np.eye(lines), np.append(-centring.centre, 1)[kept])
        errors[:, -1] = (terms @ covariance * terms).sum(axis=1)
    errors, coefficients = (
        np.sqrt(np.maximum(errors, 0) / layout.weight_unit),
        np.where(kept, coefficients, np.nan),
    )
    return Estimates(coefficients, errors, 1 - driver.value / given)


def _polish(problem: Problem, theta: Array, monitor: Monitor) -> tuple[Array, Array, Array]:
    """Newton's method from near the optimum, with the collinear variables held at zero.

    Returns θ, which variables are kept, and the inverse Hessian of their contrasts.
    """
    gradient, hessian = _derivatives(problem, theta)
    order = np.roll(np.arange(theta.shape[1]), problem.intercept)  # the intercept has first claim
    dependent, null_lines = dependencies(np.einsum("cicj->ij", hessian)[np.ix_(order, order)])
    theta, kept, last = theta.copy(), np.ones(len(order), bool), np.inf
    if dependent.any():
        theta[:, order] -= theta[:, order[dependent]] @ null_lines  # scores move only by rounding
        kept[order[dependent]] = False
        gradient, hessian = _derivatives(problem, theta)
    while True:
        factor, slope = linalg.cho_factor(_restricted(hessian, kept)), gradient[:, kept].ravel()
        step = linalg.cho_solve(factor, slope)
        theta[-len(gradient) :, kept] -= step.reshape(len(gradient), -1)
        decrement = step @ slope
        if not EXACT < decrement < last / 2:
            break
        monitor.out_of_time()  # raises after Ctrl-C
        (gradient, hessian), last = _derivatives(problem, theta), decrement
    if not decrement < ACCEPTABLE:
        raise ValueError(
            "Rounding errors hide the exact optimum. Drop or combine nearly collinear columns."
        )
    return theta, kept, linalg.cho_solve(factor, np.eye(len(step)))


def _derivatives(problem: Problem, theta: Array) -> Information:
    """Of the whole objective. The shift that k lines of a softmax have in common takes the value
    with the least penalty, which leaves their contrasts the precision l2 (I − 11ᵀ / k)."""
    gradient, hessian = _sum_rows(problem, information, Information.total, theta)
    k, l2, variables = len(theta), problem.penalty.l2, np.arange(theta.shape[1])
    precision = np.eye(1) if k == 1 else np.eye(k - 1) - 1 / k
    hessian[:, variables, :, variables] += l2[:, None, None] * precision
    return Information(gradient + l2 * (precision @ _contrasts(theta)), hessian)


def _sum_rows(
    problem: Problem, function: Callable[..., Any], add: Callable[..., Any], *arguments: Any
) -> Any:
    data, arguments = problem.data, (problem.loss, problem.centring, *arguments)
    if isinstance(data, Examples):
        return function(data, *arguments)
    return data.each(function, *arguments).reduce(add)


def _contrasts(theta: Array) -> Array:
    return theta if len(theta) == 1 else theta[1:] - theta[0]


def _restricted(blocks: Array, kept: Array) -> Array:
    size = len(blocks) * np.count_nonzero(kept)
    return blocks.compress(kept, axis=1).compress(kept, axis=3).reshape(size, size)


def _warn_of_doubts(estimates: Estimates, features: list[str], tol: float) -> None:
    lost = np.isnan(estimates.coefficients[0, : len(features)])
    if lost.any():
        warnings.warn(
            f"The columns {[features[j] for j in np.flatnonzero(lost)]} are collinear with earlier "
            "ones, so they get NaN, and the rest are estimated without them.",
            stacklevel=4,
        )
    if estimates.shortfall > 2 * max(tol, 1e-6):
        warnings.warn(
            f"The model is {estimates.shortfall:.1e} above the optimum for these data, and the "
            "table describes the optimum. Pass the X, y, weights and offset of a converged fit.",
            stacklevel=4,
        )


def _table(
    estimates: Estimates, problem: Problem, classes: Array, labels: list[str], confidence: float
) -> Any:
    import pandas as pd

    coef, error = (np.roll(lines, problem.intercept, axis=1).ravel() for lines in estimates[:2])
    reach = special.ndtri((1 + confidence) / 2) * error
    index = pd.Index(labels, name="feature")
    if len(classes) > 2:
        index = pd.MultiIndex.from_product([classes[1:], labels], names=["class", "feature"])
    with np.errstate(all="ignore"):
        z, odds_ratio = coef / error, np.exp(coef)
    columns = {
        "coef": coef,
        "std_error": error,
        "z": z,
        "p_value": np.nan if problem.penalty.l2.any() else 2 * special.ndtr(-np.abs(z)),
        "lower": coef - reach,
        "upper": coef + reach,
        "odds_ratio": odds_ratio,
    }
    return pd.DataFrame(columns, index)
