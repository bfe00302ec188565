"""The proximal Newton model with its Hessian as a matrix, which then needs no pass over X."""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dger

from fastlin._native import cholesky, loops
from fastlin.data.matrices import Array
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.costs import Option, Structure
from fastlin.solvers.linear.hessian.estimate import Sampling
from fastlin.solvers.linear.hessian.factors import Factors, Inverse
from fastlin.solvers.linear.newton_system import NewtonSystem
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning

MODEL_ENTRY_BYTES = 30  # for the Hessian, its factor and the sums that it is made from


def gram_option(problem: Problem, variables: Array | None) -> Option | None:
    """For the true Hessian of these variables, or of all, if it and its factor fit in memory."""
    shape, k = problem.data.shape, problem.data.outputs
    if variables is not None:  # the columns that a sparse fit leans on are the fuller ones
        filled = min(shape.filled, len(variables))
        shape = replace(shape, columns=len(variables), entries=int(filled * shape.rows))
    option = costs.gram_option(problem, shape, Structure.COUPLED if k > 1 else Structure.BLOCKS)
    if option is None:
        return None
    copy = 0 if variables is None else min(k * option.rows, shape.rows) * 12 * shape.filled
    if MODEL_ENTRY_BYTES * (k * (shape.columns + 1)) ** 2 + copy > costs.memory_allowance(problem):
        return None
    return option if variables is None else replace(option, fixed_passes=option.fixed_passes + 1)


class GramModel:
    """Over the `variables`, or all if they are None. Between refreshes, BFGS keeps it true."""

    def __init__(
        self, objective: Objective, sampling: Sampling, option: Option, variables: Array | None
    ) -> None:
        problem = objective.problem
        self.objective, self.sampling, self.option = objective, sampling, option
        self.variables = variables
        self.chosen = slice(None) if variables is None else variables
        places = np.tile(np.arange(problem.theta_shape[1])[self.chosen], problem.data.outputs)
        self.penalty = problem.penalty.take(places)
        self.hessian = np.empty((0, 0))
        tame = problem.survey.tails < 1e3 and problem.variances.max() < 1e20
        # With about as many variables as rows the Hessian is singular, which float32 would hide.
        self.single = tame and tuning.SINGLE_VARIABLES < len(places) < problem.data.shape.rows / 4
        self.age = np.inf  # passes' worth of steps since the last refresh

    @property
    def proof_rows(self) -> float:
        return self.sampling.proof_rows(self.objective.problem)

    @property
    def is_doubtful(self) -> bool:
        return self.sampling.damped or self.age > 0

    def expire(self) -> None:
        self.age = np.inf

    def covers(self, variables: Array) -> bool:
        """Whether it has all of these, and not many more."""
        own = self.variables
        return own is None or bool(
            len(own) < 1.5 * len(variables) and np.isin(variables, own).all()
        )

    def minimise(self, point: Point, monitor: Monitor) -> Array:
        if self.age >= self.option.passes:
            self._refresh(point)
        problem = self.objective.problem
        hessian, l1, bounds = self.hessian, self.penalty.l1, self.penalty.bounds
        start, slopes = (
            point.theta[:, self.chosen].ravel(),
            point.gradient[:, self.chosen].flatten(),
        )
        x = start.copy()
        for _ in range(tuning.ACTIVE_SET_RUNS):
            exact = loops.solve_lasso(
                hessian, slopes, x, l1, bounds, tuning.ACTIVE_SET_WORK, problem.data.threads
            )
            if exact or self.sampling.damped or monitor.out_of_time():
                break
        cost = tuning.ACTIVE_SET_FACTORS * costs.cholesky_cost(int(np.count_nonzero(x)))
        passes = cost / costs.pass_cost(problem.data.shape, problem.data.outputs)
        self.objective.spent, self.step_passes = self.objective.spent + passes, 1 + passes
        step = x - start
        if self.single and np.diagonal(hessian) @ step**2 > 1e5 * (step @ hessian @ step):
            self.single, self.age = False, np.inf  # this flat a direction is lost in float32
        goal = point.theta.copy()
        goal[:, self.chosen] = x.reshape(len(goal), -1)
        return goal

    def learn(self, moved: Array, step: float, change: Array, relative_gain: float) -> None:
        """`change` is that of the gradient."""
        self.sampling.adapt(step, relative_gain)
        self.age = self.age + self.step_passes if step else np.inf
        if self.age >= self.option.passes:
            return
        moved, change = moved[:, self.chosen].ravel(), change[:, self.chosen].ravel()
        foreseen = self.hessian @ moved
        if moved @ change > 0.1 * (moved @ foreseen) > 0:
            for vector, sign in ((change, 1), (foreseen, -1)):
                dger(sign / (moved @ vector), vector, vector, a=self.hessian.T, overwrite_a=True)

    def invert(self, system: NewtonSystem) -> Inverse:
        assert system.active is not None
        places = np.flatnonzero(system.active)
        hessian = self.hessian[places].take(places, axis=1)
        factors = Factors.of(hessian, threads=system.design.threads) if len(places) else None

        def solve(lines: Array) -> Array:
            solved = np.zeros(lines.shape)
            if factors:
                solved.flat[places] = factors(lines.flat[places])
            return solved

        return solve

    def _refresh(self, point: Point) -> None:
        problem = self.objective.problem
        self.hessian = np.empty((0, 0))  # free it first
        sample, damping = self.sampling.draw(self.objective, point, self.option)
        design, rows, k = problem.design(sample.examples), sample.rows, problem.data.outputs
        if self.variables is not None:
            distinct, rows = np.unique(rows, return_inverse=True)
            design = design.take(distinct).select(self.variables)
        upper = design.grams(rows, sample.factors, sample.starts, self.single)
        self.hessian = loops.symmetric((cholesky.couple(upper, k, None) if k > 1 else upper)[0])
        diagonal = np.einsum("ii->i", self.hessian)
        diagonal *= 1 + (1e-6 if self.single else 1e-14)
        diagonal += np.tile((problem.penalty.l2 + damping)[self.chosen], k) + 1e-100
        self.age = 0
