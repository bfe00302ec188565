"""Says which cells of a table cannot be used, and what to do about them."""

import shlex
from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from fastlin.tables.cells import NUMBERS
from fastlin.tables.names import ColumnNames
from fastlin.tables.table import Table
from fastlin.tables.wording import listed

MOST_CELLS_SHOWN, MOST_COLUMNS_NAMED = 20, 200
DECIMAL_ADVICE = {
    ".": "Give --decimal . if the point is a decimal mark",
    ",": "Give --decimal , if the comma is a decimal mark",
}


def place(table: Table, names: ColumnNames, position: int, row: int) -> str:
    return f"row {table.first_row + row}, column {names.all[position]!r}"


def first_rows(marked: NDArray, positions: Sequence[int]) -> dict[int, int]:
    """For each position with a mark in its column of `marked`, the first row that has one."""
    columns = np.flatnonzero(marked.any(axis=0)).tolist()
    return {positions[i]: int(marked[:, i].argmax()) for i in columns}


def refuse_strays(
    table: Table, names: ColumnNames, strays: dict[int, int], used: Sequence[int], training: bool
) -> None:
    """One error for all the columns that hold a stray (position: row), or are `used` but nested."""
    unreadable = table.heading.unreadable
    nested = [position for position in used if position in unreadable]
    if not strays and not nested:
        return
    shown = list(strays)[:MOST_CELLS_SHOWN]
    cells = [table.cell(position, strays[position]) for position in shown]
    faults = [
        f"{place(table, names, position, strays[position])}: {cell[:40]!r} is not a number"
        for position, cell in zip(shown, cells, strict=True)
    ]
    if others := [names.all[position] for position in strays if position not in shown]:
        faults.append(f"nor are cells in {listed(others, MOST_COLUMNS_NAMED)}")
    faults += [
        f"column {names.all[position]!r} holds a {unreadable[position]} in each cell, not one value"
        for position in nested
    ]

    other_mark = "," if table.decimal == "." else "."
    has_other = any(other_mark in cell and NUMBERS[other_mark].fullmatch(cell) for cell in cells)
    if has_other and table.heading.from_file:
        advice = f". {DECIMAL_ADVICE[other_mark]}"
    elif training:
        advice = f". {_options_to_try(names, list(strays), nested)}"
    else:
        advice = ". The model needs a number there" if strays else ""
    raise ValueError(f"{names.path}, {'; '.join(faults)}{advice}")


def refuse_overflow(
    table: Table, names: ColumnNames, allowed: Container[int], training: bool
) -> None:
    """Cells under no name are a row index, or the overflow of a row that has too many."""
    for position in sorted(table.heading.unnamed):
        if position not in allowed and (filled := table.words(position).codes >= 0).any():
            where = place(table, names, position, int(filled.argmax()))
            fault = (
                "the other rows end before this cell. Correct the row"
                if table.heading.names is None
                else "the header has no name for this cell. Correct the row or the header"
            )
            way_out = f", or give --drop {position + 1}" if training else ""
            if table.heading.names and len(table.heading.unnamed) >= table.heading.width / 2:
                way_out += ". If the first row is a title, give --skip 1"
            raise ValueError(f"{names.path}, {where}: {fault}{way_out}")


def _options_to_try(names: ColumnNames, strays: list[int], nested: list[int]) -> str:
    def argument(positions: list[int]) -> str:
        if len(positions) > MOST_CELLS_SHOWN:
            return "COLUMNS"
        words = (str(i + 1) if "," in names.all[i] else names.all[i] for i in positions)
        return shlex.quote(",".join(words))

    if not names.heading.from_file:
        given = names.heading.names or range(names.heading.width)
        drop = f"drop={[given[i] for i in strays + nested][:MOST_COLUMNS_NAMED]}"
        categorical = f"categorical={[given[i] for i in strays][:MOST_COLUMNS_NAMED]} or "
        return f"Correct the table, or give {categorical if strays else ''}{drop}"
    drop = f"--drop {argument(strays + nested)}"
    if not strays:
        return f"Flatten the file, or give {drop}"
    return f"Correct the file, or give --categorical {argument(strays)} or {drop}"
