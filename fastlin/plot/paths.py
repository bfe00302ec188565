"""A `LogisticRegressionCV`'s scores and coefficients against C."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlin.plot.common import attribute, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_path(search: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draws a `LogisticRegressionCV`'s held-out score against C.

    The line is the mean over folds and the band one standard deviation; each `l1_ratio` has one.
    """
    scores = attribute(search, "scores_", "a fitted LogisticRegressionCV")  # fold, ratio, C
    order = np.argsort(search.Cs_)
    Cs, ax = search.Cs_[order], axes(ax)
    means, deviations = scores.mean(axis=0)[:, order], scores.std(axis=0)[:, order]
    for ratio, mean, deviation in zip(search.l1_ratios_, means, deviations, strict=True):
        label = f"l1_ratio = {ratio:g}" if len(means) > 1 else "mean over folds"
        [line] = ax.plot(Cs, mean, marker=".", label=label)
        band = mean - deviation, mean + deviation
        ax.fill_between(Cs, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    scoring = search.scoring or "neg_log_loss"
    _finish_path(ax, search, f"held-out {scoring if isinstance(scoring, str) else 'score'}")
    ax.legend()
    return ax


def coefficient_path(
    search: Any, *, label: Any = None, n_named: int = 8, ax: "Axes | None" = None
) -> "Axes":
    """Draws a `LogisticRegressionCV`'s coefficients against C, as means over the folds.

    The `n_named` features that weigh most at the chosen C are coloured and named. With more than
    two classes, `label` picks the class; the default is the first.
    """
    paths = attribute(search, "coefs_paths_", "a fitted LogisticRegressionCV")
    row, title = _weight_row(search, label)
    ratio = _nearest(search.l1_ratios_, search.l1_ratio_)
    path = paths[:, ratio, :, row, : search.n_features_in_].mean(axis=0)  # C, feature
    by_weight = np.argsort(-np.abs(path[_nearest(search.Cs_, search.C_)]), kind="stable")
    order = np.argsort(search.Cs_)
    Cs, path, ax = search.Cs_[order], path[order], axes(ax)

    names = getattr(search, "feature_names_in_", None)
    for feature in by_weight[:n_named]:
        ax.plot(Cs, path[:, feature], label=f"x{feature}" if names is None else names[feature])
    # One line with gaps, since there may be a great many features.
    rest = np.pad(path[:, by_weight[n_named:]], [(0, 1), (0, 0)], constant_values=np.nan)
    rest_Cs = np.tile(np.append(Cs, np.nan), rest.shape[1])
    ax.plot(rest_Cs, rest.T.ravel(), color="0.8", linewidth=0.7, zorder=1)
    _finish_path(ax, search, f"coefficient for {title}")
    ax.legend(fontsize="small")
    return ax


def _weight_row(search: Any, label: Any) -> tuple[int, str]:
    """The row of coefficients that speaks for a class, and that class's name."""
    classes = search.classes_.tolist()[-len(search.coef_) :]  # of two, only the second has a row
    if label is not None and label not in classes:
        raise ValueError(f"label must be one of {classes}, not {label!r}.")
    row = 0 if label is None else classes.index(label)
    return row, f"class {classes[row]}"


def _finish_path(ax: "Axes", search: Any, ylabel: str) -> None:
    ax.axvline(search.C_, color="0.3", linestyle="--", linewidth=1, label=f"C = {search.C_:.3g}")
    ax.set(xscale="log", xlabel="C", ylabel=ylabel)


def _nearest(values: NDArray, target: float) -> int:
    return int(np.abs(np.asarray(values) - target).argmin())
