"""A fitted one-vs-one kernel SVM."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.kernels import Kernel, KernelMatrix, call_kernel
from fastlin.data.matrices import Array, Matrix, as_matrix, check_values, is_sparse
from fastlin.models.base import LEFT_OUT, Model
from fastlin.models.linear import apply_weights
from fastlin.models.pairs import class_scores, couple, pair_classes, tally


@dataclass(eq=False)
class KernelModel(Model):
    """The arrays have the layout and signs of scikit-learn's SVC attributes."""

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
    n_jobs: int | None = field(default=None, kw_only=True)

    def pair_scores(self, X: Any) -> Array:
        """The raw score of each pair of classes; positive for the first, unless it is the only."""
        scores = self._map(lambda scores: scores.T, self._rows(X))
        return scores.ravel() if len(self.classes) == 2 else scores

    def decision_function(self, X: Any) -> Array:
        """A score per class; for two classes, one score that is positive for the second."""
        return self._map(self._decide, self._rows(X))

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        if self.calibration is not None or not self._expander.has_quick_form(rows):
            return self._map(self._choose, rows)
        # Most rows have a class that wins all its pairs by more than float32 could be off.
        error = self._expander.quick_error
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

    @cached_property
    def coef(self) -> Any:
        """The linear kernel's weights, a line for each pair; sparse if the support vectors are."""
        from scipy.sparse import csr_matrix

        k, count = len(self.classes), len(self.support)
        owner = np.repeat(np.arange(k), self.n_support)
        rival = np.arange(k - 1)[:, None] + (np.arange(k - 1)[:, None] >= owner)
        low, high = np.minimum(owner, rival), np.maximum(owner, rival)
        pair = low * (2 * k - low - 3) // 2 + high - 1
        places = pair.ravel(), np.tile(np.arange(count), k - 1)
        by_pair = csr_matrix((self.dual_coef.ravel(), places), (len(self.intercept), count))
        return by_pair @ self.support_vectors

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _expander(self) -> "_Expander":
        return _Expander(self)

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
        """Applies `finish` to the scores (pairs × rows) of one stretch of rows after another."""
        intercept = np.asarray(self.intercept, float)[:, None]
        stretches = self._expander.scores(X, rows, quick, thread_count(self.n_jobs))
        return np.concatenate([finish(scores + intercept) for scores in stretches])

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


class _Expander:
    """The support vectors, laid out once for the compiled loops."""

    def __init__(self, model: KernelModel) -> None:
        self.n_jobs, self.dual_coef = model.n_jobs, np.asarray(model.dual_coef, float)
        self.starts = np.append(0, np.cumsum(model.n_support, dtype=np.int64))
        self.kernel, self.sources = model.kernel, np.arange(len(model.support))
        self.expansions: dict[bool, loops.Expansion] = {}
        self.matrix, self.coef, self.quick_error = None, None, np.inf
        if model.kernel.name == "linear":
            self.coef = (
                model.coef.toarray("F") if is_sparse(model.coef) else model.coef.astype(float)
            )
        elif model.kernel.name == "precomputed":
            self.sources = model.support.astype(np.int64)
        elif len(model.support) and not callable(model.kernel.name):
            self.matrix = KernelMatrix(model.kernel, as_matrix(model.support_vectors), 1)
        if self.matrix and model.kernel.name == "rbf":
            squares = np.add.reduceat(self.dual_coef**2, self.starts[:-1][model.n_support > 0], 1)
            self.quick_error = 10 * self.matrix.rounding[True] * np.sqrt(2 * squares.max())

    def has_quick_form(self, X: Matrix) -> bool:
        return self.quick_error < 0.05 and X.rows > 32

    def scores(self, X: Matrix, rows: Array | None, quick: bool, threads: int) -> Iterator[Array]:
        """Without intercepts, as pairs × rows, a stretch of rows at a time."""
        k = len(self.starts) - 1
        if self.coef is not None:
            if X.single:  # the intercept is added later, and may cancel most of the score
                X = as_matrix(X.source.astype(np.float64))
            yield apply_weights(
                X, self.coef, np.zeros(len(self.coef)), loops.Link.SCORES, threads
            ).T
            return
        matrix = self.matrix or KernelMatrix(Kernel("precomputed"), X, threads)
        expansion = self.expansions.get(quick) or loops.Expansion(
            matrix.plan(quick), matrix.X, self.sources, self.starts, self.dual_coef, threads
        )
        if self.matrix:
            self.expansions[quick] = expansion
        rows = np.arange(X.rows) if rows is None else rows
        step = min(matrix.targets_per_call(len(self.sources), threads), max(500_000 // k**2, 4))
        first, second = pair_classes(k)
        for start in range(0, len(rows), step):
            sums = expansion(X, rows[start : start + step], threads)
            scores = sums[first, second - 1] + sums[second, first]
            if not np.isfinite(scores).all():
                raise ValueError("Kernel values overflow: X is far outside the training data.")
            yield scores
