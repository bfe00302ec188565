"""How the rounds of SMO are sized for a problem: working set, cache and length of a call."""

from dataclasses import dataclass

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix

SMALL = 300  # rows up to which a problem is its own working set, and float64 costs nothing
NEAR = 2200  # rows up to which cached values stay close enough to the core to beat any kernel


@dataclass(frozen=True)
class RoundPlan:
    working_set: int
    entry_cost: float  # cycles per kernel value
    cache_bytes: float
    cached_rows: float
    may_shrink: bool
    effort: float  # cycles between looks at the problem


def plan_rounds(
    matrix: KernelMatrix, rows: int, single: bool, cache_bytes: float, shrinking: bool
) -> RoundPlan:
    # A round's square of the kernel should cost less than its update of all rows.
    size = rows if rows <= SMALL else 128 if rows < 1000 else 256 if rows < 2500 else 512
    entry_cost = matrix.entry_cost * (1 if single else 2)
    whole_matrix = rows * (rows + 16) * (4.0 if single else 8.0)
    may_shrink = shrinking and (rows >= NEAR or (rows > 4 * size and whole_matrix > cache_bytes))
    if matrix.kind == loops.KernelKind.PRECOMPUTED or (entry_cost < 2.5 and rows >= NEAR):
        cache_bytes = 0.0
    # The smaller problems need some of the cache too.
    cache_bytes = min(whole_matrix, cache_bytes * (0.8 if may_shrink else 1))
    effort = max(size * rows * min(entry_cost, 4), 4e6) if may_shrink else 2e7
    return RoundPlan(
        size, entry_cost, cache_bytes, rows * cache_bytes / whole_matrix, may_shrink, effort
    )
