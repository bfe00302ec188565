import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC

KERNELS = {
    "linear": {},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1.0},
    "rbf": {"gamma": 0.4},
    "sigmoid": {"gamma": 0.05, "coef0": -0.5},
}
POSITIVE_DEFINITE = ["linear", "poly", "rbf"]


def read_dense(path):
    X, y = load_svmlight_file(path)
    return X.toarray(), np.where(y > 0, 1, -1)


def count_right(result, X, y, X_test, y_test, gamma):
    scores = rbf_kernel(X_test, X, gamma=gamma) @ (result.alpha * y) + result.b
    return np.sum(np.sign(scores) == y_test)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_dual_is_the_formula(api, storage, X, signs, rng, kernel):
    alpha = rng.uniform(-1, 1, len(X)).clip(0)
    K = pairwise_kernels(X, metric=kernel, **KERNELS[kernel])
    expected = alpha.sum() - (alpha * signs) @ K @ (alpha * signs) / 2
    dual = api.svm_dual(storage(X), signs, alpha, kernel, **KERNELS[kernel])
    assert dual == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("name", ["scale", "auto"])
def test_gamma_by_name(api, storage, X, signs, name):
    X, alpha = (3 * X).clip(0), np.ones(len(X))
    gamma = 1 / (4 * X.var()) if name == "scale" else 1 / 4
    expected = api.svm_dual(X, signs, alpha, "rbf", gamma)
    assert api.svm_dual(storage(X), signs, alpha, "rbf", name) == pytest.approx(expected)


def test_the_lagrangian_has_the_one_outside_the_product(api, storage):
    X = storage(np.array([[1.0, 2.0], [3.0, -1.0]]))
    # ½·5 − 0.5·[+(4 + 1) − 1] − 2·[−(5 + 1) − 1]
    assert api.svm_lagrangian(X, [1, -1], [2.0, 1.0], 1.0, [0.5, 2.0]) == 14.5


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [0.01, 1.0, 30.0])
def test_smo_meets_the_optimality_conditions(api, storage, X, signs, kernel, C):
    tol = 1e-4
    result = api.svm_smo(storage(X), signs, C, kernel, tol=tol, **KERNELS[kernel])
    alpha = result.alpha
    scores = pairwise_kernels(X, metric=kernel, **KERNELS[kernel]) @ (alpha * signs)
    margins = signs * (scores + result.b)

    assert ((alpha >= 0) & (alpha <= C)).all()
    assert alpha @ signs == pytest.approx(0, abs=1e-9 * C)
    assert (margins[alpha < C] >= 1 - 1.1 * tol).all()
    assert (margins[alpha > 0] <= 1 + 1.1 * tol).all()

    assert_allclose(result.margins, margins, atol=tol)
    assert_array_equal(result.support, np.flatnonzero(alpha))
    assert result.objective == pytest.approx(alpha.sum() - (alpha * signs) @ scores / 2, rel=1e-5)
    assert result.n_iter > 0
    assert (result.w is None) == (kernel != "linear")


def test_strong_duality(api, storage, X, signs):
    C = 2.0
    result = api.svm_smo(storage(X), signs, C, tol=1e-8)
    w, b = result.w, result.b
    assert_allclose(w, X.T @ (result.alpha * signs), atol=1e-9)
    primal = w @ w / 2 + C * np.maximum(0, 1 - signs * (X @ w + b)).sum()
    assert result.objective == pytest.approx(primal, rel=1e-7)
    assert api.svm_lagrangian(X, signs, w, b, result.alpha) == pytest.approx(primal, rel=1e-7)


@pytest.mark.parametrize("kernel", POSITIVE_DEFINITE)
@pytest.mark.parametrize("C", [1e-4, 1.0])
def test_smo_agrees_with_libsvm(api, X, signs, kernel, C):
    peer = SVC(C=C, kernel=kernel, tol=1e-8, **KERNELS[kernel]).fit(X, signs)
    result = api.svm_smo(X, signs, C, kernel, tol=1e-8, **KERNELS[kernel])
    assert_allclose(result.margins, signs * peer.decision_function(X), atol=1e-4)


def test_the_textbook_hard_margin(api):
    X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    result = api.svm_smo(X, y, C=np.inf)
    assert_allclose(result.alpha, [0.25, 0, 0.25], atol=1e-6)
    assert_allclose([*result.w, result.b, result.objective], [0.5, 0.5, -2, 0.25], atol=1e-6)
    assert api.svm_lagrangian(X, y, result.w, result.b, result.alpha) == pytest.approx(0.25)


