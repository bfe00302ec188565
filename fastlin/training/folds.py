"""Folds for cross-validation."""

import numpy as np

from fastlin.data.matrices import Array

Split = tuple[Array, Array]  # the rows to train on, and those to hold out


def stratified_folds(labels: Array, n_folds: int, seed: int) -> Array:
    """Each row's fold: every class is shuffled and dealt round, so the folds are alike."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds


def splits_of(folds: Array) -> list[Split]:
    """Holds out each fold in turn, given each row's fold."""
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]
