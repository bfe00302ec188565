"""Logistic and softmax regression."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score

from fastlin.data.matrices import Array, is_dask
from fastlin.estimators.linear import LinearClassifier
from fastlin.models.linear import LinearModel
from fastlin.training.fit import Fit
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.settings import (
    is_number,
    require_at_least_zero,
    require_choice,
    require_positive,
)

NEWTON_SOLVERS = ("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")
SOLVERS = ("auto", "gd", "lbfgs", "liblinear", *NEWTON_SOLVERS, "sag", "saga")
UNSET = "deprecated"  # scikit-learn's default for a parameter on its way out


def is_unset(value: Any) -> bool:
    return isinstance(value, str) and value == UNSET


def inverse(strength: float) -> float:
    """C from alpha, or alpha from C."""
    return 1 / float(strength) if strength else np.inf


class LogisticClassifier(LinearClassifier):
    """The part that LogisticRegression shares with its cross-validating form."""

    _loss: ClassVar[str] = "logistic"

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """A score per class; for two classes, one score that is positive for `classes_[1]`.

        `offset` is added to it: one number, or an array of the same shape. A model that was
        fitted with an offset needs one, here and in the other predictions.
        """
        return self._model_for(X).decision_function(X, offset)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The class with the highest score, `offset` included; for multilabel, zeros and ones."""
        return self._model_for(X).predict(X, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Each class's probability, in the order of `classes_`. `offset` is added to the scores."""
        return self._model_for(X).predict_proba(X, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The logarithm of `predict_proba`; finite even where that rounds to zero."""
        return self._model_for(X).predict_log_proba(X, offset)

    def coef_table(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        confidence: float = 0.95,
        robust: bool = False,
    ) -> Any:
        """The coefficients with their standard errors, at the exact optimum.

        Parameters
        ----------
        X, y, sample_weight, offset
            Those of the fit, in memory or on Dask. A weight counts as so many rows.
        confidence : float, default=0.95
            The level of the interval from `lower` to `upper`, which is for `coef`.
        robust : bool, default=False
            The HC0 sandwich, which holds even if the model is wrong. Use it with `class_weight`.

        Returns
        -------
        pandas.DataFrame
            `coef`, `std_error`, `z`, `p_value`, `lower`, `upper` and `odds_ratio`, for the
            intercept and then each feature. More than two classes give such rows for each class
            against the first. A column that is collinear with earlier ones gets NaN, and a warning.
            Under an L2 penalty the errors are those of the Laplace posterior and `p_value` is NaN:
            `C=inf` gives the classical table. An L1 penalty is refused.
        """
        from fastlin.training.inference import coef_table

        model, settings = self._model_for(X), self._fitted_settings()
        return coef_table(X, y, settings, model, sample_weight, offset, confidence, robust)

    def _fitted_settings(self) -> LinearSettings:
        """Those that the coefficients are the optimum for."""
        return self._settings(self.C_, self.l1_ratio_)

    def _accuracy(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        if offset is None:
            return super().score(X, y, sample_weight)
        if not any(map(is_dask, (X, y, sample_weight))):
            return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)
        from fastlin.data.dask.predictions import accuracy

        return accuracy(self._model_for(X).predict, X, y, sample_weight, offset)

    def _settings(
        self, C: float, l1_ratio: float | None, learning_rate: float | None = None
    ) -> LinearSettings:
        require_choice("solver", self.solver, SOLVERS)
        require_choice("penalty", self.penalty, (UNSET, "l1", "l2", "elasticnet", None))
        require_choice("dual", self.dual, (True, False, UNSET))
        scaling = 1 if is_unset(self.intercept_scaling) else self.intercept_scaling
        require_positive("intercept_scaling", scaling)
        if self.penalty == "elasticnet" and l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        if self.penalty in ("l1", "l2"):  # as in scikit-learn, the penalty has the last word
            named = float(self.penalty == "l1")
            if l1_ratio not in (None, 0, named):
                warnings.warn(
                    f"penalty={self.penalty!r} overrides l1_ratio={l1_ratio}.", stacklevel=3
                )
            l1_ratio = named
        return LinearSettings(
            self._loss,
            np.inf if self.penalty is None else C,
            0.0 if l1_ratio is None else l1_ratio,
            self.fit_intercept,
            scaling if self.solver == "liblinear" else None,
            self.class_weight,
            self.tol,
            self._budget(),
            self.solver == "gd",
            learning_rate,
            self.penalty_weights,
            self.bounds,
        )

    def _twin(self, settings: LinearSettings) -> Any:
        """Each version of scikit-learn gets its own spelling, so that the twin can be refitted."""
        from sklearn.linear_model import LogisticRegression

        twin = LogisticRegression(fit_intercept=self.fit_intercept, class_weight=self.class_weight)
        defaults, lines = twin.get_params(), len(self.model_.coef)
        l1_ratio = settings.l1_ratio if settings.C < np.inf else 0.0
        # Two lines of weights ±w/2 carry half the L2 penalty of one line w, and the same L1.
        penalty = (1 + l1_ratio) / 2 if lines == 2 else 1.0
        C, l1_ratio = settings.C / penalty, l1_ratio / penalty
        twin.set_params(**{"alpha": inverse(C)} if "alpha" in defaults else {"C": C})
        if l1_ratio:
            twin.set_params(l1_ratio=l1_ratio, solver="saga")
        if l1_ratio and defaults.get("penalty") == "l2":  # before 1.8, the ratio alone is ignored
            twin.set_params(penalty="elasticnet")
        # There, "liblinear" has no softmax: it predicts many classes one against the rest.
        if self.solver == "liblinear" and lines == 1 and l1_ratio in (0, 1) and C < np.inf:
            twin.set_params(solver="liblinear")
            if settings.intercept_scaling != 1:
                twin.set_params(intercept_scaling=settings.intercept_scaling)
            if l1_ratio and defaults.get("penalty") == "l2":
                twin.set_params(penalty="l1", l1_ratio=None)
        return self._fill_twin(twin)


class LogisticRegression(LogisticClassifier):
    """Logistic regression for two classes, softmax regression for more.

    Minimises (1 − l1_ratio) ½‖w‖² + l1_ratio ‖w‖₁ + C Σ loss, with an unpenalised intercept.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older spelling of `l1_ratio` and of `C=inf`.
    C : float, default=1.0
        The weight of the loss; `inf` is no penalty.
    alpha : float, optional
        1 / C, in place of `C`.
    l1_ratio : float from 0 to 1, default=0.0
    penalty_weights : array or dict, optional
        A factor ≥ 0 on each feature's penalty, L1 and L2 alike; 0 leaves it unpenalised. A dict
        goes by column name, and columns that it leaves out get 1.
    bounds : (lower, upper), optional
        For the coefficients of every class, but not the intercept. Each is a number, None, an
        array, or a dict by column name, in which columns left out have no bound.
    tol : float, default=1e-6
        The objective is proved to be within this fraction of its optimum, or a warning says why
        not.
    solver : str, default="auto"
        "gd" is plain gradient descent at `learning_rate`. scikit-learn's names all mean "auto",
        except that "liblinear" penalises the intercept, divided by `intercept_scaling`.
    max_iter, max_time : optional
        Budgets, in outer iterations and in seconds.
    n_jobs : int, optional
        Threads. The default is all that this process may use.
    fit_intercept, class_weight, warm_start, random_state, verbose, dual
        As in scikit-learn; `dual` changes nothing.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, gap_, converged_, history_
        What the fit reached, and how.
    model_ : LinearModel
    """

    _takes_multilabel = True

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        penalty_weights: Any = None,
        bounds: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.penalty_weights = penalty_weights
        self.bounds = bounds
        self.random_state = random_state
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """X is an array, a sparse matrix, a DataFrame, or a Dask array or DataFrame.

        A matrix y of zeros and ones, dense or sparse, is multilabel: each column gets a line of
        `coef_`, and `predict` gives such a matrix.

        `offset` is a known part of each row's score, such as another model's log odds: a number
        for each row, or with more than two classes one for each row and class or label.
        """
        self._take_fit(self._train(X, y, self._fit_settings(), sample_weight, offset), y)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows, by weight, that are predicted right with this `offset`."""
        return self._accuracy(X, y, sample_weight, offset)

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.linear_model.LogisticRegression` that predicts the same."""
        return self._twin(self._fitted_settings())

    def _take_fit(self, fit: Fit[LinearModel], y: Any) -> None:
        self._adopt_linear(fit, y, n_iter_=np.array([fit.n_iter], np.int32))

    def _fit_settings(self) -> LinearSettings:
        require_choice("warm_start", self.warm_start, (True, False))
        C = self._loss_weight()
        settings = self._settings(C, self.l1_ratio, self.learning_rate)
        if self.penalty is None and (C not in (1, np.inf) or self.l1_ratio):
            warnings.warn(
                "Setting penalty=None will ignore the C, alpha and l1_ratio given.", stacklevel=3
            )
        return settings

    def _fitted_settings(self) -> LinearSettings:
        return self._settings(self._loss_weight(), self.l1_ratio, self.learning_rate)

    def _loss_weight(self) -> float:
        """C, however it is spelled."""
        C = 1.0 if is_unset(self.C) else self.C
        if self.alpha is None:
            return C
        if not (is_number(C) and C == 1):
            raise ValueError("Set either 'alpha' or 'C', but not both: alpha is 1 / C.")
        require_at_least_zero("alpha", self.alpha)
        return inverse(self.alpha)


class SoftmaxRegression(LogisticRegression):
    __doc__ = (LogisticRegression.__doc__ or "").replace(
        "Logistic regression for two classes, softmax regression for more.",
        "Softmax regression: one line of `coef_` per class, also for two classes.",
    )

    _loss = "softmax"
    _takes_multilabel = False
