"""Opens a model file as the kind of model that it holds."""

from typing import Any

from fastlin.models.archive import FilePath
from fastlin.models.base import KINDS
from fastlin.models.files import read_model
from fastlin.models.kernel import KernelModel
from fastlin.models.kernel_function import KernelRegressionModel, OneClassModel
from fastlin.models.linear import LinearModel, LinearRegressionModel
from fastlin.models.multilabel import MultilabelModel

AnyModel = (
    LinearModel
    | MultilabelModel
    | LinearRegressionModel
    | KernelModel
    | KernelRegressionModel
    | OneClassModel
)


def load(path: FilePath) -> Any:
    """Reads a model that `save` or `fastlin train` wrote. Never unpickles.

    The model has its estimator's methods of prediction. If the file holds a table's encoding, they
    take raw pandas, polars and Arrow tables, by column name.

    Raises a ValueError that says whether the file is foreign, truncated, inconsistent or newer.
    """
    kind, fields = read_model(path)
    return KINDS[kind](**fields)
