"""Each kernel model as a dual problem, with what is particular to it.

docs/mathematics.md derives them. Costs and weights are positive.
"""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.kernel.dual import DualProblem, Iterate


@dataclass(frozen=True)
class CSvc(DualProblem):
    """C-SVC (Cortes and Vapnik 1995, "Support-vector networks"):

        maximise Σα − ½ Σ αᵢαⱼyᵢyⱼKᵢⱼ  over  0 ≤ α ≤ costs,  Σ αᵢyᵢ = 0

    With β = yα that is p = y, and one group that starts from zero.
    """

    @staticmethod
    def of(rows: Array, signs: Array, costs: Array) -> "CSvc":
        bounds = signs * costs
        return CSvc(rows, signs, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(len(rows)))

    @property
    def signs(self) -> Array:
        return self.linear

    @property
    def costs(self) -> Array:
        return self.upper - self.lower

    @property
    def has_hard_margin(self) -> bool:
        return bool(self.upper.max() == np.inf)

    def without(self, left_out: Array, beta: Array) -> "CSvc":
        """The problem with some rows' β fixed at zero, and a start that is near `beta`."""
        lower = np.where(left_out, 0.0, self.lower)
        upper = np.where(left_out, 0.0, self.upper)
        return CSvc(self.rows, self.signs, lower, upper, self.balanced(beta * ~left_out))

    def balanced(self, beta: Array) -> Array:
        """Restores Σβ = 0 by scaling down the heavier class: its free β if they suffice, or all."""
        return loops.balanced(beta, self.lower, self.upper)


def margins(point: Iterate) -> Array:
    """C-SVC's yᵢ f(xᵢ) = 1 − yᵢ (gᵢ − b)."""
    return 1 - point.problem.linear * point.reduced_gradient()


def epsilon_svr(rows: Array, targets: Array, costs: Array, epsilon: float) -> DualProblem:
    """ε-SVR (Vapnik 1995, "The nature of statistical learning theory"). A row has α, for a target
    above the tube, and its twin −α*, for one below."""
    linear = np.concatenate([targets - epsilon, targets + epsilon])
    return _twinned(rows, linear, costs, np.zeros(len(linear)), None)


def nu_svr(rows: Array, targets: Array, costs: Array, nu: float) -> DualProblem:
    """ν-SVR (Schölkopf et al. 2000, "New support vector algorithms"). The α and the −α* are a group
    each, whose multipliers are b + ε and b − ε."""
    total, order = nu * costs.sum() / 2, targets.argsort()
    start = np.concatenate([filled(costs, total, order[::-1]), filled(-costs, -total, order)])
    return _twinned(rows, np.concatenate([targets, targets]), costs, start, len(rows))


def nu_svc(rows: Array, signs: Array, weights: Array, nu: float) -> DualProblem:
    """ν-SVC, from the same paper, for rows that are sorted by class. The classes are the groups,
    and their multipliers are b − ρ for the positive one and b + ρ for the other."""
    bounds, total = signs * weights, nu * weights.sum() / 2
    split = np.count_nonzero(signs == signs[0])
    first, second = (
        filled(bounds[:split], signs[0] * total),
        filled(bounds[split:], -signs[0] * total),
    )
    lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
    return DualProblem(
        rows, np.zeros(len(rows)), lower, upper, np.append(first, second), int(split)
    )


def one_class(rows: Array, weights: Array, nu: float) -> DualProblem:
    """Schölkopf et al. 2001, "Estimating the support of a high-dimensional distribution". The
    multiplier is −ρ."""
    zeros = np.zeros(len(rows))
    return DualProblem(rows, zeros, zeros, weights, filled(weights, nu * weights.sum()))


def inclusive_bias(point: Iterate, tol: float) -> float:
    """The one-class SVM's −ρ. Of the values that `tol` allows, this one leaves the rows on the
    boundary inside. Otherwise rounding would decide, and more than ν of the rows could be out."""
    inside, support = point.beta < point.problem.upper, point.beta > 0
    lowest = point.gradient[support].min()
    highest = point.gradient[inside].max() if inside.any() else lowest
    return float(highest + lowest + tol) / 2


def scale_of_sums(problem: DualProblem, matrix: KernelMatrix) -> float:
    """For ν-SVC and the one-class SVM: about the most that a gradient can be. If that is below 1,
    LIBSVM's tol must shrink with it."""
    return float(np.abs(problem.start).sum()) * matrix.largest_value or 1.0


def filled(bounds: Array, total: float, order: Array | slice = slice(None)) -> Array:
    """β that adds up to `total`: one variable after another goes from zero to its bound."""
    sizes, beta = np.abs(bounds[order]), np.empty(len(bounds))
    left = abs(total) - (sizes.cumsum() - sizes)
    crumb = 1e-13 * abs(total)  # rounding in the sums must not move a variable off its bound
    beta[order] = np.where(left >= sizes - crumb, sizes, left) * (left > crumb)
    return np.copysign(beta, total) + 0.0


def _twinned(
    rows: Array, linear: Array, costs: Array, start: Array, split: int | None
) -> DualProblem:
    zeros = np.zeros(len(rows))
    lower, upper = np.concatenate([zeros, -costs]), np.concatenate([costs, zeros])
    return DualProblem(np.concatenate([rows, rows]), linear, lower, upper, start, split, True)
