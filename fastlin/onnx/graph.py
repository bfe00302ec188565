"""Writes ONNX nodes as calls. All arithmetic is in float64, as the models' own is."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

Value = str  # the name of a tensor in the graph
MOST_BYTES = 2**31  # in one protocol buffer


class Graph:
    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def __call__(self, operation: str, *inputs: Any, into: Any = None, **attributes: Any) -> Value:
        """Inputs that are not Values become constants. `into` is one of skl2onnx's variables."""
        names = [one if isinstance(one, Value) else self._constant(one) for one in inputs]
        unique = self._scope.get_unique_variable_name
        output = unique(operation.lower()) if into is None else into.full_name
        name = self._scope.get_unique_operator_name(operation)
        self._container.add_node(operation, names, [output], name=name, **attributes)
        return output

    def doubles(self, value: Value) -> Value:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def integers(self, value: Value, into: Any = None) -> Value:
        return self("Cast", value, into=into, to=TensorProto.INT64)

    def row_sums(self, value: Value, width: int) -> Value:
        """Over the last axis, which stays. ReduceSum's signature depends on the opset."""
        return self("MatMul", value, np.ones((width, 1)))

    def emit(self, value: Value, variable: Any) -> None:
        """Rounds a result to the type of the output that it is."""
        is_double = isinstance(variable.type, DoubleTensorType)
        self(
            "Cast", value, into=variable, to=TensorProto.DOUBLE if is_double else TensorProto.FLOAT
        )

    def _constant(self, values: Any) -> Value:
        array, name = np.asarray(values), self._scope.get_unique_variable_name("constant")
        if array.dtype.kind in "UO":
            kind, cells = TensorProto.STRING, np.array([text.encode() for text in array], object)
        else:
            cells = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
            kind = helper.np_dtype_to_tensor_dtype(cells.dtype)
        self._container.add_initializer(name, kind, list(array.shape), cells.ravel())
        return name


def float_type(inputs: list[Any]) -> Any:
    """That of the results: float64 if any input is, and otherwise float32."""
    is_double = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    return DoubleTensorType if is_double else FloatTensorType


def refusal(estimator: Any, reason: str) -> ValueError:
    return ValueError(f"This {type(estimator).__name__} cannot be converted to ONNX: {reason}.")
