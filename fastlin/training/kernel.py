"""Trains the kernel SVMs: a classifier, one class against one; a regression; or a one-class SVM."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.kernels import Kernel, KernelMatrix, Spread, call_kernel, count_rows
from fastlin.data.matrices import Array, Matrix, as_matrix, check_values, is_sparse, refuse_dask
from fastlin.models.base import feature_names_of
from fastlin.models.kernel import KernelModel
from fastlin.models.kernel_function import KernelFunction, KernelRegressionModel, OneClassModel
from fastlin.models.pairs import pair_classes
from fastlin.solvers.monitor import Outcome, Stop
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.kernel_function import OneFunction
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.labels import Labels, as_targets, as_weights, read_labels
from fastlin.training.one_vs_one import OneVsOne

VIOLATION = "the violation of optimality"


def train_kernel(X: Any, y: Any, settings: KernelSettings, sample_weight: Any = None) -> Fit[Any]:
    """The model is a `KernelModel` for classification, and else a `KernelFunction`. Novelty
    detection ignores y."""
    train = _train_pairs if settings.task == "classification" else _train_function
    with thread_limit(settings.budget.n_jobs):
        return train(X, y, settings, sample_weight)


def _train_pairs(X: Any, y: Any, settings: KernelSettings, sample_weight: Any) -> Fit[KernelModel]:
    features, matrix = read_features(X, settings)
    labels = read_labels(y, matrix.rows, sample_weight, settings.class_weight)
    k, linear = len(labels.classes.names), settings.kernel == "linear"
    require_memory(
        k * (500.0 * k + 30 * matrix.rows) + (8.0 * k * k * linear + 100) * matrix.columns,
        f"An SVM for {k:,} classes on {matrix.rows:,} rows of {matrix.columns:,} features",
    )
    threads = thread_count(settings.budget.n_jobs)
    counts = labels.classes.renumber(labels.codes, labels.sample_weight, apply_own=False)[1]
    problems = OneVsOne(kernel_matrix(matrix, settings, threads, counts), labels, settings, threads)
    work = 0 if problems.is_batched else _work(matrix, settings)  # no call of a batch is long
    return fit_of_pairs(problems, labels, features, X, *run(settings.budget, work, problems.solve))


def fit_of_pairs(
    problems: OneVsOne, labels: Labels, features: Any, X: Any, outcome: Outcome, history: Array
) -> Fit[KernelModel]:
    """Once they are solved. `features` are those of `read_features`."""
    support, n_support, dual_coef = problems.pairs.lay_out()
    weights, intercept = problems.linear_terms()
    model = KernelModel(
        classes=labels.classes.names,
        n_support=n_support,
        dual_coef=dual_coef,
        intercept=intercept,
        break_ties=bool(problems.settings.break_ties),
        calibration=problems.sigmoids,
        weights=weights,
        **_fields(problems.kernels.kernel, features, X, support),
    )
    warning = shortfall(outcome, problems.settings.tol, VIOLATION)
    if problems.without_margin and outcome.stop in (None, Stop.PRECISION):
        warning = _no_margin(model.classes, min(problems.without_margin))
        outcome = replace(outcome, stop=Stop.PRECISION)
    iterations = problems.pairs.iterations
    return Fit.of(model, outcome, history, warning, labels.classes.weights, iterations)


def _no_margin(classes: Array, pair: int) -> str:
    first, second = classes[[side[pair] for side in pair_classes(len(classes))]].tolist()
    return (
        f"nu is too small for the overlap of the classes {first!r} and {second!r}: the margin "
        "between them vanishes, so the model cannot tell them apart. Raise nu."
    )


def _train_function(
    X: Any, y: Any, settings: KernelSettings, sample_weight: Any
) -> Fit[KernelFunction]:
    features, matrix = read_features(X, settings)
    targets = as_targets(y, matrix.rows) if settings.task == "regression" else None
    weights = as_weights(sample_weight, matrix.rows)
    if weights is not None and not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    require_memory(
        300.0 * matrix.rows + 100.0 * matrix.columns,
        f"An SVM on {matrix.rows:,} rows of {matrix.columns:,} features",
    )
    threads = thread_count(settings.budget.n_jobs)
    kernels = kernel_matrix(matrix, settings, threads, weights)
    function = OneFunction(kernels, targets, weights, settings, threads)
    outcome, history = run(settings.budget, _work(matrix, settings), function.solve)
    return fit_of_function(function, features, X, outcome, history)


def fit_of_function(
    function: OneFunction, features: Any, X: Any, outcome: Outcome, history: Array
) -> Fit[KernelFunction]:
    """Once it is solved. `features` are those of `read_features`."""
    support, dual_coef, weights, intercept = function.terms()
    kind = KernelRegressionModel if function.settings.task == "regression" else OneClassModel
    fields = _fields(function.kernels.kernel, features, X, support)
    model: KernelFunction = kind(
        dual_coef=dual_coef, intercept=intercept, weights=weights, **fields
    )
    outcome = function.in_own_units(outcome, history)
    warning = shortfall(outcome, function.tol * function.unit, VIOLATION)
    return Fit.of(model, outcome, history, warning, np.empty(0))


def _work(X: Matrix, settings: KernelSettings) -> float:
    """As `run` counts it."""
    if settings.kernel != "linear":
        return min(X.rows, 1e6)
    return max(X.entries * 10.0, min(X.rows, X.columns) ** 3 / 10)  # a pass, or a factorisation


def _fields(kernel: Kernel, features: Any, X: Any, support: Array) -> dict[str, Any]:
    """Those that all kernel models have."""
    is_given = kernel.name == "precomputed"
    return {
        "kernel": kernel,
        "support": support,
        "support_vectors": np.empty((0, 0)) if is_given else _take(features, support),
        "n_features": _width(features),
        "feature_names": feature_names_of(X),
    }


def _take(features: Any, rows: Array) -> Any:
    """A copy of the rows, in the kind of container that they came in."""
    if type(features) is np.ndarray and features.flags.c_contiguous:
        return features.take(rows, axis=0)
    if is_sparse(features):
        return features.tocsr()[rows].asformat(features.format)
    if hasattr(features, "iloc") or hasattr(features, "num_rows"):  # pandas, Arrow
        return features.take(rows)
    return (
        features[rows] if hasattr(features, "shape") else [features[row] for row in rows.tolist()]
    )


def _width(features: Any) -> int:
    """0 for what has no columns, such as a list of strings."""
    if hasattr(features, "shape"):
        return features.shape[1] if len(features.shape) == 2 else 0
    widths = {len(row) if isinstance(row, (list, tuple, np.ndarray)) else 0 for row in features}
    return widths.pop() if len(widths) == 1 else 0


def read_features(X: Any, settings: KernelSettings) -> tuple[Any, Matrix]:
    """The rows that support vectors are taken from, and the matrix that is trained on."""
    if callable(settings.kernel):
        refuse_dask(X, "X")
        if not count_rows(X):
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        require_memory(8.0 * count_rows(X) ** 2, "A callable kernel's matrix")
        # X is for the kernel alone to read: it may hold text, graphs or sets.
        return X, _by_columns(call_kernel(settings.kernel, X, X))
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


def kernel_matrix(
    X: Matrix, settings: KernelSettings, threads: int, counts: Array | None = None
) -> KernelMatrix:
    gamma, spread = settings.gamma, None
    if gamma == "auto" or (gamma == "scale" and settings.kernel in ("linear", "precomputed")):
        gamma = 1 / X.columns
    elif gamma == "scale":  # 1 / (n × the variance of all entries)
        spread = Spread(X, counts)
        total = spread.variance + spread.between
        gamma = 1 / total if total > 1e-300 else 1.0
    kernel = Kernel(settings.kernel, float(gamma), int(settings.degree), float(settings.coef0))
    return KernelMatrix(kernel, X, threads, counts, spread).on_lattice(X.rows**2 / 4, threads)
