from enum import IntEnum
from typing import Any

from fastlin._native.stubs.core import Matrix, _Array

class KernelKind(IntEnum):
    LINEAR = 0
    POLY = 1
    RBF = 2
    TANH = 3
    PRECOMPUTED = 4

def total_spread(mean: _Array, variance: _Array) -> tuple[float, float, float]: ...
def pair_columns(
    X: Matrix, centre: _Array, unit: float, threads: int
) -> tuple[_Array, float, float]: ...

class KernelPlan:
    single: bool
    def __init__(
        self,
        kind: KernelKind,
        gamma: float,
        coef0: float,
        degree: int,
        centre: _Array,
        *,
        single: bool,
        compress: bool,
        wide: bool,
        subtracts: bool,
        unit: float,
    ) -> None: ...

class KernelSums:
    def __init__(
        self,
        kernel: KernelPlan,
        X: Matrix,
        rows: _Array,
        starts: _Array,
        coefficients: _Array,
        threads: int,
    ) -> None: ...
    def __call__(self, X: Matrix, rows: _Array, threads: int) -> _Array: ...

def survey_groups(
    beta: _Array, gradient: _Array, lower: _Array, upper: _Array, starts: tuple[int, ...]
) -> tuple[float, list[float]]: ...

class SmoRounds:
    def __init__(
        self,
        kernel: KernelPlan,
        X: Matrix,
        most: int,
        *,
        whole_size: int,
        set_sizes: tuple[int, int, float],
        partial_set: tuple[float, int],
        whole_set: tuple[float, int],
        newton_set: tuple[float, int],
        patience: float,
        gathers: bool,
        entry_cost: float,
        cache_bytes: float,
        threads: int,
    ) -> None: ...
    def attach(self, problem: Any, beta: _Array, gradient: _Array) -> None: ...
    def release_panels(self) -> None: ...
    def assign(self, places: _Array, beta: _Array) -> None: ...
    def run(
        self, lower: _Array, upper: _Array, tolerance: float, effort: float, rounds: int
    ) -> tuple[float, int]: ...

def fit_sigmoid(scores: _Array, signs: _Array, weights: _Array) -> tuple[float, float]: ...
def balanced(beta: _Array, lower: _Array, upper: _Array) -> _Array: ...

class Progress(IntEnum):
    UNTRIED = 0
    UNFINISHED = 1
    SOLVED = 2
    OUT_OF_ITERATIONS = 3
    OUT_OF_TIME = 4

class SmallDual:
    def __init__(
        self, quick: SmoRounds | None, exact: SmoRounds, rules: dict[str, float]
    ) -> None: ...
    def run(
        self, problem: Any, beta: _Array, gradient: _Array, elapsed: float, limit: float
    ) -> tuple[int, list[tuple[int, float, float, float]]]: ...

class SmallSvc(SmallDual):
    def __init__(
        self, quick: SmoRounds | None, exact: SmoRounds, rules: dict[str, float]
    ) -> None: ...

class SmallNuSvc(SmallSvc):
    def __init__(
        self, quick: SmoRounds | None, exact: SmoRounds, rules: dict[str, float]
    ) -> None: ...

def rows_with_weight(weights: _Array, seed: int | None) -> _Array: ...

class ClassPairs:
    count: int
    biases: _Array
    objectives: _Array
    gaps: _Array
    iterations: _Array
    progress: _Array
    def __init__(
        self,
        codes: _Array,
        weights: _Array,
        k: int,
        first: _Array,
        second: _Array,
        seed: int | None,
    ) -> None: ...
    def sizes_up_to(self, most: int) -> tuple[int, int, float]: ...
    def pose(self, pair: int) -> tuple[_Array, _Array, _Array]: ...
    def store(
        self, pair: int, beta: _Array, bias: float, objective: float, gap: float, iterations: int
    ) -> None: ...
    def totals(self) -> tuple[float, float, int, int, int]: ...
    def lay_out(self) -> tuple[_Array, _Array, _Array]: ...
    def uncentre(self, X: Matrix, centre: _Array) -> None: ...
    def sums_of_rows(self, X: Matrix, centre: _Array | None) -> _Array: ...

class PairBatch:
    done: int
    def __init__(
        self,
        pairs: ClassPairs,
        solvers: list[SmallSvc],
        C: float,
        folds: _Array | None,
        sigmoids: _Array | None,
    ) -> None: ...
    def run(
        self, seconds: float, elapsed: float, limit: float
    ) -> list[tuple[int, float, float, float]]: ...

class PathBatch:
    def __init__(
        self, results: list[ClassPairs], Cs: list[float], solvers: list[SmallSvc]
    ) -> None: ...
    def run(self, seconds: float) -> bool: ...
