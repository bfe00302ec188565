"""What a kernel fit is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from fastlin.data.kernels import KINDS
from fastlin.training.settings import (
    Budget,
    is_number,
    require,
    require_at_least_zero,
    require_choice,
    require_count,
    require_positive,
    require_weights,
)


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
        require_weights(self.C, self.class_weight)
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