@pytest.mark.parametrize("kernel", POSITIVE_DEFINITE)
@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_a_hard_margin_separates(api, X, kernel, scale):
    y = np.sign(X[:, 0] + X[:, 1] - 0.3)
    result = api.svm_smo(scale * X, y, np.inf, kernel, coef0=1.0)
    assert result.margins.min() == pytest.approx(1, abs=1.1e-3)


@pytest.mark.parametrize("kernel", POSITIVE_DEFINITE)
def test_one_point_in_both_classes_has_no_hard_margin(api, X, kernel):
    y = np.sign(X[:, 0])
    X[1], y[1] = X[0], -y[0]
    with pytest.raises(ValueError, match=r"separa.*finite C"):
        api.svm_smo(X, y, np.inf, kernel)


def test_overlapping_classes_have_no_hard_margin(api, X, signs):
    with pytest.raises(ValueError, match=r"separa.*finite C"):
        api.svm_smo(X, signs, C=np.inf)


def test_the_rbf_kernel_ignores_a_large_shift(api, X, signs):
    near, far = (api.svm_smo(X + shift, signs, 1.0, "rbf", 0.25, tol=1e-6) for shift in (0, 1e8))
    assert_allclose(far.margins, near.margins, atol=1e-4)


def test_a_huge_polynomial_kernel_ends(api):
    result = api.svm_smo([[1, 99999], [2, 99999]], [-1, 1], kernel="poly", degree=2, gamma=0.5)
    assert np.isfinite(result.alpha).all()


def test_published_result_on_heart_scale(api, shared):
    X, y = read_dense(shared / "data/text/heart_scale")
    result = api.svm_smo(X, y, C=1.0, kernel="rbf", gamma=1 / 13)
    assert result.objective == pytest.approx(100.8773, abs=1e-3)
    assert result.b == pytest.approx(-0.4245, abs=2e-3)
    assert len(result.support) == 132
    assert np.sum(result.alpha == 1) == 107
    assert np.sum(result.margins > 0) == 234


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "dual", "percent_right"),
    [(False, 1.0, 0.25, 1061.529, 66.925), (True, 2.0, 2.0, 595.5956, 96.875)],
)
def test_published_results_on_svmguide1(api, shared, scaled, C, gamma, dual, percent_right):
    X, y = read_dense(shared / "data/text/svmguide1")
    X_test, y_test = read_dense(shared / "data/text/svmguide1.t")
    if scaled:
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        X, X_test = 2 * (X - low) / span - 1, 2 * (X_test - low) / span - 1
    result = api.svm_smo(X, y, C, "rbf", gamma)
    assert result.objective == pytest.approx(dual, abs=2e-3)
    right = count_right(result, X, y, X_test, y_test, gamma)
    assert 100 * right / len(y_test) == pytest.approx(percent_right, abs=0.03)


def test_labels_must_be_signs(api, X, y):
    for call in (
        lambda: api.svm_smo(X, y),
        lambda: api.svm_dual(X, y, np.ones(len(X))),
        lambda: api.svm_lagrangian(X, y, np.ones(4), 0.0, np.ones(len(X))),
    ):
        with pytest.raises(ValueError, match=r"[-−]1"):
            call()


def test_bad_data_is_refused(api, X, signs):
    with pytest.raises(ValueError, match="class"):
        api.svm_smo(X, np.ones(len(X)))
    with pytest.raises(ValueError, match="199"):
        api.svm_smo(X, signs[1:])
    with pytest.raises(ValueError, match="alpha"):
        api.svm_dual(X, signs, np.ones(3))
    with pytest.raises(ValueError, match=r"\bw\b"):
        api.svm_lagrangian(X, signs, np.ones(3), 0.0, np.ones(len(X)))
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        api.svm_smo(X, signs)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0.0),
        ("C", np.nan),
        ("kernel", "cubic"),
        ("gamma", -1.0),
        ("gamma", "wide"),
        ("degree", -1),
        ("tol", -1.0),
    ],
)
def test_wrong_settings_are_refused_by_name(api, X, signs, name, value):
    with pytest.raises(ValueError, match=name):
        api.svm_smo(X, signs, **{"kernel": "poly", name: value})
