"""TableEncoder as a graph with an input for each column, or one for a matrix of all."""

from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType

from fastlin.estimators.table_encoder import TableEncoder
from fastlin.onnx.graph import Graph, Value, float_type, refusal
from fastlin.tables.cells import to_number

ALIAS = "FastlinTableEncoder"
TRUTHS = {"true": 1.0, "false": 0.0}


def register() -> None:
    update_registered_converter(TableEncoder, ALIAS, _set_shape, _convert, parser=_parse)


def _parse(scope: Any, encoder: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(ALIAS, encoder)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("variable", float_type(inputs)()))
    return operator.outputs


def _set_shape(operator: Any) -> None:
    shape = [operator.inputs[0].get_first_dimension(), operator.raw_operator.layout_.n_features]
    operator.outputs[0].type = float_type(operator.inputs)(shape)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    encoder, graph = operator.raw_operator, Graph(scope, container)
    layout, scaling, parts = encoder.layout_, encoder.scaling_, []
    columns = _columns(graph, operator)
    for name in layout.means:
        if isinstance(columns[name][1], StringTensorType):
            raise refusal(
                encoder, f"the input {name!r} is text, but the encoder needs numbers there"
            )
    if count := len(layout.means):
        numbers = graph(
            "Concat", *(graph.doubles(columns[name][0]) for name in layout.means), axis=1
        )
        numbers = graph("Where", graph("IsNaN", numbers), list(layout.means.values()), numbers)
        if scaling is not None:
            numbers = graph("Sub", numbers, scaling.centre[:count])
            numbers = graph("Mul", numbers, scaling.factor[:count])
        parts.append(numbers)
    parts += [_one_hot(graph, *columns[name], levels) for name, levels in layout.categories.items()]
    graph.emit(graph("Concat", *parts, axis=1), operator.outputs[0])


def _columns(graph: Graph, operator: Any) -> dict[str, tuple[Value, Any]]:
    """Each column that the encoder uses, as rows × 1, and its type."""
    encoder, inputs = operator.raw_operator, operator.inputs
    layout = encoder.layout_
    used = [*layout.means, *layout.categories]
    if len(inputs) == 1 and inputs[0].type.shape[1:] == [encoder.n_features_in_]:
        names, [matrix] = list(getattr(encoder, "feature_names_in_", layout.names)), inputs
        return {
            name: (graph("Gather", matrix.full_name, [names.index(name)], axis=1), matrix.type)
            for name in used
        }
    by_name = {variable.raw_name: variable for variable in inputs}
    if absent := [name for name in used if name not in by_name]:
        raise refusal(encoder, f"there are no inputs named {absent}")
    return {
        name: (graph("Reshape", by_name[name].full_name, [-1, 1]), by_name[name].type)
        for name in used
    }


def _one_hot(graph: Graph, column: Value, kind: Any, levels: list[str]) -> Value:
    """Text must be spelled exactly as a category is. Numbers and booleans go by their value."""
    if isinstance(kind, StringTensorType):
        options = {"op_domain": "ai.onnx.ml", "op_version": 1, "cats_strings": levels, "zeros": 1}
        return graph.doubles(graph("Flatten", graph("OneHotEncoder", column, **options), axis=1))
    values = np.array([TRUTHS.get(level.lower(), to_number(level, ".")) for level in levels])
    if isinstance(kind, Int64TensorType) and np.abs(values).max() >= 2**53:  # floats would collide
        column, values = graph.integers(column), np.array([int(level) for level in levels])
    else:
        single = isinstance(kind, FloatTensorType)  # then 0.1 arrives rounded
        column, values = graph.doubles(column), values.astype(np.float32 if single else float)
    return graph.doubles(graph("Equal", column, values))
