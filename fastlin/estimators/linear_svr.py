"""Linear support vector regression."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastlin.data.matrices import Array
from fastlin.estimators.base import Regressor
from fastlin.models.linear import LinearRegressionModel
from fastlin.training.fit import Fit
from fastlin.training.linear_regression import train_regression
from fastlin.training.linear_settings import RegressionSettings
from fastlin.training.settings import require_choice


class LinearSVR(Regressor):
    """Linear regression that ignores errors up to `epsilon`.

    Minimises ½‖w‖² + C Σ max(0, |y − w·x − b| − epsilon), with an unpenalised intercept b.

    Parameters
    ----------
    epsilon : float, default=0.0
        Half the width of the tube in which errors cost nothing, in the units of y.
    tol : float, optional
        The objective is proved to be within this fraction of its optimum, or a warning says why
        not. The default is 1e-4, and 1e-6 for the squared loss.
    C : float, default=1.0
        The weight of the loss.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    intercept_scaling : float, optional
        If given, the intercept divided by this is penalised like a weight, as in LIBLINEAR.
    penalty_weights : array or dict, optional
        A factor ≥ 0 on each feature's penalty; 0 leaves it unpenalised. A dict goes by column
        name, and columns that it leaves out get 1.
    max_iter, max_time : optional
        Budgets, in outer iterations and in seconds.
    n_jobs : int, optional
        Threads. The default is all that this process may use.
    warm_start : bool, default=False
        Start from `coef_` and `intercept_`.
    fit_intercept, random_state, verbose, dual
        As in scikit-learn; `dual` changes nothing.

    Attributes
    ----------
    coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, gap_, converged_, history_
        What the fit reached, and how.
    model_ : LinearRegressionModel
    """

    _fitted_attribute = "coef_"
    coef_: Any
    intercept_: Any

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float | None = None,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        penalty_weights: Any = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.penalty_weights = penalty_weights
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @property
    def model_(self) -> LinearRegressionModel:
        """The fitted attributes as a model, which shares their memory."""
        attributes = vars(self)
        if "coef_" not in attributes:
            check_is_fitted(self, "coef_")
        coef = np.ascontiguousarray(self.coef_, float)
        intercept = np.ascontiguousarray(attributes.get("intercept_", 0.0), float)
        if coef.ndim != 1 or intercept.shape != (1,):
            raise ValueError(
                f"coef_ {coef.shape} must be one line, and intercept_ {intercept.shape} one number."
            )
        names = attributes.get("feature_names_in_")
        return LinearRegressionModel(coef, intercept, names, n_jobs=self.n_jobs)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; y has one number for each row."""
        settings = self._fit_settings()
        start = self.model_ if self.warm_start and "coef_" in vars(self) else None
        fit = train_regression(X, self._check_training_data(X, y), settings, sample_weight, start)
        self._take_fit(fit, y)
        return self

    def predict(self, X: Any) -> Array:
        """X coef_ + intercept_."""
        return self._model_for(X).predict(X)

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.svm.LinearSVR` that predicts the same."""
        from sklearn.svm import LinearSVR

        model = self.model_
        twin = LinearSVR(
            epsilon=self.epsilon,
            C=self.C,
            loss=self.loss,
            fit_intercept=self.fit_intercept,
            intercept_scaling=self.intercept_scaling or 1.0,
        )
        twin.coef_, twin.intercept_ = model.coef.copy(), model.intercept.copy()
        for name in ("n_features_in_", "feature_names_in_", "n_iter_"):
            if hasattr(self, name):
                setattr(twin, name, deepcopy(getattr(self, name)))
        return twin

    def _take_fit(self, fit: Fit[LinearRegressionModel], y: Any) -> None:
        coef, intercept = fit.model.coef, fit.model.intercept
        self._adopt(fit, len(coef), coef_=coef, intercept_=intercept, n_iter_=fit.n_iter)

    def _fit_settings(self) -> RegressionSettings:
        require_choice("dual", self.dual, ("auto", True, False))
        require_choice("warm_start", self.warm_start, (True, False))
        return RegressionSettings(
            self.loss,
            self.C,
            self.epsilon,
            self.fit_intercept,
            self.intercept_scaling,
            self.tol,
            self._budget(),
            self.penalty_weights,
        )
