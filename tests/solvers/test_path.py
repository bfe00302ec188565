"""Paths of C, and the Newton steps that they lean on: each point is optimal by NumPy's kernel."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fastlin.data.kernels import Kernel, KernelMatrix
from fastlin.data.matrices import as_matrix
from fastlin.solvers.kernel import formulations
from fastlin.solvers.kernel.dual import Iterate
from fastlin.solvers.kernel.path import SmoPath
from fastlin.solvers.kernel.smo import Smo
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import kernel as tuning
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.search import Dataset, Search
from tests.oracles import base

CS = (2.0 ** np.arange(-5, 16, 2)).tolist()


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def assert_optimal(problem, beta, K, tol):
    gradient = problem.linear - K[np.ix_(problem.rows, problem.rows)] @ beta
    assert (problem.lower <= beta).all()
    assert (beta <= problem.upper).all()
    for group in problem.groups:
        assert beta[group].sum() == pytest.approx(
            problem.start[group].sum(), abs=1e-9 * abs(beta).sum()
        )
    assert Iterate(problem, beta, gradient).violation() <= tol


@pytest.mark.parametrize("noise", [0.0, 0.5])
@pytest.mark.parametrize("gamma", [0.01, 2.0])
@pytest.mark.parametrize(("rows", "classes"), [(80, 2), (500, 3), (900, 2)])
def test_compiled_paths_meet_tol_at_every_c(rows, classes, gamma, noise):
    X, y = base(rows, 3, classes, noise=noise)
    X[-10:], checked = X[:10], []  # repeated rows make the kernel singular
    K, train = rbf(X, gamma), np.arange(rows)

    def check(trial):
        model = trial.fit.model
        for first, second in zip(*np.triu_indices(classes, 1), strict=True):
            owners, beta = y[model.support], np.zeros(rows)
            beta[model.support[owners == first]] = model.dual_coef[second - 1, owners == first]
            beta[model.support[owners == second]] = model.dual_coef[first, owners == second]
            own = np.flatnonzero((y == first) | (y == second))
            signs = np.where((y[own] == first) == (classes > 2), 1.0, -1.0)
            problem = formulations.CSvc.of(
                own, signs, np.full(len(own), trial.candidate.settings.C)
            )
            assert_optimal(problem, beta[own], K, 1e-3)
        checked.append(trial.warning)

    with Search() as search:
        search.run(
            Dataset(X, y, [(train, train)]), [KernelSettings(C=C, gamma=gamma) for C in CS], check
        )
    assert checked == [None] * len(CS)


@pytest.mark.parametrize("model", ["svc", "separable svc", "svr", "nu-svr"])
def test_larger_problems_meet_tol_at_every_c(model):
    X, y = base(400, 3, noise=0.0 if model == "separable svc" else 0.5)
    rows, targets = np.arange(400), np.sin(X[:, 0]) + 0.1 * y

    def problem_at(C):
        costs = C * (1 + rows % 3 / 7)
        if model == "svr":
            return formulations.epsilon_svr(rows, targets, costs, 0.05)
        if model == "nu-svr":
            return formulations.nu_svr(rows, targets, costs, 0.3)
        return formulations.CSvc.of(rows, 2.0 * y - 1, costs)

    problems = [problem_at(C) for C in 0.03 * 5.0 ** np.arange(6 if model == "nu-svr" else 9)]
    matrix, K = KernelMatrix(Kernel("rbf", 0.7), as_matrix(X), 1), rbf(X, 0.7)
    path = SmoPath(matrix, problems[0], problems[0].start, 1e8, 1)
    for problem in problems:
        assert path.solve(problem, 1e-3, Monitor()).stop is None
        assert_optimal(problem, path.point.beta, K, 1e-3)


def test_newton_steps_end_the_zigzag_at_a_large_c(monkeypatch):
    X, y = base(300, 2, noise=0.7)
    problem = formulations.CSvc.of(np.arange(300), 2.0 * y - 1, np.full(300, 1e5))

    def updates():
        point = Iterate.at_zero(problem)
        smo = Smo(KernelMatrix(Kernel("rbf", 0.5), as_matrix(X), 1), point, 0, 1)
        assert smo.solve(1e-3, Monitor()).stop is None
        assert_optimal(problem, point.beta, rbf(X, 0.5), 1e-3)
        return smo.updates

    with_newton = updates()
    monkeypatch.setattr(tuning, "PAIR_PATIENCE", np.inf)
    assert with_newton < updates() / 5
