"""Fits among a cluster's threads, processors and memory."""

import sys

import dask
import dask.array as da
import pytest
from numpy.testing import assert_allclose

from fastlin import LinearSVC, LogisticRegression
from fastlin._native.machine import memory_limit
from fastlin.data.dask.cluster import cluster_memory
from fastlin.training import fit
from tests.oracles import base

X, Y = base(600, 10, 3)
EXPECTED = LogisticRegression().fit(X, Y).objective_


def blocks():
    return da.from_array(X, chunks=(200, -1)), da.from_array(Y, chunks=200)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
def test_workers_load_only_their_own_instruction_set(cluster, kind):
    rows, labels = blocks()
    with dask.config.set(scheduler=cluster):
        model = kind(class_weight="balanced").fit(rows, labels)
        assert_allclose(model.decision_function(rows).compute(), model.decision_function(X))
        assert model.score(rows, labels) == pytest.approx(model.score(X, Y))
    loaded = cluster.run(lambda: [name for name in sys.modules if "_native.loops_" in name])
    assert {name for names in loaded.values() for name in names} == {
        "fastlin._native.loops_baseline"
    }


def test_a_long_fit_finds_the_current_client(cluster, monkeypatch):
    monkeypatch.setattr(fit, "LONG_JOB", 0)
    with cluster.as_current():
        assert LogisticRegression().fit(*blocks()).objective_ == pytest.approx(EXPECTED, rel=1e-6)


def test_long_fits_inside_tasks_that_fill_every_worker(cluster):
    def fit_long(X, y):
        from unittest.mock import patch

        with patch("fastlin.training.fit.LONG_JOB", 0):
            return LogisticRegression().fit(da.from_array(X, chunks=(200, -1)), y).objective_

    fits = [cluster.submit(fit_long, X, Y, workers=[at], pure=False) for at in cluster.nthreads()]
    assert [future.result(timeout=120) for future in fits] == pytest.approx(
        [EXPECTED] * 2, rel=1e-6
    )


def test_workers_without_a_limit_share_their_machine(cluster):
    with dask.config.set(scheduler=cluster):
        assert cluster_memory() == pytest.approx(memory_limit())
