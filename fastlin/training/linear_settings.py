"""What a linear fit is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fastlin.data.matrices import Array, as_floats
from fastlin.models.base import feature_names_of
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.training.settings import (
    Budget,
    is_number,
    require,
    require_at_least_zero,
    require_choice,
    require_positive,
    require_weights,
)

HINGE_OF = {"epsilon_insensitive": "hinge", "squared_epsilon_insensitive": "squared_hinge"}


@dataclass(frozen=True)
class LinearSettings:
    """The logistic loss becomes the softmax with more than two classes."""

    loss: str
    C: float = 1.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    intercept_scaling: float | None = None  # None leaves the intercept unpenalised
    class_weight: Any = None
    tol: float | None = None
    budget: Budget = Budget()
    gradient_descent: bool = False
    learning_rate: float | None = None
    penalty_weights: Any = None  # a factor for each feature, or some by column name
    bounds: Any = None  # lower and upper, each likewise or one for all

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, LOSSES)
        require_weights(self.C, self.class_weight)
        holds = is_number(self.l1_ratio) and 0 <= self.l1_ratio <= 1
        require(holds, "l1_ratio", "a number from 0 to 1", self.l1_ratio)
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        require_positive("intercept_scaling", self.intercept_scaling, optional=True)
        require_at_least_zero("tol", self.tol, optional=True)
        require_positive("learning_rate", self.learning_rate, optional=True)
        if self.l1_ratio and self.loss == "hinge":
            raise ValueError("An L1 penalty needs loss='squared_hinge'; the hinge has only L2.")
        if self.l1_ratio and self.gradient_descent:
            raise ValueError("solver='gd' cannot fit an L1 penalty. Use solver='auto'.")
        if self.bounds is not None:
            is_pair = isinstance(self.bounds, tuple | list) and len(self.bounds) == 2
            require(is_pair, "bounds", "a pair (lower, upper)", self.bounds)
            if self.gradient_descent:
                raise ValueError("solver='gd' cannot keep to bounds. Use solver='auto'.")
        if self.learning_rate is not None and not self.gradient_descent:
            raise ValueError("learning_rate is for solver='gd' only; the other solvers need none.")

    @property
    def tolerance(self) -> float:
        if self.tol is None:
            return 1e-4 if self.loss == "hinge" else 1e-6
        return float(self.tol)


@dataclass(frozen=True)
class RegressionSettings:
    loss: str = "epsilon_insensitive"
    C: float = 1.0
    epsilon: float = 0.0
    fit_intercept: bool = True
    intercept_scaling: float | None = None  # None leaves the intercept unpenalised
    tol: float | None = None
    budget: Budget = Budget()
    penalty_weights: Any = None

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, HINGE_OF)
        holds = is_number(self.C) and 1e-100 <= self.C <= 1e100
        require(holds, "C", "a positive number from 1e-100 to 1e100", self.C)
        require_at_least_zero("epsilon", self.epsilon)
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        require_positive("intercept_scaling", self.intercept_scaling, optional=True)
        require_at_least_zero("tol", self.tol, optional=True)

    @property
    def tolerance(self) -> float:
        if self.tol is None:
            return 1e-4 if self.loss == "epsilon_insensitive" else 1e-6
        return float(self.tol)


Settings = TypeVar("Settings", LinearSettings, RegressionSettings)


def with_named_columns(settings: Settings, X: Any) -> Settings:
    """Puts what is given by name, in a dict or a Series, in the order of X's columns."""
    ordered: dict[str, Any] = {}
    if settings.penalty_weights is not None:
        ordered["penalty_weights"] = _in_order(settings.penalty_weights, "penalty_weights", X, 1.0)
    if isinstance(settings, LinearSettings) and settings.bounds is not None:
        lower, upper = settings.bounds
        ordered["bounds"] = (
            _in_order(lower, "bounds", X, -np.inf),
            _in_order(upper, "bounds", X, np.inf),
        )
    return replace(settings, **ordered) if ordered else settings


def _in_order(given: Any, name: str, X: Any, default: float) -> Any:
    if hasattr(given, "iloc") and all(isinstance(column, str) for column in given.index):
        given = dict(given)
    if not isinstance(given, Mapping):
        return default if given is None else given
    columns = feature_names_of(X)
    if columns is None:
        raise ValueError(f"{name} goes by column name, but X has no names. Pass an array.")
    known = set(columns)
    if unknown := [column for column in given if column not in known]:
        raise ValueError(f"{name} names {unknown}, which are not columns of X.")
    return [given.get(column, default) for column in columns]


def penalty_of(settings: Settings, columns: int, strength: float, l1_ratio: float = 0.0) -> Penalty:
    intercept = bool(settings.fit_intercept), settings.intercept_scaling
    penalty = Penalty.elastic_net(columns, strength, l1_ratio, *intercept)
    if settings.penalty_weights is not None:
        factors = np.ones(len(penalty.l2))
        factors[:columns] = _per_feature(settings.penalty_weights, "penalty_weights", columns)
        if not 0 <= factors.min() <= factors.max() <= 1e100:
            raise ValueError("penalty_weights must be numbers from 0 to 1e100.")
        penalty = penalty.scaled(factors)
    if isinstance(settings, LinearSettings) and settings.bounds is not None:
        penalty = replace(penalty, bounds=_bounds(settings.bounds, columns, len(penalty.l2)))
    return penalty


def _bounds(given: Any, columns: int, variables: int) -> Array | None:
    bounds = np.full((2, variables), [[-np.inf], [np.inf]])
    for line, side in zip(bounds, given, strict=True):
        line[:columns] = side if is_number(side) else _per_feature(side, "bounds", columns)
    lower, upper = bounds
    if len(wrong := np.flatnonzero(~((lower <= upper) & (lower < 1e100) & (upper > -1e100)))):
        raise ValueError(
            f"bounds leave feature {wrong[0]} no value: its lower bound is {lower[wrong[0]]:g}, "
            f"and its upper bound {upper[wrong[0]]:g}."
        )
    return bounds if np.isfinite(bounds).any() else None


def _per_feature(given: Any, name: str, columns: int) -> Array:
    values = as_floats(given, name)
    if values.shape != (columns,):
        raise ValueError(f"{name} has shape {values.shape}, but X has {columns} features.")
    return values
