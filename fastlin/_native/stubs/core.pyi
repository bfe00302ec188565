from enum import IntEnum
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

class Normalisation(IntEnum):
    SOFTMAX = 0
    LOG_SOFTMAX = 1
    LOGSUMEXP = 2

class Elementwise(IntEnum):
    SIGMOID = 0
    EXP = 1
    LOG = 2

class CsrState(IntEnum):
    SOUND = 0
    UNSORTED = 1
    DUPLICATED = 2
    CORRUPT = 3

class Link(IntEnum):
    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2

def keep_freed_memory() -> None: ...
def map_elements(z: _Array, out: _Array, function: Elementwise, threads: int) -> None: ...
def normalise(z: _Array, out: _Array, kind: Normalisation, threads: int) -> None: ...

class Matrix:
    rows: int
    columns: int
    entries: int
    single: bool
    sparse: bool
    source: Any
    def __init__(self, X: Any) -> None: ...
    def take(self, rows: _Array) -> Matrix: ...
    def every(self, step: int) -> Matrix: ...
    def copy(self, columns: _Array | None = None) -> Any: ...

def inspect_csr(starts: _Array, indices: _Array, columns: int, threads: int) -> int: ...
def column_moments(X: Matrix, weights: _Array | None) -> tuple[_Array, _Array]: ...
def typical_steps(X: Matrix) -> _Array: ...
def squared_norms(X: Matrix, threads: int, centre: _Array | None = None) -> _Array: ...
def predict(
    X: Matrix, W: _Array, bias: _Array, link: Link, single: bool, threads: int
) -> tuple[_Array, bool]: ...
def weighted_sum(X: Matrix, factors: _Array, centre: _Array, threads: int) -> _Array: ...
def encode_integers(y: _Array) -> tuple[list[int], _Array] | None: ...

FLOAT32_LANES: int
HAS_PAIR_PRODUCTS: bool
