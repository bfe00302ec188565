"""Runs code in a fresh interpreter, for what cannot be undone within this one."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import fastlin

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")

ENVIRONMENT = dict(os.environ)  # before a Dask cluster has set OMP_NUM_THREADS there


def python(code, folder=Path(fastlin.__file__).parents[1], check=True, flags=(), **environment):
    result = subprocess.run(
        [sys.executable, *flags, "-c", dedent(code)], capture_output=True, text=True, timeout=600,
        cwd=folder, env=ENVIRONMENT | environment,
    )  # fmt: skip
    assert not check or result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def thread_total():
    """All threads of this process, compiled ones included."""
    return len(os.listdir("/proc/self/task"))
