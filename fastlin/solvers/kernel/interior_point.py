"""Any dual problem with finite bounds on the linear kernel, by an interior point method.

It takes some tens of steps whatever the scale of the columns, where SMO may take millions. With
K = ZZᵀ each step solves for θ = (w, the multipliers) alone: Fine and Scheinberg 2001, "Efficient
SVM training using low-rank kernel representations". Let B be Z with a column of ones for each
group, t their sums, and λ and μ the multipliers of the lower and upper bounds. The optimum has

    p − Bθ + λ − μ = 0        Bᵀβ = (w, t)        λ (β − lower) = μ (upper − β) = 0

Steps are those of Mehrotra 1992, "On the implementation of a primal-dual interior point method".
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastlin._native.machine import require_memory
from fastlin.data.design import COPIED_ENTRIES
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, is_sparse
from fastlin.solvers.kernel.dual import DualProblem, Iterate
from fastlin.solvers.monitor import Monitor, Outcome, Stop

MOST_ITERATIONS = 150
SPARE_ITERATIONS = 2  # once w is optimal, for β to become so by itself
TO_BOUNDARY = 0.995
RIDGE = 1e-14  # relative to the diagonal; keeps a singular system solvable
# A violation of tol allows a duality gap of about tol Σ|β|. This share of that may be left in the
# products with the bounds before β is rounded to them, and in ½‖w − Zᵀβ‖².
GAP_SHARE = 1e-3
SPENT = 1e-20  # at this share, further steps only stir the rounding errors
SIDES = np.array([[1.0], [-1.0]])  # how β changes its distances to the lower and the upper bound


class InteriorPoint:
    """Fills in `point` and `weights`, whose scores are taken about the matrix's centre."""

    def __init__(self, matrix: KernelMatrix, point: Iterate) -> None:
        self.point = point
        self.problem = problem = point.problem
        self.X = _centred_rows(matrix, problem.rows[: problem.distinct])
        self.Z, self.basis = _factor(self.X)
        self.rank = self.Z.shape[1]
        self.members = np.zeros((len(problem.groups), len(point.beta)))
        for line, group in zip(self.members, problem.groups, strict=True):
            line[group] = 1
        self.totals = self.members @ problem.start
        self.theta = np.zeros(self.rank + len(self.totals))
        self.weights = np.zeros(self.X.shape[1])

        widths = problem.upper - problem.lower
        shares = (self.totals - self.members @ problem.lower) / (self.members @ widths)
        shares = shares.clip(0.01, 0.99) @ self.members
        self.distances = np.stack([shares, 1 - shares]) * widths
        usual = np.abs(problem.linear).mean() or widths.mean() * matrix.squared_radius or 1.0
        self.prices = np.maximum(-SIDES * problem.linear, 0) + usual  # λ and μ
        self.is_bound = np.zeros(self.distances.shape, bool)

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        last, least, best = monitor.iterations + MOST_ITERATIONS, np.inf, None
        while not (stop := monitor.halt()) and monitor.iterations < last and self._step():
            monitor.iterations += 1
            beta, w = self._beta(), self.theta[: self.rank]
            gap = float(np.vdot(self.distances, self.prices) / np.abs(beta).sum())
            monitor.record(float(self.problem.linear @ beta - w @ w / 2), gap)
            if gap > GAP_SHARE * tol:
                continue
            for beta, weights in self._candidates(tol):
                violation = self._use(beta, weights)
                if violation <= tol and weights is None:
                    return self._outcome(tol, monitor, stop)
                if violation <= max(least, tol):
                    least, best = violation, (beta, self.weights)
                if violation <= tol:
                    break
            if least <= tol or gap < SPENT * tol:
                last = min(last, monitor.iterations + SPARE_ITERATIONS)
        self._use(*best or (self._rounded(),))
        return self._outcome(tol, monitor, stop)

    def _candidates(self, tol: float) -> Iterator[tuple[Array, Array | None]]:
        """Feasible β; first with their own weights, and then with the method's w if it is near.
        Large columns magnify even β's last digit, but not w's."""
        rounded, w = self._rounded(), self.theta[: self.rank]
        yield rounded, None
        polished = self._polished(rounded)
        yield polished, None
        # Where every variable is free at the optimum, none may be rounded.
        for beta in rounded, polished, _with_sums(self.problem, self._beta()):
            apart = w - self.Z.T @ self.problem.by_row(beta)
            if self.basis and apart @ apart / 2 <= GAP_SHARE * tol * np.abs(beta).sum():
                yield beta, self.basis(w)

    def _outcome(self, tol: float, monitor: Monitor, stop: Stop | None) -> Outcome:
        w, violation = self.weights, self.point.violation()
        objective = float(self.problem.linear @ self.point.beta - w @ w / 2)
        stop = None if violation <= tol else stop or Stop.PRECISION
        return Outcome(objective, violation, monitor.iterations, stop)

    def _use(self, beta: Array, weights: Array | None = None) -> float:
        """Returns the violation."""
        problem = self.problem
        self.weights = self.X.T @ problem.by_row(beta) if weights is None else weights
        self.point.beta[:] = beta
        self.point.gradient[:] = problem.linear - problem.by_variable(self.X @ self.weights)
        return self.point.violation()

    def _beta(self) -> Array:
        """From the nearer bound, which loses no digits."""
        below, above = self.distances
        return np.where(below < above, self.problem.lower + below, self.problem.upper - above)

    def _rounded(self) -> Array:
        """A feasible β, exactly on the bounds that it is heading for."""
        problem = self.problem
        is_bound = self.is_bound & (self.distances <= self.distances[::-1])
        return _with_sums(
            problem, np.select(is_bound, [problem.lower, problem.upper], self._beta())
        )

    def _polished(self, beta: Array) -> Array:
        """With its free variables solved for exactly, if they are few enough."""
        problem, beta = self.problem, beta.copy()
        free = np.flatnonzero((problem.lower < beta) & (beta < problem.upper))
        if not 0 < len(free) <= 2 * len(self.theta):
            return beta
        K, members = _gram(self.Z[free % problem.distinct].T), self.members[:, free]
        size = K.diagonal().max() or 1.0
        system = np.block([[K / size, members.T], [members, np.zeros((len(members),) * 2)]])
        system += np.diag(np.append(np.ones(len(free)), -np.ones(len(members)))) * RIDGE
        self._use(beta)
        slopes = self.point.reduced_gradient()[free] / size
        beta[free] += np.linalg.solve(system, np.append(slopes, np.zeros(len(members))))[
            : len(free)
        ]
        return _with_sums(problem, beta)

    def _step(self) -> bool:
        """Returns False if rounding leaves no step to take."""
        from scipy.linalg import lu_factor, lu_solve

        distances, prices = self.distances, self.prices
        ease = 1 / (prices / distances).sum(axis=0)
        system = self._normal_matrix(ease)
        if not (np.isfinite(system).all() and system.diagonal().all()):
            return False
        units = 1 / np.sqrt(system.diagonal())
        factors = lu_factor(system * units * units[:, None] + RIDGE * np.eye(len(units)))
        slopes = self.problem.linear - self._times(self.theta)
        excess = self._transposed(self._beta()) - np.append(self.theta[: self.rank], self.totals)

        def direction(products: Any) -> tuple[Array, Array, Array, float]:
            """Towards distances × prices = products; and the longest step that keeps both ≥ 0."""
            pushes = slopes + (SIDES * products / distances).sum(axis=0)
            wanted = excess + self._transposed(ease * pushes)
            d_theta = units * lu_solve(factors, units * wanted, check_finite=False)
            d_distances = SIDES * (ease * (pushes - self._times(d_theta)))
            d_prices = (products - prices * d_distances) / distances - prices
            fastest = -min((d_distances / distances).min(), (d_prices / prices).min())
            return d_theta, d_distances, d_prices, 1 / max(fastest, TO_BOUNDARY)

        _, d_distances, d_prices, length = direction(0.0)
        length, now = min(length, 1.0), np.vdot(distances, prices)
        then = np.vdot(distances + length * d_distances, prices + length * d_prices)
        goal = (then / now) ** 3 * now / prices.size
        d_theta, d_distances, d_prices, length = direction(goal - length * d_distances * d_prices)
        if not (length > 0 and np.isfinite(d_theta).all()):
            return False
        # Of a distance and its price, the one that vanishes shrinks faster (Tapia's indicator).
        self.is_bound = d_distances / distances < d_prices / prices
        length *= TO_BOUNDARY
        self.theta = self.theta + length * d_theta
        self.distances = distances + length * d_distances
        self.prices = prices + length * d_prices
        return True

    def _times(self, theta: Array) -> Array:
        """Bθ."""
        values = self.problem.by_variable(self.Z @ theta[: self.rank])
        return values + theta[self.rank :] @ self.members

    def _transposed(self, values: Array) -> Array:
        """Bᵀ values."""
        return np.concatenate([self.Z.T @ self.problem.by_row(values), self.members @ values])

    def _normal_matrix(self, ease: Array) -> Array:
        """Bᵀ diag(ease) B, plus 1 on the diagonal for each weight."""
        rank, system = self.rank, np.eye(len(self.theta))
        roots, step = np.sqrt(self.problem.by_row(ease))[:, None], COPIED_ENTRIES // rank + rank
        for first in range(0, len(roots), step):
            some = slice(first, first + step)
            system[:rank, :rank] += _gram(self.Z[some] * roots[some])
        for place, members in enumerate(self.members, rank):
            system[place] = system[:, place] = self._transposed(ease * members)
        return system


