"""What a linear fit is asked to do."""

from dataclasses import dataclass
from typing import Any

from fastlin.objectives.losses import LOSSES
from fastlin.training.settings import (
    Budget,
    is_number,
    require,
    require_at_least_zero,
    require_choice,
    require_positive,
    require_weights,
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
        if self.learning_rate is not None and not self.gradient_descent:
            raise ValueError("learning_rate is for solver='gd' only; the other solvers need none.")

    @property
    def tolerance(self) -> float:
        if self.tol is None:
            return 1e-4 if self.loss == "hinge" else 1e-6
        return float(self.tol)
