"""Reads pandas, polars and Arrow tables, and 2-D arrays: first the names, then the cells."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.data.matrices import is_dask, is_sparse
from fastlin.extras import import_extra
from fastlin.tables.doubts import new_categories
from fastlin.tables.encoding import Features, read_complete, read_features
from fastlin.tables.layout import TableLayout, column_names
from fastlin.tables.names import ColumnNames, names_by_position
from fastlin.tables.table import Column, Heading, Table, index_columns

SHORT_TABLE = 10_000  # rows


class Frame:
    def __init__(self, X: Any) -> None:
        if is_sparse(X) or is_dask(X) or hasattr(X, "collect"):
            raise TypeError(
                "X must be a dense pandas, polars or Arrow table in memory, not a sparse or lazy "
                f"one: got a {type(X).__name__}."
            )
        if not hasattr(X, "columns") and not isinstance(X, np.ndarray):
            X = np.array(X, object)
        if len(X.shape) != 2:
            raise ValueError(f"X must be a table of rows and columns, not of shape {X.shape}.")
        names = column_names(X, any)
        index = index_columns(names or [])
        self.heading = Heading("X", names, X.shape[1], typed=True, index=index, from_file=False)
        self._X = X

    def declared_categorical(self) -> set[int]:
        """The columns whose type says that they hold categories."""
        X = self._X
        kinds = X.dtypes if hasattr(X, "dtypes") else X.schema.types if hasattr(X, "schema") else []
        prefixes = "category", "Categorical", "Enum", "dictionary"
        declared = {kind for kind in set(kinds) if str(kind).startswith(prefixes)}
        return {position for position, kind in enumerate(kinds) if declared and kind in declared}

    def names_in(self, layout: TableLayout) -> ColumnNames:
        """Its own names, or those of the layout in order if either has none."""
        by_name = self.heading.names is not None and layout.header
        return ColumnNames(
            self.heading, None if by_name else names_by_position(self.heading, layout)
        )

    def read(self, wanted: list[int], as_text: Collection[int], decimal: str = ".") -> Table:
        """The columns that are not `wanted` are never looked at, and come back empty."""
        heading, schema = self.heading, {}
        columns: list[Column] = [np.broadcast_to(np.nan, self._X.shape[:1])] * heading.width
        for position, column in zip(wanted, self._columns(wanted), strict=True):
            kind = getattr(column, "dtype", None)
            if isinstance(kind, np.dtype) and kind.kind in ("f" if position in as_text else "fiu"):
                columns[position] = np.asarray(column)
                continue
            from fastlin.tables.arrow import as_printed, convert, with_types  # only now: pyarrow

            column = _as_arrow(column)
            schema[position] = column.type
            if str(column.type).startswith("duration"):  # as a number it would depend on its unit
                column = as_printed(column)
            columns[position] = convert(column, position in as_text, "X", first_row=0)
        return Table(with_types(heading, schema) if schema else heading, columns, 0, decimal)

    def _columns(self, positions: list[int]) -> Iterable[Any]:
        X = self._X
        if isinstance(X, np.ndarray):
            return (X[:, position] for position in positions)
        if not hasattr(X, "iloc"):
            if hasattr(X, "to_series"):
                return (_from_polars(X.to_series(position)) for position in positions)
            return map(X.column, positions)
        # pandas hands out a column more slowly than it copies a short one.
        kinds = X.dtypes.to_list()
        floats = [i for i in positions if kinds[i] == np.float64] if len(X) < SHORT_TABLE else []
        found = dict(zip(floats, X.iloc[:, floats].to_numpy().T, strict=True)) if floats else {}
        return (found[i] if i in found else X.iloc[:, i] for i in positions)


def features_of(X: Any, layout: TableLayout) -> Features:
    """Reads the columns that the layout needs, and warns of categories that look mistyped."""
    frame = Frame(X)
    names = frame.names_in(layout)
    wanted = names.positions([*layout.means, *layout.categories])
    table = frame.read(wanted, set(wanted[len(layout.means) :]), layout.decimal)
    features = read_features(table, names, layout, np.ones(table.n_rows, bool))
    for doubt in new_categories(table, names, layout):
        warnings.warn(f"In X, {doubt}.", stacklevel=2)
    return features


def offset_of(X: Any, layout: TableLayout, name: str) -> NDArray:
    frame = Frame(X)
    names = frame.names_in(layout)
    table = frame.read([position := names.position(name)], (), layout.decimal)
    return read_complete(table, names, position, np.ones(table.n_rows, bool), "offset")


def _from_polars(series: Any) -> Any:
    """Plain numbers go round Arrow."""
    complete_integers = series.dtype.is_integer() and not series.null_count()
    return series.to_numpy() if complete_integers or series.dtype.is_float() else series


def _as_arrow(column: Any) -> Any:
    arrow = import_extra("pyarrow", "tables")
    if hasattr(column, "to_arrow"):  # polars
        column = column.to_arrow()
    elif hasattr(column, "dtype"):
        column = _from_pandas(column, arrow)
    return column if isinstance(column, arrow.ChunkedArray) else arrow.chunked_array([column])


def _from_pandas(column: Any, arrow: Any) -> Any:
    """Also takes NumPy's arrays. Cells that share no Arrow type are taken as they print."""
    kind = str(column.dtype)
    if kind == "category":
        codes, levels = column.array.codes, _from_pandas(column.array.categories, arrow)
        levels = levels.combine_chunks() if isinstance(levels, arrow.ChunkedArray) else levels
        return arrow.DictionaryArray.from_arrays(arrow.array(codes, mask=codes < 0), levels)
    if kind.startswith("Sparse"):
        column = np.asarray(column)
    if not kind.startswith(("interval", "period")):
        try:
            return arrow.array(column, from_pandas=True)
        except (arrow.ArrowException, OverflowError):
            pass
    gaps = column.isna() if hasattr(column, "isna") else [cell is None for cell in column]
    return arrow.array([str(cell) for cell in column], "large_string", mask=np.asarray(gaps))
