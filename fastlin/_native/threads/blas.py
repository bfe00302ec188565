"""Holds BLAS to one thread during a fit, as its pool would spin against ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from fastlin._native.threads.discovery import loaded_libraries

_lock = threading.Lock()
_holders = 0
_shared_counts: dict[Any, int] = {}  # to give back, by library


@contextmanager
def serial_blas() -> Iterator[None]:
    """Where a limit is process-wide, the first holder sets it and the last restores it."""
    global _holders
    libraries = _libraries().lib_controllers
    own_counts: dict[Any, int] = {}
    with _lock:
        _holders += 1
    try:
        with _lock:
            counts = {library: n for library in libraries if (n := library.num_threads or 1) > 1}
            for library, count in counts.items():
                (own_counts if _is_per_thread(library) else _shared_counts)[library] = count
            _set_threads(dict.fromkeys(counts, 1))
        yield
    finally:
        with _lock:
            _holders -= 1
            _set_threads(own_counts)
            if _holders == 0:
                _restore_shared()


@cache
def _libraries() -> Any:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own, which must be among them
    return loaded_libraries(user_api="blas")


@cache
def _no_libraries() -> Any:
    return _libraries().select(user_api=[])


def _is_per_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _set_threads(counts: dict[Any, int]) -> None:
    # threadpoolctl ignores all other threads until the one that set a limit leaves a `with` block.
    # The last holder need not be the first, so each change gets a block, which itself sets nothing.
    if counts:
        with _no_libraries().limit():
            for library, count in counts.items():
                library.set_num_threads(count)


def _restore_shared() -> None:
    _set_threads(_shared_counts)
    _shared_counts.clear()


def _after_fork() -> None:
    global _lock, _holders
    _lock, _holders = threading.Lock(), 0  # the holders' threads do not exist here
    _restore_shared()


os.register_at_fork(after_in_child=_after_fork)
