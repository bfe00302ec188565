"""Logistic and softmax regression."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np

from fastlin.data.matrices import Array
from fastlin.estimators.linear import LinearClassifier
from fastlin.training.settings import LinearSettings, require_choice, require_positive

SOLVERS = ("auto", "gd", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
UNSET = "deprecated"  # scikit-learn's default for `penalty`


class LogisticClassifier(LinearClassifier):
    """The part that LogisticRegression shares with its cross-validating form."""

    _loss: ClassVar[str] = "logistic"

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._model_for(X).predict_proba(X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`; finite even where that rounds to zero."""
        return self._model_for(X).predict_log_proba(X)

    def _settings(
        self, C: float, l1_ratio: float | None, learning_rate: float | None = None
    ) -> LinearSettings:
        require_choice("solver", self.solver, SOLVERS)
        require_choice("penalty", self.penalty, (UNSET, "l1", "l2", "elasticnet", None))
        require_choice("dual", self.dual, (True, False))
        require_positive("intercept_scaling", self.intercept_scaling)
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
            self.intercept_scaling if self.solver == "liblinear" else None,
            self.class_weight,
            self.tol,
            self._budget(),
            self.solver == "gd",
            learning_rate,
        )

    def _twin(self, settings: LinearSettings) -> Any:
        from sklearn.linear_model import LogisticRegression

        solver = (
            "liblinear" if self.solver == "liblinear" else "saga" if settings.l1_ratio else "lbfgs"
        )
        # Two lines of weights ±w/2 carry half the L2 penalty of one line w.
        halved = len(self.model_.coef) == 2 and not settings.l1_ratio
        twin = LogisticRegression(
            C=settings.C * (1 + halved),
            fit_intercept=self.fit_intercept,
            solver=solver,
            intercept_scaling=self.intercept_scaling,
            class_weight=self.class_weight,
        )
        if settings.l1_ratio:
            twin.l1_ratio = settings.l1_ratio
            if twin.penalty != UNSET:  # before scikit-learn 1.8, the ratio alone has no effect
                twin.penalty = "elasticnet"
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
    l1_ratio : float from 0 to 1, default=0.0
    tol : float, default=1e-6
        The objective ends within this fraction of its optimum, or a warning says why not.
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

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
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
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, a DataFrame, or a Dask array or DataFrame."""
        settings = self._settings(self.C, self.l1_ratio, self.learning_rate)
        fit = self._train(X, y, settings, sample_weight)
        self._adopt_linear(fit, n_iter_=np.array([fit.n_iter], np.int32))
        return self

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.linear_model.LogisticRegression` that predicts the same."""
        return self._twin(self._settings(self.C, self.l1_ratio, self.learning_rate))


class SoftmaxRegression(LogisticRegression):
    """As LogisticRegression, but with one line of `coef_` per class, also for two classes."""

    _loss = "softmax"
