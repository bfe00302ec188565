"""The general dual problem, as LIBSVM's other four models pose it."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from fastlin.data.kernels import Kernel, KernelMatrix
from fastlin.data.matrices import as_matrix
from fastlin.solvers.kernel.dual import DualProblem
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Stop

GAMMA, NU, C, EPSILON = 0.2, 0.4, 2.0, 0.1


def data(rows, columns=5):
    """Away from the origin, and sorted so that the targets fall."""
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns)) * (5 / columns) ** 0.5
    y = np.sin(2 * X[:, 0]) + X.sum(axis=1) / 2 + rng.normal(size=rows) + 3
    order = np.argsort(-y)
    return X[order] + 1, y[order]


def spend(total, count, bound):
    """Fills variables up to their bound, one after another."""
    return np.clip(total - bound * np.arange(count), 0, bound)


def one_class(y):
    m = len(y)
    problem = DualProblem(np.arange(m), np.zeros(m), np.zeros(m), np.ones(m), spend(NU * m, m, 1))
    return problem, svm.OneClassSVM(nu=NU), None


def nu_svc(y):
    m, positive = len(y), y > 3
    split = positive.sum()
    start = np.append(spend(NU * m / 2, split, 1), -spend(NU * m / 2, m - split, 1))
    problem = DualProblem(np.arange(m), np.zeros(m), positive - 1.0, positive + 0.0, start, split)
    return problem, svm.NuSVC(nu=2 * start[:split].sum() / m), positive


def doubled(linear, start, split=None):
    """Each row has a variable in [0, C] and one in [−C, 0]."""
    m = len(linear) // 2
    lower, upper = np.repeat([0, -C], m), np.repeat([C, 0], m)
    return DualProblem(np.tile(np.arange(m), 2), linear, lower, upper, start, split)


def svr(y):
    problem = doubled(np.append(y - EPSILON, y + EPSILON), np.zeros(2 * len(y)))
    return problem, svm.SVR(C=C, epsilon=EPSILON), y


def nu_svr(y):
    half = spend(C * NU * len(y) / 2, len(y), C)
    return doubled(np.tile(y, 2), np.append(half, -half), len(y)), svm.NuSVR(C=C, nu=NU), y


MODELS = [one_class, nu_svc, svr, nu_svr]


def solve(X, problem, kernel="rbf", tol=1e-3, cache_bytes=2e8, threads=2, **budget):
    matrix = KernelMatrix(Kernel(kernel, GAMMA), as_matrix(X), threads)
    solver = DualSolver(matrix, problem, cache_bytes, threads)
    return solver, solver.solve(tol, Monitor(**budget))


def by_row(problem, beta):
    return np.bincount(problem.rows, beta)


def assert_feasible(problem, beta):
    assert ((problem.lower <= beta) & (beta <= problem.upper)).all()
    for first, last in pairwise(problem.group_starts):
        assert beta[first:last].sum() == pytest.approx(problem.start[first:last].sum(), abs=1e-8)


def assert_optimal(problem, beta, outcome, K, tol):
    """In float64, from β alone."""
    assert outcome.stop is None
    assert_feasible(problem, beta)
    gradient = problem.linear - (K @ by_row(problem, beta))[problem.rows]
    rising = np.where(beta < problem.upper, gradient, -np.inf)
    falling = np.where(beta > problem.lower, gradient, np.inf)
    for first, last in pairwise(problem.group_starts):
        assert (
            rising[first:last].max(initial=-np.inf) <= falling[first:last].min(initial=np.inf) + tol
        )
    assert outcome.objective == pytest.approx(beta @ (problem.linear + gradient) / 2, rel=2e-5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [100, 700])
def test_the_solution_is_scikit_learns(model, kernel, rows):
    X, y = data(rows)
    problem, theirs, targets = model(y)
    if (model, kernel) == (nu_svc, "linear"):  # ν must exceed the error rate, or w is zero
        X[:, 0] += 2 * targets
    solver, outcome = solve(X, problem, kernel, tol=1e-6)
    beta, multipliers = solver.point.beta, solver.point.multipliers()
    K = rbf_kernel(X, gamma=GAMMA) if kernel == "rbf" else linear_kernel(X)
    assert_optimal(problem, beta, outcome, K, 1e-6)

    values = K @ by_row(problem, beta) + np.mean(multipliers)
    if kernel == "linear":
        assert_allclose(solver.weights(), X.T @ by_row(problem, beta), atol=1e-8)
        values -= solver.weights() @ solver.matrix.centre
    if model is nu_svc:  # in units of its margin
        values /= (multipliers[1] - multipliers[0]) / 2
    theirs.set_params(kernel=kernel, gamma=GAMMA, tol=1e-6).fit(X, targets)
    expected = getattr(theirs, "decision_function", theirs.predict)(X)
    assert_allclose(values, expected, atol=1e-3 * expected.std())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cache_bytes", [0, 2e6, 2e8])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_shrinking_caching_and_float32_reach_the_optimum(model, cache_bytes, store):
    X, y = data(2600, 60)
    if store is sparse.csr_array:
        X *= np.random.default_rng(0).random(X.shape) < 0.1
    problem = model(y)[0]
    solver, outcome = solve(store(X), problem, cache_bytes=cache_bytes)
    assert solver.smo.whole.single
    assert solver.smo.whole.may_shrink
    assert_optimal(problem, solver.point.beta, outcome, rbf_kernel(X, gamma=GAMMA), 1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_random_bounds_starts_and_groups(seed):
    """Some variables are fixed; a group may be tiny, empty or unable to move."""
    rng = np.random.default_rng(seed)
    count = rng.choice([3, 50, 400, 2400])
    X = data(count)[0]
    lower = rng.normal(size=count)
    upper = lower + rng.exponential(size=count) * (rng.random(count) < 0.9)
    start = np.clip(rng.normal(size=count), lower, upper)
    split = rng.choice([0, 1, 2, count // 2, count])
    start[: split * (seed % 3 == 0)] = lower[: split * (seed % 3 == 0)]
    rows, linear = rng.permutation(count), rng.normal(size=count)
    problem = DualProblem(rows, linear, lower, upper, start, split)
    solver, outcome = solve(X, problem)
    assert_optimal(problem, solver.point.beta, outcome, rbf_kernel(X, gamma=GAMMA), 1e-3)


@pytest.mark.parametrize("budget", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_a_budget_leaves_a_feasible_point(budget):
    X, y = data(700)
    problem = nu_svc(y)[0]
    solver, outcome = solve(X, problem, **budget)
    assert outcome.stop in (Stop.MAX_ITER, Stop.MAX_TIME)
    assert_feasible(problem, solver.point.beta)
