"""A grid search's scores over two parameters."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin.plot.common import attribute, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MOST_WRITTEN = 15  # cells along an axis, up to which each shows its score


def score_grid(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    scoring: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draws a `GridSearchCV`'s mean held-out score over the parameters `x` and `y`.

    By default they are the first two that vary. A cell shows the best score over any others, and
    the best cell is framed. Of several scorers, `scoring` picks one; the default is `refit`.
    Colours span the better half of the scores, as the choice lies among those.
    """
    results = attribute(search, "cv_results_", "a fitted GridSearchCV")
    name, shown = _scorer(search, scoring)
    x, y = _parameters(results["params"], x, y)
    kept = [place for place, params in enumerate(results["params"]) if {x, y} <= set(params)]
    if not np.isfinite(means := results[f"mean_test_{name}"][kept]).any():
        raise ValueError(f"No candidate with both {x} and {y} has a score.")
    x_labels, columns = _ticks([results["params"][place][x] for place in kept])
    y_labels, rows = _ticks([results["params"][place][y] for place in kept])
    scores = np.full((len(y_labels), len(x_labels)), np.nan)
    np.fmax.at(scores, (rows, columns), means)

    ax = _draw(axes(ax), np.ma.masked_invalid(scores), f"held-out {shown}")
    ax.set_xticks(range(len(x_labels)), x_labels, parse_math=False)
    ax.set_yticks(range(len(y_labels)), y_labels, parse_math=False)
    ax.set(xlabel=x, ylabel=y)
    best = np.nanargmax(means)
    frame = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2 + [[columns[best]], [rows[best]]]
    ax.fill(*frame, fill=False, edgecolor="crimson", linewidth=2, clip_on=False, zorder=3)
    return ax


def _draw(ax: "Axes", scores: np.ma.MaskedArray, label: str) -> "Axes":
    lowest, median, highest = np.percentile(scores.compressed(), [0, 50, 100]).tolist()
    floor = median if median < highest else lowest
    image = ax.imshow(scores, origin="lower", aspect="auto", vmin=floor, vmax=highest)
    ax.figure.colorbar(image, ax=ax, label=label, extend="min" if floor > lowest else "neither")
    if max(scores.shape) <= MOST_WRITTEN:
        for (row, column), score in zip(
            np.argwhere(~np.ma.getmaskarray(scores)), scores.compressed(), strict=True
        ):
            colour = "black" if score > floor + 0.6 * (highest - floor) else "white"
            ax.text(column, row, f"{score:#.3g}", ha="center", va="center", c=colour, size=7)
    return ax


def _scorer(search: Any, scoring: str | None) -> tuple[str, str]:
    """Its key in the results, and its name."""
    if not search.multimetric_:
        own = search.scoring if isinstance(search.scoring, str) else "score"
        if scoring not in (None, own):
            raise ValueError(f"The search has only one scorer, {own}, and not {scoring!r}.")
        return "score", own
    names = [key.removeprefix("mean_test_") for key in search.cv_results_ if "mean_test_" in key]
    if (name := scoring or search.refit) not in names:
        raise ValueError(f"scoring must be one of {names}, not {scoring!r}.")
    return name, name


def _parameters(grid: list[dict[str, Any]], x: str | None, y: str | None) -> tuple[str, str]:
    names = list(dict.fromkeys(name for params in grid for name in params))
    if not {x, y} <= {None, *names} or (x is not None and x == y):
        raise ValueError(f"x and y must be two of the parameters {names}, not {x!r} and {y!r}.")
    spare = [name for name in names if name not in (x, y)]
    spare.sort(key=lambda name: len({repr(params[name]) for params in grid if name in params}) < 2)
    if len(spare) < [x, y].count(None):
        raise ValueError(f"The picture needs two parameters, but the search has only {names}.")
    return x or spare.pop(0), y or spare.pop(0)


def _ticks(values: list[Any]) -> tuple[list[str], list[int]]:
    """The labels of the distinct values, numbers first and rising; and each value's place."""
    keys = [float(value) if _is_number(value) else str(value) for value in values]
    numbers = sorted({key for key in keys if isinstance(key, float)})
    words = list(dict.fromkeys(key for key in keys if isinstance(key, str)))
    places = {key: place for place, key in enumerate([*numbers, *words])}
    return [*_number_labels(numbers), *words], [places[key] for key in keys]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _number_labels(numbers: list[float]) -> list[str]:
    """As powers of two, if they all are, and span too much to read otherwise."""
    fractions, exponents = np.frexp(numbers)
    if numbers and (fractions == 0.5).all() and np.ptp(exponents) > 4:
        return [f"2{str(exponent - 1).translate(SUPERSCRIPTS)}" for exponent in exponents]
    return [f"{number:.3g}" for number in numbers]
