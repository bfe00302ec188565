"""The reference is a twin of the compiled functions, and owes them nothing."""

import ast
import inspect
from pathlib import Path

import pytest

import fastlin
from fastlin import reference

FUNCTIONS = [name for name in reference.__all__ if name.islower()]


def parameters(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_compiled_and_reference_share_a_signature(name):
    assert parameters(getattr(fastlin, name)) == parameters(getattr(reference, name))


def test_the_reference_imports_nothing_else_of_fastlin():
    for path in Path(reference.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "fastlin" not in ast.unparse(node)
                assert ".." not in ast.unparse(node)
