"""Reads delimited text, such as CSV, and refuses the files that a parser would misread."""

import io
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import NoReturn

from fastlin._native.machine import require_memory
from fastlin.extras import import_extra
from fastlin.readers.files import FilePath, format_suffix, open_data
from fastlin.readers.tables.parsing import Parser
from fastlin.readers.tables.records import (
    Record,
    guess_delimiter,
    has_open_quote,
    looks_like_rows,
    records,
)
from fastlin.tables.cells import is_gap, to_number
from fastlin.tables.table import Heading, Table, index_columns

# The first rows decide the width and what is text, and fewer still the delimiter.
HEAD_ROWS, HEAD_BYTES, GUESS_LINES = 1000, 2**19, 50
BYTES_PER_CELL = 16  # a number or a pointer, in its piece and in its column
EXCEL_DELIMITER_LINE = re.compile(rb'"?sep=([,;|\t])"?\n')


@dataclass(frozen=True)
class TextFormat:
    header: bool = True
    delimiter: str | None = None  # None to guess it
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip: int = 0


class DelimitedFile:
    def __init__(self, path: FilePath, form: TextFormat) -> None:
        self._pandas = import_extra("pandas", "tables")
        self._path, self._decimal = path, form.decimal
        self._text = _read_as_utf8(path, form.encoding)
        stream = io.BytesIO(self._text)
        skipped = len(list(islice(stream, form.skip)))
        self._start, self._first_line = stream.tell(), skipped + 1  # of the rows still to read
        self._delimiter = form.delimiter or ""
        if named := EXCEL_DELIMITER_LINE.match(self._text, self._start):
            self._start, self._first_line = named.end(), self._first_line + 1
            self._delimiter = self._delimiter or named[1].decode()
        if not self._delimiter:
            lines = self._stream().readlines(HEAD_BYTES)[:GUESS_LINES]
            sample = [line.decode() for line in lines]
            self._delimiter = guess_delimiter(sample, format_suffix(path), form.decimal)

        names = self._take_header() if form.header else None
        self._head = self._read_head()
        self.heading = _heading(path, names, self._head)

    def read(self, as_text: Collection[int] = (), n_threads: int = 1) -> Table:
        """The columns `as_text`, and all that hold anything but numbers, keep their spelling."""
        n_lines, width = self._text.count(b"\n", self._start), self.heading.width
        job = f"{self._path}, with {n_lines:,} lines and {width:,} columns,"
        require_memory(BYTES_PER_CELL * n_lines * width, job)
        textual = {*as_text, *self._columns_that_start_with_text()}
        parser = Parser(self._delimiter, self._decimal, width, n_threads)
        try:
            columns = parser.columns(self._text, self._start, textual)
        except self._pandas.errors.ParserError:
            self._refuse_faulty_records()  # if there is none, the long rows end in empty cells
            columns = replace(parser, cuts_long_rows=True).columns(self._text, self._start, textual)
        else:
            # Fewer rows than lines mean empty lines, line breaks in cells, or swallowed rows.
            if len(columns[0]) < n_lines and b'"' in self._text:
                self._refuse_faulty_records()
        return Table(self.heading, columns, self._first_line, self._decimal)

    def _stream(self) -> io.BytesIO:
        stream = io.BytesIO(self._text)
        stream.seek(self._start)
        return stream

    def _records(self, stream: io.BytesIO) -> Iterator[Record]:
        return records(map(bytes.decode, stream), self._delimiter, self._first_line)

    def _take_header(self) -> list[str]:
        stream = self._stream()
        header = next(dropwhile(lambda row: not any(row.cells), self._records(stream)), None)
        if header is None:
            return []
        if has_open_quote(header, self._delimiter):
            self._refuse_quote(header.line)
        self._start, self._first_line = stream.tell(), header.line + len(header.lines)
        return header.cells

    def _read_head(self) -> list[list[str]]:
        stream, rows = self._stream(), []
        for record in islice(self._records(stream), HEAD_ROWS):
            rows.append(record.cells)
            if stream.tell() - self._start > HEAD_BYTES:
                break
        if not rows:
            raise ValueError(f"{self._path} has no rows of data")
        return rows

    def _columns_that_start_with_text(self) -> Iterator[int]:
        for position in range(self.heading.width):
            cells = (row[position] for row in self._head if position < len(row))
            first = next((cell for cell in cells if not is_gap(cell)), None)
            if first is None or math.isinf(to_number(first, self._decimal)):
                yield position

    def _refuse_faulty_records(self) -> None:
        width = self.heading.width
        n_multiline, suspects = 0, []
        for record in self._records(self._stream()):
            if has_open_quote(record, self._delimiter):
                self._refuse_quote(record.line)
            if any(record.cells[width:]):
                raise ValueError(
                    f"{self._path}, line {record.line} has {len(record.cells)} cells, but the rows "
                    f"above have {width}. Put quotes around a cell that holds the delimiter"
                )
            if len(record.lines) > 1:
                n_multiline += 1
                if looks_like_rows(record, self._delimiter, width):
                    suspects.append(record.line)
        if len(suspects) > n_multiline / 2:  # among many cells of prose, a few will by chance
            self._refuse_quote(suspects[0])

    def _refuse_quote(self, line: int) -> NoReturn:
        raise ValueError(
            f"{self._path}, line {line} has an unclosed quote, which would swallow the rows "
            'after it. Close it, or write a quote inside a quoted cell as ""'
        )


def _read_as_utf8(path: FilePath, encoding: str) -> bytes:
    """The text, with a line feed for any line end, and just one at the end."""
    try:
        with open_data(path, "rb") as file:
            text = file.read()
        if not (encoding == TextFormat.encoding and text.isascii() and b"\r" not in text):
            text = io.TextIOWrapper(io.BytesIO(text), encoding).read().encode()
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text: "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    if (offset := text.find(b"\0")) >= 0:  # NumPy's strings, and so model files, cannot hold it
        row = text.count(b"\n", 0, offset) + 1
        raise ValueError(
            f"{path}, row {row} holds a NUL character: the file is damaged, "
            "or needs --encoding utf-16-le"
        )
    ends_well = text.endswith(b"\n") and not text.endswith(b"\n\n")
    return text if ends_well else text.rstrip(b"\n") + b"\n"


def _heading(path: FilePath, names: list[str] | None, rows: list[list[str]]) -> Heading:
    usual = sorted(map(len, rows), reverse=True)[len(rows) // 10]  # a tenth of the rows reach it
    longer = [len(row) for row in rows if any(row[usual:])]
    width = max(usual, len(names or []), *longer)
    if names is None:
        return Heading(path, None, width, unnamed=frozenset(range(usual, width)))
    names = names + [""] * (width - len(names))
    unnamed = frozenset(position for position, name in enumerate(names) if not name)
    return Heading(path, names, width, unnamed=unnamed, index=index_columns(names))
