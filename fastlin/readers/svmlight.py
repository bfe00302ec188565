"""Reads svmlight (LIBSVM) files, a block of lines at a time."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from typing import IO, TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastlin._native.svmlight import ParseError, parse
from fastlin._native.threads import thread_count
from fastlin.readers.files import FilePath, open_data

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_BYTES = 2**23
WORD = re.compile(rb"[^ \t\r\n#]*")


@dataclass(frozen=True)
class SvmlightFile:
    """A file's rows, with its indices as they are written."""

    labels: NDArray  # all NaN if the file has none
    spellings: dict[float, str]  # how each label is first written
    row_starts: NDArray
    indices: NDArray
    values: NDArray

    @property
    def index_base(self) -> int:
        """0 if index 0 occurs, else 1."""
        return int(self.indices.min(initial=1))

    def width(self, index_base: int) -> int:
        return max(int(self.indices.max(initial=-1)) + 1 - index_base, 0)

    def matrix(self, index_base: int, n_features: int) -> "csr_array":
        """The matrix whose first column is index `index_base`, less the entries outside it."""
        from scipy.sparse import csr_array  # slow to import, and tables do without it

        columns, values, row_starts = self.indices - index_base, self.values, self.row_starts
        if self.index_base < index_base or self.width(index_base) > n_features:
            inside = np.flatnonzero((columns >= 0) & (columns < n_features))
            columns, values = columns[inside], values[inside]
            row_starts = np.searchsorted(inside, row_starts)
        if len(values) < 2**31:  # SciPy would widen the columns to match 64-bit starts
            row_starts = row_starts.astype(np.int32)
        return csr_array((values, columns, row_starts), (len(self.labels), n_features))


def read_svmlight(
    path: FilePath | Iterable[FilePath],
    *more_paths: FilePath,
    n_features: int | None = None,
    zero_based: bool | Literal["auto"] = "auto",
    dtype: DTypeLike = np.float64,
    n_jobs: int | None = None,
) -> tuple[Any, ...]:
    """Reads svmlight or LIBSVM files, plain or compressed (.gz, .bz2, .xz).

    Returns X in CSR form and the labels y, which are NaN if the file has none. Several paths, or
    a list of them, give X and y of one after the other, all with the same columns. With
    `zero_based="auto"`, indices count from 0 if 0 occurs in any of the files, else from 1.
    """
    if zero_based not in ("auto", True, False):
        raise ValueError(f'zero_based must be True, False or "auto", not {zero_based!r}')
    paths = [*([path] if isinstance(path, str | PathLike) else path), *more_paths]
    files = [parse_svmlight(path, n_jobs) for path in paths]
    lowest = min((file.index_base for file in files), default=1)
    index_base = lowest if zero_based == "auto" else int(not zero_based)
    widths = [file.width(index_base) for file in files]
    arrays = []
    for name, file, width in zip(paths, files, widths, strict=True):
        if file.index_base < index_base:
            raise ValueError(f"{name} holds index 0, but zero_based is False")
        if n_features is not None and n_features < width:
            raise ValueError(f"{name} has {width} features, but n_features is {n_features}")
        X = file.matrix(index_base, n_features or max(widths))
        arrays += [X.astype(dtype, copy=False), file.labels]
    return tuple(arrays)


def parse_svmlight(path: FilePath, n_jobs: int | None = None) -> SvmlightFile:
    """Reads a file, or raises a ValueError that names it and a faulty line."""
    n_threads = thread_count(n_jobs)
    pieces = []
    spellings: dict[float, str] = {}
    labelled = None
    lines_before = 0
    with open_data(path, "rb") as file:
        for block in _blocks(file):
            try:
                n_lines, parsed = parse(block, n_threads)
                for labels, offsets, *entries in parsed:
                    labelled = _check_labelled_alike(labels, offsets, labelled)
                    if labelled:
                        spellings = _spellings(block, labels, offsets) | spellings
                    pieces.append((labels, *entries))
            except ParseError as error:
                message, offset = error.args
                line = lines_before + len(bytes(block[: offset + 1]).splitlines())
                word = repr(_word_at(block, offset)[:40])
                raise ValueError(f"{path}, line {line}: {message.format(word)}") from None
            lines_before += n_lines

    labels, row_sizes, indices, values = map(np.concatenate, zip(*pieces, strict=True))
    return SvmlightFile(labels, spellings, np.append(0, row_sizes.cumsum()), indices, values)


def _blocks(file: IO[bytes]) -> Iterator[memoryview]:
    """Yields whole lines, ending in a line feed. Each block overwrites the one before."""
    buffer = bytearray(file.read(len(BOM_UTF8)).removeprefix(BOM_UTF8))
    filled = len(buffer)
    while True:
        if len(buffer) - filled < BLOCK_BYTES // 2:
            buffer = buffer + bytes(max(BLOCK_BYTES, filled))
        view = memoryview(buffer)
        n_read = file.readinto(view[filled:])  # type: ignore[attr-defined]
        if n_read == 0:
            yield memoryview(buffer[:filled] + b"\n")
            return
        filled += n_read
        cut = buffer.rfind(b"\n", 0, filled) + 1
        if cut:
            yield view[:cut]
            view[: filled - cut] = view[cut:filled]
            filled -= cut


def _check_labelled_alike(labels: NDArray, offsets: NDArray, labelled: bool | None) -> bool | None:
    """Returns whether the file has labels, which its first row decides for all."""
    present = ~np.isnan(labels)
    if labelled is None and len(labels):
        labelled = bool(present[0])
    unlike = offsets[present != labelled]
    if len(unlike):
        message = "the label is missing" if labelled else "this row has a label, unlike the first"
        raise ParseError(message, int(unlike[0]))
    return labelled


def _spellings(block: memoryview, labels: NDArray, offsets: NDArray) -> dict[float, str]:
    distinct, first_rows = np.unique(labels, return_index=True)
    words = (_word_at(block, offset) for offset in offsets[first_rows].tolist())
    return dict(zip(distinct.tolist(), words, strict=True))


def _word_at(block: memoryview, offset: int) -> str:
    return next(WORD.finditer(block, offset))[0].decode(errors="replace")
