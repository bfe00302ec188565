"""The regression dual, compiled and in the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR


@pytest.fixture
def targets(X, rng):
    return np.sin(X[:, 0]) + X[:, 1] + rng.standard_normal(len(X)) / 3


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_the_solution_is_scikit_learns(api, storage, X, targets, kernel, epsilon):
    result = api.svr_smo(storage(X), targets, 0.5, epsilon, kernel, tol=1e-7)
    theirs = SVR(C=0.5, epsilon=epsilon, kernel=kernel, tol=1e-7).fit(X, targets)
    beta = np.zeros(len(X))
    beta[theirs.support_] = theirs.dual_coef_[0]
    assert_allclose(result.beta, beta, atol=1e-3)
    assert result.b == pytest.approx(theirs.intercept_[0], abs=1e-4)
    assert result.objective == pytest.approx(api.svr_dual(X, targets, beta, epsilon, kernel))


def test_the_dual_meets_the_primal(api, X, targets):
    result = api.svr_smo(X, targets, C=2.0, tol=1e-8)
    excess = np.maximum(np.abs(targets - X @ result.w - result.b) - 0.1, 0)
    assert result.objective == pytest.approx(result.w @ result.w / 2 + 2 * excess.sum())


def test_two_points_by_hand(api):
    """The flattest line within 0.5 of (0, 0) and (2, 3)."""
    result = api.svr_smo([[0.0], [2.0]], [0.0, 3.0], C=10, epsilon=0.5)
    assert_allclose([*result.beta, *result.w, result.b, result.objective], [-0.5, 0.5, 1, 0.5, 0.5])


@pytest.mark.parametrize("bad", [{"epsilon": -1}, {"C": np.inf}, {"tol": 0}], ids=str)
def test_a_bad_argument_is_named(api, X, targets, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        api.svr_smo(X, targets, **bad)
