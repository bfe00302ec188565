import sys
from importlib import import_module

import pytest

import fastlin
from fastlin import _native


@pytest.fixture(params=_native.INSTRUCTION_SETS)
def loops(request, monkeypatch):
    """Makes all of fastlin use the loops built for each instruction set in turn."""
    for name in fastlin.__all__:
        getattr(fastlin, name)
    variant = import_module(f"fastlin._native.loops_{request.param}")
    for name, module in list(sys.modules.items()):
        if name.startswith("fastlin.") and hasattr(module, "loops"):
            monkeypatch.setattr(module, "loops", variant)
    return variant
