"""The duality gap of a linear problem, from its scores and dual variables alone."""

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array


def loss_and_gap(
    loss: loops.Loss, labels: Array, costs: Array, scores: Array, duals: Array
) -> tuple[float, Array]:
    """Σ cost × loss, and each row's Fenchel gap, which sum to the duality gap if W = Xᵀduals."""
    shares = duals / np.where(costs > 0, costs, 1.0)[:, None]
    if loss == loops.Loss.MULTINOMIAL:
        rows = np.arange(len(labels))
        log_p = np.empty_like(scores)
        loops.normalise(scores[:, :, None], log_p[:, :, None], loops.Normalisation.LOG_SOFTMAX, 1)
        q = -shares
        q[rows, labels] += 1
        losses, gaps = -log_p[rows, labels], (_x_log_x(q) - q * log_p).sum(axis=1)
    else:
        margins, share = np.where(labels == 1, scores[:, 0], -scores[:, 0]), np.abs(shares[:, 0])
        if loss == loops.Loss.LOGISTIC:
            losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
            conjugate = _x_log_x(share) + _x_log_x(1 - share)
        elif loss == loops.Loss.SQUARED_HINGE:
            losses, conjugate = np.maximum(1 - margins, 0) ** 2, share * share / 4 - share
        else:
            losses, conjugate = np.maximum(1 - margins, 0), -share
        gaps = losses + conjugate + share * margins
    return float(costs @ losses), costs * gaps


def balancing_factors(labels: Array, duals: Array) -> Array:
    """Factors up to 1, one per class, under which the duals sum to zero as an intercept demands."""
    if duals.shape[1] == 1:
        totals = np.bincount(labels, np.abs(duals[:, 0]), 2)
        return totals.min() / np.maximum(totals, 1e-300)
    k = duals.shape[1]
    # flows[c, a] is what the rows of class a add to output c. Its rows are dependent, so one of
    # them can make way for a scale.
    flows = np.array([np.bincount(labels, line, k) for line in duals.T])
    flows[-1] = 1
    try:
        factors = np.linalg.solve(flows, np.eye(k)[-1])
    except np.linalg.LinAlgError:
        return np.zeros(k)
    return np.maximum(factors, 0) / factors.max()


def _x_log_x(x: Array) -> Array:
    return x * np.log(np.maximum(x, 1e-300))
