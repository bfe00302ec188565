"""Fits a model, and chooses among settings by cross-validation."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.candidates import Settings
from fastlin.tables.wording import counted
from fastlin.training.folds import stratified_folds
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.linear import train_linear


def fit(X: Any, y: NDArray, settings: Settings) -> Any:
    if isinstance(settings, KernelSettings):
        from fastlin.training.kernel import train_kernel  # linear models start sooner without it

        return train_kernel(X, y, settings)
    return train_linear(X, y, settings)


def select(X: Any, y: NDArray, candidates: list[Settings], n_folds: int, quiet: bool) -> Settings:
    """The most accurate settings on held-out rows; of equals, the first. Prints their scores."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if not 2 <= n_folds <= len(y):
        raise ValueError(f"--cv must be between 2 and the number of rows, {len(y)}")
    if sizes.min() < 2:
        raise ValueError(f"--cv needs two rows of each class, but {y[sizes[codes] < 2][0]} has one")
    folds = stratified_folds(codes, n_folds, candidates[0].budget.seed)

    def print_row(C: str, gamma: str, accuracy: str) -> None:
        gamma = f"{gamma:>12}" if isinstance(candidates[0], KernelSettings) else ""
        if not quiet:
            print(f"{C:>12}{gamma}  {accuracy}", file=sys.stderr)

    print_row("C", "gamma", f"accuracy over {n_folds} folds")
    scores = []
    for settings in candidates:
        accuracy, n_short = _cross_validate(X, y, settings, folds)
        scores.append(accuracy)
        gamma = getattr(settings, "gamma", "")
        remark = f"  ({counted(n_short, 'fit')} did not converge)" if n_short else ""
        gamma = gamma if isinstance(gamma, str) else f"{gamma:g}"
        print_row(f"{settings.C:g}", gamma, f"{accuracy:8.3%}{remark}")
    return candidates[int(np.argmax(scores))]


def _cross_validate(X: Any, y: NDArray, settings: Settings, folds: NDArray) -> tuple[float, int]:
    """The share of rows predicted rightly while held out, and how many fits fell short."""
    settings = replace(settings, budget=replace(settings.budget, verbose=False))
    n_right = n_short = 0
    for fold in np.unique(folds):
        held_out = folds == fold
        result = fit(X[~held_out], y[~held_out], settings)
        n_right += int((result.model.predict(X[held_out]) == y[held_out]).sum())
        n_short += not result.converged
    return n_right / len(y), n_short
