"""Solves like problems one after another: several folds, at one C after the next."""

from dataclasses import replace

import numpy as np

from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.data.statistics import Survey
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear import choose
from fastlin.solvers.linear.driver import Driver
from fastlin.solvers.linear.quasi_newton import QuasiNewton
from fastlin.solvers.linear.small import is_small
from fastlin.solvers.monitor import Monitor, Outcome


def shares_curvature(problem: Problem) -> bool:
    """Whether it goes to the quasi-Newton method, whose Hessian can serve the next fold too."""
    is_plain = problem.loss.smooth and not (problem.penalty.has_kinks or problem.free_features)
    return is_plain and not (problem.loss.hinged or is_small(problem) or choose.is_wide(problem))


class PathSolver:
    """Call `solve` for folds 0, 1, ... at the smallest C, then again at the next."""

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self._solutions: dict[int, Array] = {}
        self._surveys: dict[int, Survey] = {}
        self._advance: Array | float = 0.0  # how fold 0 moved from the last C to this one
        self._last: QuasiNewton | None = None

    def solve(
        self, fold: int, problem: Problem[Examples], monitor: Monitor
    ) -> tuple[Array, Outcome]:
        last = self._solutions.get(fold, self._solutions.get(0))
        start = last if last is not None and last.shape == problem.theta_shape else None
        if shares_curvature(problem):
            if fold and start is not None and np.shape(self._advance) == start.shape:
                start = start + self._advance
            theta, outcome = self._with_shared_curvature(fold, problem, start, monitor)
        else:
            if start is not None:  # the survey is the same at every C, and as dear as a small fit
                self._surveys[fold] = self._surveys.get(fold) or problem.survey
                problem = replace(problem, known_survey=self._surveys[fold])
            theta, outcome = choose.solve(problem, start, self.tol, monitor)
        if fold == 0 and start is not None:
            self._advance = theta - start
        self._solutions[fold] = theta
        return theta, outcome

    def _with_shared_curvature(
        self, fold: int, problem: Problem[Examples], start: Array | None, monitor: Monitor
    ) -> tuple[Array, Outcome]:
        last = self._last
        if last is None or last.objective.problem.theta_shape != problem.theta_shape:
            objective, like = Objective(problem), None
        else:
            problem = replace(problem, known_survey=last.objective.problem.survey)
            objective, like = Objective(problem), last if fold else None

        def newton(objective: Objective, start: Point | None, monitor: Monitor) -> QuasiNewton:
            self._last = QuasiNewton(objective, start, monitor, like=like)
            return self._last

        driver = Driver(objective, [newton], start, monitor)
        outcome = driver.run(self.tol)
        return driver.theta, outcome
