"""The arrays of the linear models."""

import numpy as np

from fastlin.models.archive import Archive, Arrays
from fastlin.models.compact import (
    read_weights,
    weight_arrays,
)
from fastlin.models.files.shared import Fields, read_classes, read_input

MODEL_KINDS = ("linear", "linear_regression", "multilabel")
FLAGS = "needs_offset", "sparse_labels"  # written only if they are set


def arrays_of(kind: str, fields: Fields) -> Arrays:
    arrays = weight_arrays("coef", np.atleast_2d(fields["coef"]))
    arrays["intercept"] = fields["intercept"]
    arrays |= {flag: True for flag in FLAGS if fields.get(flag)}
    return arrays if kind == "linear_regression" else {"link": fields["link"], **arrays}


def read(kind: str, archive: Archive) -> Fields:
    if kind == "linear_regression":
        fields = _read_lines(archive, 1, 0)
        return fields | {"coef": fields["coef"][0]}
    classes = read_classes(archive)
    fields = {"classes": classes, "needs_offset": _is_set(archive, "needs_offset")}
    if kind == "multilabel":
        link, lines = archive.choice("link", "logistic", "none"), len(classes)
        fields["sparse_labels"] = _is_set(archive, "sparse_labels")
    else:
        link, binary = archive.choice("link", "logistic", "softmax", "none"), len(classes) == 2
        archive.require(binary or link != "logistic", "a logistic model needs two classes")
        lines = 1 if binary and link != "softmax" else len(classes)
    return fields | {"link": link} | _read_lines(archive, lines, len(classes))


def _is_set(archive: Archive, flag: str) -> bool:
    return flag in archive and archive.flag(flag)


def _read_lines(archive: Archive, lines: int, n_classes: int) -> Fields:
    coef = read_weights(archive, "coef", lines, None)
    archive.require(coef.size, "coef is empty")
    return {
        "coef": coef,
        "intercept": archive.floats("intercept", lines),
        **read_input(archive, n_classes, coef.shape[1]),
    }
