"""What all fitted models have in common."""

from collections.abc import Callable
from functools import wraps
from os import PathLike
from typing import Any, ClassVar, Literal, TypeVar, cast

import numpy as np

from fastlin._native.threads import thread_limit
from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.models.files import write_model
from fastlin.tables.layout import column_names

LEFT_OUT = -1e30  # the score of a class that had no weight in the fit

Task = Literal["classification", "multilabel", "regression", "novelty detection"]
Method = TypeVar("Method", bound=Callable[..., Any])

KINDS: dict[str, type["Model"]] = {}


class Model:
    """A dataclass of plain arrays. A subclass that names a `kind` is what such a file loads as."""

    kind: ClassVar[str]
    task: ClassVar[Task] = "classification"
    classes: Array  # for classification and multilabel only
    feature_names: Array | None
    columns: Any

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def gives_probabilities(self) -> bool:
        """Whether `predict_proba` works: the model has a link for it, or was calibrated."""
        fields = vars(self)
        return fields.get("link", "none") != "none" or fields.get("calibration") is not None

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one .npz file that `fastlin.load` reads. A failure leaves an older one intact."""
        write_model(path, self.kind, vars(self))

    def _summary(self, description: str, n_features: int) -> str:
        features = f"{n_features:,} feature{'' if n_features == 1 else 's'}"
        noun = {"classification": "classes", "multilabel": "labels"}.get(self.task)
        classes = f"{len(self.classes):,} {noun}, " if noun else ""
        return f"<{type(self).__name__}: {description}; {classes}{features}>"

    def _check_names(self, X: Any) -> None:
        if self.feature_names is None or (names := feature_names_of(X)) is None:
            return
        if not np.array_equal(names, self.feature_names):
            takes_tables = self.columns is not None and self.columns.table is not None
            way_out = " Score a raw Dask table with its map_partitions." * takes_tables
            raise ValueError(
                f"X has the columns {names.tolist()}, but the model was fitted on "
                f"{self.feature_names.tolist()}, in that order.{way_out}"
            )

    def _matrix(self, X: Any, n_features: int) -> Matrix:
        if self.columns is not None and self.columns.is_raw(X):
            return as_matrix(self.columns.encode(X))
        self._check_names(X)
        matrix = as_matrix(X)
        if matrix.columns != n_features:
            raise ValueError(
                f"X has {matrix.columns} features, but the model is expecting {n_features} "
                "features as input."
            )
        return matrix if self.columns is None else as_matrix(self.columns.scale(matrix.source))

    def _best_class(self, scores: Array) -> Array:
        best = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes.take(best)


def within_n_jobs(method: Method) -> Method:
    """Holds all that a model's method does to its `n_jobs`, the checks of its input included."""

    @wraps(method)
    def limited(model: Any, *arguments: Any, **keywords: Any) -> Any:
        if model.n_jobs is None:
            return method(model, *arguments, **keywords)
        with thread_limit(model.n_jobs):
            return method(model, *arguments, **keywords)

    return cast(Method, limited)


def feature_names_of(X: Any) -> Array | None:
    """A table's column names, if they are all strings."""
    names = column_names(X)
    return None if names is None else np.array(names, object)
