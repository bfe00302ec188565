"""Runs pandas' C parser over rows of delimited text, a piece a thread."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.readers.tables.records import WHITESPACE
from fastlin.tables.cells import MISSING_NUMBER

# Pieces that stay in the cache parse faster, but pandas has a cost for each column of each.
PIECE_BYTES, LEAST_BYTES_PER_COLUMN = 2**21, 2**15


@dataclass(frozen=True)
class ParsedRows:
    """The cells of a piece, as columns × rows."""

    numbers: NDArray
    words: NDArray
    misjudged: set[int]  # the columns that were to be numbers, but hold something else


@dataclass(frozen=True)
class Parser:
    delimiter: str
    decimal: str
    width: int
    n_threads: int
    cuts_long_rows: bool = False  # else they raise pandas' ParserError

    def columns(self, text: bytes, start: int, as_text: set[int]) -> list[NDArray]:
        """The columns `as_text`, and any other that is not all numbers, come back as strings."""
        numeric = [position for position in range(self.width) if position not in as_text]
        textual = sorted(as_text)
        with ThreadPoolExecutor(self.n_threads) as pool:
            pieces = self._pieces(text, start)
            blocks = list(pool.map(lambda piece: self._block(piece, numeric, textual), pieces))
        if misjudged := set().union(*(block.misjudged for block in blocks)):
            return self.columns(text, start, as_text | misjudged)  # their spelling is lost
        numbers = np.concatenate([block.numbers for block in blocks], axis=1)
        words = np.concatenate([block.words for block in blocks], axis=1)
        by_position = dict(zip(numeric + textual, [*numbers, *words], strict=True))
        return [by_position[position] for position in range(self.width)]

    def _pieces(self, text: bytes, start: int) -> Iterator[memoryview]:
        size = max(PIECE_BYTES, LEAST_BYTES_PER_COLUMN * self.width)
        if text.find(b'"', start) >= 0:  # then not every line feed ends a row
            size = len(text)
        while start < len(text):
            end = text.find(b"\n", start + size) + 1 or len(text)
            yield memoryview(text)[start:end]
            start = end

    def _block(self, piece: memoryview, numeric: list[int], textual: list[int]) -> ParsedRows:
        frame = self._frame(piece, numeric, textual)
        kinds = [dtype.kind for dtype in frame.dtypes]
        sound = [position for position in numeric if kinds[position] in "iuf"]
        numbers = frame.iloc[:, sound].to_numpy(float).T[:, 1:]
        finite = np.compress(~np.isinf(numbers).any(axis=1), sound).tolist()
        words = frame.iloc[:, textual].to_numpy(object).T[:, 1:]
        return ParsedRows(numbers, words, set(numeric) - set(finite))

    def _frame(self, piece: memoryview, numeric: list[int], textual: list[int]) -> Any:
        """Starts with an extra row of zeros, as pandas cuts a first row that is too long."""
        text = self.delimiter.join("0" * self.width).encode() + b"\n" + piece
        # Text keeps its "None" and "?". Gaps by column are slow, so only if there may be any.
        spells_gaps = any(sign in text for sign in (b"N", b"n", b"?"))
        gaps = dict.fromkeys(numeric, MISSING_NUMBER) if spells_gaps else [""]
        return import_extra("pandas", "tables").read_csv(
            io.BytesIO(text),
            sep=r"\s+" if self.delimiter == WHITESPACE else self.delimiter,
            engine="c",
            header=None,
            index_col=False,
            usecols=range(self.width) if self.cuts_long_rows else None,
            decimal=self.decimal,
            skipinitialspace=b" " in text,  # a fifth slower
            skip_blank_lines=self.width > 1,  # alone on its line, a missing cell is an empty line
            keep_default_na=False,
            na_values=gaps,
            converters=dict.fromkeys(textual, str),  # dtype would slow every other column
            low_memory=False,  # or a column's type could change half-way
        )
