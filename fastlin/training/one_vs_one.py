"""Solves an SVM for each pair of classes, and lays the results out as scikit-learn does."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import serial_blas
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.models.pairs import pair_classes
from fastlin.solvers.kernel.batch import Batch
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.held_out import calibrate
from fastlin.solvers.kernel.margin import NuSvc
from fastlin.solvers.kernel.small import STOPS, UNFINISHED
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.tuning import kernel as tuning
from fastlin.training.folds import stratified_folds
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.labels import Classes, Labels

FEW_ROWS = 2000  # a model of fewer feels the loss of a third, so it gets five folds and not three
# Above this C max‖x‖², Σ βᵢxᵢ is mostly rounding error, so the model needs the solver's own w.
LARGEST_SUMMED_SCALE = 1e6


class OneVsOne:
    """As in Knerr, Personnaz and Dreyfus 1990, "Single-layer learning revisited".

    Small pairs are solved in a batch, and then the rest one by one. All results go into `pairs`.
    """

    def __init__(
        self, kernels: KernelMatrix, labels: Labels, settings: KernelSettings, threads: int
    ) -> None:
        self.kernels = kernels
        self.settings = settings
        self.threads = threads
        codes, k, seed = labels.codes, len(labels.classes.names), settings.budget.seed
        self.weights = labels.classes.weights.take(codes)
        if labels.sample_weight is not None:
            self.weights *= labels.sample_weight
        self.mean_rows = 2 * len(codes) / k
        # A random order makes SMO's choice among tied rows representative, also for sorted data.
        # A given kernel is read in its own order, as any other would miss the cache.
        order = None if kernels.kind == loops.KernelKind.PRECOMPUTED else seed
        first, second = pair_classes(k)
        self.pairs = loops.ClassPairs(codes, self.weights, k, first, second, order)
        self.cache_bytes = settings.cache_bytes(threads)
        self.batch = Batch(kernels, self.pairs, settings.C, self.cache_bytes, threads, settings.nu)
        self.is_batched = self.batch.count == self.pairs.count
        self.without_margin: list[int] = []  # the pairs for which ν is too small
        if settings.nu is not None:
            _require_feasible(settings.nu, labels.classes)
        self.own_weights: dict[int, Array] = {}  # by pair
        self.keeps_weights = settings.kernel == "linear" and (
            settings.nu is not None or self._scale() > LARGEST_SUMMED_SCALE
        )
        self.folds = self.sigmoids = None
        if settings.probability:
            rows = np.flatnonzero(self.weights)
            self.folds = np.zeros(len(codes), np.int64)
            self.folds[rows] = stratified_folds(codes[rows], 5 if len(rows) < FEW_ROWS else 3, seed)
            self.sigmoids = np.zeros((self.pairs.count, 2))

    def solve(self, monitor: Monitor) -> Outcome:
        """The summed objective, and the worst of all else."""
        pairs = self.pairs
        self.batch.solve(self.settings.tol, monitor, self.folds, self.sigmoids)
        objective, gap, iterations, least, most = pairs.totals()
        stop = STOPS.get(most)
        if least <= UNFINISHED:
            left = np.flatnonzero(pairs.progress <= UNFINISHED).tolist()
            workers, follows = self._workers(left), pairs.count > 1
            with serial_blas() if self.settings.kernel == "linear" else nullcontext():
                _, ended = monitor.solve_each(
                    self._solve_pair, left, self.threads, workers, follows
                )
            objective, gap, iterations = pairs.totals()[:3]
            stop = stop or Outcome.total(ended).stop
        return Outcome(objective, gap, iterations, stop)

    def linear_terms(self) -> tuple[Array | None, Array]:
        """The linear kernel's weights, if the model needs them, and the intercepts."""
        X, centre, biases = self.kernels.X, self.kernels.centre, self.pairs.biases
        is_centred = self.settings.kernel == "linear" and self.kernels.is_centred
        if self.keeps_weights:
            weights = self.pairs.sums_of_rows(X, centre if is_centred else None)
            for pair, own in self.own_weights.items():
                weights[pair] = own
            # Far out, no other w would cancel.
            return weights, biases - np.einsum("pj,j", weights, centre)
        if is_centred:
            self.pairs.uncentre(X, centre)
        return None, biases

    def _scale(self) -> float:
        centre = self.kernels.centre
        squared_size = self.kernels.squared_radius + float(np.square(centre).sum())
        return self.settings.C * self.weights.item(self.weights.argmax()) * squared_size

    def _workers(self, pairs: list[int]) -> int:
        """How many pairs to solve at once: a divisor of the threads, so that none is left over."""
        work = self.mean_rows**2 * self.kernels.entry_cost
        enough_pairs = len(pairs) // 2 if work > tuning.LARGE_PAIR else len(pairs)
        enough_work = int((work / tuning.PAIR_WORK_PER_THREAD) ** 0.5)
        most = max(1, min(enough_pairs, enough_work, self.threads))
        return next(count for count in range(most, 0, -1) if self.threads % count == 0)

    def _solve_pair(self, pair: int, monitor: Monitor, threads: int) -> tuple[None, Outcome]:
        settings, pairs = self.settings, self.pairs
        if pairs.count > 1 and monitor.out_of_time():  # setting up many solvers would overrun it
            so_far = pairs.objectives.item(pair), pairs.gaps.item(pair), pairs.iterations.item(pair)
            return None, Outcome(*so_far, Stop.MAX_TIME)
        rows, signs, beta = pairs.pose(pair)
        cache_bytes = self.cache_bytes * threads / self.threads
        was_tried = pairs.progress[pair] == UNFINISHED
        resumes = was_tried and not self.batch.restarts
        if resumes:
            monitor.iterations = pairs.iterations.item(pair)
        if settings.nu is not None:
            machine = NuSvc(self.kernels, rows, signs, self.weights[rows], settings.nu)
            if resumes:
                machine.resume(beta)
            outcome = machine.solve(settings.tol, monitor, cache_bytes, threads)
            self._keep_nu_svc(pair, machine, outcome, monitor)
            return None, outcome
        problem = CSvc.of(rows, signs, settings.C * self.weights[rows])
        if resumes:
            problem = replace(problem, start=beta)
        smo_first = False if was_tried else None
        solver = DualSolver(self.kernels, problem, cache_bytes, threads, smo_first)
        outcome = solver.solve(settings.tol, monitor)
        (bias,) = solver.point.multipliers()
        pairs.store(
            pair, solver.point.beta, bias, outcome.objective, outcome.gap, outcome.iterations
        )
        if self.keeps_weights:
            self.own_weights[pair] = solver.weights()
        if self.settings.probability:
            self._calibrate(pair, solver, problem, monitor)
        return None, outcome

    def _keep_nu_svc(self, pair: int, machine: NuSvc, outcome: Outcome, monitor: Monitor) -> None:
        reached = outcome.objective, outcome.gap, outcome.iterations
        self.pairs.store(pair, machine.beta, machine.bias, *reached)
        if not machine.has_margin:
            self.without_margin.append(pair)
        if self.keeps_weights:
            self.own_weights[pair] = machine.weights()
        if self.settings.probability:
            self._calibrate(pair, *machine.as_c_svc(), monitor)

    def _calibrate(self, pair: int, solver: DualSolver, problem: CSvc, monitor: Monitor) -> None:
        assert self.folds is not None
        assert self.sigmoids is not None
        weights, folds = self.weights[problem.rows], self.folds[problem.rows]
        self.sigmoids[pair] = calibrate(solver, problem, weights, folds, self.settings.tol, monitor)


def _require_feasible(nu: float, classes: Classes) -> None:
    """Each class of a pair must supply half of ν times their weight."""
    totals = (classes.totals * classes.weights)[classes.present]
    largest = 2 * totals.min() / (totals.min() + totals.max())
    if nu > largest * (1 + 1e-14):
        small, large = classes.names[classes.present][[totals.argmin(), totals.argmax()]].tolist()
        digits = 10.0 ** (3 - np.floor(np.log10(largest)))
        raise ValueError(
            f"The specified nu is infeasible: class {small!r} is too small beside {large!r} for "
            f"nu={nu:g}. The largest feasible nu is {np.floor(largest * digits) / digits:g}."
        )
