"""The arrays of the kernel models."""

from typing import Any

from fastlin.data.kernels import KINDS, Kernel
from fastlin.data.matrices import is_sparse
from fastlin.models.archive import Archive, Arrays
from fastlin.models.compact import (
    csr_arrays,
    has_weights,
    read_csr,
    read_weights,
    weight_arrays,
)
from fastlin.models.files.shared import Fields, read_classes, read_input

MODEL_KINDS = ("kernel", "kernel_regression", "one_class")


def arrays_of(kind: str, fields: Fields) -> Arrays:
    kernel, vectors = fields["kernel"], fields["support_vectors"]
    if callable(kernel.name):
        raise ValueError(
            "A model with a callable kernel cannot be saved, as a model file holds no code. "
            "Use kernel='precomputed'."
        )
    as_they_are = "n_features", "support", "n_support", "dual_coef", "intercept", "calibration"
    arrays = {
        "kernel": kernel.name,
        "gamma": float(kernel.gamma),
        "degree": int(kernel.degree),
        "coef0": float(kernel.coef0),
        **{name: fields[name] for name in as_they_are if fields.get(name) is not None},
    }
    if kind == "kernel":
        arrays["break_ties"] = bool(fields["break_ties"])
    if fields["weights"] is not None:
        arrays |= weight_arrays("weights", fields["weights"])
    if is_sparse(vectors):
        return arrays | csr_arrays("support_vectors", vectors)
    return arrays | {"support_vectors": vectors}


def read(kind: str, archive: Archive) -> Fields:
    fields = _read_pairs(archive) if kind == "kernel" else {}
    kernel = Kernel(
        archive.choice("kernel", *KINDS),
        archive.floats("gamma").item(),
        archive.integer("degree", at_least=0),
        archive.floats("coef0").item(),
    )
    archive.require(kernel.gamma >= 0, "gamma is negative")
    k, n_features = len(fields.get("classes", ())), archive.integer("n_features", at_least=1)
    outputs = k * (k - 1) // 2 if k else 1
    support = archive.counts("support", sum(fields["n_support"].tolist()) if k else None)
    shape = (len(support), n_features)
    if kernel.name == "precomputed":
        archive.require((support < n_features).all(), "support points past the training rows")
        shape = (0, 0)
    fields |= {
        "kernel": kernel,
        "support_vectors": _read_support_vectors(archive, shape),
        "support": support,
        "dual_coef": archive.floats("dual_coef", k - 1 if k else 1, len(support)),
        "intercept": archive.floats("intercept", outputs),
        "n_features": n_features,
    }
    if has_weights(archive, "weights"):
        fields["weights"] = read_weights(archive, "weights", outputs, n_features)
    return fields | read_input(archive, k, n_features)


def _read_pairs(archive: Archive) -> Fields:
    """The fields that only a classifier has."""
    classes = read_classes(archive)
    k = len(classes)
    fields = {
        "classes": classes,
        "n_support": archive.counts("n_support", k),
        "break_ties": archive.flag("break_ties"),
    }
    if "calibration" in archive:
        fields["calibration"] = archive.floats("calibration", k * (k - 1) // 2, 2)
    return fields


def _read_support_vectors(archive: Archive, shape: tuple[int, int]) -> Any:
    if "support_vectors_data" not in archive:
        return archive.floats("support_vectors", *shape)

    from scipy import sparse

    return sparse.csr_array(read_csr(archive, "support_vectors", shape), shape)
