"""What all pictures need."""

from typing import TYPE_CHECKING, Any

from fastlin.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def attribute(fitted: Any, name: str, expected: str) -> Any:
    if not hasattr(fitted, name):
        raise ValueError(f"Expected {expected}, but this {type(fitted).__name__} has no {name}.")
    return getattr(fitted, name)


def axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
