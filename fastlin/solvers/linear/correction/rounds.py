"""A correction, as rounds of: solve for d, move the slopes, and sum their gradient anew."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastlin.data.design import Design
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import DualPoint
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.slopes import MovableSlopes, sum_rounding
from fastlin.solvers.linear.correction.stationarity import Stationarity
from fastlin.solvers.linear.hessian.factors import Inverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


@dataclass
class Effort:
    """Decides when conjugate gradients have done enough."""

    allowed_gap: float
    steps_left: float
    monitor: Monitor
    gain: float = 0.0  # that the Newton step foresees, and so the least that the gap can be

    def is_enough(self, cost: float, gain: float) -> bool:
        """After a step, given what its residual would add to the gap."""
        self.steps_left = 0 if self.monitor.out_of_time() else self.steps_left - 1
        self.gain = max(self.gain, gain)
        if gain > tuning.HOPELESS * self.allowed_gap:
            self.steps_left = min(self.steps_left, 5)
        return self.steps_left <= 0 or self.is_small(2 * cost)

    def is_small(self, cost: float) -> bool:
        return cost <= 0.3 * max(self.allowed_gap, self.gain)


@dataclass(kw_only=True)
class Correction:
    """Iterating gives better and better dual points."""

    problem: Problem
    theta: Array
    value: float
    slopes: MovableSlopes
    scores: Array  # of the slopes' examples
    gradient: Array  # of all rows' slopes, before any change
    effort: Effort
    invert: Callable[[NewtonSystem], Inverse]
    variables: Array | None = None  # that the step may change, if not all
    single: bool = False  # whether float32 can find the step; the gradient is always in float64
    step: Array | None = None  # the first round's Newton step, once it is known

    def __iter__(self) -> Iterator[DualPoint]:
        problem, slopes, effort = self.problem, self.slopes, self.effort
        whole = problem.design(slopes.examples)
        if len(slopes.rows) < whole.X.rows:
            whole = whole.take(slopes.rows)
        design = whole if self.variables is None else whole.select(self.variables)
        chosen = slice(None) if self.variables is None else self.variables
        rounding, largest = self._measure(design, chosen)
        penalty = problem.penalty.take(chosen)
        goal = Stationarity(
            penalty, self.theta[:, chosen], self.value, rounding[chosen], largest == 0
        )
        if problem.free_intercept:
            goal.linear[-1] = 0  # balancing sees to it

        system = NewtonSystem(design, slopes.hessians, penalty.l2, single=self.single)
        if not penalty.l2[: design.X.columns].all():  # nothing else holds collinear columns
            system = system.regularised(1e-17)
        inverse, gradient = None, self.gradient
        step, moved = np.zeros(goal.theta.shape), np.zeros(slopes.change.shape)
        for _ in range(tuning.CORRECTION_ROUNDS):
            system = replace(system, hessians=slopes.hessians, active=goal.active)
            inverse = inverse or self.invert(system)
            change = system.solve(
                -goal.residual(gradient[:, chosen], step),
                inverse,
                lambda residual, gain: effort.is_enough(goal.cost(residual), gain),
            )
            score_changes = design.times(change)
            step, moved = step + change, moved + score_changes
            if self.step is None:
                self.step = np.zeros(self.theta.shape)
                self.step[:, chosen] = step
            slopes.move(score_changes)
            if problem.free_intercept:
                slopes.balance(self.gradient[:, -1])
            gradient = self.gradient + whole.transposed_times(slopes.change)
            # Collinear columns can cancel in a score, and many small changes can add up there.
            by_row = np.abs(moved * slopes.moving).max(initial=0)
            movement = min(by_row, np.abs(step * largest).max())
            yield DualPoint(
                slopes.examples,
                self.scores,
                slopes.values(),
                gradient,
                rounding,
                self.step,
                movement,
            )
            if effort.is_small(goal.cost(system.project(goal.residual(gradient[:, chosen], step)))):
                if not goal.admit(gradient[:, chosen]):
                    return
                inverse = None
            if effort.steps_left <= 0:
                return

    def _measure(self, design: Design, chosen: Array | slice) -> tuple[Array, Array]:
        """The rounding of each variable's gradient, and the largest entry of the chosen columns."""
        squares, n = self.slopes.squares, design.X.columns
        sums, largest = design.column_sizes(np.arange(design.X.rows), squares)
        if not largest.all():  # all that is left of a constant column is the centring's rounding
            sums[:n] += np.square(design.centring.centre * (largest[:n] == 0)) * squares.sum()
        square_sums = np.zeros(self.theta.shape[1])
        square_sums[chosen] = sums
        if self.problem.intercept:
            square_sums[-1] = max(squares.sum(), np.square(np.linalg.norm(self.slopes.all)))
        return sum_rounding(self.problem.data.shape.rows, square_sums), largest
