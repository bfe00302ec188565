"""How each library is made to solve a problem, and how its answer is read.

A `fit_*` function is what the clock times, conversions included. Each imports its own library,
so that a process holds only one, and a missing one fails alone; the warm-up pays for the import.
"""

import ctypes
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import sparse

from .problem import (
    KernelDual,
    KernelSolution,
    Linear,
    LinearSolution,
    Matrix,
    Problem,
    Solution,
    dense,
)

MAX_ITER = 1_000_000  # Only the tolerance or the time cap may stop a peer.
CACHE_MB = 4000

LIBLINEAR_SOLVERS = {  # (loss, l1_ratio, dual): its -s option
    ("logistic", 0, False): 0,
    ("squared_hinge", 0, True): 1,
    ("squared_hinge", 0, False): 2,
    ("hinge", 0, True): 3,
    ("squared_hinge", 1, False): 5,
    ("logistic", 1, False): 6,
    ("logistic", 0, True): 7,
}
LIBSVM_KERNELS = {"linear": 0, "poly": 1, "rbf": 2, "sigmoid": 3}


def _fit(estimator: Any, problem: Problem) -> Any:
    weights = {} if problem.weights is None else {"sample_weight": problem.weights}
    estimator.fit(problem.X, problem.y, **weights)
    return estimator


def _estimator(linear_model: Any, svm: Any, problem: Problem, **settings: Any) -> Any:
    """The estimator for a problem, from modules that have scikit-learn's names."""
    objective = problem.objective
    if isinstance(objective, KernelDual):
        return svm.SVC(**asdict(objective), **settings)
    settings |= {"C": objective.C, "fit_intercept": objective.intercept}
    if objective.loss == "logistic":
        return linear_model.LogisticRegression(l1_ratio=objective.l1_ratio, **settings)
    penalty = "l1" if objective.l1_ratio else "l2"
    return svm.LinearSVC(loss=objective.loss, penalty=penalty, **settings)


def _peer_settings(problem: Problem) -> dict[str, Any]:
    if isinstance(problem.objective, KernelDual):
        return {"cache_size": CACHE_MB}
    return {"max_iter": MAX_ITER, "random_state": 0}


def _mean_loss_penalty(problem: Problem) -> float:
    """The penalty's strength for libraries that average the loss."""
    total = problem.n_rows if problem.weights is None else problem.weights.sum()
    return 1 / (problem.objective.C * total)


def read_estimator(model: Any, problem: Problem) -> Solution:
    if isinstance(problem.objective, KernelDual):
        return KernelSolution(np.asarray(model.support_), dense(model.dual_coef_))
    intercept = model.intercept_ if problem.objective.intercept else 0
    return LinearSolution(np.atleast_2d(dense(model.coef_)), np.ravel(intercept))


def fit_fastlin(problem: Problem, tol: float | None, threads: int) -> Any:
    import fastlin

    settings = {} if tol is None else {"tol": tol}
    return _fit(_estimator(fastlin, fastlin, problem, n_jobs=threads, **settings), problem)


def fit_svm_smo(problem: Problem, tol: float, threads: int) -> Any:
    import fastlin

    return fastlin.svm_smo(problem.X, 2 * problem.y - 1, tol=tol, **asdict(problem.objective))


def read_svm_smo(result: Any, problem: Problem) -> KernelSolution:
    support = np.flatnonzero(result.alpha)
    return KernelSolution(support, (result.alpha * (2 * problem.y - 1))[None, support])


def fit_sklearn(problem: Problem, tol: float, threads: int, **settings: Any) -> Any:
    from sklearn import linear_model, svm

    if "dual" in settings and problem.objective.loss == "logistic":
        settings["solver"] = "liblinear"
    settings |= _peer_settings(problem)
    return _fit(_estimator(linear_model, svm, problem, tol=tol, **settings), problem)


def fit_intelex(problem: Problem, tol: float, threads: int) -> Any:
    from sklearnex import linear_model, svm

    settings = _peer_settings(problem)
    return _fit(
        _estimator(linear_model, svm, problem, tol=tol, n_jobs=threads, **settings), problem
    )


def as_dense_float32(problem: Problem) -> Problem:
    X_new = None if problem.X_new is None else dense(problem.X_new, np.float32)
    return replace(problem, X=dense(problem.X, np.float32), X_new=X_new)


def _csr(X: Matrix) -> sparse.csr_matrix:
    """LIBLINEAR and LIBSVM take anything but CSR one Python object at a time."""
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    # Several times quicker than SciPy's conversion, which goes through COO.
    X = np.ascontiguousarray(X)
    stored = X != 0
    columns = np.broadcast_to(np.arange(X.shape[1], dtype=np.int32), X.shape)[stored]
    offsets = np.concatenate([[0], np.count_nonzero(stored, axis=1).cumsum()])
    return sparse.csr_matrix((X[stored], columns, offsets), shape=X.shape)


def liblinear_solver(objective: Linear, dual: bool) -> int | None:
    return LIBLINEAR_SOLVERS.get((objective.loss, objective.l1_ratio, dual))


