"""The kernel SVM."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastlin.data.matrices import Array
from fastlin.estimators.base import Classifier
from fastlin.models.kernel import KernelModel
from fastlin.training.kernel import train_kernel
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.settings import require_choice


def _model_field(name: str, assignable: bool = False) -> Any:
    """An attribute that lives in `model_`. Predictions can follow an assignment, not an edit."""

    def read(self: "SVC") -> Any:
        value = getattr(self.model_, name)
        if isinstance(value, np.ndarray) and name != "intercept":
            value = value.view()
            value.flags.writeable = False
        return value

    def write(self: "SVC", value: Any) -> None:
        value, shape = np.array(value, float), np.shape(read(self))
        if value.shape != shape or not np.isfinite(value).all():
            raise ValueError(f"{name}_ must be finite and keep its shape, {shape}.")
        changes: dict[str, Any] = {"weights": value} if name == "coef" else {name: value}
        if name == "dual_coef":
            changes["weights"] = None
        self.model_ = replace(self.model_, **changes)

    return property(read, write if assignable else None)


def _has_probabilities(self: "SVC") -> bool:
    if self.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class SVC(Classifier):
    """A support vector machine with a kernel, one class against one.

    Parameters
    ----------
    C : float, default=1.0
        The bound on α; `inf` is the hard margin.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable gets X as it is given; in predictions, X and the support vectors.
    tol : float, default=1e-3
        The bound on the violation of optimality, as in LIBSVM.
    probability : bool, default=False
        Calibrate on held-out folds. `predict` is then the likeliest class, and
        `decision_function` gives calibrated scores unless its shape is "ovo".
    break_ties : bool, default=True
        Settle tied votes by margin; False is LIBSVM's vote.
    cache_size : float, default=200
        The most memory for kernel rows, in MB.
    max_iter, max_time, n_jobs
        As in LogisticRegression.
    degree, gamma, coef0, class_weight, decision_function_shape, random_state, verbose, shrinking
        As in scikit-learn; `shrinking` changes nothing.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, class_weight_
        As in scikit-learn.
    objective_, gap_, converged_, n_iter_, history_
        D(α) summed over the pairs of classes, the largest violation, and so on.
    model_ : KernelModel
    """

    model_: KernelModel
    dual_coef_ = _model_field("dual_coef", assignable=True)
    intercept_ = _model_field("intercept", assignable=True)
    _coef = _model_field("coef", assignable=True)
    support_ = _model_field("support")
    n_support_ = _model_field("n_support")
    support_vectors_ = _model_field("support_vectors")

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; or the square precomputed kernel."""
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        require_choice("shrinking", self.shrinking, (True, False))
        require_choice("probability", self.probability, (True, False, "deprecated"))
        settings = KernelSettings(
            self.kernel,
            self.C,
            self.gamma,
            self.degree,
            self.coef0,
            self.class_weight,
            self.tol,
            self.cache_size,
            self.probability not in (False, "deprecated"),
            self.break_ties,
            self._budget(),
        )
        fit = train_kernel(X, self._check_training_data(X, y), settings, sample_weight)
        model = fit.model
        model.n_jobs = self.n_jobs
        self._adopt(
            fit,
            y,
            model.n_features,
            model_=model,
            n_iter_=fit.iterations,
            class_weight_=fit.class_weights,
            fit_status_=int(not fit.converged),
        )
        return self

    @property
    def coef_(self) -> Any:
        """The weights of each pair of classes, for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel.")
        check_is_fitted(self)
        return self._coef

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self._coef = value

    def decision_function(self, X: Any) -> Array:
        """A score per class, or per pair for "ovo"; for two classes, one score."""
        model = self._model_for(X)
        return (
            model.pair_scores(X)
            if self.decision_function_shape == "ovo"
            else model.decision_function(X)
        )

    def predict(self, X: Any) -> Array:
        """The class with most votes, or the likeliest one with `probability=True`."""
        return self._model_for(X).predict(X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._calibrated_model(X).predict_proba(X)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return self._calibrated_model(X).predict_log_proba(X)

    def _calibrated_model(self, X: Any) -> KernelModel:
        model = self._model_for(X)
        if model.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False."
            )
        return model

    def _current_model(self) -> KernelModel:
        """Since the fit, options may have been set and classes renamed."""
        classes = np.asarray(self.classes_)
        return self.model_.with_options(classes, bool(self.break_ties), self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
