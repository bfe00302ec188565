"""Decides what each column of a training table is: numbers, categories, or of no use."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from fastlin.tables.cells import is_gap, is_number
from fastlin.tables.encoding import mean_of
from fastlin.tables.faults import first_rows, refuse_overflow, refuse_strays
from fastlin.tables.layout import TableLayout
from fastlin.tables.names import ColumnNames
from fastlin.tables.table import Coded, Table

# A digit before any letter: 12 kg, $5 and <3 are numbers gone wrong, not categories.
STARTS_LIKE_A_NUMBER = re.compile(r"\W*\d")
KEYS_READ = 2000


class Kind(Enum):
    NUMBERS = auto()
    CATEGORIES = auto()
    IDENTIFIERS = auto()


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns, by position."""

    label: int | None = None
    dropped: Collection[int] = ()
    categorical: Collection[int] = ()
    min_frequency: int = 1  # a category in fewer rows gets no feature


def learn_layout(
    table: Table, names: ColumnNames, roles: Roles, rows: NDArray
) -> tuple[TableLayout, dict[str, list[str]]]:
    """The layout that the `rows` (a mask) call for, and the columns left out for each reason."""
    label = set() if roles.label is None else {roles.label}
    refuse_overflow(table, names, {*label, *roles.dropped}, training=True)
    index = table.heading.index - {*label, *roles.categorical}
    used = sorted(set(range(len(names.all))) - {*label, *roles.dropped, *index})
    numeric, identifiers, categories = [], [], {}
    for position in used:
        kind = Kind.CATEGORIES if position in roles.categorical else _kind(table, position, rows)
        if kind is Kind.NUMBERS:
            numeric.append(position)
        elif kind is Kind.IDENTIFIERS:
            identifiers.append(names.all[position])
        else:
            counts = table.words(position).counts(rows)
            if levels := [word for word, count in counts.items() if count >= roles.min_frequency]:
                categories[names.all[position]] = levels

    chosen = slice(None) if rows.all() else rows
    means = {position: mean_of(table.numbers_in(position)[chosen]) for position in numeric}
    suspects = [position for position, mean in means.items() if not math.isfinite(mean)]
    strays = first_rows(np.isinf(table.numbers(suspects)) & rows[:, None], suspects)
    refuse_strays(table, names, strays, used, training=True)
    layout = TableLayout(
        names=[name for position, name in enumerate(names.all) if position not in index],
        label=None if roles.label is None else names.all[roles.label],
        means={names.all[i]: mean for i, mean in means.items() if not math.isnan(mean)},
        categories=categories,
        header=table.heading.names is not None,
        decimal=table.decimal,
    )
    stored_index = [names.all[i] for i in sorted(index - {*roles.dropped})]
    left_out = {
        "with a different text in nearly every row": identifiers,
        "as the index that pandas stored": stored_index,
    }
    return layout, {reason: columns for reason, columns in left_out.items() if columns}


def _kind(table: Table, position: int, rows: NDArray) -> Kind:
    if not table.is_text(position):
        return Kind.NUMBERS
    declared_text, column = position in table.heading.text, table.coded(position)
    if len(column.cells) == len(column) > 2 * KEYS_READ and rows.all():
        # No cell repeats, so a sample tells keys from numbers, without reading each in Python.
        sample = column.cells[:: len(column) // KEYS_READ]
        words = Coded(sample, np.arange(len(sample))).words().distinct
        if _kind_of_text(dict.fromkeys(words, 1), len(sample), declared_text) is Kind.IDENTIFIERS:
            return Kind.IDENTIFIERS
    return _kind_of_text(table.words(position).counts(rows), int(rows.sum()), declared_text)


def _kind_of_text(counts: dict[str, int], n_rows: int, declared_text: bool) -> Kind:
    """What a column of text is, from how often it holds each word."""
    values = {word: count for word, count in counts.items() if not is_gap(word)}
    n_values = sum(values.values())
    if not n_values:  # "None" or nothing
        return Kind.CATEGORIES

    def share(test: Callable[[str], object]) -> float:
        return sum(count for word, count in values.items() if test(word)) / n_values

    like_numbers = share(STARTS_LIKE_A_NUMBER.match)
    if like_numbers >= 0.5 and share(is_number) >= 0.5:
        return Kind.NUMBERS
    is_text = declared_text or like_numbers < 0.5
    # A few names in a small table, or a few remarks in an otherwise empty column, do no harm.
    many = len(values) >= min(max(20, n_rows / 2), 1000)
    # Most hexadecimal keys start with a digit, but unlike amounts with a unit, many do not.
    if many and len(values) >= 0.9 * n_values and (is_text or like_numbers < 0.9):
        return Kind.IDENTIFIERS
    return Kind.CATEGORIES if is_text else Kind.NUMBERS
