"""Decides what each column of a training table is: numbers, categories, or of no use."""

import math
import re
from collections.abc import Callable, Collection
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.faults import first_rows, refuse_overflow, refuse_strays
from fastlin.cli.names import ColumnNames
from fastlin.cli.summary import counted, listed
from fastlin.models.columns import TableLayout
from fastlin.readers.tables import Table
from fastlin.readers.tables.cells import is_gap, is_number

# A digit before any letter: 12 kg, $5 and <3 are numbers gone wrong, not categories.
STARTS_LIKE_A_NUMBER = re.compile(r"\W*\d")


class Kind(Enum):
    NUMBERS = auto()
    CATEGORIES = auto()
    IDENTIFIERS = auto()


def learn_layout(
    table: Table,
    names: ColumnNames,
    label: int,
    dropped: Collection[int],
    categorical: Collection[int],
    rows: NDArray,
) -> tuple[TableLayout, list[str]]:
    """The layout that the `rows` (a mask) call for, and notes on the columns left out."""
    refuse_overflow(table, names, {label, *dropped}, training=True)
    index = table.heading.index - {label, *categorical}
    used = sorted(set(range(len(names.all))) - {label, *dropped, *index})
    numeric, identifiers, categories = [], [], {}
    for position in used:
        if position not in categorical and not table.is_text(position):
            numeric.append(position)
            continue
        counts = table.words(position).counts(rows)
        kind = Kind.CATEGORIES
        if position not in categorical:
            kind = _kind(counts, rows.sum(), declared_text=position in table.heading.text)
        if kind is Kind.NUMBERS:
            numeric.append(position)
        elif kind is Kind.IDENTIFIERS:
            identifiers.append(names.all[position])
        elif counts:
            categories[names.all[position]] = list(counts)

    numbers = table.numbers(numeric)
    numbers[~rows] = np.nan
    refuse_strays(table, names, first_rows(np.isinf(numbers), numeric), used, training=True)
    means = dict(zip((names.all[position] for position in numeric), _means(numbers), strict=True))
    layout = TableLayout(
        names=[name for position, name in enumerate(names.all) if position not in index],
        label=names.all[label],
        means={name: mean for name, mean in means.items() if not math.isnan(mean)},
        categories=categories,
        header=table.heading.names is not None,
        decimal=table.decimal,
    )
    left_out = {
        "with a different text in nearly every row": identifiers,
        "as the index that pandas stored": [names.all[i] for i in sorted(index - {*dropped})],
    }
    return layout, [
        f"{counted(len(columns), 'column')} left out, {reason}: {listed(columns)}"
        for reason, columns in left_out.items()
        if columns
    ]


def _kind(counts: dict[str, int], n_rows: int, declared_text: bool) -> Kind:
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


def _means(numbers: NDArray) -> list[float]:
    """NaN for a column without numbers. Overwrites the gaps."""
    missing = np.isnan(numbers)
    numbers[missing] = 0
    with np.errstate(invalid="ignore"):
        return (numbers.sum(axis=0) / (len(numbers) - missing.sum(axis=0))).tolist()
