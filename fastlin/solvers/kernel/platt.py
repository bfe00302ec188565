"""Platt scaling: the sigmoid that best turns held-out scores into probabilities.

Platt 1999, "Probabilistic outputs for support vector machines", with the line search of Lin, Lin
and Weng 2007, "A note on Platt's probabilistic outputs for support vector machines".
"""

import math

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array


def fit_sigmoid(scores: Array, signs: Array, weights: Array) -> tuple[float, float]:
    """Slope and offset, by Newton's method. Softened targets keep the slope finite."""
    positive = signs > 0
    weights = weights / weights.mean()
    positives, negatives = _effective_rows(weights[positive]), _effective_rows(weights[~positive])
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    prior = math.log((weights @ targets) / (weights @ (1 - targets)))
    slope, offset = 0.0, prior
    sums = loops.platt_sums(scores, targets, weights, slope, offset)
    for _ in range(100):
        loss, by_slope, by_offset, slopes, mixed, offsets = sums
        slopes, offsets = slopes * (1 + 1e-9) + 1e-100, offsets * (1 + 1e-9) + 1e-100
        determinant = slopes * offsets - mixed * mixed
        slope_step = (mixed * by_offset - offsets * by_slope) / determinant
        offset_step = (mixed * by_slope - slopes * by_offset) / determinant
        decrement = -(by_slope * slope_step + by_offset * offset_step)
        step = 1.0
        while step * decrement > 1e-9 * loss:
            trial = slope + step * slope_step, offset + step * offset_step
            sums = loops.platt_sums(scores, targets, weights, *trial)
            if sums[0] < loss:
                slope, offset = trial
                break
            step /= 2
        else:
            break
    # Scores that tell nothing must not be turned round.
    return (slope, offset) if slope > 0 else (1e-6, prior)


def _effective_rows(weights: Array) -> float:
    """Kish's (Σw)² / Σw²: how much evidence the rows are, whatever the unit of their weights."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))
