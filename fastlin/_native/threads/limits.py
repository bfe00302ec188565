"""The limits on threads: `n_jobs`, the cores, `OMP_NUM_THREADS` and threadpoolctl."""

import os
import sys
from contextvars import ContextVar

from fastlin._native.threads.cores import core_count
from fastlin._native.threads.discovery import threadpoolctl

NO_LIMIT = sys.maxsize


def _omp_num_threads() -> int:
    """The first of the variable's list, which is how joblib and Dask give workers their share."""
    first = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(first) if first.isdecimal() and int(first) > 0 else NO_LIMIT


OMP_NUM_THREADS = _omp_num_threads()

# Each belongs to the thread that sets it, as OpenMP's limit does.
_outer_limit = ContextVar("outer_limit", default=OMP_NUM_THREADS)
_call_limit = ContextVar("call_limit", default=NO_LIMIT)


def thread_count(n_jobs: int | None = None) -> int:
    """`n_jobs` as scikit-learn reads it, within the limits set on this thread and process."""
    allowed = min(core_count(), _outer_limit.get())
    wanted = allowed if n_jobs is None else n_jobs if n_jobs > 0 else allowed + 1 + n_jobs
    return max(1, min(wanted, allowed, _call_limit.get()))


class thread_limit:
    """Within this, `thread_count` is at most `n_jobs`, also for code that is not told of it."""

    def __init__(self, n_jobs: int | None) -> None:
        self._limit = _call_limit.get() if n_jobs is None else thread_count(n_jobs)

    def __enter__(self) -> None:
        self._token = _call_limit.set(self._limit)

    def __exit__(self, *_: object) -> None:
        _call_limit.reset(self._token)


def one_thread() -> thread_limit:
    """Within this, the present thread uses no others."""
    return thread_limit(1)


class PoolController(threadpoolctl.LibController):
    """Shows the pool to threadpoolctl, under the API by which programs limit compiled loops."""

    user_api = "openmp"
    internal_api = "fastlin"
    filename_prefixes = ("thread_pool.",)
    check_symbols = ("fastlin_thread_pool",)

    def get_num_threads(self) -> int:
        limit = _outer_limit.get()
        return core_count() if limit == NO_LIMIT else limit

    def set_num_threads(self, num_threads: int) -> None:
        _outer_limit.set(max(1, num_threads))

    def get_version(self) -> None:
        return None


threadpoolctl.register(PoolController)
