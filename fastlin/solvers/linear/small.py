"""Small problems, solved wholly in compiled code, since there a fit would be nearly all Python.

The methods are plain ones with the exact Hessian: Newton's, proximal Newton, and an interior point
method for the hinge. See _native/loops/linear/small/. What they cannot prove goes on to the
adaptive solvers.
"""

import numpy as np

from fastlin._native import loops
from fastlin.data.design import Centring
from fastlin.data.examples import Examples
from fastlin.objectives.certificate import DualPoint, PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.slopes import sum_rounding
from fastlin.solvers.linear.driver import Proposal
from fastlin.solvers.linear.hessian.costs import exact_step_cost
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


def is_small(problem: Problem) -> bool:
    data = problem.data
    if not isinstance(data, Examples) or problem.loss.name not in tuning.SMALL_STEP_COST:
        return False
    cost = exact_step_cost(problem)
    if problem.penalty.has_l1:  # the adaptive solver's steps are dearer
        cost /= 2
    elif not problem.loss.smooth:
        cost *= max(1, data.shape.rows / tuning.INTERIOR_POINT_ROWS)
    elif problem.loss.splits:  # the adaptive solver shares each pass among the outputs
        cost *= data.outputs
    if data.has_offsets or problem.free_features:
        return False
    return cost <= tuning.SMALL_STEP_COST[problem.loss.name]


def exact_solver(
    objective: Objective, start: Point | None, monitor: Monitor
) -> "ExactSolver | None":
    """None if X holds values that need a closer look."""
    solver = ExactSolver(objective, start, monitor)
    return solver if solver.design.sound else None


class ExactSolver:
    """One call of `advance` makes all the iterations."""

    most_iterations = np.inf

    def __init__(self, objective: Objective, start: Point | None, monitor: Monitor) -> None:
        problem: Problem[Examples] = objective.problem
        self.problem, self.monitor, penalty = problem, monitor, problem.penalty
        losses, centres = problem.data.losses(problem.loss.name), problem.free_intercept
        self.design = design = loops.SmallDesign(problem.data.X, losses, len(penalty.l2), centres)
        self.centring = Centring(design.far_means, design.remoteness, centres)
        if start is None:
            theta, self.value = problem.null_model(), objective.null_value
        else:
            theta, self.value = (
                self.centring.centred(problem.centring.raw(start.theta)),
                start.value,
            )
        self.batch = loops.SmallBatch(design, losses, penalty.l2, penalty.l1, theta.copy())
        self.estimate, self.loss, self.calls = 1.0, np.nan, 0

    def advance(self, tol: float) -> bool:
        # The hinge's α may be wanted to a finer tolerance later; otherwise once is all it can do.
        if self.calls and (self.problem.loss.smooth or not tol < self.estimate < 1):
            return False
        monitor = self.monitor
        steps = self._solve(tol, (monitor.max_iter or np.inf) - monitor.iterations)
        values = self.batch.values[:, : max(steps, 1)].sum(axis=0).tolist()
        self.value = values.pop()
        for value in values:
            monitor.iterations += 1
            monitor.record(value * self.problem.scale, 1.0)
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        batch, data = self.batch, self.problem.data
        if not self.calls:
            self._solve(0.0, 0)
        rounding = np.zeros(batch.theta.shape[1])
        if self.problem.intercept:
            rounding[-1] = sum_rounding(data.X.rows, float(np.vdot(batch.slopes, batch.slopes)))
        dual = DualPoint(data, batch.scores, batch.slopes.copy(), batch.gradient, rounding)
        return Proposal(PrimalPoint(batch.theta.copy(), self.centring, self.loss), [dual])

    def _solve(self, tol: float, most_steps: float) -> int:
        """Returns the most steps that any output took."""
        problem, problems = self.problem, self.batch.problems
        cost = exact_step_cost(problem)
        threads = problem.data.threads if cost * problems > tuning.SMALL_THREAD_COST else 1
        at_once = threads * (int(tuning.SMALL_CALL_COST / cost) + 1)
        self.loss, self.estimate, steps = 0.0, tol, 0
        self.calls += 1
        for first in range(0, problems, at_once):
            allowed = 0 if self.monitor.out_of_time() else most_steps
            loss, taken, proved = self.batch.solve(
                first, first + at_once, tol, tuning.SETTLED * tol**0.5, allowed, threads
            )
            self.loss, steps = self.loss + loss, max(steps, taken)
            self.estimate = self.estimate if proved else 1.0
        return steps
