from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler

import fastlin
from fastlin import SVC, LinearSVC, load, svm_smo
from fastlin.data.kernels import Kernel
from fastlin.training import kernel_settings
from tests.oracles import base, dense, dual_state, kernel_matrix, scattered

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from(["linear", "poly", "rbf", "sigmoid"]))
def test_random_problems(seed, kernel):
    rng = np.random.default_rng(seed)
    X, y = base(rng.choice([20, 200, 1300]), rng.choice([2, 10, 80]), seed=seed)
    X = (X * (rng.random(X.shape) < rng.choice([0.1, 1]))).astype(rng.choice(["f4", "f8"]))
    X = sparse.csr_array(X) if rng.random() < 0.3 else X
    weights = rng.uniform(0.2, 2, len(y))
    options = {"kernel": kernel, "C": 10 ** rng.uniform(-2, 1.5), "gamma": "auto", "coef0": 0.5}
    ours = SVC(**options).fit(X, y, weights)
    K, costs = kernel_matrix(ours, X, X), options["C"] * weights
    objective, violation = dual_state(ours, K, y, costs)
    assert violation <= 1e-3
    assert ours.objective_ == pytest.approx(objective, rel=1e-5)
    if kernel != "sigmoid":  # which is not convex, so solvers may end in different places
        theirs = svm.SVC(**options, tol=1e-7).fit(dense(X), y, weights)
        optimum = dual_state(theirs, K, y, costs * (1 + 1e-12))[0]
        # tol bounds the violation and not D, so only a tight fit must match the optimum.
        tight = SVC(**options, tol=1e-6).fit(X, y, weights)
        assert dual_state(tight, K, y, costs)[0] == pytest.approx(optimum, rel=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_layout_and_signs_are_scikit_learns(kernel, classes, shape):
    X, y = base(150, 5, classes)
    options = {"kernel": kernel, "tol": 1e-9, "decision_function_shape": shape, "break_ties": False}
    ours, theirs = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y)
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"]
    for name in names + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, err_msg=name)
    assert_allclose(ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1), atol=1e-3)
    assert_array_equal(ours.predict(X + 0.1), theirs.predict(X + 0.1))


@pytest.mark.parametrize("cache_size", [0.01, 0.5, 4000])
@pytest.mark.parametrize("wide", [False, True])
def test_any_cache_size_gives_the_optimum(cache_size, wide):
    X, y = base(2500, 150)
    if wide:
        X = scattered(2500, 9000, 0.005)
    svc = SVC(C=5, cache_size=cache_size).fit(X, y)
    K = rbf_kernel(X, gamma=svc.model_.kernel.gamma)
    assert dual_state(svc, K, y, 5)[1] <= 1e-3


@pytest.mark.parametrize(("C", "tol"), [(1e3, 1e-3), (10, 1e-8)])
def test_tol_holds_beyond_float32(C, tol):
    X, y = base(2500, 3, noise=0.2)
    svc = SVC(C=C, tol=tol).fit(X.astype(np.float32), y)
    assert dual_state(svc, kernel_matrix(svc, *[X.astype(np.float32)] * 2), y, C)[1] <= tol


def test_the_linear_kernel_on_wide_data_meets_tol():
    X = scattered(1500, 9000, 0.005)
    y = np.arange(1500) % 3 == 0
    svc = SVC(kernel="linear", C=0.1).fit(X, y)
    assert dual_state(svc, (X @ X.T).toarray(), y, 0.1)[1] <= 1e-3
    assert sparse.issparse(svc.coef_)


def test_the_linear_kernel_with_far_more_features_than_rows():
    """α is tiny, so the primal gap can stay large while the violation is well within tol."""
    X, y = np.random.default_rng(0).normal(size=(100, 20000)), np.arange(100) % 2
    svc = SVC(kernel="linear", C=100).fit(X, y)
    assert svc.converged_
    assert dual_state(svc, X @ X.T, y, 100)[1] <= 1e-3


def test_precomputed_and_callable_kernels():
    X, y = base(400, 4, 3)
    weights = np.arange(400) >= 50
    direct = SVC(gamma=0.25, tol=1e-8).fit(X[50:], y[50:])
    given = SVC(kernel="precomputed", tol=1e-8).fit(rbf_kernel(X), y, weights)
    called = SVC(kernel=rbf_kernel, tol=1e-8).fit(X, y, weights)
    assert_array_equal(given.support_, direct.support_ + 50)
    expected = direct.decision_function(X[:9])
    assert_allclose(given.decision_function(rbf_kernel(X[:9], X)), expected, atol=1e-6)
    assert_allclose(called.decision_function(X[:9]), expected, atol=1e-6)


