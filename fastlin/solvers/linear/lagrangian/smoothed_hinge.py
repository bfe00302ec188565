"""The inner problem of the augmented Lagrangian, and one Newton step on it. See hinge.pxi."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.data.rows import Shape
from fastlin.objectives.losses import RowHessians
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.factors import Factors, Inverse
from fastlin.solvers.linear.hessian.row_space import RowSpaceInverse
from fastlin.solvers.linear.hessian.strip import StripInverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


class Resting(NamedTuple):
    """The rows that are left out. Their α stay at a bound, where their loss is linear."""

    row_sum: Array
    alpha_sum: float


class SmoothedHinge:
    """Solves  l2 θ = Σ αᵢyᵢaᵢ  for one output, where each αᵢ follows its row's margin."""

    def __init__(self, problem: Problem[Examples], start: Array | None) -> None:
        data, X, survey = problem.data, problem.data.X, problem.survey
        self.problem, self.design, self.l2 = problem, problem.design(data), problem.penalty.l2
        self.theta = np.zeros(len(self.l2)) if start is None else start[0].copy()
        self.decrement = np.inf  # of the last Newton step on this inner problem
        self.cost = 0.0  # of its direction
        self.single = X.columns > 40
        self.squares = survey.variance + survey.mean**2 * (not problem.free_intercept)
        self.hard = problem.loss.name == "hard_margin"
        self.weights = data.row_weights()
        if self.hard:  # they then only set a scale
            self.weights = np.sign(self.weights) / (self.squares.sum() or 1)
        # Rows of a huge norm need no sharp smoothing to hold them, and cannot afford one.
        rank = max(X.columns // 2, X.columns - X.rows)  # of the columns that a fit leans on
        l2 = self.l2[: X.columns]
        norm = X.columns * np.partition(self.squares / np.where(l2 > 0, l2, np.inf), rank)[rank]
        most = (1e9 if X.rows > 3 * X.columns else 1e2) / (self.weights.max() * norm + 1e-300)
        sigma = min(0.5 if start is None else 4, most)
        self.signs = 2 * data.targets - 1
        self.resting = Resting(np.zeros(len(self.l2)), 0.0)
        self.movement = np.inf  # of the scores, in the last Newton step
        scores = self.design.times(self.theta[None])[0]
        if data.offsets is not None:
            scores += data.offsets[0]
        self._begin(np.full(X.rows, 0.0 if self.hard else min(sigma, 0.5)), sigma, scores)
        if not np.abs(scores).max() + np.abs(self.row_sum).max() < 1e30:
            data.check_values()

    @property
    def gradient(self) -> Array:
        return self.l2 * self.theta - self.row_sum

    def distances(self, step: int = 1) -> Array:
        """How far every so many rows' margins must move to free them; negative if they are free."""
        pull = self.multipliers[::step] / self.rows.sigma + 1 - self.rows.margins[::step]
        beyond = np.maximum(-pull, pull - self.problem.loss.steepest / self.rows.sigma)
        return np.where(self.weights[::step] > 0, beyond, np.inf)

    def narrowed(self, rows: Array) -> "SmoothedHinge":
        """On some of the rows, which include the free ones, while the others rest."""
        part, data = copy(self), self.problem.data.take(rows)
        part.problem, part.design = replace(self.problem, data=data), self.design.take(rows)
        part.weights, part.signs = self.weights[rows], self.signs[rows]
        part.theta = self.theta.copy()
        part._begin(self.multipliers[rows], self.rows.sigma, part.signs * self.rows.margins[rows])
        part.resting = Resting(self.row_sum - part.row_sum, self.alpha_sum - part.alpha_sum)
        part.row_sum = self.row_sum.copy()
        part._move(part.rows.margins, 0.0)
        return part

    def adopt(self, part: "SmoothedHinge") -> None:
        """Heads for where the narrowed problem has come, as far as all the rows agree."""
        direction = part.theta - self.theta
        step = self._go(direction, -float(self.gradient @ direction))
        self.single, self.movement = part.single, part.movement
        is_undisturbed = abs(step - 1) < 0.01 and len(self.free) <= 1.05 * len(part.free)
        self.decrement = part.decrement if is_undisturbed else np.inf

    def update_multipliers(self, sharpening: float) -> None:
        """The outer step: the present duals become the multipliers, and σ grows."""
        self.rows.update_multipliers()
        self.rows.sigma *= sharpening
        self.decrement = np.inf
        self._move(self.rows.margins, 0.0)

    def newton_step(self, monitor: Monitor) -> None:
        gradient = self.gradient
        direction = self._direction(gradient[None], monitor)[0]
        self.decrement = decrement = max(0.0, -float(gradient @ direction))
        self._go(direction, decrement)

    def _go(self, direction: Array, decrement: float) -> float:
        """Returns the step."""
        if not decrement > 0:
            return 0.0
        change = self.design.times(direction[None])[0]
        step = self._best_step(direction, change, decrement)
        self.theta += step * direction
        self.movement = step * (change @ change / len(change)) ** 0.5
        self._move(change, step)
        return step

    def inverse(self) -> tuple[Inverse, bool]:
        """Of  l2 + σ Σ weightᵢ aᵢaᵢᵀ  over the free rows; and whether it is exact."""
        problem, design, free = self.problem, self.design, self.free
        shape, size, ridge = problem.data.shape, design.variables, self._ridge()
        weights = self.factors()
        direct = len(free) * loops.gram_cost(shape.filled, shape.columns, shape.sparse)
        direct = (direct + costs.cholesky_cost(size)) * (1 if self.single else 2)
        if 10 * size**2 > costs.memory_allowance(problem):
            direct = np.inf
        iterative = 200 * (2 * len(free) * shape.filled + 10 * size + tuning.CALL_COST / 4)
        by_rows = costs.row_space_cost(shape, len(free)) if len(free) < size else np.inf
        self.cost = min(direct, by_rows, 5 * iterative)
        if by_rows < min(direct, 20 * iterative):
            return RowSpaceInverse(design.take(free), weights, ridge), False
        if direct > 5 * iterative:
            entries = int(len(free) * shape.filled)
            own = Shape(len(free) + 1, shape.columns, entries, shape.sparse, shape.single)
            width = costs.strip_option(problem, own, tuning.STRIP_SHARES[-1]).head
            return StripInverse(design, free, weights, np.ones(1), ridge, width), False

        def build(single: bool) -> Array:
            return design.grams(free, weights, np.array([0, len(free)]), single)

        factors = Factors(build, ridge, self.single, design.threads)
        self.single = factors.single
        return factors, True

    def factors(self) -> Array:
        """Of the free rows in the Hessian."""
        return self.rows.curvature * self.weights[self.free]

    def _begin(self, multipliers: Array, sigma: float, scores: Array) -> None:
        loss, self.multipliers = self.problem.loss, multipliers
        self.rows = loops.HingeRows(
            self.weights, self.signs, multipliers, loss.steepest, 1 / loss.most_curvature, sigma,
            self.design.threads,
        )  # fmt: skip
        self.row_sum = np.zeros(len(self.l2))  # Σ αᵢyᵢaᵢ
        self._move(scores, 1.0)

    def _ridge(self) -> Array:
        """With few free rows, nothing else may give an unpenalised variable any curvature."""
        if len(self.free) > 2 * (np.count_nonzero(self.l2 == 0) - 1):
            return self.l2
        squares = np.append(self.squares, 1.0)[: len(self.l2)]
        return np.where(
            self.l2 > 0, self.l2, 1e-6 * self.rows.curvature * self.weights.max() * squares
        )

    def _direction(self, gradient: Array, monitor: Monitor) -> Array:
        inverse, exact = self.inverse()
        if exact or not len(self.free):
            return inverse(-gradient)
        system = NewtonSystem(
            self.design.take(self.free), RowHessians(self.factors()[None]), self.l2
        )
        return system.solve_roughly(-gradient, inverse, 1e-2, tuning.INNER_CG_STEPS, monitor)

    def _move(self, change: Array, step: float) -> None:
        changes, self.free, self.loss, self.alpha_sum, self.bound, net = self.rows.move(
            change, step
        )
        design, moved = self.design, np.flatnonzero(changes != 0)
        if 2 * len(moved) < len(changes):
            design, changes = design.take(moved), changes[moved]
        self.row_sum += design.transposed_times(changes[None])[0]
        self.row_sum[design.X.columns :] = net + self.resting.row_sum[design.X.columns :]
        linear = self.resting.alpha_sum - float(self.resting.row_sum @ self.theta)
        self.loss, self.bound = self.loss + linear, self.bound + linear
        self.alpha_sum += self.resting.alpha_sum

    def _best_step(self, direction: Array, change: Array, decrement: float) -> float:
        """Finds the zero of the slope, which is piecewise linear, by bracketed Newton steps."""
        first = (self.l2 * self.theta - self.resting.row_sum) @ direction
        second = self.l2 @ direction**2
        low, high, step = 0.0, np.inf, 1.0
        # Past the minimum a slope can be slight and yet climb for ever, so bound the climb.
        climb = 1e-2 * min(decrement, self.loss + self.l2 @ self.theta**2)
        for trial in range(100):
            slope, curvature = self.rows.slope(change, step)
            slope, curvature = slope + first + step * second, curvature + second
            if abs(slope) <= 1e-2 * decrement and slope * (step - low) <= climb:
                return step
            low, high = (step, high) if slope < 0 else (low, step)
            if high - low < 1e-12 * step:
                return high
            guess = step - slope / curvature if curvature > 0 else np.inf
            cautious = 8 * low if high == np.inf else max((low * high) ** 0.5, high / 8)
            trusted = low < guess < min(high, 8 * step) and (trial < 6 or trial % 2)
            step = guess if trusted else cautious
        return low
