"""Splits delimited text into records in Python: for its first rows, and to explain a fault."""

import csv
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fastlin.tables.cells import SPACES, is_number, to_number

WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
DELIMITERS = (",", "\t", ";", "|")


@dataclass(frozen=True)
class Record:
    cells: list[str]  # without the spaces around them
    line: int  # the first that it lies on, from 1
    lines: list[str]  # several if a quoted cell holds a line break


def records(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """Skips empty lines. Takes no more from `lines` than the records that it has yielded."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for cells in _split(take(), delimiter):
        if len(cells) > 1 or taken[0].strip():
            yield Record([cell.strip(SPACES) for cell in cells], first_line, taken.copy())
        first_line += len(taken)
        taken.clear()


def guess_delimiter(lines: list[str], suffix: str, decimal: str) -> str:
    """Of the delimiters that split the first line, the one that gives even rows of numbers."""
    splits = {
        delimiter: rows
        for delimiter in (*DELIMITERS, WHITESPACE)
        if any(delimiter in line for line in lines)
        and (rows := [record.cells for record in records(lines, delimiter)])
        and len(rows[0]) > 1
    }
    by_spaces = splits.pop(WHITESPACE, None)
    if suffix in (".csv", ".tsv"):
        by_spaces = None
    if suffix == ".tsv" and "\t" in splits:
        return "\t"
    if decimal == "," and "," in splits:
        one_column = all(not math.isinf(to_number(line.strip(), ",")) for line in lines)
        if len(splits) > 1 or one_column or (by_spaces and _share_of_numbers(by_spaces) > 0.5):
            del splits[","]

    if not splits:  # one column, unless spaces split it
        return WHITESPACE if by_spaces else "\t" if suffix == ".tsv" or decimal == "," else ","
    if len(splits) == 1 and not by_spaces:
        return next(iter(splits))
    best = max(splits, key=lambda delimiter: _plausibility(splits[delimiter]))
    if by_spaces and not _share_of_numbers(splits[best]) and _share_of_numbers(by_spaces) > 0.5:
        return WHITESPACE
    return best


def has_open_quote(record: Record, delimiter: str) -> bool:
    """Whether a quoted cell runs past its line, to the end of the file or into a later cell."""
    if len(record.lines) == 1:
        return record.cells[-1].endswith("\n")
    try:
        list(_split((line.rstrip(" \n") + "\n" for line in record.lines), delimiter, strict=True))
    except csv.Error:
        return True
    return False


def looks_like_rows(record: Record, delimiter: str, width: int) -> bool:
    """Whether a record's lines would be rows but for two stray quotes, such as ditto marks."""
    rows = list(_split((line.replace('"', "") for line in record.lines if line.strip()), delimiter))
    if width == 1 or any(len(row) != width for row in rows):
        return False
    columns = zip(*rows, strict=True)
    return len(rows) >= 10 or any(all(map(is_number, column)) for column in columns)


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _plausibility(rows: list[list[str]]) -> tuple[float, int]:
    evenness = sum(len(row) == len(rows[0]) for row in rows) / len(rows)
    return evenness + _share_of_numbers(rows), len(rows[0])


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell for row in rows for cell in row[:100]]
    return sum(map(is_number, cells)) / len(cells)
