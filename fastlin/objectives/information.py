"""The exact derivatives of a logistic or softmax likelihood, as sums over rows.

They are for the contrasts: one line of θ, or each class's line less that of the first class.
"""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fastlin.data.design import Centring, Design
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.losses import Loss


class Information(NamedTuple):
    gradient: Array  # contrasts × variables
    hessian: Array  # contrasts × variables × contrasts × variables

    @staticmethod
    def total(parts: Sequence["Information"]) -> "Information":
        return Information(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]


def information(rows: Examples, loss: Loss, centring: Centring, theta: Array) -> Information:
    design, slopes = _slopes(rows, loss, centring, theta)
    hessians, first = loss.hessians(slopes, rows.score_weights()), len(theta) > 1
    curvatures = hessians.curvatures()[first:]

    def factors(c: int, d: int) -> Array:
        if c == d or hessians.mixing is None:
            return curvatures[c]
        return -hessians.diagonal[1 + c] * hessians.mixing[1 + d]

    gradient = design.transposed_times(slopes[first:])
    return Information(gradient, _blocks(design, len(gradient), factors))


def gradient_scatter(
    rows: Examples, loss: Loss, centring: Centring, theta: Array, class_weights: Array
) -> Array:
    """Σ gᵢgᵢᵀ over the rows' own gradients: the filling of the sandwich.

    A sample weight counts rows, and so enters once. A class weight scales gᵢ, and enters twice.
    """
    design, slopes = _slopes(rows, loss, centring, theta)
    slopes = slopes[len(theta) > 1 :]
    per_count = class_weights[rows.targets.astype(np.intp)] / (rows.row_weights() + 1e-300)
    return _blocks(design, len(slopes), lambda c, d: slopes[c] * slopes[d] * per_count)


def _slopes(rows: Examples, loss: Loss, centring: Centring, theta: Array) -> tuple[Design, Array]:
    design = Design(rows.X, centring, theta.shape[1] > rows.X.columns, rows.threads)
    return design, rows.losses(loss.name).at(design.times(theta))[1]


def _blocks(design: Design, count: int, factors: Callable[[int, int], Array]) -> Array:
    """The symmetric matrix whose block (c, d) is Σ factors(c, d)ᵢ aᵢaᵢᵀ."""
    matrix = np.empty((count, design.variables) * 2)
    for c, d in combinations_with_replacement(range(count), 2):
        own = factors(c, d)
        upper = _gram(design, own) - _gram(design, -own) if c != d else _gram(design, own)
        matrix[c, :, d] = matrix[d, :, c] = np.triu(upper) + np.triu(upper, 1).T
    return matrix


def _gram(design: Design, factors: Array) -> Array:
    """Of the rows with a positive factor, as the loops take its root."""
    rows = np.flatnonzero(factors > 0)
    return design.grams(rows, factors[rows], np.array([0, len(rows)]), False)[0]
