"""What a model makes of a file's rows, each part computed only if it is asked for."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.dataset import FileData
from fastlin.cli.labels import class_names
from fastlin.models.loading import AnyModel


class Predictions:
    """A novelty detector counts as a classifier into −1 and 1.

    `X` is the dataset's scaled matrix, if it is at hand. A `threshold` replaces a probability of
    one half, or else a score of 0.
    """

    def __init__(
        self, model: AnyModel, data: FileData, X: Any = None, threshold: float | None = None
    ) -> None:
        self.model, self.data = model, data
        self._X = data.features.matrix(model.columns and model.columns.scaling) if X is None else X
        self._bare: Any = replace(model, columns=None)
        self._offset = {} if data.offset is None else {"offset": data.offset}
        self._cut = None if threshold is None else score_at(threshold, model)

    @cached_property
    def values(self) -> Any:
        return self._bare.predict(self._X, **self._offset)

    @cached_property
    def scores(self) -> NDArray:
        return self._bare.decision_function(self._X, **self._offset)

    @cached_property
    def probabilities(self) -> NDArray:
        return self._bare.predict_proba(self._X, **self._offset)

    @cached_property
    def positions(self) -> NDArray:
        """Of each row's class among the model's."""
        if self._cut is not None:
            return (self.scores > self._cut).astype(np.intp)
        if self.model.task == "novelty detection":
            return (self.scores >= 0).astype(np.intp)
        if "scores" in vars(self) and getattr(self.model, "break_ties", True):
            scores = self.scores
            return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        order = np.argsort(self.model.classes)
        return order[np.searchsorted(self.model.classes, self.values, sorter=order)]

    @cached_property
    def label_sets(self) -> Any:
        """CSR, rows × the model's labels."""
        from scipy.sparse import csr_array

        return csr_array(self.values if self._cut is None else self.scores > self._cut, dtype=int)


def score_at(threshold: float, model: AnyModel) -> float:
    """The score that --threshold stands for."""
    if model.task == "regression" or (model.task != "multilabel" and len(class_names(model)) != 2):
        raise ValueError("--threshold needs a model of two classes, or a multilabel one")
    if not model.gives_probabilities:
        if math.isnan(threshold):
            raise ValueError("--threshold must be a number")
        return threshold
    if not 0 <= threshold <= 1:
        raise ValueError("--threshold is a probability for this model, so from 0 to 1")
    with np.errstate(divide="ignore"):
        return np.log(threshold) - np.log(1 - threshold)
