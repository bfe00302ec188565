"""Trains a two-class linear model for each column of a matrix of zeros and ones.

The labels are taken in groups, so that only the model itself grows with their number.
"""

from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count, thread_limit
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array, Matrix, as_matrix, check_values, is_dask, is_sparse
from fastlin.data.offsets import as_offset
from fastlin.data.statistics import Survey, survey
from fastlin.models.base import LEFT_OUT, feature_names_of
from fastlin.models.linear import LinearModel
from fastlin.models.multilabel import MultilabelModel
from fastlin.objectives.losses import LOSSES
from fastlin.solvers.linear.labels import solve_labels
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.tuning import linear as tuning
from fastlin.training.fit import Fit, run, shortfall
from fastlin.training.labels import (
    as_label_matrix,
    as_weights,
    class_totals,
    require_some_weight,
    weigh_classes,
)
from fastlin.training.layout import Layout, starting_lines
from fastlin.training.linear import GAP
from fastlin.training.linear_settings import LinearSettings, with_named_columns

GROUP_BYTES = 2**26  # for the marks and coefficients of the labels in hand
UNSET_AND_SET = np.array([0, 1])
CONSTANT = Outcome(0.0, 0.0, 0)  # of a label that is always or never set


class Label(NamedTuple):
    """One that some rows of positive weight have, and others lack."""

    marks: Array  # m, uint8
    layout: Layout  # with its own class weights
    offset: Array | None  # m
    start: Array | None  # 1 × variables


@dataclass(frozen=True)
class SharedRows:
    """What all labels have in common."""

    X: Matrix
    weights: Array | None
    survey: Survey
    settings: LinearSettings
    threads: int


