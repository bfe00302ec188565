"""Offsets, penalties and coefficient tables on Dask collections."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from fastlin import LinearSVC, LogisticRegression
from tests.estimators.test_controls import METHODS
from tests.oracles import Linear, base, scattered

X, Y = base(3000, 3, 3, noise=3)
OFFSETS = np.random.default_rng(1).normal(1, 2, (3000, 3))
FEATURES = list("abc")


def shuffled_table():
    frame = pd.DataFrame(X, columns=FEATURES).assign(y=Y == 1, offset=OFFSETS[:, 0])
    return dd.from_pandas(frame, npartitions=3).sort_values("a")


@pytest.mark.usefixtures("scheduler")
def test_arrays_that_are_cut_differently():
    rows, offsets = da.from_array(X, (1000, -1)), da.from_array(OFFSETS, (700, 2))
    model = LogisticRegression(C=0.01, penalty_weights=[0, 1, 9]).fit(rows, Y, offset=offsets)
    oracle = Linear(X, Y, "logistic", 0.01, offsets=OFFSETS, strengths=np.array([0, 1, 9]))
    assert -1e-8 <= oracle.error(model) <= model.gap_ <= 1e-6
    for lazy, plain in (offsets, OFFSETS), (0, 0):
        for method in (getattr(model, name) for name in METHODS):
            assert_allclose(method(rows, lazy).compute(), method(X, plain))
        assert model.score(rows, Y, offset=lazy) == model.score(X, Y, offset=plain)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(rows)


def test_an_offset_stays_with_its_row_through_a_sort():
    table = shuffled_table()
    model = LogisticRegression(C=0.01, penalty_weights={"b": 0})
    model.fit(table[FEATURES], table.y, offset=table.offset)
    oracle = Linear(X, 1 * (Y == 1), "logistic", 0.01, offsets=OFFSETS[:, :1], strengths=[1, 0, 1])
    assert -1e-8 <= oracle.error(model) <= model.gap_ <= 1e-6
    scores = X @ model.coef_[0] + model.intercept_ + OFFSETS[:, 0]
    lazy = model.decision_function(table[FEATURES], table.offset)
    assert_allclose(lazy.compute(), scores[X[:, 0].argsort()])
    with pytest.raises(ValueError, match="rows of X and offset cannot be known"):
        model.fit(table[FEATURES], table.y, offset=OFFSETS[:, 0])


@pytest.mark.usefixtures("scheduler")
def test_the_coefficient_table_is_that_of_memory():
    rows, weights = X * [1, 100, 1] + [0, 0, 1e4], np.arange(3000) % 3
    model = LogisticRegression(C=np.inf).fit(rows, Y, weights, OFFSETS)
    spread = model.coef_table(da.from_array(rows, (1000, -1)), Y, weights, OFFSETS, robust=True)
    assert_allclose(spread, model.coef_table(rows, Y, weights, OFFSETS, robust=True), rtol=1e-6)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LogisticRegression(C=0.01, l1_ratio=1), Y == 1),
        (LogisticRegression(C=0.01, l1_ratio=0.5), Y),
        (LinearSVC(C=0.003, penalty="l1"), Y),
    ],
)
def test_l1_reaches_the_optimum_of_memory(model, y, store):
    rows = np.column_stack([X, scattered(3000, 20, 0.1).toarray()])
    spread = clone(model).fit(da.from_array(rows, (1000, -1)).map_blocks(store), y)
    whole = clone(model).set_params(tol=1e-12).fit(rows, y)
    assert -1e-11 <= 1 - whole.objective_ / spread.objective_ <= spread.gap_ <= 1e-6
    assert ((spread.coef_ == 0) == (whole.coef_ == 0)).all()
    assert 0 < np.count_nonzero(spread.coef_) < spread.coef_.size / 2
