"""For the modules that mirror scikit-learn's, and load each name on first use."""

from collections.abc import Callable
from typing import Any

import fastlin


def share_of_fastlin(
    module: str, names: list[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The module's `__getattr__` and `__dir__`."""

    def look_up(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(fastlin, name)

    return look_up, names.copy
