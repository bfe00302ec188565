import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression


def central_differences(function, point, step=1e-6):
    nudges = step * np.eye(point.size).reshape(point.size, *point.shape)
    slopes = [(function(point + nudge) - function(point - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, point.shape)


@pytest.fixture(params=["logistic", "softmax"])
def kind(request):
    return request.param


@pytest.fixture
def loss_grad(api, kind):
    return getattr(api, f"{kind}_loss_grad")


@pytest.fixture
def descend(api, kind):
    return getattr(api, f"{kind}_gd")


@pytest.fixture
def targets(kind, y, labels):
    return y if kind == "logistic" else labels


@pytest.fixture
def weights(kind, rng):
    return rng.standard_normal(4 if kind == "logistic" else (3, 4))


def test_logistic_loss_and_step_are_the_formulas(api, storage, X, y, rng):
    w, lam, rate, m = rng.standard_normal(4), 3.0, 0.1, len(X)
    p = special.expit(X @ w)
    J = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)) + lam / (2 * m) * w @ w
    assert api.logistic_loss_grad(storage(X), y, w, lam)[0] == pytest.approx(J, rel=1e-12)
    stepped = api.logistic_gd(storage(X), y, lam, rate, n_iter=1, w0=w).weights
    assert_allclose(stepped, (1 - rate * lam / m) * w + rate / m * X.T @ (y - p), rtol=1e-12)


def test_softmax_loss_and_step_are_the_formulas(api, storage, X, rng):
    W, lam, rate, m = rng.standard_normal((3, 4)), 3.0, 0.1, len(X)
    Y, P = rng.dirichlet(np.ones(3), m), special.softmax(X @ W.T, axis=1)
    J = -np.sum(Y * np.log(P)) / m + lam / (2 * m) * np.sum(W**2)
    assert api.softmax_loss_grad(storage(X), Y, W, lam)[0] == pytest.approx(J, rel=1e-12)
    stepped = api.softmax_gd(storage(X), Y, lam, rate, n_iter=1, w0=W).weights
    assert_allclose(stepped, (1 - rate * lam / m) * W - rate / m * (P - Y).T @ X, rtol=1e-12)


@pytest.mark.parametrize("lam", [0.0, 5.0])
def test_gradient_matches_finite_differences(loss_grad, storage, X, targets, weights, lam):
    X = storage(X)
    expected = central_differences(lambda w: loss_grad(X, targets, w, lam)[0], weights)
    assert_allclose(loss_grad(X, targets, weights, lam)[1], expected, atol=1e-8)


def test_labels_mean_one_hot_rows_even_when_a_class_is_absent(api, X, labels, rng):
    W = rng.standard_normal((5, 4))
    J, gradient = api.softmax_loss_grad(X, labels, W, 1.0)
    J_one_hot, gradient_one_hot = api.softmax_loss_grad(X, np.eye(5)[labels], W, 1.0)
    assert_allclose(J, J_one_hot, rtol=1e-13)
    assert_allclose(gradient, gradient_one_hot, atol=1e-14)


def test_huge_scores_give_exact_finite_losses(api):
    X = np.array([[1e4], [-1e4]])
    J, gradient = api.logistic_loss_grad(X, [0, 0], [1.0], 0.0)
    assert_allclose([J, *gradient], [5e3, 5e3])
    J, gradient = api.softmax_loss_grad(X, [0, 0], [[0.0], [1.0]], 0.0)
    assert_allclose([J, *gradient.ravel()], [5e3, -5e3, 5e3])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        lambda X: X.astype(np.int16),
        lambda X: X.astype(np.float32),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    ],
)
def test_every_form_of_a_matrix_gives_one_result(loss_grad, X, targets, weights, convert):
    X = X.round()
    J, gradient = loss_grad(convert(X), targets, weights, 1.0)
    expected_J, expected_gradient = loss_grad(X, targets, weights, 1.0)
    assert_allclose(J, expected_J, rtol=1e-6)
    assert_allclose(gradient, expected_gradient, atol=1e-6)


def test_losses_are_before_each_step_and_after_the_last(descend, loss_grad, X, targets, weights):
    start = weights.copy()
    result = descend(X, targets, lam=2.0, learning_rate=0.3, n_iter=3, w0=weights)
    assert_array_equal(weights, start)
    visited = [start]
    for _ in range(3):
        visited.append(visited[-1] - 0.3 * loss_grad(X, targets, visited[-1], 2.0)[1])
    assert result.learning_rate == 0.3
    assert_allclose(result.weights, visited[-1], rtol=1e-12)
    assert_allclose(result.losses, [loss_grad(X, targets, w, 2.0)[0] for w in visited], rtol=1e-12)


