"""Reads CSV, TSV and Parquet files: first the names of the columns, then their cells."""

from fastlin.readers.files import FilePath, format_suffix
from fastlin.readers.tables.delimited import DelimitedFile, TextFormat
from fastlin.readers.tables.parquet import ParquetFile
from fastlin.tables.table import Heading, Table, Words

__all__ = ["Heading", "Table", "TextFormat", "Words", "open_table"]

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES)

TableFile = DelimitedFile | ParquetFile


def open_table(path: FilePath, form: TextFormat) -> TableFile:
    """Takes in the file's bytes, once, so that it may be a pipe."""
    if format_suffix(path) in PARQUET_SUFFIXES:
        return ParquetFile(path, form.header, form.decimal)
    return DelimitedFile(path, form)
