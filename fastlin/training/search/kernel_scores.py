"""Scores rows for all models of a path at once, so that each kernel value is computed only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.models.expansion import MOST_SUMS
from fastlin.models.pairs import class_scores, pair_classes, tally
from fastlin.training.fit import Fit
from fastlin.training.labels import Labels
from fastlin.training.one_vs_one import OneVsOne
from fastlin.training.search.dataset import Subset
from fastlin.training.search.trials import FittedTrial, Trial


class Expansions:
    """Of several models, each given as its support vectors' rows of X and their coefficients.

    `groups` has each row's class, within which the sums are taken.
    """

    def __init__(
        self,
        kernels: KernelMatrix,
        models: Sequence[tuple[Array, Array]],
        groups: Array,
        threads: int,
    ) -> None:
        self.kernels, self.threads = kernels, threads
        rows = np.bincount(np.concatenate([support for support, _ in models])).nonzero()[0]
        rows = rows[groups[rows].argsort(kind="stable")]
        places = np.empty(len(groups), np.intp)
        places[rows] = np.arange(len(rows))
        coefficients = np.zeros((len(models), len(models[0][1]), len(rows)))
        for own, (support, dual_coef) in zip(coefficients, models, strict=True):
            own[:, places[support]] = dual_coef
        starts = groups[rows].searchsorted(np.arange(groups.max() + 2))
        self.shape = len(starts) - 1, *coefficients.shape[:2]
        lines = coefficients.reshape(self.shape[1] * self.shape[2], len(rows))
        self.compiled = loops.KernelSums(*kernels.plan(False), rows, starts, lines, threads)
        most = max(MOST_SUMS // int(np.prod(self.shape)), 64)
        self.step = min(kernels.targets_per_call(len(rows), threads), most)

    def sums(self, rows: Array) -> Iterator[Array]:
        """Groups × models × lines of coefficients × rows, for one batch of rows after another."""
        for first in range(0, len(rows), self.step):
            sums = self.compiled(self.kernels.X, rows[first : first + self.step], self.threads)
            yield sums.reshape(*self.shape, -1)


class PairScores:
    """Those of one-vs-one classifiers, as `KernelModel` makes them."""

    def __init__(
        self, kernels: KernelMatrix, problems: list[OneVsOne], labels: Labels, threads: int
    ) -> None:
        self.kernels, self.problems, self.labels, self.threads = kernels, problems, labels, threads
        self.k = len(labels.classes.names)
        self._known: dict[Subset, Array] = {}

    def __call__(self, rows: Subset) -> Array:
        """Models × rows: of two classes the score, and of more the one that is chosen."""
        if rows not in self._known:
            self._known[rows] = np.hstack([*map(self._decide, self._expansions.sums(rows.rows))])
        return self._known[rows]

    @cached_property
    def _expansions(self) -> Expansions:
        models = [one.pairs.lay_out()[::2] for one in self.problems]
        return Expansions(self.kernels, models, self.labels.codes, self.threads)

    def _decide(self, sums: Array) -> Array:
        first, second = pair_classes(self.k)
        biases = np.transpose([one.pairs.biases for one in self.problems])
        scores = sums[first, :, second - 1] + sums[second, :, first] + biases[..., None]
        _require_finite(scores)
        if self.k == 2:
            return scores[0]
        flat = scores.reshape(len(first), -1)
        if self.problems[0].settings.break_ties:
            return class_scores(flat, self.k).argmax(axis=1).reshape(scores.shape[1:])
        return tally(flat > 0, flat <= 0, self.k).argmax(axis=0).reshape(scores.shape[1:])


@dataclass(eq=False)
class PairsTrial(Trial):
    """Its model is built only if someone asks for it."""

    build: Callable[[], Fit[Any]]
    scores: PairScores
    place: int  # on the path

    @cached_property
    def fit(self) -> Fit[Any]:
        return self.build()

    def classes(self, rows: Subset) -> Array:
        decided = self.scores(rows)[self.place]
        own = (decided > 0).view(np.uint8) if self.scores.k == 2 else decided
        return self.fold.train.class_places.take(own)

    def decisions(self, rows: Subset) -> Array:
        return self.scores(rows)[self.place] if self.scores.k == 2 else super().decisions(rows)


class FunctionScores:
    """The predictions of kernel regressions, whose `support` counts the rows of the whole X."""

    def __init__(self, kernels: KernelMatrix, models: list[Any], threads: int) -> None:
        self.kernels, self.models, self.threads = kernels, models, threads
        self._known: dict[Subset, Array] = {}

    def __call__(self, rows: Subset) -> Array:
        """Models × rows."""
        if rows not in self._known:
            terms = [(model.support, model.dual_coef) for model in self.models]
            one_group = np.zeros(self.kernels.X.rows, np.intp)
            batches = Expansions(self.kernels, terms, one_group, self.threads).sums(rows.rows)
            sums = np.hstack([batch[0, :, 0] for batch in batches])
            _require_finite(sums)
            self._known[rows] = sums + [model.intercept for model in self.models]
        return self._known[rows]


@dataclass(eq=False)
class FunctionTrial(FittedTrial):
    scores: FunctionScores
    place: int  # on the path

    def values(self, rows: Subset) -> Array:
        return self.scores(rows)[self.place]


def _require_finite(scores: Array) -> None:
    if not np.isfinite(scores).all():
        raise ValueError("Kernel values overflow: held-out rows are far outside the training data.")
