"""The compiled rounds of SMO on one problem, sized for it: working set, cache, length of a call."""

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import CALL_EFFORT, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.svm_dual import Dual

SMALL = 300  # rows up to which a problem is its own working set, and float64 costs nothing
NEAR = 2200  # rows up to which cached values stay close enough to the core to beat any kernel


class Rounds:
    def __init__(
        self, matrix: KernelMatrix, dual: Dual, single: bool, cache_bytes: float, threads: int
    ) -> None:
        self.matrix, self.dual, self.single, self.threads = matrix, dual, single, threads
        rows = len(dual.rows)
        # A round's square of the kernel should cost less than its update of all rows.
        self.size = rows if rows <= SMALL else 128 if rows < 1000 else 256 if rows < 2500 else 512
        self.entry_cost = matrix.entry_cost * (1 if single else 2)
        whole_matrix = rows * (rows + 16) * (4.0 if single else 8.0)
        self.may_shrink = rows >= NEAR or (rows > 4 * self.size and whole_matrix > cache_bytes)
        if matrix.kind == loops.KernelKind.PRECOMPUTED or (self.entry_cost < 2.5 and rows >= NEAR):
            cache_bytes = 0.0
        # A shrunk problem needs some of the cache too.
        self.cache_bytes = min(whole_matrix, cache_bytes * (0.8 if self.may_shrink else 1))
        self.cached_rows = rows * self.cache_bytes / whole_matrix
        # Cycles between looks at the problem.
        effort = max(self.size * rows * min(self.entry_cost, 4), 4e6) if self.may_shrink else 2e7
        self.effort = min(effort, CALL_EFFORT * threads)
        self._state: loops.Smo | None = None

    def run(self, tol: float, just_one: bool) -> tuple[float, int]:
        """Works for a while. Returns the violation, and how many pairs were updated."""
        dual = self.dual
        self._state = self._state or loops.Smo(
            self.matrix.plan(self.single), self.matrix.X, dual.rows, dual.beta, dual.gradient,
            dual.lower, dual.upper, self.size, self.entry_cost, self.cache_bytes, self.threads,
        )  # fmt: skip
        return self._state.run(tol, self.effort, 1 if just_one else -1)

    def rest(self) -> float:
        """Frees what it can while a smaller problem is solved. Returns the bytes of cache kept."""
        if self._state and np.count_nonzero(self.dual.beta) <= 0.8 * self.cached_rows:
            self._state.rest()
            return self.cache_bytes
        self.close()  # a cache that is too small here may do there
        return 0.0

    def close(self) -> None:
        self._state = None

    def assign(self, places: Array, beta: Array, monitor: Monitor) -> bool:
        """Sets some of β and updates the gradient, if there are cached rows to do that with."""
        if not (self._state and self.cache_bytes):
            return False
        moved = np.flatnonzero(self.dual.beta[places] != beta)
        for first in range(0, len(moved), self.size):
            monitor.out_of_time()
            batch = moved[first : first + self.size]
            self._state.assign(places[batch], beta[batch])
        return True
