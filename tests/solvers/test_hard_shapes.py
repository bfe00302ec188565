"""Shapes on which one solver crawls, and another must take over. Iterations stand in for time."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from fastlin import SVC, SVR, LinearSVC, LogisticRegression
from fastlin._native import loops
from fastlin.data.design import Centring, Design
from fastlin.data.kernels import Kernel, KernelMatrix
from fastlin.data.matrices import as_matrix
from fastlin.solvers.kernel import smo
from fastlin.solvers.linear import choose, small
from fastlin.solvers.linear.lagrangian.smoothed_hinge import SmoothedHinge
from fastlin.solvers.monitor import Monitor
from tests.oracles import Linear, base, dual_state, kernel_matrix

LOSSES = ["logistic", "squared_hinge", "hinge"]


def estimator(loss, **settings):
    return (
        LogisticRegression(**settings) if loss == "logistic" else LinearSVC(loss=loss, **settings)
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shift", [0, 1000])
def test_far_more_features_than_rows(loss, classes, shift, monkeypatch):
    X, y = base(40, 30_000, classes)
    X[1], weights = X[0], np.arange(40) % 4
    monkeypatch.delattr(choose, "_solve_each_output")
    model = estimator(loss, max_iter=100).fit(X + shift, y, weights)
    # A rotation and a shift change no optimum, and leave the oracle few variables.
    rotated = np.linalg.qr(X.T, "r").T
    optimum = Linear(rotated, y, loss, weights=weights).optimum
    assert model.objective_ * (1 - model.gap_) <= optimum * (1 + 1e-9)
    assert optimum <= model.objective_ * (1 + 1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("classes", [2, 5])
def test_text_with_copies_under_other_labels_at_a_large_C(loss, classes, monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 50_000), density=6e-4, rng=rng, format="csr") / 3
    X, y = sparse.vstack([X, X[:30]], "csr"), rng.integers(classes, size=3030)
    monkeypatch.setattr(choose, "solvers_for", lambda _: [choose.dual_descent])
    assert np.max(estimator(loss, C=300).fit(X, y).n_iter_) <= 8


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_weights_in_float32_reach_the_optimum(loss, tol, adaptive, monkeypatch):
    """For the finer `tol`, the hinge's must be in float64."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 500), density=0.03, rng=rng, format="csr") / 3
    y = rng.integers(2, size=300)
    monkeypatch.setattr(choose.tuning, "SINGLE_WEIGHTS", 0)
    monkeypatch.setattr(choose, "solvers_for", lambda _: [choose.dual_descent])
    model = estimator(loss, C=10, tol=tol).fit(X, y)
    assert Linear(X, y, loss, 10).error(model) <= model.gap_ + 1e-9 <= tol + 1e-9


@pytest.mark.parametrize("loss", LOSSES)
def test_separable_rows_of_very_different_sizes(loss):
    X, y = base(600, 120, noise=0)
    X *= 10 ** np.random.default_rng(0).uniform(1, 5, (600, 1))
    model = estimator(loss, max_iter=100, fit_intercept=False).fit(X, y)
    assert Linear(X, y, loss, intercept=False).error(model) <= model.gap_ + 1e-9


def test_a_long_exact_solve_can_be_interrupted(monkeypatch):
    def interrupt(monitor):
        if next(checks) == 3:
            raise KeyboardInterrupt

    checks = iter(range(10))
    monkeypatch.setattr(small.tuning, "SHARED_STEP_COST", 0)
    monkeypatch.setattr(Monitor, "out_of_time", interrupt)
    with pytest.raises(KeyboardInterrupt):
        LinearSVC(loss="hinge").fit(*base(200, 20))
    assert next(checks) == 4


@pytest.mark.parametrize("loss", LOSSES)
def test_threads_that_share_a_step_do_not_change_the_bits(loss, monkeypatch):
    X, y = base(400, 45, 3 if loss == "logistic" else 2)
    monkeypatch.setattr(small.tuning, "SHARED_STEP_COST", 0)
    one, many = (estimator(loss, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one.coef_, many.coef_)


@pytest.mark.usefixtures("adaptive")
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize("class_weight", [None, {0: 3, 5: 0.2}])
def test_many_classes_share_an_epoch(loss, class_weight, monkeypatch):
    X, y = base(400, 30, 11)
    X = sparse.csr_array(X / 4 * (np.abs(X) > 1))
    apart = LinearSVC(loss=loss, class_weight=class_weight).fit(X.toarray(), y)
    monkeypatch.setattr(choose, "solvers_for", lambda _: [choose.dual_descent])
    monkeypatch.delattr(choose, "_solve_each_output")
    together = LinearSVC(loss=loss, class_weight=class_weight).fit(X, y)
    assert together.objective_ == pytest.approx(apart.objective_, rel=together.gap_ + apart.gap_)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_warm_start_on_text_stays_in_the_dual(classes, monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 50_000), density=6e-4, rng=rng, format="csr") / 3
    y = rng.integers(classes, size=3000)
    monkeypatch.setattr(choose, "solvers_for", lambda _: [choose.dual_descent])
    model = LogisticRegression(C=30, warm_start=True).fit(X, y).set_params(C=300).fit(X, y)
    cold = LogisticRegression(C=300).fit(X, y)
    assert model.objective_ == pytest.approx(cold.objective_, rel=1e-6)
    model.coef_ = 1e3 * rng.normal(size=model.coef_.shape)
    assert model.fit(X, y).objective_ == pytest.approx(cold.objective_, rel=1e-6)


