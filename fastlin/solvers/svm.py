"""The two-class SVM with a bias, by its dual: chooses between SMO and the linear solvers."""

from dataclasses import dataclass, replace

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, Matrix, scores
from fastlin.solvers.dual_descent import FINEST_TOL, DualDescent
from fastlin.solvers.lagrangian import Lagrangian
from fastlin.solvers.linear import PATIENCE, is_wide
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem
from fastlin.solvers.smo import Smo
from fastlin.solvers.svm_dual import Dual

SMO_FIRST = 1000  # rows up to which SMO gets a short try with the linear kernel


@dataclass(frozen=True)
class Solver:
    """Finds f(x) = Σ βᵢ K(xᵢ, x) + bias, with the kernel taken about the matrix's centre."""

    matrix: KernelMatrix
    tol: float
    cache_bytes: float
    threads: int
    monitor: Monitor

    def solve(self, rows: Array, signs: Array, costs: Array) -> tuple[Dual, Outcome]:
        if self.matrix.kind != loops.KernelKind.LINEAR:
            return self.by_smo(rows, signs, costs)
        if len(rows) <= SMO_FIRST and costs.max() * self.matrix.radius < 1e4:
            trial = self.monitor.branch()
            trial.max_iter = min(self.monitor.max_iter or 25, 25)
            dual, outcome = replace(self, monitor=trial).by_smo(rows, signs, costs)
            if outcome.stop is None:
                self.monitor.iterations = outcome.iterations
                self.monitor.record(outcome.objective, outcome.gap)
                return dual, outcome
        return self._by_weights(rows, signs, costs)

    def by_smo(self, rows: Array, signs: Array, costs: Array) -> tuple[Dual, Outcome]:
        dual = Dual.at_zero(rows, signs, costs)
        outcome = self._smo().solve(dual, self.tol)
        return dual, outcome

    def held_out_scores(self, full: Dual, costs: Array, held_out: Array) -> Array:
        """f on the held-out rows, after refitting without them from where `full` ended."""
        signs, kept = full.signs, ~held_out
        if len(np.unique(signs[kept])) < 2:
            return np.full(np.count_nonzero(held_out), signs[kept].sum().clip(-1, 1))
        dual = Dual(
            full.rows,
            signs,
            full.beta * kept,
            full.gradient.copy(),
            *np.where(kept, (full.lower, full.upper), 0.0),
        )
        if self.matrix.kind == loops.KernelKind.LINEAR:
            refit = self.solve(full.rows[kept], signs[kept], costs[kept])[0]
            w = self._weights(refit)
            bias = refit.bias() - w @ self.matrix.centre
            return loops.row_scores(self.matrix.X, full.rows[held_out], w, self.threads) + bias
        dual.rebalance()
        smo = self._smo()
        smo.update(dual, np.arange(len(signs)), full.rows, dual.beta - full.beta, smo.single)
        smo.solve(dual, self.tol)
        return (signs - dual.gradient)[held_out] + dual.bias()

    def _smo(self) -> Smo:
        return Smo(self.matrix, self.cache_bytes, self.threads, self.monitor)

    def _weights(self, dual: Dual) -> Array:
        beta = np.zeros(self.matrix.X.rows)
        beta[dual.rows] = dual.beta
        return loops.weighted_sum(self.matrix.X, beta, self.matrix.centre, self.threads)

    def _by_weights(self, rows: Array, signs: Array, costs: Array) -> tuple[Dual, Outcome]:
        """Tightens the linear solvers' gap until their α meets the SVM's own condition."""
        X, places = _own_rows(self.matrix.X, rows)
        C = float(costs.max())
        labels, weights = np.zeros(X.rows, np.int32), np.zeros(X.rows)
        labels[places], weights[places] = signs > 0, costs / C if np.inf > C else 1
        problem = Problem(Examples(X, labels, loops.Loss.HINGE, 1, self.threads, weights), C, True)
        dual, gap, start = Dual.at_zero(rows, signs, costs), 1e-5, None

        def adopt(alpha: Array, outcome: Outcome) -> Outcome:
            alpha = alpha[places]
            dual.beta[:] = signs * np.where(alpha > costs * (1 - 1e-12), costs, alpha)
            dual.rebalance()
            w = self._weights(dual)
            dual.gradient[:] = signs - scores(X, w, -w @ self.matrix.centre, self.threads)[places]
            objective, violation = float(dual.beta @ signs - w @ w / 2), dual.violation()
            stop = None if violation <= self.tol else outcome.stop
            return Outcome(objective, violation, outcome.iterations, stop)

        if is_wide(problem) and (descent := DualDescent(problem)).is_promising:
            for gap in (1e-5, 1e-6, 1e-7, FINEST_TOL):
                ended = descent.run(gap, self.monitor, PATIENCE[loops.Loss.HINGE])
                outcome = adopt(np.abs(descent.state.duals[:, 0]), ended)
                if outcome.gap <= self.tol or outcome.stop in (Stop.MAX_ITER, Stop.MAX_TIME):
                    return dual, outcome
                if outcome.stop:
                    break
            start = descent.theta if ended.gap < 0.5 else None
        lagrangian = Lagrangian(problem, start, self.monitor)
        while True:
            ended = lagrangian.run(gap, self.monitor)
            outcome = adopt(lagrangian.alpha, ended)
            if outcome.gap <= self.tol or outcome.stop in (Stop.MAX_ITER, Stop.MAX_TIME):
                return dual, outcome
            if outcome.stop or ended.gap < 1e-11:
                break
            gap = min(gap, ended.gap) / 10
        # What remains is rounding error in α, magnified by large columns, which SMO mends quickly.
        polish = replace(self, monitor=self.monitor.branch())
        polish.monitor.max_iter = 60
        polished = polish._smo().solve(dual, self.tol)
        stop = Stop.PRECISION if polished.stop is Stop.MAX_ITER else polished.stop
        return dual, replace(polished, iterations=outcome.iterations, stop=stop)


def _own_rows(X: Matrix, rows: Array) -> tuple[Matrix, Array]:
    """A matrix that holds the rows, and their places in it. A minority is copied out."""
    if 2 * len(rows) > X.rows:
        return X, rows
    return loops.Matrix(X.source[rows]), np.arange(len(rows))
