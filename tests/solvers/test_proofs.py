"""`gap_` bounds the true error at every budget, and without one a fit is proved, not warned about.

FASTLIN_SEEDS=1000-5000 tries other problems than the usual few hundred.
"""

import os
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import LogisticRegression, LogisticRegressionCV
from fastlin.solvers.linear import choose
from tests.oracles import Linear, base
from tests.raw_tables import raw_case

SEEDS = range(*map(int, os.environ.get("FASTLIN_SEEDS", "0-200").split("-")))
ORACLE_NOISE = 1e-9  # of its own objective, on columns as far out as Unix times


def fit_and_check(fit, problem, tol):
    """Returns the model and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = fit()
    assert problem.error(model) <= model.gap_ + ORACLE_NOISE
    assert model.objective_ == pytest.approx(problem.objective(model), rel=1e-6)
    assert model.converged_ == (model.gap_ <= tol) == (not caught)
    assert model.objective_ <= problem.value(problem.null_variables()) * (1 + 1e-12)
    return model, bool(caught)


# In 3605, rounded scores matter: a hinge's loss is tiny there beside its slopes.
# In 3937, a step must end within 1e-7 of where a sentinel meets the margin.
# In 5275, only rows of no weight are near the margin.
# 2361, 3904, 4551 and 5725 have Unix times that only the barrier method's QR factors tell apart.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 3605, 3937, 5275, 2361, 3904, 4551, 5725}))
def test_random_raw_tables(seed, request):
    if seed % 2:
        request.getfixturevalue("adaptive")
    case = raw_case(seed)
    print(case.recipe)
    for max_iter in (1, 3, 7):
        fit_and_check(lambda: case.fit(max_iter=max_iter), case.problem, case.tol)  # noqa: B023
    model, warned = fit_and_check(lambda: case.fit(max_iter=None), case.problem, case.tol)
    assert not warned
    # The oracle is good enough to have shown an error, unless it cannot centre the Unix times.
    if case.problem.intercept or "start and end" not in case.recipe:
        assert case.problem.error(model) >= -1e-7


def test_an_optimum_whose_scores_round_by_about_tol_is_still_reached():
    case = raw_case(3992)
    model, _ = fit_and_check(case.fit, case.problem, case.tol)
    assert np.abs(model.coef_).max() * 1.7e9 * 2.0**-53 > case.tol / 3
    assert case.problem.error(model) <= case.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_barrier_method_is_not_spent_on_the_last_digits(monkeypatch):
    monkeypatch.delattr(choose, "barrier")
    assert LogisticRegression(tol=1e-300).fit(*base(2000)).gap_ < 1e-12


@pytest.mark.parametrize("seed", range(30))
def test_the_barrier_method_alone(seed, adaptive, monkeypatch):
    monkeypatch.setattr(choose, "solvers_for", lambda _: [])
    monkeypatch.setattr(choose, "shares_work", lambda _: False)
    case = next(
        case
        for case in (raw_case(100 * seed + i, most_rows=300) for i in range(100))
        if case.problem.X.shape[0] < 300 > len(case.problem.used) * case.problem.Y.shape[1]
    )
    print(case.recipe)
    fit_and_check(lambda: case.fit(max_iter=2), case.problem, case.tol)
    assert not fit_and_check(lambda: case.fit(max_iter=None), case.problem, case.tol)[1]


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_a_warm_start_is_never_made_worse(seed, request):
    if seed % 2:
        request.getfixturevalue("adaptive")
    case = raw_case(seed, most_rows=3000)
    C = case.problem.C
    before = case.problem.objective(case.fit(C=0.9 * C, warm_start=True))
    model, _ = fit_and_check(lambda: case.fit(C=C, max_iter=1), case.problem, case.tol)
    assert case.problem.objective(model) <= before * (1 + ORACLE_NOISE)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_that_is_worse_than_no_weights_is_dropped(l1_ratio):
    X, y = base()
    model = LogisticRegression(l1_ratio=l1_ratio, warm_start=True, max_iter=1)
    model.coef_, model.intercept_ = np.full((1, 4), 1e4), np.zeros(1)
    fit_and_check(lambda: model.fit(X, y), Linear(X, y, "logistic", l1_ratio=l1_ratio), 1e-6)


@pytest.mark.parametrize("budget", [{"max_time": 0}, {"max_iter": 0}, {"max_iter": 50}])
@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_other_budgets_and_gradient_descent(budget, solver):
    X, y = base(classes=3)
    model = LogisticRegression(solver=solver, **budget)
    fit_and_check(lambda: model.fit(X + 3, y), Linear(X + 3, y, "logistic"), 1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.filterwarnings("ignore:The best C")
def test_each_point_of_a_cross_validation(l1_ratio):
    case = next(
        case
        for case in (raw_case(seed, 2000) for seed in range(300))
        if "levels" in case.recipe and "start and end" in case.recipe and case.problem.y.max() == 1
    )
    X, y, Cs = case.problem.X, case.problem.y, [0.01, 1, 100]
    halves = np.arange(len(y)) % 2 == 0
    splits = [(np.flatnonzero(train), np.flatnonzero(~train)) for train in (halves, ~halves)]
    search = LogisticRegressionCV(Cs=Cs, l1_ratios=[l1_ratio], cv=splits).fit(X, y)
    assert search.converged_
    point = clone(LogisticRegression())
    for (train, _), path in zip(splits, search.coefs_paths_[:, 0], strict=True):
        for C, lines in zip(Cs, path, strict=True):
            point.coef_, point.intercept_ = lines[:, :-1], lines[:, -1]
            problem = Linear(X[train], y[train], "logistic", C, l1_ratio=l1_ratio)
            assert problem.error(point) <= search.gap_ + ORACLE_NOISE


def test_the_history_holds_bounds_too():
    X, y = base(3000)
    X[7, 0] = 1e7
    history = LogisticRegression().fit(X, y).history_
    errors = 1 - Linear(X, y, "logistic").optimum / history["objective"]
    assert errors[0] > 0.1
    assert (errors <= history["gap"] + 1e-12).all()
    assert (history["gap"] <= errors + 1e-6).all()
