"""Two-level SMO for the SVM dual, stated in smo_pairs.pxi. This level shrinks and checks precision.

Rows that cannot matter for now are set aside: the rest are solved as a smaller problem of the same
kind, after which the gradient of those set aside is brought up to date and all are checked again.
"""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import CALL_EFFORT, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.costs import T
from fastlin.solvers.lagrangian import INSEPARABLE
from fastlin.solvers.monitor import Monitor, Outcome, Stop

DEFAULT_MAX_ITER = 1000
SMALL = 300  # rows up to which a problem is its own working set, and float64 costs nothing
CACHE_WORTHY = T("CW", 2.0)  # cycles per kernel value above which reading one back is cheaper


@dataclass
class Dual:
    """βᵢ = yᵢαᵢ for the given rows of X, with its bounds and its gradient y − Kβ."""

    rows: Array
    beta: Array
    gradient: Array
    lower: Array
    upper: Array

    @staticmethod
    def at_zero(rows: Array, signs: Array, costs: Array) -> "Dual":
        lower, upper = np.where(signs > 0, 0.0, -costs), np.where(signs > 0, costs, 0.0)
        return Dual(rows, np.zeros(len(rows)), signs.copy(), lower, upper)

    def take(self, which: Array) -> "Dual":
        return Dual(*(array[which] for array in vars(self).values()))

    def extremes(self) -> tuple[float, float]:
        """The highest gradient that can rise and the lowest that can fall."""
        return loops.gradient_extremes(self.beta, self.gradient, self.lower, self.upper)

    def violation(self) -> float:
        highest, lowest = self.extremes()
        return max(highest - lowest, 0.0)

    def contested(self, slack: float = 0.0) -> Array:
        """Which rows are within `slack` of being part of a violating pair."""
        highest, lowest = self.extremes()
        highest, lowest = max(highest, lowest) + slack, min(highest, lowest) - slack
        return ((self.beta < self.upper) & (self.gradient >= lowest)) | (
            (self.beta > self.lower) & (self.gradient <= highest)
        )

    def bias(self) -> float:
        free = (self.lower < self.beta) & (self.beta < self.upper)
        if free.any():
            return float(self.gradient[free].mean())
        return float(np.mean([end for end in self.extremes() if abs(end) < np.inf] or [0.0]))


