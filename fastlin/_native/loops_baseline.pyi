# The builds for other instruction sets have the same interface.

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

class KernelKind(IntEnum):
    LINEAR = 0
    POLY = 1
    RBF = 2
    TANH = 3
    PRECOMPUTED = 4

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

class RowLosses:
    def __init__(
        self,
        name: str,
        k: int,
        targets: _Array,
        weights: _Array | None,
        offsets: _Array | None,
        boosts: _Array | None,
        probabilities: _Array | None,
    ) -> None: ...
    def at(self, scores: _Array) -> tuple[float, _Array]: ...
    def fenchel_gap(self, scores: _Array, slopes: _Array) -> float: ...

def penalty_value(theta: _Array, l2: _Array, l1: _Array) -> float: ...
def penalty_gap(
    theta: _Array, gradient: _Array, l2: _Array, l1: _Array, rounding: _Array
) -> tuple[float, float]: ...

class Pass:
    def __init__(
        self,
        X: Matrix,
        losses: RowLosses,
        centre: _Array,
        *,
        single: bool,
        by_entry: bool,
        threads: int,
    ) -> None: ...
    def __call__(
        self,
        theta: _Array,
        curvature: _Array | None = None,
        distances: _Array | None = None,
        origin: _Array | None = None,
        scales: _Array | None = None,
    ) -> tuple[float, _Array]: ...

def design_times(
    X: Matrix, theta: _Array, centre: _Array, by_entry: bool, threads: int
) -> _Array: ...
def design_transposed_times(
    X: Matrix, slopes: _Array, centre: _Array, by_entry: bool, intercept: bool, threads: int
) -> _Array: ...
def gram_strip(
    X: Matrix,
    rows: _Array,
    factors: _Array,
    centre: _Array,
    head: _Array,
    variables: int,
    threads: int,
) -> _Array: ...
def column_sizes(
    X: Matrix, rows: _Array, factors: _Array, centre: _Array, variables: int
) -> tuple[_Array, _Array]: ...

class Sampler:
    def __init__(
        self, curvature: _Array, distances: _Array | None, weights: _Array | None, columns: int
    ) -> None: ...
    def draw(
        self, budget: float, pairs: bool, seed: int, threads: int
    ) -> tuple[_Array, _Array, _Array]: ...

def gram_cost(filled: float, columns: float, sparse: bool) -> float: ...
def grams(
    X: Matrix,
    rows: _Array,
    factors: _Array,
    starts: _Array,
    centre: _Array,
    out: _Array,
    threads: int,
) -> None: ...

class Secants:
    count: int
    def __init__(self, capacity: int, size: int) -> None: ...
    def add(self, direction: _Array, step: float, before: _Array, after: _Array) -> None: ...
    def first_loop(self, q: _Array) -> None: ...
    def second_loop(self, q: _Array) -> None: ...

class DualCoordinates:
    duals: _Array
    weights: _Array
    bias: _Array
    def __init__(
        self,
        X: Matrix,
        loss: str,
        k: int,
        targets: _Array,
        costs: _Array,
        norms: _Array,
        rho: float,
        seed: int,
    ) -> None: ...
    def visit(self, rows: _Array) -> None: ...
    def shuffle(self) -> int: ...
    def sweep(self, first: int, last: int) -> float: ...
    def finish_epoch(self) -> None: ...

class HingeRows:
    sigma: float
    curvature: float
    margins: _Array
    duals: _Array
    def __init__(
        self,
        weights: _Array,
        signs: _Array,
        multipliers: _Array,
        upper: float,
        ridge: float,
        sigma: float,
        threads: int,
    ) -> None: ...
    def update_multipliers(self) -> None: ...
    def slope(self, scores: _Array, step: float) -> tuple[float, float]: ...
    def move(
        self, scores: _Array, step: float
    ) -> tuple[_Array, _Array, float, float, float, float]: ...

def symmetric(upper: _Array) -> _Array: ...
def solve_lasso(H: _Array, slopes: _Array, x: _Array, l1: _Array, work: float) -> bool: ...

class SmallDesign:
    far_means: _Array
    remoteness: float
    sound: bool
    def __init__(self, X: Matrix, losses: RowLosses, variables: int, centres: bool) -> None: ...

class SmallBatch:
    theta: _Array
    scores: _Array
    slopes: _Array
    gradient: _Array
    values: _Array
    problems: int
    def __init__(
        self, A: SmallDesign, rows: RowLosses, l2: _Array, l1: _Array, theta: _Array
    ) -> None: ...
    def solve(
        self, first: int, last: int, tol: float, settled: float, most_steps: float, threads: int
    ) -> tuple[float, int, bool]: ...

class ColumnStore:
    def __init__(self, X: Matrix, centre: _Array, threads: int) -> None: ...
    def has(self, features: _Array) -> _Array: ...
    def add(self, features: _Array) -> None: ...

class ColumnSweeps:
    at_radius: bool
    def __init__(
        self,
        columns: ColumnStore,
        curvature: _Array,
        weights: _Array | None,
        coupled: bool,
        classes: _Array,
        features: _Array,
        slopes: _Array,
        x: _Array,
        l1: _Array,
        l2: _Array,
        radius: float,
        seed: int,
    ) -> None: ...
    def sweep(self, threshold: float, overrelaxation: float) -> float: ...

def encode_integers(y: _Array) -> tuple[list[int], _Array] | None: ...
def total_spread(mean: _Array, variance: _Array) -> tuple[float, float, float]: ...

FLOAT32_LANES: int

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
        gathers: bool,
        entry_cost: float,
        cache_bytes: float,
        threads: int,
    ) -> None: ...
    def attach(
        self, rows: _Array, beta: _Array, gradient: _Array, starts: tuple[int, ...]
    ) -> None: ...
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

class SmallSvc:
    def __init__(
        self, quick: SmoRounds | None, exact: SmoRounds, rules: dict[str, float]
    ) -> None: ...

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
