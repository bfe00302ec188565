"""What a fit is asked to do. Settings check themselves."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastlin.data.kernels import KINDS
from fastlin.objectives.losses import LOSSES


def require(holds: Any, name: str, wanted: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not ((value is None or isinstance(value, (str, int, np.bool_))) and value in choices):
        require(False, name, "one of " + ", ".join(map(repr, choices)), value)


def is_number(value: Any) -> bool:
    return type(value) in (float, int) or isinstance(value, Real)


def is_whole(value: Any) -> bool:
    return type(value) is int or isinstance(value, Integral)


def require_positive(name: str, value: Any, optional: bool = False) -> None:
    holds = (optional and value is None) or (is_number(value) and 0 < value < inf)
    require(holds, name, "a positive number", value)


def require_at_least_zero(name: str, value: Any, optional: bool = False) -> None:
    holds = (optional and value is None) or (is_number(value) and 0 <= value < inf)
    require(holds, name, "a number that is not negative", value)


def require_count(name: str, value: Any) -> None:
    require(
        is_whole(value) and 0 <= value < 2**62, name, "a whole number that is not negative", value
    )


def _require_shared(C: Any, class_weight: Any) -> None:
    holds = is_number(C) and (1e-100 <= C <= 1e100 or inf == C)
    require(holds, "C", "a positive number from 1e-100 to 1e100, or inf", C)
    if class_weight is not None and not isinstance(class_weight, dict):
        holds = isinstance(class_weight, str) and class_weight == "balanced"
        require(holds, "class_weight", "None, 'balanced' or a dict", class_weight)


@dataclass(frozen=True)
class Budget:
    max_iter: int | None = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.max_iter is not None:
            require_count("max_iter", self.max_iter)
        if self.max_time != inf:
            require_at_least_zero("max_time", self.max_time, optional=True)
        holds = self.n_jobs is None or (is_whole(self.n_jobs) and self.n_jobs != 0)
        require(holds, "n_jobs", "None or a whole number other than 0", self.n_jobs)
        require(
            is_whole(self.seed) and 0 <= self.seed < 2**32, "The seed", "in [0, 2³²)", self.seed
        )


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

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, LOSSES)
        _require_shared(self.C, self.class_weight)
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
        if self.learning_rate is not None and not self.gradient_descent:
            raise ValueError("learning_rate is for solver='gd' only; the other solvers need none.")

    @property
    def tolerance(self) -> float:
        if self.tol is None:
            return 1e-4 if self.loss == "hinge" else 1e-6
        return float(self.tol)


@dataclass(frozen=True)
class KernelSettings:
    kernel: str | Callable[[Any, Any], Any] = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: Any = None
    tol: float = 1e-3
    cache_size: float = 200  # MB
    probability: bool = False
    break_ties: bool = True
    budget: Budget = Budget()

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            require_choice("kernel", self.kernel, KINDS)
        _require_shared(self.C, self.class_weight)
        if isinstance(self.gamma, str):
            require_choice("gamma", self.gamma, ("scale", "auto"))
        else:
            require_at_least_zero("gamma", self.gamma)
        require_count("degree", self.degree)
        require(is_number(self.coef0) and abs(self.coef0) < inf, "coef0", "a number", self.coef0)
        require_positive("tol", self.tol)
        require_positive("cache_size", self.cache_size)
        require_choice("probability", self.probability, (True, False))
        require_choice("break_ties", self.break_ties, (True, False))
