"""Seeded data with the awkward traits of real data: correlated, unscaled and imbalanced."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

LATENT_FACTORS = 24
CLUSTERS_PER_CLASS = 3


def _labels(rng: np.random.Generator, rows: int, classes: int, imbalance: float) -> np.ndarray:
    """The first class is `imbalance` times as common as the last, and none is empty."""
    shares = np.geomspace(imbalance, 1, classes)
    y = rng.choice(classes, size=rows, p=shares / shares.sum())
    y[: 2 * classes] = np.tile(np.arange(classes), 2)
    return y


@dataclass(frozen=True)
class Table:
    """Dense rows from overlapping clusters in a few latent factors, which correlate the columns."""

    rows: int
    features: int
    classes: int = 2
    imbalance: float = 3.0
    scale: float = 1.0  # The standard deviation of the narrowest column, roughly.
    decades: float = 0.0  # The orders of magnitude that the columns' scales span.
    separation: float = 2.0  # The typical distance of a class from the origin, in deviations.
    pixels: bool = False  # Whole numbers in 0..255, about half of them zero.
    dtype: type = np.float64
    seed: int = 0

    def generate(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, self.features, self.classes])
        factors = min(self.features, max(LATENT_FACTORS, self.classes // 2))
        centres = rng.normal(size=(self.classes, 1, factors))
        centres = centres + 0.7 * rng.normal(size=(self.classes, CLUSTERS_PER_CLASS, factors))
        centres *= self.separation / np.sqrt(factors)
        mixing = rng.normal(size=(factors, self.features)) / np.sqrt(factors)

        y = _labels(rng, self.rows, self.classes, self.imbalance)
        latent = centres[y, rng.integers(CLUSTERS_PER_CLASS, size=self.rows)]
        latent += rng.normal(size=latent.shape)
        X = rng.standard_normal((self.rows, self.features), dtype=self.dtype)
        X *= 0.3
        X += latent.astype(self.dtype) @ mixing.astype(self.dtype)
        if self.decades:
            X += rng.normal(size=self.features)  # Unscaled columns are seldom centred.
        X *= self.scale * np.logspace(0, self.decades, self.features)
        return (X.round().clip(0, 255) if self.pixels else X), y


@dataclass(frozen=True)
class Text:
    """CSR word counts with Zipf-distributed columns. Each class has some words of its own."""

    rows: int
    features: int
    classes: int = 2
    words: int = 100  # Per row, on average, repeats included.
    imbalance: float = 1.5
    binary: bool = False
    seed: int = 0

    def generate(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        rng = np.random.default_rng([self.seed, self.features, self.classes])
        y = _labels(rng, self.rows, self.classes, self.imbalance)
        lengths = 1 + rng.poisson(self.words * rng.gamma(4, 1 / 4, self.rows))
        rows = np.repeat(np.arange(self.rows), lengths)

        # A log-uniform rank has a probability of about 1/rank, which is Zipf's law.
        ranks = (self.features ** rng.random(len(rows))).astype(np.int64)
        topical = rng.random(len(rows)) < 1 / np.sqrt(self.words)
        topic_starts = rng.integers(self.features, size=self.classes)
        ranks[topical] += topic_starts[y[rows[topical]]]
        columns = rng.permutation(self.features)[ranks % self.features]

        X = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (self.rows, self.features))
        return (X.sign() if self.binary else X), y


@dataclass(frozen=True)
class Levels:
    """CSR: a few numbers, and one-hot columns from two levels up to `levels`, skewed in size."""

    rows: int
    levels: int
    classes: int = 2
    factors: int = 8
    seed: int = 0

    def generate(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        rng = np.random.default_rng([self.seed, self.levels, self.classes])
        blocks = [sparse.csr_matrix(rng.normal(size=(self.rows, 7)))]
        for levels in np.geomspace(2, self.levels, self.factors).astype(int):
            places = np.arange(self.rows), (levels * rng.random(self.rows) ** 3).astype(int)
            blocks.append(sparse.csr_matrix((np.ones(self.rows), places), (self.rows, levels)))
        X = sparse.hstack(blocks, "csr")
        scores = X @ rng.normal(scale=0.3, size=(X.shape[1], self.classes))
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        y[: 2 * self.classes] = np.tile(np.arange(self.classes), 2)
        return X, y


@dataclass(frozen=True)
class Surface:
    """Real targets: a smooth function of a few directions, with noise."""

    rows: int
    features: int
    seed: int = 0
    classes = 1

    def generate(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, self.features])
        X = rng.normal(size=(self.rows, self.features))
        a, b, c = (X @ rng.normal(size=(self.features, 3))).T / np.sqrt(self.features)
        return X, a + np.sin(2 * b) + c * a / 2 + rng.normal(scale=0.3, size=self.rows)


@dataclass(frozen=True)
class Tags:
    """Words, and a matrix of labels, from common to rare, that depend on them."""

    rows: int
    features: int
    labels: int
    words: int = 50
    seed: int = 0
    classes = 2

    def generate(self) -> tuple[sparse.csr_matrix, np.ndarray]:
        rng = np.random.default_rng([self.seed, self.labels])
        X, _ = Text(self.rows, self.features, 20, self.words, binary=True).generate()
        scores = X @ rng.normal(size=(self.features, self.labels))
        scores += rng.logistic(scale=3, size=scores.shape)
        ranks = scores.argsort(axis=0).argsort(axis=0) / self.rows
        return X, (ranks < np.geomspace(0.2, 0.005, self.labels)).astype(np.int64)


Recipe = Table | Text | Levels | Surface | Tags
