"""Warnings about a table that can be used, but probably does not say what was meant."""

from collections.abc import Iterator

from fastlin.cli.labels import UNKNOWN_WORD, find_words, look_alikes, resemblance
from fastlin.cli.names import ColumnNames
from fastlin.models.columns import TableLayout
from fastlin.readers.tables import Table
from fastlin.readers.tables.cells import is_number

TOTALS = {"total", "totals", "grand total", "sum"}


def doubts_in_training(table: Table, layout: TableLayout, label: int) -> Iterator[str]:
    for name, levels in layout.categories.items():
        if pair := look_alikes(levels):
            yield f"{pair[0]!a} and {pair[1]!a} in {name} look alike, but are two categories"
        n_measured = sum(not level.isdecimal() and is_number(level) for level in levels)
        if n_measured > max(10, len(levels) / 2):
            yield f"{name} is one-hot encoded, although most of its values are measurements"
    if table.words(label).codes[-1] >= 0:
        yield from _row_of_totals(table)


def doubts_in_predicting(table: Table, names: ColumnNames, layout: TableLayout) -> Iterator[str]:
    for name, levels in layout.categories.items():
        words = table.words(names.position(name)).distinct
        found = zip(words, find_words(words, levels, table.decimal), strict=True)
        unseen = [word for word, position in found if position == UNKNOWN_WORD]
        if not unseen or not levels:
            continue
        alike, example = resemblance(unseen, levels)
        if alike:
            yield f"{name} has {example}; it was put in no category"
        elif len(unseen) == len(words) > 1:
            yield f"none of the values of {name} was seen in training: it has {example}"
    yield from _row_of_totals(table)


def _row_of_totals(table: Table) -> Iterator[str]:
    for position in filter(table.is_text, range(table.heading.width)):
        cell = table.cell(position, -1)
        if cell.casefold().rstrip(":") in TOTALS:
            codes = table.words(position).codes
            if (codes == codes[-1]).sum() == 1 < len(codes):
                yield f"the last row says {cell!r}, but was read as data: delete it if it is a sum"
                return
