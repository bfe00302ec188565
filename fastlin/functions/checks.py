"""Checks of the functions' arguments."""

from typing import Any

import numpy as np

from fastlin.data.matrices import Array, as_floats


def finite(values: Any, name: str, shape: tuple[int, ...] | None = None) -> Array:
    array = np.asarray(as_floats(values, name), np.float64, order="C")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape} to match X, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def positives(y: Any, rows: int, negative: int) -> Array:
    """Where y is 1; it must be `negative` elsewhere."""
    y = np.asarray(y)
    if y.shape == (rows,) and y.dtype.kind in "biuf":
        ones = y == 1
        if np.count_nonzero(ones) + np.count_nonzero(y == negative) == rows:
            return ones
    y = finite(y, "y", (rows,))
    for other in y[(y != 1) & (y != negative)][:1]:
        raise ValueError(f"The labels in y must be {negative} or 1, but one is {other:g}.")
    return y == 1
