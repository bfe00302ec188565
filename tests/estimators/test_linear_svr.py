"""LinearSVR, against bounds on the optimum that share nothing with fastlin."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import fastlin
from fastlin import LinearSVR
from tests.estimators.test_scikit_learn import with_checks
from tests.oracles import Linear, awkward, dense, scattered

LOSSES = ABSOLUTE, SQUARED = "epsilon_insensitive", "squared_epsilon_insensitive"
both_losses = pytest.mark.parametrize("loss", LOSSES)


def line(rows=200, columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + 2 + rng.normal(size=rows)


def objective(svr, X, y, weights=1.0, theta=None):
    """From the definition, at the fitted point or at θ = (w, b)."""
    w, b = (svr.coef_, svr.intercept_[0]) if theta is None else (theta[:-1], theta[-1])
    excess = np.maximum(np.abs(y - b - dense(X) @ w) - svr.epsilon, 0)
    strengths = 1.0 if svr.penalty_weights is None else svr.penalty_weights
    losses = weights * excess ** (2 if svr.loss == SQUARED else 1)
    return (strengths * w**2).sum() / 2 + svr.C * losses.sum()


def check(svr, X, y, weights=None):
    """The oracle only proposes a point; both are judged by the definition."""
    svr.fit(X, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    sides = np.repeat([1, 0], len(y))
    oracle = Linear(
        sparse.vstack([sparse.csr_array(X)] * 2),
        sides,
        "squared_hinge" if svr.loss == SQUARED else "hinge",
        svr.C,
        np.tile(weights, 2),
        svr.fit_intercept,
        offsets=((2 * sides - 1) * (1 + svr.epsilon) - np.tile(y, 2))[:, None],
        strengths=1.0 if svr.penalty_weights is None else svr.penalty_weights,
    )
    best = oracle.solution[0].copy()
    best[-1] -= best[:-1] @ oracle.centre
    reached = objective(svr, X, y, weights)
    assert svr.converged_
    assert svr.objective_ == pytest.approx(reached, rel=1e-8)
    assert -1e-7 <= 1 - objective(svr, X, y, weights, best) / reached <= svr.gap_ + 1e-10


@both_losses
@pytest.mark.parametrize("seed", range(12))
def test_the_gap_bounds_the_error_on_raw_data(loss, seed):
    X, _, weights, C = awkward(seed, most_rows=400, most_columns=12)
    rng = np.random.default_rng(seed)
    y = dense(X) / (dense(X).std(axis=0) + 1e-9) @ rng.normal(size=X.shape[1])
    y += rng.standard_t(3, len(y))
    svr = LinearSVR(loss=loss, C=C, epsilon=rng.choice([0, 0.3]), fit_intercept=seed % 4 > 0)
    check(svr, X, y, weights)


@both_losses
@pytest.mark.usefixtures("adaptive")
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_large_shapes(loss, shape):
    X, y = line(4000, 5)
    if shape == "wide":
        X, y = sparse.hstack([scattered(150, 200, 0.05), sparse.csr_array((150, 3000))]), y[:150]
    check(LinearSVR(loss=loss, epsilon=0.1), X, y)


@both_losses
def test_penalty_weights(loss):
    check(LinearSVR(loss=loss, C=0.01, penalty_weights=np.array([0, 1, 30, 0.1])), *line())


def test_without_a_penalty_it_is_least_absolute_deviations():
    X, y = line(60)
    A = np.column_stack([X, np.ones(60), np.eye(60), -np.eye(60)])
    bounds = [(None, None)] * 5 + [(0, None)] * 120
    least = optimize.linprog(np.arange(125) >= 5, A_eq=A, b_eq=y, bounds=bounds).fun
    svr = LinearSVR(penalty_weights=np.zeros(4), tol=1e-8).fit(X, y)
    assert svr.objective_ == pytest.approx(least, rel=1e-7)


@both_losses
def test_a_penalised_intercept_gives_scikit_learns_model(loss):
    X, y = line()
    options = {"loss": loss, "epsilon": 0.2, "C": 0.1, "intercept_scaling": 0.5, "tol": 1e-10}
    ours = LinearSVR(**options).fit(X, y)
    theirs = svm.LinearSVR(**options, max_iter=10**6).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    assert_allclose(ours.to_sklearn().predict(X), ours.predict(X))


@both_losses
@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 1), (0, 1e-30), (-1e42, 1e40)])
def test_targets_of_any_place_and_scale_take_the_same_path(loss, shift, scale):
    X, y = line()
    plain = LinearSVR(loss=loss, epsilon=0.1).fit(X, y)
    C = 1.0 if loss == SQUARED else scale
    moved = LinearSVR(loss=loss, epsilon=0.1 * scale, C=C).fit(X, shift + scale * y)
    assert moved.n_iter_ == plain.n_iter_
    assert moved.objective_ == pytest.approx(plain.objective_ * scale**2, rel=1e-6, abs=0)
    assert_allclose((moved.predict(X) - shift) / scale, plain.predict(X), atol=1e-4)


@both_losses
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_raw_targets_at_the_default_C(loss, scale):
    X, y = line()
    check(LinearSVR(loss=loss), X, scale * y)


@both_losses
def test_targets_that_are_mostly_zero_or_exactly_linear(loss):
    X, y = line()
    check(LinearSVR(loss=loss), X, np.maximum(y - 4, 0))
    check(LinearSVR(loss=loss), X, X @ [1, 2, 3, 4])
    check(LinearSVR(loss=loss, epsilon=1), X, X @ [1, 2, 3, 4])


@pytest.mark.parametrize(("y", "epsilon", "middle"), [([7, 7, 7], 0, 7), ([1, 1, 4], 2, 2.5)])
def test_targets_that_fit_the_tube_need_no_weights(y, epsilon, middle):
    svr = LinearSVR(epsilon=epsilon).fit([[0], [1], [2]], y)
    assert (svr.coef_[0], svr.intercept_[0], svr.objective_, svr.gap_) == (0, middle, 0, 0)


@both_losses
def test_budgets_and_a_warm_start(loss):
    X, y = line()
    svr = LinearSVR(loss=loss, warm_start=True).fit(X, 100 + 5 * y)
    best = svr.objective_
    assert svr.set_params(max_iter=0, tol=1).fit(X, 100 + 5 * y).objective_ == pytest.approx(best)
    with pytest.raises(ValueError, match="warm_start needs coef_ of shape"):
        svr.fit(X[:, :2], y)
    for budget in "max_iter", "max_time":
        with pytest.warns(ConvergenceWarning, match=budget):
            assert not LinearSVR(loss=loss, **{budget: 0}).fit(X, y).converged_


def test_save_and_load(tmp_path):
    X, y = line()
    table = pd.DataFrame(X, columns=list("abcd"))
    svr = LinearSVR().fit(table, y)
    svr.save(tmp_path / "model.npz")
    model = fastlin.load(tmp_path / "model.npz")
    assert_array_equal(model.predict(table), svr.predict(table))
    assert repr(model) == "<LinearRegressionModel: linear support vector regression; 4 features>"
    with pytest.raises(ValueError, match="in that order"):
        model.predict(table[list("badc")])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"epsilon": -1}, [0, 1], "epsilon must be"),
        ({"C": np.inf}, [0, 1], "C must be"),
        ({"loss": "hinge"}, [0, 1], "loss must be"),
        ({}, [0, np.nan], "y contains NaN"),
        ({}, ["low", "high"], "y must hold numbers"),
        ({}, [[0, 1], [1, 0]], "1d array"),
    ],
)
def test_bad_input(options, y, message):
    with pytest.raises(ValueError, match=message):
        LinearSVR(**options).fit([[0], [1]], y)


@both_losses
@pytest.mark.parametrize(("rows", "row"), [(20, 0), (9000, 0), (9000, 1)])
def test_a_missing_value_is_named(loss, rows, row):
    X, y = line(rows)
    X[row, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in column 2"):
        LinearSVR(loss=loss).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@with_checks([LinearSVR(loss=loss, tol=1e-20) for loss in LOSSES])
def test_estimator_checks(estimator, check):
    check(estimator)


@with_checks([LinearSVR()], without="sample_weight_equivalence")
def test_estimator_checks_at_defaults_without_a_warning(estimator, check):
    check(estimator)
