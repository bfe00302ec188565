"""The limits on memory that a process can be under."""

import os
import subprocess
import sys

import pytest

from fastlin._native import machine

UNDER_ULIMIT = """
import resource
import pytest
from scipy import sparse
from fastlin import LogisticRegression
from fastlin._native.machine import TooLargeError

LogisticRegression().fit(sparse.eye(4), [0, 1, 0, 1])
mapped = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
resource.setrlimit(resource.{limit}, (mapped + 5 * 10**8, -1))
with pytest.raises(TooLargeError, match="may use 0.5 GB"):
    LogisticRegression().fit(sparse.eye(4, 10**7), [0, 1, 0, 1])
LogisticRegression().fit(sparse.eye(4), [0, 1, 0, 1])
"""


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer maps terabytes")
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_ulimit_is_counted(limit, field):
    subprocess.run(
        [sys.executable, "-c", UNDER_ULIMIT.format(limit=limit, field=field)], check=True
    )


@pytest.mark.parametrize("name", ["memory.max", "memory.high"])
def test_a_control_group_is_counted(name, tmp_path, monkeypatch):
    for file in "memory.max", "memory.high":
        (tmp_path / file).write_text("300000000\n" if file == name else "max\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_resident_limit", machine._resident_limit.__wrapped__)
    machine.require_memory(2e8, "A job")
    with pytest.raises(MemoryError, match=r"may use 0\.3 GB"):
        machine.require_memory(4e8, "A job")
