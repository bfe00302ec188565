"""Turns what users pass as X into something that loops can read safely, in place if possible."""

import sys
from numbers import Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlin._native import loops
from fastlin._native.machine import require_memory
from fastlin._native.threads import thread_count

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = loops.Matrix

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
LARGEST_VALUE = 1e75  # squares of sums of such values still fit in float64


def is_sparse(X: Any) -> bool:
    # Whoever holds a sparse matrix has imported SciPy; others need not wait for it.
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


def refuse_dask(values: Any, name: str) -> None:
    if is_dask(values):
        raise ValueError(
            f"{name} is a Dask collection, which this model cannot use. Only LogisticRegression, "
            "SoftmaxRegression and LinearSVC(loss='squared_hinge') can."
        )


def as_floats(values: Any, name: str, compact: bool = False) -> Array:
    """An aligned float array. With `compact`, small integers become float32, which is exact."""
    if type(values) is np.ndarray and values.dtype in FLOATS and values.flags.aligned:
        return values
    refuse_dask(values, name)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values.")
    dtypes = set(values.dtypes) if hasattr(values, "iloc") and values.ndim == 2 else set()
    if len(dtypes) > 1 and all(dtype.kind in "biuf" for dtype in dtypes):
        values = values.to_numpy(np.float64, na_value=np.nan)  # without a detour through objects
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} is complex.")
    if array.dtype.kind in "mMV":
        raise ValueError(f"{name} must hold numbers, not values of type {array.dtype}.")
    if array.dtype.kind == "O" and hasattr(values, "iloc"):
        array = values.to_numpy(object, na_value=np.nan)
    kind, size = array.dtype.kind, array.dtype.itemsize
    single = (kind == "f" and size <= 4) or (compact and kind in "biu" and size <= 2)
    dtype = np.dtype(np.float32 if single else np.float64)
    if array.dtype == dtype and array.flags.aligned:
        return array
    require_memory(array.size * dtype.itemsize, f"Converting {name} to {dtype}")
    try:
        return array.astype(dtype)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def as_matrix(X: Any, compact: bool = False) -> Matrix:
    """Checks all but finiteness, which shows in the results of the first pass over X."""
    if type(X) is loops.Matrix:
        return X
    if hasattr(X, "to_scipy_sparse") and X.ndim == 2:  # pydata's sparse arrays
        X = X.to_scipy_sparse()
    elif hasattr(X, "iloc") and X.ndim == 2 and not is_dask(X) and _is_mostly_sparse(X):
        X = _table_as_csc(X)
    if type(X) is np.ndarray or not is_sparse(X):
        X = as_floats(X, "X", compact)
    if X.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data with "
            "X.reshape(-1, 1) if it has a single feature, or X.reshape(1, -1) if it is one sample."
        )
    if 0 in X.shape:
        missing = "sample" if X.shape[0] == 0 else "feature"
        raise ValueError(
            f"X has 0 {missing}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return loops.Matrix(X if isinstance(X, np.ndarray) else _sound_csr(X))


def _omits_zeros(dtype: Any) -> bool:
    """Whether a pandas column is sparse; it may also omit NaN, or any other value."""
    return isinstance(fill := getattr(dtype, "fill_value", None), Real | np.bool_) and fill == 0


def _is_mostly_sparse(table: Any) -> bool:
    """`get_dummies(sparse=True)` leaves the other columns dense, so count what is stored."""
    if not any(map(_omits_zeros, set(table.dtypes))):
        return False
    columns = (column.array for _, column in table.items())
    stored = sum(
        column.npoints if _omits_zeros(column.dtype) else len(column) for column in columns
    )
    return 2 * stored < table.size


def _table_as_csc(table: Any) -> Any:
    from scipy.sparse import csc_matrix

    values, rows = [], []
    for _, column in table.items():
        if _omits_zeros(column.dtype):
            values.append(as_floats(column.array.sp_values, "X"))
            rows.append(column.array.sp_index.to_int_index().indices)
        else:
            dense = as_floats(column, "X")
            rows.append(np.flatnonzero(dense))
            values.append(dense[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return csc_matrix((np.concatenate(values), np.concatenate(rows), starts), table.shape)


def _sound_csr(X: Any) -> Any:
    """CSR with float values, indices in range and no entry twice. Never writes to X."""
    if X.format != "csr":
        _check_other_format(X)
        X = X.tocsr()
    indptr, indices, state = _inspect(X, *X.shape)
    data = np.ascontiguousarray(as_floats(X.data, "X"))
    if state == loops.CsrState.DUPLICATED:
        X = type(X)((data, indices, indptr), shape=X.shape, copy=True)
        X.sum_duplicates()
    elif data is not X.data or indices is not X.indices or indptr is not X.indptr:
        X = type(X)((data, indices, indptr), shape=X.shape)
    return X


def _check_other_format(X: Any) -> None:
    """SciPy's conversions trust the indices, and crash if they are wrong."""
    require_memory(8 * X.shape[0], f"A sparse matrix of {X.shape[0]:,} rows")
    if X.format == "csc":
        _inspect(X, *X.shape[::-1])
    elif X.format == "bsr":
        _inspect(X, X.shape[0] // X.blocksize[0], X.shape[1] // X.blocksize[1])
    elif X.format == "lil":
        if [len(row) for row in X.rows] != [len(row) for row in X.data] or len(X.rows) != X.shape[
            0
        ]:
            raise ValueError("X is a corrupt sparse matrix: its rows and data differ in length.")
    elif X.format == "coo":
        for places, size in zip(X.coords, X.shape, strict=True):
            if len(places) != len(X.data) or (
                X.nnz and not 0 <= places.min() <= places.max() < size
            ):
                raise ValueError("X is a corrupt sparse matrix: its indices are out of range.")


def _inspect(X: Any, lines: int, length: int) -> tuple[Array, Array, int]:
    narrow = X.indptr.dtype == X.indices.dtype == np.int32
    indptr, indices = (
        np.require(array, np.int32 if narrow else np.int64, ["C", "A"])
        for array in (X.indptr, X.indices)
    )
    if indptr.shape == (lines + 1,) and indices.shape == X.data.shape[:1]:
        state = loops.inspect_csr(indptr, indices, length, thread_count())
        if state != loops.CsrState.CORRUPT and X.data.ndim == (3 if X.format == "bsr" else 1):
            return indptr, indices, state
    raise ValueError("X is a corrupt sparse matrix: its indices or pointers are out of range.")


def check_values(X: Matrix, largest: float = LARGEST_VALUE) -> None:
    """Raises an error that names the first value that is NaN, infinite or beyond `largest`."""
    by_columns = isinstance(X.source, np.ndarray) and X.source.strides[1] > X.source.strides[0]
    in_memory_order = loops.Matrix(X.source.T) if by_columns else X
    if loops.squared_norms(in_memory_order, thread_count()).max() < largest * largest:
        return
    for row in np.flatnonzero(~(loops.squared_norms(X, thread_count()) < largest * largest)):
        line = X.take(np.array([row])).copy()
        values = (line.data if X.sparse else line[0]).astype(np.float64)
        for place in np.flatnonzero(~(np.abs(values) < largest))[:1]:
            _refuse(values[place], line.indices[place] if X.sparse else place)


def _refuse(value: float, column: int) -> NoReturn:
    if np.isnan(value):
        raise ValueError(f"X contains NaN in column {column}. Impute or drop missing values.")
    if np.isinf(value):
        raise ValueError(f"X contains infinity in column {column}.")
    raise ValueError(
        f"X contains {value:g} in column {column}, which is too large to compute with "
        f"(the limit is {LARGEST_VALUE:g}). Rescale that column."
    )


def scores(X: Matrix, weights: Array, bias: float, threads: int) -> Array:
    """X w + bias in float64."""
    return loops.predict(X, weights[None], np.full(1, bias), loops.Link.SCORES, False, threads)[0][
        :, 0
    ]
