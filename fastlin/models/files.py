"""Between a model's fields and the arrays of its file, which docs/model-format.md describes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.data.kernels import KINDS, Kernel
from fastlin.data.matrices import is_sparse
from fastlin.models.archive import Archive, Arrays, FilePath, open_archive, write_archive
from fastlin.models.columns import Columns, Scaling, TableLayout
from fastlin.models.compact import (
    csr_arrays,
    has_texts,
    has_weights,
    read_csr,
    read_texts,
    read_weights,
    text_arrays,
    version_needed,
    weight_arrays,
)

Fields = dict[str, Any]  # the arguments of a model's constructor


def write_model(path: FilePath, kind: str, fields: Fields) -> None:
    arrays = {"kind": kind} | (_linear_arrays if kind == "linear" else _kernel_arrays)(fields)
    classes = np.asarray(fields["classes"])
    arrays["classes"] = np.array(classes.tolist()) if classes.dtype.hasobject else classes
    arrays["classes_are_objects"] = classes.dtype.hasobject
    if fields["feature_names"] is not None:
        arrays |= text_arrays("feature_names", fields["feature_names"])
    if fields["columns"] is not None:
        arrays |= _columns_arrays(fields["columns"])
    write_archive(path, arrays, version_needed(arrays))


def read_model(path: FilePath) -> tuple[str, Fields]:
    """The kind of model in a file, and its fields."""
    with open_archive(path) as archive:
        classes = archive.array("classes", "biufUSMm", None)
        distinct = len(np.unique(classes)) == len(classes) >= 2
        archive.require(distinct, "classes repeat or are too few")
        if archive.flag("classes_are_objects"):
            classes = classes.astype(object)
        kind = archive.choice("kind", "linear", "kernel")
        return kind, (_read_linear if kind == "linear" else _read_kernel)(archive, classes)


def _linear_arrays(fields: Fields) -> Arrays:
    coef = weight_arrays("coef", np.asarray(fields["coef"]))
    return {"link": fields["link"], **coef, "intercept": fields["intercept"]}


def _read_linear(archive: Archive, classes: NDArray) -> Fields:
    link = archive.choice("link", "logistic", "softmax", "none")
    binary = len(classes) == 2
    archive.require(binary or link != "logistic", "a logistic model needs two classes")
    coef = read_weights(archive, "coef", 1 if binary and link != "softmax" else len(classes), None)
    archive.require(coef.size, "coef is empty")
    return {
        "coef": coef,
        "intercept": archive.floats("intercept", len(coef)),
        "link": link,
        **_read_common(archive, classes, coef.shape[1]),
    }


def _kernel_arrays(fields: Fields) -> Arrays:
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
        "break_ties": bool(fields["break_ties"]),
        **{name: fields[name] for name in as_they_are if fields[name] is not None},
    }
    if fields["weights"] is not None:
        arrays |= weight_arrays("weights", fields["weights"])
    if is_sparse(vectors):
        return arrays | csr_arrays("support_vectors", vectors)
    return arrays | {"support_vectors": vectors}


def _read_kernel(archive: Archive, classes: NDArray) -> Fields:
    kernel = Kernel(
        archive.choice("kernel", *KINDS),
        archive.floats("gamma").item(),
        archive.integer("degree", at_least=0),
        archive.floats("coef0").item(),
    )
    archive.require(kernel.gamma >= 0, "gamma is negative")
    k, n_features = len(classes), archive.integer("n_features", at_least=1)
    n_pairs = k * (k - 1) // 2
    n_support = archive.counts("n_support", k)
    support = archive.counts("support", sum(n_support.tolist()))
    shape = (len(support), n_features)
    if kernel.name == "precomputed":
        archive.require((support < n_features).all(), "support points past the training rows")
        shape = (0, 0)
    fields = {
        "kernel": kernel,
        "support_vectors": _read_support_vectors(archive, shape),
        "support": support,
        "n_support": n_support,
        "dual_coef": archive.floats("dual_coef", k - 1, len(support)),
        "intercept": archive.floats("intercept", n_pairs),
        "n_features": n_features,
        "break_ties": archive.flag("break_ties"),
    }
    if "calibration" in archive:
        fields["calibration"] = archive.floats("calibration", n_pairs, 2)
    if has_weights(archive, "weights"):
        fields["weights"] = read_weights(archive, "weights", n_pairs, n_features)
    return fields | _read_common(archive, classes, n_features)


def _read_support_vectors(archive: Archive, shape: tuple[int, int]) -> Any:
    if "support_vectors_data" not in archive:
        return archive.floats("support_vectors", *shape)

    from scipy import sparse

    return sparse.csr_array(read_csr(archive, "support_vectors", shape), shape)


def _read_common(archive: Archive, classes: NDArray, n_features: int) -> Fields:
    """The fields that both kinds of model have."""
    fields: Fields = {"classes": classes}
    if has_texts(archive, "feature_names"):
        fields["feature_names"] = np.array(read_texts(archive, "feature_names", n_features), object)
    if has_texts(archive, "label_spellings"):
        fields["columns"] = _read_columns(archive, len(classes), n_features)
    return fields


def _columns_arrays(columns: Columns) -> Arrays:
    arrays = text_arrays("label_spellings", columns.label_spellings)
    arrays["index_base"] = columns.index_base
    if scaling := columns.scaling:
        arrays |= {"scale_centre": scaling.centre, "scale_factor": scaling.factor}
    if table := columns.table:
        categories = table.categories.values()
        arrays |= {
            **text_arrays("table_names", table.names),
            "table_label": table.label,
            "table_header": table.header,
            "table_decimal": table.decimal,
            **text_arrays("numeric_names", table.means),
            "numeric_means": np.array(list(table.means.values()), float),
            **text_arrays("categorical_names", table.categories),
            "category_counts": np.array([len(levels) for levels in categories], int),
            **text_arrays("categories", (level for levels in categories for level in levels)),
        }
    return arrays


def _read_columns(archive: Archive, n_classes: int, n_features: int) -> Columns:
    scaling = None
    if "scale_centre" in archive or "scale_factor" in archive:
        scaling = Scaling(
            archive.floats("scale_centre", n_features), archive.floats("scale_factor", n_features)
        )
    is_table = has_texts(archive, "table_names")
    return Columns(
        label_spellings=read_texts(archive, "label_spellings", n_classes),
        scaling=scaling,
        table=_read_table_layout(archive, n_features) if is_table else None,
        index_base=archive.integer("index_base", at_least=0),
    )


def _read_table_layout(archive: Archive, n_features: int) -> TableLayout:
    numeric = read_texts(archive, "numeric_names")
    categorical = read_texts(archive, "categorical_names")
    means = archive.floats("numeric_means", len(numeric)).tolist()
    counts = archive.counts("category_counts", len(categorical)).tolist()
    levels = iter(read_texts(archive, "categories", sum(counts)))
    names = read_texts(archive, "table_names")
    layout = TableLayout(
        names=names,
        label=archive.choice("table_label", *names),
        means=dict(zip(numeric, means, strict=True)),
        categories={
            name: [next(levels) for _ in range(count)]
            for name, count in zip(categorical, counts, strict=True)
        },
        header=archive.flag("table_header"),
        decimal=archive.choice("table_decimal", ".", ","),
    )
    archive.require(
        len(layout.feature_names) == n_features and {*numeric, *categorical} <= {*names},
        "the table's columns do not match the features",
    )
    return layout
