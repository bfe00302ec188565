"""Reads Parquet files with pyarrow."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.readers.files import FilePath, open_data
from fastlin.readers.tables.table import Heading, Table, index_columns

TEXT_TYPE = re.compile("string|binary")  # also when large, a view, or in a dictionary


class ParquetFile:
    def __init__(self, path: FilePath, header: bool, decimal: str) -> None:
        arrow = self._arrow = import_extra("pyarrow", "tables")
        self._compute = import_extra("pyarrow.compute", "tables")
        self._path, self._decimal = path, decimal
        with open_data(path, "rb") as file:
            content = arrow.BufferReader(file.read())
        with self._reporting_damage():
            self._file = import_extra("pyarrow.parquet", "tables").ParquetFile(content)
            schema = self._file.schema_arrow
            index_names = (schema.pandas_metadata or {}).get("index_columns", [])
        names, types = schema.names, [getattr(kind, "storage_type", kind) for kind in schema.types]
        self.heading = Heading(
            path,
            names if header else None,
            len(names),
            typed=True,
            text=frozenset(i for i, kind in enumerate(types) if TEXT_TYPE.search(str(kind))),
            index=index_columns(names, index_names),
            unreadable={
                i: str(kind).partition("<")[0]
                for i, kind in enumerate(types)
                if arrow.types.is_nested(kind)
            },
        )

    def read(self, as_text: Collection[int] = (), n_threads: int = 1) -> Table:
        """The columns `as_text` keep every digit of their integers and decimals."""
        with self._reporting_damage():
            columns = [
                np.full(len(column), None)
                if position in self.heading.unreadable
                else self._cells(column, position in as_text)
                for position, column in enumerate(
                    self._file.read(use_threads=n_threads > 1).columns
                )
            ]
        return Table(self.heading, columns, first_row=1, decimal=self._decimal)

    def _cells(self, column: Any, as_text: bool) -> NDArray:
        types = self._arrow.types
        if types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        kind = column.type
        if types.is_floating(kind) or (types.is_integer(kind) and not as_text):
            return column.to_numpy()
        if types.is_decimal(kind) and not as_text:  # a direct cast is not rounded correctly
            return column.cast("string").cast("double").to_numpy()
        if getattr(kind, "tz", None):
            column = column.cast(self._arrow.timestamp(kind.unit, "UTC"))

        try:
            text = column.cast("large_string")
        except (self._arrow.ArrowInvalid, self._arrow.ArrowNotImplementedError):  # bytes, UUIDs
            return np.array(
                [None if cell is None else str(cell) for cell in column.to_pylist()], object
            )
        if types.is_temporal(kind):  # a time's spelling must not depend on the stored unit
            text = self._compute.replace_substring_regex(text, r"(\.\d*[1-9])0*|\.0+", r"\1")
            text = self._compute.replace_substring(text, "Z", "+00")
        # NumPy's strings, and so model files, cannot hold that character.
        if (row := self._compute.match_substring(text, "\0").index(True).as_py()) >= 0:
            raise ValueError(f"{self._path}, row {row + 1} holds a NUL character")
        return text.to_numpy()

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (self._arrow.ArrowException, OSError) as error:
            raise ValueError(f"{self._path} cannot be read as Parquet: {error}") from None
