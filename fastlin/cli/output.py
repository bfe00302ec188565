"""Writes predictions to standard output or to a file."""

import csv
import io
import os
import sys
from pathlib import Path

from numpy.typing import NDArray

from fastlin.cli.labels import NUMBER
from fastlin.models.atomic import replacing

DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: str, inputs: list[str | None]) -> None:
    """Refuses, before any work is done, an output that cannot be written or is also an input."""
    if os.path.isdir(path or "."):
        raise ValueError(f"{path or '.'} is a folder: -o needs the name of a file")
    if not Path(path).parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {Path(path).parent}")
    if os.path.isfile(path) and any(name and os.path.samefile(path, name) for name in inputs):
        raise ValueError(f"{path} is also an input: give -o another name")


def write_labels(path: str | None, names: list[str], predicted: NDArray) -> None:
    if _delimiter(path):
        lines = [_row_of_names(path, [name]) for name in names]
    else:
        lines = [f"{name}\n" for name in names]
    _write(path, "".join([lines[position] for position in predicted.tolist()]))


def write_probabilities(path: str | None, names: list[str], probabilities: NDArray) -> None:
    line = (_delimiter(path) or ",").join(["%.6g"] * len(names)) + "\n"
    rows = [line % tuple(row) for row in probabilities.tolist()]
    _write(path, "".join([_row_of_names(path, names), *rows]))


def _delimiter(path: str | None) -> str | None:
    """The delimiter, if the output is a file that a spreadsheet would open."""
    return DELIMITERS.get(Path(path or "").suffix.lower())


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
        with replacing(path) as file:
            file.write(text.encode())
