"""The estimates of the Hessian that a problem can afford, and what each costs."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.rows import Grouping, Shape
from fastlin.objectives.problem import Problem
from fastlin.solvers.tuning import linear as tuning

GRAM_ENTRY_BYTES = 14  # with the partial sums that it is made from


class Structure(IntEnum):
    """From rough and cheap to true and dear."""

    STRIP = 0  # the stiffest columns in full, and the diagonal of the rest
    SHARED = 1  # one Gram matrix, scaled for each output
    BLOCKS = 2  # a Gram matrix for each output
    COUPLED = 3  # the softmax's whole Hessian

    @property
    def grouping(self) -> Grouping:
        if self <= Structure.SHARED:
            return Grouping.POOLED
        return Grouping.PAIRS if self is Structure.COUPLED else Grouping.OUTPUTS

    def is_true(self, problem: Problem) -> bool:
        return self >= (Structure.BLOCKS if problem.loss.splits else Structure.COUPLED)


@dataclass(frozen=True)
class Option:
    structure: Structure
    rows: float  # to sample for each output
    row_passes: float  # what a sampled row costs
    fixed_passes: float
    head: int = 0  # columns in a strip

    @property
    def passes(self) -> float:
        return self.rows * self.row_passes + self.fixed_passes


def pass_cost(shape: Shape, outputs: int) -> float:
    if shape.sparse:
        per_entry = tuning.SPARSE_ENTRY + outputs / 2
    else:
        per_entry = tuning.DENSE_ENTRY[shape.single] + 3 * (outputs - 1) * tuning.MULTIPLY_ADD
    return shape.entries * per_entry + tuning.SCORE_COST * shape.rows * outputs + tuning.CALL_COST


def epoch_cost(shape: Shape, outputs: int) -> float:
    """Of dual descent, which runs on one thread and waits for each row."""
    return 2 * pass_cost(shape, outputs) + tuning.EPOCH_ROW_COST * shape.rows


def primal_epochs(shape: Shape, outputs: int) -> float:
    """What a usual quasi-Newton fit with a strip costs, in epochs."""
    step = pass_cost(shape, outputs) + tuning.STEP_VARIABLE_COST * outputs * shape.columns
    return tuning.PRIMAL_STEPS * step / epoch_cost(shape, outputs)


def cholesky_cost(order: float) -> float:
    return order**2 * (order * tuning.MULTIPLY_ADD / 2 + 4)


def exact_step_cost(problem: Problem) -> float:
    """Of a compiled Newton step on a dense float64 copy, for one output or for the softmax."""
    rows, (k, size) = problem.data.shape.rows, problem.theta_shape
    coupled = 1 if problem.loss.splits else k
    grams = max(coupled * (coupled - 1) / 2, 1)
    per_row = grams * size * (size + 8) * 1.5 * tuning.MULTIPLY_ADD
    per_row += 2 * size + coupled * 3 * tuning.SCORE_COST  # to read the copy, and to search
    return rows * per_row + 2 * cholesky_cost(coupled * size)


def exact_steps(problem: Problem) -> float:
    """The interior point method takes more of them, the more rows there are to a variable."""
    if not problem.loss.hinged or problem.penalty.has_kinks:
        return tuning.NEWTON_STEPS
    return tuning.NEWTON_STEPS + 1.2 * (problem.data.shape.rows / problem.theta_shape[1]) ** 0.5


def lagrangian_cost(problem: Problem) -> float:
    """Of a whole fit. Rows enter the margin a few at a time, so steps grow with the variables.
    Each has somewhat more rows in its Hessian than there are variables."""
    shape, (k, size) = problem.data.shape, problem.theta_shape
    gram = min(1.5 * size, shape.rows) * loops.gram_cost(shape.filled, shape.columns, shape.sparse)
    steps = tuning.LAGRANGIAN_STEPS + size / 5
    return k * steps * (pass_cost(shape, 1) + gram + cholesky_cost(size) + 20 * shape.rows)


def memory_allowance(problem: Problem) -> float:
    """Bytes that a solver may spend on going faster."""
    in_memory = isinstance(problem.data, Examples)
    return max(tuning.SPEED_MEMORY, in_memory * problem.data.shape.bytes / 4)


def hessian_bytes(problem: Problem) -> float:
    """Of the largest estimate that fits in the allowance; a strip takes half of that."""
    (k, size), allowance = problem.theta_shape, memory_allowance(problem)
    sizes = [
        GRAM_ENTRY_BYTES * size**2 * count for count in (1, k, k * k * (not problem.loss.splits))
    ]
    return max([own for own in sizes if 0 < own <= allowance], default=allowance / 2)


def largest_sample(problem: Problem, structure: Structure) -> float:
    """Rows for each output. Those from a cluster are copies."""
    shape, k = problem.data.shape, problem.data.outputs
    copied = 0 if isinstance(problem.data, Examples) else 2 * shape.bytes / shape.rows
    lines = 1 if structure.grouping is Grouping.POOLED else k
    rows = memory_allowance(problem) / (lines * (40 + copied))
    # Each row has a term for every pair of classes, so all of them are more than k × m.
    return min(rows, shape.rows * (k if structure is Structure.COUPLED else 1))


def options(problem: Problem) -> list[Option]:
    """Those that fit in memory, worst first."""
    shape = problem.data.shape
    structures = [Structure.SHARED] if problem.data.outputs > 1 else []
    structures += [Structure.BLOCKS] + [Structure.COUPLED] * (not problem.loss.splits)
    grams = [gram_option(problem, shape, structure) for structure in structures]
    strips = [strip_option(problem, shape, share) for share in tuning.STRIP_SHARES]
    return strips + [option for option in grams if option]


def gram_option(problem: Problem, shape: Shape, structure: Structure) -> Option | None:
    """For the problem's rows in this shape, which may have fewer columns."""
    k, size = problem.data.outputs, shape.columns + problem.intercept
    sampled = 1 if structure is Structure.SHARED else k
    factors, order = (1, k * size) if structure is Structure.COUPLED else (sampled, size)
    if GRAM_ENTRY_BYTES * factors * order**2 > memory_allowance(problem):
        return None
    one_pass = pass_cost(problem.data.shape, k)
    choosing_partners = 15 * k if structure is Structure.COUPLED else 0
    row_cost = loops.gram_cost(shape.filled, shape.columns, shape.sparse) + choosing_partners
    rows_per_pass = one_pass / (sampled * row_cost)
    fewest, most = tuning.ROWS_PER_VARIABLE
    if structure is Structure.COUPLED:
        most = tuning.COUPLED_ROWS_PER_VARIABLE
    rows = min(max(fewest * size, 4 * rows_per_pass), most * size)
    fixed = factors * cholesky_cost(order) + shape.rows * k + tuning.CALL_COST
    rows = max(rows, 200, min(tuning.SAMPLE_SHARE * rows_per_pass, 20_000))
    if shape.sparse:
        rows = max(rows, tuning.FACTOR_SHARE * fixed / (sampled * row_cost))
    return Option(structure, min(rows, shape.rows), 1 / rows_per_pass, fixed / one_pass)


