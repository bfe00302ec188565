"""The scores of the linear and the kernel models, as rows × outputs."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastlin.data.kernels import Kernel
from fastlin.data.matrices import Array, is_sparse
from fastlin.models.pairs import pair_classes
from fastlin.onnx.graph import Graph, Value


def scores_of(graph: Graph, X: Value, model: Any) -> Value:
    """A kernel classifier has one for each pair of classes."""
    kernel = getattr(model, "kernel", None)
    if kernel is None or kernel.name == "linear":
        sums = graph("MatMul", X, np.atleast_2d(_dense(model.coef)).T)
    elif not len(model.support):
        sums = graph("MatMul", X, np.zeros((model.n_features, len(model.intercept))))
    elif len(model.intercept) == 1:
        sums = _expansion(graph, X, model, slice(None))
    else:
        sums = _pair_sums(graph, X, model)
    return graph("Add", sums, np.asarray(model.intercept, float))


def _pair_sums(graph: Graph, X: Value, model: Any) -> Value:
    """Each class's vectors give a sum against each rival, and a pair adds two of those."""
    k = len(model.classes)
    by_class = [
        _expansion(graph, X, model, slice(start, end))
        if start < end
        else graph("MatMul", X, np.zeros((model.n_features, k - 1)))
        for start, end in pairwise([0, *np.cumsum(model.n_support)])
    ]
    sums = graph("Concat", *by_class, axis=1)
    first, second = pair_classes(k)
    own = graph("Gather", sums, first * (k - 1) + second - 1, axis=1)
    return graph("Add", own, graph("Gather", sums, second * (k - 1) + first, axis=1))


def _expansion(graph: Graph, X: Value, model: Any, chosen: slice) -> Value:
    """Σ dual_coef K over the chosen support vectors."""
    if model.kernel.name == "precomputed":
        values = graph("Gather", X, model.support[chosen], axis=1)
    else:
        values = _kernel_values(graph, X, model.kernel, _dense(model.support_vectors[chosen]))
    return graph("MatMul", values, np.asarray(model.dual_coef[:, chosen].T, float))


def _kernel_values(graph: Graph, X: Value, kernel: Kernel, vectors: Array) -> Value:
    gamma = float(kernel.gamma)
    if kernel.name == "rbf":
        # ‖x‖² − 2x·z + ‖z‖² loses its digits far from the origin, so the origin moves.
        centre = vectors.mean(axis=0)
        X, vectors = graph("Sub", X, centre), vectors - centre
        own = graph("Mul", graph.row_sums(graph("Mul", X, X), len(centre)), gamma)
        exponent = graph("Sub", graph("MatMul", X, 2 * gamma * vectors.T), own)
        return graph("Exp", graph("Sub", exponent, gamma * np.square(vectors).sum(axis=1)))
    inner = graph("Add", graph("MatMul", X, gamma * vectors.T), float(kernel.coef0))
    return (
        graph("Pow", inner, float(kernel.degree)) if kernel.name == "poly" else graph("Tanh", inner)
    )


def _dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix, float)
