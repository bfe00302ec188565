"""A fitted one-vs-one kernel SVM."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastlin.data.kernels import Kernel
from fastlin.data.matrices import Array
from fastlin.models.base import LEFT_OUT, within_n_jobs
from fastlin.models.expansion import Expansion
from fastlin.models.kernel_machine import KernelMachine
from fastlin.models.pairs import class_scores, couple, tally


@dataclass(eq=False, repr=False)
class KernelModel(KernelMachine):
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
        if error > (0.5 if len(self.classes) == 2 else 0.1):  # too many rows would be in doubt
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
        return self._with(classes=classes, break_ties=break_ties, n_jobs=n_jobs)

    def _by_output(self) -> Any:
        from scipy.sparse import csr_matrix

        k, count = len(self.classes), len(self.support)
        owner = np.repeat(np.arange(k), self.n_support)
        rival = np.arange(k - 1)[:, None] + (np.arange(k - 1)[:, None] >= owner)
        low, high = np.minimum(owner, rival), np.maximum(owner, rival)
        pair = low * (2 * k - low - 3) // 2 + high - 1
        places = pair.ravel(), np.tile(np.arange(count), k - 1)
        return csr_matrix((self.dual_coef.ravel(), places), (len(self.intercept), count))

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(
            self.kernel, self.support_vectors, self.support, self.n_support, self.dual_coef
        )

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
