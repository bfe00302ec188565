"""A table in memory, whichever kind of file or data frame it came from."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.tables.cells import MISSING, SPACES, to_number

# What pandas calls an index that had no name, once it has been through a file.
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Words:
    """A column as text: row i holds `distinct[codes[i]]`, or nothing if its code is −1."""

    distinct: list[str]
    codes: NDArray

    def counts(self, rows: NDArray) -> dict[str, int]:
        """How often each word occurs in the `rows` (a mask), if it does."""
        codes = self.codes if rows.all() else self.codes[rows]
        counts = np.bincount(codes + 1, minlength=len(self.distinct) + 1)[1:].tolist()
        return {word: count for word, count in zip(self.distinct, counts, strict=True) if count}


@dataclass(frozen=True)
class Coded:
    """A column whose equal cells are stored once, untidied: row i holds `cells[codes[i]]`."""

    cells: NDArray  # each occurs in a row
    codes: NDArray  # −1 for nothing

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> object:
        return self.cells[self.codes[row]] if self.codes[row] >= 0 else None

    def words(self) -> Words:
        words = ["" if cell is None else str(cell).strip(SPACES) for cell in self.cells]
        distinct = sorted(set(words) - MISSING)
        ranks = {word: rank for rank, word in enumerate(distinct)}
        by_code = np.array([*(ranks.get(word, -1) for word in words), -1])
        return Words(distinct, by_code.take(self.codes))


Column = NDArray | Coded


@dataclass(frozen=True)
class Heading:
    """What is known of a table's columns before their cells are read."""

    path: str | PathLike[str]  # or what to call a data frame
    names: list[str] | None  # None without a header
    width: int
    typed: bool = False  # whether the file has a schema, as Parquet has
    text: frozenset[int] = frozenset()  # are strings by that schema
    boolean: frozenset[int] = frozenset()  # are true or false by that schema
    unnamed: frozenset[int] = frozenset()  # have no name, or lie beyond the usual end of a row
    index: frozenset[int] = frozenset()  # hold the row labels that pandas stored
    unreadable: dict[int, str] = field(default_factory=dict)  # the types of nested columns
    from_file: bool = True  # whether advice is for the command line, or for Python


def index_columns(names: list[str], declared: Container[object] = ()) -> frozenset[int]:
    return frozenset(
        i for i, name in enumerate(names) if name in declared or INDEX_NAME.fullmatch(name)
    )


class Table:
    """Columns by position. Each is an array of numbers, one of strings and Nones, or Coded."""

    def __init__(
        self, heading: Heading, columns: Sequence[Column], first_row: int, decimal: str
    ) -> None:
        self.heading, self.decimal = heading, decimal
        self.first_row = first_row  # its number in messages
        self.n_rows = len(columns[0]) if columns else 0
        if not self.n_rows:
            raise ValueError(f"{heading.path} has no rows of data")
        self.stored: dict[int, Any] = {}  # Arrow's own columns, if a reader kept any
        self._columns = list(columns)
        self._words: dict[int, Words] = {}
        self._numbers: dict[int, NDArray] = {}

    def is_text(self, position: int) -> bool:
        column = self._columns[position]
        return isinstance(column, Coded) or column.dtype.hasobject

    def coded(self, position: int) -> Coded:
        column = self._columns[position]
        if isinstance(column, Coded):
            return column
        if not column.dtype.hasobject:
            return Coded(*np.unique(column, return_inverse=True))
        codes, cells = import_extra("pandas", "tables").factorize(column)
        coded = self._columns[position] = Coded(cells, codes)
        return coded

    def words(self, position: int) -> Words:
        """A column's words in sorted order, without the spaces around them."""
        if position not in self._words:
            self._words[position] = self.coded(position).words()
        return self._words[position]

    def numbers(self, positions: Sequence[int]) -> NDArray:
        """Rows × positions: NaN where a cell is missing, infinite where it is no number."""
        numbers = np.empty((len(positions), self.n_rows))
        for line, position in zip(numbers, positions, strict=True):
            line[:] = self.numbers_in(position)
        return numbers.T

    def numbers_in(self, position: int) -> NDArray:
        """One such column, of any numeric type. It may be the user's own: only read it."""
        return (
            self._parsed(position)
            if self.is_text(position)
            else np.asarray(self._columns[position])
        )

    def cell(self, position: int, row: int) -> str:
        return str(self._columns[position][row]).strip(SPACES)

    def is_blank(self, rows: NDArray) -> NDArray:
        """Which of these rows have no value in any column."""
        blank = rows
        for position in sorted(range(len(self._columns)), key=self.is_text):  # the quick ones first
            if not len(blank):
                break
            if self.is_text(position):
                blank = blank[self.words(position).codes[blank] < 0]
            else:
                blank = blank[np.isnan(np.asarray(self._columns[position])[blank])]
        return np.isin(rows, blank)

    def _parsed(self, position: int) -> NDArray:
        if position not in self._numbers:
            words = self.words(position)
            if position in self.heading.boolean:
                numbers = [float(word == "true") for word in words.distinct]
            else:
                numbers = [to_number(word, self.decimal) for word in words.distinct]
            self._numbers[position] = np.array([*numbers, np.nan])[words.codes]
        return self._numbers[position]