def fit_liblinear(problem: Problem, tol: float, threads: int, dual: bool) -> Any:
    from liblinear.liblinearutil import train

    solver = liblinear_solver(problem.objective, dual)
    options = f"-q -s {solver} -c {problem.objective.C} -e {tol}"
    if solver != 7:  # The one solver without a parallel version.
        options += f" -m {threads}"
    if problem.objective.intercept:
        options += " -B 1" if dual else " -B 1 -R"  # Only the primal solvers can free the bias.
    ctypes.CDLL(None).srand(1)  # It shuffles by rand(), and repeats should be the same fit.
    return train(problem.codes, _csr(problem.X), options)


def liblinear_solution(weights: np.ndarray, labels: list[int], problem: Problem) -> LinearSolution:
    """LIBLINEAR keeps a column a class, in the order first seen, with the bias as the last row."""
    n_features = problem.X.shape[1]
    rows = weights.reshape(n_features + problem.objective.intercept, -1).T
    if len(labels) > 2:
        rows = rows[np.argsort(labels)]
    elif labels[0] < labels[1]:
        rows = -rows
    return LinearSolution(rows[:, :n_features].copy(), rows[:, n_features:].sum(axis=1))


def read_liblinear(model: Any, problem: Problem) -> LinearSolution:
    columns = 1 if problem.n_classes == 2 else problem.n_classes
    size = (problem.X.shape[1] + problem.objective.intercept) * columns
    return liblinear_solution(np.ctypeslib.as_array(model.w, (size,)), model.get_labels(), problem)


def fit_libsvm(problem: Problem, tol: float, threads: int) -> Any:
    from libsvm.svmutil import svm_train

    dual = problem.objective
    kernel = f"-t {LIBSVM_KERNELS[dual.kernel]} -g {dual.gamma} -d {dual.degree} -r {dual.coef0}"
    return svm_train(
        problem.codes, _csr(problem.X), f"-q {kernel} -c {dual.C} -e {tol} -m {CACHE_MB}"
    )


def read_libsvm(model: Any, problem: Problem) -> KernelSolution:
    support, labels = np.array(model.get_sv_indices()) - 1, np.array(model.get_labels())
    dual_coef = np.array(model.get_sv_coef()).T
    for label in labels:  # It lists the other classes in the order first seen.
        columns = problem.codes[support] == label
        dual_coef[:, columns] = dual_coef[:, columns][np.argsort(labels[labels != label])]
    return KernelSolution(support, dual_coef)


def fit_snapml(problem: Problem, tol: float, threads: int) -> Any:
    import snapml

    objective = problem.objective
    settings = _peer_settings(problem) | {
        "regularizer": 1 / objective.C,
        "fit_intercept": objective.intercept,
        "intercept_scaling": 1.0,
        "n_jobs": threads,
        "tol": tol,
    }
    if objective.loss == "logistic":
        return _fit(snapml.LogisticRegression(**settings), problem)
    return _fit(snapml.SupportVectorMachine(loss=objective.loss, **settings), problem)


def fit_cyanure(problem: Problem, tol: float, threads: int) -> Any:
    from cyanure.estimators import Classifier

    loss, strength = "logistic", _mean_loss_penalty(problem)
    if problem.objective.loss == "squared_hinge":
        loss, strength = "sqhinge", strength / 2  # Its squared hinge carries a factor of ½.
    elif problem.n_classes > 2:
        loss = "multiclass-logistic"
    model = Classifier(
        loss=loss,
        penalty="l1" if problem.objective.l1_ratio else "l2",
        lambda_1=strength,
        fit_intercept=problem.objective.intercept,
        tol=tol,
        max_iter=10_000,  # It allocates a log of this length, and comes nowhere near it.
        duality_gap_interval=5,
        n_threads=threads,
        verbose=False,
    )
    return _fit(model, problem)


def read_cyanure(model: Any, problem: Problem) -> LinearSolution:
    solution = read_estimator(model, problem)
    return replace(solution, coef=solution.coef.reshape(problem.X.shape[1], -1).T)


def fit_glum(problem: Problem, tol: float, threads: int) -> Any:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="binomial",
        alpha=_mean_loss_penalty(problem),
        l1_ratio=problem.objective.l1_ratio,
        fit_intercept=problem.objective.intercept,
        gradient_tol=tol,
        max_iter=MAX_ITER,
    )
    return _fit(model, problem)


def fit_rehline(problem: Problem, tol: float, threads: int) -> Any:
    from rehline import plq_Ridge_Classifier

    loss = {"name": "svm" if problem.objective.loss == "hinge" else "squared hinge"}
    settings = {"C": problem.objective.C, "tol": tol, "max_iter": MAX_ITER}
    return _fit(plq_Ridge_Classifier(loss=loss, fit_intercept=False, **settings), problem)


def fit_skglm(problem: Problem, tol: float, threads: int) -> Any:
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(
        alpha=_mean_loss_penalty(problem),
        l1_ratio=problem.objective.l1_ratio,
        fit_intercept=problem.objective.intercept,
        tol=tol,
        max_iter=MAX_ITER,
    )
    return _fit(model, problem)
