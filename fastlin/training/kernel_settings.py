"""What a kernel fit is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from fastlin._native.machine import memory_limit
from fastlin._native.threads.cores import core_count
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

TASKS = "classification", "regression", "novelty detection"
CACHE_SHARE = 0.25  # of the memory, for a fit that has all the cores


@dataclass(frozen=True)
class KernelSettings:
    kernel: str | Callable[[Any, Any], Any] = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    class_weight: Any = None
    tol: float = 1e-3
    cache_size: float | str = "auto"  # or MB
    probability: bool = False
    break_ties: bool = True
    budget: Budget = Budget()
    task: str = "classification"  # or "regression", or "novelty detection"
    nu: float | None = None  # makes it a ν model: in place of C, or for regression of epsilon
    epsilon: float = 0.1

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
        if not (isinstance(self.cache_size, str) and self.cache_size == "auto"):
            holds = is_number(self.cache_size) and 0 < float(self.cache_size) < inf
            require(holds, "cache_size", "a positive number or 'auto'", self.cache_size)
        require_choice("probability", self.probability, (True, False))
        require_choice("break_ties", self.break_ties, (True, False))
        require_choice("task", self.task, TASKS)
        if self.nu is not None or self.task == "novelty detection":
            require_nu(self.nu)
        require_at_least_zero("epsilon", self.epsilon)
        require(self.C < inf or self.task != "regression", "C", "finite for regression", self.C)

    def cache_bytes(self, threads: int) -> float:
        """The most for the kernel rows of a fit on that many threads."""
        if isinstance(self.cache_size, str):
            return CACHE_SHARE * memory_limit() * threads / core_count()
        return self.cache_size * 2**20


def require_nu(nu: Any) -> None:
    require(is_number(nu) and 0 < nu <= 1, "nu", "a number above 0 and at most 1", nu)