@pytest.mark.parametrize("unit", [1 / 300, 1e-12, 1e6])
def test_probabilities_do_not_depend_on_the_unit_of_the_weights(unit):
    X, y = base(300)
    weights = 1.0 + np.arange(300) % 3
    expected = SVC(probability=True).fit(X, y, weights).predict_proba(X)
    scaled = SVC(C=1 / unit, probability=True).fit(X, y, weights * unit)
    assert_allclose(scaled.predict_proba(X), expected, atol=0.01)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (
            lambda X: pd.DataFrame(
                {"text": map(str, X[:, 0]), "b": X[:, 1]}, index=-np.arange(len(X))
            ),
            lambda A: A[["text", "b"]].to_numpy(float),
        ),
        (lambda X: pd.Series(list(X)), lambda A: np.stack(A.to_list())),
        (lambda X: [{"row": row} for row in X], lambda A: np.array([item["row"] for item in A])),
        (
            lambda X: X.tolist(),
            lambda A: np.array(list(map(list.copy, A))),
        ),
        (lambda X: X[:, :, None], lambda A: A[:, :, 0]),
        (sparse.coo_array, lambda A: sparse.coo_array((A.data, A.coords), A.shape).toarray()),
    ],
    ids=["table", "series", "objects", "lists", "3-D", "COO"],
)
def test_a_callable_kernel_gets_the_data_as_given(wrap, unwrap):
    X, y = base(60, 2, 3)
    svc = SVC(kernel=lambda A, B: rbf_kernel(unwrap(A), unwrap(B)), tol=1e-10).fit(wrap(X), y)
    expected = SVC(kernel=rbf_kernel, tol=1e-10).fit(X, y).decision_function(X[:7])
    assert_allclose(svc.decision_function(wrap(X[:7])), expected, atol=1e-7)


def test_options_set_after_the_fit_reach_predictions_and_files_but_not_the_model(tmp_path):
    X, y = base(300, 2, 6, noise=3)
    svc, expected = SVC().fit(X, y), SVC(break_ties=False).fit(X, y + 10).predict(X)
    before = svc.model_.predict(X)
    assert (before + 10 != expected).any()
    svc.set_params(break_ties=False).classes_ = svc.classes_ + 10
    svc.save(tmp_path / "svm.npz")
    assert_array_equal(fastlin.load(tmp_path / "svm.npz").predict(X), expected)
    assert_array_equal(svc.predict(X), expected)
    assert_array_equal(svc.model_.predict(X), before)


def test_probabilities_need_a_fit_that_calibrated():
    X, y = base()
    svc = SVC().fit(X, y).set_params(probability=True)
    for method in svc.predict_proba, svc.predict_log_proba:
        with pytest.raises(NotFittedError, match="probability=False"):
            method(X)


def test_a_callable_kernel_may_compare_strings():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    svc = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "xyw"], [0, 0, 1, 1])
    assert svc.predict(["ab", "zy"]).tolist() == [0, 1]


@pytest.mark.parametrize("estimator", [SVC(kernel="linear"), LinearSVC(), LinearSVC(loss="hinge")])
def test_the_textbook_hard_margin(estimator):
    estimator.set_params(C=np.inf, tol=1e-10).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    assert_allclose(estimator.coef_, [[0.5, 0.5]], atol=1e-6)
    assert_allclose(estimator.intercept_, [-2], atol=1e-6)
    assert estimator.objective_ == pytest.approx(0.25)


@pytest.mark.parametrize(
    "estimator", [SVC(kernel="linear"), SVC(kernel="poly", degree=2), SVC(), LinearSVC()]
)
def test_an_impossible_hard_margin_is_an_error(estimator):
    X, y = base()
    X[1] = X[0]
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        estimator.set_params(C=np.inf).fit(X, y)


def test_a_kernel_hard_margin():
    X, y = base()
    svc = SVC(C=np.inf, gamma=1).fit(X, y)
    assert dual_state(svc, rbf_kernel(X, gamma=1), y, np.inf)[1] <= 1e-3


