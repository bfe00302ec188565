"""The sigmoid and the softmax family. Infinities and NaN behave as in scipy.special."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Axis = int | tuple[int, ...] | None


def sigmoid(z: ArrayLike, out: NDArray | None = None) -> NDArray:
    """σ(z) = 1 / (1 + e^−z), element by element."""
    z = _floats(z)
    # For z < 0 the same value is e^z / (1 + e^z), so the exponent is never positive.
    small = np.exp(-np.abs(z))
    return _deliver(np.where(z >= 0, 1, small) / (1 + small), out)


@np.errstate(over="ignore", invalid="ignore")
def softmax(z: ArrayLike, axis: Axis = -1, out: NDArray | None = None) -> NDArray:
    """e^z / Σ e^z along `axis`."""
    z = _floats(z)
    powers = np.exp(z - z.max(axis, keepdims=True, initial=-np.inf))
    return _deliver(powers / powers.sum(axis, keepdims=True), out)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def log_softmax(z: ArrayLike, axis: Axis = -1, out: NDArray | None = None) -> NDArray:
    """z − log Σ e^z along `axis`."""
    z = _floats(z)
    shifted = z - _finite_peak(z, axis)
    return _deliver(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)), out)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def logsumexp(z: ArrayLike, axis: Axis = -1) -> NDArray:
    """log Σ e^z along `axis`."""
    z = _floats(z)
    peak = _finite_peak(z, axis)
    return np.log(np.exp(z - peak).sum(axis)) + peak.squeeze(axis)


def _finite_peak(z: NDArray, axis: Axis) -> NDArray:
    """The largest entry, whose removal keeps e^z from overflowing; 0 where it is not finite."""
    peak = z.max(axis, keepdims=True, initial=-np.inf)
    return np.where(np.isfinite(peak), peak, 0)


def _floats(z: ArrayLike) -> NDArray:
    z = np.asarray(z)
    if z.dtype.kind not in "biuf":
        raise ValueError(f"z must hold real numbers, not {z.dtype}")
    return z if z.dtype == np.float32 else z.astype(np.float64, copy=False)


def _deliver(result: NDArray, out: NDArray | None) -> NDArray:
    if out is None:
        return result
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(
            f"out must have shape {result.shape} and dtype {result.dtype}, "
            f"not {out.shape} and {out.dtype}"
        )
    out[...] = result
    return out
