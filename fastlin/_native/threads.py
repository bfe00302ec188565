"""How many threads a call may use, and how they stay out of each other's way."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from fastlin._native import processor
from fastlin._native.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_forked = False  # GNU OpenMP hangs in a forked child
_serial = ContextVar("serial", default=False)
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_limit: Any = None


def thread_count(n_jobs: int | None = None) -> int:
    """`n_jobs` as scikit-learn reads it, within the limits set on this process."""
    if _forked or _serial.get():
        return 1
    allowed: int = min(usable_cores(), processor.openmp_limit())
    if n_jobs is None:
        return allowed
    return max(1, min(allowed, n_jobs if n_jobs > 0 else allowed + 1 + n_jobs))


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this, the present thread starts no others."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Holds BLAS to one thread, as its pool would spin against ours.

    The limit is process-wide, so the first holder sets it and the last restores it.
    """
    global _blas_holders, _blas_limit
    with _blas_lock:
        if _blas_holders == 0:
            _blas_limit = _blas_libraries().limit(limits=1)
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _blas_limit.restore_original_limits()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def run_each(task: Callable[[Item], Result], items: Sequence[Item], workers: int) -> list[Result]:
    """Runs the tasks on worker threads. The caller only waits, so Ctrl-C reaches it at once."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers, thread_name_prefix="fastlin")
    try:
        results = list(pool.map(task, items))
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
    return results


def _after_fork() -> None:
    global _forked, _blas_lock, _blas_holders
    _forked, _blas_lock = True, threading.Lock()
    if _blas_holders:  # the holders' threads do not exist here
        _blas_holders = 0
        _blas_limit.restore_original_limits()


os.register_at_fork(after_in_child=_after_fork)