def test_unscaled_data_with_the_linear_kernel():
    X, y = base()
    svc = SVC(kernel="linear", max_iter=100).fit(1000 * X, y)
    assert dual_state(svc, 1e6 * X @ X.T, y, 1)[1] <= 1e-3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_kernel_lost_in_rounding_ends():
    svc = SVC(kernel="poly", degree=2, gamma=0.5).fit([[1, 99999], [2, 99999]], [0, 1])
    assert svc.n_iter_[0] < 100


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("shift", "dtype"), [(1e8, np.float64), (1e3, np.float32)])
def test_a_shift_changes_nothing(kernel, shift, dtype):
    X, y = base()
    shifted = (X + shift).astype(dtype)
    near, far = (SVC(kernel=kernel, tol=1e-6).fit(rows, y) for rows in (X, shifted))
    assert_allclose(far.decision_function(shifted), near.decision_function(X), atol=2e-3)


def test_ties_go_by_margin():
    X, y = base(600, 2, 6, noise=3)
    svc, grid = SVC(gamma=3).fit(X, y), base(20000, 2, seed=1)[0]
    by_margin = svc.predict(grid)
    assert_array_equal(by_margin, svc.decision_function(grid).argmax(axis=1))
    assert (svc.set_params(break_ties=False).predict(grid) != by_margin).any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_probabilities_never_contradict_predictions(classes, kernel):
    X, y = base(30, 4, classes)
    svc, grid = SVC(kernel=kernel, probability=True).fit(X, y), base(2000, seed=1)[0]
    p, scores = svc.predict_proba(grid), svc.decision_function(grid)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(svc.predict(grid), p.argmax(axis=1))
    assert_array_equal(svc.predict(grid), scores > 0 if classes == 2 else scores.argmax(axis=1))


@pytest.mark.parametrize("data", [load_digits(return_X_y=True), base(3000, 10)])
def test_probabilities_are_as_good_as_libsvms(data):
    (X, X_test), (y, y_test) = ((array[::2], array[1::2]) for array in data)
    ours, theirs = (
        log_loss(y_test, kind(probability=True, random_state=0).fit(X, y).predict_proba(X_test))
        for kind in (SVC, svm.SVC)
    )
    assert ours <= 1.02 * theirs


def test_calibration_keeps_class_weights():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.05
    X = rng.normal(size=(4000, 2)) + y[:, None]
    plain, calibrated = (
        recall_score(y, SVC(class_weight="balanced", probability=on).fit(X, y).predict(X))
        for on in (False, True)
    )
    assert calibrated == pytest.approx(plain, abs=0.08)


def test_assigning_the_intercept_changes_predictions():
    X, y = load_iris(return_X_y=True)
    svc = SVC().fit(X[50:], y[50:])
    svc.intercept_ = np.array([100.0])
    assert (svc.predict(X) == 2).all()


def test_published_heart_scale(shared):
    X, y = load_svmlight_file(shared / "data/text/heart_scale")
    svc = SVC(gamma=1 / 13).fit(X, y)
    assert svc.objective_ == pytest.approx(100.8773, abs=1e-3)
    assert svc.intercept_[0] == pytest.approx(-0.4245, abs=1e-3)
    assert (len(svc.support_), (abs(svc.dual_coef_) == 1).sum()) == (132, 107)
    assert (svc.predict(X) == y).sum() == 234


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "objective", "accuracy"),
    [(False, 1, 0.25, 1061.529, 0.66925), (True, 2, 2, 595.5956, 0.96875)],
)
def test_published_svmguide1(shared, scaled, C, gamma, objective, accuracy):
    (X, y), (X_test, y_test) = (
        load_svmlight_file(shared / "data/text" / name) for name in ("svmguide1", "svmguide1.t")
    )
    if scaled:
        scale = MinMaxScaler((-1, 1)).fit(X.toarray()).transform
        X, X_test = scale(X.toarray()), scale(X_test.toarray())
    svc = SVC(C=C, gamma=gamma).fit(X, y)
    assert svc.objective_ == pytest.approx(objective, rel=1e-5)
    assert svc.score(X_test, y_test) == pytest.approx(accuracy, abs=3e-4)


@pytest.mark.parametrize("span", [1e5, 1e6, 1e7])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_beside_a_unix_time(span, store, tmp_path):
    X, y = base(seed=3)
    X = np.column_stack([X, 1.7e9 + span * np.random.default_rng(0).random(200)])
    svc = SVC(kernel="linear").fit(store(X), y)
    margins = (2 * y - 1) * svc.decision_function(X)
    primal = np.square(dense(svc.coef_)).sum() / 2 + np.maximum(1 - margins, 0).sum()
    assert primal == pytest.approx(svc.objective_, rel=1e-4)
    svc.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").decision_function(X), svc.decision_function(X))


