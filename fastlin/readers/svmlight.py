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
UNLIKE = {True: "the label is missing", False: "this row has a label, unlike the first"}
# What to take the labels for. "classes or sets" are sets if any row has a list.
Reading = Literal["numbers", "classes", "sets", "classes or sets"]
WORD = re.compile(rb"[^ \t\r\n#]*")


@dataclass(frozen=True)
class SvmlightFile:
    """A file's rows, with its indices as they are written."""

    labels: NDArray  # each row's first, or NaN
    spellings: dict[float, str]  # how each label is first written, if they are classes
    row_starts: NDArray
    indices: NDArray
    values: NDArray
    further_labels: NDArray  # those after a comma
    further_rows: NDArray

    @property
    def index_base(self) -> int:
        """0 if index 0 occurs, else 1."""
        return int(self.indices.min(initial=1))

    def width(self, index_base: int) -> int:
        return max(int(self.indices.max(initial=-1)) + 1 - index_base, 0)

    def all_labels(self) -> tuple[NDArray, NDArray]:
        """The row of every label, and that label."""
        rows = np.flatnonzero(~np.isnan(self.labels))
        return np.append(rows, self.further_rows), np.append(self.labels[rows], self.further_labels)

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
    multilabel: bool = False,
    n_labels: int | None = None,
) -> tuple[Any, ...]:
    """Reads svmlight or LIBSVM files, plain or compressed (.gz, .bz2, .xz).

    Returns X in CSR form and the labels y, which are NaN if the file has none. Several paths, or
    a list of them, give X and y of one after the other, all with the same columns. With
    `zero_based="auto"`, indices count from 0 if 0 occurs in any of the files, else from 1.
    X has `n_features` columns, by default as many as the files need, and values of `dtype`.
    `n_jobs` threads parse the text, by default all.

    With `multilabel`, a row starts with any number of labels, as in `1,5,7 3:0.2`. They are whole
    numbers from 0, and y is a CSR array of zeros and ones whose column j is label j. It has
    `n_labels` columns, or by default as many as the files need.
    """
    if zero_based not in ("auto", True, False):
        raise ValueError(f'zero_based must be True, False or "auto", not {zero_based!r}')
    paths = [*([path] if isinstance(path, str | PathLike) else path), *more_paths]
    if n_labels is not None and not multilabel:
        raise ValueError("n_labels is for multilabel=True")
    files = [parse_svmlight(path, n_jobs, "sets" if multilabel else "numbers") for path in paths]
    targets = _label_matrices(paths, files, n_labels) if multilabel else [f.labels for f in files]
    lowest = min((file.index_base for file in files), default=1)
    index_base = lowest if zero_based == "auto" else int(not zero_based)
    widths = [file.width(index_base) for file in files]
    arrays = []
    for name, file, width, y in zip(paths, files, widths, targets, strict=True):
        if file.index_base < index_base:
            raise ValueError(f"{name} holds index 0, but zero_based is False")
        if n_features is not None and n_features < width:
            raise ValueError(f"{name} has {width} features, but n_features is {n_features}")
        X = file.matrix(index_base, n_features or max(widths))
        arrays += [X.astype(dtype, copy=False), y]
    return tuple(arrays)


def indicator(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> "csr_array":
    """Ones at these places, even where a place is given twice."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.int64)


def _label_matrices(
    paths: list[FilePath], files: list[SvmlightFile], n_labels: int | None
) -> list["csr_array"]:
    places = [file.all_labels() for file in files]
    limit = 2**31 - 1 if n_labels is None else n_labels
    for path, (_, labels) in zip(paths, places, strict=True):
        for label in labels[(labels < 0) | (labels >= limit) | (labels % 1 != 0)][:1]:
            raise ValueError(
                f"{path} has the label {label:g}, not a whole number from 0 to {limit - 1}"
            )
    if n_labels is None:
        n_labels = max((int(labels.max(initial=-1)) + 1 for _, labels in places), default=0)
    return [
        indicator(rows, labels.astype(np.int64), (len(file.labels), n_labels))
        for file, (rows, labels) in zip(files, places, strict=True)
    ]


def parse_svmlight(
    path: FilePath, n_jobs: int | None = None, reading: Reading = "classes"
) -> SvmlightFile:
    """Reads a file, or raises a ValueError that names it and a faulty line."""
    n_threads = thread_count(n_jobs)
    pieces = []
    spellings: dict[float, str] = {}
    labelled = unlike = None  # the first row decides whether all must have a label, or none
    rows_before = lines_before = 0

    def fault(message: str, offset: int) -> ValueError:
        line = lines_before + len(bytes(block[: offset + 1]).splitlines())
        word = repr(_word_at(block, offset)[:40])
        return ValueError(f"{path}, line {line}: {message.format(word)}")

    with open_data(path, "rb") as file:
        for block in _blocks(file):
            try:
                n_lines, parsed = parse(block, n_threads, "sets" in reading)
            except ParseError as error:
                raise fault(*error.args) from None
            for labels, offsets, *entries, further_rows in parsed:
                present = ~np.isnan(labels)
                if labelled is None and len(labels):
                    labelled = bool(present[0])
                if unlike is None and len(odd := offsets[present != labelled]):
                    unlike = fault(UNLIKE[bool(labelled)], int(odd[0]))
                if labelled and "classes" in reading:
                    spellings = _spellings(block, labels, offsets) | spellings
                pieces.append((labels, *entries, rows_before + further_rows))
                rows_before += len(labels)
            lines_before += n_lines

    labels, row_sizes, *rest = map(np.concatenate, zip(*pieces, strict=True))
    result = SvmlightFile(labels, spellings, np.append(0, row_sizes.cumsum()), *rest)
    if unlike and reading != "sets" and not len(result.further_labels):
        raise unlike
    return result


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


def _spellings(block: memoryview, labels: NDArray, offsets: NDArray) -> dict[float, str]:
    distinct, first_rows = np.unique(labels, return_index=True)
    words = (_word_at(block, offset) for offset in offsets[first_rows].tolist())
    return dict(zip(distinct.tolist(), words, strict=True))


def _word_at(block: memoryview, offset: int) -> str:
    return next(WORD.finditer(block, offset))[0].decode(errors="replace")
