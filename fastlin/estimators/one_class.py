"""Novelty detection by the one-class SVM."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from fastlin.data.matrices import Array
from fastlin.estimators.kernel import KernelEstimator
from fastlin.models.kernel_function import OneClassModel
from fastlin.training.fit import Fit
from fastlin.training.kernel import train_kernel
from fastlin.training.kernel_settings import KernelSettings


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Finds a region that holds most of the rows, and calls what lies outside it an outlier.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows, by weight, lies outside the region, and at least
        this share are support vectors.
    tol : float, default=1e-3
        The bound on the violation of optimality, as in LIBSVM. If the scores cannot reach 1, it is
        multiplied by their scale; if they are huge, 1e-13 of their scale will do.
    kernel, degree, gamma, coef0, cache_size, max_iter, max_time, n_jobs, verbose, shrinking
        As in SVC.
    random_state : int, default=None
        Seeds the order in which rows are taken. None is the same as 0, so that fits repeat.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, offset_
        As in scikit-learn.
    objective_, gap_, converged_, n_iter_, history_
        The dual objective, the violation of optimality, and so on.
    model_ : OneClassModel
    """

    model_: OneClassModel

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; or the square precomputed kernel. y is
        ignored."""
        settings = self._fit_settings()
        self._take_fit(
            train_kernel(X, self._check_training_data(X, None), settings, sample_weight), y
        )
        return self

    @property
    def offset_(self) -> Array:
        """`score_samples` less `decision_function`."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Array:
        """Each row's signed score: negative for an outlier."""
        return self._model_for(X).decision_function(X)

    def score_samples(self, X: Any) -> Array:
        """The kernel sum behind `decision_function`: larger for more usual rows."""
        return self._model_for(X).score_samples(X)

    def predict(self, X: Any) -> Array:
        """1 for an inlier, and −1 for an outlier."""
        return self._model_for(X).predict(X)

    def _fit_settings(self) -> KernelSettings:
        return self._settings(task="novelty detection", nu=self.nu)

    def _take_fit(self, fit: Fit[OneClassModel], y: Any) -> None:
        self._keep(fit, fit.model.n_features, **self._attributes(fit))
