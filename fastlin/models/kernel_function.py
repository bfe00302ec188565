"""Fitted kernel models with one score: regression, and the one-class SVM."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastlin.data.kernels import Kernel
from fastlin.data.matrices import Array
from fastlin.models.base import within_n_jobs
from fastlin.models.expansion import Expansion
from fastlin.models.kernel_machine import KernelMachine


@dataclass(eq=False, repr=False)
class KernelFunction(KernelMachine):
    """f(x) = Σ dual_coef[0, s] K(support vector s, x) + intercept[0], as in scikit-learn."""

    kernel: Kernel
    support_vectors: Any
    support: Array
    dual_coef: Array
    intercept: Array
    n_features: int
    feature_names: Array | None = None
    columns: Any = None
    # The linear kernel's, as summing the support vectors may lose too many digits.
    weights: Array | None = field(default=None, kw_only=True)
    n_jobs: int | None = field(default=None, kw_only=True)

    @property
    def n_support(self) -> Array:
        return np.array([len(self.support)], np.int32)

    def with_options(self, n_jobs: int | None) -> Self:
        """The same model, predicting on other threads. It shares all that was prepared."""
        return self if n_jobs == self.n_jobs else self._with(n_jobs=n_jobs)

    @within_n_jobs
    def _values(self, X: Any) -> Array:
        return self._map(lambda scores: scores[0], self._rows(X))

    def _by_output(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self.dual_coef)

    @cached_property
    def _expansion(self) -> Expansion:
        """As of a pair of classes, of which the second is empty."""
        sizes = np.pad(self.n_support, (0, 1))
        return Expansion(self.kernel, self.support_vectors, self.support, sizes, self.dual_coef)


class KernelRegressionModel(KernelFunction):
    """An ε-SVR or a ν-SVR."""

    kind = "kernel_regression"
    task = "regression"
    title = "Support vector regression"

    def predict(self, X: Any) -> Array:
        """f(x) for each row."""
        return self._values(X)


class OneClassModel(KernelFunction):
    """A one-class SVM."""

    kind = "one_class"
    task = "novelty detection"
    title = "One-class SVM"

    def decision_function(self, X: Any) -> Array:
        """f(x), which is negative for an outlier."""
        return self._values(X)

    def score_samples(self, X: Any) -> Array:
        """f(x) without its intercept."""
        return self._values(X) - self.intercept

    def predict(self, X: Any) -> Array:
        """1 for an inlier, and −1 for an outlier."""
        return np.where(self._values(X) >= 0, 1, -1)