def strip_option(problem: Problem, shape: Shape, share: float) -> Option:
    """As broad as lets a solve cost this share of a pass, and making it some ten times that."""
    k, size, one_pass = problem.data.outputs, shape.columns + 1, pass_cost(shape, 1)
    # A sparse column may rest on any one row.
    rows = shape.rows if shape.sparse else min(shape.rows, 4000)
    head = share * one_pass / (size * (tuning.STRIP_ENTRY if shape.sparse else 1))
    if not shape.sparse:
        head = min(head, 10 * share * one_pass / (4 * tuning.MULTIPLY_ADD * rows * size))
    elif shape.filled > 100 * share:
        head = min(head, 100 * share)
    room = memory_allowance(problem) / 2
    head = int(min(max(head, 40 * share), size, room / (8 * size), (room / (16 * k)) ** 0.5)) or 1
    per_entry = (
        min(5 + head / 4, tuning.SCATTER * shape.filled)
        if shape.sparse
        else 4 * head * tuning.MULTIPLY_ADD
    )
    fixed = head * size + k * cholesky_cost(head) + shape.rows * k + 2 * tuning.CALL_COST
    all_outputs = pass_cost(problem.data.shape, k)
    row_passes = shape.filled * (3 + per_entry) / all_outputs
    return Option(Structure.STRIP, rows, row_passes, fixed / all_outputs, head)


def row_space_cost(shape: Shape, rows: float) -> float:
    """Of a Hessian's factor over some rows. Infinite if that would take too much memory."""
    if 20 * rows * (rows + 3 * shape.filled) > tuning.SPEED_MEMORY:
        return np.inf
    return row_products_cost(shape, rows) + 20 * (rows * shape.filled + shape.columns)


def row_products_cost(shape: Shape, rows: float) -> float:
    """Of the rows' products with each other, and their factor, in float64."""
    if shape.sparse:  # a few columns are far fuller than the rest
        products = rows * rows * (5 + 3 * shape.filled**2 / shape.columns + shape.filled / 10)
        products += 30 * (rows * shape.filled + shape.columns)
    else:
        products = 2 * shape.columns * loops.gram_cost(rows, rows, False)
    return products + 2 * cholesky_cost(rows) + 5 * tuning.CALL_COST
