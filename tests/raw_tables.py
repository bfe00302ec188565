"""Seeded random problems with what raw tables hold: sentinels, large and nearly equal columns, rare
levels and heavy tails. Their sizes reach every path of the solvers."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fastlin import LinearSVC, LogisticRegression, SoftmaxRegression
from tests.oracles import Linear


@dataclass
class Case:
    estimator: object
    problem: Linear
    recipe: str

    @property
    def tol(self):
        return 1e-4 if self.problem.loss == "hinge" else 1e-6

    def fit(self, **settings):
        problem = self.problem
        return self.estimator.set_params(**settings).fit(problem.X, problem.y, problem.weights)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def one_hot(codes, levels):
    places = np.arange(len(codes)), codes
    return sparse.csr_array((np.ones(len(codes)), places), (len(codes), levels))


def numbers(rng, rows, columns, recipe):
    """Raw columns, and the tame values behind them that the labels depend on."""
    tame = rng.normal(size=(rows, columns))
    raw = tame.copy()
    if rng.random() < 0.3:
        recipe.append("heavy tails")
        raw = np.exp(2 * tame) if rng.random() < 0.5 else rng.standard_t(1.5, tame.shape)
        tame = np.tanh(raw / 3) * 2
    if rng.random() < 0.5:
        recipe.append("scales")
        raw = raw * 10 ** rng.uniform(-2, 4, columns) + rng.choice([0, 100], columns)
    if rng.random() < 0.3:
        recipe.append("mostly zero")
        raw[:, -1] = tame[:, -1] = rng.integers(1, 6, rows) * (rng.random(rows) < 0.02)
    if columns > 2 and rng.random() < 0.3:
        recipe.append("start and end")
        tame[:, 1] = rng.exponential(size=rows)
        raw[:, 0] = 1.7e9 + rng.uniform(0, 3e7, rows).round()
        raw[:, 1] = raw[:, 0] + (rng.choice([60, 600]) * tame[:, 1]).round()
        tame[:, 0] = 0
    if columns > 3 and rng.random() < 0.15:
        recipe.append("twins")
        raw[:, 3] = raw[:, 2]
    return raw, tame


def raw_case(seed, most_rows=100_000):
    rng, recipe = np.random.default_rng(seed), []
    kind = rng.choice(["narrow", "levels", "broad", "wide"], p=[0.45, 0.3, 0.13, 0.12])
    loss = rng.choice(["logistic", "softmax", "squared_hinge", "hinge"], p=[0.4, 0.1, 0.25, 0.25])
    k = rng.choice([2, 2, 2, 3, 4])
    rows = int(log_uniform(rng, 20, most_rows if kind in ("narrow", "levels") else 3000))
    columns = int(log_uniform(rng, *((30, 130) if kind == "broad" else (1, 12))))
    raw, tame = numbers(rng, rows, columns, recipe)
    scores = tame @ rng.normal(size=(columns, k)) / columns**0.5 * rng.choice([0.5, 2, 8])
    extra = None
    if kind == "levels":
        levels = int(log_uniform(rng, 5, 4000))
        shares = 1 / np.arange(1, levels + 1) ** rng.choice([0, 1.2])
        extra = one_hot(rng.choice(levels, rows, p=shares / shares.sum()), levels)
    elif kind == "wide":
        rows_of, words = np.repeat(np.arange(rows), 10), rng.zipf(1.3, 10 * rows) % (900 // k)
        counts = rng.geometric(0.5, 10 * rows) / rng.choice([1, 5])
        extra = sparse.csr_array((counts, (rows_of, 13 * words)), (rows, 13 * 900 // k))
    if extra is not None:
        scores += extra @ rng.normal(size=(extra.shape[1], k))
    y = (scores + rng.gumbel(size=scores.shape) + rng.choice([0, 1.5]) * np.arange(k)).argmax(
        axis=1
    )
    y[:k] = np.arange(k)
    if rng.random() < 0.3:
        recipe.append("sentinels")
        chosen = rng.choice(rows, min(rng.choice([1, 5, 20]), rows // 4), replace=False)
        raw[chosen, -1] = rng.choice([-999, 999_999, 1e9])
        if rng.random() < 0.6:
            y[chosen[chosen >= k]] = k - 1
    if extra is None:
        X = [raw, np.asfortranarray(raw), sparse.csr_array(raw)][rng.integers(3)]
    elif rng.random() < 0.25:
        recipe, X = ["no numbers"], extra
    else:
        X = sparse.hstack([extra, sparse.csr_array(raw)], "csr")
    if rng.random() < 0.2:
        X = X.astype(np.float32)
    weights = rng.integers(0, 4, rows) + (np.arange(rows) < k) if rng.random() < 0.25 else None
    C, intercept = 10 ** rng.uniform(-3, 3), bool(rng.random() < 0.85)
    l1_ratio = 0.0 if loss == "hinge" else rng.choice([0, 0, 0, 1, 1, 0.5])
    if "hinge" in loss:
        l1_ratio = float(l1_ratio == 1)
        estimator = LinearSVC("l1" if l1_ratio else "l2", str(loss))
    else:
        estimator = (SoftmaxRegression if loss == "softmax" else LogisticRegression)()
        estimator.set_params(l1_ratio=l1_ratio)
    estimator.set_params(C=C, fit_intercept=intercept)
    recipe = (
        f"{seed}: {kind} {X.shape} {type(X).__name__} {X.dtype} {loss} k={k} C={C:.2g} "
        f"l1={l1_ratio:g} intercept={intercept} weights={weights is not None} {', '.join(recipe)}"
    )
    return Case(estimator, Linear(X, y, loss, C, weights, intercept, l1_ratio), recipe)
