"""What passes and Hessians cost. Choices go by these counts, never by the clock, so they repeat."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Shape
from fastlin.solvers.problem import Problem
from fastlin.solvers.row_factors import row_factor_cost

CALL_COST = 2e5  # cycles that Python adds to an iteration


class Level(IntEnum):
    """Estimates of the Hessian, from rough and cheap to true and dear."""

    DIAGONAL = 0
    SHARED = 1  # one Gram matrix, scaled for each output
    BLOCKS = 2  # a Gram matrix for each output
    COUPLED = 3  # the softmax's whole Hessian


@dataclass(frozen=True)
class Option:
    level: Level
    sample_size: float  # rows per output
    passes: float  # what making the estimate costs
    by_rows: bool = False  # factored over all the rows, of which there are fewer than variables


def true_level(problem: Problem) -> Level:
    return Level.COUPLED if problem.data.loss == loops.Loss.MULTINOMIAL else Level.BLOCKS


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
    one_pass, allowance = pass_cost(shape, k), problem.memory_allowance()
    gram_row = loops.gram_cost(shape.entries / shape.rows, shape.columns, shape.sparse)[0]
    # For each level: the outputs that are sampled for, and the number and order of the factors.
    layouts = [(Level.SHARED, 1, 1, size)] if k > 1 else []
    layouts.append((Level.BLOCKS, k, k, size))
    if true_level(problem) is Level.COUPLED:
        layouts.append((Level.COUPLED, k, 1, k * size))
    found = [Option(Level.DIAGONAL, 0, 0.5)]
    for level, lines, factors, order in layouts:
        if 14 * factors * order**2 > allowance:
            continue
        row_cost = lines * (gram_row + (15 * k if level is Level.COUPLED else 0))
        rows_per_pass = one_pass / row_cost
        # Sixteen rows a variable, or as few as five where they are dear, or more where cheap.
        rows = min(max(5 * size, 4 * rows_per_pass), 16 * size)
        rows = max(rows, 200, min(0.4 * rows_per_pass, 20_000))
        cost = min(rows, shape.rows) * row_cost + factors * order**2 * (order / 60 + 4)
        found.append(Option(level, rows, (cost + shape.rows * k + CALL_COST) / one_pass))
    return found


def row_option(problem: Problem) -> Option | None:
    """The blocks in another form, for wide data on which a rough estimate proves too slow."""
    shape, (k, size) = problem.data.shape, problem.theta_shape
    cost = k * row_factor_cost(shape, shape.rows)
    too_large = 8 * k * (shape.rows**2 + 2 * shape.entries) > problem.memory_allowance()
    if shape.rows >= size or cost == np.inf or too_large:
        return None
    return Option(Level.BLOCKS, 1e20, cost / pass_cost(shape, k), by_rows=True)
