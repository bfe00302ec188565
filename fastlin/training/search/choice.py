"""Chooses from cross-validated paths, when some folds lack a class or cannot be scored."""

from dataclasses import dataclass

import numpy as np

from fastlin.data.matrices import Array
from fastlin.models.base import LEFT_OUT


@dataclass(frozen=True)
class Choice:
    """The folds that have a say, and the place of each one's L1 ratio and C in the grid."""

    folds: Array
    ratios: Array
    places: Array


def choose(scores: Array, jointly: bool) -> Choice:
    """The best of folds × L1 ratios × Cs, over all folds or for each. NaN is no score.

    As in scikit-learn, a tie goes to the first C, and then to the first ratio.
    """
    by_fold = scores.transpose(0, 2, 1).reshape(len(scores), -1)
    folds = np.flatnonzero(np.isfinite(by_fold).any(axis=1))
    if not len(folds):
        raise ValueError(
            "No fold could be scored. Each needs two classes to train on, and held-out rows for "
            "which the scoring is defined. Use other folds, or another scoring."
        )
    by_fold = np.where(np.isnan(by_fold), -np.inf, by_fold)[folds]
    best = by_fold.sum(axis=0).argmax(keepdims=True) if jointly else by_fold.argmax(axis=1)
    places, ratios = np.divmod(best, scores.shape[1])
    return Choice(folds, ratios, places)


def mean_coefficients(coefficients: Array, present: Array) -> Array:
    """The mean over folds × classes × (features and intercept), given which classes each had.

    A softmax fixes only differences between classes. So this is the θ that minimises
    Σ ‖P(θ − θ_fold)‖², where P centres a fold's own classes and drops the others.
    """
    if present.all():
        return coefficients.mean(axis=0)
    shares = present / present.sum(axis=1, keepdims=True)
    centring = present[:, :, None] * (np.eye(present.shape[1]) - shares[:, None, :])
    centred = centring @ np.where(present[:, :, None], coefficients, 0)
    mean = np.linalg.pinv(centring.sum(axis=0), 1e-10, hermitian=True) @ centred.sum(axis=0)
    mean[~present.any(axis=0), -1] = LEFT_OUT
    return mean
