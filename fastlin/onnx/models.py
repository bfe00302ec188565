"""An estimator's outputs, named and shaped as skl2onnx does those of scikit-learn's own."""

from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx._parse import _apply_zipmap, _parse_sklearn, _parse_sklearn_classifier
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType

import fastlin
from fastlin.data.matrices import Array
from fastlin.onnx.classes import class_scores, probabilities
from fastlin.onnx.graph import MOST_BYTES, Graph, float_type, refusal
from fastlin.onnx.scores import scores_of

ESTIMATORS = (
    *("LogisticRegression", "LogisticRegressionCV", "SoftmaxRegression", "LinearSVC", "LinearSVR"),
    *("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"),
)
OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "raw_scores": [False, True],
    "nocl": [False, True],
}
OUTPUTS = {"regression": ["variable"], "novelty detection": ["label", "scores"]}


def register() -> None:
    for name in ESTIMATORS:
        kind, alias = getattr(fastlin, name), f"Fastlin{name}"
        update_registered_converter(
            kind, alias, _set_shapes, _convert, parser=_parse, options=OPTIONS
        )
    update_registered_converter(
        fastlin.GridSearchCV,
        "FastlinSearch",
        _set_shapes,
        _convert,
        parser=_parse_search,
        options=OPTIONS,
    )


def _parse_search(scope: Any, search: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """A search is its best estimator."""
    if not hasattr(search, "best_estimator_"):
        raise refusal(search, "it has no best_estimator_. Fit it, with refit")
    if options := scope.get_options(search):
        scope.add_options(id(search.best_estimator_), options)
    return _parse_sklearn(scope, search.best_estimator_, inputs, custom_parsers)


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Declares the outputs. Only the probabilities of classes go through a ZipMap."""
    model = _model_of(estimator)
    by_class = model.task == "classification" and model.gives_probabilities
    zipmap = by_class and scope.get_options(estimator, {"zipmap": True})["zipmap"]
    if by_class and not zipmap:
        return _parse_sklearn_classifier(scope, estimator, inputs, custom_parsers)
    operator = scope.declare_local_operator(f"Fastlin{type(estimator).__name__}", estimator)
    operator.inputs = inputs
    floats = FloatTensorType if zipmap else float_type(inputs)  # a ZipMap takes no other
    for name in OUTPUTS.get(model.task, ["label", "probabilities"]):
        kind = Int64TensorType if name == "label" else floats
        operator.outputs.append(scope.declare_local_variable(name, kind()))
    if zipmap:
        return _apply_zipmap(zipmap, scope, estimator, floats(), operator.outputs)
    return operator.outputs


def _model_of(estimator: Any) -> Any:
    model = estimator._model_for(None)
    if getattr(model, "needs_offset", False):
        raise refusal(estimator, "it was fitted with an offset, for which the graph has no input")
    kernel = getattr(getattr(model, "kernel", None), "name", "linear")
    if callable(kernel):
        raise refusal(estimator, "its kernel is a Python callable. Use kernel='precomputed'")
    has_vectors = kernel not in ("linear", "precomputed")
    if has_vectors and 8 * len(model.support) * model.n_features > MOST_BYTES:
        raise refusal(estimator, "ONNX stores the support vectors dense, and holds only 2 GB")
    if model.task == "classification":
        _labels(estimator, model.classes)
    return model


def _labels(estimator: Any, classes: Array) -> Array:
    labels = np.array(classes.tolist())
    if labels.dtype.kind == "U":
        return labels
    if classes.dtype.kind in "biufO" and labels.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            if ((whole := labels.astype(np.int64)) == labels).all():
                return whole
    raise refusal(estimator, f"its classes must be integers or text, not such as {classes[-1]!r}")


def _set_shapes(operator: Any) -> None:
    estimator, inputs = operator.raw_operator, operator.inputs
    model, rows = _model_of(estimator), inputs[0].get_first_dimension()
    shapes = [variable.type.shape for variable in inputs]
    widths: list[Any] = [shape[1] if len(shape) == 2 else None for shape in shapes]
    if all(widths) and sum(widths) != model.n_features:
        raise refusal(estimator, f"it takes {model.n_features} features, not {sum(widths)}")
    *first, last = operator.outputs
    label, numbers = Int64TensorType([rows, 1]), type(last.type)([rows, 1])
    if model.task == "multilabel":
        label.shape = numbers.shape = [rows, len(model.classes)]
    elif model.task == "classification":
        is_text = _labels(estimator, model.classes).dtype.kind == "U"
        label = (StringTensorType if is_text else Int64TensorType)([rows])
        numbers.shape = [rows, len(model.intercept if _by_pair(estimator) else model.classes)]
    last.type = numbers
    for variable in first:
        variable.type = label


def _convert(scope: Any, operator: Any, container: Any) -> None:
    estimator, graph = operator.raw_operator, Graph(scope, container)
    model, (*first, last) = _model_of(estimator), operator.outputs
    X = graph("Concat", *(graph.doubles(one.full_name) for one in operator.inputs), axis=1)
    result = scores = scores_of(graph, X, model)
    raw = scope.get_options(estimator, {"raw_scores": False})["raw_scores"]
    if model.task == "novelty detection":
        is_outlier = graph.doubles(graph("Less", scores, 0.0))
        graph.integers(graph("Sub", 1.0, graph("Mul", is_outlier, 2.0)), into=first[0])
    elif model.task == "multilabel":
        graph.integers(graph("Greater", scores, 0.0), into=first[0])
        if model.gives_probabilities and not raw:
            result = graph("Sigmoid", scores)
    elif model.task == "classification":
        decisions, ranks = class_scores(graph, scores, model)
        best = graph("ArgMax", ranks, axis=1, keepdims=0)
        graph("Gather", _labels(estimator, model.classes), best, into=first[0])
        result = scores if _by_pair(estimator) else decisions
        if model.gives_probabilities and not raw:
            result = probabilities(graph, decisions, len(model.classes))
    graph.emit(result, last)


def _by_pair(estimator: Any) -> bool:
    """Whether the scores that come out are those of the pairs of classes."""
    asked = getattr(estimator, "decision_function_shape", None) == "ovo"
    return asked and len(estimator.classes_) > 2 and not estimator.model_.gives_probabilities
