"""Trains a kernel SVM, one class against one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count
from fastlin.data.kernels import Kernel, KernelMatrix, call_kernel
from fastlin.data.matrices import Array, Matrix, as_matrix, check_values, is_sparse
from fastlin.models.base import feature_names_of
from fastlin.models.kernel import KernelModel
from fastlin.models.pairs import pair_classes
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.platt import fit_sigmoid
from fastlin.solvers.rounds import SMALL
from fastlin.solvers.svm import Solver
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.folds import stratified_folds
from fastlin.training.labels import Labels, read_labels
from fastlin.training.settings import KernelSettings

VIOLATION = "the violation of optimality"
CALIBRATION_FOLDS = 5
CALIBRATION_TOL = 0.1  # held-out scores feed two parameters, so they can be rough


@dataclass(frozen=True)
class Pair:
    """One pair's support vectors, as rows of X."""

    rows: Array
    beta: Array
    bias: float
    sigmoid: tuple[float, float] = (0.0, 0.0)


def train_kernel(
    X: Any, y: Any, settings: KernelSettings, sample_weight: Any = None
) -> Fit[KernelModel]:
    features, matrix = read_features(X, settings)
    labels = read_labels(y, matrix.rows, sample_weight, settings.class_weight)
    k, threads = len(labels.classes.names), thread_count(settings.budget.n_jobs)
    require_memory(
        k * (500.0 * k + 30 * matrix.rows)
        + (8.0 * k * k * (settings.kernel == "linear") + 100) * matrix.columns,
        f"An SVM for {k:,} classes on {matrix.rows:,} rows of {matrix.columns:,} features",
    )
    counts = labels.classes.renumber(labels.codes, labels.sample_weight, apply_own=False)[1]
    kernel = resolve_kernel(matrix, settings, counts)
    kernels = KernelMatrix(kernel, matrix, threads, counts)
    work = matrix.entries * 10.0 if settings.kernel == "linear" else min(matrix.rows, 1e6)
    (pairs, outcomes), history = run(
        settings.budget,
        work,
        lambda monitor: _solve_pairs(kernels, labels, settings, threads, monitor),
    )
    model = _assemble(pairs, labels, kernel, features, settings)
    if settings.kernel == "linear":
        model.intercept -= model.coef @ kernels.centre
    model.feature_names = feature_names_of(X)
    outcome = Outcome.total(outcomes)
    return Fit(
        model,
        outcome.objective,
        outcome.gap,
        outcome.stop is None,
        outcome.iterations,
        history,
        shortfall(outcome, settings.tol, VIOLATION),
        labels.classes.weights,
        np.array([outcome.iterations for outcome in outcomes], np.int32),
    )


def read_features(X: Any, settings: KernelSettings) -> tuple[Any, Matrix]:
    """The rows that support vectors are taken from, and the matrix that is trained on."""
    if callable(settings.kernel):
        # A kernel may compare things that are not numbers, such as a list of strings.
        features = X if np.ndim(X) == 1 else as_matrix(X).source
        require_memory(8.0 * np.shape(features)[0] ** 2, "A callable kernel's matrix")
        return features, _by_columns(call_kernel(settings.kernel, features, features))
    matrix = as_matrix(X)
    if settings.kernel == "precomputed" and (matrix.sparse or matrix.rows != matrix.columns):
        check_values(matrix)
        raise ValueError(
            "A precomputed kernel must be a dense square matrix, but X is "
            f"{'sparse, ' * matrix.sparse}{matrix.rows} × {matrix.columns}."
        )
    return matrix.source, _by_columns(matrix) if settings.kernel == "precomputed" else matrix


def _by_columns(kernel: Matrix) -> Matrix:
    """Solvers read a given kernel by columns; as it is symmetric, they can have its rows."""
    return as_matrix(kernel.source.T) if kernel.source.flags.c_contiguous else kernel


def resolve_kernel(X: Matrix, settings: KernelSettings, counts: Array | None = None) -> Kernel:
    gamma = settings.gamma
    if gamma == "auto" or (gamma == "scale" and settings.kernel not in ("rbf", "poly", "sigmoid")):
        gamma = 1 / X.columns
    elif gamma == "scale":  # 1 / (n × the variance of all entries)
        mean, variance = loops.column_moments(X, counts)
        if not variance.max() < 1e150 or not np.abs(mean).max() < 1e75:
            check_values(X)
        total = variance.sum() + mean.var() * X.columns
        gamma = 1 / total if total > 1e-300 else 1.0
    return Kernel(settings.kernel, float(gamma), int(settings.degree), float(settings.coef0))


