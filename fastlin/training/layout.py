"""Between a linear model's classes and coefficients, and the numbers that solvers see."""

from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix
from fastlin.data.offsets import as_offset
from fastlin.data.rows import Rows
from fastlin.models.base import LEFT_OUT, feature_names_of
from fastlin.models.linear import LinearModel, LinearRegressionModel, score_count
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.training.labels import Classes
from fastlin.training.linear_settings import LinearSettings, penalty_of


class Layout:
    """How classes map to the outputs that are solved for, and those to a model's coefficients."""

    def __init__(self, classes: Classes, settings: LinearSettings, rows: int) -> None:
        self.classes, self.settings = classes, settings
        self.present = classes.present
        k = int(np.count_nonzero(self.present))
        bounded = settings.bounds is not None  # then each class's line must be solved for as it is
        many = (len(self.present) if bounded else k) > 2
        asked = LOSSES["softmax" if settings.loss == "logistic" and many else settings.loss]
        # A softmax of two classes has the lines ±w/2: it is logistic, with half the L2 penalty.
        self.halved = not asked.splits and k == 2 and not (settings.gradient_descent or bounded)
        self.loss = LOSSES["logistic"] if self.halved else asked
        if self.loss.hinged and settings.C == np.inf:
            self.loss = LOSSES["hard_margin"]
        self.outputs = 1 if k == 2 and self.loss.splits else k
        self.lines = 1 if len(self.present) == 2 and asked.splits else len(self.present)
        # As in LIBLINEAR, one-vs-rest weighs a class only in its own problem.
        self.boosts = classes.weights[self.present] if k > 2 and self.loss.splits else None
        own = self.present if self.boosts is not None else classes.weights
        self.weight_unit = float(classes.totals.dot(own)) / rows  # solvers like weights near 1

    def weigh(self, codes: Array, sample_weight: Array | None) -> tuple[Array, Array | None]:
        """Each row's label and weight as solvers see them."""
        labels, weights = self.classes.renumber(codes, sample_weight, self.boosts is None)
        return labels, None if weights is None else weights / self.weight_unit

    def examples(
        self, X: Matrix, codes: Array, sample_weight: Array | None, threads: int, offset: Any = None
    ) -> Examples:
        labels, weights = self.weigh(codes, sample_weight)
        offsets = None if offset is None else self.offsets(offset, X.rows)
        return Examples(
            X, labels.astype(float), self.outputs, threads, weights, self.boosts, offsets
        )

    def offsets(self, offset: Any, rows: int) -> Array:
        """From what users add to `decision_function` to a line for each output."""
        lines = as_offset(offset, rows, score_count(len(self.present))).T
        if len(lines) == 1:
            return lines if self.outputs == 1 else np.vstack([-lines, lines]) / 2
        return self._as_outputs(lines)

    def problem(self, data: Rows, C: float, l1_ratio: float) -> Problem:
        """penalty + C Σ loss, divided by C and the unit of the weights."""
        settings = self.settings
        scale, l1_ratio = float(C) * self.weight_unit, float(l1_ratio)
        strength = 1 / scale
        if self.loss.name == "hard_margin":
            strength, scale, l1_ratio = 1.0, 1.0, 0.0
        elif C == np.inf:
            scale = self.weight_unit
        penalty = penalty_of(settings, data.shape.columns, strength, l1_ratio)
        if self.halved:
            penalty = Penalty(penalty.l2 / 2, penalty.l1)
        return Problem(data, self.loss, penalty, scale, settings.budget.seed)

    def require_memory(self, rows: int, columns: int) -> None:
        k = len(self.present)
        require_memory(
            8.0 * k * (12 * (columns + 1) + 2 * rows),
            f"A model of {columns:,} features and {k:,} classes on {rows:,} rows",
        )

    def model(self, theta: Array, X: Any = None) -> LinearModel:
        if self.lines != self.outputs:
            theta = self._with_absent_classes(theta)
        has_intercept = bool(self.settings.fit_intercept)
        coef = theta[:, : theta.shape[1] - has_intercept]
        intercept = theta[:, -1].copy() if has_intercept else np.zeros(len(theta))
        if self.lines != self.outputs:
            intercept[~self.present] = LEFT_OUT
        if coef.size < 1e6 or not theta.flags.f_contiguous:  # else it suits sparse rows as it is
            coef = np.ascontiguousarray(coef)
        link = "softmax" if self.loss.link == "logistic" and self.lines > 1 else self.loss.link
        return LinearModel(self.classes.names, coef, intercept, link, feature_names_of(X))

    def _with_absent_classes(self, theta: Array) -> Array:
        """A line for every class. One output becomes two lines that predict as it does."""
        if self.outputs == 1:
            theta = np.vstack([-theta, theta]) / (2 if self.loss.link == "logistic" else 1)
        lines = np.zeros((self.lines, theta.shape[1]))
        lines[self.present] = theta
        return lines

    def theta(self, model: LinearModel, columns: int) -> Array:
        """A model's coefficients as a solver's start."""
        theta = starting_lines(model, self.lines, columns)
        if self.lines != self.outputs:
            theta = self._as_outputs(theta)
        return np.ascontiguousarray(theta[:, : columns + self.settings.fit_intercept])

    def _as_outputs(self, lines: Array) -> Array:
        """The inverse of `_with_absent_classes`."""
        lines = lines[self.present]
        if self.outputs > 1:
            return lines
        return np.diff(lines, axis=0) / (1 if self.loss.link == "logistic" else 2)


def starting_lines(model: LinearModel | LinearRegressionModel, lines: int, columns: int) -> Array:
    """A model's coefficients beside its intercepts, once they are known to suit a warm start."""
    coef = np.atleast_2d(model.coef)
    if coef.shape != (lines, columns):
        raise ValueError(
            f"warm_start needs coef_ of shape {(lines, columns)}, but it has {coef.shape}. "
            "Set warm_start=False for data with other features or classes."
        )
    left_out = np.abs(model.intercept) == abs(LEFT_OUT)
    theta = np.column_stack([coef, np.where(left_out, 0, model.intercept)])
    if not np.isfinite(theta).all():
        raise ValueError("warm_start needs finite coef_ and intercept_.")
    return theta
