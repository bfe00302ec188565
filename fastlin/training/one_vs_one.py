"""Solves an SVM for each pair of classes, and lays the results out as scikit-learn does."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.models.pairs import pair_classes
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.solvers.platt import fit_sigmoid
from fastlin.solvers.rounds import SMALL
from fastlin.solvers.svm import Machine
from fastlin.solvers.svm_dual import Dual
from fastlin.training.folds import stratified_folds
from fastlin.training.labels import Labels
from fastlin.training.settings import KernelSettings

CALIBRATION_TOL = 0.4  # held-out scores feed two parameters, so they can be rough


@dataclass(frozen=True)
class Pair:
    rows: Array  # of X: the support vectors
    beta: Array
    bias: float
    weights: Array | None = None  # of the linear kernel
    sigmoid: tuple[float, float] = (0.0, 0.0)


class OneVsOne:
    def __init__(
        self, kernels: KernelMatrix, labels: Labels, settings: KernelSettings, threads: int
    ) -> None:
        self.kernels, self.settings, self.threads = kernels, settings, threads
        self.codes, self.k = labels.codes, len(labels.classes.names)
        self.weights = labels.classes.weights[self.codes]
        if labels.sample_weight is not None:
            self.weights *= labels.sample_weight
        rows, seed = np.flatnonzero(self.weights), settings.budget.seed
        # A random order makes SMO's choice among tied rows representative, also for sorted data.
        # A given kernel is read in its own order, as any other would miss the cache.
        if len(rows) > SMALL and kernels.kind != loops.KernelKind.PRECOMPUTED:
            np.random.default_rng(seed).shuffle(rows)
        rows = self._by_class(rows)
        self.members = np.split(rows, np.searchsorted(self.codes[rows], np.arange(1, self.k)))
        # On large columns Σ βᵢxᵢ is mostly rounding error, so the model needs the solver's own w.
        size = kernels.radius + float(np.square(kernels.centre).sum())
        self.keeps_weights = settings.kernel == "linear" and size * settings.C > 1e6
        self.folds = np.zeros(len(self.codes), np.int8)
        if settings.probability:
            count = 5 if len(rows) < 2000 else 3  # a model of few rows feels the loss of a third
            self.folds[rows] = stratified_folds(self.codes[rows], count, seed)

    def solve(self, monitor: Monitor) -> tuple[list[Pair], list[Outcome]]:
        pairs = np.transpose(pair_classes(self.k)).tolist()
        # Whole pairs share out better than the rounds of one, unless they are few and large; but
        # the smaller they are, the more of their time needs Python's lock.
        work = (2 * len(self.codes) / self.k) ** 2 * self.kernels.entry_cost
        workers = min(len(pairs) // (2 if work > 2e7 else 1), int((work / 2.5e4) ** 0.5))
        while workers > 1 and self.threads % workers:
            workers = min(workers - 1, self.threads)
        return monitor.solve_each(self._solve_pair, pairs, self.threads, workers)

    def lay_out(self, pairs: list[Pair]) -> tuple[Array, Array]:
        """The support vectors' rows, by class, and their coefficient for each rival class."""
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

    def _by_class(self, rows: Array) -> Array:
        codes = self.codes[rows].astype(np.min_scalar_type(self.k))  # small keys sort fastest
        return rows[np.argsort(codes, kind="stable")]

    def _solve_pair(self, pair: list[int], monitor: Monitor, threads: int) -> tuple[Pair, Outcome]:
        settings, (first, second) = self.settings, (self.members[index] for index in pair)
        if not (len(first) and len(second)):  # a class without weight loses all its pairs
            bias = float(np.sign(len(first) - len(second)))
            return Pair(first[:0], np.empty(0), bias), Outcome(0.0, 0.0, 0)
        rows = np.concatenate([first, second])
        signs = np.where(self.codes[rows] == pair[self.k == 2], 1.0, -1.0)
        dual = Dual.at_zero(rows, signs, settings.C * self.weights[rows])
        cache_bytes = settings.cache_size * 2**20 * threads / self.threads
        machine = Machine(self.kernels, dual, cache_bytes, threads)
        outcome = machine.solve(settings.tol, monitor)
        support = dual.beta != 0
        weights = machine.weights() if self.keeps_weights else None
        solved = rows[support], dual.beta[support], dual.bias(), weights
        if not settings.probability:
            return Pair(*solved), outcome
        tol = max(settings.tol, CALIBRATION_TOL)
        scores = machine.held_out_scores(self.folds[rows], tol, monitor)
        return Pair(*solved, fit_sigmoid(scores, signs, self.weights[rows])), outcome
