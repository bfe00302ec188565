"""The proof of how far a point is from the optimum. Nothing else may end a linear fit.

Write A for the design matrix, z = Aθ for the scores, ℓᵢ for row i's weighted loss and R for the
penalty, so that P(θ) = Σ ℓᵢ(zᵢ) + R(θ). For any slopes s, one for each score, Fenchel's inequality
gives ℓᵢ(zᵢ) ≥ sᵢzᵢ − ℓᵢ*(sᵢ) and R(θ) ≥ −θ·Aᵀs − R*(−Aᵀs). Adding them up, for every θ,

    P(θ) ≥ D(s) = −Σ ℓᵢ*(sᵢ) − R*(−Aᵀs)

so P(θ) − D(s) bounds the error. See Borwein and Lewis, "Convex Analysis and Nonlinear
Optimization", section 3.3. It does not matter how s was found: a poor one gives a poor bound.
"""

from dataclasses import dataclass

import numpy as np

from fastlin._native.threads.caching import cached_property
from fastlin.data.design import Centring
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.problem import Problem

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class PrimalPoint:
    theta: Array
    centring: Centring  # of the columns that θ is for
    loss: float  # Σ ℓᵢ(zᵢ), from a float64 pass

    @cached_property
    def score_rounding(self) -> float:
        return 8 * EPSILON + self.centring.rounding(self.theta)


@dataclass(frozen=True)
class DualPoint:
    """Slopes s. Those of `rows` are listed; every other row has its own, ℓᵢ′(zᵢ)."""

    rows: Examples
    scores: Array  # of those rows at θ, without offsets
    slopes: Array
    gradient: Array  # Aᵀs over all rows, in float64
    rounding: Array  # of each variable's gradient: the last digits of X could move it so far
    # Not part of the proof. If s comes from a Newton step: the step, and how far it moves a score.
    step: Array | None = None
    movement: float = 0.0


def duality_gap(problem: Problem, primal: PrimalPoint, dual: DualPoint) -> float:
    """An upper bound on P(θ) − min P.

    P(θ) − D(s) is the sum of the slacks in Fenchel's inequality, and a row with its own slope
    has none. If R*(−Aᵀs) is infinite, as where an L1 constraint |Aᵀs| ≤ l1 is broken, ts is used
    instead, with t < 1. As ℓ* is convex and ℓ*(0) = 0, ℓ*(ts) ≤ t ℓ*(s), and so

        P(θ) − D(ts) ≤ t × (the rows' slack) + (1 − t) × loss + (the penalty's slack at ts)

    A free variable needs Aᵀs = 0, or else t is 0 and the bound is all of P(θ).
    """
    losses = dual.rows.losses(problem.loss.name)
    row_slack = losses.fenchel_gap(dual.scores, dual.slopes)
    t, penalty_slack = problem.penalty.fenchel_gap(primal.theta, dual.gradient, dual.rounding)
    gap = t * row_slack + (1 - t) * primal.loss + penalty_slack
    # Rounded scores move the loss by Σ|s| times as much. For a hinge, that grows with the penalty.
    slopes_size = primal.loss + (problem.penalty(primal.theta) if problem.loss.hinged else 0.0)
    gap += finest_gap(problem, primal) * slopes_size
    return gap if gap < np.inf else np.inf


def finest_gap(problem: Problem, primal: PrimalPoint) -> float:
    """The share of the objective that a proof allows for the rounding of the scores.

    Near the optimum of a smooth loss that counts only in the second order; but once it is large
    enough to show in the objective as users compute it, it is allowed for in full.
    """
    rounding = primal.score_rounding
    return max(rounding**2, rounding - 1e-12) if problem.loss.smooth else rounding
