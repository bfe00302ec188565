"""Arrow's columns as those of a Table, whether they come from Parquet or from a data frame."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.tables.table import Coded, Column, Heading

arrow = import_extra("pyarrow", "tables")
compute = import_extra("pyarrow.compute", "tables")
types = arrow.types

TEXT_TYPE = re.compile("string|binary")  # also when large, a view, or in a dictionary


def with_types(heading: Heading, schema: dict[int, Any]) -> Heading:
    """Adds what Arrow's types, by position, say of the columns."""
    kinds = {position: _storage(kind) for position, kind in schema.items()}
    return replace(
        heading,
        typed=True,
        text=frozenset(i for i, kind in kinds.items() if TEXT_TYPE.search(str(kind))),
        boolean=frozenset(i for i, kind in kinds.items() if types.is_boolean(kind)),
        unreadable={
            i: str(kind).partition("<")[0] for i, kind in kinds.items() if types.is_nested(kind)
        },
    )


def convert(column: Any, as_text: bool, source: str, first_row: int) -> Column:
    """A chunked array as numbers or text. `as_text` keeps every digit of integers and decimals."""
    kind = column.type.value_type if types.is_dictionary(column.type) else column.type
    if types.is_nested(_storage(kind)) or types.is_null(kind) or not len(column):
        return Coded(np.empty(0, object), np.full(len(column), -1))
    if types.is_floating(kind) or (types.is_integer(kind) and not as_text):
        return column.cast(kind).to_numpy()
    if types.is_decimal(kind) and not as_text:  # a direct cast is not rounded correctly
        return column.cast("string").cast("double").to_numpy()

    coded = _coded(column)
    # NumPy's strings, and so model files, cannot hold that character.
    if "\0" in "".join(filter(None, coded.cells.tolist())):
        row = next(row for row in range(len(coded)) if "\0" in str(coded[row]))
        raise ValueError(f"{source}, row {first_row + row} holds a NUL character")
    return coded


def as_printed(column: Any) -> Any:
    """As text, the way that Python prints its cells."""
    return arrow.chunked_array([_printed(column)], "large_string")


def _coded(column: Any) -> Coded:
    """Each distinct cell is spelled once."""
    if types.is_dictionary(column.type):
        stored = column.combine_chunks()
        used = stored.indices.dictionary_encode()
        return Coded(_spelled(stored.dictionary)[used.dictionary.to_numpy()], _codes(used))
    if isinstance(column.type, arrow.BaseExtensionType):  # such as UUIDs, which Arrow cannot hash
        column = as_printed(column)
    elif str(column.type) == "string_view":
        column = column.cast("large_string")
    encoded = column.dictionary_encode().combine_chunks()
    return Coded(_spelled(encoded.dictionary), _codes(encoded))


def _codes(encoded: Any) -> NDArray:
    indices = encoded.indices
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


def _spelled(cells: Any) -> NDArray:
    kind = cells.type
    if getattr(kind, "tz", None):
        cells = cells.cast(arrow.timestamp(kind.unit, "UTC"))
    try:
        text = cells.cast("large_string")
    except (arrow.ArrowInvalid, arrow.ArrowNotImplementedError):  # bytes that are not UTF-8
        return _printed(cells)
    if types.is_temporal(kind):  # a time's spelling must not depend on the stored unit
        text = compute.replace_substring_regex(text, r"(\.\d*[1-9])0*|\.0+", r"\1")
        text = compute.replace_substring(text, "Z", "+00")
    return text.to_numpy(zero_copy_only=False)


def _printed(cells: Any) -> NDArray:
    return np.array([None if cell is None else str(cell) for cell in cells.to_pylist()], object)


def _storage(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)
