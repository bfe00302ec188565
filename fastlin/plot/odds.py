"""The odds ratios of a coefficient table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin.plot.common import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def odds_ratios(
    table: Any, *, label: Any = None, n_named: int = 25, ax: "Axes | None" = None
) -> "Axes":
    """Draws the odds ratios of a `coef_table`, or of some of its rows, with their intervals.

    The `n_named` features whose intervals lie farthest from 1 are shown, the largest ratio on top.
    A marker is hollow if its interval includes 1. With more than two classes, `label` picks the
    class that is compared with the first; the default is the second.
    """
    if not {"coef", "lower", "upper"} <= set(getattr(table, "columns", ())):
        raise ValueError(f"Expected the result of coef_table, not a {type(table).__name__}.")
    table, title = _of_class(table, label)
    table = table[(table.index != "intercept") & table["coef"].notna()]
    distance = np.maximum(table["lower"], -table["upper"]).to_numpy()
    shown = table.iloc[np.argsort(-distance, kind="stable")[:n_named]].sort_values("coef")
    ratio, lower, upper = np.exp(shown[["coef", "lower", "upper"]].to_numpy().T.clip(-200, 200))

    ax, places = axes(ax), np.arange(len(shown))
    ax.axvline(1, color="0.3", linestyle="--", linewidth=1)
    ax.hlines(places, lower, upper, color="C0")
    faces = np.where((lower > 1) | (upper < 1), "C0", "white").tolist()
    ax.scatter(ratio, places, s=20, facecolors=faces, edgecolors="C0", zorder=3)
    ax.set_yticks(places, shown.index, parse_math=False)
    if len(shown) < len(table):
        title += f" ({len(shown)} of {len(table):,} features)"
    ax.set(xscale="log", xlabel=title)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    _label_plainly(ax)
    return ax


def _of_class(table: Any, label: Any) -> tuple[Any, str]:
    classes = table.index.unique(0).tolist() if table.index.nlevels > 1 else []
    if label is not None and label not in classes:
        raise ValueError(f"label must be one of the table's classes, {classes}, not {label!r}.")
    if not classes:
        return table, "odds ratio"
    label = classes[0] if label is None else label
    return table.xs(label), f"odds ratio for class {label}"


def _label_plainly(ax: "Axes") -> None:
    """0.5, 1, 2 and not powers of ten, as most ratios lie within a decade of 1."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    low, high = ax.get_xlim()
    if high < 3 * low:
        ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    elif high < 1e3 * low:
        steps = (1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1, 2, 5)
        ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.label.set_parse_math(False)
