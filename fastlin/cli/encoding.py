"""Turns a table into a matrix: numbers as they are, text one-hot, gaps filled."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.labels import NUMBER, gist
from fastlin.cli.summary import counted, listed
from fastlin.models.columns import TableLayout, fits_dense
from fastlin.readers.tables import Table

# A digit before any letter: 12 kg, $5 and <3 are numbers gone wrong, not categories.
STARTS_LIKE_A_NUMBER = re.compile(r"\W*\d")
COMMA_DECIMAL = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


class NamedTable:
    """A table whose columns have names. One that the file does not name goes by its number."""

    def __init__(self, table: Table, decimal: str, names: list[str] | None = None) -> None:
        self.table, self.decimal, self.path = table, decimal, table.path
        given = names or table.header or [""] * table.width
        self.names = [name or str(position + 1) for position, name in enumerate(given)]
        self._by_gist = defaultdict(list)
        for position, name in enumerate(self.names):
            self._by_gist[gist(name)].append(position)

    def find(self, name: str) -> list[int]:
        """The columns of exactly this name; failing those, of this name in another case."""
        alike = self._by_gist.get(gist(name), [])
        return [position for position in alike if self.names[position] == name] or alike

    def position(self, name: str) -> int:
        found = self.find(name)
        if len(found) > 1:
            raise ValueError(f"{self.path} has several columns named {name!r}: rename one")
        if not found:
            raise ValueError(f"{self.path} has no column {name!r}. {self.list_columns()}")
        return found[0]

    def choose(self, choices: Iterable[str]) -> list[int]:
        """The positions that a user means by names, numbers from 1, or lists of those."""
        positions = []
        for choice in choices:
            for word in [choice] if self.find(choice) else map(str.strip, choice.split(",")):
                numbered = word.isdecimal() and 1 <= int(word) <= len(self.names)
                by_number = numbered and not self.find(word)
                positions.append(int(word) - 1 if by_number else self.position(word))
        return positions

    def list_columns(self) -> str:
        if self.table.header is None:
            return f"Its columns are numbered 1 to {len(self.names)}"
        if self.table.width == 1:
            return "It reads as a single column: look for an unclosed quote or a rare delimiter"
        named = [name for name in self.table.header if name]
        return (
            f"Its first row holds: {listed(named, 30)}. If those are not the names of the columns, "
            "give --no-header, or --skip N for N lines above the header"
        )

    def numbers(self, position: int) -> NDArray:
        return self.table.numbers(position, self.decimal)

    def refuse_non_numbers(self, position: int, numbers: NDArray, way_out: str) -> None:
        for row in np.flatnonzero(np.isinf(numbers))[:1].tolist():
            cell = self.table.cell(position, row)
            if self.decimal == "." and COMMA_DECIMAL.fullmatch(cell):
                way_out = "Give --decimal , if the comma is a decimal mark"
            elif self.decimal == "," and NUMBER.fullmatch(cell):
                way_out = "Give --decimal . if the point is a decimal mark"
            raise ValueError(
                f"{self.place(position, row)}: {cell[:40]!r} is not a number. {way_out}"
            )

    def refuse_overflow(self, allowed: Container[str], way_out: str = "") -> None:
        """Cells under no name are a row index, or the overflow of a row that has too many."""
        for position, name in enumerate(self.table.header or []):
            if not name and self.names[position] not in allowed:
                for row in np.flatnonzero(self.table.words(position).codes >= 0)[:1].tolist():
                    raise ValueError(
                        f"{self.place(position, row)}: the header has no name for this cell. "
                        f"Correct the row or the header{way_out.format(position + 1)}"
                    )

    def place(self, position: int, row: int) -> str:
        return f"{self.path}, row {self.table.row_numbers[row]}, column {self.names[position]!r}"


def learn_layout(
    source: NamedTable, label: int, dropped: list[int], categorical: list[int], rows: NDArray
) -> TableLayout:
    """Decides what each column is, from the `rows` (a mask) that training uses."""
    source.refuse_overflow([source.names[i] for i in [label, *dropped]], ", or give --drop {}")
    means: dict[str, float] = {}
    categories: dict[str, list[str]] = {}
    for position, name in enumerate(source.names):
        if position == label or position in dropped:
            continue
        numbers = np.where(rows, source.numbers(position), np.nan)
        if np.isnan(numbers).all():
            continue

        if position in categorical or not np.isfinite(numbers).any():
            words = source.table.words(position)
            levels = [words.distinct[code] for code in np.unique(words.codes[rows]) if code >= 0]
            if position in categorical or not any(map(STARTS_LIKE_A_NUMBER.match, levels)):
                categories[name] = levels
                continue
        way_out = f"Correct it, or give --categorical {name!r} or --drop {name!r}"
        source.refuse_non_numbers(position, numbers, way_out)
        means[name] = float(np.nanmean(numbers))

    header = source.table.header is not None
    return TableLayout(source.names, source.names[label], means, categories, header, source.decimal)


def encode(source: NamedTable, layout: TableLayout, rows: NDArray) -> tuple[Any, list[str]]:
    """The matrix of the `rows` (a mask), and notes on what was filled in."""
    numeric, n_filled = _numeric_features(source, layout, rows)
    one_hot, n_missing, n_unseen = _one_hot_features(source, layout, rows)
    notes = [
        f"{counted(number, noun)} {outcome}"
        for number, noun, outcome in [
            (n_filled, "missing number", "set to the training mean"),
            (n_missing, "empty text cell", "put in no category"),
            (n_unseen, "text cell", "not seen in training, put in no category"),
        ]
        if number
    ]
    shape = len(numeric), len(layout.feature_names)
    hot_rows, hot_columns = np.nonzero(one_hot >= 0)
    hot = hot_rows, one_hot[hot_rows, hot_columns]
    if fits_dense(shape, numeric.size + one_hot.size):
        X = np.zeros(shape)
        X[:, : numeric.shape[1]], X[hot] = numeric, 1
        return X, notes

    from scipy import sparse

    X = sparse.csr_array(numeric)
    X.resize(shape)
    return X + sparse.csr_array((np.ones(len(hot_rows)), hot), shape), notes


def _numeric_features(
    source: NamedTable, layout: TableLayout, rows: NDArray
) -> tuple[NDArray, int]:
    features = np.empty((rows.sum(), len(layout.means)), order="F")
    n_filled = 0
    for feature, (name, mean) in enumerate(layout.means.items()):
        position = source.position(name)
        numbers = np.where(rows, source.numbers(position), 0)
        source.refuse_non_numbers(position, numbers, "The model needs a number here")
        missing = np.isnan(numbers)
        if missing.any() and np.isnan(mean):
            raise ValueError(
                f"{source.place(position, int(missing.argmax()))}: the number is missing, "
                "and only a model from `fastlin train` knows a mean to put there"
            )
        features[:, feature] = np.where(missing, mean, numbers)[rows]
        n_filled += int(missing.sum())
    return features, n_filled


def _one_hot_features(
    source: NamedTable, layout: TableLayout, rows: NDArray
) -> tuple[NDArray, int, int]:
    """For each row and text column, the feature that is 1; or a negative number for none."""
    missing, unseen = -1, -2
    hot = np.empty((rows.sum(), len(layout.categories)), np.int64)
    first = len(layout.means)
    for column, (name, levels) in enumerate(layout.categories.items()):
        features = {level: first + offset for offset, level in enumerate(levels)}
        words = source.table.words(source.position(name))
        by_code = np.array([*(features.get(word, unseen) for word in words.distinct), missing])
        hot[:, column] = by_code[words.codes[rows]]
        first += len(levels)
    return hot, int((hot == missing).sum()), int((hot == unseen).sum())
