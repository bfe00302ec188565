"""What the kernel models share: scores that are sums over support vectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.kernels import Kernel, call_kernel
from fastlin.data.matrices import Array, Matrix, check_values, is_sparse
from fastlin.models.base import Model
from fastlin.models.expansion import Expansion
from fastlin.models.linear import apply_weights

PARAMETERS = {"rbf": ["gamma"], "poly": ["degree", "gamma", "coef0"], "sigmoid": ["gamma", "coef0"]}


class KernelMachine(Model):
    """Its subclasses are dataclasses with these fields."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    title: ClassVar[str] = "SVM"
    kernel: Kernel
    support_vectors: Any
    support: Array
    dual_coef: Array
    intercept: Array
    n_features: int
    weights: Array | None
    n_jobs: int | None

    @cached_property
    def coef(self) -> Any:
        """The linear kernel's weights, a line for each score; sparse if the support vectors are."""
        from scipy.sparse import csr_matrix

        if self.weights is not None:
            return csr_matrix(self.weights) if is_sparse(self.support_vectors) else self.weights
        return self._by_output() @ self.support_vectors

    @property
    def description(self) -> str:
        kernel, count = self.kernel, len(self.support)
        name = "a callable" if callable(kernel.name) else f"the {kernel.name}"
        facts = [
            f"{key} = {getattr(kernel, key):g}" for key in PARAMETERS.get(str(kernel.name), [])
        ]
        vectors = f"{count:,} support vector{'' if count == 1 else 's'}"
        return ", ".join([f"{self.title} with {name} kernel", *facts, vectors])

    def __repr__(self) -> str:
        return self._summary(self.description, self.n_features)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _expansion(self) -> Expansion:
        raise NotImplementedError

    @cached_property
    def _dense_coef(self) -> Array:
        if self.weights is None and is_sparse(self.coef):
            return self.coef.toarray("F")
        return np.asarray(self.coef if self.weights is None else self.weights, float)

    def _rows(self, X: Any) -> Matrix:
        if callable(self.kernel.name):
            rows = call_kernel(self.kernel.name, X, self.support_vectors)
        else:
            rows = self._matrix(X, self.n_features)
        if rows.sparse and self.kernel.name == "precomputed":
            raise ValueError("A precomputed kernel must be dense, not sparse.")
        if self.kernel.name != "linear":
            check_values(rows)
        return rows

    def _map(
        self,
        finish: Callable[[Array], Array],
        X: Matrix,
        rows: Array | None = None,
        quick: bool = False,
    ) -> Array:
        """Applies `finish` to the scores (scores × rows) of one batch of rows after another."""
        intercept = np.asarray(self.intercept, float)
        if not np.isfinite(intercept).all():
            raise ValueError("The model's intercept is not finite.")
        if self.kernel.name == "linear":
            link = loops.Link.SCORES
            return finish(apply_weights(X, self._dense_coef, intercept, link, self.n_jobs, False).T)
        rows = np.arange(X.rows) if rows is None else rows
        stretches = self._expansion.scores(X, rows, quick, thread_count(self.n_jobs))
        return np.concatenate([finish(scores + intercept[:, None]) for scores in stretches])

    def _with(self, **changes: Any) -> Self:
        """A copy that shares all that was prepared for predictions."""
        model = replace(self, **changes)
        prepared = "_dense_coef" if self.kernel.name == "linear" else "_expansion"
        setattr(model, prepared, getattr(self, prepared))
        return model

    def _by_output(self) -> Any:
        """The coefficients, as a sparse matrix of scores × support vectors."""
        raise NotImplementedError
