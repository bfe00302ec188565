"""Data sets, read from a folder of .npz files or generated, and their preparation."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

from .generated import Levels, Recipe, Surface, Table, Tags, Text
from .problem import Matrix, Objective, Problem

PREDICTION_ROWS = 20_000

# What stands in for each public set when there is no folder of data.
LOOKALIKES = {
    "a9a": Text(48_842, 123, words=16, imbalance=3, binary=True),
    "adult_raw": Table(48_842, 14, decades=5),
    "bibtex": Tags(7_395, 1_836, 159, words=100),
    "covtype100k": Table(100_000, 54, 7, imbalance=50, decades=3),
    "cpu_act": Surface(8_192, 21),
    "delicious": Tags(16_105, 500, 983, words=25),
    "fashion_mnist": Table(70_000, 784, 10, imbalance=1, scale=100, separation=3, pixels=True),
    "flights": Table(327_346, 29, decades=3),
    "flights_table": Levels(327_346, 5_500),
    "fried": Surface(40_768, 10),
    "houses": Surface(20_640, 8),
    "ijcnn1": Table(141_691, 22, imbalance=9, scale=0.2, separation=3),
    "imdb": Text(25_000, 436_597, words=400),
    "letter": Table(20_000, 16, 26, imbalance=1, separation=4),
    "news20": Text(18_846, 385_505, 20, words=400),
    "pendigits": Table(10_992, 16, 10, imbalance=1, scale=30, separation=4),
    "svmguide1": Table(7_089, 4, decades=2),
}

PREPARATIONS = {
    "raw": FunctionTransformer,
    "standard": StandardScaler,
    "unit": lambda: FunctionTransformer(lambda X: X / 255),
    "dark": lambda: FunctionTransformer(lambda X: (X * (X > 190) / 255).astype(np.float32)),
    "range": lambda: MinMaxScaler((-1, 1)),
    "tfidf": TfidfTransformer,
}


@dataclass(frozen=True)
class Source:
    """Where named sets come from: `folder`, or else the generators."""

    folder: Path | None = None
    scale: float = 1.0  # The fraction of each generated set's rows to make.

    def describe(self) -> str:
        return "public" if self.folder else f"generated, scale {self.scale:g}"

    def shrink(self, rows: int) -> int:
        return rows if self.scale == 1 else min(rows, max(200, round(rows * self.scale)))


@dataclass(frozen=True)
class Data:
    """The leading rows of a set, prepared."""

    origin: str | Recipe
    rows: int | None = None
    preparation: str = "raw"
    positive: int | tuple[int, ...] | None = None  # These classes against the rest.

    def prepare(self, source: Source) -> tuple[Matrix, np.ndarray, Matrix | None]:
        """X, y, and the rows that follow them in the set, if there are any."""
        X, y, X_new = _prepare(replace(self, positive=None), source)
        return X, y if self.positive is None else np.isin(y, self.positive).astype(np.int64), X_new

    def pose(self, objective: Objective, source: Source, predict: bool = False) -> Problem:
        X, y, X_new = self.prepare(source)
        return Problem(X, y, objective, X_new=X_new if predict else None)


def _read(path: Path) -> tuple[Matrix, np.ndarray]:
    with np.load(path) as file:
        if "X" in file:
            X = file["X"]
        else:
            parts = file["data"], file["indices"], file["indptr"]
            X = sparse.csr_matrix(parts, shape=tuple(file["shape"]))
        y = file["y"]
        return X.astype(np.float64), y.astype(np.int64 if (y % 1 == 0).all() else np.float64)


def _read_flights(path: Path) -> tuple[Matrix, np.ndarray]:
    """Eight columns one-hot, and the other numbers mean-filled and standardised."""
    table = pd.read_parquet(path)
    levels = table[["date", "month", "hour", "carrier", "flight", "tailnum", "origin", "dest"]]
    numbers = table.drop(columns=["id", "late", *levels]).astype(float)
    numbers = StandardScaler().fit_transform(numbers.fillna(numbers.mean()))
    X = sparse.hstack([OneHotEncoder().fit_transform(levels.astype(str)), numbers], "csr")
    return X, np.unique(table["late"], return_inverse=True)[1]


@lru_cache(maxsize=1)
def _obtain(origin: str | Recipe, source: Source) -> tuple[Matrix, np.ndarray]:
    if origin == "flights_table" and source.folder:
        return _read_flights(source.folder / "flights_table.parquet")
    if isinstance(origin, str) and source.folder:
        return _read(source.folder / f"{origin}.npz")
    recipe = LOOKALIKES[origin] if isinstance(origin, str) else origin
    return replace(recipe, rows=max(source.shrink(recipe.rows), 2 * recipe.classes)).generate()


@lru_cache(maxsize=1)
def _prepare(data: Data, source: Source) -> tuple[Matrix, np.ndarray, Matrix | None]:
    X, y = _obtain(data.origin, source)
    rows = source.shrink(data.rows) if data.rows else len(y)
    X, further = X[:rows], X[rows : rows + PREDICTION_ROWS]
    preparation = PREPARATIONS[data.preparation]().fit(X)
    X_new = preparation.transform(further) if further.shape[0] else None
    return preparation.transform(X), y[:rows], X_new