def solve_group(
    rows: SharedRows, labels: list[Label], monitor: Monitor
) -> tuple[list[Array], list[Outcome]]:
    """Each label's θ, as a line of variables, proved to `tol` on its own."""
    settings, tol = rows.settings, rows.settings.tolerance
    # Labels that are about as common end together. Balanced weights differ for each.
    at_once = 1 if settings.class_weight is not None else tuning.LABELS_AT_ONCE
    order = np.argsort([label.layout.classes.totals[1] for label in labels], kind="stable")
    # The last round has teams of half the size, if that keeps more threads busy.
    rest = len(order) % (at_once * rows.threads)
    last_size = at_once if 2 * rest > at_once * rows.threads else max(at_once // 2, 1)
    firsts = [
        *range(0, len(order) - rest, at_once),
        *range(len(order) - rest, len(order), last_size),
    ]
    teams = np.split(order, firsts[1:]) if labels else []

    def solve_team(team: Array, branch: Monitor, threads: int) -> tuple[Any, Outcome]:
        own = [labels[place] for place in team]
        problem = own[0].layout.problem(
            _examples(rows, own, threads), settings.C, settings.l1_ratio
        )
        starts = [label.start for label in own if label.start is not None]
        start = np.vstack(starts) if starts else None
        theta, outcomes = solve_labels(
            replace(problem, known_survey=rows.survey), start, tol, branch
        )
        return zip(team, theta, outcomes, strict=True), Outcome.total(outcomes)

    solved, _ = monitor.solve_each(solve_team, teams, rows.threads, rows.threads, follows=True)
    by_label = sorted(chain.from_iterable(solved), key=itemgetter(0))
    return [theta for _, theta, _ in by_label], [outcome for _, _, outcome in by_label]


def _examples(rows: SharedRows, labels: list[Label], threads: int) -> Examples:
    first = labels[0]
    data = first.layout.examples(rows.X, first.marks, rows.weights, threads, first.offset)
    if len(labels) == 1:
        return data
    bits = sum(label.marks.astype(np.uint32) << bit for bit, label in enumerate(labels))
    offsets = None if first.offset is None else np.array([label.offset for label in labels])
    targets = np.asarray(bits, float)
    return replace(data, targets=targets, outputs=len(labels), offsets=offsets, labelled=True)


def train_multilabel(
    X: Any,
    Y: Any,
    settings: LinearSettings,
    sample_weight: Any = None,
    start: LinearModel | None = None,
    offset: Any = None,
) -> Fit[MultilabelModel]:
    """The fit's objective is the sum over the labels, and its gap the largest."""
    if is_dask(X) or is_dask(Y):
        raise ValueError("A multilabel y is not supported on Dask input. Use data in memory.")
    if settings.gradient_descent:
        raise ValueError("solver='gd' cannot fit a multilabel y. Use solver='auto'.")
    if settings.loss == "softmax":
        raise ValueError("A softmax gives each row one class. For labels, use the logistic loss.")
    with thread_limit(settings.budget.n_jobs):
        matrix = as_matrix(X, compact=True)
        marks = as_label_matrix(Y, matrix.rows)
    rows = _share(matrix, with_named_columns(settings, X), sample_weight)
    (m, k), n = marks.shape, matrix.columns
    offsets = None if offset is None else as_offset(offset, m, k)
    require_memory(8.0 * k * n, f"A model of {n:,} features and {k:,} labels")
    coef = np.zeros((k, n), order="F" if matrix.sparse else "C")  # as products want it
    model = MultilabelModel(
        np.arange(k), coef, np.zeros(k), LOSSES[settings.loss].link, feature_names_of(X),
        needs_offset=offset is not None, sparse_labels=is_sparse(Y),
    )  # fmt: skip
    if start is not None:
        lines = starting_lines(start, k, n)
        coef[:], model.intercept[:] = lines[:, :-1], lines[:, -1] * settings.fit_intercept

    def solve_all(monitor: Monitor) -> list[Outcome]:
        outcomes, step = [], max(GROUP_BYTES // (m + 16 * n), rows.threads)
        for first in range(0, k, step):
            some = marks[:, first : first + step].T
            some = np.ascontiguousarray(some.toarray() if is_sparse(some) else some, np.uint8)
            outcomes += _fit_group(rows, some, first, offsets, start is not None, model, monitor)
        if all(outcome is CONSTANT for outcome in outcomes):  # then nothing has looked at X
            check_values(matrix)
            monitor.record(0.0, 0.0)
        return outcomes

    outcomes, history = run(settings.budget, matrix.entries * k, solve_all)
    iterations = np.array([outcome.iterations for outcome in outcomes], np.int32)
    warning = _warning(outcomes, settings.tolerance, model.feature_names)
    return Fit.of(model, Outcome.total(outcomes), history, warning, np.empty(0), iterations)


def _share(X: Matrix, settings: LinearSettings, sample_weight: Any) -> SharedRows:
    weights = as_weights(sample_weight, X.rows)
    require_some_weight(weights)
    threads = thread_count(settings.budget.n_jobs)
    return SharedRows(X, weights, survey(X, weights), settings, threads)


def _fit_group(
    rows: SharedRows,
    marks: Array,
    first: int,
    offsets: Array | None,
    warm: bool,
    model: MultilabelModel,
    monitor: Monitor,
) -> list[Outcome]:
    """Fills in the model's lines from `first` on. If `warm`, they hold the start."""
    settings, n = rows.settings, rows.X.columns
    labels, outcomes = {}, dict.fromkeys(range(first, first + len(marks)), CONSTANT)
    for place, own in enumerate(marks, first):
        totals = class_totals(own, rows.weights, 2)
        if not totals.all():
            model.coef[place], model.intercept[place] = 0, -LEFT_OUT if totals[1] else LEFT_OUT
            continue
        classes = weigh_classes(UNSET_AND_SET, totals, settings.class_weight)
        start = np.append(model.coef[place], model.intercept[place])[None] if warm else None
        labels[place] = Label(
            own,
            Layout(classes, settings, len(own)),
            None if offsets is None else offsets[:, place],
            None if start is None else start[:, : n + settings.fit_intercept],
        )
    solved = solve_group(rows, list(labels.values()), monitor)
    for place, theta, outcome in zip(labels, *solved, strict=True):
        model.coef[place], model.intercept[place] = theta[:n], theta[n:].sum()
        outcomes[place] = outcome
    return list(outcomes.values())


def _warning(outcomes: list[Outcome], tol: float, feature_names: Array | None) -> str | None:
    short = [label for label, outcome in enumerate(outcomes) if outcome.stop]
    if not short:
        return None
    others = f" and {len(short) - 1:,} more" * (len(short) > 1)
    return f"Label {short[0]}{others}: {shortfall(outcomes[short[0]], tol, GAP, feature_names)}"