def _solve_pairs(
    kernels: KernelMatrix, labels: Labels, settings: KernelSettings, threads: int, monitor: Monitor
) -> tuple[list[Pair], list[Outcome]]:
    k, codes, present = len(labels.classes.names), labels.codes, labels.classes.present
    weights = labels.classes.weights[codes]
    if labels.sample_weight is not None:
        weights = weights * labels.sample_weight
    # A random order makes SMO's choice among tied rows representative, also for sorted data.
    # A given kernel is read in its own order, as any other would miss the cache.
    order = np.flatnonzero(weights)
    if len(order) > SMALL and kernels.kind != loops.KernelKind.PRECOMPUTED:
        np.random.default_rng(settings.budget.seed).shuffle(order)
    order = order[np.argsort(codes[order].astype(np.uint16 if k < 65536 else int), kind="stable")]
    members = np.split(order, np.searchsorted(codes[order], np.arange(1, k)))
    folds = (
        stratified_folds(codes[order], CALIBRATION_FOLDS, settings.budget.seed)
        if settings.probability
        else None
    )
    fold_of = np.zeros(len(codes), np.int8)
    if folds is not None:
        fold_of[order] = folds

    def solve_pair(
        pair: tuple[int, int], branch: Monitor, own_threads: int
    ) -> tuple[Pair, Outcome]:
        first, second = pair
        if not (present[first] and present[second]):
            bias = float(present[first]) - float(present[second])
            return Pair(order[:0], np.empty(0), bias), Outcome(0.0, 0.0, 0)
        rows = np.concatenate([members[first], members[second]])
        signs = np.where(codes[rows] == (first if k > 2 else second), 1.0, -1.0)
        costs = settings.C * weights[rows]
        cache_bytes = settings.cache_size * 2**20 * own_threads / threads
        solver = Solver(kernels, settings.tol, cache_bytes, own_threads, branch)
        dual, outcome = solver.solve(rows, signs, costs)
        support = np.flatnonzero(dual.beta)
        solved = Pair(rows[support], dual.beta[support], dual.bias())
        if folds is not None:
            scores = np.empty(len(rows))
            for fold in np.unique(fold_of[rows]):
                held_out = fold_of[rows] == fold
                rough = replace(
                    solver, tol=max(settings.tol, CALIBRATION_TOL), monitor=branch.branch()
                )
                scores[held_out] = rough.held_out_scores(dual, costs, held_out)
            solved = replace(solved, sigmoid=fit_sigmoid(scores, signs, weights[rows]))
        return solved, outcome

    pairs = list(zip(*pair_classes(k), strict=True))
    # Tiny pairs spend their time in Python, and a few large ones are best threaded one by one.
    pair_work = (2 * len(order) / k) ** 2 * kernels.entry_cost
    side_by_side = pair_work > 1e5 and (len(pairs) >= 3 * threads or pair_work < 1e7 * threads)
    return monitor.solve_each(solve_pair, pairs, threads, threads if side_by_side else 1)


def _assemble(
    pairs: list[Pair], labels: Labels, kernel: Kernel, features: Any, settings: KernelSettings
) -> KernelModel:
    k, codes = len(labels.classes.names), labels.codes
    rows = np.concatenate([pair.rows for pair in pairs])
    support = np.flatnonzero(np.bincount(rows, minlength=len(codes)))
    support = support[np.argsort(codes[support], kind="stable")]
    place = np.empty(len(codes), np.intp)
    place[support] = np.arange(len(support))
    # A support vector has a coefficient for each rival class, its own class being skipped.
    own = codes[rows]
    rival = np.repeat(np.add(*pair_classes(k)), [len(pair.rows) for pair in pairs]) - own
    dual_coef = np.zeros((k - 1, len(support)))
    dual_coef[rival - (rival > own), place[rows]] = np.concatenate([pair.beta for pair in pairs])
    if settings.kernel == "precomputed":
        vectors = np.empty((0, 0))
    elif is_sparse(features) or isinstance(features, np.ndarray):
        vectors = features[support]
    else:
        items = list(features)
        vectors = [items[row] for row in support]
    return KernelModel(
        labels.classes.names,
        kernel,
        vectors,
        support.astype(np.int32),
        np.bincount(codes[support], minlength=k).astype(np.int32),
        dual_coef,
        np.array([pair.bias for pair in pairs]),
        np.shape(features)[-1],
        bool(settings.break_ties),
        np.array([pair.sigmoid for pair in pairs]) if settings.probability else None,
    )
