"""What the kernel estimators share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastlin.estimators.base import Estimator
from fastlin.training.fit import Fit
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.settings import require_choice


def _model_field(name: str, assignable: bool = False) -> Any:
    """An attribute that lives in `model_`. Predictions can follow an assignment, not an edit."""

    def read(self: "KernelEstimator") -> Any:
        value = getattr(self.model_, name)
        if isinstance(value, np.ndarray) and name != "intercept":
            value = value.view()
            value.flags.writeable = False
        return value

    def write(self: "KernelEstimator", value: Any) -> None:
        value, shape = np.array(value, float), np.shape(read(self))
        if value.shape != shape or not np.isfinite(value).all():
            raise ValueError(f"{name}_ must be finite and keep its shape, {shape}.")
        changes: dict[str, Any] = {"weights": value} if name == "coef" else {name: value}
        if name == "dual_coef":
            changes["weights"] = None
        self.model_ = replace(self.model_, **changes)

    return property(read, write if assignable else None)


_COEF = _model_field("coef", assignable=True)  # no attribute, as only the linear kernel has it


class KernelEstimator(Estimator):
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float | str
    model_: Any

    dual_coef_ = _model_field("dual_coef", assignable=True)
    intercept_ = _model_field("intercept", assignable=True)
    support_ = _model_field("support")
    n_support_ = _model_field("n_support")
    support_vectors_ = _model_field("support_vectors")

    @property
    def coef_(self) -> Any:
        """The linear kernel's weights; a classifier has a line for each pair of classes."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel.")
        check_is_fitted(self)
        return _COEF.fget(self)

    @coef_.setter
    def coef_(self, value: Any) -> None:
        _COEF.fset(self, value)

    def _settings(self, **own: Any) -> KernelSettings:
        require_choice("shrinking", self.shrinking, (True, False))
        return KernelSettings(
            kernel=self.kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            tol=self.tol,
            cache_size=self.cache_size,
            budget=self._budget(),
            **own,
        )

    def _attributes(self, fit: Fit[Any]) -> dict[str, Any]:
        fit.model.n_jobs = self.n_jobs
        iterations = fit.n_iter if fit.iterations is None else fit.iterations
        return {"model_": fit.model, "n_iter_": iterations, "fit_status_": int(not fit.converged)}

    def _current_model(self) -> Any:
        return self.model_.with_options(self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
