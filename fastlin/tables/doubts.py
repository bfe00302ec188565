"""Warnings about a table that can be used, but probably does not say what was meant."""

from collections.abc import Iterator

from numpy.typing import NDArray

from fastlin.tables.cells import is_number
from fastlin.tables.layout import TableLayout
from fastlin.tables.names import ColumnNames
from fastlin.tables.table import Table
from fastlin.tables.words import UNKNOWN_WORD, look_alikes

TOTALS = {"total", "totals", "grand total", "sum"}


def doubts_in_training(table: Table, layout: TableLayout, rows: NDArray) -> Iterator[str]:
    for name, levels in layout.categories.items():
        if pair := look_alikes(levels):
            yield f"{pair[0]!a} and {pair[1]!a} in {name} look alike, but are two categories"
        n_measured = sum(not level.isdecimal() and is_number(level) for level in levels)
        if n_measured > max(10, len(levels) / 2):
            yield f"{name} is one-hot encoded, although most of its values are measurements"
    if rows[-1]:
        yield from _row_of_totals(table)


def doubts_in_predicting(table: Table, names: ColumnNames, layout: TableLayout) -> Iterator[str]:
    yield from new_categories(table, names, layout)
    yield from _row_of_totals(table)


def new_categories(table: Table, names: ColumnNames, layout: TableLayout) -> Iterator[str]:
    for name, levels in layout.vocabularies.items():
        words = table.words(names.position(name)).distinct
        found = zip(words, levels.find(words, table.decimal), strict=True)
        unseen = [word for word, position in found if position == UNKNOWN_WORD]
        if not unseen or not levels.known:
            continue
        alike, example = levels.resemblance(unseen)
        if alike:
            yield f"{name} has {example}; it was put in no category"
        elif len(unseen) == len(words) > 1:
            yield f"none of the values of {name} was seen in training: it has {example}"


def _row_of_totals(table: Table) -> Iterator[str]:
    for position in filter(table.is_text, range(table.heading.width)):
        cell = table.cell(position, -1)
        if cell.casefold().rstrip(":") in TOTALS:
            codes = table.words(position).codes
            if (codes == codes[-1]).sum() == 1 < len(codes):
                yield f"the last row says {cell!r}, but was read as data: delete it if it is a sum"
                return
