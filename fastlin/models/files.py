"""Saves and loads models. docs/model-format.md describes every array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.data.kernels import KINDS, Kernel
from fastlin.data.matrices import is_sparse
from fastlin.models.archive import Archive, FilePath, write_archive
from fastlin.models.columns import Columns, Scaling, TableLayout
from fastlin.models.kernel import KernelModel
from fastlin.models.linear import LinearModel

Model = LinearModel | KernelModel
Arrays = dict[str, Any]


def save_model(model: Model, path: FilePath) -> None:
    """Writes the model to exactly `path`. If that fails, a file already there is left as it was."""
    arrays = _linear_arrays(model) if isinstance(model, LinearModel) else _kernel_arrays(model)
    classes = np.asarray(model.classes)
    arrays["classes"] = np.array(classes.tolist()) if classes.dtype.hasobject else classes
    arrays["classes_are_objects"] = classes.dtype.hasobject
    if model.feature_names is not None:
        arrays["feature_names"] = _texts(model.feature_names)
    if model.columns is not None:
        arrays |= _columns_arrays(model.columns)
    write_archive(path, arrays)


def load(path: FilePath) -> Model:
    """Reads a model that `save` or `fastlin train` wrote. Never unpickles.

    Raises a ValueError that says whether the file is foreign, truncated, inconsistent or newer.
    """
    archive = Archive(path)
    classes = archive.array("classes", "biufUSMm", None)
    archive.require(len(np.unique(classes)) == len(classes) >= 2, "classes repeat or are too few")
    if archive.flag("classes_are_objects"):
        classes = classes.astype(object)
    if archive.choice("kind", "linear", "kernel") == "linear":
        return _read_linear(archive, classes)
    return _read_kernel(archive, classes)


def _linear_arrays(model: LinearModel) -> Arrays:
    return {"kind": "linear", "link": model.link, "coef": model.coef, "intercept": model.intercept}


def _read_linear(archive: Archive, classes: NDArray) -> LinearModel:
    link = archive.choice("link", "logistic", "softmax", "none")
    binary = len(classes) == 2
    archive.require(binary or link != "logistic", "a logistic model needs two classes")
    coef = archive.floats("coef", 1 if binary and link != "softmax" else len(classes), None)
    intercept = archive.floats("intercept", len(coef))
    archive.require(coef.size, "coef is empty")
    return LinearModel(
        classes, coef, intercept, link, **_read_inputs(archive, classes, coef.shape[1])
    )


def _kernel_arrays(model: KernelModel) -> Arrays:
    kernel, vectors = model.kernel, model.support_vectors
    if callable(kernel.name):
        raise ValueError(
            "A model with a callable kernel cannot be saved, as a model file holds no code. "
            "Use kernel='precomputed'."
        )
    arrays = {
        "kind": "kernel",
        "kernel": kernel.name,
        "gamma": float(kernel.gamma),
        "degree": int(kernel.degree),
        "coef0": float(kernel.coef0),
        "n_features": model.n_features,
        "break_ties": bool(model.break_ties),
        "support": model.support,
        "n_support": model.n_support,
        "dual_coef": model.dual_coef,
        "intercept": model.intercept,
    }
    if model.calibration is not None:
        arrays["calibration"] = model.calibration
    if model.weights is not None:
        arrays["weights"] = model.weights
    if is_sparse(vectors):
        parts = ("data", "indices", "indptr")
        return arrays | {f"support_vectors_{part}": getattr(vectors, part) for part in parts}
    return arrays | {"support_vectors": vectors}


def _read_kernel(archive: Archive, classes: NDArray) -> KernelModel:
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
    return KernelModel(
        classes=classes,
        kernel=kernel,
        support_vectors=_read_support_vectors(archive, shape),
        support=support,
        n_support=n_support,
        dual_coef=archive.floats("dual_coef", k - 1, len(support)),
        intercept=archive.floats("intercept", n_pairs),
        n_features=n_features,
        break_ties=archive.flag("break_ties"),
        calibration=archive.floats("calibration", n_pairs, 2) if "calibration" in archive else None,
        weights=archive.floats("weights", n_pairs, n_features) if "weights" in archive else None,
        **_read_inputs(archive, classes, n_features),
    )


def _read_support_vectors(archive: Archive, shape: tuple[int, int]) -> Any:
    if "support_vectors_data" not in archive:
        return archive.floats("support_vectors", *shape)

    from scipy import sparse

    data = archive.floats("support_vectors_data", None)
    indices = archive.counts("support_vectors_indices", len(data))
    indptr = archive.counts("support_vectors_indptr", shape[0] + 1)
    ordered = indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all()
    archive.require(ordered and (indices < shape[1]).all(), "support_vectors point out of range")
    return sparse.csr_array((data, indices, indptr), shape)


def _read_inputs(archive: Archive, classes: NDArray, n_features: int) -> dict[str, Any]:
    """The fields that describe a model's input, which both kinds have."""
    inputs: dict[str, Any] = {}
    if "feature_names" in archive:
        inputs["feature_names"] = archive.array("feature_names", "U", n_features).astype(object)
    if "label_spellings" in archive:
        inputs["columns"] = _read_columns(archive, len(classes), n_features)
    return inputs


def _columns_arrays(columns: Columns) -> Arrays:
    arrays = {"label_spellings": _texts(columns.label_spellings), "index_base": columns.index_base}
    if scaling := columns.scaling:
        arrays |= {"scale_centre": scaling.centre, "scale_factor": scaling.factor}
    if table := columns.table:
        categories = table.categories.values()
        arrays |= {
            "table_names": _texts(table.names),
            "table_label": table.label,
            "table_header": table.header,
            "table_decimal": table.decimal,
            "numeric_names": _texts(table.means),
            "numeric_means": np.array(list(table.means.values()), float),
            "categorical_names": _texts(table.categories),
            "category_counts": np.array([len(levels) for levels in categories], int),
            "categories": _texts(level for levels in categories for level in levels),
        }
    return arrays


def _read_columns(archive: Archive, n_classes: int, n_features: int) -> Columns:
    scaling = None
    if "scale_centre" in archive or "scale_factor" in archive:
        scaling = Scaling(
            archive.floats("scale_centre", n_features), archive.floats("scale_factor", n_features)
        )
    return Columns(
        label_spellings=archive.texts("label_spellings", n_classes),
        scaling=scaling,
        table=_read_table_layout(archive, n_features) if "table_names" in archive else None,
        index_base=archive.integer("index_base", at_least=0),
    )


def _read_table_layout(archive: Archive, n_features: int) -> TableLayout:
    numeric, categorical = archive.texts("numeric_names"), archive.texts("categorical_names")
    means = archive.floats("numeric_means", len(numeric)).tolist()
    counts = archive.counts("category_counts", len(categorical)).tolist()
    levels = iter(archive.texts("categories", sum(counts)))
    names = archive.texts("table_names")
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


def _texts(strings: Any) -> NDArray:
    return np.array(list(strings), str)
