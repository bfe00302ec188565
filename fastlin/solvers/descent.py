"""Plain gradient descent with a fixed learning rate, on J = (Σ loss + ½ λ‖w‖²) / m."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.columns import Frame, Survey
from fastlin.data.examples import Examples, Sample
from fastlin.data.matrices import Array, scores
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.problem import Objective, Problem

DEFAULT_STEPS = 1000


@dataclass(frozen=True)
class Descent:
    theta: Array
    losses: Array  # J before each step and after the last
    learning_rate: float
    outcome: Outcome
    warning: str | None


class PlainObjective(Objective):
    """The formulas to the letter: no centring, no curvature, and the data's own precision."""

    def __init__(self, problem: Problem[Examples]) -> None:
        zeros, single = np.zeros(problem.data.X.columns), problem.data.X.single
        super().__init__(problem, Survey(zeros, zeros, 1.0), Frame(zeros, None, single, False))


def descend(
    problem: Problem[Examples],
    start: Array | None,
    learning_rate: float | None,
    tol: float | None,
    monitor: Monitor,
) -> Descent:
    """Steps until the gap is within `tol`, if there is one, or the monitor's budget is spent."""
    objective, rows = PlainObjective(problem), problem.data.X.rows
    theta = np.zeros(problem.theta_shape) if start is None else start.copy()
    _, value, gradient, *_ = objective.first_evaluation(theta)
    rate = safe_rate(objective) if learning_rate is None else learning_rate
    losses = [value / rows]
    with np.errstate(over="ignore", invalid="ignore"):
        while True:
            # With a ridge λ, no objective lies more than ‖gradient‖² / 2λ above its minimum.
            square = float(np.vdot(gradient, gradient))
            gap = min(problem.C * square / (2 * value), 1.0) if square and value else 0.0
            monitor.record(value * objective.scale, gap)
            converged = tol is not None and gap <= tol
            stop = None if converged else monitor.halt(DEFAULT_STEPS)
            if converged or stop:
                break
            theta -= rate / rows * gradient
            _, value, gradient, *_ = objective(theta)
            if not value < np.inf:
                raise ValueError(f"Gradient descent overflowed: {_advice(objective, rate)}")
            losses.append(value / rows)
            monitor.iterations += 1
    history = np.array(losses)
    rose = (np.diff(history) > (1e-5 if objective.frame.single else 1e-10) * history[:-1]).any()
    warning = f"The loss rose during gradient descent: {_advice(objective, rate)}" if rose else None
    outcome = Outcome(value * objective.scale, gap, monitor.iterations, stop)
    return Descent(theta, history, rate, outcome, warning)


def safe_rate(objective: Objective) -> float:
    """1 / L, where L = (c‖X‖₂² + λ) / m bounds J's curvature."""
    data = objective.data
    assert isinstance(data, Examples)
    bound = 0.5 if data.loss == loops.Loss.MULTINOMIAL else 0.25
    steepest = bound * _squared_norm(data, len(objective.ridge)) + objective.ridge.max()
    return float(data.X.rows / steepest) if steepest else 1.0


def _advice(objective: Objective, rate: float) -> str:
    return f"learning_rate={rate:g} is too large. A safe rate is {safe_rate(objective):.3g}."


def _squared_norm(data: Examples, size: int) -> float:
    """The largest eigenvalue of Σ weightᵢ x̃ᵢx̃ᵢᵀ."""
    X, weights, origin = data.X, data.row_weights(), np.zeros(data.X.columns)
    if size <= 500:
        every_row = Sample(X, np.arange(X.rows), weights, np.array([0, X.rows]))
        gram = every_row.grams(origin, size, False, data.threads)[0]
        return float(np.linalg.eigvalsh(gram, "U")[-1])
    from scipy.sparse.linalg import LinearOperator, eigsh

    def gram_times(v: Array) -> Array:
        pulls = weights * scores(X, v[: X.columns], v[X.columns :].sum(), data.threads)
        return np.append(loops.weighted_sum(X, pulls, origin, data.threads), pulls.sum())[:size]

    start = gram_times(np.random.default_rng(0).normal(size=size))
    if not start.any():
        return 0.0
    operator = LinearOperator((size, size), gram_times, dtype=float)
    return float(eigsh(operator, 1, v0=start, ncv=12, tol=1e-6, return_eigenvectors=False)[0])
