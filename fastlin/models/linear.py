"""Fitted linear models."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import run_each, thread_count
from fastlin.data.matrices import Array, Matrix, check_values, is_dask
from fastlin.data.offsets import as_offset
from fastlin.models.base import Model, within_n_jobs

SMALL_JOB, LONG_JOB = 3e4, 1e9  # entries × outputs
LINKS = {"logistic": "logistic regression", "softmax": "softmax regression", "none": "linear SVM"}


@dataclass(eq=False, repr=False)
class LinearModel(Model):
    """Scores X coefᵀ + intercept. A single line of `coef` scores the second of two classes."""

    kind = "linear"

    classes: Array
    coef: Array
    intercept: Array
    link: str  # "logistic", "softmax", or "none" for a model without probabilities
    feature_names: Array | None = None
    columns: Any = None
    n_jobs: int | None = field(default=None, kw_only=True)
    needs_offset: bool = field(default=False, kw_only=True)  # as it was fitted with one

    @property
    def n_features(self) -> int:
        return self.coef.shape[1]

    @property
    def description(self) -> str:
        return LINKS[self.link]

    def __repr__(self) -> str:
        return self._summary(self.description, self.n_features)

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """A score per class; for two classes, one score that is positive for the second.

        `offset` is added to it, here and in the other predictions.
        """
        if is_dask(X):
            return self._lazily("decision_function", X, offset)
        scores = self._apply(X, loops.Link.SCORES, offset)
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores if scores.shape[1] > 1 else scores.ravel()

    def predict(self, X: Any, offset: Any = None) -> Array:
        if is_dask(X):
            return self._lazily("predict", X, offset)
        return self._best_class(self.decision_function(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        if is_dask(X):
            return self._lazily("predict_proba", X, offset)
        return self._apply(X, loops.Link.PROBABILITIES, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        if is_dask(X):
            return self._lazily("predict_log_proba", X, offset)
        return self._apply(X, loops.Link.LOG_PROBABILITIES, offset)

    @within_n_jobs
    def _apply(self, X: Any, link: loops.Link, offset: Any) -> Array:
        matrix, offset = self._checked(X, link, offset)
        if offset is not None:
            return self._with_offset(matrix, link, offset)
        single = matrix.single and not matrix.sparse
        return apply_weights(matrix, self.coef, self.intercept, link, self.n_jobs, single)

    def _checked(self, X: Any, link: loops.Link, offset: Any) -> tuple[Matrix, Any]:
        """X as numbers, and the offset, which a raw table may bring along."""
        if offset is None and self.columns is not None:
            offset = self.columns.offset_in(X)
        if link != loops.Link.SCORES and self.link == "none":
            raise ValueError("A linear SVM has no probabilities. Use decision_function.")
        if offset is None and self.needs_offset:
            raise ValueError(
                "The model was fitted with an offset, so it needs one to predict. Pass offset=..., "
                "or offset=0 for the scores without it."
            )
        return self._matrix(X, self.coef.shape[1]), offset

    def _with_offset(self, X: Matrix, link: loops.Link, offset: Any) -> Array:
        scores = apply_weights(X, self.coef, self.intercept, loops.Link.SCORES, self.n_jobs, False)
        width = score_count(len(self.classes))
        scores[:, -width:] += as_offset(offset, X.rows, width)
        if link == loops.Link.SCORES:
            return scores
        if len(self.coef) == 1:
            scores = np.column_stack([np.zeros(X.rows), scores])
        kinds, result = loops.Normalisation, np.empty_like(scores)
        kind = kinds.SOFTMAX if link == loops.Link.PROBABILITIES else kinds.LOG_SOFTMAX
        loops.normalise(scores[..., None], result[..., None], kind, thread_count(self.n_jobs))
        return result

    def _lazily(self, method: str, X: Any, offset: Any) -> Any:
        from fastlin.data.dask.predictions import map_rows

        self._check_names(X)
        return map_rows(getattr(self, method), X, offset)


@dataclass(eq=False, repr=False)
class LinearRegressionModel(Model):
    """Predicts X coef + intercept."""

    kind = "linear_regression"
    task = "regression"
    description = "linear support vector regression"

    coef: Array
    intercept: Array  # one number
    feature_names: Array | None = None
    columns: Any = None
    n_jobs: int | None = field(default=None, kw_only=True)

    @property
    def n_features(self) -> int:
        return len(self.coef)

    def __repr__(self) -> str:
        return self._summary(self.description, self.n_features)

    @within_n_jobs
    def predict(self, X: Any) -> Array:
        """In float64 whatever X is, as targets may be far from zero."""
        matrix, link = self._matrix(X, len(self.coef)), loops.Link.SCORES
        return apply_weights(matrix, self.coef[None], self.intercept, link, self.n_jobs, False)[
            :, 0
        ]


def score_count(classes: int) -> int:
    """The columns of `decision_function`, and so of an offset."""
    return 1 if classes == 2 else classes


def apply_weights(
    X: Matrix, coef: Array, intercept: Array, link: loops.Link, n_jobs: int | None, single: bool
) -> Array:
    """With `single`, in float32 unless that overflows."""
    if not (coef.flags.aligned and intercept.flags.aligned):  # as after some ways of unpickling
        coef, intercept = coef.copy("K"), intercept.copy()
    work = X.entries * len(coef)
    threads = 1 if work < SMALL_JOB else thread_count(n_jobs)
    arguments = X, coef, intercept, link, single, threads
    if work < LONG_JOB:
        result, finite = loops.predict(*arguments)
    else:
        result, finite = run_each(lambda _: loops.predict(*arguments), [None], 1)[0]
    if not finite:
        check_values(X, np.inf)
        result, finite = loops.predict(X, coef, intercept, link, False, threads)
    if not finite:
        check_values(X)
        raise ValueError("The model's coefficients are not finite, or too large to score with.")
    return result
