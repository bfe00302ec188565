from pathlib import Path

import pytest

from fastlin.solvers.linear import small


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the repository. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder


@pytest.fixture
def adaptive(monkeypatch):
    """Sends small linear problems to the solvers that large ones get."""
    monkeypatch.setattr(small, "_applies", lambda _: False)
