"""Folds for cross-validation."""

import numpy as np

from fastlin.data.matrices import Array


def stratified_folds(labels: Array, n_folds: int, seed: int) -> Array:
    """Each row's fold: every class is shuffled and dealt round, so the folds are alike."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds
