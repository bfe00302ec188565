"""The arrays of the linear models."""

import numpy as np

from fastlin.models.archive import Archive, Arrays
from fastlin.models.compact import (
    read_weights,
    weight_arrays,
)
from fastlin.models.files.shared import Fields, read_classes, read_input

MODEL_KINDS = ("linear",)


def arrays_of(kind: str, fields: Fields) -> Arrays:
    coef = weight_arrays("coef", np.asarray(fields["coef"]))
    return {"link": fields["link"], **coef, "intercept": fields["intercept"]}


def read(kind: str, archive: Archive) -> Fields:
    classes = read_classes(archive)
    link = archive.choice("link", "logistic", "softmax", "none")
    binary = len(classes) == 2
    archive.require(binary or link != "logistic", "a logistic model needs two classes")
    coef = read_weights(archive, "coef", 1 if binary and link != "softmax" else len(classes), None)
    archive.require(coef.size, "coef is empty")
    return {
        "classes": classes,
        "coef": coef,
        "intercept": archive.floats("intercept", len(coef)),
        "link": link,
        **read_input(archive, len(classes), coef.shape[1]),
    }
