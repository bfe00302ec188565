"""Training on Dask collections, on a cluster of worker processes and on the local scheduler."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sparse import COO

from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, SoftmaxRegression
from fastlin._native.threads import thread_count
from fastlin.data.dask.examples import SpreadPasses
from fastlin.data.dask.pairing import map_labelled
from tests.oracles import base, scattered

X, Y = base(3000, 6, 3)
X, Y = X[np.argsort(Y)] * [1, 10, 100, 0.1, 1, 1] + 5, np.sort(Y)
WEIGHTS = np.arange(3000) % 3 * (np.arange(3000) >= 100)
UNEVEN = (100, 0, 1500, 7, 1393)


def cut(array, chunks):
    return da.from_array(array, chunks=chunks)


def unknown_lengths(array):
    return cut(array, (700, -1)[: array.ndim])[cut(np.ones(len(array), bool), 700)]


def table():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(list("xyz"))[Y])
    return dd.from_pandas(frame, npartitions=5)


CUTS = {
    "uneven and empty": lambda: (cut(X, (UNEVEN, -1)), cut(Y, (UNEVEN,))),
    "differently, and by columns": lambda: (cut(X, (1000, 4)), cut(Y, 777)),
    "unknown lengths": lambda: (unknown_lengths(X), unknown_lengths(Y)),
    "persisted": lambda: (cut(X, (1000, -1)).persist(), cut(Y, 700).persist()),
    "persisted table": lambda: (table()[list("abcdef")].persist(), table().persist()["label"]),
    "many blocks": lambda: (cut(X, (150, -1)), Y),
    "sparse": lambda: (cut(X, (1000, -1)).map_blocks(sparse.csr_matrix), cut(Y, 1000)),
    "pydata sparse": lambda: (cut(X, (1000, 4)).map_blocks(COO), cut(Y, 1000).map_blocks(COO)),
    "table": lambda: (table()[list("abcdef")], table()["label"]),
}


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("how", CUTS)
def test_any_cut_gives_the_optimum(how):
    expected = LogisticRegression(tol=1e-12).fit(X, Y)
    rows, labels = CUTS[how]()
    model = LogisticRegression().fit(rows, labels)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    lazy = model.predict_proba(rows), model.predict(rows)
    assert all(isinstance(result, da.Array) for result in lazy)
    assert_allclose(lazy[0].compute(), expected.predict_proba(X), atol=3e-3)
    assert_array_equal(lazy[1].compute(), model.classes_[lazy[0].compute().argmax(axis=1)])


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("estimator", [LogisticRegression(), SoftmaxRegression(), LinearSVC()])
@pytest.mark.parametrize("class_weight", ["balanced", {1: 0}])
def test_weights(estimator, class_weight):
    estimator = clone(estimator).set_params(class_weight=class_weight)
    expected = clone(estimator).fit(X, Y, WEIGHTS).objective_
    estimator.fit(cut(X, (UNEVEN, -1)), cut(Y, 500), cut(WEIGHTS, 900))
    assert estimator.objective_ == pytest.approx(expected, rel=1e-6)


@pytest.mark.usefixtures("scheduler")
def test_wide_sparse_blocks():
    wide, y = scattered(300, 5000, 0.01), Y[::10]
    blocks = da.from_array(sparse.csr_matrix(wide), chunks=(100, -1), asarray=False)
    expected = LogisticRegression().fit(wide, y).objective_
    assert LogisticRegression().fit(blocks, y).objective_ == pytest.approx(expected, rel=1e-6)


@pytest.mark.usefixtures("scheduler")
def test_bad_data_in_a_far_block():
    spoiled = X.copy()
    spoiled[2999, 4] = np.nan
    with pytest.raises(ValueError, match="NaN in column 4"):
        LogisticRegression().fit(cut(spoiled, (1000, -1)), cut(Y, 1000))
    with pytest.raises(ValueError, match="inconsistent"):
        LogisticRegression().fit(cut(X, (1000, -1)), cut(Y[1:], 1000))


@pytest.mark.usefixtures("scheduler")
def test_tasks_use_one_thread():
    blocks, _ = map_labelled(lambda *_: thread_count(), cut(X, (1500, -1)), Y, None)
    assert blocks.compute() == [1, 1]


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LogisticRegression(solver="gd"), "gd"),
        (LinearSVC(loss="hinge"), "hinge"),
        (LogisticRegressionCV(), "Dask"),
        (SVC(), "Dask"),
        (SVC(kernel=np.inner), "Dask"),
    ],
)
def test_the_rest_is_refused_by_name(estimator, name):
    with pytest.raises(ValueError, match=name):
        estimator.fit(cut(X, (1000, -1)), cut(Y, 1000))


def test_killing_a_worker_changes_nothing(cluster_to_break, monkeypatch):
    cluster = cluster_to_break
    rows, labels = cut(X, (500, -1)), cut(Y, 500)
    evaluate, victims = SpreadPasses.__call__, [None, None, min(cluster.run(os.getpid).values())]

    def evaluate_after_a_kill(*arguments):
        if victims and (victim := victims.pop(0)):
            os.kill(victim, signal.SIGKILL)
        return evaluate(*arguments)

    with dask.config.set(scheduler=cluster):
        expected = LogisticRegression().fit(rows, labels).coef_
        monkeypatch.setattr(SpreadPasses, "__call__", evaluate_after_a_kill)
        assert_array_equal(LogisticRegression().fit(rows, labels).coef_, expected)
    assert not victims
