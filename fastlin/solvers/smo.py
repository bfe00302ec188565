"""Two-level SMO for the SVM dual. The rounds are compiled; this shrinks and checks precision.

Rows that are unlikely to matter are set aside: the rest are solved as a smaller problem of the same
kind, after which the gradient of those set aside is brought up to date and all are checked again.
"""

import numpy as np

from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome, Stop
from fastlin.solvers.rounds import SMALL, Rounds
from fastlin.solvers.svm_dual import Dual

DEFAULT_MAX_ITER = 1000
DOUBT = 10  # how many times their usual size float32 errors are taken to reach at worst


class Smo:
    """Improves `dual` in place. After a change of its bounds and a `move`, it can solve again."""

    def __init__(self, matrix: KernelMatrix, dual: Dual, cache_bytes: float, threads: int) -> None:
        self.matrix, self.dual, self.cache_bytes, self.threads = matrix, dual, cache_bytes, threads
        self.hard = bool(dual.upper.max() == np.inf)
        single = matrix.rounding[True] < 1e-4 and not self.hard and len(dual.rows) > SMALL
        self.outermost = Rounds(matrix, dual, single, cache_bytes, threads)
        self.updates = 0

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        """Ends when the violation, recomputed exactly, is within `tol`."""
        dual, self.monitor, self.single = self.dual, monitor, self.outermost.single
        self.stop = monitor.halt()
        self.objective = dual.objective()
        self._milestone = np.inf, self.updates  # the violation and updates at the last iteration
        self._aside = 0.0  # ‖β‖² of the rows set aside
        self._descend(self.outermost, tol, self.cache_bytes)
        if self.single and self.stop in (None, Stop.PRECISION):
            self._confirm_in_double(tol)
        objective, violation, error = dual.objective(), dual.violation(), self._error(dual)
        stop = None if violation + error <= tol else self.stop or Stop.PRECISION
        if self.stop is Stop.MAX_TIME:  # the rows set aside may be out of date
            objective, stop = self.objective, self.stop
        gave_up = stop not in (None, Stop.MAX_TIME) and monitor.max_iter is None
        if self.hard and gave_up and dual.margins().min() <= 0:
            raise InseparableError
        monitor.record(objective, violation)
        return Outcome(objective, max(violation, error), monitor.iterations, stop)

    def move(self, beta: Array) -> None:
        """Sets β and brings the gradient up to date."""
        dual, everyone = self.dual, np.arange(len(beta))
        if not self.outermost.assign(everyone, beta, self.monitor):
            dual.gradient -= self._sums(
                dual.rows, beta - dual.beta, dual.rows, self.outermost.single
            )
            dual.beta[:] = beta

    def recompute(self, places: Array) -> None:
        """Makes the gradient of some rows exact."""
        dual = self.dual
        sums = self._sums(dual.rows, dual.beta, dual.rows[places], single=False)
        if self.stop is not Stop.MAX_TIME:
            dual.gradient[places] = dual.signs[places] - sums

    def _sums(self, rows: Array, beta: Array, targets: Array, single: bool) -> Array:
        """Σ β K(row, target). Running out of time ends the solve, and leaves these unfinished."""
        moved = np.flatnonzero(beta)
        out_of_time = self.monitor.out_of_time
        sums = self.matrix.sums(
            rows[moved], beta[moved], targets, single, self.threads, out_of_time
        )
        if out_of_time():
            self.stop = Stop.MAX_TIME
        return sums

    def _error(self, dual: Dual) -> float:
        """About how much rounding has changed the violation."""
        size = (self._aside + float(dual.beta @ dual.beta)) ** 0.5
        return self.matrix.rounding[self.single] * size

    def _descend(self, rounds: Rounds, tol: float, cache_bytes: float) -> None:
        dual = rounds.dual
        violation = dual.violation()
        while not self.stop:
            # Aim below the tolerance by the rounding error, unless that is what limits us.
            error = self._error(dual)
            goal = max(tol - DOUBT * error, 0.4 * tol, error) if error else 0.8 * tol
            if violation <= goal:
                break
            shrinks = rounds.may_shrink and not self.hard and dual.beta.any()
            if shrinks and (kept := _rows_that_matter(dual, violation)) is not None:
                rough = 0.03 * violation if violation > 1 else 0.0
                self._shrink(rounds, kept, max(tol, rough), cache_bytes)
                violation = dual.violation()
            else:
                violation = self._advance(rounds, goal)
                self._count_iteration(violation, len(dual.rows))

    def _shrink(self, rounds: Rounds, kept: Array, tol: float, cache_bytes: float) -> None:
        """Solves for the kept rows alone, then updates the rest."""
        dual, inside, aside = rounds.dual, np.flatnonzero(kept), self._aside
        part, cache_bytes = dual.take(inside), cache_bytes - rounds.rest()
        self._aside += float(dual.beta @ (dual.beta * ~kept))
        smaller = Rounds(self.matrix, part, self.single, cache_bytes, self.threads)
        self._descend(smaller, tol, cache_bytes)
        smaller.close()
        self._aside = aside
        if not rounds.assign(inside, part.beta, self.monitor):
            change = part.beta - dual.beta[inside]
            dual.beta[inside], dual.gradient[inside] = part.beta, part.gradient
            dual.gradient[~kept] -= self._sums(part.rows, change, dual.rows[~kept], rounds.single)

    def _advance(self, rounds: Rounds, goal: float) -> float:
        dual = rounds.dual
        beta, gradient = dual.beta.copy(), dual.gradient.copy()
        few_left = (self.monitor.max_iter or np.inf) - self.monitor.iterations < 20
        violation, updates = rounds.run(goal, just_one=few_left)
        self.updates += updates
        self.objective += float((dual.beta - beta) @ (dual.gradient + gradient)) / 2
        if self.hard and not abs(self.objective) < 1e150:
            raise InseparableError
        if not abs(self.objective) < np.inf:
            raise ValueError("Kernel values overflow. Rescale X, or lower gamma or degree.")
        if violation > goal and not updates:
            self.stop = Stop.PRECISION
        elif violation > goal and self.hard:
            return self._stretch(dual)
        return violation

    def _count_iteration(self, violation: float, rows: int) -> None:
        """An iteration ends when the violation has halved, or after 100 updates per row."""
        before, updates = self._milestone
        if violation <= before / 2 or self.updates - updates >= 100 * max(rows, 1000):
            self._milestone = violation, self.updates
            self.monitor.iterations += 1
            self.monitor.record(self.objective, violation)
        self.stop = self.stop or self.monitor.halt(DEFAULT_MAX_ITER // (10 if self.hard else 1))

    def _stretch(self, dual: Dual) -> float:
        """Scales β to the best point on its ray, which exposes an unbounded dual in few steps."""
        pull, square = dual.beta @ dual.signs, dual.beta @ (dual.signs - dual.gradient)
        if square <= 0 or self._error(dual) * pull / square > 0.1:
            raise InseparableError
        if pull > 1.5 * square:
            dual.beta *= pull / square
            dual.gradient[:] = dual.signs - (dual.signs - dual.gradient) * (pull / square)
            self.objective = dual.objective()
        return dual.violation()

    def _confirm_in_double(self, tol: float) -> None:
        """Recomputes the rows that float32 could have misplaced, and if need be goes on with them.

        What that changes is so small that float32 serves for its effect on the other rows.
        """
        dual = self.dual
        error, violation = self._error(dual), dual.violation()
        blurred = error * (dual.beta @ dual.beta) ** 0.5 > 2e-5 * self.objective  # D(α) itself
        if violation + DOUBT * error <= tol and not blurred:
            return
        self.single, self.stop, slack = False, None, DOUBT * error + 3 * violation
        exact = np.zeros(len(dual.rows), bool)
        while not self.stop:
            doubtful = (dual.distances() <= slack) | (blurred & (dual.beta != 0))
            self.recompute(np.flatnonzero(doubtful & ~exact))
            exact |= doubtful
            if dual.violation() <= max(tol - self._error(dual), self._error(dual)):
                break
            self.outermost.close()  # its cached rows would blur the exact ones again
            self._shrink(self.outermost, exact, tol, self.cache_bytes)


def _rows_that_matter(dual: Dual, violation: float) -> Array | None:
    """Those near the margin, if few; a quarter at least, which spares updates of the far rows."""
    distances, near = dual.distances(), 0.05 * violation
    if np.count_nonzero(distances <= near) > len(distances) / 2:
        return None
    sampled = distances[:: len(distances) // 500 + 1]
    place = len(sampled) // 4
    kept = distances <= max(near, np.partition(sampled, place)[place])
    return kept if np.count_nonzero(kept) < 0.7 * len(kept) else None