class Smo:
    def __init__(self, matrix: KernelMatrix, cache_bytes: float, threads: int, monitor: Monitor):
        self.matrix, self.threads, self.monitor = matrix, threads, monitor
        self.caches = matrix.entry_cost > CACHE_WORTHY and matrix.kind != loops.KernelKind.PRECOMPUTED
        self.cache_bytes = cache_bytes if self.caches else 0.0
        self._rounding = {single: matrix.rounding(single) for single in (False, True)}
        self.single = self._rounding[True] < 1e-4
        self.stop: Stop | None = None
        self.updates = 0
        self.signs = np.empty(0)
        self._milestone = np.inf, 0  # the violation and updates when the last iteration ended

    def solve(self, dual: Dual, signs: Array, tol: float) -> Outcome:
        """Improves `dual` in place until its violation, recomputed exactly, is within `tol`."""
        self.hard = bool(dual.upper.max() == np.inf)
        self.single = self.single and not self.hard and len(signs) > SMALL
        self.signs, self.tol, self.held = signs, tol, 0.0
        self.objective = float(dual.beta @ (signs + dual.gradient)) / 2
        self.stop = Stop.MAX_TIME if self.monitor.out_of_time() else None
        self._descend(dual, tol)
        error = self._error(dual)
        blurred = error * (dual.beta @ dual.beta) ** 0.5 > 1e-5 * self.objective
        if self.single and not self.stop and (blurred or dual.violation() + error > tol):
            self._finish_in_double(dual, error)
            error = self._error(dual)
        violation = dual.violation()
        stop = None if violation + error <= tol else self.stop or Stop.PRECISION
        if self.hard and stop and self.stop is not Stop.MAX_TIME and self.monitor.max_iter is None:
            if (signs * (dual.gradient - dual.bias())).max() >= 1:
                raise ValueError(INSEPARABLE)
        self.objective = float(dual.beta @ (signs + dual.gradient)) / 2
        self.monitor.record(self.objective, violation)
        return Outcome(self.objective, max(violation, error), self.monitor.iterations, stop)

    def update(self, dual: Dual, targets: Array, rows: Array, change: Array) -> None:
        """Accounts in the gradient of `targets` for a change of β on `rows` of X."""
        moved = np.flatnonzero(change)
        dual.gradient[targets] -= self.matrix.sums(
            rows[moved], change[moved], dual.rows[targets], self.single, self.threads,
            self.monitor.out_of_time,
        )  # fmt: skip

    def _error(self, dual: Dual) -> float:
        """About the most that rounding can have changed the violation by."""
        return self._rounding[self.single] * (self.held + float(dual.beta @ dual.beta)) ** 0.5

    def _descend(self, dual: Dual, tol: float) -> None:
        while (kept := self._rounds(dual, tol)) is not None:
            inner = max(tol, T("SUBT", 0.01) * dual.violation())
            self._within(dual, kept, inner)

    def _within(self, dual: Dual, kept: Array, tol: float) -> None:
        """Solves for the kept rows alone."""
        inside, outside = np.flatnonzero(kept), np.flatnonzero(~kept)
        part, held = dual.take(inside), self.held
        self.held += float(dual.beta[outside] @ dual.beta[outside])
        self._descend(part, tol)
        self.held = held
        if T("DBG",0): print("  unshrink", len(inside), len(outside), np.count_nonzero(part.beta - dual.beta[inside]))
        self.update(dual, outside, part.rows, part.beta - dual.beta[inside])
        dual.beta[inside], dual.gradient[inside] = part.beta, part.gradient

    def _rounds(self, dual: Dual, tol: float) -> Array | None:
        """Works until done, or until few enough rows are contested to go on with those: these."""
        matrix, count = self.matrix, len(dual.rows)
        capacity = _working_set_size(count, self.caches)
        entry_cost = matrix.entry_cost * (1 if self.single else 2)
        may_shrink = count > T("MINS", 4) * capacity and not self.hard
        round_effort = capacity * count * entry_cost
        effort = max(T("EFF", 1) * round_effort, 2e6) if may_shrink else 1e7
        state, violation, first = None, dual.violation(), True
        while not self.stop:
            error = self._error(dual)
            # Aim below the tolerance by the rounding error, unless that is what limits us.
            goal = max(tol - 1.5 * error, tol / 2, error)
            if violation <= max(tol - error, goal):
                break
            if may_shrink and (not first or self.updates):
                kept = dual.contested()
                if np.count_nonzero(kept) < (T("SHC", 0.25) if self.caches else T("SH", 0.5)) * count:
                    return kept
            first = False
            state = state or loops.Smo(
                matrix.plan(self.single), matrix.X, dual.rows, dual.beta, dual.gradient, dual.lower,
                dual.upper, capacity, entry_cost, self.cache_bytes, self.threads,
            )  # fmt: skip
            beta, gradient, updates = dual.beta.copy(), dual.gradient.copy(), state.updates
            few_left = (self.monitor.max_iter or np.inf) - self.monitor.iterations < 20
            violation = state.run(goal, min(effort, CALL_EFFORT * self.threads), 1 if few_left else -1)
            if T("DBG",0): print("smo", count, "rounds", state.rounds, "upd", state.updates, violation, error, np.count_nonzero(dual.contested()), self.single)
            if not np.isfinite(dual.gradient).all():
                raise ValueError("Kernel values overflow. Rescale X, or lower gamma or degree.")
            self.objective += float((dual.beta - beta) @ (dual.gradient + gradient)) / 2
            self.updates += state.updates - updates
            if state.updates == updates and violation > goal:
                self.stop = Stop.PRECISION
            elif self.hard and violation > goal:
                violation = self._stretch(dual)
            self._count_iteration(violation, count)
        return None

    def _count_iteration(self, violation: float, rows: int) -> None:
        """An iteration ends when the violation has halved, or after 100 updates per row."""
        before, updates = self._milestone
        if violation <= before / 2 or self.updates - updates >= 100 * max(rows, 1000):
            self._milestone = violation, self.updates
            self.monitor.iterations += 1
            self.monitor.record(self.objective, violation)
        self.stop = self.stop or self.monitor.halt(DEFAULT_MAX_ITER // (4 if self.hard else 1))

    def _stretch(self, dual: Dual) -> float:
        """Scales β to the best point on its ray, which exposes an unbounded dual in few steps."""
        pull, square = dual.beta @ self.signs, dual.beta @ (self.signs - dual.gradient)
        if square <= 0 or self._error(dual) * pull / square > 0.1:
            raise ValueError(INSEPARABLE)
        if pull > 1.5 * square:
            dual.beta *= pull / square
            dual.gradient[:] = self.signs - (self.signs - dual.gradient) * (pull / square)
            self.objective = float(pull * pull / square) / 2
        return dual.violation()

    def _finish_in_double(self, dual: Dual, error: float) -> None:
        """Only support vectors, and rows that rounding could have misplaced, need recomputing."""
        self.single = False
        exact = np.zeros(len(dual.rows), bool)
        while not self.stop:
            doubtful = np.flatnonzero((dual.contested(4 * error) | (dual.beta != 0)) & ~exact)
            if T("DBG",0): print("double", len(doubtful), error)
            if not len(doubtful) and dual.violation() <= max(self.tol, self._error(dual)):
                break
            exact[doubtful], dual.gradient[doubtful] = True, self.signs[doubtful]
            self.update(dual, doubtful, dual.rows, dual.beta)
            self._within(dual, exact, self.tol)


def _working_set_size(rows: int, caches: bool) -> int:
    """A round's square of the kernel should cost less than its update of all rows."""
    if rows <= SMALL:
        return rows
    if T("Q", 0): return int(T("Q", 0))
    return 128 if rows < 3000 else 256 if rows < 20000 else 512
