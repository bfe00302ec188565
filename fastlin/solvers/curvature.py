"""Estimates of the Hessian that precondition the quasi-Newton solver.

There are four, from rough and cheap to true and dear. The solver starts with the best that costs
only a few passes, and moves up once it has spent as much on passes as the next would cost.
All choices go by counts of operations, never by the clock, so that results repeat.
"""

import os
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fastlin._native import cholesky, loops
from fastlin.data.examples import Grouping, Sample, Shape
from fastlin.data.matrices import Array
from fastlin.solvers.factors import Factors
from fastlin.solvers.problem import Objective, Problem

T = lambda name, default: float(os.environ.get(name, default))
AFFORDABLE_PASSES = T("AFF", 12)
ROWS_PER_VARIABLE = T("RPV", 8)
CALL_COST = 2e5  # cycles that Python adds to an iteration


class Level(IntEnum):
    DIAGONAL = 0
    SHARED = 1  # one Gram matrix, scaled for each output
    BLOCKS = 2  # a Gram matrix for each output
    COUPLED = 3  # the softmax's whole Hessian


@dataclass(frozen=True)
class Option:
    level: Level
    sample_size: float  # rows per output
    passes: float  # what a refresh costs


def pass_cost(shape: Shape, outputs: int) -> float:
    """In cycles, as are all costs here."""
    if shape.sparse:
        per_entry = 3 + outputs / 2
    else:
        per_entry = (0.6 if shape.single else 1.2) + (outputs - 1) / 10
    return shape.entries * per_entry + 6 * shape.rows * outputs + CALL_COST


def options(problem: Problem) -> list[Option]:
    """The levels that fit in memory, worst first."""
    shape, (k, size) = problem.data.shape, problem.theta_shape
    one_pass = pass_cost(shape, k)
    row_cost = loops.gram_cost(shape.entries / shape.rows, shape.columns, shape.sparse)[0]
    found = [Option(Level.DIAGONAL, 0, 0.5)]
    layouts = [(Level.SHARED, 1, 1, size)] if k > 1 else []
    layouts.append((Level.BLOCKS, k, k, size))
    if problem.data.loss == loops.Loss.MULTINOMIAL:
        layouts.append((Level.COUPLED, k, 1, k * size))
    for level, lines, factors, order in layouts:
        rows = max(ROWS_PER_VARIABLE * size, 200, min(20000, T("SF", 0.4) * one_pass / (lines * (row_cost + 15 * (level == Level.COUPLED) * k))))
        cost = lines * min(rows, shape.rows) * row_cost + factors * order**2 * (order / 60 + 4)
        if 10 * factors * order**2 < 0.7 * problem.memory_allowance():
            found.append(Option(level, rows, (cost + shape.rows * k + CALL_COST) / one_pass))
    return found


class Curvature:
    """`solve` applies the inverse of the estimate that `refresh` last made."""

    def __init__(self, objective: Objective) -> None:
        problem = objective.problem
        self.options = options(problem)
        self.option = max(
            (option for option in self.options if option.passes <= AFFORDABLE_PASSES),
            key=lambda option: option.level,
        )
        self.softmax = problem.data.loss == loops.Loss.MULTINOMIAL
        self.ready = False
        self._seed = problem.seed
        variables = problem.theta_shape[1] * (problem.data.outputs if self.softmax else 1)
        self._factors = Factors(variables > 40, problem.data.threads)
        self._scales = np.ones(1)

    @property
    def is_hessian(self) -> bool:
        """Whether the estimate has the true Hessian's structure."""
        return self.option.level == (Level.COUPLED if self.softmax else Level.BLOCKS)

    def upgrade(self, passes_spent: float) -> bool:
        better = [
            option
            for option in self.options
            if option.level > self.option.level and option.passes <= passes_spent
        ]
        if better:
            self.option = better[-1]
        return bool(better)

    def refresh(self, objective: Objective) -> None:
        """Estimates the Hessian at the point that `objective` last evaluated."""
        level, data, ridge = self.option.level, objective.data, objective.ridge
        self.ready, self._seed = True, self._seed + 1
        if level == Level.DIAGONAL:
            self._scales = 1 / _diagonal(objective)
            return
        if level == Level.SHARED:
            totals = data.curvature_totals() + 1e-30
            self._scales = np.minimum(totals.mean() / totals, 1e3)[:, None]
        grouping = {Level.SHARED: Grouping.POOLED, Level.COUPLED: Grouping.PAIRS}
        sample = data.sample(
            self.option.sample_size, grouping.get(level, Grouping.CLASSES), self._seed
        )
        ridge = ridge + _floor(objective, sample)

        def grams(single: bool) -> Array:
            return sample.grams(objective.frame.centre, len(ridge), single, data.threads)

        if level == Level.COUPLED:
            self._factors.update(
                lambda single: cholesky.couple(grams(single), data.outputs, objective.ridge),
                np.tile(ridge, data.outputs),
            )
        else:
            self._factors.update(grams, ridge)

    def solve(self, lines: Array) -> Array:
        level = self.option.level
        if level == Level.DIAGONAL:
            lines = lines * self._scales
        elif level == Level.SHARED:
            lines = self._factors.solve(lines) * self._scales
        elif level == Level.BLOCKS:
            lines = self._factors.solve(lines)
        else:
            lines = self._factors.solve(lines.reshape(1, -1)).reshape(lines.shape)
        if self.softmax:  # a shift common to all classes only adds penalty
            lines -= lines.sum(axis=0) / len(lines)
        return lines


def _diagonal(objective: Objective) -> Array:
    variance = 1 / objective.frame.precision
    variance = np.maximum(variance * T("DD", 1), T("DF", 0) * np.median(variance))
    if objective.problem.intercept:
        variance = np.append(variance, 1.0)
    totals = objective.data.curvature_totals() + 1e-30
    return totals[:, None] * variance + objective.ridge


def _floor(objective: Objective, sample: Sample) -> Array:
    """Curvature that keeps steps finite along variables that the sample says nothing about."""
    floor = np.full(len(objective.ridge), 1e-30)
    weight = sample.factors.sum() / objective.data.outputs + 1e-30
    centre = objective.frame.centre
    # Where the centre is taken from sums, it leaves rounding errors of this size.
    floor[: len(centre)] = 0 if objective.frame.exact_centre else 1e-14 * weight * centre * centre
    return floor
