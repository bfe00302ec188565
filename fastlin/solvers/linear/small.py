"""Plain methods with the exact Hessian, wholly in compiled code: Newton's, proximal Newton, and for
the hinges the method of multipliers and an interior point method. See _native/loops/linear/small/.

Small problems start here, since there a fit would be nearly all Python. Larger ones come here if
the adaptive solvers crawl, as these methods hardly care how a problem is conditioned.
"""

from collections.abc import Sequence

import numpy as np

from fastlin._native import loops
from fastlin.data.design import Centring
from fastlin.data.examples import Examples
from fastlin.objectives.certificate import DualPoint, PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.slopes import sum_rounding
from fastlin.solvers.linear.driver import Proposal, Solver
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning


def is_small(problem: Problem) -> bool:
    """Whether the exact methods are the quickest from the start."""
    if not problem.loss.smooth:
        entries = problem.data.shape.rows * problem.theta_shape[1]
        if entries < tuning.SMALL_ENTRIES / 100:  # which spares the counting
            return _applies(problem)
        in_cache = entries <= tuning.SMALL_ENTRIES
        rival = np.inf if _is_tall(problem) else costs.lagrangian_cost(problem)
        return in_cache and exact_cost(problem) < rival
    cost = costs.exact_step_cost(problem)
    if problem.penalty.has_kinks:
        rows_per_variable = problem.data.shape.rows / problem.theta_shape[1]
        sampling_pays = problem.loss.splits and rows_per_variable > tuning.SAMPLING_ROWS
        cost /= tuning.KINKED_FACTORS[sampling_pays]
    elif problem.loss.splits:
        # The adaptive solver shares each pass among the outputs; but a separable class of a hinge
        # stalls it, and then costs ten times as much.
        cost *= problem.data.outputs ** (0.5 if problem.loss.hinged else 1)
    return cost <= tuning.SMALL_STEP_COST.get(problem.loss.name, 0) and _applies(problem)


def exact_cost(problem: Problem) -> float:
    """Of the whole fit, whose outputs run side by side; infinite if its copy of X is too large."""
    rows, (k, size) = problem.data.shape.rows, problem.theta_shape
    coupled = 1 if problem.loss.splits else k
    memory = 8 * (rows * (size + 3 * k + 14 * coupled) + 4 * (coupled * size) ** 2)
    if memory > tuning.SPEED_MEMORY or not _applies(problem):
        return np.inf
    return costs.exact_step_cost(problem) * costs.exact_steps(problem) * k / coupled


def _is_tall(problem: Problem) -> bool:
    """Whether so few of the rows end on the margin that the method of multipliers pays."""
    return problem.data.shape.rows > tuning.TALL_ROWS * problem.theta_shape[1]


def _applies(problem: Problem) -> bool:
    in_memory = isinstance(problem.data, Examples)
    return in_memory and problem.loss.name != "hard_margin" and not problem.free_features


def exact_solver(
    objective: Objective, start: Point | None, monitor: Monitor
) -> "ExactSolver | None":
    """None if X holds values that need a closer look."""
    solver = ExactSolver(objective, start, monitor)
    return solver if solver.design.sound else None


def solve_ahead(solvers: Sequence[Solver | None], tol: float, threads: int) -> None:
    """Does the first `advance` of several exact solvers in one compiled call."""
    batches = [solver.batch for solver in solvers if isinstance(solver, ExactSolver)]
    loops.solve_side_by_side(batches, tol, tuning.SETTLED * tol**0.5, threads)


class ExactSolver:
    """One call of `advance` makes all the iterations."""

    most_iterations = np.inf
    loosest_aim = np.inf

    def __init__(self, objective: Objective, start: Point | None, monitor: Monitor) -> None:
        problem: Problem[Examples] = objective.problem
        self.problem, self.monitor, penalty = problem, monitor, problem.penalty
        losses, centres = problem.data.losses(problem.loss.name), problem.free_intercept
        self.design = design = loops.SmallDesign(problem.data.X, losses, len(penalty.l2), centres)
        self.centring = Centring(design.far_means, design.remoteness, centres)
        if start is None:
            theta, self.value = problem.null_model(), objective.null_value
            if penalty.bounds is not None:
                theta = self.centring.centred(theta)
        else:
            theta = self.centring.centred(problem.centring.raw(start.theta))
            self.value = start.value
        # Where a solver has crawled before, so would Newton's method.
        is_first = objective.spent < tuning.LEAST_RATION
        tries_newton = is_first and (problem.loss.smooth or _is_tall(problem))
        patience = costs.exact_steps(problem) / 4 if tries_newton else 0
        self.batch = loops.SmallBatch(
            design, losses, penalty.l2, penalty.l1, penalty.bounds, theta.copy(), patience
        )
        self.estimate, self.loss, self.calls = 1.0, np.nan, 0

    def advance(self, tol: float) -> bool:
        # The hinge's α may be wanted to a finer tolerance later; otherwise once is all it can do.
        if self.calls and (self.problem.loss.smooth or not tol < self.estimate < 1):
            return False
        monitor = self.monitor
        steps = self._solve(tol, (monitor.max_iter or np.inf) - monitor.iterations)
        values = self.batch.values(max(steps, 1))
        self.value = values.pop()
        for value in values:
            monitor.iterations += 1
            monitor.record(value * self.problem.scale, 1.0)
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        batch, data = self.batch, self.problem.data
        if not self.calls:
            self._solve(0.0, 0)
        rounding = np.zeros(len(self.problem.penalty.l2))
        if self.problem.intercept:
            rounding[-1] = sum_rounding(data.X.rows, batch.squared_slopes)
        dual = DualPoint(data, batch.scores, batch.slopes.copy(), batch.gradient, rounding)
        return Proposal(PrimalPoint(batch.theta.copy(), self.centring, self.loss), [dual])

    def _solve(self, tol: float, most_steps: float) -> int:
        """Returns the most steps that any output took."""
        problem, problems = self.problem, self.batch.problems
        cost = costs.exact_step_cost(problem)
        threads = problem.data.threads if cost * problems > tuning.SMALL_THREAD_COST else 1
        at_once = threads * (int(tuning.SMALL_CALL_COST / cost) + 1)
        watch = None
        if cost > (tuning.SHARED_STEP_COST if problems == 1 else tuning.SMALL_CALL_COST):
            at_once, watch = 1, self.monitor.out_of_time
        self.loss, self.estimate, steps = 0.0, tol, 0
        self.calls += 1
        for first in range(0, problems, at_once):
            allowed = 0 if self.monitor.out_of_time() else most_steps
            loss, taken, proved = self.batch.solve(
                first, first + at_once, tol, tuning.SETTLED * tol**0.5, allowed, threads, watch
            )
            self.loss, steps = self.loss + loss, max(steps, taken)
            self.estimate = self.estimate if proved else 1.0
        return steps
