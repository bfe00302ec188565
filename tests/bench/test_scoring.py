"""The scorer, against values worked out by hand and against scikit-learn's own measures."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from bench.race.adapters import read_estimator
from bench.race.problem import KernelDual, KernelSolution, Linear, LinearSolution, Problem
from bench.race.scoring import InvalidSolution, relative_error, score

# With these weights the margins are 3, 0.5 and −1.
X = np.array([[1.0, 0.0], [0.0, 1.5], [0.0, 0.0]])
Y = np.array(["yes", "no", "no"])
WEIGHTS = LinearSolution(np.array([[2.0, -1.0]]), np.array([1.0]))
LOGISTIC = np.log1p(np.exp([-3, -0.5, 1])).sum()

# Two points 2 apart: the hard margin has α = ½ on both, and D = ½.
PAIR = Problem(np.array([[-1.0], [1.0]]), np.array([0, 1]), KernelDual(kernel="linear"))


@pytest.mark.parametrize("storage", [np.asarray, np.float32, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (Linear("hinge", C=2), 2.5 + 2 * 2.5),
        (Linear("squared_hinge", C=2), 2.5 + 2 * 4.25),
        (Linear(C=2), 2.5 + 2 * LOGISTIC),
        (Linear(l1_ratio=1), 3 + LOGISTIC),
        (Linear(l1_ratio=0.5), 2.75 + LOGISTIC),
        (Linear(C=np.inf), LOGISTIC),
    ],
)
def test_linear_objectives_by_hand(objective, expected, storage):
    assert score(Problem(storage(X), Y, objective), WEIGHTS) == pytest.approx(expected, rel=1e-14)


def test_one_vs_rest_sums_its_problems():
    solution = LinearSolution(np.array([[2.0, -1.0], [0.0, 1.0], [1.0, 1.0]]), np.arange(3.0))
    y, objective = np.arange(3), Linear("hinge")
    parts = [
        score(Problem(X, y == k, objective), LinearSolution(solution.coef[[k]], np.array([k])))
        for k in y
    ]
    assert score(Problem(X, y, objective), solution) == pytest.approx(sum(parts))


def test_weighted_softmax_is_scikit_learns_log_loss():
    X, y = load_iris(return_X_y=True)
    weights = np.linspace(0.5, 2, len(y))
    model = LogisticRegression(C=0.01, max_iter=1000).fit(X, y)
    problem = Problem(X, y, Linear(C=3), weights)
    loss = log_loss(y, model.predict_proba(X), normalize=False, sample_weight=weights)
    expected = np.square(model.coef_).sum() / 2 + 3 * loss
    assert score(problem, read_estimator(model, problem)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("objective", "solution", "fault"),
    [
        (Linear(intercept=False), WEIGHTS, "no intercept"),
        (Linear(), replace(WEIGHTS, coef=WEIGHTS.coef.T), "shape"),
        (Linear("hinge"), replace(WEIGHTS, intercept=np.array([np.nan])), "not finite"),
    ],
)
def test_malformed_weights_are_refused(objective, solution, fault):
    with pytest.raises(InvalidSolution, match=fault):
        score(Problem(X, Y, objective), solution)


@pytest.mark.parametrize("sign", [1, -1])
def test_dual_by_hand(sign):
    solution = KernelSolution(np.arange(2), sign * np.array([[-0.5, 0.5]]))
    assert score(PAIR, solution) == pytest.approx(0.5)


def test_multiclass_dual_sums_the_pairs():
    X, y = load_iris(return_X_y=True)
    problem = Problem(X, y, KernelDual(C=2, gamma=0.5))
    svc, expected = SVC(C=2, gamma=0.5, tol=1e-9), 0
    for pair in combinations(range(3), 2):
        rows = np.isin(y, pair)
        signed = svc.fit(X[rows], y[rows]).dual_coef_[0]
        kernel = rbf_kernel(svc.support_vectors_, gamma=0.5)
        expected += np.abs(signed).sum() - signed @ kernel @ signed / 2
    assert score(problem, read_estimator(svc.fit(X, y), problem)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("support", "signed", "fault"),
    [
        ([0, 1], [-2, 2], "exceeds C"),
        ([0, 1], [-0.5, 0.6], "not zero"),
        ([0, 1], [0.5, 0.5], "negative"),
        ([0, 0, 1, 1], [-1, -1, 1, 1], "twice"),
    ],
)
def test_infeasible_duals_are_refused(support, signed, fault):
    with pytest.raises(InvalidSolution, match=fault):
        score(PAIR, KernelSolution(np.array(support), np.array([signed])))


def test_falling_short_is_a_positive_error_in_either_direction():
    assert relative_error(Linear(), 101, optimum=100) == pytest.approx(0.01)
    assert relative_error(KernelDual(), 99, optimum=100) == pytest.approx(0.01)
