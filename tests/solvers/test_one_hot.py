"""L1 fits on one-hot blocks, along whose common shift only the penalty changes."""

import numpy as np
import pytest
from scipy import sparse

from fastlin import LogisticRegression
from fastlin.data.examples import Examples
from fastlin.data.matrices import as_matrix
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.solvers.linear.proximal import newton
from fastlin.solvers.linear.proximal.one_hot import one_hot_blocks, shift_blocks
from tests.oracles import Linear
from tests.raw_tables import one_hot

ROWS = 3000


def table(classes=2):
    """A flag, a block of 2, a number, a block of 40 that skips a level, and one that lacks one."""
    rng = np.random.default_rng(0)
    parts = [
        rng.random((ROWS, 1)) < 0.3,
        one_hot(rng.choice(2, ROWS, p=[0.2, 0.8]), 2),
        rng.normal(size=(ROWS, 1)),
        one_hot(rng.choice(np.delete(np.arange(40), 7), ROWS), 40),
        one_hot(rng.integers(5, size=ROWS), 5)[:, 1:],
    ]
    X = sparse.hstack([sparse.csr_array(part, dtype=float) for part in parts], "csr")
    scores = X @ rng.normal(size=(X.shape[1], classes)) + rng.gumbel(size=(ROWS, classes))
    return X, scores.argmax(axis=1)


def posed(X, y, intercept=True):
    penalty = Penalty.elastic_net(X.shape[1], 1.0, 1.0, intercept)
    return Problem(Examples(as_matrix(X), y.astype(float), 1, 1), LOSSES["logistic"], penalty)


@pytest.mark.parametrize("storage", [sparse.csr_array, sparse.csr_array.toarray])
def test_whole_blocks_are_found_and_shifted_without_moving_a_score(storage):
    X, y = table()
    problem = posed(storage(X), y)
    blocks = one_hot_blocks(problem)
    assert [block.tolist() for block in blocks] == [[1, 2], [*range(4, 11), *range(12, 44)]]
    theta = np.random.default_rng(1).normal(3, size=problem.theta_shape)
    shifted, design = theta.copy(), problem.design(problem.data)
    shift_blocks(problem, blocks, shifted)
    np.testing.assert_allclose(design.times(shifted), design.times(theta), atol=1e-12)
    assert np.median(shifted[0, blocks[1]]) == 0


def test_nothing_shifts_without_a_free_intercept():
    assert not one_hot_blocks(posed(*table(), intercept=False))


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("classes", [2, 3])
def test_sweeps_reach_the_optimum_under_a_weak_penalty(classes, l1_ratio, adaptive, monkeypatch):
    monkeypatch.setattr(newton, "gram_option", lambda *_: None)
    X, y = table(classes)
    model = LogisticRegression(C=30, l1_ratio=l1_ratio, max_iter=100).fit(X, y)
    assert Linear(X, y, "logistic", 30, l1_ratio=l1_ratio).error(model) <= model.gap_ + 1e-9 < 2e-6
