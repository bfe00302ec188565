"""The kernel SVMs that classify."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastlin.data.matrices import Array
from fastlin.estimators.base import Classifier
from fastlin.estimators.kernel import KernelEstimator
from fastlin.models.kernel import KernelModel
from fastlin.training.fit import Fit
from fastlin.training.kernel import train_kernel
from fastlin.training.kernel_settings import KernelSettings, require_nu
from fastlin.training.settings import require_choice


def _has_probabilities(self: "KernelClassifier") -> bool:
    if self.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class KernelClassifier(KernelEstimator, Classifier):
    """One class against one."""

    class_weight: Any
    probability: Any
    decision_function_shape: str
    break_ties: bool
    model_: KernelModel

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; or the square precomputed kernel."""
        settings = self._fit_settings()
        self._take_fit(train_kernel(X, self._check_training_data(X, y), settings, sample_weight), y)
        return self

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

    def _fit_settings(self) -> KernelSettings:
        raise NotImplementedError

    def _settings(self, **own: Any) -> KernelSettings:
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        require_choice("probability", self.probability, (True, False, "deprecated"))
        return super()._settings(
            class_weight=self.class_weight,
            probability=self.probability not in (False, "deprecated"),
            break_ties=self.break_ties,
            **own,
        )

    def _take_fit(self, fit: Fit[KernelModel], y: Any) -> None:
        own = self._attributes(fit)
        self._adopt(fit, y, fit.model.n_features, class_weight_=fit.class_weights, **own)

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


class SVC(KernelClassifier):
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
    cache_size : float or "auto", default="auto"
        The most memory for kernel rows, in MB; only what is needed is taken. "auto" is a quarter
        of what the process may use, times the fit's share of the cores.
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
        cache_size: float | str = "auto",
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

    def _fit_settings(self) -> KernelSettings:
        return self._settings(C=self.C)


class NuSVC(KernelClassifier):
    """`SVC` with a share of the rows, ν, in place of C.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of the rows, by weight, lies inside the margin
        or beyond it, and at least this share are support vectors. It can be at most twice the
        smaller class's share. If it is so small that the margin vanishes, the fit warns.
    class_weight : dict or "balanced", default=None
        Multiplies the rows' weights. With "balanced", every ν is feasible.
    tol : float, default=1e-3
        The bound on the violation of optimality, as in LIBSVM. The fit goes further if that is
        needed to resolve a thin margin.
    kernel, degree, gamma, coef0, probability, break_ties, decision_function_shape, cache_size
        As in SVC.
    max_iter, max_time, n_jobs, random_state, verbose, shrinking
        As in SVC.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, class_weight_
        As in scikit-learn: scaled so that the margin is 1.
    objective_, gap_, converged_, n_iter_, history_
        As in SVC, but before that scaling: α is at most the row's weight.
    model_ : KernelModel
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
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

    def _fit_settings(self) -> KernelSettings:
        require_nu(self.nu)
        return self._settings(nu=self.nu)
