"""Writes predictions to standard output or to a file."""

import io
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.dataset import Kept
from fastlin.extras import import_extra
from fastlin.models.atomic import replacing
from fastlin.readers.files import FOREIGN_SUFFIXES, compress, format_suffix
from fastlin.readers.tables import PARQUET_SUFFIXES
from fastlin.tables.cells import is_number
from fastlin.tables.table import Coded

DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA, NEEDS_QUOTES = re.compile(r" *[-=+@\t\r]"), re.compile(r'["\r\n]')
LINE_BREAKS = str.maketrans({"\n": r"\n", "\r": r"\r"})


@dataclass(frozen=True)
class Numbers:
    values: NDArray
    style: str = "%.6g"


Output = list[tuple[str, Coded | Numbers]]  # columns under their names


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


def write(path: str | None, kept: list[Kept], predicted: Output, headed: bool) -> None:
    """Without a heading there is one column, and it is CSV only in a file of such a name."""
    taken = {column.name for column in kept}
    predicted = [(_unused(name, taken), column) for name, column in predicted]
    if path and format_suffix(path) in PARQUET_SUFFIXES:
        return _write_parquet(path, kept, predicted)
    delimiter = DELIMITERS.get(format_suffix(path or ""), "," if headed else None)
    columns = [*((column.name, column.cells) for column in kept), *predicted]
    spell = partial(_cell, delimiter=delimiter) if delimiter else _line
    separator = delimiter or ""
    line = separator.join(getattr(column, "style", "%s") for _, column in columns) + "\n"
    rows = [
        line % row for row in zip(*(_cells(column, spell) for _, column in columns), strict=True)
    ]
    if delimiter and len(columns) == 1:  # an empty line would be no row
        rows = [row if row != "\n" else '""\n' for row in rows]
    heading = separator.join(spell(name) for name, _ in columns) + "\n" if headed else ""
    return _write(path, heading + "".join(rows))


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"predicted_{name}", taken) if name in taken else name


def _cells(column: Coded | Numbers, spell: Callable[[str], str]) -> list[Any]:
    if isinstance(column, Numbers):
        return column.values.tolist()
    spelled = ["" if _is_gap(cell) else spell(str(cell)) for cell in column.cells]
    return np.array([*spelled, ""], object)[column.codes].tolist()


def _is_gap(cell: Any) -> bool:
    return cell is None or cell != cell


def _line(text: str) -> str:
    return text.translate(LINE_BREAKS)


def _cell(text: str, delimiter: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    if FORMULA.match(text) and not is_number(text.strip(" ")):
        text = f"'{text}"
    if delimiter in text or NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _write(path: str | None, text: str) -> None:
    if path is None:
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        _save(path, text.encode())


def _write_parquet(path: str, kept: list[Kept], predicted: Output) -> None:
    arrow, content = import_extra("pyarrow", "tables"), io.BytesIO()

    def array(column: Coded | Numbers) -> Any:
        if isinstance(column, Numbers):
            return np.ascontiguousarray(column.values)
        return arrow.array(np.array([*column.cells, None], object)[column.codes], "string")

    columns = {one.name: array(one.cells) if one.stored is None else one.stored for one in kept}
    columns |= {name: array(column) for name, column in predicted}
    import_extra("pyarrow.parquet", "tables").write_table(arrow.table(columns), content)
    _save(path, content.getvalue())


def _save(path: str, content: bytes) -> None:
    with replacing(path) as file:
        file.write(compress(content, path))
