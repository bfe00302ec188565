"""Writes an estimator and the steps before it as one model file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from os import PathLike
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from fastlin.estimators.base import Estimator
from fastlin.estimators.table_encoder import TableEncoder
from fastlin.models.base import Model
from fastlin.models.columns import Columns
from fastlin.tables.scaling import Scaling


def save(estimator: Any, path: str | PathLike[str]) -> None:
    """Writes a model file, which `fastlin.load` and `fastlin predict` read without scikit-learn.

    Takes a fitted fastlin estimator, a `Pipeline` that ends in one, or a search whose
    `best_estimator_` is either. The pipeline may start with a `TableEncoder`, and have any
    `StandardScaler`, `MinMaxScaler` and `MaxAbsScaler` steps; the loaded model then takes the raw
    rows. Any other step is a ValueError that names it, as a model file holds no code.
    """
    (estimator if isinstance(estimator, Model) else _as_model(estimator)).save(path)


def _as_model(estimator: Any) -> Model:
    *steps, (name, last) = _steps("estimator", estimator)
    if not isinstance(last, Estimator):
        raise _refusal(name, last, "the last step must be a fitted fastlin estimator")
    check_is_fitted(last)
    model = last._current_model()
    if not steps:
        return model

    first = steps[0][1]
    encoder = first if type(first) is TableEncoder else None
    scalings = [_scaling(name, step) for name, step in steps[bool(encoder) :]]
    layout, names = None, getattr(first, "feature_names_in_", None)
    if encoder:
        names, layout = encoder.get_feature_names_out(), encoder.layout_
        scalings = [encoder.scaling_, *scalings] if encoder.scaling_ else scalings
    widths = {len(scaling.centre) for scaling in scalings} | (
        {layout.n_features} if layout else set()
    )
    if widths != {model.n_features}:
        raise ValueError("The pipeline's steps were not fitted together: their widths differ.")
    scaling = reduce(Scaling.then, scalings) if scalings else None
    columns = Columns([], scaling, layout, from_file=False)
    return replace(model, columns=columns, feature_names=names)


def _steps(name: str, estimator: Any) -> Iterator[tuple[str, Any]]:
    """The steps that do something, of nested pipelines too."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        yield name, estimator
        return
    for name, step in estimator.steps:
        if step not in (None, "passthrough"):
            yield from _steps(name, step)


def _scaling(name: str, step: Any) -> Scaling:
    kind = type(step)  # a subclass may do anything
    if kind is TableEncoder:
        raise _refusal(name, step, "it must be the first step")
    if kind not in (StandardScaler, MinMaxScaler, MaxAbsScaler):
        reason = (
            "a model file holds only TableEncoder, StandardScaler, MinMaxScaler and MaxAbsScaler"
        )
        raise _refusal(name, step, reason)
    if getattr(step, "clip", False):
        raise _refusal(name, step, "a model file cannot hold clip=True")
    check_is_fitted(step)
    zeros = np.zeros(step.n_features_in_)
    if kind is MinMaxScaler:
        factor = zeros + step.scale_
        return Scaling(step.data_min_ - step.feature_range[0] / factor, factor)
    centre = step.mean_ if getattr(step, "with_mean", False) else 0
    return Scaling(zeros + centre, 1 / (zeros + (1 if step.scale_ is None else step.scale_)))


def _refusal(name: str, step: Any, reason: str) -> ValueError:
    return ValueError(f"{name!r}, a {type(step).__name__}, cannot be saved: {reason}.")
