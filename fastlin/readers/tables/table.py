"""A table in memory, whichever kind of file it came from."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.readers.files import FilePath
from fastlin.readers.tables.cells import MISSING, SPACES, to_number

# What pandas calls an index that had no name, once it has been through a file.
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Words:
    """A column as text: row i holds `distinct[codes[i]]`, or nothing if its code is −1."""

    distinct: list[str]
    codes: NDArray

    def counts(self, rows: NDArray) -> dict[str, int]:
        """How often each word occurs in the `rows` (a mask), if it does."""
        counts = np.bincount(self.codes[rows] + 1, minlength=len(self.distinct) + 1)[1:].tolist()
        return {word: count for word, count in zip(self.distinct, counts, strict=True) if count}


@dataclass(frozen=True)
class Heading:
    """What is known of a table's columns before their cells are read."""

    path: FilePath
    names: list[str] | None  # None without a header
    width: int
    typed: bool = False  # whether the file has a schema, as Parquet has
    text: frozenset[int] = frozenset()  # are strings by that schema
    unnamed: frozenset[int] = frozenset()  # have no name, or lie beyond the usual end of a row
    index: frozenset[int] = frozenset()  # hold the row labels that pandas stored
    unreadable: dict[int, str] = field(default_factory=dict)  # the types of nested columns


def index_columns(names: list[str], declared: Container[object] = ()) -> frozenset[int]:
    return frozenset(
        i for i, name in enumerate(names) if name in declared or INDEX_NAME.fullmatch(name)
    )


class Table:
    """Columns by position. Each is an array of numbers, or of strings and Nones."""

    def __init__(
        self, heading: Heading, columns: list[NDArray], first_row: int, decimal: str
    ) -> None:
        self.heading, self.decimal = heading, decimal
        self.first_row = first_row  # its number in messages
        self.n_rows = len(columns[0]) if columns else 0
        if not self.n_rows:
            raise ValueError(f"{heading.path} has no rows of data")
        self._columns = columns
        self._words: dict[int, Words] = {}
        self._numbers: dict[int, NDArray] = {}

    def is_text(self, position: int) -> bool:
        return self._columns[position].dtype.hasobject

    def words(self, position: int) -> Words:
        """A column's words in sorted order, without the spaces around them."""
        if position not in self._words:
            codes, cells = import_extra("pandas", "tables").factorize(self._columns[position])
            words = [str(cell).strip(SPACES) for cell in cells]
            distinct = sorted(set(words) - MISSING)
            ranks = {word: rank for rank, word in enumerate(distinct)}
            by_code = np.array([*(ranks.get(word, -1) for word in words), -1])
            self._words[position] = Words(distinct, by_code[codes])
        return self._words[position]

    def numbers(self, positions: Sequence[int]) -> NDArray:
        """Rows × positions: NaN where a cell is missing, infinite where it is no number."""
        numbers = np.empty((len(positions), self.n_rows))
        for line, position in zip(numbers, positions, strict=True):
            line[:] = self._parsed(position) if self.is_text(position) else self._columns[position]
        return numbers.T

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
                blank = blank[np.isnan(self._columns[position][blank])]
        return np.isin(rows, blank)

    def _parsed(self, position: int) -> NDArray:
        if position not in self._numbers:
            words = self.words(position)
            by_code = np.array(
                [*(to_number(word, self.decimal) for word in words.distinct), np.nan]
            )
            self._numbers[position] = by_code[words.codes]
        return self._numbers[position]
