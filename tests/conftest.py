from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the repository. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder
