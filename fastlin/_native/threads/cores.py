"""The cores on which fastlin's threads run.

They are those of the calling thread, with one exception. Asked to bind its threads, an OpenMP
runtime such as scikit-learn's pins the thread that loads it to the first of its places. That is
no limit on the process, so all the places count.
"""

import ctypes
import os
from functools import cache
from typing import Any

from fastlin._native import thread_pool
from fastlin._native.machine import usable_cores
from fastlin._native.threads.discovery import loaded_libraries

HAS_AFFINITY = hasattr(os, "sched_getaffinity")
BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")

Cores = frozenset[int]


def core_count() -> int:
    own = _own_cores()
    return usable_cores(len(own)) if _unbound(own) == own else _start_workers_unbound(own)


def allowed_cores() -> Cores:
    """Empty where the system has no affinity masks."""
    return _unbound(_own_cores())


def move_to(cores: Cores) -> None:
    """Sets the calling thread's affinity mask."""
    if cores != _own_cores():
        os.sched_setaffinity(0, cores)


def _own_cores() -> Cores:
    return frozenset(os.sched_getaffinity(0) if HAS_AFFINITY else ())


@cache
def _unbound(own: Cores) -> Cores:
    if any(name in os.environ for name in BINDING_VARIABLES):
        for runtime in loaded_libraries(internal_api="openmp").lib_controllers:
            if own in (places := _places(runtime.dynlib)):
                return own.union(*places)
    return own


def _places(runtime: Any) -> list[Cores]:
    places = []
    for place in range(runtime.omp_get_num_places()):
        cores = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, cores)
        places.append(frozenset(cores))
    return places


@cache
def _start_workers_unbound(own: Cores) -> int:
    """Returns the number of cores. A worker inherits the mask of the thread that starts it."""
    move_to(_unbound(own))
    try:
        count = usable_cores()
        thread_pool.start_workers(count - 1)
        return count
    finally:
        move_to(own)


os.register_at_fork(after_in_child=_start_workers_unbound.cache_clear)
