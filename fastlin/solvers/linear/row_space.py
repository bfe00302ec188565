"""Far more features than rows: the same problem in m variables.

The optimal weights are a sum of rows (Kimeldorf and Wahba's representer theorem). So with
LLᵀ = X diag(1 / l2) Xᵀ, the rows of L under a unit ridge have the same optimal scores. Their
weights u stand for w = diag(1 / l2) XᵀL⁻ᵀu. The slopes found there make the proof, on X itself.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from fastlin._native import loops
from fastlin.data.design import Design
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.certificate import DualPoint, PrimalPoint
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.correction.slopes import sum_rounding
from fastlin.solvers.linear.driver import Driver, Proposal
from fastlin.solvers.linear.hessian import costs
from fastlin.solvers.linear.hessian.factors import Factors
from fastlin.solvers.monitor import Monitor
from fastlin.solvers.tuning import linear as tuning

MOST_REMOTENESS = 1e3  # of a column that is left uncentred, which saves a copy
SINGLE_PIVOT = 1e-2  # a row that the others span more closely needs float64


def row_space_cost(problem: Problem) -> float:
    """Infinite unless every feature has an L2 penalty alone."""
    shape, k = problem.data.shape, problem.data.outputs
    if shape.columns < 2 * shape.rows or not isinstance(problem.data, Examples):
        return np.inf
    if problem.penalty.has_kinks or problem.free_features or problem.loss.name == "hard_margin":
        return np.inf
    copy = shape.bytes * (shape.sparse or problem.data.X.source is None)
    if 40 * shape.rows**2 + copy > costs.memory_allowance(problem):
        return np.inf
    square = replace(shape, columns=shape.rows, entries=shape.rows**2, sparse=False, single=False)
    return costs.row_products_cost(shape, shape.rows) + tuning.ROW_SPACE_PASSES * costs.pass_cost(
        square, k
    )


class RowSpace:
    """`drivers_for` gives those that together solve the smaller problem, output by output."""

    most_iterations = np.inf
    loosest_aim = np.inf

    def __init__(
        self,
        objective: Objective,
        start: Point | None,
        monitor: Monitor,
        drivers_for: Callable[[Problem, Monitor], list[Driver]],
    ) -> None:
        problem: Problem[Examples] = objective.problem
        data, n = problem.data, problem.data.X.columns
        self.problem, self.monitor, centring = problem, monitor, problem.centring
        if centring.remoteness < MOST_REMOTENESS:
            centring = replace(centring, applies=False)
        self.design = Design(data.X, centring, problem.intercept, data.threads)
        self.scales = 1 / problem.penalty.l2[:n]
        self.L = self._factor().lower()
        l2 = np.append(np.ones(data.X.rows), problem.penalty.l2[n:])
        smaller = replace(
            problem,
            data=replace(data, X=loops.Matrix(self.L)),
            penalty=Penalty(l2, np.zeros(len(l2))),
            known_survey=None,
        )
        self.drivers = drivers_for(smaller, monitor)
        self.value, self.estimate, self.tol = objective.null_value, 1.0, np.inf

    def _factor(self) -> Factors:
        """From float32 products, if the rows are so unlike that their rounding hardly shows.
        A hinge keeps its curvature at the optimum, and would magnify it."""
        data = self.problem.data
        for single in (False,) if self.problem.loss.hinged or data.X.sparse else (True, False):
            products = self.design.row_products(self.scales, single)
            diagonal = np.diagonal(products)
            if not diagonal.max() < 1e150 and not single:
                data.check_values()
            if not single or 1e-20 < diagonal.min() <= diagonal.max() < 1e30:
                factors = Factors.of(products, threads=data.threads)
                if factors.pivot > SINGLE_PIVOT:
                    break
        return factors

    def advance(self, tol: float) -> bool:
        if self.tol <= tol:  # then the rounding of the products is what is left
            return False
        self.tol = tol
        outcomes = [driver.run(tol / 2) for driver in self.drivers]
        self.value = sum(driver.value for driver in self.drivers)
        self.estimate = max(outcome.gap for outcome in outcomes)
        self.monitor.iterations += max(1, *(outcome.iterations for outcome in outcomes)) - 1
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        problem, (k, size), m = self.problem, self.problem.theta_shape, len(self.L)
        u = np.vstack([driver.theta for driver in self.drivers])
        slopes = np.vstack([_slopes_of(driver) for driver in self.drivers])
        sums = solve_triangular(self.L, u[:, :m].T, trans="T", lower=True, check_finite=False).T
        both = self.design.transposed_times(np.vstack([sums, slopes]))
        theta = np.hstack([both[:k, : len(self.scales)] * self.scales, u[:, m:]])
        scores, rounding = self.design.times(theta), np.zeros(size)
        if problem.intercept:
            rounding[-1] = sum_rounding(m, float(np.vdot(slopes, slopes)))
        loss = problem.data.losses(problem.loss.name).at(scores)[0]
        dual = DualPoint(problem.data, scores, slopes, both[k:], rounding)
        return Proposal(PrimalPoint(theta, self.design.centring, loss), [dual])


def _slopes_of(driver: Driver) -> Array:
    """With no more rows than variables, a proof lists them all. Zero is a dual point too."""
    shape = driver.problem.data.outputs, driver.problem.data.shape.rows
    listed = driver.dual is not None and driver.dual.slopes.shape == shape
    return driver.dual.slopes if driver.dual and listed else np.zeros(shape)
