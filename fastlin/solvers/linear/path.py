"""Solves like problems one after another: several folds, at one C after the next."""

from collections.abc import Callable, Iterator, Sequence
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
from fastlin.solvers.linear.small import is_small, solve_ahead
from fastlin.solvers.monitor import Monitor, Outcome


def shares_curvature(problem: Problem) -> bool:
    """Whether it goes to the quasi-Newton method, whose Hessian can serve the next fold too."""
    is_plain = problem.loss.smooth and not (problem.penalty.has_kinks or problem.free_features)
    return is_plain and not (problem.loss.hinged or is_small(problem) or choose.is_wide(problem))


class PathSolver:
    """Call `solve` with the folds at the smallest C, then again at the next."""

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self._solutions: dict[int, Array] = {}
        self._surveys: dict[int, Survey] = {}
        self._last: QuasiNewton | None = None

    def solve(
        self, folds: Sequence[Problem[Examples]], new_monitor: Callable[[], Monitor]
    ) -> Iterator[tuple[Array, Outcome, Monitor]]:
        """For each fold in turn."""
        is_batch = len(folds) > 1 and all(map(is_small, folds))
        solved = (self._together if is_batch else self._in_turn)(folds, new_monitor)
        for fold, (theta, outcome, monitor) in enumerate(solved):
            self._solutions[fold] = theta
            yield theta, outcome, monitor

    def _together(
        self, folds: Sequence[Problem[Examples]], new_monitor: Callable[[], Monitor]
    ) -> list[tuple[Array, Outcome, Monitor]]:
        """In one compiled call."""
        drivers = [
            choose.small_driver(*self._posed(fold, problem), new_monitor())
            for fold, problem in enumerate(folds)
        ]
        solve_ahead([driver.solver for driver in drivers], self.tol, folds[0].data.threads)
        return [(*choose.finish(driver, self.tol), driver.monitor) for driver in drivers]

    def _in_turn(
        self, folds: Sequence[Problem[Examples]], new_monitor: Callable[[], Monitor]
    ) -> Iterator[tuple[Array, Outcome, Monitor]]:
        """Each starts with the move that the first has made from the last C."""
        advance: Array | float = 0.0
        for fold, unposed in enumerate(folds):
            (problem, start), monitor = self._posed(fold, unposed), new_monitor()
            if not shares_curvature(problem):
                yield *choose.solve(problem, start, self.tol, monitor), monitor
                continue
            if start is not None and np.shape(advance) == start.shape:
                start = start + advance
            theta, outcome = self._with_shared_curvature(fold, problem, start, monitor)
            if fold == 0 and start is not None:
                advance = theta - start
            yield theta, outcome, monitor

    def _posed(self, fold: int, problem: Problem[Examples]) -> tuple[Problem, Array | None]:
        """With its start; and its survey, which is as dear as a small fit and suits every C."""
        last = self._solutions.get(fold, self._solutions.get(0))
        if last is None or last.shape != problem.theta_shape:
            return problem, None
        self._surveys[fold] = self._surveys.get(fold) or problem.survey
        return replace(problem, known_survey=self._surveys[fold]), last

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
