"""Solves with a Hessian that is known only through its rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastlin._native import loops
from fastlin._native.threads.caching import cached_property
from fastlin.data.design import Design
from fastlin.data.matrices import Array
from fastlin.objectives.losses import RowHessians
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


@dataclass(frozen=True)
class NewtonSystem:
    """H = diag(ridge) + Σ Hᵢ ⊗ aᵢaᵢᵀ, over the `active` variables if they are given."""

    design: Design
    hessians: RowHessians
    ridge: Array
    active: Array | None = None
    single: bool = False  # whether products with it are in float32, from a short copy of the rows

    def regularised(self, share: float) -> "NewtonSystem":
        """With this share of the rows' diagonal added to the ridge. On a singular system, conjugate
        gradients would magnify rounding errors without bound."""
        curvatures = self.hessians.curvatures().mean(axis=0)
        diagonal = self.design.column_sizes(np.arange(len(curvatures)), curvatures)[0]
        return replace(self, ridge=self.ridge + share * diagonal)

    @cached_property
    def _pass(self) -> loops.Pass:
        room = tuning.SPEED_MEMORY / 4
        return self.design.fused_pass(len(self.hessians.diagonal), self.single, room)

    def rows_times(self, direction: Array) -> Array:
        """H without the ridge, times the direction."""
        return self._pass.hessian_times(direction, self.hessians.diagonal, self.hessians.mixing)

    def project(self, lines: Array) -> Array:
        """Onto the active variables; and for the softmax, off the shift common to all classes,
        along which the rows have no curvature."""
        if self.active is not None:
            lines = lines * self.active
        if self.hessians.mixing is None:
            return lines
        shift = lines.sum(axis=0) / len(lines)
        return lines - (shift if self.active is None else shift * self.active.all(axis=0))

    def solve_roughly(
        self, right: Array, inverse: Inverse, share: float, most_steps: int, monitor: Monitor
    ) -> Array:
        """Until only this share of the residual is left."""
        goal, steps = share * np.linalg.norm(right), itertools.count(1)

        def is_enough(residual: Array, _: float) -> bool:
            spent = next(steps) >= most_steps or monitor.out_of_time()
            return spent or bool(np.linalg.norm(residual) <= goal)

        return self.solve(right, inverse, is_enough)

    def solve(
        self, right: Array, inverse: Inverse, is_enough: Callable[[Array, float], bool]
    ) -> Array:
        """d with Hd = `right`, by preconditioned conjugate gradients.

        After each step, is_enough(the residual, dᵀHd / 2) says whether to stop. See Hestenes and
        Stiefel, "Methods of conjugate gradients for solving linear systems", 1952.
        """
        solution = np.zeros(right.shape)
        residual, direction, last_product, energy = self.project(right), solution, 1.0, 0.0
        while True:
            preconditioned = self.project(inverse(residual))
            product = float(np.vdot(preconditioned, residual))
            direction = preconditioned + product / last_product * direction
            image = self.project(self.rows_times(direction) + self.ridge * direction)
            curvature = float(np.vdot(direction, image))
            if not (0 < product < np.inf and 0 < curvature < np.inf):
                return solution
            length = product / curvature
            solution = solution + length * direction
            residual = residual - length * image
            last_product, energy = product, energy + length * product / 2
            if is_enough(residual, energy):
                return solution
