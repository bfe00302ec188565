"""The arrays that any kind of model may have: its classes, and how to read its input."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.models.archive import Archive, Arrays
from fastlin.models.columns import Columns
from fastlin.models.compact import (
    has_texts,
    read_texts,
    text_arrays,
)
from fastlin.tables.layout import TableLayout
from fastlin.tables.scaling import Scaling

Fields = dict[str, Any]  # the arguments of a model's constructor


def shared_arrays(fields: Fields) -> Arrays:
    arrays: Arrays = {}
    if fields.get("classes") is not None:
        classes = np.asarray(fields["classes"])
        arrays["classes"] = np.array(classes.tolist()) if classes.dtype.hasobject else classes
        arrays["classes_are_objects"] = classes.dtype.hasobject
    if fields["feature_names"] is not None:
        arrays |= text_arrays("feature_names", fields["feature_names"])
    if fields["columns"] is not None:
        arrays |= _columns_arrays(fields["columns"])
    return arrays


def read_classes(archive: Archive) -> NDArray:
    classes = archive.array("classes", "biufUSMm", None)
    archive.require(len(np.unique(classes)) == len(classes) >= 2, "classes repeat or are too few")
    return classes.astype(object) if archive.flag("classes_are_objects") else classes


def read_input(archive: Archive, n_classes: int, n_features: int) -> Fields:
    """The fields that describe a model's input. A model without classes has `n_classes` 0."""
    fields: Fields = {}
    if has_texts(archive, "feature_names"):
        fields["feature_names"] = np.array(read_texts(archive, "feature_names", n_features), object)
    if has_texts(archive, "label_spellings") or "from_pipeline" in archive:
        fields["columns"] = _read_columns(archive, n_classes, n_features)
    return fields


def _columns_arrays(columns: Columns) -> Arrays:
    arrays: Arrays = {"from_pipeline": True}
    if columns.from_file:
        arrays = text_arrays("label_spellings", columns.label_spellings)
        arrays["index_base"] = columns.index_base
    if scaling := columns.scaling:
        arrays |= {
            "scale_centre": scaling.centre,
            "scale_factor": scaling.factor,
            "scale_level": scaling.level,
        }
    if table := columns.table:
        categories = table.categories.values()
        arrays |= {
            **text_arrays("table_names", table.names),
            "table_label": table.label,
            "table_offset": table.offset,
            "table_header": table.header,
            "table_decimal": table.decimal,
            **text_arrays("numeric_names", table.means),
            "numeric_means": np.array(list(table.means.values()), float),
            **text_arrays("categorical_names", table.categories),
            "category_counts": np.array([len(levels) for levels in categories], int),
            **text_arrays("categories", (level for levels in categories for level in levels)),
        }
    return {name: array for name, array in arrays.items() if array is not None}


def _read_columns(archive: Archive, n_classes: int, n_features: int) -> Columns:
    scaling = None
    if "scale_centre" in archive or "scale_factor" in archive:
        scaling = Scaling(
            archive.floats("scale_centre", n_features),
            archive.floats("scale_factor", n_features),
            archive.floats("scale_level", n_features) if "scale_level" in archive else None,
        )
    table = _read_table_layout(archive, n_features) if has_texts(archive, "table_names") else None
    if "from_pipeline" in archive:
        return Columns([], scaling, table, from_file=False)
    return Columns(
        label_spellings=read_texts(archive, "label_spellings", n_classes),
        scaling=scaling,
        table=table,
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
        label=archive.choice("table_label", *names) if "table_label" in archive else None,
        offset=archive.choice("table_offset", *names) if "table_offset" in archive else None,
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
