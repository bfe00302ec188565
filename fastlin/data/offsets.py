"""Checks what users add to each row's score."""

from typing import Any

import numpy as np

from fastlin.data.matrices import Array, as_floats

LARGEST_OFFSET = 1e15  # beyond it, a sum with a score keeps none of the score's digits


def as_offset(offset: Any, rows: int, width: int) -> Array:
    """rows × width in float64, where `width` is the number of scores that a row has."""
    values = as_floats(offset, "offset")
    shape = (rows,) if width == 1 else (rows, width)
    if values.shape not in ((), shape, (rows, width)):
        raise ValueError(
            f"offset must be one number or have the shape of decision_function(X), {shape}, "
            f"not {values.shape}."
        )
    if not np.abs(values).max() <= LARGEST_OFFSET:
        raise ValueError(f"offset contains NaN, infinity or a value beyond {LARGEST_OFFSET:g}.")
    values = values.astype(float, copy=False)
    return values.reshape(rows, width) if values.ndim else np.full((rows, width), values)
