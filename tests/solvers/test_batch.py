"""Small pairs of classes are solved in a batch, and the general solver takes what that leaves."""

import _thread
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlin import SVC
from fastlin.solvers.kernel import batch, small
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import kernel as tuning
from fastlin.training.one_vs_one import OneVsOne
from tests.oracles import base, kernel_matrix

KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def classes_of(sizes, columns=6, spread=1.0):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return spread * rng.normal(size=(len(sizes), columns))[y] + rng.normal(
        size=(len(y), columns)
    ), y


UNEVEN = classes_of([3, 30, 120, 500])  # whole sets and partial ones, in both precisions


@pytest.fixture
def one_by_one(monkeypatch):
    """The pairs that went to the general solver."""
    pairs, solve = [], OneVsOne._solve_pair

    def noting(problems, pair, *rest):
        pairs.append(pair)
        return solve(problems, pair, *rest)

    monkeypatch.setattr(OneVsOne, "_solve_pair", noting)
    return pairs


def assert_optimal(svc, X, y, costs, K=None):
    """Every pair, in float64, from the model's own arrays."""
    K = kernel_matrix(svc, X, X) if K is None else K
    coefficients, total = np.zeros((len(svc.classes_) - 1, len(y))), 0
    coefficients[:, svc.support_] = svc.dual_coef_
    costs = np.broadcast_to(costs, len(y))
    for pair, (first, second) in enumerate(combinations(svc.classes_, 2)):
        rows = (y == first) | (y == second)
        beta = np.where(y == first, coefficients[second - 1], coefficients[first])[rows]
        signs = np.where(y[rows] == first, 1.0, -1.0)
        lower, upper = np.sort([0 * signs, signs * costs[rows]], axis=0)
        assert ((lower <= beta) & (beta <= upper)).all()
        assert beta.sum() == pytest.approx(0, abs=1e-9)
        gradient = signs - K[np.ix_(rows, rows)] @ beta
        highest, lowest = gradient[beta < upper].max(), gradient[beta > lower].min()
        assert highest - lowest <= svc.tol
        assert highest - svc.tol <= svc.intercept_[pair] <= lowest + svc.tol
        total += beta @ (signs + gradient) / 2
    assert svc.objective_ == pytest.approx(total, rel=2e-5)
    assert svc.history_["objective"][-1] == pytest.approx(total, rel=2e-5)
    assert_array_equal(svc.history_["iteration"], 1 + np.arange(len(svc.intercept_)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_batch_alone_meets_tol(kernel, tol, is_sparse, one_by_one):
    X, y = UNEVEN
    X = np.hstack([X, np.zeros((len(y), 40))]) if is_sparse else X + (kernel == "linear") * 5
    weights = np.arange(len(y)) % 3 / 4
    svc = SVC(kernel=kernel, tol=tol, gamma=0.05)
    svc.fit(sparse.csr_array(X) if is_sparse else X, y, weights)
    assert not one_by_one
    assert_optimal(svc, X, y, weights)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("far", [30, 300, 1e4])
def test_outliers_that_blur_float32_do_not_blur_the_result(kernel, far):
    X, y = UNEVEN[0].copy(), UNEVEN[1]
    X[::50, 0] += far
    assert_optimal(SVC(kernel=kernel, gamma=0.2).fit(X, y), X, y, 1)


@pytest.mark.parametrize("seed", range(20))
def test_conjugate_steps_stay_feasible_among_tied_and_repeated_rows(seed, one_by_one):
    rng = np.random.default_rng(seed)
    rows, C = rng.choice([30, 250, 900]), rng.choice([0.01, 1, 10])
    X, y = rng.integers(3, size=(rows, rng.choice([1, 3, 8]))) * 1.0, np.arange(rows) % 3
    X[:, 0] += y * (seed % 2)
    svc = SVC(kernel="linear", C=C, tol=rng.choice([1e-3, 1e-7])).fit(X, y)
    assert len(one_by_one) < 3
    assert_optimal(svc, X, y, C)


def test_a_given_kernel_is_solved_in_a_batch(one_by_one):
    X, y = UNEVEN
    K = np.exp(X @ X.T / 20)
    assert_optimal(SVC(kernel="precomputed").fit(K, y), K, y, 1, K)
    assert not one_by_one


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_hard_margin_is_solved_in_a_batch(kernel, one_by_one):
    X, y = classes_of([10] * 5, spread=5)
    assert_optimal(SVC(kernel=kernel, C=np.inf).fit(X + 100, y), X + 100, y, np.inf)
    assert not one_by_one


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_unfinished_pairs_are_handed_over(kernel, one_by_one, monkeypatch):
    monkeypatch.setattr(small, "CALL_EFFORT", 5e4)
    svc = SVC(kernel=kernel).fit(*UNEVEN)
    assert 0 < len(one_by_one) < 6
    assert_optimal(svc, *UNEVEN, 1)


def test_large_pairs_are_handed_over(one_by_one, monkeypatch):
    monkeypatch.setattr(tuning, "CACHE_RESIDENT", 600)
    assert_optimal(SVC().fit(*UNEVEN), *UNEVEN, 1)
    assert one_by_one == [5]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_batch_calibrates_as_the_general_solver_does(kernel, one_by_one, monkeypatch):
    X, y = classes_of([3, 60, 120, 300], spread=0.5)
    X[y == 0] += 2  # or w is zero against the large classes, and the scores are mere rounding
    monkeypatch.setattr(batch, "CALIBRATION_TOL", 0)
    monkeypatch.setattr("fastlin.solvers.kernel.held_out.CALIBRATION_TOL", 0)
    svc = SVC(kernel=kernel, probability=True, tol=1e-6)
    in_batch = svc.fit(X, y).model_.calibration
    assert not one_by_one
    monkeypatch.setattr(tuning, "CACHE_RESIDENT", 0)
    monkeypatch.setattr(tuning, "LINEAR_BATCH_ROWS", 0)
    assert_allclose(svc.fit(X, y).model_.calibration, in_batch, atol=1e-3)
    assert len(one_by_one) == 6


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_neither_threads_nor_pauses_change_a_bit(kernel, monkeypatch):
    X, y = classes_of([5, 200, 40, 150, 7, 90, 250])
    together = SVC(kernel=kernel, probability=True).fit(X, y)
    monkeypatch.setattr(batch, "CALL_SECONDS", 0)
    in_turn = SVC(kernel=kernel, probability=True, n_jobs=1).fit(X, y)
    for name in "dual_coef", "intercept", "calibration":
        assert_array_equal(getattr(together.model_, name), getattr(in_turn.model_, name))
    assert_array_equal(together.history_["objective"], in_turn.history_["objective"])


def test_ctrl_c_ends_a_batch_between_calls(monkeypatch):
    monkeypatch.setattr(batch, "CALL_SECONDS", 0)
    ended = []

    def interrupt(monitor, *_):
        ended.append(monitor.iterations)
        _thread.interrupt_main()

    monkeypatch.setattr(Monitor, "record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        SVC(n_jobs=1).fit(*classes_of([5] * 20))
    assert ended == [1]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_max_time_holds_inside_a_batch(kernel, one_by_one):
    X, y = classes_of([5] * 20)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        svc = SVC(kernel=kernel, max_time=0, probability=True).fit(X, y)
    assert not one_by_one
    assert not svc.n_iter_.any()
    assert_allclose(svc.predict_proba(X), 1 / 20)


def test_a_lone_pair_has_a_line_for_each_iteration():
    svc = SVC().fit(*base(1500, 6))
    (iterations,), history = svc.n_iter_, svc.history_
    assert iterations > 3
    assert history["iteration"].tolist() == [*range(1, iterations + 1), iterations]
    assert (history["gap"][1:-1] <= history["gap"][:-2] / 2).all()
    assert (np.diff(history["objective"][:-1]) > 0).all()
