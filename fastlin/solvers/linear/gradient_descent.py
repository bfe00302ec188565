"""Plain gradient descent at a fixed learning rate, on J = P / m:  θ ← θ − rate × ∇J.

It follows the formulas to the letter: no centring, no curvature, and the data's own precision.
"""

import numpy as np

from fastlin.data.design import Centring, Design
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.objective import Objective, Point
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.driver import Driver, Proposal
from fastlin.solvers.linear.quasi_newton import QuasiNewton
from fastlin.solvers.monitor import Monitor, Outcome


class Descent:
    """`losses` holds J before each step and after the last."""

    def __init__(self, problem: Problem[Examples], start: Array | None) -> None:
        data = problem.data
        self.problem, self.rate = problem, 0.0
        self.design = Design(data.X, Centring.none(data.X.columns), problem.intercept, data.threads)
        self._evaluate = data.passes(problem.loss.name, self.design.centring, None)
        self.theta = np.zeros(problem.theta_shape) if start is None else start.copy()
        self.single, self.losses = data.X.single, list[float]()
        self._measure()
        if not (self.losses[-1] < np.inf and np.vdot(self.gradient, self.gradient) < 1e60):
            data.check_values()
            self.single, self.losses = False, []
            self._measure()

    def choose_rate(self, rate: float | None) -> None:
        self.rate = self.safe_rate() if rate is None else rate

    def step(self) -> None:
        self.theta -= self.rate * self.gradient
        self._measure()
        if not self.losses[-1] < np.inf:
            raise ValueError(f"Gradient descent overflowed: {self._advice()}")

    def warning(self) -> str | None:
        losses = np.array(self.losses)
        rose = (np.diff(losses) > (1e-5 if self.single else 1e-10) * losses[:-1]).any()
        return f"The loss rose during gradient descent: {self._advice()}" if rose else None

    def safe_rate(self) -> float:
        """1 / L, where L = (c‖A‖₂² + λ) / m bounds J's curvature."""
        problem = self.problem
        steepest = problem.loss.most_curvature * self._squared_norm() + problem.penalty.l2.max()
        return float(problem.data.X.rows / steepest) if steepest else 1.0

    def _measure(self) -> None:
        penalty, rows = self.problem.penalty, self.problem.data.X.rows
        loss, gradient, _ = self._evaluate(self.theta, self.single)
        gradient += penalty.l2 * self.theta
        self.gradient = gradient / rows
        self.losses.append((loss + penalty(self.theta)) / rows)

    def _advice(self) -> str:
        return f"learning_rate={self.rate:g} is too large. A safe rate is {self.safe_rate():.3g}."

    def _squared_norm(self) -> float:
        """The largest eigenvalue of Σ weightᵢ aᵢaᵢᵀ."""
        design, weights = self.design, self.problem.data.row_weights()
        rows, size = design.X.rows, design.variables
        if size <= 500:
            gram = design.grams(np.arange(rows), weights, np.array([0, rows]), False)[0]
            return float(np.linalg.eigvalsh(gram, "U")[-1])
        from scipy.sparse.linalg import LinearOperator, eigsh

        def gram_times(v: Array) -> Array:
            return design.transposed_times(weights * design.times(v.reshape(1, -1)))[0]

        start = gram_times(np.random.default_rng(0).normal(size=size))
        if not start.any():
            return 0.0
        operator = LinearOperator((size, size), gram_times, dtype=float)
        return float(eigsh(operator, 1, v0=start, ncv=12, tol=1e-6, return_eigenvectors=False)[0])


class GradientDescent:
    """The descent as a solver, which borrows Newton's curvature for its proofs."""

    most_iterations = 1000.0
    loosest_aim = np.inf

    def __init__(
        self, objective: Objective, start: Point | None, monitor: Monitor, rate: float | None
    ) -> None:
        problem = objective.problem
        self.objective, self.monitor = objective, monitor
        self.descent = Descent(problem, start and problem.centring.raw(start.theta))
        self.descent.choose_rate(rate)

    @property
    def value(self) -> float:
        return self.descent.losses[-1] * self.objective.problem.data.shape.rows

    @property
    def estimate(self) -> float:
        """With a ridge λ, no objective lies more than ‖gradient‖² / 2λ above its minimum."""
        problem, gradient = self.objective.problem, self.descent.gradient
        square = np.vdot(gradient, gradient) * problem.data.shape.rows**2
        return float(square / (2 * problem.penalty.l2.max() * self.value + 1e-300))

    def advance(self, tol: float) -> bool:
        self.descent.step()
        return True

    def propose(self, allowed_gap: float) -> Proposal:
        objective = self.objective
        objective.single = False
        point = objective(objective.problem.centring.centred(self.descent.theta.copy()))
        return QuasiNewton(objective, point, self.monitor).propose(allowed_gap)


def solve(
    problem: Problem[Examples],
    start: Array | None,
    rate: float | None,
    tol: float,
    monitor: Monitor,
) -> tuple[Array, Outcome, str | None]:
    """θ, how near it is, and a warning if the rate is too large."""
    made: list[GradientDescent] = []

    def make(objective: Objective, start: Point | None, monitor: Monitor) -> GradientDescent:
        made.append(GradientDescent(objective, start, monitor, rate))
        return made[0]

    driver = Driver(Objective(problem), [make], start, monitor)
    outcome = driver.run(tol)
    return driver.theta, outcome, made[0].descent.warning()
