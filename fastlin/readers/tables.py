"""Reads CSV, TSV and Parquet files through DuckDB, and casts their cells on request."""

import re
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fastlin.extras import import_extra
from fastlin.readers.files import FilePath, format_suffix, open_data

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES)
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan")
SPACES = " \t\N{NO-BREAK SPACE}"
NUMERIC_TYPES = re.compile(r"u?(tiny|small|big|huge)int|u?integer|float|double|decimal")


@dataclass(frozen=True)
class Words:
    """A column as text: row i holds `distinct[codes[i]]`, or nothing if its code is −1."""

    distinct: list[str]
    codes: NDArray


class Table:
    """The rows of a file that are not blank. Columns are addressed by position."""

    def __init__(
        self, path: FilePath, header: bool = True, encoding: str = "utf-8-sig", skip: int = 0
    ) -> None:
        duckdb = import_extra("duckdb", "tables")
        import_extra("fsspec", "tables")  # DuckDB reads open files through it
        self.path = path
        self.is_parquet = format_suffix(path) in PARQUET_SUFFIXES
        self._database = duckdb.connect()
        self._database.execute("SET enable_progress_bar = false")
        try:
            stored_names = (
                self._load_parquet() if self.is_parquet else self._load_csv(encoding, skip)
            )
        except duckdb.Error as error:
            raise ValueError(f"{path} cannot be read as a table: {_gist(error)}") from None
        except UnicodeError:
            raise ValueError(
                f"{path} is not {encoding.removesuffix('-sig')} text: "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None

        cells = ", ".join(f"c{position}" for position in range(len(stored_names)))
        self._database.execute(f"DELETE FROM cells WHERE coalesce(concat({cells}), '') = ''")
        for row in self._rows_with_nul(cells)[:1]:
            raise ValueError(
                f"{path}, row {row + 1 + skip} holds a NUL character: the file is damaged, "
                "or needs --encoding utf-16-le"
            )
        self.header: list[str] | None = None
        if header:
            self.header = stored_names if self.is_parquet else self._take_first_row()
        self.width = len(stored_names)
        self.row_numbers = self._select("rowid") + 1 + skip  # as a spreadsheet shows them
        if not len(self.row_numbers):
            raise ValueError(f"{path} has no rows of data")

    def words(self, position: int) -> Words:
        cell = f"c{position}::VARCHAR"
        present = f"SELECT DISTINCT {cell} AS word FROM cells WHERE {cell} NOT IN {MISSING}"
        self._database.execute(
            "CREATE OR REPLACE TABLE words AS "
            f"SELECT word, row_number() OVER (ORDER BY word) - 1 AS code FROM ({present})"
        )
        distinct = self._database.execute("SELECT word FROM words ORDER BY code").fetchall()
        codes = self._select("coalesce(code, -1)", f"LEFT JOIN words ON word = {cell}")
        return Words([word for (word,) in distinct], codes)

    def numbers(self, position: int, decimal: str = ".") -> NDArray:
        """A column as numbers: NaN where a cell is missing, infinite where it is anything else."""
        cell = f"c{position}"
        if self._is_numeric[position]:
            return self._select(f"coalesce({cell}::DOUBLE, 'nan')")
        # DuckDB would read 1_2 as 12; and beside a decimal comma, 1.234 may mean a thousand.
        text = f"replace(replace({cell}, '_', '?'), '\N{MINUS SIGN}', '-')"
        if decimal == ",":
            text = f"replace(replace({text}, '.', '?'), ',', '.')"
        return self._select(
            f"CASE WHEN coalesce({cell}, '') IN {MISSING} THEN 'nan'::DOUBLE "
            f"ELSE coalesce(TRY_CAST({text} AS DOUBLE), 'inf') END"
        )

    def cell(self, position: int, row: int) -> str:
        words = self.words(position)
        return words.distinct[words.codes[row]]

    def _load_parquet(self) -> list[str]:
        with open_data(self.path, "rb") as file:
            return self._store(self._database.read_parquet(file))

    def _load_csv(self, encoding: str, skip: int) -> list[str]:
        # An open file keeps DuckDB from taking the path for a pattern. Quotes are fixed, as it
        # judges by a sample; and the header is read as a row, as it would rewrite the names.
        with open_data(self.path, "rt", encoding=encoding) as file:
            for _ in range(skip):
                file.readline()
            rows = self._database.read_csv(
                file, header=False, all_varchar=True, null_padding=True,
                quotechar='"', escapechar='"', comment="", parallel=False,
            )  # fmt: skip
            return self._store(rows)

    def _store(self, rows: Any) -> list[str]:
        """Copies the rows into the table `cells`, as columns c0, c1, ... Returns their names."""
        self._is_numeric = [bool(NUMERIC_TYPES.fullmatch(kind.id)) for kind in rows.types]
        cells = (
            f"#{i + 1} AS c{i}" if numeric else f"trim(#{i + 1}::VARCHAR, '{SPACES}') AS c{i}"
            for i, numeric in enumerate(self._is_numeric)
        )
        rows.project(", ".join(cells)).create("cells")
        return rows.columns

    def _rows_with_nul(self, cells: str) -> NDArray:
        """NumPy's strings, and so model files, cannot hold that character."""
        return self._select("rowid", f"WHERE contains(concat({cells}), chr(0))")

    def _take_first_row(self) -> list[str]:
        first = "FROM cells WHERE rowid = (SELECT min(rowid) FROM cells)"
        row = self._database.execute(first).fetchone() or ()
        self._database.execute(f"DELETE {first}")
        return [cell or "" for cell in row]

    def _select(self, expression: str, clause: str = "") -> NDArray:
        # Joins shuffle the rows, and DuckDB makes one out of a long IN list too.
        query = f"SELECT {expression} AS result FROM cells {clause} ORDER BY cells.rowid"
        return self._database.execute(query).fetchnumpy()["result"]


def _gist(error: Exception) -> str:
    """DuckDB's line number and cause, without its advice on options that only it has."""
    report = re.split(r"Possible (?:fixes|Solution)|The search space|\n\s+file =", str(error))[0]
    report = re.sub(r"""\w+ \w+ Error: |['"]?DUCKDB_INTERNAL\S+""", "", report)
    return "; ".join(line.strip()[:120] for line in report.splitlines() if line.strip())
