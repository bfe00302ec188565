"""Opens a model file as the kind of model that it holds."""

from typing import cast

from fastlin.models.archive import FilePath
from fastlin.models.base import KINDS
from fastlin.models.files import read_model
from fastlin.models.kernel import KernelModel
from fastlin.models.kernel_function import KernelFunction as KernelFunction  # registers its kinds
from fastlin.models.linear import LinearModel
from fastlin.models.multilabel import MultilabelModel

AnyModel = LinearModel | MultilabelModel | KernelModel


def load(path: FilePath) -> AnyModel:
    """Reads a model that `save` or `fastlin train` wrote. Never unpickles.

    Raises a ValueError that says whether the file is foreign, truncated, inconsistent or newer.
    """
    kind, fields = read_model(path)
    return cast(AnyModel, KINDS[kind](**fields))