def test_a_gradient_too_large_for_a_copy_in_each_thread():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 400_000), density=1e-4, rng=rng, format="csr")
    slopes, centre = rng.normal(size=(7, 300)), np.eye(1, 400_000, 5)[0]
    design = Design(as_matrix(X), Centring(centre, 2.0, True), True, 3)
    sums = slopes.sum(axis=1, keepdims=True)
    expected = np.hstack([slopes @ X - sums * centre, sums])
    np.testing.assert_allclose(design.transposed_times(slopes), expected, atol=1e-12)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("intercept", [False, True])
def test_rows_far_from_the_margin_are_left_out(loss, intercept, monkeypatch):
    X, y = base(6000, 110, noise=0.3)
    X[:, -1] = np.arange(6000) % 1000 == 0  # which none of the rows that are kept may have
    kept, narrowed = [], SmoothedHinge.narrowed
    monkeypatch.setattr(choose, "is_small", lambda _: False)
    monkeypatch.setattr(choose, "solvers_for", lambda _: [choose.Lagrangian])
    monkeypatch.setattr(
        SmoothedHinge, "narrowed", lambda self, rows: kept.append(len(rows)) or narrowed(self, rows)
    )
    model = estimator(loss, fit_intercept=intercept, tol=1e-7).fit(X, y)
    assert 0 < min(kept) < 2000
    assert Linear(X, y, loss, intercept=intercept).error(model) <= model.gap_ + 1e-9


@pytest.mark.parametrize("model", [SVC(C=10, gamma=1), SVR(gamma=1)])
@pytest.mark.parametrize("copies", [False, True])
def test_neighbourhoods_change_no_optimum(model, copies, monkeypatch):
    X, y = base(6600, 3)
    if copies:
        X[:6000] = X[0]
    divided = clone(model).fit(X, y)
    monkeypatch.setattr(smo, "neighbourhoods", lambda *_: [])
    whole = clone(model).fit(X, y)
    assert divided.objective_ == pytest.approx(whole.objective_, rel=1e-5)
    assert copies or (divided.dual_coef_[0, :99] != whole.dual_coef_[0, :99]).any()


def test_predictions_on_and_off_the_lattice_of_the_support_vectors():
    X, y = base(3000, 150)
    X = np.rint(3 * X)
    model = SVC().fit(X, y)
    for rows in (X, X + 0.4, X * 5000):
        assert (model.predict(rows) == (model.decision_function(rows) > 0)).all()
    assert (model.model_._expansion._on_lattice.lattice is not None) == loops.HAS_PAIR_PRODUCTS


def test_dual_descent_keeps_a_stiff_squared_hinge_on_short_text(monkeypatch):
    rng = np.random.default_rng(0)
    words = (15_000 ** rng.random(400_000)).astype(int)
    X = sparse.csr_array((np.ones(400_000), (np.arange(400_000) // 40, words))).sign()
    y = X @ rng.normal(size=X.shape[1]) > 0
    monkeypatch.delattr(choose.QuasiNewton, "advance")
    assert LinearSVC(C=10).fit(X, y).converged_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaled_one_hot_columns_are_sparse_about_their_modes(dtype):
    numbers, y = base(1500, 3)
    levels = np.eye(120)[np.random.default_rng(0).integers(120, size=1500)]
    X = np.hstack([numbers, (levels - levels.mean(axis=0)) / levels.std(axis=0)]).astype(dtype)
    assert KernelMatrix(Kernel("rbf", 0.01), as_matrix(X), 1).filled < 6
    model = SVC(C=3).fit(X, y)
    K = kernel_matrix(model, X, X)
    assert dual_state(model, K, y, 3.0)[1] <= 1e-3
    expected = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    for rows in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-4)
