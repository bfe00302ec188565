"""What Newton's method needs of the data. It asks only for sums over rows and for samples of
them, so the rows can be in memory (examples.py) or spread over a cluster (dask/examples.py)."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fastlin.data.design import Centring
from fastlin.data.matrices import Array, Matrix
from fastlin.data.statistics import Survey

if TYPE_CHECKING:
    from fastlin.data.examples import Examples


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    entries: int
    sparse: bool
    single: bool

    @staticmethod
    def of(X: Matrix) -> "Shape":
        return Shape(X.rows, X.columns, X.entries, X.sparse, X.single)

    @property
    def filled(self) -> float:
        """Entries in a row, on average."""
        return self.entries / max(self.rows, 1)

    @property
    def bytes(self) -> int:
        return self.entries * ((4 if self.single else 8) + 4 * self.sparse)


class Metric(NamedTuple):
    """A row's distance is 1 + Σ scalesⱼ (xⱼ − originⱼ)². Far rows are sampled more often."""

    origin: Array
    scales: Array


class Grouping(Enum):
    """What the groups of a sample stand for."""

    POOLED = auto()  # one group, for the curvature that the outputs have in common
    OUTPUTS = auto()
    PAIRS = auto()  # of the softmax's classes


@dataclass(frozen=True)
class Sample:
    """Σ factorᵢ aᵢaᵢᵀ over rows[starts[g]:starts[g + 1]] estimates group g's Hessian."""

    examples: "Examples"  # that `rows` point into
    rows: Array
    factors: Array
    starts: Array
    # Of a pooled sample only:
    expansions: Array | None = None  # for how many rows each stands: 1 / its chance
    totals: Array | None = None  # of each output's curvature; the group has their mean


class Curvature(Protocol):
    """The second derivatives of the rows' losses at one point."""

    def sample(self, size: float, grouping: Grouping, seed: int) -> Sample:
        """About `size` rows for each output, or for all of them if they are pooled."""


class Passes(Protocol):
    @property
    def farthest(self) -> float:
        """The largest distance of a row, known after the first pass."""

    def allow_copy(self, room: float) -> None:
        """Lets passes in float32 keep so many bytes of X in 16 bits."""

    def __call__(self, theta: Array, single: bool) -> tuple[float, Array, Curvature]:
        """The weighted sum of losses, its gradient and its curvature; in float32 if `single`."""


class Rows(Protocol):
    @property
    def outputs(self) -> int: ...

    @property
    def threads(self) -> int: ...

    @property
    def shape(self) -> Shape: ...

    @property
    def class_totals(self) -> Array:
        """The weight of each class; or for k labels, 2 × k, of the rows without and with each."""

    @property
    def boosts(self) -> Array | None:
        """One against the rest: for each output, a factor on the weight of its own class."""

    @property
    def has_offsets(self) -> bool: ...

    @property
    def lightest(self) -> float:
        """The smallest positive weight."""

    def survey(self) -> Survey: ...

    def passes(
        self, loss: str, centring: Centring, metric: Metric | None, like: Passes | None = None
    ) -> Passes:
        """Without a metric they keep no curvature. `like` is over the same rows of X."""

    def thinned(self, step: int) -> "Examples | None":
        """Every step-th row or fewer, if that is cheap to have."""

    def check_values(self) -> None:
        """Raises ValueError if X holds a value that cannot be computed with."""
