"""The linear SVM."""

from typing import Any, Self

from fastlin.estimators.linear import LinearClassifier
from fastlin.models.linear import LinearModel
from fastlin.training.fit import Fit
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.settings import require_choice


class LinearSVC(LinearClassifier):
    """A linear SVM, one class against the rest.

    Minimises ½‖w‖² (or ‖w‖₁) + C Σ loss, with an unpenalised intercept.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    tol : float, optional
        The objective is proved to be within this fraction of its optimum, or a warning says why
        not.
        The default is 1e-6, and 1e-4 for the hinge.
    C : float, default=1.0
        The weight of the loss; `inf` is the hard margin.
    intercept_scaling : float, optional
        If given, the intercept divided by this is penalised like a weight, as in LIBLINEAR.
    penalty_weights : array or dict, optional
        A factor ≥ 0 on each feature's penalty, L1 and L2 alike; 0 leaves it unpenalised. A dict
        goes by column name, and columns that it leaves out get 1.
    max_iter, max_time, n_jobs, warm_start
        As in LogisticRegression, whose attributes this has too.
    fit_intercept, class_weight, random_state, verbose, dual, multi_class
        As in scikit-learn; `dual` changes nothing, and `multi_class` must be "ovr".
    """

    _has_probabilities = False
    _takes_multilabel = True

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float | None = None,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        penalty_weights: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.penalty_weights = penalty_weights
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; for the squared hinge, also from Dask.

        A matrix y of zeros and ones, dense or sparse, is multilabel: each column gets a line of
        `coef_`, and `predict` gives such a matrix.
        """
        self._take_fit(self._train(X, y, self._fit_settings(), sample_weight), y)
        return self

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.svm.LinearSVC` that predicts the same."""
        from sklearn.svm import LinearSVC

        twin = LinearSVC(
            self.penalty,
            self.loss,
            C=self.C,
            fit_intercept=self.fit_intercept,
            intercept_scaling=self.intercept_scaling or 1,
            class_weight=self.class_weight,
        )
        return self._fill_twin(twin)

    def _take_fit(self, fit: Fit[LinearModel], y: Any) -> None:
        self._adopt_linear(fit, y, n_iter_=fit.n_iter)

    def _fit_settings(self) -> LinearSettings:
        require_choice("warm_start", self.warm_start, (True, False))
        if isinstance(self.multi_class, str) and self.multi_class == "crammer_singer":
            raise ValueError("multi_class='crammer_singer' is not supported; fastlin has 'ovr'.")
        require_choice("multi_class", self.multi_class, ("ovr",))
        require_choice("penalty", self.penalty, ("l2", "l1"))
        require_choice("loss", self.loss, ("squared_hinge", "hinge"))
        require_choice("dual", self.dual, ("auto", True, False))
        if self.penalty == "l1" and self.C == float("inf"):
            raise ValueError("The hard margin, C=inf, needs penalty='l2'.")
        return LinearSettings(
            self.loss,
            self.C,
            float(self.penalty == "l1"),
            self.fit_intercept,
            self.intercept_scaling,
            self.class_weight,
            self.tol,
            self._budget(),
            penalty_weights=self.penalty_weights,
        )
