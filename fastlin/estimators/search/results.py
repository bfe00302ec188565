"""`cv_results_`, and the warnings about it."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from fastlin.data.matrices import Array


@dataclass
class FoldResult:
    """Of one candidate on one fold. A score is a number, or a dict of them."""

    candidate: int
    fold: int
    fit_time: float
    score_time: float = 0.0
    test: Any = None
    train: Any = None
    error: str | None = None  # the traceback of a fit that failed
    shortfall: str | None = None  # the warning of one that did not converge


def report_troubles(records: list[FoldResult], error_score: Any) -> None:
    errors = Counter(record.error for record in records if record.error is not None)
    details = "\n".join(f"{count} failed with:\n{error}" for error, count in errors.items())
    advice = f"To debug them, set error_score='raise'.\n\n{details}"
    if errors.total() == len(records):
        raise ValueError(f"All the {len(records)} fits failed. {advice}")
    if errors:
        summary = f"{errors.total()} fits failed out of a total of {len(records)}"
        warnings.warn(f"{summary}, and score {error_score}. {advice}", FitFailedWarning, 4)
    if short := [record.shortfall for record in records if record.shortfall]:
        message = f"{len(short)} of the search's {len(records)} fits fell short. {short[0]}"
        warnings.warn(message, ConvergenceWarning, 4)


def metric_names(records: list[FoldResult]) -> list[str] | None:
    """None if there is only the one score."""
    return next((list(record.test) for record in records if isinstance(record.test, dict)), None)


def tabulate(
    records: list[FoldResult], grid: list[dict[str, Any]], error_score: Any, with_train: bool
) -> dict[str, Any]:
    """`records` run by candidate and then by fold."""
    results: dict[str, Any] = {}

    def add(key: str, values: list[float], by_split: bool = False) -> Array:
        table = np.array(values, float).reshape(len(grid), -1)
        if by_split:
            results.update({f"split{fold}_{key}": line for fold, line in enumerate(table.T)})
        with np.errstate(invalid="ignore"):
            results[f"mean_{key}"], results[f"std_{key}"] = table.mean(axis=1), table.std(axis=1)
        return results[f"mean_{key}"]

    add("fit_time", [record.fit_time for record in records])
    add("score_time", [record.score_time for record in records])
    for name in dict.fromkeys(name for params in grid for name in params):
        results[f"param_{name}"] = _column(grid, name)
    results["params"] = grid
    for name in metric_names(records) or ["score"]:
        for side in ("test", "train")[: 1 + with_train]:
            scores = [error_score if one.error else getattr(one, side) for one in records]
            scores = [score[name] if isinstance(score, dict) else score for score in scores]
            means = add(f"{side}_{name}", scores, by_split=True)
            if not np.isfinite(means).all():
                warnings.warn(f"One or more of the {side} scores are non-finite: {means}", None, 4)
            if side == "test":
                results[f"rank_test_{name}"] = _ranks(means)
    return results


def _column(grid: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Masked where a candidate lacks the parameter. Only plain numbers get a type of their own."""
    given = {place: params[name] for place, params in enumerate(grid) if name in params}
    are_numbers = all(
        isinstance(value, (int, float, np.number, np.bool_)) for value in given.values()
    )
    column = np.ma.masked_all(
        len(grid), np.array([*given.values()]).dtype if are_numbers else object
    )
    for place, value in given.items():
        column[place] = value
    return column


def _ranks(means: Array) -> Array:
    """Ties share the best of their ranks, and NaN comes last."""
    return np.searchsorted(np.sort(-means), -means).astype(np.int32) + 1
