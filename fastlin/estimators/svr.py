"""Support vector regression with a kernel."""

from typing import Any, Self

from fastlin.data.matrices import Array
from fastlin.estimators.base import Regressor
from fastlin.estimators.kernel import KernelEstimator
from fastlin.models.kernel_function import KernelRegressionModel
from fastlin.training.fit import Fit
from fastlin.training.kernel import train_kernel
from fastlin.training.kernel_settings import KernelSettings, require_nu


class KernelRegressor(KernelEstimator, Regressor):
    model_: KernelRegressionModel

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix or a DataFrame; or the square precomputed kernel."""
        settings = self._fit_settings()
        self._take_fit(train_kernel(X, self._check_training_data(X, y), settings, sample_weight), y)
        return self

    def predict(self, X: Any) -> Array:
        """The fitted function's value for each row."""
        return self._model_for(X).predict(X)

    def _fit_settings(self) -> KernelSettings:
        raise NotImplementedError

    def _take_fit(self, fit: Fit[KernelRegressionModel], y: Any) -> None:
        self._adopt(fit, fit.model.n_features, **self._attributes(fit))


class SVR(KernelRegressor):
    """Support vector regression: errors up to ε are free, and larger ones cost in proportion.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit by which a target lies outside the tube. Scale it as y is scaled.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of y.
    tol : float, default=1e-3
        The bound on the violation of optimality, in the units of y, as in LIBSVM. If y's spread is
        below 1 it is multiplied by that; and the default asks for no more than 1e-9 of the spread.
    kernel, degree, gamma, coef0, cache_size, max_iter, max_time, n_jobs, verbose, shrinking
        As in SVC.
    random_state : int, default=None
        Seeds the order in which rows are taken. None is the same as 0, so that fits repeat.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in scikit-learn.
    objective_, gap_, converged_, n_iter_, history_
        The dual objective, the violation of optimality, and so on.
    model_ : KernelRegressionModel
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_settings(self) -> KernelSettings:
        return self._settings(task="regression", C=self.C, epsilon=self.epsilon)


class NuSVR(KernelRegressor):
    """`SVR` that finds the width of its tube from a share of the rows, ν.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows, by weight, lies outside the tube; and unless the tube has
        no width, at least this share are support vectors.
    C : float, default=1.0
        The cost of each unit by which a target lies outside the tube. Scale it as y is scaled.
    tol : float, default=1e-3
        The bound on the violation of optimality, in the units of y, as in LIBSVM. If y's spread is
        below 1 it is multiplied by that; and the default asks for no more than 1e-9 of the spread.
    kernel, degree, gamma, coef0, cache_size, max_iter, max_time, n_jobs, verbose, shrinking
        As in SVC.
    random_state : int, default=None
        Seeds the order in which rows are taken. None is the same as 0, so that fits repeat.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in scikit-learn.
    objective_, gap_, converged_, n_iter_, history_
        The dual objective, the violation of optimality, and so on.
    model_ : KernelRegressionModel
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_settings(self) -> KernelSettings:
        require_nu(self.nu)
        return self._settings(task="regression", C=self.C, nu=self.nu)
