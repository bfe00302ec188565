"""Budgets, history, progress and Ctrl-C mean the same in every solver."""

import _thread
import threading

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV
from fastlin.solvers.monitor import Monitor
from tests.oracles import base, scattered

TALL, THREE = base(1500, 6), base(900, 6, 3)
WIDE = scattered(300, 5000, 0.01), np.arange(300) % 2
SOLVERS = {
    "quasi-Newton": (LogisticRegression(), TALL),
    "gradient descent": (LogisticRegression(solver="gd", C=0.01), TALL),
    "dual descent": (LogisticRegression(C=100, tol=1e-8), WIDE),
    "Lagrangian": (LinearSVC(loss="hinge"), TALL),
    "one against the rest": (LinearSVC(loss="hinge"), THREE),
    "lasso on a Gram matrix": (LogisticRegression(l1_ratio=1), TALL),
    "lasso on columns": (LogisticRegression(l1_ratio=1, C=10), WIDE),
    "small Newton": (LogisticRegression(), THREE),
    "small proximal Newton": (LogisticRegression(l1_ratio=1), TALL),
    "small interior point": (LinearSVC(loss="hinge"), THREE),
    "small linear kernel": (SVC(kernel="linear"), TALL),
    "small cross-validation": (LogisticRegressionCV(Cs=[1, 10], cv=2), TALL),
    "SMO": (SVC(), TALL),
    "one against one": (SVC(), THREE),
    "linear kernel": (SVC(kernel="linear"), TALL),
    "cross-validation": (LogisticRegressionCV(Cs=[1, 10], cv=2), TALL),
}


@pytest.fixture(params=SOLVERS)
def job(request):
    if not request.param.startswith("small"):
        request.getfixturevalue("adaptive")
    estimator, (X, y) = SOLVERS[request.param]
    return clone(estimator), X, y


@pytest.mark.parametrize("budget", [{"max_iter": 1}, {"max_time": 0}])
def test_a_spent_budget_warns_and_leaves_a_usable_model(job, budget):
    estimator, X, y = job
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(budget))} was reached.*is about"):
        estimator.set_params(**budget).fit(X, y)
    assert not estimator.converged_
    assert np.max(estimator.n_iter_) <= 1
    assert np.isfinite(estimator.decision_function(X)).all()


def test_a_habitual_max_iter_is_ample(job):
    estimator, X, y = job
    assert estimator.set_params(max_iter=100).fit(X, y).converged_


def test_history_ends_at_the_result(job):
    estimator, X, y = job
    history = estimator.fit(X, y).history_
    assert history.dtype.names == ("iteration", "seconds", "objective", "gap")
    assert (np.diff(history["seconds"]) >= 0).all()
    assert history["objective"][-1] == pytest.approx(estimator.objective_, rel=1e-4)


def test_only_verbose_shows_progress(job, capsys):
    estimator, X, y = job
    estimator.fit(X, y)
    assert capsys.readouterr() == ("", "")
    estimator.set_params(verbose=1).fit(X, y)
    assert "gap" in capsys.readouterr().err


def test_an_interrupt_leaves_the_earlier_fit(job, monkeypatch):
    estimator, X, y = job
    before = estimator.fit(X, y).decision_function(X)
    sent, record = threading.Lock(), Monitor.record

    def interrupt_once(monitor, *entry):
        if sent.acquire(blocking=False):
            _thread.interrupt_main()
        record(monitor, *entry)

    monkeypatch.setattr(Monitor, "record", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(2 * X, y)
    assert (estimator.decision_function(X) == before).all()


def test_the_same_input_gives_the_same_bits(job):
    estimator, X, y = job
    first, second = (clone(estimator).fit(X, y).decision_function(X) for _ in range(2))
    assert (first == second).all()
