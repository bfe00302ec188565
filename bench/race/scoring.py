"""The one judge of every contestant: plain float64 NumPy, which shares no code with fastlin."""

from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.metrics.pairwise import pairwise_kernels

from .problem import (
    KernelSolution,
    Linear,
    LinearSolution,
    Matrix,
    Objective,
    Problem,
    Solution,
    dense,
)

# Relative room in the dual's constraints, so that α rounded to float32 is still feasible.
FEASIBILITY_SLACK = 1e-6
KERNEL_BLOCK_ROWS = 512

MARGIN_LOSSES = {
    "logistic": lambda margin: np.logaddexp(0, -margin),
    "hinge": lambda margin: np.maximum(0, 1 - margin),
    "squared_hinge": lambda margin: np.maximum(0, 1 - margin) ** 2,
}


class InvalidSolution(ValueError):
    """A solution that has no score."""


def score(problem: Problem, solution: Solution) -> float:
    """The value of the problem's objective at a contestant's solution."""
    evaluate = _primal if isinstance(problem.objective, Linear) else _dual
    value = float(evaluate(problem, solution))
    if not np.isfinite(value):
        raise InvalidSolution("the objective is not finite")
    return value


def relative_error(objective: Objective, value: float, optimum: float) -> float:
    """How far `value` falls short of the optimum; negative where it is better."""
    return objective.sign * (value - optimum) / abs(optimum)


def _row_weights(problem: Problem) -> np.ndarray:
    return np.ones(problem.n_rows) if problem.weights is None else problem.weights


def _float64(X: Matrix) -> Matrix:
    return sparse.csr_matrix(X, dtype=np.float64) if sparse.issparse(X) else dense(X)


def _primal(problem: Problem, solution: LinearSolution) -> float:
    objective, codes, n_classes = problem.objective, problem.codes, problem.n_classes
    coef = dense(solution.coef)
    if coef.shape != (1 if n_classes == 2 else n_classes, problem.X.shape[1]):
        raise InvalidSolution(f"the weights have shape {coef.shape}")
    if not objective.intercept and np.any(solution.intercept):
        raise InvalidSolution("the problem has no intercept")
    scores = _float64(problem.X) @ coef.T + solution.intercept

    if objective.loss == "logistic" and n_classes > 2:
        losses = logsumexp(scores, axis=1) - scores[np.arange(problem.n_rows), codes]
    else:
        favoured = [1] if n_classes == 2 else np.arange(n_classes)
        margins = np.where(codes[:, None] == favoured, scores, -scores)
        losses = MARGIN_LOSSES[objective.loss](margins).sum(axis=1)

    loss = _row_weights(problem) @ losses
    if np.isinf(objective.C):
        return loss
    l1, l2 = np.abs(coef).sum(), np.square(coef).sum() / 2
    return objective.l1_ratio * l1 + (1 - objective.l1_ratio) * l2 + objective.C * loss


def _dual(problem: Problem, solution: KernelSolution) -> float:
    support, signed = np.asarray(solution.support), dense(solution.dual_coef)
    members = [np.flatnonzero(problem.codes[support] == code) for code in range(problem.n_classes)]
    _check_feasible(problem, support, signed, members)

    # Going by blocks of two classes computes each kernel entry once, however many pairs use it.
    X, quadratic = _float64(problem.X), 0.0
    for first, second in combinations_with_replacement(range(problem.n_classes), 2):
        left, right = signed[:, members[first]], signed[:, members[second]]
        if first != second:
            left, right = 2 * left[[second - 1]], right[[first]]
        rows, columns = support[members[first]], support[members[second]]
        quadratic += np.sum(left.T * _kernel_product(problem.objective, X, rows, columns, right.T))
    return np.abs(signed).sum() - quadratic / 2


def _check_feasible(
    problem: Problem, support: np.ndarray, signed: np.ndarray, members: list[np.ndarray]
) -> None:
    if len(np.unique(support)) < len(support):
        raise InvalidSolution("a support vector is listed twice")
    bounds = problem.objective.C * _row_weights(problem)[support]
    if np.any(np.abs(signed) > bounds * (1 + FEASIBILITY_SLACK)):
        raise InvalidSolution("α exceeds C")
    for first, second in combinations(range(problem.n_classes), 2):
        # Libraries differ on which class of a pair is the positive one, and D does not care.
        pair = np.concatenate([signed[second - 1, members[first]], -signed[first, members[second]]])
        if np.any(pair < 0) and np.any(pair > 0):
            raise InvalidSolution("α is negative")
        imbalance = signed[second - 1, members[first]].sum() + signed[first, members[second]].sum()
        if abs(imbalance) > FEASIBILITY_SLACK * np.abs(pair).sum():
            raise InvalidSolution("Σ αy is not zero")


def _kernel_product(
    objective: Objective, X: Matrix, rows: np.ndarray, columns: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """K[rows, columns] @ vectors, without ever holding all of K."""
    if objective.kernel == "precomputed":
        return X[np.ix_(rows, columns)] @ vectors
    product = np.zeros((len(rows), vectors.shape[1]))
    if len(columns) == 0:
        return product
    right = X[columns]
    for start in range(0, len(rows), KERNEL_BLOCK_ROWS):
        block = slice(start, start + KERNEL_BLOCK_ROWS)
        product[block] = _kernel(objective, X[rows[block]], right) @ vectors
    return product


def _kernel(objective: Objective, left: Matrix, right: Matrix) -> np.ndarray:
    if callable(objective.kernel):
        return objective.kernel(left, right)
    if sparse.issparse(left) and left.shape[1] <= 1000:
        left, right = dense(left), dense(right)  # BLAS is far quicker on narrow data.
    settings = {"gamma": objective.gamma, "degree": objective.degree, "coef0": objective.coef0}
    return pairwise_kernels(left, right, metric=objective.kernel, filter_params=True, **settings)
