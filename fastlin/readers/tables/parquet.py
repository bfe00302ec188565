"""Reads Parquet files with pyarrow."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from fastlin.extras import import_extra
from fastlin.readers.files import FilePath, open_data
from fastlin.tables.table import Heading, Table, index_columns


class ParquetFile:
    def __init__(self, path: FilePath, header: bool, decimal: str) -> None:
        from fastlin.tables.arrow import arrow, with_types  # other files do without pyarrow

        self._arrow = arrow
        self._path, self._decimal = path, decimal
        with open_data(path, "rb") as file:
            content = arrow.BufferReader(file.read())
        with self._reporting_damage():
            self._file = import_extra("pyarrow.parquet", "tables").ParquetFile(content)
            schema = self._file.schema_arrow
            index_names = (schema.pandas_metadata or {}).get("index_columns", [])
        names = schema.names
        heading = Heading(
            path, names if header else None, len(names), index=index_columns(names, index_names)
        )
        self.heading = with_types(heading, dict(enumerate(schema.types)))

    def read(self, as_text: Collection[int] = (), n_threads: int = 1) -> Table:
        """The columns `as_text` keep every digit of their integers and decimals."""
        from fastlin.tables.arrow import convert

        with self._reporting_damage():
            stored = self._file.read(use_threads=n_threads > 1).columns
            columns = [
                convert(column, position in as_text, f"{self._path}", first_row=1)
                for position, column in enumerate(stored)
            ]
        table = Table(self.heading, columns, first_row=1, decimal=self._decimal)
        table.stored = {position: stored[position] for position in as_text}
        return table

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (self._arrow.ArrowException, OSError) as error:
            raise ValueError(f"{self._path} cannot be read as Parquet: {error}") from None
