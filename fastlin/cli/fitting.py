"""Hands the rows to the training function that the settings call for."""

from dataclasses import replace
from typing import Any

from fastlin.cli.candidates import Settings
from fastlin.cli.dataset import FileData
from fastlin.cli.targets import Target
from fastlin.training.fit import Fit
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.linear_settings import RegressionSettings


def fit(X: Any, target: Target, data: FileData, settings: Settings) -> Fit[Any]:
    """Each family is imported only here, so that the others start sooner."""
    if isinstance(settings, KernelSettings):
        from fastlin.training.kernel import train_kernel

        return train_kernel(X, target.y, settings, data.weights)
    if isinstance(settings, RegressionSettings):
        from fastlin.training.linear_regression import train_regression

        return train_regression(X, target.y, settings, data.weights)
    if target.task == "multilabel":
        from fastlin.training.multilabel import train_multilabel

        result = train_multilabel(X, target.y, settings, data.weights)
        return replace(result, model=replace(result.model, classes=target.classes))
    from fastlin.training.linear import train_linear

    return train_linear(X, target.y, settings, data.weights, offset=data.offset)
