from collections.abc import Callable
from typing import TypeAlias

from fastlin._native.stubs.core import Matrix, _Array

_Watch: TypeAlias = Callable[[], bool]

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
        labelled: bool = False,
    ) -> None: ...
    def at(self, scores: _Array) -> tuple[float, _Array]: ...
    def fenchel_gap(self, scores: _Array, slopes: _Array) -> float: ...

def constant_loss(
    name: str, scores: list[float], positives: list[float], negatives: list[float]
) -> float: ...
def take_step(theta: _Array, step: _Array, bounds: _Array) -> _Array: ...
def penalty_value(theta: _Array, l2: _Array, l1: _Array) -> float: ...
def penalty_gap(
    theta: _Array, gradient: _Array, l2: _Array, l1: _Array, bounds: _Array | None, rounding: _Array
) -> tuple[float, float]: ...

class Pass:
    def __init__(
        self,
        X: Matrix,
        k: int,
        centre: _Array,
        *,
        single: bool,
        by_entry: bool,
        threads: int,
        spare_bytes: float = 0,
    ) -> None: ...
    def hessian_times(
        self,
        direction: _Array,
        diagonal: _Array,
        mixing: _Array | None,
        goals: _Array | None = None,
    ) -> _Array: ...
    def evaluate(
        self,
        theta: _Array,
        losses: RowLosses,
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
    strip: _Array,
    threads: int,
) -> _Array: ...
def column_sizes(
    X: Matrix, rows: _Array, factors: _Array, centre: _Array, variables: int, threads: int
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
    pressures: _Array
    slack: float
    violation: float
    def __init__(
        self, X: Matrix, rows: RowLosses, costs: _Array, norms: _Array, rho: float, seed: int
    ) -> None: ...
    def widen(self, weights: _Array) -> None: ...
    def shuffled(self, rows: _Array, run: int) -> _Array: ...
    def sweep(self, order: _Array, relaxation: float) -> float: ...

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
def solve_lasso(
    H: _Array,
    slopes: _Array,
    x: _Array,
    l1: _Array,
    bounds: _Array | None,
    work: float,
    threads: int,
) -> bool: ...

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
    problems: int
    squared_slopes: float
    def __init__(
        self,
        A: SmallDesign,
        rows: RowLosses,
        l2: _Array,
        l1: _Array,
        bounds: _Array | None,
        theta: _Array,
        patience: float,
    ) -> None: ...
    def solve(
        self,
        first: int,
        last: int,
        tol: float,
        settled: float,
        most_steps: float,
        threads: int,
        watch: _Watch | None,
    ) -> tuple[float, int, bool]: ...
    def values(self, steps: int) -> list[float]: ...

def solve_side_by_side(
    batches: list[SmallBatch], tol: float, settled: float, threads: int
) -> None: ...

class ColumnStore:
    def __init__(self, X: Matrix, centre: _Array, threads: int) -> None: ...
    def has(self, features: _Array) -> _Array: ...
    def add(self, features: _Array) -> None: ...

class ColumnSweeps:
    at_radius: bool
    def __init__(
        self,
        columns: ColumnStore,
        classes: _Array,
        features: _Array,
        slopes: _Array,
        x: _Array,
        l1: _Array,
        l2: _Array,
        bounds: _Array | None,
        seed: int,
    ) -> None: ...
    def expand(
        self, weighted: _Array, p: _Array | None, slope_changes: _Array, radius: float
    ) -> None: ...
    def score_changes(self) -> _Array: ...
    def sweep(self, threshold: float, overrelaxation: float) -> float: ...
