"""threadpoolctl, which finds the other libraries with threads in this process."""

import os
from typing import Any

# Importing it sets this variable, but importing fastlin must leave the environment alone.
_was_set = "KMP_DUPLICATE_LIB_OK" in os.environ

import threadpoolctl as threadpoolctl  # noqa: E402

if not _was_set:
    os.environ.pop("KMP_DUPLICATE_LIB_OK", None)


def loaded_libraries(**kind: str) -> Any:
    """A controller of those now loaded. The search takes milliseconds."""
    return threadpoolctl.ThreadpoolController().select(**kind)
