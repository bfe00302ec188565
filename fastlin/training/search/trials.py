"""One candidate, fitted on one fold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastlin.data.matrices import Array
from fastlin.training.fit import Fit
from fastlin.training.search.dataset import Fold, Subset


class Candidate(NamedTuple):
    number: int
    settings: Any


@dataclass(eq=False)
class Failure:
    """The fit raised an error."""

    candidate: Candidate
    fold: Fold
    seconds: float
    error: ValueError


@dataclass(eq=False)
class Trial:
    """Its methods say what the model makes of some rows of the fold's dataset."""

    candidate: Candidate
    fold: Fold
    seconds: float
    gap: float
    warning: str | None  # why it did not converge

    @property
    def fit(self) -> Fit[Any]:
        raise NotImplementedError

    def values(self, rows: Subset) -> Array:
        return self.fit.model.predict(self._features(rows), **rows.offset)

    def classes(self, rows: Subset) -> Array:
        """As places among the classes of the dataset."""
        return rows.whole.encoded[0].searchsorted(self.values(rows))

    def decisions(self, rows: Subset) -> Array:
        return self.fit.model.decision_function(self._features(rows), **rows.offset)

    def probabilities(self, rows: Subset) -> Array:
        """The logarithm of each row's, for its own class."""
        names, model = rows.whole.encoded[0], self.fit.model
        log_p = model.predict_log_proba(self._features(rows), **rows.offset)
        columns = np.full(len(names), -1)
        columns[names.searchsorted(model.classes)] = np.arange(len(model.classes))
        own = columns[rows.codes]
        return np.where(own < 0, -np.inf, log_p[np.arange(len(own)), own])

    def _features(self, rows: Subset) -> Any:
        if getattr(self.candidate.settings, "kernel", None) == "precomputed":
            return rows.X.copy(self.fold.train.rows)
        return rows.X


@dataclass(eq=False)
class FittedTrial(Trial):
    """One whose model is at hand."""

    _fit: Fit[Any]

    @property
    def fit(self) -> Fit[Any]:
        return self._fit

    @staticmethod
    def of(candidate: Candidate, fold: Fold, seconds: float, fit: Fit[Any]) -> "FittedTrial":
        return FittedTrial(candidate, fold, seconds, fit.gap, fit.warning, fit)