@pytest.mark.parametrize("estimator", [SVC(kernel="linear"), LinearSVC()])
def test_a_thin_hard_margin_on_unscaled_columns(estimator):
    X = base()[0]
    for rows, y in ((X * [1e-3, 1e4, 1, 1], X[:, 0] > 0), load_breast_cancer(return_X_y=True)):
        assert estimator.set_params(C=np.inf).fit(rows, y).score(rows, y) == 1


def test_the_function_solves_unscaled_data_too():
    X, y = base()
    assert svm_smo(1000 * X, 2 * y - 1).objective == pytest.approx(
        SVC(kernel="linear").fit(1000 * X, y).objective_
    )


@pytest.mark.parametrize("far", [99999999, 1e12])
def test_outliers_do_not_blur_the_rbf_kernel(far):
    X, y = base(400)
    X[:5, 0] = far
    K = np.exp(-0.25 * np.square(X[:, None] - X).sum(axis=2))
    svc = SVC(gamma=0.25).fit(X, y)
    assert dual_state(svc, K, y, 1)[1] <= 1e-3
    assert_allclose(
        svc.decision_function(X), K[:, svc.support_] @ svc.dual_coef_[0] + svc.intercept_
    )


def test_gamma_for_shifted_sparse_data():
    X, y = base()
    assert SVC().fit(sparse.csr_array(X + 1e8), y).objective_ == pytest.approx(
        SVC().fit(X, y).objective_
    )


@pytest.mark.parametrize(("rows", "C"), [(slice(None), 0.01), (slice(None, None, 25), 1)])
def test_calibration_keeps_a_weak_model_accurate(rows, C):
    X, y = load_iris(return_X_y=True)
    assert SVC(C=C, probability=True).fit(X[rows], y[rows]).score(X, y) > 0.85


@pytest.mark.parametrize(
    "change",
    [
        {"n_support": np.array([1, 1])},
        {"support_vectors": np.ones((1, 4))},
        {"n_features": 9},
        {"kernel": Kernel("poly", degree=-1)},
        {"kernel": Kernel("precomputed")},
        {"intercept": np.array([np.nan])},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_inconsistent_model_is_an_error(change):
    model = replace(SVC().fit(*base()).model_, **change)
    with pytest.raises(ValueError, match="model"):
        model.decision_function(np.ones((2, model.n_features)))


def test_assigning_coef_changes_predictions():
    X, y = base()
    svc = SVC(kernel="linear").fit(X, y)
    svc.coef_, svc.intercept_ = [[1, 0, 0, 0]], [0]
    assert_array_equal(svc.decision_function(X), X[:, 0])


@pytest.mark.parametrize("batch_rows", [0, 300])
@pytest.mark.parametrize("step", [15, 75], ids=["held out", "too few to hold out"])
def test_a_linear_pair_without_weights_gets_a_flat_sigmoid(batch_rows, step, monkeypatch):
    """A few rows in the midst of the others: w is zero, and the scores are the solver's noise."""
    monkeypatch.setattr("fastlin.solvers.tuning.kernel.LINEAR_BATCH_ROWS", batch_rows)
    X = np.random.default_rng(2).normal(size=(300, 3))
    y = np.arange(300) % step == 0
    svc = SVC(kernel="linear", probability=True).fit(X, y)
    assert np.abs(svc.coef_).max() < 1e-2
    assert svc.model_.calibration[0, 0] < 1e-3
    assert_allclose(svc.predict_proba(100 * X)[:, 1], y.mean(), atol=0.02)


def test_the_small_scores_of_a_small_c_are_still_calibrated():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    X[:, 0] += 4 * y
    svc = SVC(kernel="linear", C=1e-7, probability=True).fit(X, y)
    assert svc.predict_proba(X)[np.arange(200), y].mean() > 0.8


def test_the_automatic_cache_follows_the_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(kernel_settings, "memory_limit", lambda: 8e9)
    monkeypatch.setattr(kernel_settings, "core_count", lambda: 4)
    automatic, given = SVC()._fit_settings(), SVC(cache_size=10)._fit_settings()
    assert (automatic.cache_bytes(4), automatic.cache_bytes(1)) == (2e9, 5e8)
    assert given.cache_bytes(4) == given.cache_bytes(1) == 10 * 2**20
