"""The sigmoid, the softmax and its logarithmic forms, for arrays of any shape and strides."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.matrices import Array, as_floats

Axis = int | tuple[int, ...] | None


def sigmoid(z: Any, out: Array | None = None) -> Array:
    """1 / (1 + e⁻ᶻ), element by element.

    z has any shape, and float32 stays float32. The result goes into `out`, if that is given.
    """
    z = as_floats(z, "z")
    source, target, result = _lay_out(z, out)
    loops.map_elements(
        source.reshape(-1), target.reshape(-1), loops.Elementwise.SIGMOID, _threads(z)
    )
    return _deliver(result, out)


def softmax(z: Any, axis: Axis = -1, out: Array | None = None) -> Array:
    """eᶻ / Σ eᶻ along `axis`, without overflow.

    z has any shape, and float32 stays float32. The result goes into `out`, if that is given.
    """
    return _normalise(z, axis, out, loops.Normalisation.SOFTMAX)


def log_softmax(z: Any, axis: Axis = -1, out: Array | None = None) -> Array:
    """z − log Σ eᶻ along `axis`.

    z has any shape, and float32 stays float32. The result goes into `out`, if that is given.
    """
    return _normalise(z, axis, out, loops.Normalisation.LOG_SOFTMAX)


def logsumexp(z: Any, axis: Axis = -1) -> Array:
    """log Σ eᶻ along `axis`.

    z has any shape, and float32 stays float32.
    """
    z = as_floats(z, "z")
    z, axis = _one_axis(z, axis)[:2]
    result = np.full(z.shape[:axis] + z.shape[axis + 1 :], -np.inf, z.dtype)
    if z.size:
        lines = _around(np.ascontiguousarray(z), axis)
        loops.normalise(
            lines, result.reshape(len(lines), 1, -1), loops.Normalisation.LOGSUMEXP, _threads(z)
        )
    return result[()]


def _normalise(z: Any, axis: Axis, out: Array | None, kind: loops.Normalisation) -> Array:
    z = as_floats(z, "z")
    if axis == -1 and out is None and z.ndim and z.size and z.flags.c_contiguous:  # the usual call
        lines = z.reshape(-1, z.shape[-1], 1)
        result = np.empty(lines.shape, z.dtype)
        loops.normalise(lines, result, kind, _threads(z))
        return result.reshape(z.shape)
    if type(axis) is not int or z.ndim == 0:
        merged, axis, order = _one_axis(z, axis)
        result = _normalise(merged, axis, None, kind).reshape(z.transpose(order).shape)
        _check_out(z, out)
        return _deliver(result.transpose(np.argsort(order)), out)
    axis = normalize_axis_index(axis, z.ndim)
    source, target, result = _lay_out(z, out)
    if z.size:
        axis = z.ndim - 1 - axis if _by_columns(z) else axis
        loops.normalise(_around(source, axis), _around(target, axis), kind, _threads(z))
    return _deliver(result, out)


def _one_axis(z: Array, axis: Axis) -> tuple[Array, int, tuple[int, ...]]:
    """z with the given axes merged into one; that axis; and the order that its axes were put in."""
    if z.ndim == 0:
        return z.reshape(1), 0, ()
    axes = normalize_axis_tuple(range(z.ndim) if axis is None else axis, z.ndim)
    if len(axes) == 1:
        return z, axes[0], tuple(range(z.ndim))
    rest = tuple(other for other in range(z.ndim) if other not in axes)
    shape = [z.shape[other] for other in rest] + [math.prod(z.shape[one] for one in axes)]
    return z.transpose(rest + axes).reshape(shape), len(rest), rest + axes


def _around(z: Array, axis: int) -> Array:
    return z.reshape(math.prod(z.shape[:axis]), z.shape[axis], -1)


def _by_columns(z: Array) -> bool:
    return z.flags.f_contiguous and not z.flags.c_contiguous


def _lay_out(z: Array, out: Array | None) -> tuple[Array, Array, Array]:
    """Source and target in C order, transposed if z lies by columns; and the target shaped as z."""
    _check_out(z, out)
    flip = _by_columns(z)
    source = z.T if flip else np.asarray(z, order="C")
    target = None if out is None else np.asarray(out.T if flip else out)
    if not (
        target is not None
        and target.flags.c_contiguous
        and target.flags.aligned
        and (out is z or not np.may_share_memory(source, target))
    ):
        target = np.empty_like(source)
        return source, target, target.T if flip else target
    return source, target, out if out is not None else target


def _check_out(z: Array, out: Array | None) -> None:
    if out is not None and not (
        isinstance(out, np.ndarray)
        and (out.shape, out.dtype) == (z.shape, z.dtype)
        and out.flags.writeable
    ):
        raise ValueError(f"out must be a writable array of shape {z.shape} and dtype {z.dtype}.")


def _deliver(result: Array, out: Array | None) -> Array:
    if out is None:
        return result if result.ndim else result[()]
    if result is not out:
        out[...] = result
    return out


def _threads(z: Array) -> int:
    return thread_count() if z.size > 20000 else 1
