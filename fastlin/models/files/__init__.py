"""Between a model's fields and the arrays of its file, which docs/model-format.md describes."""

from fastlin.models.archive import FilePath, open_archive, write_archive
from fastlin.models.files import kernel_arrays, linear_arrays
from fastlin.models.files.shared import Fields, shared_arrays

FAMILIES = {kind: own for own in (linear_arrays, kernel_arrays) for kind in own.MODEL_KINDS}

# All that version 1 has. Its readers would pass over any other array, and predict wrongly.
FIRST_KINDS = "linear", "kernel"
FIRST_ARRAYS = {
    *("kind", "classes", "classes_are_objects", "feature_names", "link", "coef", "intercept"),
    *("kernel", "gamma", "degree", "coef0", "n_features", "support", "n_support", "dual_coef"),
    *("support_vectors", "break_ties", "calibration", "weights"),
    *("support_vectors_data", "support_vectors_indices", "support_vectors_indptr"),
    *("label_spellings", "index_base", "scale_centre", "scale_factor"),
    *("table_names", "table_label", "table_header", "table_decimal"),
    *("numeric_names", "numeric_means", "categorical_names", "category_counts", "categories"),
}


def write_model(path: FilePath, kind: str, fields: Fields) -> None:
    arrays = {"kind": kind} | FAMILIES[kind].arrays_of(kind, fields) | shared_arrays(fields)
    write_archive(path, arrays, 1 if kind in FIRST_KINDS and arrays.keys() <= FIRST_ARRAYS else 2)


def read_model(path: FilePath) -> tuple[str, Fields]:
    """The kind of model in a file, and its fields."""
    with open_archive(path) as archive:
        kind = archive.choice("kind", *FAMILIES)
        return kind, FAMILIES[kind].read(kind, archive)
