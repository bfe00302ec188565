"""Set-up for the pytest-benchmark files: `pytest bench [--data=DIR]`."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from bench.race.machine import BLAS_OVERRIDES


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder of .npz files (default: generate data)")


def pytest_configure(config):
    for name in BLAS_OVERRIDES:
        os.environ.pop(name, None)
    # The peers' deprecation and convergence warnings are no business of a timing.
    config.addinivalue_line("filterwarnings", "ignore")


@pytest.fixture(scope="session")
def source(request):
    from bench.race.datasets import Source  # Loads NumPy, so it must wait for pytest_configure.

    return Source(request.config.getoption("--data"))


@pytest.fixture
def compare(benchmark, request):
    """Time a builder's call, in one table with the same call in the other libraries."""

    def run(builder, library, *arguments, group="", **settings):
        if library == "torch" and not find_spec("torch"):
            pytest.skip("PyTorch is not installed")
        benchmark.group = f"{request.node.originalname.removeprefix('test_')} {group}".strip()
        benchmark(builder(library, *arguments, **settings))

    return run
