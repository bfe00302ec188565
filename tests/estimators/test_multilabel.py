"""A matrix of zeros and ones as y."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier

import fastlin
from fastlin import LinearSVC, LogisticRegression, SoftmaxRegression
from fastlin.models import multilabel as models
from fastlin.training import multilabel as training
from tests.oracles import Linear, scattered

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6))
Y = (X @ rng.normal(size=(6, 7)) + 2 * rng.normal(size=(300, 7)) > np.arange(7) / 2).astype(int)
WEIGHTS = np.arange(300) % 3


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(training, "GROUP_BYTES", 1200)
    monkeypatch.setattr(models, "HELD_SCORES", 600)


@pytest.mark.usefixtures("small_groups")
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (LogisticRegression(), "logistic"),
        (LogisticRegression(l1_ratio=1), "logistic"),
        (LinearSVC(), "squared_hinge"),
        (LinearSVC(loss="hinge"), "hinge"),
    ],
)
def test_each_label_is_proved(model, loss, wide):
    rows, labels = X, Y[:, :4]
    if wide:
        rows = sparse.hstack([scattered(300, 40, 0.1), sparse.csr_array((300, 3000))], "csr")
        labels = sparse.csr_array(labels)
    model, total = clone(model).fit(rows, labels, WEIGHTS), 0
    for coef, intercept, y in zip(model.coef_, model.intercept_, Y.T[:4], strict=True):
        oracle = Linear(rows, y, loss, weights=WEIGHTS, l1_ratio=getattr(model, "l1_ratio", 0))
        value = oracle.value(np.append(coef, intercept + coef @ oracle.centre)[None])
        assert -1e-8 <= 1 - oracle.optimum / value <= model.gap_ + 1e-12
        total += value
    assert model.converged_
    assert model.objective_ == pytest.approx(total) == model.history_["objective"][-1]


@pytest.mark.usefixtures("adaptive")
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "hinge"])
def test_labels_that_share_each_reading_of_x(loss, store):
    rows, labels = store(X / 3 * (np.abs(X) > 0.3)), np.hstack([Y, 1 - Y, Y[::-1]])[:, :19]
    model = LogisticRegression() if loss == "logistic" else LinearSVC(loss=loss)
    model.fit(rows, labels, WEIGHTS)
    for coef, intercept, y in zip(model.coef_, model.intercept_, labels.T, strict=True):
        oracle = Linear(rows, y, loss, weights=WEIGHTS)
        value = oracle.value(np.append(coef, intercept + coef @ oracle.centre)[None])
        assert -1e-8 <= 1 - oracle.optimum / value <= model.gap_ + 1e-12


@pytest.mark.usefixtures("small_groups")
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("labels", [2, 7])
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(class_weight="balanced"), LinearSVC(fit_intercept=False, tol=1e-14)],
)
def test_it_is_one_against_the_rest(model, store, labels):
    y = store(Y[:, :labels])
    ours, theirs = clone(model).fit(X, y), OneVsRestClassifier(model).fit(X, y)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert sparse.issparse(ours.predict(X)) == sparse.issparse(y)
    assert (ours.predict(X) != theirs.predict(X)).sum() == 0
    assert ours.score(X, y) == theirs.score(X, y)
    if hasattr(model, "predict_proba"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
        assert_allclose(np.exp(ours.predict_log_proba(X)), theirs.predict_proba(X))


@pytest.mark.parametrize("labels", [2, 3])
def test_constant_labels_are_predicted_so(labels):
    y = np.column_stack([WEIGHTS == 0, WEIGHTS > 0, Y[:, 0]])[:, :labels]
    model = LogisticRegression(fit_intercept=False, warm_start=True).fit(X, y, WEIGHTS)
    assert (model.predict(1e6 * X)[:, :2] == [0, 1]).all()
    assert_allclose(model.predict_proba(X)[:, :2], [[0, 1]] * 300, atol=1e-300)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.set_params(fit_intercept=True).fit(X, Y[:, :labels]).converged_


def test_offsets_and_penalty_weights_reach_every_label():
    offsets, model = X[:, :3] * 2, LogisticRegression(penalty_weights=np.arange(6) * 9)
    whole = clone(model).fit(X, Y[:, :3], offset=offsets)
    last = model.fit(X, Y[:, 2], offset=offsets[:, 2])
    expected = last.predict_proba(X, offsets[:, 2])[:, 1]
    assert_allclose(whole.predict_proba(X, offsets)[:, 2], expected)
    assert_array_equal(whole.predict(X, offsets)[:, 2], last.predict(X, offsets[:, 2]))
    with pytest.raises(ValueError, match="fitted with an offset"):
        whole.predict(X)


def test_budgets_and_a_warm_start():
    with pytest.warns(ConvergenceWarning, match="Label 0 and 6 more: .* max_iter"):
        assert not LogisticRegression(max_iter=1).fit(X, Y).converged_
    model = LogisticRegression(warm_start=True).fit(X, Y)
    best = model.objective_
    assert model.set_params(max_iter=0, tol=1).fit(X, Y).objective_ == pytest.approx(best)


def test_a_later_fit_on_classes_is_ordinary():
    model = LinearSVC().fit(X, sparse.csr_array(Y))
    assert model.fit(X, Y[:, 0]).predict(X).shape == (300,)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_save_and_load(model, store, tmp_path):
    model = clone(model).fit(X, store(Y[:, :2]))
    model.save(tmp_path / "model.npz")
    loaded = fastlin.load(tmp_path / "model.npz")
    assert type(loaded.predict(X)) is type(model.predict(X))
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert repr(loaded).endswith("; 2 labels, 6 features>")


def test_dask_rows_are_predicted_but_not_fitted():
    model, rows = LogisticRegression().fit(X, Y), da.from_array(X, (100, -1))
    assert_array_equal(model.predict(rows).compute(), model.predict(X))
    assert model.score(rows, Y) == model.score(X, Y)
    with pytest.raises(ValueError, match="multilabel y is not supported on Dask"):
        model.fit(rows, Y)


def test_memory_does_not_grow_with_the_labels(monkeypatch):
    monkeypatch.setattr(training, "GROUP_BYTES", 2**17)
    monkeypatch.setattr(models, "HELD_SCORES", 2**15)
    rows, y = np.tile(X, (20, 1)), sparse.lil_array((6000, 1000))
    y[:20, :2] = 1
    y, model = y.tocsr(), LinearSVC()
    model.fit(rows, y[:, :2])  # so that no import is counted
    tracemalloc.start()
    model.fit(rows, y).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 1000 / 2


@pytest.mark.parametrize(
    ("model", "rows", "y", "message"),
    [
        (LinearSVC(), X, 2 * Y, "zeros and ones, but .* the value 2"),
        (LinearSVC(), X, sparse.csr_array(Y / 2), "the value 0.5"),
        (LinearSVC(), X, np.where(Y, "yes", "no"), "zeros and ones"),
        (LinearSVC(), X, Y[1:], "y has 299"),
        (LinearSVC(), X * np.nan, 0 * Y, "NaN"),
        (LogisticRegression(solver="gd"), X, Y, "cannot fit a multilabel"),
        (SoftmaxRegression(), X, Y, "1d array"),
    ],
)
def test_bad_input(model, rows, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, y)


def test_what_is_for_one_target_is_refused():
    model = LogisticRegression().fit(X, Y)
    for call in model.to_sklearn, lambda: model.coef_table(X, Y):
        with pytest.raises(ValueError, match="multilabel"):
            call()
