"""SMO's compiled rounds on one problem, sized for it: working set, cache, length of a call."""

import numpy as np

from fastlin._native import loops
from fastlin.data.kernel_costs import CALL_EFFORT
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import Iterate
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import kernel as tuning


class Decomposition:
    """Works on `point` in place, in float32 if `single`. Memory is taken at the first `run`."""

    def __init__(
        self, matrix: KernelMatrix, point: Iterate, single: bool, cache_bytes: float, threads: int
    ) -> None:
        self.matrix = matrix
        self.point = point
        self.single = single
        self.threads = threads
        variables, count = len(point.beta), point.problem.distinct
        self.set_size = variables if variables <= tuning.WHOLE_PROBLEM else _largest_set(count)
        self.entry_cost = matrix.entry_cost * (1 if single else 2)
        whole_matrix = count * (count + 16) * (4.0 if single else 8.0)  # bytes, with padding
        resident = count < tuning.CACHE_RESIDENT
        self.may_shrink = not resident or (
            count > tuning.LEAST_SETS_TO_SHRINK * self.set_size and whole_matrix > cache_bytes
        )
        is_cheap = matrix.entry_cost < tuning.CACHED_COST and not resident
        if is_cheap or matrix.kind == loops.KernelKind.PRECOMPUTED:
            cache_bytes = 0.0
        elif self.may_shrink:
            cache_bytes *= tuning.CACHE_SHARE
        self.cache_bytes = min(whole_matrix, cache_bytes)
        self.cached_rows = count * self.cache_bytes / whole_matrix
        self.effort = min(self._effort_between_looks(), CALL_EFFORT * threads)
        self._rounds: loops.SmoRounds | None = None

    def run(self, tol: float, one_round: bool) -> tuple[float, int]:
        """Works for a while. Returns the violation, and how many pairs were updated."""
        problem = self.point.problem
        self._rounds = self._rounds or self._open()
        rounds = 1 if one_round else -1
        return self._rounds.run(problem.lower, problem.upper, tol, self.effort, rounds)

    def assign(self, places: Array, beta: Array, monitor: Monitor, opens: bool = False) -> bool:
        """Sets some of β and updates the gradient, if there are cached rows to do that with; or,
        if it `opens`, a cache to keep them in."""
        if not self.cache_bytes or not (self._rounds or opens):
            return False
        self._rounds = self._rounds or self._open()
        for first in range(0, len(places), self.set_size):
            monitor.out_of_time()  # raises after Ctrl-C
            batch = slice(first, first + self.set_size)
            self._rounds.assign(places[batch], beta[batch])
        return True

    def repays_shrinking(self, updates: int) -> bool:
        """A smaller problem computes anew what is cached here. That pays only once so many pair
        updates have spent about as long on reading the cache."""
        support = int(np.count_nonzero(self.point.beta))
        if not (self.may_shrink and support):
            return False
        has_paid = updates * tuning.CACHED_UPDATE_COST > support * self.entry_cost
        return has_paid or not self._has_room_for(support)

    def suspend(self) -> float:
        """Frees what it can while a smaller problem is solved. Returns the bytes of cache kept."""
        if self._rounds and self._has_room_for(int(np.count_nonzero(self.point.beta))):
            self._rounds.release_panels()
            return self.cache_bytes
        self.close()  # a cache that is too small here may do there
        return 0.0

    def close(self) -> None:
        self._rounds = None

    def _has_room_for(self, support: int) -> bool:
        return support <= tuning.CACHE_HEADROOM * self.cached_rows

    def _effort_between_looks(self) -> float:
        if not self.may_shrink:
            return tuning.UNSHRUNK_EFFORT
        entries = self.set_size * self.point.problem.distinct
        return max(entries * min(self.entry_cost, tuning.LOOK_ENTRY_COST), tuning.LEAST_EFFORT)

    def _open(self) -> loops.SmoRounds:
        point = self.point
        sizes = len(point.beta), point.problem.distinct
        rounds = open_rounds(self.matrix, *sizes, self.single, self.cache_bytes, self.threads)
        rounds.attach(point.problem, point.beta, point.gradient)
        return rounds


def open_rounds(
    matrix: KernelMatrix,
    most: int,
    rows: int,
    single: bool,
    cache_bytes: float,
    threads: int,
    whole_size: int = tuning.WHOLE_PROBLEM,
) -> loops.SmoRounds:
    """For problems of up to `most` variables, on that many `rows`."""
    entry_cost = matrix.entry_cost * (1 if single else 2)
    largest = _largest_set(rows)
    return loops.SmoRounds(
        *matrix.plan(single),
        most,
        whole_size=whole_size,
        set_sizes=(min(tuning.LEAST_SET, largest), largest, tuning.SET_GROWTH),
        partial_set=tuning.PARTIAL_SET,
        whole_set=tuning.WHOLE_SET,
        newton_set=tuning.NEWTON_SET,
        patience=tuning.PAIR_PATIENCE,
        gathers=entry_cost > tuning.GATHER_COST,
        entry_cost=entry_cost,
        cache_bytes=cache_bytes,
        threads=threads,
    )


def _largest_set(count: int) -> int:
    return next(size for least, size in tuning.WORKING_SET_SIZES if count >= least)
