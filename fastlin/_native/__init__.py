"""The compiled core. `loops` is the build for the best instruction set that this machine has."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

try:
    processor = import_module("fastlin._native.processor")
except ModuleNotFoundError as error:
    raise ImportError(
        "fastlin's compiled core is not built. In the folder that holds setup.py, run "
        "`pip install -e .`; or run `pip install .` and import fastlin from another folder."
    ) from error

# Chosen before the import: even a variant's start-up code uses its instructions.
INSTRUCTION_SETS: list[str] = processor.instruction_sets()
INSTRUCTION_SET = os.environ.get("FASTLIN_ISA") or INSTRUCTION_SETS[-1]
if INSTRUCTION_SET not in INSTRUCTION_SETS:
    raise ImportError(
        f"FASTLIN_ISA is {INSTRUCTION_SET!r}, but this processor runs only {INSTRUCTION_SETS}."
    )

if TYPE_CHECKING:
    import fastlin._native.loops_baseline as loops
else:
    loops = import_module(f"fastlin._native.loops_{INSTRUCTION_SET}")

__all__ = ["INSTRUCTION_SET", "INSTRUCTION_SETS", "loops", "processor"]
