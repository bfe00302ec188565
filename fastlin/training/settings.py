"""What every fit may be asked, and the checks that settings make of themselves."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np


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
    if not ((optional and value is None) or (is_number(value) and 0 < value < inf)):
        require(False, name, "a positive number", value)


def require_at_least_zero(name: str, value: Any, optional: bool = False) -> None:
    if not ((optional and value is None) or (is_number(value) and 0 <= value < inf)):
        require(False, name, "a number that is not negative", value)


def require_count(name: str, value: Any) -> None:
    require(
        is_whole(value) and 0 <= value < 2**62, name, "a whole number that is not negative", value
    )


def require_weights(C: Any, class_weight: Any) -> None:
    holds = is_number(C) and (1e-100 <= C <= 1e100 or inf == C)
    if not holds:
        require(False, "C", "a positive number from 1e-100 to 1e100, or inf", C)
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
        if self.max_time is not None and self.max_time != inf:
            require_at_least_zero("max_time", self.max_time)
        if self.n_jobs is not None:
            holds = is_whole(self.n_jobs) and self.n_jobs != 0
            require(holds, "n_jobs", "None or a whole number other than 0", self.n_jobs)
        require(
            is_whole(self.seed) and 0 <= self.seed < 2**32, "The seed", "in [0, 2³²)", self.seed
        )
