"""Two-level SMO for the SVM dual. The rounds are compiled; this shrinks and checks precision.

Rows that are unlikely to matter are set aside: the rest are solved as a smaller problem of the same
kind, after which the gradient of those set aside is brought up to date and all are checked again.
"""

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import CALL_EFFORT, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.lagrangian import INSEPARABLE
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.svm_dual import Dual

DEFAULT_MAX_ITER = 1000
SMALL = 300  # rows up to which a problem is its own working set, and float64 costs nothing
DOUBT = 10  # how many times their usual size float32 errors are taken to reach at worst


class Smo:
    def __init__(self, matrix: KernelMatrix, cache_bytes: float, threads: int, monitor: Monitor):
        self.matrix, self.cache_bytes = matrix, cache_bytes
        self.threads, self.monitor = threads, monitor
        self.single = matrix.rounding[True] < 1e-4
        self.stop: Stop | None = None
        self.updates = 0
        self._milestone = np.inf, 0  # the violation and updates when the last iteration ended
        self._aside = 0.0  # ‖β‖² of the rows set aside

    def solve(self, dual: Dual, tol: float) -> Outcome:
        """Improves `dual` in place until its violation, recomputed exactly, is within `tol`."""
        self.hard = bool(dual.upper.max() == np.inf)
        self.single = self.single and not self.hard and len(dual.rows) > SMALL
        self.objective = dual.objective()
        self.stop = Stop.MAX_TIME if self.monitor.out_of_time() else None
        self._descend(dual, tol)
        if self.single and self.stop in (None, Stop.PRECISION):
            self._confirm_in_double(dual, tol)
        objective, violation, error = dual.objective(), dual.violation(), self._error(dual)
        stop = None if violation + error <= tol else self.stop or Stop.PRECISION
        out_of_budget = stop is Stop.MAX_TIME or self.monitor.max_iter is not None
        if self.hard and stop and not out_of_budget:
            if (dual.signs * (dual.gradient - dual.bias())).max() >= 1:
                raise ValueError(INSEPARABLE)
        self.monitor.record(objective, violation)
        return Outcome(objective, max(violation, error), self.monitor.iterations, stop)

    def update(self, dual: Dual, targets: Array, rows: Array, change: Array, single: bool) -> None:
        """Accounts in the gradient of `targets` for a change of β on `rows` of X."""
        moved = np.flatnonzero(change)
        dual.gradient[targets] -= self.matrix.sums(
            rows[moved], change[moved], dual.rows[targets], single, self.threads,
            self.monitor.out_of_time,
        )  # fmt: skip

    def _error(self, dual: Dual) -> float:
        """About how much rounding has changed the violation."""
        return self.matrix.rounding[self.single] * (self._aside + float(dual.beta @ dual.beta)) ** 0.5

    def _descend(self, dual: Dual, tol: float) -> None:
        while (kept := self._rounds(dual, tol)) is not None:
            violation = dual.violation()
            rough = 0.03 * violation if violation > 1 else 0.0
            rows, change = self._within(dual, kept, max(tol, rough))
            self.update(dual, np.flatnonzero(~kept), rows, change, self.single)

    def _within(self, dual: Dual, kept: Array, tol: float) -> tuple[Array, Array]:
        """Solves for the kept rows alone. Returns them, as rows of X, and the change of their β."""
        inside, aside = np.flatnonzero(kept), self._aside
        part = dual.take(inside)
        self._aside += float(dual.beta @ (dual.beta * ~kept))
        self._descend(part, tol)
        self._aside, change = aside, part.beta - dual.beta[inside]
        dual.beta[inside], dual.gradient[inside] = part.beta, part.gradient
        return part.rows, change

    def _rounds(self, dual: Dual, tol: float) -> Array | None:
        """Works until done, or until few enough rows matter to go on with those, which it returns."""
        matrix, count, state = self.matrix, len(dual.rows), None
        capacity = _working_set_size(count)
        entry_cost = matrix.entry_cost * (1 if self.single else 2)
        # Reading a value back beats computing it if that is dear, or if the cache is small.
        caches = (entry_cost > 2.5 or count < 2200) and matrix.kind != loops.KernelKind.PRECOMPUTED
        cache_bytes = self.cache_bytes if caches else 0.0
        cached_rows = cache_bytes / (count * (4 if self.single else 8))
        may_shrink = count > 4 * capacity and cached_rows < count and not self.hard
        effort = max(capacity * count * entry_cost, 4e6) if may_shrink else 2e7
        violation = dual.violation()
        while not self.stop:
            # Aim below the tolerance by the rounding error, unless that is what limits us.
            error = self._error(dual)
            goal = max(tol - DOUBT * error, 0.4 * tol, error)
            if violation <= goal:
                break
            # Shrinking loses the cache, and while that holds most rows needed, rounds are cheap.
            if may_shrink and np.count_nonzero(dual.beta) > 2 * cached_rows:
                if (kept := _rows_that_matter(dual, violation)) is not None:
                    return kept
            state = state or loops.Smo(
                matrix.plan(self.single), matrix.X, dual.rows, dual.beta, dual.gradient, dual.lower,
                dual.upper, capacity, entry_cost, cache_bytes, self.threads,
            )  # fmt: skip
            violation = self._advance(state, dual, goal if error else 0.8 * tol, effort)
            self._count_iteration(violation, count)
        return None

    def _advance(self, state: loops.Smo, dual: Dual, goal: float, effort: float) -> float:
        beta, gradient, updates = dual.beta.copy(), dual.gradient.copy(), state.updates
        few_left = (self.monitor.max_iter or np.inf) - self.monitor.iterations < 20
        violation = state.run(goal, min(effort, CALL_EFFORT * self.threads), 1 if few_left else -1)
        self.objective += float((dual.beta - beta) @ (dual.gradient + gradient)) / 2
        if not abs(self.objective) < np.inf:
            raise ValueError("Kernel values overflow. Rescale X, or lower gamma or degree.")
        self.updates += state.updates - updates
        if state.updates == updates and violation > goal:
            self.stop = Stop.PRECISION
        elif self.hard and violation > goal:
            return self._stretch(dual)
        return violation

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
        pull, square = dual.beta @ dual.signs, dual.beta @ (dual.signs - dual.gradient)
        if square <= 0 or self._error(dual) * pull / square > 0.1:
            raise ValueError(INSEPARABLE)
        if pull > 1.5 * square:
            dual.beta *= pull / square
            dual.gradient[:] = dual.signs - (dual.signs - dual.gradient) * (pull / square)
            self.objective = dual.objective()
        return dual.violation()

    def _confirm_in_double(self, dual: Dual, tol: float) -> None:
        """Recomputes the rows that float32 could have misplaced, and goes on with them if need be."""
        error, violation = self._error(dual), dual.violation()
        blurred = error * (dual.beta @ dual.beta) ** 0.5 > 2e-5 * self.objective
        if violation + DOUBT * error <= tol and not blurred:
            return
        self.single, self.stop, slack = False, None, DOUBT * error + 3 * violation
        exact = np.zeros(len(dual.rows), bool)
        while not self.stop:
            doubtful = (dual.distances() <= slack) | (blurred & (dual.beta != 0))
            doubtful = np.flatnonzero(doubtful & ~exact)
            exact[doubtful], dual.gradient[doubtful] = True, dual.signs[doubtful]
            self.update(dual, doubtful, dual.rows, dual.beta, single=False)
            if dual.violation() <= max(tol - self._error(dual), self._error(dual)):
                break
            rows, change = self._within(dual, exact, tol)
            # The change is small, so float32 is exact enough for its effect on the other rows.
            self.update(dual, np.flatnonzero(~exact), rows, change, single=True)


def _rows_that_matter(dual: Dual, violation: float) -> Array | None:
    """Those near the margin, if they are few. Shrinking by stages spares updates of the far rows."""
    distances, near = dual.distances(), 0.05 * violation
    if np.count_nonzero(distances <= near) > len(distances) / 2:
        return None
    sampled = distances[:: len(distances) // 500 + 1]
    place = len(sampled) // 4
    kept = distances <= max(near, np.partition(sampled, place)[place])
    return kept if np.count_nonzero(kept) < 0.7 * len(kept) else None


def _working_set_size(rows: int) -> int:
    """A round's square of the kernel should cost less than its update of all rows."""
    if rows <= SMALL:
        return rows
    return 128 if rows < 1000 else 256 if rows < 2500 else 512
