"""Opens a table, and notices when its first row may be data and not names."""

from argparse import Namespace

from fastlin.readers.tables import Heading, Table, TableFile, TextFormat, open_table
from fastlin.tables.cells import is_gap, is_number, to_number


def open_with(path: str, options: Namespace, header: bool, decimal: str) -> TableFile:
    """`header` and `decimal` hold unless the options say otherwise."""
    form = TextFormat(
        header if options.header is None else options.header,
        options.delimiter,
        options.decimal or decimal,
        options.encoding or TextFormat.encoding,
        options.skip,
    )
    file = open_table(path, form)
    names = None if file.heading.typed else file.heading.names
    if options.header is None and names and all(map(is_number, names)):
        raise header_in_doubt(path, "holds only numbers")
    return file


def header_in_doubt(path: str, reason: str) -> ValueError:
    return ValueError(
        f"{path}, row 1 {reason}: give --no-header if it is data, or --header if they are names"
    )


def holds_no_words(heading: Heading) -> bool:
    names = [] if heading.typed else heading.names or []
    return bool(names) and all(is_number(name) or is_gap(name) for name in names)


def header_is_data(table: Table, label_by_number: bool) -> bool:
    """Whether the names of the columns would pass for their cells.

    Numbers alone prove nothing, as years and wavelengths name columns.
    """
    names = table.heading.names
    if names is None or table.heading.typed:
        return False
    numeric = [position for position in range(len(names)) if not table.is_text(position)]
    if not all(is_number(names[position]) or is_gap(names[position]) for position in numeric):
        return False
    textual = [i for i, name in enumerate(names) if name and table.is_text(i)]
    n_recurring = sum(names[position] in table.words(position).distinct for position in textual)
    numeric = [position for position in numeric if is_number(names[position])]
    if not numeric:
        return n_recurring > len(textual) / 2
    if n_recurring:
        return True
    # The first row may still be the only one of its class.
    if not label_by_number or all(names[position].isdecimal() for position in numeric):
        return False
    first = [to_number(names[position], table.decimal) for position in numeric]
    others = table.numbers(numeric)
    return ((others <= first).any(axis=0) & (others >= first).any(axis=0)).mean() >= 0.5
