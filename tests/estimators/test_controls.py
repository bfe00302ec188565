"""Offsets, penalty weights and bounds."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.model_selection import cross_val_score

import fastlin
from fastlin import LinearSVC, LogisticRegression, SoftmaxRegression
from fastlin.models.archive import VERSION_KEY
from tests.oracles import Linear, base

X, Y = base(400, 5, noise=3)
X3, Y3 = base(400, 5, 3, noise=3)
OFFSETS = np.random.default_rng(1).normal(-2, 1.5, (400, 3))
OFFSET = OFFSETS[:, 0]
STRENGTHS = np.array([0, 1, 40, 0.2, 3])
WEIGHTS = np.arange(400) % 3
METHODS = "decision_function", "predict", "predict_proba", "predict_log_proba"


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_model_is_glums(store, l1_ratio):
    glum = pytest.importorskip("glum")
    ours = LogisticRegression(C=0.1, l1_ratio=l1_ratio, penalty_weights=STRENGTHS, tol=1e-13)
    ours.fit(store(X), Y, WEIGHTS, OFFSET)
    theirs = glum.GeneralizedLinearRegressor(
        family="binomial", alpha=10 / WEIGHTS.sum(), l1_ratio=l1_ratio, P1=STRENGTHS, P2=STRENGTHS,
        gradient_tol=1e-10,
    ).fit(X, Y, sample_weight=WEIGHTS, offset=OFFSET)  # fmt: skip
    assert_allclose(ours.coef_[0], theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(X, OFFSET)[:, 1], theirs.predict(X, offset=OFFSET), 1e-5)


@pytest.mark.parametrize("level", [0, 30, -500])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_fits_with_an_offset_are_proved(level, classes, l1_ratio):
    data, offsets = ((X, Y), OFFSETS[:, :1]) if classes == 2 else ((X3, Y3), OFFSETS)
    levels = level * np.eye(offsets.shape[1])[0]
    model = LogisticRegression(l1_ratio=l1_ratio).fit(*data, offset=offsets + levels)
    model.intercept_ += levels
    oracle = Linear(*data, "logistic", l1_ratio=l1_ratio, offsets=offsets)
    assert model.objective_ == pytest.approx(oracle.objective(model), rel=1e-9)
    assert -1e-8 <= oracle.error(model) <= model.gap_ + 1e-12


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "hinge"])
@pytest.mark.parametrize("strengths", [STRENGTHS, STRENGTHS + 0.5])
def test_fits_with_penalty_weights_are_proved(loss, strengths):
    model = LogisticRegression() if loss == "logistic" else LinearSVC(loss=loss)
    model.set_params(C=0.05, penalty_weights=strengths).fit(X3, Y3)
    assert -1e-8 <= Linear(X3, Y3, loss, 0.05, strengths=strengths).error(model) <= model.gap_


@pytest.mark.parametrize(
    ("model", "data", "offset"),
    [
        (LogisticRegression(), (X, Y), OFFSET),
        (SoftmaxRegression(), (X, Y), OFFSET),
        (LogisticRegression(), (X3, Y3), OFFSETS),
    ],
)
def test_the_offset_is_added_to_the_scores(model, data, offset):
    rows, y = data
    model.fit(rows, y, offset=offset)
    scores = model.decision_function(rows, offset=0) + offset
    assert_allclose(model.decision_function(rows, offset), scores, atol=1e-13)
    scores = scores if scores.ndim == 2 else np.column_stack([0 * scores, scores])
    assert_allclose(model.predict_proba(rows, offset), special.softmax(scores, axis=1))
    assert_allclose(model.predict_log_proba(rows, offset), special.log_softmax(scores, axis=1))
    assert_array_equal(model.predict(rows, offset), scores.argmax(axis=1))
    right = np.average(scores.argmax(axis=1) == y, weights=WEIGHTS)
    assert model.score(rows, y, WEIGHTS, offset) == pytest.approx(right)


@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_two_softmax_lines_share_the_offset(solver):
    softmax = SoftmaxRegression(solver=solver, tol=1e-10).fit(X, Y, offset=OFFSET)
    logistic = LogisticRegression(C=2, tol=1e-10).fit(X, Y, offset=OFFSET)
    assert_allclose(softmax.predict_proba(X, OFFSET), logistic.predict_proba(X, OFFSET), atol=1e-4)


def test_the_offset_of_a_class_without_weight_is_left_out():
    kept = Y3 != 1
    whole = LogisticRegression(C=np.inf, tol=1e-12).fit(X3, Y3, kept, OFFSETS)
    contrast = OFFSETS[:, 2] - OFFSETS[:, 0]
    pair = LogisticRegression(C=np.inf, tol=1e-12).fit(X3[kept], Y3[kept], offset=contrast[kept])
    assert_allclose(
        whole.predict_proba(X3, OFFSETS)[:, ::2], pair.predict_proba(X3, contrast), 1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_model_fitted_with_an_offset_needs_one(method, tmp_path):
    fitted = LogisticRegression().fit(X, Y, offset=OFFSET)
    fitted.save(tmp_path / "model.npz")
    for model in fitted, pickle.loads(pickle.dumps(fitted)), fastlin.load(tmp_path / "model.npz"):
        with pytest.raises(ValueError, match="fitted with an offset"):
            getattr(model, method)(X)
        assert_array_equal(getattr(model, method)(X, OFFSET), getattr(fitted, method)(X, OFFSET))
    with np.load(tmp_path / "model.npz") as arrays:  # an older reader would ignore the need
        assert arrays[VERSION_KEY] == 2
    with pytest.raises(ValueError, match="fitted with an offset"):
        fitted.to_sklearn()
    assert len(getattr(fitted.fit(X, Y), method)(X)) == len(X)


def test_scikit_learn_routes_the_offset():
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(offset=True).set_score_request(offset=True)
        first, rest = np.arange(300), np.arange(300, 400)
        [score] = cross_val_score(model, X, Y, cv=[(first, rest)], params={"offset": OFFSET})
    model.fit(X[first], Y[first], offset=OFFSET[first])
    assert score == model.score(X[rest], Y[rest], offset=OFFSET[rest])


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_penalty_weights_by_name(kind):
    table = pd.DataFrame(X, columns=list("abcde"))
    named = LogisticRegression(penalty_weights=kind({"d": 50, "a": 0})).fit(table, Y)
    listed = LogisticRegression(penalty_weights=[0, 1, 1, 50, 1]).fit(table, Y)
    assert_array_equal(named.coef_, listed.coef_)
    with pytest.raises(ValueError, match=r"names \['a'\], which are not columns"):
        named.fit(table.drop(columns="a"), Y)


@pytest.mark.parametrize(
    ("penalty_weights", "offset", "message"),
    [
        ([1, 1], None, "X has 5 features"),
        ([1, 1, 1, 1, -1], None, "numbers from 0"),
        ([1, 1, 1, 1, np.nan], None, "numbers from 0"),
        ({"a": 0}, None, "X has no names"),
        (None, OFFSET, r"shape of decision_function\(X\), \(400, 3\)"),
        (None, OFFSETS[1:], r"not \(399, 3\)"),
        (None, OFFSETS * np.inf, "offset contains NaN, infinity"),
    ],
)
def test_bad_input(penalty_weights, offset, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(penalty_weights=penalty_weights).fit(X3, Y3, offset=offset)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.filterwarnings("ignore:lower_bounds above starting value")
def test_the_bounded_model_is_glums(store, l1_ratio):
    glum = pytest.importorskip("glum")
    lower, upper = np.array([0, 0, -0.1, -np.inf, 0.3]), np.array([np.inf, 0, 0.1, 0, 1])
    ours = LogisticRegression(C=0.1, l1_ratio=l1_ratio, bounds=(lower, upper), tol=1e-13)
    theirs = glum.GeneralizedLinearRegressor(
        family="binomial", alpha=10 / len(Y), l1_ratio=l1_ratio, lower_bounds=lower,
        upper_bounds=upper, gradient_tol=1e-10,
    ).fit(X, Y, offset=OFFSET)  # fmt: skip
    assert_allclose(ours.fit(store(X), Y, offset=OFFSET).coef_[0], theirs.coef_, atol=1e-6)


@pytest.mark.parametrize(("kind", "y"), [(SoftmaxRegression, Y), (LogisticRegression, Y3)])
def test_bounds_hold_for_every_class(kind, y):
    model = kind(bounds=(0, 0.4)).fit(X, y)
    bounds = np.array([[0] * 5 + [-np.inf], [0.4] * 5 + [np.inf]])
    assert model.coef_.min() == 0 < model.coef_.max() <= 0.4
    assert -1e-8 <= Linear(X, y, "softmax", bounds=bounds).error(model) <= model.gap_ + 1e-12


def test_bounds_by_name_and_in_the_table():
    table = pd.DataFrame(X, columns=list("abcde"))
    plain = LogisticRegression().fit(table, Y)
    wrong_side = ({"b": 0}, None) if plain.coef_[0, 1] < 0 else (None, {"b": 0})
    held = LogisticRegression(bounds=wrong_side).fit(table, Y)
    assert np.flatnonzero(held.coef_ == 0).tolist() == [1]
    with pytest.raises(ValueError, match=r"active bounds.*\['b'\]"):
        held.coef_table(table, Y)
    idle = LogisticRegression(bounds=(-9, 9)).fit(table, Y)
    assert_allclose(idle.coef_table(table, Y), plain.coef_table(table, Y), 1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": 0}, "a pair"),
        ({"bounds": (1, 0)}, "feature 0 no value"),
        ({"bounds": ([0, 0, np.nan, 0, 0], 1)}, "feature 2 no value"),
        ({"bounds": ([0, 0], 1)}, r"shape \(2,\)"),
        ({"bounds": ({"a": 0}, 1)}, "no names"),
        ({"bounds": (0, 1), "solver": "gd"}, "cannot keep to bounds"),
    ],
)
def test_bad_bounds(settings, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**settings).fit(X, Y)
