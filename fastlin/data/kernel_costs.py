"""Cycles for one float32 kernel value, by the layout of the data and the width of a vector.

These steer speed only. The solvers' own constants are in `solvers/tuning/kernel.py`.
"""

from fastlin._native import loops

CALL_EFFORT = 1e8  # cycles a thread spends in one compiled call, between checks for Ctrl-C
PRECOMPUTED_COST = 3.0  # a read from far away in the given matrix

# Cycles for a whole vector of values:
FINISH = 8.0  # the exponential, or the like
DENSE_FEATURE = 0.53  # the register tile does nearly two multiply-adds a cycle
SPARSE_FEATURE = 2.0  # a non-zero loads its feature's vectors, and uses them only once
NEAR_FEATURE, NEAR_COLUMNS = 1.5, 150  # the same, from a panel that fits the first-level cache
# Cycles for each non-zero of one value, where memory and not arithmetic sets the pace:
LEAST_SPARSE_FEATURE = 0.25  # wider vectors come no faster from the second-level cache
WIDE_FEATURE = 0.4  # a look-up of the feature's place in the panel


def dense_cost(columns: float) -> float:
    return (FINISH + DENSE_FEATURE * columns) / loops.FLOAT32_LANES


def compressed_cost(filled: float, columns: int) -> float:
    """For sources with `filled` non-zeros a row."""
    lanes = loops.FLOAT32_LANES
    if columns <= NEAR_COLUMNS:
        return (FINISH + NEAR_FEATURE * filled) / lanes
    return FINISH / lanes + max(SPARSE_FEATURE / lanes, LEAST_SPARSE_FEATURE) * filled


def wide_cost(filled: float) -> float:
    return FINISH / loops.FLOAT32_LANES + WIDE_FEATURE * filled


def lattice_search_cost(rows: int, columns: int) -> float:
    """Several times what it takes to find that rows lie on a lattice, as most do not."""
    return 2e6 + 10.0 * rows * columns


def is_wide(filled: float, columns: int) -> bool:
    """Whether a panel's few dozen rows leave most features empty, so that it should omit them."""
    return columns > 40 * filled + 200
