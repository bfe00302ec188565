"""A fitted linear model that gives each row any number of labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.matrices import Array, Matrix, is_dask
from fastlin.data.offsets import as_offset
from fastlin.models.base import within_n_jobs
from fastlin.models.linear import LINKS, LinearModel, apply_weights

HELD_SCORES = 2**23  # at a time, on the way to labels


@dataclass(eq=False, repr=False)
class MultilabelModel(LinearModel):
    """A two-class model for each line of `coef`. Every prediction has a column for each label."""

    kind = "multilabel"
    task = "multilabel"

    sparse_labels: bool = field(default=False, kw_only=True)  # whether `predict` gives CSR

    @property
    def description(self) -> str:
        return f"multilabel {LINKS[self.link]}"

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """A score per label, which is positive if the label is set. `offset` is added to it."""
        if is_dask(X):
            return self._lazily("decision_function", X, offset)
        return self._apply(X, loops.Link.SCORES, offset)

    @within_n_jobs
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Zeros and ones."""
        if is_dask(X):
            return replace(self, sparse_labels=False)._lazily("predict", X, offset)
        (matrix, offset), labels = self._checked(X, loops.Link.SCORES, offset), len(self.coef)
        offsets = None if offset is None else as_offset(offset, matrix.rows, labels)
        step = HELD_SCORES // matrix.rows + 1
        groups = (slice(first, first + step) for first in range(0, labels, step))
        marks = (self._scores(matrix, group, offsets) > 0 for group in groups)
        if not self.sparse_labels:
            return np.hstack(list(marks), dtype=int)
        from scipy import sparse

        return sparse.hstack([sparse.csc_matrix(own) for own in marks], "csc", int).tocsr()

    @within_n_jobs
    def _apply(self, X: Any, link: loops.Link, offset: Any) -> Array:
        matrix, offset = self._checked(X, link, offset)
        offsets = None if offset is None else as_offset(offset, matrix.rows, len(self.coef))
        scores = self._scores(matrix, slice(None), offsets)
        if link == loops.Link.PROBABILITIES:
            flat = scores.reshape(-1)
            loops.map_elements(flat, flat, loops.Elementwise.SIGMOID, thread_count())
            return flat.reshape(scores.shape)
        return scores if link == loops.Link.SCORES else -np.logaddexp(0, -scores)

    def _scores(self, X: Matrix, labels: slice, offsets: Array | None) -> Array:
        lines, single = (self.coef[labels], self.intercept[labels]), X.single and not X.sparse
        scores = apply_weights(X, *lines, loops.Link.SCORES, self.n_jobs, single)
        return scores if offsets is None else scores + offsets[:, labels]
