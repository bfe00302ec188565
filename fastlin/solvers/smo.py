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
from fastlin.solvers.rounds import SMALL, plan_rounds
from fastlin.solvers.svm_dual import Dual

DEFAULT_MAX_ITER = 1000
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
        self._descend(dual, tol, self.cache_bytes)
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
            rows[moved],
            change[moved],
            dual.rows[targets],
            single,
            self.threads,
            self.monitor.out_of_time,
        )

    def _error(self, dual: Dual) -> float:
        """About how much rounding has changed the violation."""
        return (
            self.matrix.rounding[self.single] * (self._aside + float(dual.beta @ dual.beta)) ** 0.5
        )

    def _descend(self, dual: Dual, tol: float, cache_bytes: float) -> None:
        count, state = len(dual.rows), None
        plan = plan_rounds(self.matrix, count, self.single, cache_bytes, not self.hard)
        violation = dual.violation()
        while not self.stop:
            # Aim below the tolerance by the rounding error, unless that is what limits us.
            error = self._error(dual)
            goal = max(tol - DOUBT * error, 0.4 * tol, error)
            if violation <= goal:
                break
            kept = (
                _rows_that_matter(dual, violation) if plan.may_shrink and dual.beta.any() else None
            )
            if kept is not None:
                if (
                    np.count_nonzero(dual.beta) > 0.8 * plan.cached_rows
                ):  # the cache is better spent there
                    state = None
                rough = 0.03 * violation if violation > 1 else 0.0
                self._shrink(
                    dual, kept, max(tol, rough), state, cache_bytes - plan.cache_bytes * bool(state)
                )
                violation = dual.violation()
                continue
            state = state or loops.Smo(
                self.matrix.plan(self.single),
                self.matrix.X,
                dual.rows,
                dual.beta,
                dual.gradient,
                dual.lower,
                dual.upper,
                plan.working_set,
                plan.entry_cost,
                plan.cache_bytes,
                self.threads,
            )
            violation = self._advance(state, dual, goal if error else 0.8 * tol, plan.effort)
            self._count_iteration(violation, count)

    def _shrink(
        self,
        dual: Dual,
        kept: Array,
        tol: float,
        cached: loops.Smo | None,
        cache_bytes: float,
        rest_in_single: bool = False,
    ) -> None:
        """Solves for the kept rows alone, then updates the rest: from `cached` rows if there are any."""
        if cached:
            cached.rest()
        inside, aside = np.flatnonzero(kept), self._aside
        part = dual.take(inside)
        self._aside += float(dual.beta @ (dual.beta * ~kept))
        self._descend(part, tol, cache_bytes)
        self._aside, change = aside, part.beta - dual.beta[inside]
        if cached:
            moved = np.flatnonzero(change)
            for first in range(0, len(moved), cached.capacity):
                self.monitor.out_of_time()
                cached.assign(inside[moved[first:]], part.beta[moved[first:]])
        else:
            dual.beta[inside], dual.gradient[inside] = part.beta, part.gradient
            self.update(
                dual, np.flatnonzero(~kept), part.rows, change, self.single or rest_in_single
            )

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
            # The change is small, so float32 is exact enough for its effect on the other rows.
            self._shrink(dual, exact, tol, None, self.cache_bytes, rest_in_single=True)


def _rows_that_matter(dual: Dual, violation: float) -> Array | None:
    """Those near the margin, if they are few. Shrinking by stages spares updates of the far rows."""
    distances, near = dual.distances(), 0.05 * violation
    if np.count_nonzero(distances <= near) > len(distances) / 2:
        return None
    sampled = distances[:: len(distances) // 500 + 1]
    place = len(sampled) // 4
    kept = distances <= max(near, np.partition(sampled, place)[place])
    return kept if np.count_nonzero(kept) < 0.7 * len(kept) else None
