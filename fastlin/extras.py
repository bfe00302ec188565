"""Imports the optional dependencies."""

from importlib import import_module
from types import ModuleType

# The hint names these, as fastlin is not on PyPI and a package of that name could be anyone's.
PACKAGES = {"onnx": "skl2onnx", "plot": "matplotlib", "tables": "'pandas>=3.1' pyarrow"}


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports `module`, or says how to install the packages of the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error.name} is not installed; get it with: pip install {PACKAGES[extra]}"
        ) from error
