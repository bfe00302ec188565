"""Writes predictions to standard output or to a file."""

import csv
import io
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.models.atomic import replacing
from fastlin.readers.files import FOREIGN_SUFFIXES, compress, format_suffix
from fastlin.readers.tables import PARQUET_SUFFIXES
from fastlin.tables.cells import NUMBER

DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LINE_BREAKS = str.maketrans({"\n": r"\n", "\r": r"\r"})


def check_output(path: str, inputs: list[str | None]) -> None:
    """Refuses, before any work is done, an output that cannot be written or is also an input."""
    if os.path.isdir(path or "."):
        raise ValueError(f"{path or '.'} is a folder: -o needs the name of a file")
    if not Path(path).parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {Path(path).parent}")
    if os.path.isfile(path) and any(name and os.path.samefile(path, name) for name in inputs):
        raise ValueError(f"{path} is also an input: give -o another name")


def check_format(path: str) -> None:
    """Refuses a name that promises a format that predictions are not written in."""
    if (suffix := format_suffix(path)) in FOREIGN_SUFFIXES:
        raise ValueError(f"{path}: fastlin writes no {suffix} files, but .csv, .tsv and .parquet")


def write_labels(path: str | None, title: str, names: list[str], predicted: NDArray) -> None:
    """`title` names the column of a Parquet file."""
    if path and format_suffix(path) in PARQUET_SUFFIXES:
        return _write_parquet(path, {title: np.array(names, object)[predicted]})
    if _delimiter(path):
        lines = [_row_of_names(path, [name]) for name in names]
    else:
        lines = [f"{name.translate(LINE_BREAKS)}\n" for name in names]
    return _write(path, "".join([lines[position] for position in predicted.tolist()]))


def write_probabilities(path: str | None, names: list[str], probabilities: NDArray) -> None:
    if path and format_suffix(path) in PARQUET_SUFFIXES:
        return _write_parquet(path, dict(zip(names, probabilities.T, strict=True)))
    line = (_delimiter(path) or ",").join(["%.6g"] * len(names)) + "\n"
    rows = [line % tuple(row) for row in probabilities.tolist()]
    return _write(path, "".join([_row_of_names(path, names), *rows]))


def _delimiter(path: str | None) -> str | None:
    """The delimiter, if the output is a file that a spreadsheet would open."""
    return DELIMITERS.get(format_suffix(path or ""))


def _row_of_names(path: str | None, names: list[str]) -> str:
    delimiter, text = _delimiter(path), io.StringIO()
    cells = map(_inert, names) if delimiter else names
    csv.writer(text, delimiter=delimiter or ",", lineterminator="\n").writerow(cells)
    return text.getvalue()


def _inert(label: str) -> str:
    """An apostrophe keeps a spreadsheet from running the label as a formula."""
    return (
        f"'{label}" if label.startswith(FORMULA_STARTS) and not NUMBER.fullmatch(label) else label
    )


def _write(path: str | None, text: str) -> None:
    if path is None:
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        _save(path, text.encode())


def _write_parquet(path: str, columns: dict[str, Any]) -> None:
    table, content = import_extra("pyarrow", "tables").table(columns), io.BytesIO()
    import_extra("pyarrow.parquet", "tables").write_table(table, content)
    _save(path, content.getvalue())


def _save(path: str, content: bytes) -> None:
    with replacing(path) as file:
        file.write(compress(content, path))