def test_descent_starts_from_zeros(descend, X, targets, weights):
    result = descend(X, targets, n_iter=0)
    assert_array_equal(result.weights, np.zeros_like(weights))
    assert_allclose(result.losses, [np.log(targets.max() + 1)])


@pytest.mark.parametrize("n_columns", [1, 4])
def test_the_default_rate_is_about_one_over_L(descend, kind, storage, X, targets, n_columns):
    X = (X * [30, 1, 5, 0.1] + 2)[:, :n_columns]
    curvature = 1 / 4 if kind == "logistic" else 1 / 2
    L = (curvature * np.linalg.norm(X, 2) ** 2 + 7) / len(X)
    result = descend(storage(X), targets, lam=7.0, n_iter=20)
    assert result.learning_rate == pytest.approx(1 / L, rel=0.1)
    assert (np.diff(result.losses) < 1e-15).all()


def test_descent_on_an_all_zero_matrix_stays_at_zero(descend, storage, X, targets):
    assert not descend(storage(0 * X), targets, lam=0.0, n_iter=3).weights.any()


def test_descent_reaches_the_optimum_of_C_one_over_lam(descend, X, targets):
    peer = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-12, solver="newton-cholesky")
    expected = peer.fit(X, targets).coef_.squeeze()
    assert_allclose(descend(X, targets, lam=4.0).weights, expected, atol=1e-6)


def test_a_rising_loss_warns_and_names_a_rate_that_is_safe(descend, X, targets):
    with pytest.warns(RuntimeWarning, match="learning_rate") as caught:
        result = descend(X, targets, learning_rate=200.0, n_iter=20)
    assert np.isfinite(result.weights).all()
    named = [float(x) for x in re.findall(r"\d+(?:\.\d+)?", str(caught[0].message))]
    assert pytest.approx(descend(X, targets, n_iter=0).learning_rate, rel=0.05) in named


def test_overflow_is_an_error(descend, X, targets):
    with pytest.raises(ValueError, match="learning_rate"):
        descend(X, targets, learning_rate=1e6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_data_is_refused(loss_grad, descend, storage, X, targets, weights, bad):
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        loss_grad(X, targets, weights * bad, 1.0)
    X[17, 2] = bad
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        loss_grad(storage(X), targets, weights, 1.0)
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        descend(storage(X), targets, learning_rate=0.1)


def test_wrong_shapes_are_refused(loss_grad, descend, X, targets, weights):
    with pytest.raises(ValueError, match=r"2-?D"):
        loss_grad(X[:, 0], targets, weights, 1.0)
    with pytest.raises(ValueError, match="199"):
        loss_grad(X, targets[1:], weights, 1.0)
    with pytest.raises(ValueError, match="shape"):
        loss_grad(X[:, :3], targets, weights, 1.0)
    with pytest.raises(ValueError, match="w0"):
        descend(X[:, :3], targets, w0=weights)
    with pytest.raises(ValueError, match=r"no rows|0 sample"):
        descend(X[:0], targets[:0])


@pytest.mark.parametrize("label", [-1, 3, 0.5])
def test_wrong_labels_are_refused(loss_grad, X, targets, weights, label):
    with pytest.raises(ValueError, match=r"label|0 (or|and) 1"):
        loss_grad(X, np.append(targets[1:], label), weights, 1.0)


@pytest.mark.parametrize("row", [[0.5, 0.6], [1.5, -0.5]])
def test_soft_labels_must_be_probabilities(api, X, row):
    with pytest.raises(ValueError, match="probabilit"):
        api.softmax_gd(X, np.tile(row, (len(X), 1)))


@pytest.mark.parametrize(
    ("name", "value"),
    [("lam", -1.0), ("lam", np.nan), ("learning_rate", 0.0), ("n_iter", -1), ("n_iter", 2.5)],
)
def test_wrong_settings_are_refused_by_name(descend, X, targets, name, value):
    with pytest.raises(ValueError, match=name):
        descend(X, targets, **{name: value})


def test_a_sparse_index_out_of_range_is_refused(descend, X, targets):
    X = sparse.csr_array(X)
    X.indices[5] = 1000
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        descend(X, targets)