def _centred_rows(matrix: KernelMatrix, rows: Array) -> Any:
    """A copy in float64; sparse if X is and needs no centring."""
    X = matrix.X.source
    if is_sparse(X) and not matrix.is_centred:
        from scipy.sparse import csr_array

        return csr_array(X[rows], dtype=float)
    require_memory(12.0 * len(rows) * X.shape[1], "An SVM with the linear kernel")
    copy = np.asarray(X[rows].toarray() if is_sparse(X) else X[rows], float)
    copy -= matrix.centre
    return copy


def _gram(Z: Any) -> Array:
    product = Z.T @ Z
    return product.toarray() if is_sparse(product) else product


def _factor(X: Any) -> tuple[Any, Callable[[Array], Array] | None]:
    """Z with ZZᵀ = XXᵀ and no more columns than rows; and what turns its weights into X's."""
    if X.shape[1] <= X.shape[0]:
        return X, np.copy
    if not is_sparse(X):
        Q, R = np.linalg.qr(X.T)
        return R.T, Q.dot
    values, vectors = np.linalg.eigh(_gram(X.T))
    return vectors * np.sqrt(values.clip(0)), None


def _with_sums(problem: DualProblem, beta: Array) -> Array:
    """Restores each group's sum: by moving its free β if they have the room, or else all."""
    beta = beta.clip(problem.lower, problem.upper)
    for group in problem.groups:
        own, lower, upper = beta[group], problem.lower[group], problem.upper[group]
        missing = problem.start[group].sum() - own.sum()
        if abs(missing) > 1e-14 * np.abs(own).sum():
            room = np.minimum(own - lower, upper - own)
            if room.sum() < abs(missing):
                room = upper - own if missing > 0 else own - lower
            own += missing * room / max(room.sum(), abs(missing))
    return beta.clip(problem.lower, problem.upper)
