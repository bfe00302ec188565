"""How a fit converged."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastlin.plot.common import attribute, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def convergence(
    fitted: Any,
    *,
    x: Literal["iteration", "seconds"] = "iteration",
    y: Literal["gap", "objective"] | None = None,
    ax: "Axes | None" = None,
    **line_style: Any,
) -> "Axes":
    """Draws how a fitted estimator, or the result of `logistic_gd` or `softmax_gd`, converged.

    An estimator's `gap` is drawn on a log scale, unless `y="objective"`. A descent's result has
    only its objective by iteration. Other keywords, such as `label`, go to `Axes.plot`.
    """
    history: Any
    if hasattr(fitted, "losses"):
        history = {"iteration": np.arange(len(fitted.losses)), "objective": fitted.losses}
        xs, ys = ["iteration"], ["objective"]
    else:
        history = attribute(fitted, "history_", "a fitted estimator or a descent's result")
        xs, ys = ["iteration", "seconds"], ["gap", "objective"]
    shown = y or ys[0]
    if x not in xs or shown not in ys:
        raise ValueError(f"Here x must be one of {xs} and y one of {ys}, not {x!r} and {y!r}.")

    ax = axes(ax)
    values = history[shown]
    ax.plot(history[x], values, **{"marker": "." if len(values) <= 50 else "", **line_style})
    ax.set(xlabel=x, ylabel=shown)
    if x == "iteration":
        ax.locator_params("x", integer=True)
    if shown == "gap" and (np.isfinite(values) & (values > 0)).any():
        ax.set_yscale("log", nonpositive="mask")
    if "label" in line_style:
        ax.legend()
    return ax
