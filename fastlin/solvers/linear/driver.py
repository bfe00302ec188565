"""Runs solvers until the certificate proves `tol`, keeping the best point that it has seen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fastlin.data.matrices import Array
from fastlin.objectives.certificate import EPSILON, DualPoint, PrimalPoint, duality_gap, finest_gap
from fastlin.objectives.objective import Objective, Point
from fastlin.solvers.linear.separation import find_separation, leading_columns
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.tuning import linear as tuning

VALUE_ROUNDING = 4 * EPSILON  # relative


class Proposal(NamedTuple):
    primal: PrimalPoint
    duals: Iterable[DualPoint]  # better and better, made as they are asked for


class Solver(Protocol):
    @property
    def most_iterations(self) -> float:
        """After which the next solver takes over, unless the user sets max_iter."""

    @property
    def loosest_aim(self) -> float:
        """It aims at this gap even if `tol` is looser, as a proof from further out costs more."""

    @property
    def value(self) -> float:
        """The objective at its present point, perhaps from float32."""

    @property
    def estimate(self) -> float:
        """Its guess at the relative gap that could now be proved. It only sets when to try."""

    def advance(self, tol: float) -> bool:
        """Makes one iteration; or returns False, if it cannot or another solver would do better."""

    def propose(self, allowed_gap: float) -> Proposal:
        """The present point. If the solver is then advanced again, the proof fell short."""


# Makes a solver, which starts from the point or else as it likes; or None, if it does not suit.
MakeSolver = Callable[[Objective, Point | None, Monitor], Solver | None]


@dataclass(frozen=True)
class Rationed:
    """A solver that may run until the fit has cost so many passes in all."""

    make: MakeSolver
    passes: float

    def __call__(
        self, objective: Objective, start: Point | None, monitor: Monitor
    ) -> Solver | None:
        return self.make(objective, start, monitor) if objective.spent < self.passes else None


class Driver:
    """Hands the problem to each of the solvers in turn. `run` can be called again with a smaller
    `tol`."""

    def __init__(
        self,
        objective: Objective,
        solvers: Sequence[MakeSolver],
        start: Array | None,
        monitor: Monitor,
    ) -> None:
        self.objective, self.problem, self.monitor = objective, objective.problem, monitor
        self.value = objective.null_value  # of the best point
        self.gap = 1.0  # of the best point, relative
        self.dual: DualPoint | None = None  # that proved it
        self.exhausted = False  # whether the last solver has given up
        self._best: PrimalPoint | None = None
        self._finest = 0.0  # that rounding lets it be proved to
        self._movement = np.inf  # of the scores, that the last proof foresaw
        self._separating: Array | None = None
        self._waiting = list(solvers)
        self.solver = self._next_solver(start)

    @property
    def theta(self) -> Array:
        """The best point, for the columns as they are."""
        if self._best is None:
            return self.problem.null_model()
        theta = self._best.centring.raw(self._best.theta)
        if self.problem.free_intercept:
            self.problem.loss.without_shift(theta[:, -1])
        return theta

    @property
    def all_separated(self) -> bool:
        return self._separates_all(self.value)

    def run(self, tol: float) -> Outcome:
        stop = None
        while self.solver is not None:
            stop = self._run_solver(self.solver, tol)
            is_own_limit = stop is Stop.MAX_ITER and self.monitor.max_iter is None
            if (stop and not is_own_limit) or self._is_done(tol):
                break
            self.solver = None  # free its memory first
            self.solver = self._next_solver(self.theta if self._best else None)
        self.exhausted = self.solver is None
        gap, value = 1.0 if stop is Stop.SEPARATION else self.gap, self.value
        if value == np.inf:  # a hard margin that is not met yet
            value = self.problem.penalty(self.theta)
        self.monitor.conclude(value * self.problem.scale, gap)
        stop = None if gap <= tol else stop or Stop.PRECISION
        return Outcome(
            value * self.problem.scale, gap, self.monitor.iterations, stop, self._separating
        )

    def hand_over(self, make: MakeSolver) -> bool:
        """To one more solver, after the others have given up. Returns whether it suits."""
        self._waiting = [make]
        self.solver = self._next_solver(self.theta if self._best else None)
        return self.solver is not None

    def refine(self, goal: float, steps: int) -> None:
        """After a proof, goes on until the solver's estimate is at the goal, or for so many steps.
        The bound that is proved holds for the better point too."""
        solver, monitor, first = self.solver, self.monitor, self.monitor.iterations
        while solver and solver.estimate > goal and not monitor.halt(first + steps):
            if not solver.advance(goal):
                break
            monitor.iterations += 1
            monitor.record(solver.value * self.problem.scale, self.gap)
        if solver and monitor.iterations > first:
            gap, primal = self.gap, solver.propose(self.gap * solver.value).primal
            self._keep(primal, primal.loss + self.problem.penalty(primal.theta))
            self.gap = min(self.gap, gap)

    def _next_solver(self, theta: Array | None) -> Solver | None:
        """It starts from θ, unless no weights at all are better. With no iterations allowed, a
        fit only reports where θ stands."""
        start = None
        if theta is not None and self._waiting:
            self.objective.single = False
            point = self.objective(
                self.problem.centring.centred(self.problem.penalty.project(theta))
            )
            if self.monitor.max_iter == 0:
                self.value = np.inf
            self._keep(PrimalPoint(point.theta, self.problem.centring, point.loss), point.value)
            start = point if point.value <= self.value * (1 + 1e-9) < np.inf else None
        while self._waiting:
            make = self._waiting.pop(0)
            if solver := make(self.objective, start, self.monitor):
                self._ration = make.passes if isinstance(make, Rationed) else np.inf
                self._leeway = 1.0
                self._last_iteration = self.monitor.iterations + solver.most_iterations
                return solver
        return None

    def _run_solver(self, solver: Solver, tol: float) -> Stop | None:
        """Until there is a proof, a budget is spent, or the solver has done what it can."""
        monitor, futile, aim = self.monitor, 0, min(tol, solver.loosest_aim)
        due = max(aim, 1e-6 if self.problem.may_diverge else tuning.FIRST_PROOF)
        latest = monitor.iterations + tuning.PROOF_INTERVAL
        while True:
            monitor.record(solver.value * self.problem.scale, min(solver.estimate, 1.0))
            stop = monitor.halt(self._last_iteration)
            proving = solver.estimate <= due or monitor.iterations >= latest
            if stop or proving or self._separates_all(solver.value):
                value, gap = self.value, self.gap
                self._prove(solver, tol)
                if self._separating is not None:
                    return Stop.SEPARATION
                progress = self.gap < 0.7 * gap or self.value < value * (1 - 1e-9)
                futile = 0 if progress else futile + 1
                if self.gap <= tol and not stop:
                    self._settle(solver, tol)
                if stop or self._is_done(tol) or futile > tuning.FUTILE_PROOFS:
                    return stop
                # The next proof is due when the estimate has fallen as far as the gap must.
                due = solver.estimate / min(max(1.3 * self.gap / (tol + 1e-300), 2), 100)
                latest = monitor.iterations + max(5, monitor.iterations // 4)
                proving = True
            if self._is_too_dear(solver, tol) or not solver.advance(aim):
                if not proving:  # from far out, the next solver needs only the point
                    is_far = bool(self._waiting) and solver.estimate > tuning.NEARLY_THERE * tol
                    self._prove(solver, tol, bounds=self.problem.may_diverge or not is_far)
                return None if self._separating is None else Stop.SEPARATION
            monitor.iterations += 1

    def _prove(self, solver: Solver, tol: float, bounds: bool = True) -> None:
        allowed_gap = max(tol, min(solver.estimate, 1.0)) * solver.value
        primal, duals = solver.propose(allowed_gap)
        value = primal.loss + self.problem.penalty(primal.theta)
        self._keep(primal, value)
        if self._reaches_zero(primal, value):
            return
        step, feasible = None, False
        for dual in duals if bounds else ():
            slack = duality_gap(self.problem, primal, dual)
            step, feasible, self._movement = dual.step, slack < value, dual.movement
            if primal is not self._best:  # its bound on the optimum holds all the same
                slack += self.value - value + VALUE_ROUNDING * value
            if slack < self.gap * self.value:
                self.gap, self.dual = max(slack, 0.0) / self.value, dual
            if self.gap <= tol:
                break
        if self._separates_all(value):
            self._separating = leading_columns(self.problem, primal.theta)
        elif self.problem.may_diverge:
            direction = find_separation(self.objective, primal.theta, None, self.monitor)
            if direction is None and not feasible and step is not None:
                direction = find_separation(self.objective, primal.theta, step, self.monitor)
            if direction is not None:
                self._separating = leading_columns(self.problem, direction)

    def _keep(self, primal: PrimalPoint, value: float) -> None:
        """Of two points whose values are equal to rounding, the later is the nearer."""
        if not value <= self.value * (1 + VALUE_ROUNDING):
            return
        if self.gap < 1 and value > 0:
            self.gap = max(1 - (1 - self.gap) * self.value / value, 0.0) + 2 * VALUE_ROUNDING
        self._best, self.value, self._finest = primal, value, finest_gap(self.problem, primal)

    def _is_too_dear(self, solver: Solver, tol: float) -> bool:
        if solver.estimate <= tuning.NEARLY_THERE * tol:
            self._leeway = tuning.LEEWAY
        return self.objective.spent > self._ration * self._leeway

    def _is_done(self, tol: float) -> bool:
        return self.gap <= max(tol, 4 * self._finest)

    def _settle(self, solver: Solver, tol: float) -> None:
        """Among a million rows, a relative gap hides a level that has five. So if the proof's
        Newton step would still move some score by much, the solver goes on in proportion."""
        unsettled = self._movement**2 / (tuning.SETTLED**2 * tol + 1e-300)
        if unsettled > 1:
            goal = max(solver.estimate / (4 * unsettled), tuning.SETTLING_GAP * tol)
            self.refine(goal, self.monitor.iterations + 5)

    def _reaches_zero(self, primal: PrimalPoint, value: float) -> bool:
        """Free weights that separate the classes, doubled, clear every margin of a hinge. No
        objective is lower, as the dual point s = 0 shows."""
        problem = self.problem
        can_reach_zero = problem.loss.attains_zero and problem.free_features
        if can_reach_zero and value < problem.data.lightest / 4:
            self.objective.single = False
            doubled = 2 * primal.centring.raw(primal.theta) * problem.penalty.free
            point = self.objective(problem.centring.centred(doubled))
            if point.value == 0:
                self._keep(PrimalPoint(point.theta, problem.centring, 0.0), 0.0)
                self.gap = self._movement = 0.0
        return self.value == self.gap == 0

    def _separates_all(self, value: float) -> bool:
        """With so small a loss every row is on its own side, so larger weights always do better."""
        problem = self.problem
        can_grow = problem.may_diverge and problem.penalty.bounds is None
        return can_grow and value < 1e-3 * problem.data.lightest
