"""From scores for pairs of classes (pairs × rows, positive for the first) to scores for classes."""

from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from fastlin._native.threads import serial_blas
from fastlin.data.matrices import Array

MANY_CLASSES = 64  # above this, BLAS might start threads for each row's system, whatever n_jobs is


@lru_cache(4)
def pair_classes(k: int) -> tuple[Array, ...]:
    """The first and the second class of each pair: (0, 1), (0, 2), ..., (k − 2, k − 1)."""
    return np.triu_indices(k, 1)


def tally(for_first: Array, for_second: Array, k: int) -> Array:
    """What each class gets from its pairs, as classes × rows."""
    totals = np.zeros((k, for_first.shape[1]), np.result_type(for_first, np.int16))
    start = 0
    for first in range(k - 1):
        pairs = slice(start, start + k - 1 - first)
        totals[first] += for_first[pairs].sum(axis=0, dtype=totals.dtype)
        totals[first + 1 :] += for_second[pairs]
        start = pairs.stop
    return totals


def class_scores(scores: Array, k: int) -> Array:
    """Votes, plus a fraction under ⅓ that lets the summed margins settle ties."""
    margins = tally(scores, -scores, k)
    return (tally(scores >= 0, scores < 0, k) + margins / (3 * (np.abs(margins) + 1))).T


def couple(logits: Array, present: Array) -> Array:
    """Log probabilities of the classes, from the log odds r of each pair.

    They minimise Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² = pᵀQp under Σp = 1, so (Q + 11ᵀ) p is constant. This is the
    second method of Wu, Lin and Weng 2004, "Probability estimates for multi-class classification
    by pairwise coupling".
    """
    k, rows = len(present), logits.shape[1]
    first, second = pair_classes(k)
    both = (present[first] & present[second])[:, None]
    wins = 1 / (1 + np.exp(-logits.clip(-16, 16)))
    wins, losses = wins * both, (1 - wins) * both
    Q = np.zeros((k, k, rows))
    Q[first, second] = Q[second, first] = -wins * losses
    Q[np.arange(k), np.arange(k)] = tally(losses**2, wins**2, k)
    Q = Q[present][:, present].transpose(2, 0, 1) + 1
    with serial_blas() if k > MANY_CLASSES else nullcontext():
        p = np.linalg.solve(Q, np.ones((rows, Q.shape[1], 1)))[:, :, 0].clip(1e-12)
    log_p = np.zeros((rows, k))
    log_p[:, present] = np.log(p / p.sum(axis=1, keepdims=True))
    return log_p
