"""Solves an SVM for each pair of classes, and lays the results out as scikit-learn does."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.models.pairs import pair_classes
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.held_out import held_out_scores
from fastlin.solvers.kernel.platt import fit_sigmoid
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.tuning import kernel as tuning
from fastlin.training.folds import stratified_folds
from fastlin.training.labels import Labels
from fastlin.training.settings import KernelSettings

CALIBRATION_TOL = 0.4  # held-out scores feed two parameters, so they can be rough
FEW_ROWS = 2000  # a model of fewer feels the loss of a third, so it gets five folds and not three
# Above this C max‖x‖², Σ βᵢxᵢ is mostly rounding error, so the model needs the solver's own w.
LARGEST_SUMMED_SCALE = 1e6


@dataclass(frozen=True)
class Pair:
    rows: Array  # of X: the support vectors
    beta: Array
    bias: float
    weights: Array | None = None  # of the linear kernel
    sigmoid: tuple[float, float] = (0.0, 0.0)


class OneVsOne:
    """As in Knerr, Personnaz and Dreyfus 1990, "Single-layer learning revisited"."""

    def __init__(
        self, kernels: KernelMatrix, labels: Labels, settings: KernelSettings, threads: int
    ) -> None:
        self.kernels = kernels
        self.settings = settings
        self.threads = threads
        self.codes = labels.codes
        self.k = len(labels.classes.names)
        self.weights = labels.classes.weights[self.codes]
        if labels.sample_weight is not None:
            self.weights *= labels.sample_weight
        rows = np.flatnonzero(self.weights)
        seed = settings.budget.seed
        # A random order makes SMO's choice among tied rows representative, also for sorted data.
        # A given kernel is read in its own order, as any other would miss the cache.
        if len(rows) > tuning.SMALL_PROBLEM and kernels.kind != loops.KernelKind.PRECOMPUTED:
            np.random.default_rng(seed).shuffle(rows)
        rows = self._by_class(rows)
        self.members = np.split(rows, np.searchsorted(self.codes[rows], np.arange(1, self.k)))
        scale = settings.C * (kernels.squared_radius + float(np.square(kernels.centre).sum()))
        self.keeps_weights = settings.kernel == "linear" and scale > LARGEST_SUMMED_SCALE
        self.folds = np.zeros(len(self.codes), np.int8)
        if settings.probability:
            count = 5 if len(rows) < FEW_ROWS else 3
            self.folds[rows] = stratified_folds(self.codes[rows], count, seed)

    def solve(self, monitor: Monitor) -> tuple[list[Pair], list[Outcome]]:
        pairs = np.transpose(pair_classes(self.k)).tolist()
        return monitor.solve_each(self._solve_pair, pairs, self.threads, self._workers(len(pairs)))

    def lay_out(self, pairs: list[Pair]) -> tuple[Array, Array]:
        """The support vectors' rows, by class, and their coefficients, (k − 1 rivals) × rows."""
        rows = np.concatenate([pair.rows for pair in pairs])
        support = self._by_class(np.flatnonzero(np.bincount(rows, minlength=len(self.codes))))
        place = np.empty(len(self.codes), np.intp)
        place[support] = np.arange(len(support))
        own = self.codes[rows]
        rival = np.repeat(np.add(*pair_classes(self.k)), [len(pair.rows) for pair in pairs]) - own
        dual_coef = np.zeros((self.k - 1, len(support)))
        dual_coef[rival - (rival > own), place[rows]] = np.concatenate([p.beta for p in pairs])
        return support, dual_coef

    def linear_weights(self, pairs: list[Pair]) -> Array | None:
        if not self.keeps_weights:
            return None
        nothing = np.zeros(self.kernels.X.columns)
        return np.array([nothing if pair.weights is None else pair.weights for pair in pairs])

    def _workers(self, pairs: int) -> int:
        """How many pairs to solve at once: a divisor of the threads, so that none is left over."""
        work = (2 * len(self.codes) / self.k) ** 2 * self.kernels.entry_cost
        enough_pairs = pairs // 2 if work > tuning.LARGE_PAIR else pairs
        enough_work = int((work / tuning.PAIR_WORK_PER_THREAD) ** 0.5)
        most = max(1, min(enough_pairs, enough_work, self.threads))
        return next(count for count in range(most, 0, -1) if self.threads % count == 0)

    def _by_class(self, rows: Array) -> Array:
        codes = self.codes[rows].astype(np.min_scalar_type(self.k))  # small keys sort fastest
        return rows[np.argsort(codes, kind="stable")]

    def _solve_pair(self, pair: list[int], monitor: Monitor, threads: int) -> tuple[Pair, Outcome]:
        settings = self.settings
        first, second = (self.members[index] for index in pair)
        if not (len(first) and len(second)):  # a class without weight loses all its pairs
            bias = float(np.sign(len(first) - len(second)))
            return Pair(first[:0], np.empty(0), bias), Outcome(0.0, 0.0, 0)
        rows = np.concatenate([first, second])
        positive = pair[1] if self.k == 2 else pair[0]  # scikit-learn's signs
        signs = np.where(self.codes[rows] == positive, 1.0, -1.0)
        problem = CSvc.of(rows, signs, settings.C * self.weights[rows])
        cache_bytes = settings.cache_size * 2**20 * threads / self.threads
        solver = DualSolver(self.kernels, problem, cache_bytes, threads)
        outcome = solver.solve(settings.tol, monitor)
        beta = solver.point.beta
        support = beta != 0
        weights = solver.weights() if self.keeps_weights else None
        solved = rows[support], beta[support], solver.point.multipliers()[0], weights
        if not settings.probability:
            return Pair(*solved), outcome
        tol = max(settings.tol, CALIBRATION_TOL)
        scores = held_out_scores(solver, problem, self.folds[rows], tol, monitor)
        return Pair(*solved, fit_sigmoid(scores, signs, self.weights[rows])), outcome
