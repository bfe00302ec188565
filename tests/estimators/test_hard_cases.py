"""Inputs on which established libraries go wrong: answers, predictions and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, SoftmaxRegression
from tests.oracles import Linear, base

SMOOTH = [
    (LogisticRegression(), "logistic", 0),
    (SoftmaxRegression(), "softmax", 0),
    (LinearSVC(), "squared_hinge", 0),
    (LogisticRegression(l1_ratio=1), "logistic", 1),
    (LinearSVC("l1"), "squared_hinge", 1),
]
TIGHT = [
    LogisticRegression(tol=1e-16),
    LogisticRegression(l1_ratio=0.5, tol=1e-16),
    SoftmaxRegression(tol=1e-16),
    LinearSVC(tol=1e-16),
    LinearSVC(loss="hinge", tol=1e-12),
    SVC(tol=1e-9),
    SVC(kernel="linear", tol=1e-9),
]


def hard_data(name):
    X, y = base(500, 20) if name == "scales" else base(30, 80) if name == "wide" else base()
    columns = {
        "scales": X * np.logspace(-2, 4, X.shape[1]),
        "Unix time": np.column_stack([X, 1.7e9 + np.random.default_rng(0).uniform(0, 1e7, len(X))]),
        "degenerate": np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], 0 * y, 0 * y + 7.3]),
        "zero rows": X * (np.arange(len(X)) % 3 > 0)[:, None],
        "shifted": X + 1e8,
        "tiny": X * 1e-30,
        "huge": X * 1e30,
        "wide": X,
    }
    return columns[name], y


NAMES = ["scales", "Unix time", "degenerate", "zero rows", "shifted", "tiny", "huge", "wide"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("estimator", "loss", "l1_ratio"), SMOOTH)
def test_the_optimum_is_reached_without_a_warning(name, estimator, loss, l1_ratio):
    X, y = hard_data(name)
    model = clone(estimator).fit(X, y)
    assert Linear(X, y, loss, l1_ratio=l1_ratio).error(model) <= 1e-6


@pytest.mark.parametrize("name", NAMES[:-2])
def test_the_hinge_is_no_worse_than_the_squared_hinges_model(name):
    X, y = hard_data(name)
    problem = Linear(X, y, "hinge")
    model = LinearSVC(loss="hinge").fit(X, y)
    assert model.objective_ == pytest.approx(problem.objective(model), rel=1e-6)
    assert model.objective_ <= problem.objective(LinearSVC().fit(X, y)) * (1 + 1e-4)


@pytest.mark.parametrize("kind", [LogisticRegression, SoftmaxRegression])
def test_degenerate_columns_without_a_penalty(kind):
    X, y = hard_data("degenerate")
    model, plain = kind(C=np.inf).fit(X, y), kind(C=np.inf).fit(X[:, :4], y)
    assert np.abs(model.coef_).max() < 100
    assert model.objective_ == pytest.approx(plain.objective_, rel=1e-6)


@pytest.mark.parametrize("estimator", TIGHT)
def test_a_huge_value_is_refused_by_column(estimator):
    with pytest.raises(ValueError, match="column 1"):
        clone(estimator).fit([[0, 0], [1, 1e100]], [0, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_data_has_no_unpenalised_optimum(classes):
    X, y = base(classes=classes, noise=0)
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        model = LogisticRegression(C=np.inf).fit(X[classes:], y[classes:])
    assert model.score(X[classes:], y[classes:]) == 1


@pytest.mark.parametrize("solver", ["auto", "saga"])
def test_the_intercept_is_not_penalised(solver):
    model = LogisticRegression(C=1e-5, solver=solver).fit(base()[0], np.arange(200) >= 20)
    assert model.intercept_[0] == pytest.approx(np.log(9), abs=1e-3)


def test_float32_data_can_meet_a_tight_tol():
    X, y = base(30000)
    X = X.astype(np.float32)
    assert Linear(X, y, "logistic").error(LogisticRegression(tol=1e-12).fit(X, y)) <= 1e-12


def test_gradient_descent_names_a_safe_rate():
    X, y = base()
    with pytest.warns(ConvergenceWarning, match="A safe rate is"):
        LogisticRegression(solver="gd", learning_rate=100).fit(X, y)
    with pytest.raises(ValueError, match="overflowed"):
        LogisticRegression(solver="gd", learning_rate=1e6).fit(X, y)
    assert Linear(X, y, "logistic").error(LogisticRegression(solver="gd").fit(X, y)) <= 1e-6


def test_assigned_coefficients_are_used():
    X, y = base()
    model = LogisticRegression(warm_start=True, max_iter=0)
    model.coef_, model.intercept_, model.classes_ = np.ones((1, 4)), np.array([2.0]), np.arange(2)
    assert_allclose(model.decision_function(X), X.sum(axis=1) + 2)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert_allclose(model.decision_function(X), X.sum(axis=1) + 2)
    assert np.shares_memory(model.model_.coef, model.coef_)


@pytest.mark.parametrize("estimator", TIGHT[:5])
def test_a_warm_start_at_the_optimum_stays_there(estimator):
    X, y = base(classes=3)
    model = clone(estimator).set_params(warm_start=True, tol=1e-8).fit(X, y)
    cold, objective = np.max(model.n_iter_), model.objective_
    assert np.max(model.fit(X, y).n_iter_) <= cold
    assert model.objective_ == pytest.approx(objective, rel=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_rows_have_finite_log_probabilities(classes, dtype):
    X, y = base(classes=classes)
    log_p = LogisticRegression().fit(X, y).predict_log_proba((1e4 * X).astype(dtype))
    assert np.isfinite(log_p).all()
    assert log_p.min() < -1000


@pytest.mark.parametrize("estimator", TIGHT)
@pytest.mark.parametrize("classes", [2, 3])
def test_weights_are_copies_of_rows(estimator, classes):
    X, y = base(classes=classes)
    counts = np.arange(200) % 4 * (np.arange(200) >= 50)
    estimator = clone(estimator).set_params(class_weight="balanced")
    weighted = clone(estimator).fit(X, y, sample_weight=counts)
    repeated = estimator.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    "estimator", [*TIGHT, SVC(probability=True), LogisticRegressionCV(Cs=[1.0], tol=1e-12)]
)
@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_of_zero_weight_is_left_out(estimator, classes, by_class):
    X, y = base(classes=classes)
    without = clone(estimator).fit(X[y != 1], y[y != 1])
    model = clone(estimator).set_params(class_weight={1: 0} if by_class else None)
    model.fit(X, y, sample_weight=None if by_class else y != 1)
    scores = model.decision_function(X)
    assert scores.shape == (200, classes)
    assert np.isfinite(scores).all()
    assert_array_equal(model.classes_, np.arange(classes))
    second, best = np.sort(scores)[:, -2:].T
    decided = best - second > 1e-9  # two hinges with no weights tie exactly, but for rounding
    assert decided.mean() > 0.5
    assert_array_equal(model.predict(X)[decided], without.predict(X)[decided])


@pytest.mark.parametrize("estimator", TIGHT)
@pytest.mark.parametrize(
    "spell",
    [
        lambda y: np.array(["no", "yes"])[y],
        lambda y: y.astype(bool),
        lambda y: pd.Series(["no", "yes"])[y],
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["no", "yes"])),
        lambda y: (3.0 * y - 1).tolist(),
    ],
)
def test_labels_and_tables(estimator, spell):
    X, y = base()
    table = pd.DataFrame(X, columns=list("abcd")).astype({"a": "Float64"})
    model = clone(estimator).fit(table, spell(y))
    expected = clone(estimator).fit(X, y).predict(X)
    assert model.predict(table).tolist() == list(spell(expected))
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[list("dcba")])
