"""Without a penalty, a fit proves that a finite optimum exists or names the columns in its way."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearSVC, LogisticRegression
from tests.oracles import Linear, base
from tests.raw_tables import one_hot


def fit_separable(X, y, columns, **settings):
    with pytest.warns(ConvergenceWarning, match=f"separable.* {columns} would grow"):
        model = LogisticRegression(C=np.inf, **settings).fit(X, y)
    assert not model.converged_
    assert model.gap_ > model.tol
    return model


@pytest.mark.parametrize("rows", [300, 60_000])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-12])
def test_a_level_with_one_outcome(rows, store, classes, tol):
    X, y = base(rows, classes=classes, noise=2)
    level = np.isin(np.arange(rows), np.flatnonzero(y == 1)[3:9])
    model = fit_separable(store(np.column_stack([X, level])), y, "column 4", tol=tol)
    rest = LogisticRegression(C=np.inf).fit(X[~level], y[~level])
    np.testing.assert_allclose(model.coef_[:, :4], rest.coef_, atol=max(0.02, 3 * tol**0.5))
    assert np.abs(model.coef_).max() < 40


def test_a_rare_event_does_not_fling_the_level_out_of_sight():
    X = base(50_000)[0]
    y = (X[:, 0] + np.random.default_rng(1).logistic(size=50_000) > 7).astype(int)
    level = np.isin(np.arange(len(y)), np.flatnonzero(y)[:3])
    assert abs(fit_separable(np.column_stack([X, level]), y, "column 4").coef_[0, 4]) < 40


def test_columns_are_named_as_the_table_names_them():
    X, y = base(1000, noise=2)
    table = pd.DataFrame(X, columns=list("abcd"))
    table["vip"] = (y == 1) & (X[:, 0] > 1.5)
    fit_separable(table, y, "column 'vip'")


def test_the_level_that_has_no_column_of_its_own():
    X, y = base(2000, noise=2)
    codes = np.where((y == 0) & (np.arange(2000) % 50 == 0), 0, 1 + np.arange(2000) % 3)
    levels = one_hot(codes, 4).toarray()[:, 1:]
    fit_separable(np.column_stack([X, levels]), y, r"columns [456], [456], [456]")


def test_one_class_that_is_perfectly_predicted():
    X, y = base(2000, noise=2)
    y[X[:, 3] > 1] = 2
    model = fit_separable(X, y, "columns? 3.*")
    clear = np.abs(X[:, 3] - 1) > 0.02
    assert ((model.predict(X) == 2) == (y == 2))[clear].all()


@pytest.mark.parametrize("far", [1e3, 1e9])
@pytest.mark.parametrize("classes", [2, 3])
def test_an_outlier_on_its_own_side_is_no_separation(far, classes):
    X, y = base(2000, classes=classes, noise=2)
    X[5, 0], y[5] = far, LogisticRegression().fit(X, y).predict([[far, 0, 0, 0]])[0]
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert Linear(X, y, "logistic", np.inf).error(model) <= model.gap_ + 1e-9 <= 1.001e-6


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_full_set_of_levels_beside_the_intercept_is_no_separation(store):
    X, y = base(5000, noise=3)
    X = store(np.column_stack([X, one_hot(np.sort(np.arange(5000) % 20), 20).toarray(), y * 0 + 3]))
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert Linear(X, y, "logistic", np.inf).error(model) <= model.gap_ + 1e-9 <= 1.001e-6


def test_collinear_columns_are_not_blamed():
    rows = 30_000
    X, y = base(rows, noise=2)
    codes = np.where(np.arange(rows) == y.argmax(), 5, (X[:, 0] > 0) + 2 * (np.arange(rows) % 2))
    codes[codes == 3] += np.arange(rows)[codes == 3] % 3 == 0
    fit_separable(np.column_stack([X, one_hot(codes, 6).toarray()]), y, "column 9")


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("others", [0, 1])
def test_a_hinge_that_free_weights_separate_has_the_optimum_zero(rows, loss, others):
    X = base(rows)[0] + 5
    y = X[:, 0] > 5
    model = LinearSVC(loss=loss, penalty_weights=[0, others, others, others]).fit(X, y)
    assert model.objective_ == model.gap_ == 0
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1
    assert not (others * model.coef_[0, 1:]).any()
