"""Chooses among settings by cross-validation."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.candidates import Candidates, Settings
from fastlin.cli.dataset import FileData
from fastlin.cli.targets import Target
from fastlin.models.base import Task
from fastlin.tables.scaling import Method
from fastlin.tables.wording import counted
from fastlin.training import search
from fastlin.training.folds import Split, splits_of, stratified_folds
from fastlin.training.measures import MEASURES

USUAL_SCORING = {"classification": "accuracy", "multilabel": "f1_micro", "regression": "rmse"}
SHORT_NAMES = {
    "auc": "roc_auc",
    "log_loss": "neg_log_loss",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}


def scoring_of(options: Namespace, candidates: Candidates, task: Task) -> str:
    """The measure's name in the search, once it is known to suit the model."""
    if task == "novelty detection":
        raise ValueError("--cv needs labels to score against, and --model one-class takes none")
    name = (options.scoring or USUAL_SCORING[task]).replace("-", "_")
    name = SHORT_NAMES.get(name, name)
    suitable = [
        key
        for key, measure in MEASURES.items()
        if (measure.needs == "values") == (task == "regression")
        and (task != "multilabel" or measure.multilabel)
    ]
    if name not in suitable:
        raise ValueError(f"--scoring for {task} must be one of {', '.join(map(_short, suitable))}")
    calibrated = candidates.model in ("logistic", "softmax") or options.probability
    if MEASURES[name].needs == "probabilities" and not calibrated:
        raise ValueError(f"--scoring {_short(name)} needs --model logistic, or --probability")
    return name


def select(
    data: FileData,
    target: Target,
    method: Method | None,
    candidates: Candidates,
    options: Namespace,
) -> Settings:
    """The settings that do best on held-out rows; of equals, the first. Prints all the scores."""
    scoring = scoring_of(options, candidates, target.task)
    splits = _splits(target, options.cv, options.seed)
    budget = candidates.settings[0].budget
    silent = [replace(one, budget=replace(budget, verbose=False)) for one in candidates.settings]
    folds = _folds(data, target, method, splits)
    result = search.cross_validate(
        folds, silent, scoring, budget.n_jobs, budget.verbose, len(splits)
    )

    weights = np.ones(data.features.shape[0]) if data.weights is None else data.weights
    sizes = np.array([weights[held_out].sum() for _, held_out in splits])
    defined = ~np.isnan(result.scores).any(axis=0)
    if not defined.any():
        raise ValueError(f"{_short(scoring)} is not defined on any fold: give a smaller --cv")
    scores = np.average(result.scores[:, defined], axis=1, weights=sizes[defined])
    if not options.quiet:
        _print_scores(candidates, scoring, scores, int(defined.sum()), result.converged)
    return candidates.settings[int(np.argmax(scores.round(14)))]  # rounding must not break a tie


def _splits(target: Target, n_folds: int, seed: int) -> list[Split]:
    y = target.y
    if not 2 <= n_folds <= y.shape[0]:
        raise ValueError(f"--cv must be between 2 and the number of rows, {y.shape[0]}")
    codes = np.zeros(y.shape[0], int)
    if target.task == "classification":
        codes = np.searchsorted(target.classes, y)
        if (sizes := np.bincount(codes)).min() < 2:
            rare = target.spellings[sizes.argmin()]
            raise ValueError(f"--cv needs two rows of each class, but {rare} has one")
    return splits_of(stratified_folds(codes, n_folds, seed))


def _folds(
    data: FileData, target: Target, method: Method | None, splits: list[Split]
) -> Iterator[search.Dataset]:
    """Held-out rows have no say in the means and the scaling that they are scored with."""
    rest = data.weights, data.offset, target.task == "multilabel"
    if method is None and not data.features.gaps:
        yield search.Dataset(data.features.matrix(), target.y, splits, *rest)
        return
    for train, held_out in splits:
        features = data.features.with_means_of(train)
        X = features.matrix(method and features.learn_scaling(method, train))
        yield search.Dataset(X, target.y, [(train, held_out)], *rest)


def _print_scores(
    candidates: Candidates, scoring: str, scores: NDArray, n_folds: int, converged: NDArray
) -> None:
    def print_row(parameters: list[Any], score: str) -> None:
        cells = (f"{cell:>12}" if isinstance(cell, str) else f"{cell:12g}" for cell in parameters)
        print(*cells, "  ", score, sep="", file=sys.stderr)

    print_row(candidates.shown, f"{_short(scoring)} over {counted(n_folds, 'fold')}")
    for settings, score, finished in zip(candidates.settings, scores, converged, strict=True):
        score = -score if scoring.startswith("neg_") else score
        text = f"{score:8.3%}" if "accuracy" in scoring else f"{score:#8.6g}"
        if n_short := int((~finished).sum()):
            text += f"  ({counted(n_short, 'fit')} did not converge)"
        print_row([getattr(settings, name) for name in candidates.shown], text)


def _short(scoring: str) -> str:
    return next((short for short, name in SHORT_NAMES.items() if name == scoring), scoring)
