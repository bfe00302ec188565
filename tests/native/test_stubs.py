"""mypy sees the compiled modules only through their stubs, so these must match the build."""

import ast
import inspect
import re
from enum import Enum, EnumType
from importlib import import_module
from pathlib import Path

import pytest

from fastlin import _native

NATIVE = Path(_native.__file__).parent
STUBS = {path.stem: [path] for path in NATIVE.glob("*.pyi")}
STUBS |= {f"loops_{level}": [*NATIVE.glob("stubs/*.pyi")] for level in _native.INSTRUCTION_SETS}
SPECIAL_METHODS = {"__init__", "__call__"}


def is_public(name):
    return not name.startswith("_") or name in SPECIAL_METHODS


def parameters(signature):
    """From Python's or Cython's `f(...)`: the names, marked if they are optional."""
    listed = re.sub(r"\[[^]]*]", "", signature[signature.index("(") + 1 : signature.rindex(")")])
    names = []
    for parameter in filter(None, listed.split(",")):
        declaration, optional, _ = parameter.partition("=")
        names.append(declaration.partition(":")[0].split()[-1] + optional)
    return [name for name in names if name not in ("self", "*")]


def declared(body):
    """By name: a function's parameters, an enum member's value, a class's own table, or None."""
    table = {}
    for node in body:
        if isinstance(node, ast.FunctionDef):
            signature = f"({ast.unparse(node.args)})"
            table[node.name] = None if node.decorator_list else parameters(signature)
        elif isinstance(node, ast.ClassDef):
            table[node.name] = declared(node.body)
        elif isinstance(node, ast.Assign):
            table[node.targets[0].id] = ast.literal_eval(node.value)
        elif isinstance(node, ast.AnnAssign):
            table[node.target.id] = None
    return {name: entry for name, entry in table.items() if is_public(name)}


def built(owner):
    """The same, from a compiled module or class."""
    if isinstance(owner, EnumType):
        return {member.name: member.value for member in owner}
    table = {}
    for name, thing in vars(owner).items():
        if not is_public(name) or inspect.ismodule(thing) or isinstance(thing, Enum):
            continue
        if inspect.isclass(thing):
            table[name] = built(thing)
        elif name in SPECIAL_METHODS:  # whose signatures are only in the docstrings
            documented = owner if name == "__init__" else thing
            table[name] = parameters(documented.__doc__.splitlines()[0])
        else:
            table[name] = parameters(str(inspect.signature(thing))) if callable(thing) else None
    return table


def is_opaque(members):
    return isinstance(members, dict) and set(members) <= {"__init__"}


@pytest.mark.parametrize("module", sorted(STUBS))
def test_a_stub_matches_its_module(module):
    stub = declared(ast.parse("".join(path.read_text() for path in STUBS[module])).body)
    build = built(import_module(f"fastlin._native.{module}"))
    # A class without methods or attributes may serve compiled code alone.
    opaque = {name for name, members in build.items() if is_opaque(members)} - set(stub)
    assert stub == {name: entry for name, entry in build.items() if name not in opaque}
