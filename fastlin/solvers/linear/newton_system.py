"""Solves with a Hessian that is known only through its rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastlin.data.design import Design
from fastlin.data.matrices import Array
from fastlin.objectives.losses import RowHessians
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.monitor import Monitor


@dataclass(frozen=True)
class NewtonSystem:
    """H = diag(ridge) + Σ Hᵢ ⊗ aᵢaᵢᵀ, over the `active` variables if they are given."""

    design: Design
    hessians: RowHessians
    ridge: Array
    active: Array | None = None

    def regularised(self, share: float) -> "NewtonSystem":
        """With this share of the rows' diagonal added to the ridge. On a singular system, conjugate
        gradients would magnify rounding errors without bound."""
        curvatures = self.hessians.curvatures().mean(axis=0)
        diagonal = self.design.column_sizes(np.arange(len(curvatures)), curvatures)[0]
        return replace(self, ridge=self.ridge + share * diagonal)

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

        return self.solve(right, inverse, is_enough)[0]

    def solve(
        self, right: Array, inverse: Inverse, is_enough: Callable[[Array, float], bool]
    ) -> tuple[Array, Array]:
        """d with Hd = `right`, and its scores dAᵀ, by preconditioned conjugate gradients.

        After each step, is_enough(the residual, dᵀHd / 2) says whether to stop. See Hestenes and
        Stiefel, "Methods of conjugate gradients for solving linear systems", 1952.
        """
        solution, scores = np.zeros(right.shape), np.zeros(self.hessians.diagonal.shape)
        residual, direction, last_product, energy = self.project(right), solution, 1.0, 0.0
        while True:
            preconditioned = self.project(inverse(residual))
            product = float(np.vdot(preconditioned, residual))
            direction = preconditioned + product / last_product * direction
            changes = self.design.times(direction)
            image = self.design.transposed_times(self.hessians.times(changes))
            image = self.project(image + self.ridge * direction)
            curvature = float(np.vdot(direction, image))
            if not (0 < product < np.inf and 0 < curvature < np.inf):
                return solution, scores
            length = product / curvature
            solution = solution + length * direction
            scores += length * changes
            residual = residual - length * image
            last_product, energy = product, energy + length * product / 2
            if is_enough(residual, energy):
                return solution, scores
