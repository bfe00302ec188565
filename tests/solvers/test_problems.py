"""What a problem can state beyond the estimators: offsets, penalties, bounds, row subsets."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from fastlin.data.examples import Examples
from fastlin.data.matrices import as_matrix
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import choose
from fastlin.solvers.monitor import Monitor
from tests.oracles import Linear, awkward, base, scattered

KINDS = [
    ("logistic", 2, 0.0),
    ("logistic", 2, 1.0),
    ("softmax", 3, 0.0),
    ("softmax", 3, 0.5),
    ("squared_hinge", 3, 0.0),
    ("hinge", 2, 0.0),
]


def check(oracle, examples):
    penalty = Penalty(oracle.l2 / oracle.C, oracle.l1 / oracle.C, oracle.bounds)
    problem = Problem(examples, LOSSES[oracle.loss], penalty, oracle.C)
    with Monitor() as monitor, np.errstate(all="ignore"):
        theta, outcome = choose.solve(problem, None, 1e-6, monitor)
    model = SimpleNamespace(coef_=theta[:, :-1], intercept_=theta[:, -1])
    assert outcome.stop is None
    assert outcome.objective == pytest.approx(oracle.objective(model), rel=1e-9)
    assert -1e-8 <= oracle.error(model) <= outcome.gap + 1e-12
    return theta


def examples_of(X, y, **known):
    return Examples(as_matrix(X), y.astype(float), 1 if y.max() == 1 else y.max() + 1, 1, **known)


def data(wide, classes):
    X, y = base(600, 6, classes, noise=3)
    if not wide:
        return X + 5, y
    unused = sparse.csr_array((600, 1400))
    return sparse.hstack([sparse.csr_array(X), scattered(600, 60, 0.02), unused], "csr"), y


@pytest.mark.parametrize(("loss", "classes", "l1_ratio"), KINDS)
@pytest.mark.parametrize("wide", [False, True])
def test_offsets(loss, classes, l1_ratio, wide):
    X, y = data(wide, classes)
    offsets = np.random.default_rng(1).normal(1, 2, (600, 1 if classes == 2 else classes))
    oracle = Linear(X, y, loss, 2.0, l1_ratio=l1_ratio, offsets=offsets)
    check(oracle, examples_of(X, y, offsets=offsets.T))


@pytest.mark.parametrize(("loss", "classes", "l1_ratio"), KINDS)
@pytest.mark.parametrize("wide", [False, True])
def test_a_penalty_of_its_own_for_each_feature(loss, classes, l1_ratio, wide):
    X, y = data(wide, classes)
    strengths = np.random.default_rng(1).uniform(0.2, 30, X.shape[1])
    strengths[:2] = 0
    check(Linear(X, y, loss, 2.0, l1_ratio=l1_ratio, strengths=strengths), examples_of(X, y))


@pytest.mark.parametrize(("loss", "classes", "l1_ratio"), KINDS)
@pytest.mark.parametrize("store", ["C", "F", "wide", "wide and dense"])
def test_a_subset_of_the_rows(loss, classes, l1_ratio, store):
    X, y = data("wide" in store, classes)
    X = X if store == "wide" else X.toarray()[:, :400] if "wide" in store else X.copy(store)
    rows = np.random.default_rng(2).permutation(600)[:350]
    subset = examples_of(X, y).take(rows).take(np.arange(1, 350))
    check(Linear(X[rows[1:]], y[rows[1:]], loss, 2.0, l1_ratio=l1_ratio), subset)


def test_a_subset_refuses_rows_that_are_not_there():
    with pytest.raises(IndexError, match="no row 3"):
        as_matrix(np.ones((5, 2))).take([0, 1, 2]).take([3])


def random_bounds(rng, X):
    """Signs, boxes around zero or beside it, and none, at the scale of each column."""
    choices = [
        [0, np.inf],
        [-np.inf, 0],
        [-0.1, 0.2],
        [0.05, 0.3],
        [-np.inf, -0.1],
        [-np.inf, np.inf],
    ]
    bounds = np.array(choices)[rng.integers(6, size=X.shape[1])].T
    sizes = np.abs(X).max(axis=0)
    sizes = (sizes.toarray() if sparse.issparse(X) else sizes).ravel().astype(float)
    return np.column_stack([bounds * 3 / np.where(sizes > 0, sizes, 1), [-np.inf, np.inf]])


@pytest.mark.parametrize("seed", range(30))
def test_bounds(seed, request):
    if seed % 2:
        request.getfixturevalue("adaptive")
    rng = np.random.default_rng(seed)
    X, y, weights, C = awkward(seed) if seed % 10 > 1 else (*data(True, 2 + seed % 3), None, 3.0)
    loss, bounds = "logistic" if y.max() == 1 else "softmax", random_bounds(rng, X)
    oracle = Linear(X, y, loss, C, weights, l1_ratio=rng.choice([0, 0, 0.5, 1]), bounds=bounds)
    theta = check(oracle, examples_of(X, y, weights=None if weights is None else 1.0 * weights))
    assert ((bounds[0] <= theta) & (theta <= bounds[1])).all()


@pytest.mark.parametrize("upper", [3.0, np.inf])
def test_a_bound_can_keep_a_separating_column_finite(upper):
    X, y = base(noise=3)
    X = np.column_stack([X, y * (np.arange(200) < 20)])
    bounds = np.array([[0.0] * 5 + [-np.inf], [upper] * 5 + [np.inf]])
    problem = Problem(examples_of(X, y), LOSSES["logistic"], Penalty(*np.zeros((2, 6)), bounds))
    with Monitor() as monitor, np.errstate(all="ignore"):
        theta, outcome = choose.solve(problem, None, 1e-6, monitor)
    if upper < np.inf:
        assert (outcome.stop, theta[0, 4]) == (None, upper)
    else:
        assert outcome.separating.tolist() == [4]
