"""What all estimators share."""

import sys
import warnings
from os import PathLike
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlin.data.matrices import is_dask
from fastlin.training.fit import Fit
from fastlin.training.labels import hardly_repeat
from fastlin.training.settings import Budget, is_whole, require


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """At the line that called the estimator."""
    level = 1
    while sys._getframe(level).f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(message, category, stacklevel=level + 1)


class Estimator(BaseEstimator):
    max_iter: int | None
    max_time: float | None
    n_jobs: int | None
    random_state: Any
    verbose: int
    _fitted_attribute: ClassVar[str] = "converged_"

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the fitted model as one .npz file, which `fastlin.load` reads."""
        check_is_fitted(self)
        self._current_model().save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _budget(self) -> Budget:
        seed = self.random_state
        if seed is not None and not is_whole(seed):
            seed = check_random_state(seed).randint(2**31)
        verbose = self.verbose
        holds = isinstance(verbose, (bool, np.bool_)) or (is_whole(verbose) and verbose >= 0)
        require(holds, "verbose", "a bool or a count", verbose)
        unlimited = self.max_iter is not None and is_whole(self.max_iter) and self.max_iter == -1
        max_iter = None if unlimited else self.max_iter
        return Budget(max_iter, self.max_time, self.n_jobs, bool(verbose), int(seed or 0))

    def _check_training_data(self, X: Any, y: Any) -> Any:
        """Raises and warns as scikit-learn does over column names and a column of labels."""
        if hasattr(X, "columns") and not is_dask(X):
            validate_data(BaseEstimator(), X, skip_check_array=True)
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1 and not is_dask(y):
            return column_or_1d(y, warn=True)
        return y

    def _keep(self, fit: Fit[Any], n_features: int, **own: Any) -> None:
        """Sets all attributes in one step, so that an interrupted fit leaves the last one whole."""
        if fit.warning:
            warn(fit.warning, ConvergenceWarning)
        fitted = {
            "objective_": fit.objective,
            "gap_": fit.gap,
            "converged_": fit.converged,
            "history_": fit.history,
            **own,
        }
        if n_features:  # a callable kernel's input need not have any
            fitted["n_features_in_"] = n_features
        if fit.model.feature_names is not None:
            fitted["feature_names_in_"] = fit.model.feature_names
        attributes = vars(self).copy()
        for stale in "feature_names_in_", "n_features_in_":
            attributes.pop(stale, None)
        attributes.update(fitted)
        self.__dict__ = attributes

    def _model_for(self, X: Any) -> Any:
        """The model, once X's columns are known to be those of the fit."""
        attributes = vars(self)
        if self._fitted_attribute not in attributes:
            check_is_fitted(self, self._fitted_attribute)
        # scikit-learn's check costs more than a small prediction, so plain arrays go round it.
        plain = not hasattr(X, "columns") and "feature_names_in_" not in attributes
        shape: Any = getattr(X, "shape", ())
        unusual = len(shape) == 2 and not (plain and shape[1] == attributes.get("n_features_in_"))
        if unusual and not is_dask(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._current_model()

    def _current_model(self) -> Any:
        return self.model_


class Classifier(ClassifierMixin, Estimator):
    _fitted_attribute = "classes_"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows, by weight, that are predicted right."""
        if not any(map(is_dask, (X, y, sample_weight))):
            return super().score(X, y, sample_weight)
        from fastlin.data.dask.predictions import accuracy

        return accuracy(self._model_for(X).predict, X, y, sample_weight)

    def _adopt(self, fit: Fit[Any], y: Any, n_features: int, **own: Any) -> None:
        classes = len(fit.model.classes)
        if classes > 10 and not is_dask(y) and hardly_repeat(classes, rows := len(np.asarray(y))):
            message = f"y has {classes:,} classes in {rows:,} rows. It may be continuous."
            warn(message)
        self._keep(fit, n_features, classes_=fit.model.classes, **own)


class Regressor(RegressorMixin, Estimator):
    """Its `score` is R²."""

    def _adopt(self, fit: Fit[Any], n_features: int, **own: Any) -> None:
        self._keep(fit, n_features, **own)
