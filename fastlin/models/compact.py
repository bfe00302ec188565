"""Stores text and weights in proportion to what they hold.

The compact forms need format 2, so they are used only where a plain array would be wasteful.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin._native.machine import require_memory
from fastlin.models.archive import Archive, Arrays

# Plain arrays up to these sizes are never worth a newer format.
SMALL_WEIGHT_BYTES, SMALL_TEXT_BYTES = 2**14, 2**17


def text_arrays(name: str, strings: Iterable[str]) -> Arrays:
    """NumPy pads every string to the longest. If that is most of the array, they are joined."""
    texts = list(strings)
    lengths = np.array([len(text) for text in texts], np.int64)
    padded_bytes = 4 * len(texts) * lengths.max(initial=0)
    if padded_bytes <= max(SMALL_TEXT_BYTES, 4 * 4 * lengths.sum()):
        return {name: np.array(texts, str)}
    joined = "".join(texts).encode(errors="surrogatepass")
    return {f"{name}_utf8": np.frombuffer(joined, np.uint8), f"{name}_lengths": lengths}


def has_texts(archive: Archive, name: str) -> bool:
    return name in archive or f"{name}_utf8" in archive


def read_texts(archive: Archive, name: str, length: int | None = None) -> list[str]:
    if f"{name}_utf8" not in archive:
        return archive.array(name, "U", length).tolist()
    lengths = archive.counts(f"{name}_lengths", length)
    try:
        joined = archive.array(f"{name}_utf8", "u", None).tobytes().decode(errors="surrogatepass")
    except UnicodeError:
        joined = ""
    archive.require(sum(lengths.tolist()) == len(joined), f"{name}_utf8 is not text of that length")
    return [joined[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]


def weight_arrays(name: str, weights: NDArray) -> Arrays:
    """Weights that are mostly zero go in CSR form."""
    if weights.nbytes <= SMALL_WEIGHT_BYTES or np.count_nonzero(weights) > weights.size / 4:
        return {name: weights}
    rows, columns = np.nonzero(weights)
    return {
        f"{name}_data": weights[rows, columns],
        f"{name}_indices": columns.astype(np.int32),
        f"{name}_indptr": np.searchsorted(rows, np.arange(len(weights) + 1)),
        # The order in memory decides that of the additions, and so the last bits of a score.
        f"{name}_order": "F" if np.isfortran(weights) else "C",
        "n_features": weights.shape[1],
    }


def has_weights(archive: Archive, name: str) -> bool:
    return name in archive or f"{name}_data" in archive


def read_weights(archive: Archive, name: str, n_rows: int, n_features: int | None) -> NDArray:
    if f"{name}_data" not in archive:
        return archive.floats(name, n_rows, n_features)
    shape = n_rows, archive.integer("n_features", at_least=1)
    data, indices, indptr = read_csr(archive, name, shape)
    require_memory(shape[0] * shape[1] * data.itemsize, f"The {name} in {archive.path}")
    weights = np.zeros(shape, data.dtype, archive.choice(f"{name}_order", "C", "F"))
    weights[np.repeat(np.arange(n_rows), np.diff(indptr)), indices] = data
    return weights


def csr_arrays(name: str, matrix: Any) -> Arrays:
    return {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def read_csr(archive: Archive, name: str, shape: tuple[int, int]) -> tuple[NDArray, ...]:
    """The data, indices and indptr of a matrix of this shape."""
    indptr = archive.counts(f"{name}_indptr", shape[0] + 1)
    ordered = indptr[0] == 0 and (np.diff(indptr) >= 0).all()
    archive.require(ordered, f"{name}_indptr is out of order")
    data = archive.floats(f"{name}_data", int(indptr[-1]))
    indices = archive.counts(f"{name}_indices", len(data))
    archive.require((indices < shape[1]).all(), f"{name}_indices point out of range")
    return data, indices, indptr
