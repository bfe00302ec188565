"""Small problems are solved in one compiled batch, to the optimum that large ones would reach."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearSVC, LogisticRegression
from fastlin.solvers.linear import choose
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning
from tests.oracles import Linear, base

ESTIMATORS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=1),
    LogisticRegression(l1_ratio=0.5, fit_intercept=False),
    LinearSVC(),
    LinearSVC(penalty="l1"),
    LinearSVC(loss="hinge"),
    LinearSVC(loss="hinge", fit_intercept=False, class_weight="balanced"),
]
STORAGES = [np.asfortranarray, np.float32, sparse.csr_array]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_batch_needs_no_help_and_agrees(estimator, classes, storage, monkeypatch, request):
    X, y = base(203, 7, classes)
    X, weights = storage(X * np.logspace(-1, 2, 7) + 3), np.arange(203) % 3
    with monkeypatch.context() as patch:
        patch.delattr(choose, "solvers_for")
        small = clone(estimator).fit(X, y, weights)
    request.getfixturevalue("adaptive")
    large = clone(estimator).fit(X, y, weights)
    assert small.objective_ * (1 - small.gap_) <= large.objective_ * (1 + 1e-12)
    assert large.objective_ * (1 - large.gap_) <= small.objective_ * (1 + 1e-12)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_threads_do_not_change_the_bits(loss):
    X, y = base(2000, 10, 12)
    one, many = (LinearSVC(loss=loss, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    assert (one.coef_ == many.coef_).all()


def test_time_can_run_out_inside_a_batch(monkeypatch):
    checks = iter([False] * 4)
    monkeypatch.setattr(tuning, "SMALL_CALL_COST", 0)
    monkeypatch.setattr(Monitor, "out_of_time", lambda _: next(checks, True))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LinearSVC(n_jobs=1).fit(*base(600, 5, 12))
    assert model.coef_[0].any()
    assert not model.coef_[-1].any()


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_tall_hinge_needs_only_a_few_updates_of_its_multipliers(rare, n_jobs, monkeypatch):
    """With a rare class that nothing predicts, all the other rows end on the margin."""
    X, y = base(5000, 40)
    y = (np.arange(5000) % 17 == 0).astype(int) if rare else y
    monkeypatch.delattr(choose, "solvers_for")
    model = LinearSVC(loss="hinge", n_jobs=n_jobs).fit(X, y)
    assert model.n_iter_ <= 8  # the interior point method takes more
    assert Linear(X, y, "hinge").error(model) <= model.gap_ <= 1e-4
