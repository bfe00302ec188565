"""A linear model's coefficients, by name."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastlin.cli.dataset import FileData
from fastlin.cli.labels import class_names
from fastlin.data.matrices import is_sparse
from fastlin.extras import import_extra
from fastlin.models.loading import AnyModel
from fastlin.tables.wording import printable

N_LARGEST = 10


def describe_largest(model: AnyModel) -> Iterator[str]:
    """Nothing, unless the model has a line of coefficients for each class, or just one."""
    kernel = getattr(model, "kernel", None)
    if kernel and (kernel.name != "linear" or len(class_names(model)) > 2):
        return
    stored: Any = model.coef
    coef = np.atleast_2d(stored.toarray() if is_sparse(stored) else stored)
    classes = class_names(model)
    if model.task != "multilabel" and len(classes) == 2:
        coef, classes = coef if len(coef) == 1 else np.diff(coef, axis=0), classes[1:]
    sizes = np.abs(coef).ravel()
    largest = np.argpartition(sizes, -min(N_LARGEST, len(sizes)))[-N_LARGEST:]
    for place in sorted(largest[sizes[largest] > 0], key=lambda place: (-sizes[place], place)):
        line, feature = divmod(place, model.n_features)
        towards = f" (for {printable(classes[line])})" if classes else ""
        yield f"{coef[line, feature]:<+11.4g}{printable(_name(model, feature))}{towards}"


def tabulate(X: Any, y: Any, data: FileData, settings: Any, model: Any) -> tuple[str, list[str]]:
    """The table for --summary, and warnings about it. X is scaled."""
    import_extra("pandas", "tables")
    from fastlin.training.inference import coef_table

    names = [printable(_name(model, feature)) for feature in range(model.n_features)]
    bare = replace(model, columns=None, feature_names=np.array(names, object))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = coef_table(X, y, settings, bare, data.weights, data.offset)
    if table.index.nlevels == 2:
        spellings = map(printable, class_names(model))
        table = table.rename(dict(zip(model.classes.tolist(), spellings, strict=True)), level=0)
    doubts = [str(warning.message) for warning in caught]
    return table.to_string(float_format="{:.5g}".format, index_names=False), doubts


def _name(model: AnyModel, feature: int) -> str:
    if model.feature_names is not None:
        return model.feature_names[feature]
    if model.columns is not None and model.columns.from_file:
        return f"index {feature + model.columns.index_base}"
    return f"x{feature}"
