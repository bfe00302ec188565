"""A fitted one-vs-one kernel SVM."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.kernels import Kernel, call_kernel
from fastlin.data.matrices import Array, Matrix, check_values, is_sparse
from fastlin.models.base import LEFT_OUT, Model, within_n_jobs
from fastlin.models.expansion import Expansion
from fastlin.models.linear import apply_weights
from fastlin.models.pairs import class_scores, couple, tally

PARAMETERS = {"rbf": ["gamma"], "poly": ["degree", "gamma", "coef0"], "sigmoid": ["gamma", "coef0"]}


@dataclass(eq=False, repr=False)
class KernelModel(Model):
    """The arrays have the layout and signs of scikit-learn's SVC attributes."""

    kind = "kernel"

    classes: Array
    kernel: Kernel
    support_vectors: Any
    support: Array
    n_support: Array
    dual_coef: Array
    intercept: Array
    n_features: int
    break_ties: bool
    calibration: Array | None = None  # a sigmoid's slope and offset for each pair of classes
    feature_names: Array | None = None
    columns: Any = None
    # The linear kernel's, where summing the support vectors would lose too many digits.
    weights: Array | None = field(default=None, kw_only=True)
    n_jobs: int | None = field(default=None, kw_only=True)

    @within_n_jobs
    def pair_scores(self, X: Any) -> Array:
        """The raw score of each pair of classes; positive for the first, unless it is the only."""
        scores = self._map(lambda scores: scores.T, self._rows(X))
        return scores.ravel() if len(self.classes) == 2 else scores

    @within_n_jobs
    def decision_function(self, X: Any) -> Array:
        """A score per class; for two classes, one score that is positive for the second."""
        return self._map(self._decide, self._rows(X))

    @within_n_jobs
    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        by_votes = self.calibration is None and self.kernel.name == "rbf"
        error = self._expansion.quick_error if by_votes and rows.rows > 32 else np.inf
        if error > 0.05:
            return self._map(self._choose, rows)
        # Most rows have a class that wins all its pairs by more than float32 could be off.
        best = self._map(lambda scores: self._clear_winners(scores, error), rows, quick=True)
        labels, doubtful = self.classes.take(best), np.flatnonzero(best < 0)
        if len(doubtful):
            labels[doubtful] = self._map(self._choose, rows, doubtful)
        return labels

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        if self.calibration is None:
            raise ValueError("This SVM was fitted without probability=True.")
        scores = self.decision_function(X)
        return scores if scores.ndim == 2 else -np.logaddexp(0, np.outer(scores, [1, -1]))

    def with_options(self, classes: Array, break_ties: bool, n_jobs: int | None) -> "KernelModel":
        """The same model, predicting under other options. It shares all that was prepared."""
        if classes is self.classes and (break_ties, n_jobs) == (self.break_ties, self.n_jobs):
            return self
        if len(classes) != len(self.classes):
            raise ValueError(f"The model has {len(self.classes)} classes, not {len(classes)}.")
        model = replace(self, classes=classes, break_ties=break_ties, n_jobs=n_jobs)
        prepared = "_dense_coef" if self.kernel.name == "linear" else "_expansion"
        setattr(model, prepared, getattr(self, prepared))
        return model

    @cached_property
    def coef(self) -> Any:
        """The linear kernel's weights, a line for each pair; sparse if the support vectors are."""
        from scipy.sparse import csr_matrix

        if self.weights is not None:
            return csr_matrix(self.weights) if is_sparse(self.support_vectors) else self.weights
        k, count = len(self.classes), len(self.support)
        owner = np.repeat(np.arange(k), self.n_support)
        rival = np.arange(k - 1)[:, None] + (np.arange(k - 1)[:, None] >= owner)
        low, high = np.minimum(owner, rival), np.maximum(owner, rival)
        pair = low * (2 * k - low - 3) // 2 + high - 1
        places = pair.ravel(), np.tile(np.arange(count), k - 1)
        by_pair = csr_matrix((self.dual_coef.ravel(), places), (len(self.intercept), count))
        return by_pair @ self.support_vectors

    @property
    def description(self) -> str:
        kernel, count = self.kernel, len(self.support)
        name = "a callable" if callable(kernel.name) else f"the {kernel.name}"
        facts = [
            f"{key} = {getattr(kernel, key):g}" for key in PARAMETERS.get(str(kernel.name), [])
        ]
        vectors = f"{count:,} support vector{'' if count == 1 else 's'}"
        return ", ".join([f"SVM with {name} kernel", *facts, vectors])

    def __repr__(self) -> str:
        return self._summary(self.description, self.n_features)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(
            self.kernel, self.support_vectors, self.support, self.n_support, self.dual_coef
        )

    @cached_property
    def _dense_coef(self) -> Array:
        if self.weights is None and is_sparse(self.coef):
            return self.coef.toarray("F")
        return np.asarray(self.coef if self.weights is None else self.weights, float)

    def _rows(self, X: Any) -> Matrix:
        if callable(self.kernel.name):
            rows = call_kernel(self.kernel.name, X, self.support_vectors)
        else:
            rows = self._matrix(X, self.n_features)
        if rows.sparse and self.kernel.name == "precomputed":
            raise ValueError("A precomputed kernel must be dense, not sparse.")
        if self.kernel.name != "linear":
            check_values(rows)
        return rows

    def _map(
        self,
        finish: Callable[[Array], Array],
        X: Matrix,
        rows: Array | None = None,
        quick: bool = False,
    ) -> Array:
        """Applies `finish` to the scores (pairs × rows) of one batch of rows after another."""
        intercept = np.asarray(self.intercept, float)
        if not np.isfinite(intercept).all():
            raise ValueError("The model's intercept is not finite.")
        if self.kernel.name == "linear":
            link = loops.Link.SCORES
            return finish(apply_weights(X, self._dense_coef, intercept, link, self.n_jobs, False).T)
        rows = np.arange(X.rows) if rows is None else rows
        stretches = self._expansion.scores(X, rows, quick, thread_count(self.n_jobs))
        return np.concatenate([finish(scores + intercept[:, None]) for scores in stretches])

    def _decide(self, scores: Array) -> Array:
        if self.calibration is not None:
            scores = scores * self.calibration[:, :1] + self.calibration[:, 1:]
        if len(self.classes) == 2:
            return scores[0]
        present = self.n_support > 0 if self.n_support.any() else self.n_support == 0
        decided = (
            class_scores(scores, len(present))
            if self.calibration is None
            else couple(scores, present)
        )
        decided[:, ~present] = LEFT_OUT
        return decided

    def _choose(self, scores: Array) -> Array:
        if self.break_ties or self.calibration is not None or len(self.classes) == 2:
            return self._best_class(self._decide(scores))
        return self._best_class(tally(scores > 0, scores <= 0, len(self.classes)).T)

    def _clear_winners(self, scores: Array, error: float) -> Array:
        """Each row's class, or −1 if in doubt."""
        k = len(self.classes)
        scores = -scores if k == 2 else scores
        wins = tally(scores > error, scores < -error, k)
        return np.where(wins.max(axis=0) == k - 1, wins.argmax(axis=0), -1)
