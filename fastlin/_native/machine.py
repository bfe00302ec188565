"""The cores and memory that this process may really use."""

import math
import os
import resource
from functools import cache
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
ULIMITS = {resource.RLIMIT_AS: 0, resource.RLIMIT_DATA: 5}  # -v and -d, with their fields of statm
ALWAYS_AVAILABLE = 1e6  # bytes; asking for the limits would be a good part of so small a job


class TooLargeError(MemoryError, ValueError):
    """The input is beyond what this machine's memory can hold."""


def usable_cores(allowed: int = 0) -> int:
    """`allowed` is the size of this thread's affinity mask, if the caller has it."""
    if not allowed and hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
    return int(min(allowed or os.cpu_count() or 1, _cpu_quota()))


def require_memory(needed: float, job: str) -> None:
    """Refuses a job that the operating system would kill part-way."""
    if needed > ALWAYS_AVAILABLE and needed > (limit := memory_limit()):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"but this process may use {limit / 1e9:,.1f} GB."
        )


def memory_limit() -> float:
    """In bytes: the least that the machine, the control groups and `ulimit` allow."""
    limit = _resident_limit()
    for kind, field in ULIMITS.items():
        allowed = resource.getrlimit(kind)[0]
        if allowed != resource.RLIM_INFINITY:
            limit = min(limit, max(allowed - _mapped_bytes(field), 0))
    return limit


def _mapped_bytes(field: int) -> int:
    """Libraries and thread stacks count against `ulimit`, and can take gigabytes of it."""
    usage = Path("/proc/self/statm")
    return int(usage.read_text().split()[field]) * resource.getpagesize() if usage.exists() else 0


@cache
def _cpu_quota() -> float:
    limits = _cgroup_limits("cpu.max") + _cgroup_limits(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return min((math.ceil(quota / period) for quota, period in limits), default=math.inf)


@cache
def _resident_limit() -> float:
    # Beyond memory.high a process is not killed, but slowed almost to a halt.
    names = "memory.max", "memory.high", "memory/memory.limit_in_bytes"
    limits = [limit for name in names for limit in _cgroup_limits(name)]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(limit for (limit,) in limits)])


def _cgroup_limits(*names: str) -> list[list[int]]:
    """The numbers in the named files, for each control group above us that sets a limit."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    own = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    limits = []
    for group in {group for path in own for group in (path, *path.parents)}:
        files = [CGROUPS / Path(name).parent / group / Path(name).name for name in names]
        if all(os.access(file, os.R_OK) for file in files):
            words = [word for file in files for word in file.read_text().split()]
            if all(word.isdigit() for word in words):  # "max" and -1 mean no limit
                limits.append([int(word) for word in words])
    return limits
