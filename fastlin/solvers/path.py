"""Solves like problems one after another: several folds, at one C after the next."""

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.solvers import linear
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.problem import Objective, Problem
from fastlin.solvers.quasi_newton import QuasiNewton, rough_start


class PathSolver:
    """Call `solve` for folds 0, 1, ... at the smallest C, then again at the next."""

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self._solutions: dict[int, Array] = {}
        self._advance: Array | float = 0.0  # how fold 0 moved from the last C to this one
        self._leverage: Array | None = None
        self._shared: tuple[Objective, QuasiNewton] | None = None

    def solve(
        self, fold: int, problem: Problem[Examples], monitor: Monitor
    ) -> tuple[Array, Outcome]:
        last = self._solutions.get(fold, self._solutions.get(0))
        start = last if last is not None and last.shape == problem.theta_shape else None
        if problem.l1_ratio or problem.C == np.inf:
            theta, outcome = linear.solve(problem, start, self.tol, monitor)
        elif linear.is_wide(problem):  # coordinate descent gains little from a start
            return linear.solve(problem, None, self.tol, monitor)
        else:
            if fold and start is not None and np.shape(self._advance) == start.shape:
                start = start + self._advance
            theta, outcome = self._with_shared_curvature(fold, problem, start, monitor)
        if fold == 0 and start is not None:
            self._advance = theta - start
        self._solutions[fold] = theta
        return theta, outcome

    def _with_shared_curvature(
        self, fold: int, problem: Problem[Examples], start: Array | None, monitor: Monitor
    ) -> tuple[Array, Outcome]:
        if self._shared is None or self._shared[0].problem.theta_shape != problem.theta_shape:
            objective = Objective(problem, problem.data.survey())
            solver = QuasiNewton(objective, start is None)
        else:
            previous, solver = self._shared
            if fold:
                problem.data.leverage = self._leverage
            objective = Objective(problem, previous.columns)
            solver.carry_over(same_penalty=fold > 0)
        self._shared = objective, solver
        theta = rough_start(objective, monitor) if start is None else objective.enter(start)
        theta, outcome = solver.minimise(objective, theta, self.tol, monitor)
        self._leverage = problem.data.leverage
        return objective.leave(theta), outcome
