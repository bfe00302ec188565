"""From a classifier's scores to a score for each class, as in fastlin/models/pairs.py."""

from typing import Any

import numpy as np

from fastlin.data.matrices import Array
from fastlin.models.base import LEFT_OUT
from fastlin.models.pairs import pair_classes
from fastlin.onnx.graph import Graph, Value


def class_scores(graph: Graph, scores: Value, model: Any) -> tuple[Value, Value]:
    """Two arrays of rows × classes: the decisions, and what the label is the largest of.

    The one score s of two classes becomes (−s, s).
    """
    calibration = getattr(model, "calibration", None)
    if calibration is not None:
        scores = graph("Add", graph("Mul", scores, calibration[:, 0]), calibration[:, 1])
    k = len(model.classes)
    if k == 2:
        signs = [[-1.0, 1.0]] if len(model.intercept) == 1 else [[1.0, -1.0], [-1.0, 1.0]]
        scores = graph("MatMul", scores, signs)
    elif hasattr(model, "kernel"):
        present = model.n_support > 0 if model.n_support.any() else np.ones(k, bool)
        pairs = scores
        scores = _vote(graph, pairs, k) if calibration is None else _couple(graph, pairs, present)
        scores = graph("Add", scores, np.where(present, 0, LEFT_OUT))
        if calibration is None and not model.break_ties:
            return scores, _count(graph, graph("Greater", pairs, 0.0), k)
    return scores, scores


def probabilities(graph: Graph, decisions: Value, k: int) -> Value:
    """The softmax of (−s, s) / 2 is the sigmoid of ∓s."""
    return graph("Softmax", graph("Mul", decisions, 0.5) if k == 2 else decisions, axis=1)


def _tally(graph: Graph, for_first: Value, for_second: Value, k: int) -> Value:
    """What each class gets from its pairs."""
    places = np.argsort(np.concatenate(pair_classes(k)), kind="stable").reshape(k, k - 1)
    shares = graph("Gather", graph("Concat", for_first, for_second, axis=1), places, axis=1)
    return graph("Flatten", graph.row_sums(shares, k - 1), axis=1)


def _count(graph: Graph, first_wins: Value, k: int) -> Value:
    wins = graph.doubles(first_wins)
    return _tally(graph, wins, graph("Sub", 1.0, wins), k)


def _vote(graph: Graph, scores: Value, k: int) -> Value:
    margins = _tally(graph, scores, graph("Neg", scores), k)
    fraction = graph("Div", margins, graph("Mul", graph("Add", graph("Abs", margins), 1.0), 3.0))
    return graph("Add", _count(graph, graph("Not", graph("Less", scores, 0.0)), k), fraction)


def _couple(graph: Graph, logits: Value, present: Array) -> Value:
    """Log probabilities. ONNX has no linear solver, so Gauss–Jordan elimination is written out."""
    k, (first, second) = len(present), pair_classes(len(present))
    both = 1.0 * (present[first] & present[second])
    odds = graph("Exp", graph("Min", graph("Max", logits, -16.0), 16.0))
    losses = graph("Div", both, graph("Add", odds, 1.0))
    wins = graph("Sub", both, losses)
    diagonal = _tally(graph, graph("Mul", losses, losses), graph("Mul", wins, wins), k)
    entries = graph("Concat", graph("Neg", graph("Mul", wins, losses)), diagonal, axis=1)

    # Q + 11ᵀ beside a column of ones. A class that was left out gets the equation p = 0.
    places = np.zeros((k, k + 1), int)
    places[first, second] = places[second, first] = np.arange(len(first))
    places[range(k), range(k)] = len(first) + np.arange(k)
    system = graph("Mul", graph("Gather", entries, places, axis=1), 1.0 * (np.arange(k + 1) < k))
    constants = np.outer(present, np.append(present, True)) + np.eye(k, k + 1) * ~present[:, None]
    system = graph("Add", system, constants)
    for j in range(k):  # the matrix is positive definite, so needs no pivoting
        row = graph("Gather", system, [j], axis=1)
        row = graph("Div", row, graph("Gather", row, [j], axis=2))
        column = graph("Sub", graph("Gather", system, [j], axis=2), np.eye(k)[:, [j]])
        system = graph("Sub", system, graph("Mul", column, row))
    p = graph("Max", graph("Gather", system, k, axis=2), 1e-12)
    return graph("Log", graph("Div", p, graph.row_sums(p, k)))
