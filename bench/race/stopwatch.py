"""Time and peak memory of a call."""

import ctypes
import gc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from .machine import proc_fields

MOST_REPEATS = 200


@dataclass(frozen=True)
class Measurement:
    seconds: float
    repeats: int
    memory_mb: float | None
    result: Any


def _status_mb(field: str) -> float:
    return int(proc_fields("self/status")[field].split()[0]) / 1024


def _reset_peak_memory() -> float | None:
    """Start a new high-water mark and return its level, where the system can."""
    gc.collect()
    try:
        ctypes.CDLL(None).malloc_trim(0)  # Or memory freed by earlier fits would be had for free.
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    return _status_mb("VmRSS")


def _time(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def measure(call: Callable[[], Any], budget: float) -> Measurement:
    """Repeat `call` while `budget` seconds allow: short calls many times, long ones once.

    The result is that of the fastest run, so that the model which is scored is the one timed.
    """
    floor = _reset_peak_memory()
    best, result = _time(call)
    memory_mb = None if floor is None else max(0.0, _status_mb("VmHWM") - floor)

    repeats, spent = 1, best
    while spent + best < budget and repeats < MOST_REPEATS:
        seconds, candidate = _time(call)
        repeats, spent = repeats + 1, spent + seconds
        if seconds < best:
            best, result = seconds, candidate
    return Measurement(best, repeats, memory_mb, result)
