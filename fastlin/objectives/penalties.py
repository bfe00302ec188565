"""The elastic net, with strengths and bounds of its own for each variable.

Its value, proximal map and conjugate are compiled, in _native/loops/linear/penalties.pxi.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastlin._native import loops
from fastlin._native.threads.caching import cached_property
from fastlin.data.matrices import Array


@dataclass(frozen=True, eq=False)
class Penalty:
    """R(θ) = Σ ½ l2ⱼ θ² + l1ⱼ |θ| over all outputs and variables j. Zeros leave a variable free."""

    l2: Array
    l1: Array
    bounds: Array | None = None  # 2 × variables: outside them, R is infinite

    @classmethod
    def elastic_net(
        cls,
        columns: int,
        strength: float,
        l1_ratio: float = 0.0,
        intercept: bool = False,
        intercept_scaling: float | None = None,
    ) -> Self:
        """The same for every feature. The intercept is free, unless it has a scaling: it is then
        penalised as the weight of a feature of that constant value would be."""
        l2, l1 = np.empty(columns + intercept), np.zeros(columns + intercept)
        l2.fill(strength * (1 - l1_ratio))
        if l1_ratio:
            l1.fill(strength * l1_ratio)
        if intercept and intercept_scaling:
            l2[-1] /= intercept_scaling**2
            l1[-1] /= intercept_scaling
        elif intercept:
            l2[-1] = l1[-1] = 0
        return cls(l2, l1)

    @cached_property
    def has_l1(self) -> bool:
        return bool(np.count_nonzero(self.l1))

    @property
    def has_kinks(self) -> bool:
        """Whether it is not smooth."""
        return self.has_l1 or self.bounds is not None

    @cached_property
    def free(self) -> Array:
        """Which variables have no penalty, whatever their bounds."""
        return (self.l2 == 0) & (self.l1 == 0) if self.has_l1 else self.l2 == 0

    def take(self, variables: Array | slice) -> "Penalty":
        bounds = None if self.bounds is None else self.bounds[:, variables]
        return Penalty(self.l2[variables], self.l1[variables], bounds)

    def scaled(self, factors: Array | float) -> "Penalty":
        return Penalty(factors * self.l2, factors * self.l1, self.bounds)

    def project(self, theta: Array) -> Array:
        """The nearest point within the bounds."""
        return theta if self.bounds is None else np.clip(theta, *self.bounds)

    def move(self, theta: Array, step: Array) -> Array:
        """θ + step, within the bounds, and exactly on those that the step was to reach."""
        return theta + step if self.bounds is None else loops.take_step(theta, step, self.bounds)

    def one_sided_slopes(self, theta: Array) -> tuple[Array, Array]:
        """Of all but the L2 term, to the left and to the right of θ. They differ at a kink."""
        left, right = np.where(theta > 0, self.l1, -self.l1), np.where(theta < 0, -self.l1, self.l1)
        if self.bounds is not None:
            left[theta == self.bounds[0]], right[theta == self.bounds[1]] = -np.inf, np.inf
        return left, right

    def __call__(self, theta: Array) -> float:
        return loops.penalty_value(theta, self.l2, self.l1)

    def fenchel_gap(self, theta: Array, gradient: Array, rounding: Array) -> tuple[float, float]:
        """The largest t ≤ 1 for which R*(−t gradient) is finite, and R(θ) + R*(−t g) + t θ·g.

        The gradient of variable j counts as known to within rounding[j].
        """
        return loops.penalty_gap(theta, gradient, self.l2, self.l1, self.bounds, rounding)

    def best_shift(self, theta: Array) -> Array:
        """For each variable, the t that minimises R(θ − t), with the same t for all k outputs.

        That is the median of the k weights and of k + 1 points around their mean, l1 / l2 at
        most from it (Li and Osher, "A new median formula with applications to PDE based
        denoising", 2009).
        """
        k, shift = len(theta), theta.mean(axis=0)
        kinked = np.flatnonzero((self.l1 > 0) & theta.any(axis=0))
        l1, l2 = self.l1[kinked], self.l2[kinked]
        around = shift[kinked] + np.arange(-k, k + 1, 2)[:, None] / k * l1 / np.maximum(l2, 1e-100)
        if k % 2 == 0:  # without an L2 term, all between the middle two weights is as good: stay
            around[k // 2, l2 == 0] = 0
        shift[kinked] = np.median(np.concatenate([theta[:, kinked], around]), axis=0)
        if self.bounds is None:
            return shift
        return np.clip(
            shift, theta.max(axis=0) - self.bounds[1], theta.min(axis=0) - self.bounds[0]
        )
