"""A relative gap on many rows hides a level that has few, but its coefficient must be right too."""

import numpy as np
import pytest
from scipy import sparse

from fastlin import LinearSVC, LogisticRegression
from tests.oracles import Linear
from tests.raw_tables import one_hot


@pytest.mark.parametrize(
    ("estimator", "loss", "l1_ratio", "classes", "levels", "store"),
    [
        (LogisticRegression(), "logistic", 0, 2, 15, sparse.csr_array),
        (LogisticRegression(C=30), "logistic", 0, 2, 15, lambda X: X.toarray().astype(np.float32)),
        (LogisticRegression(), "logistic", 0, 2, 6000, sparse.csr_array),
        (LogisticRegression(), "logistic", 0, 3, 15, sparse.csr_array),
        (LogisticRegression(l1_ratio=0.5), "logistic", 0.5, 2, 15, sparse.csr_array),
        (LinearSVC(), "squared_hinge", 0, 2, 15, sparse.csr_array),
    ],
)
def test_levels_of_four_rows(estimator, loss, l1_ratio, classes, levels, store):
    rng, rows = np.random.default_rng(5), 200_000
    codes = np.zeros(rows, int)
    codes[rng.choice(rows, 4 * levels, replace=False)] = np.repeat(np.arange(1, levels + 1), 4)
    numbers = rng.normal(size=(rows, 2))
    effects = rng.normal(0, 3, (levels + 1, classes))
    effects[0] = np.arange(classes)
    scores = numbers @ rng.normal(size=(2, classes)) + effects[codes]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    X = sparse.hstack([one_hot(codes, levels + 1)[:, 1:], sparse.csr_array(numbers)], "csr")
    X = store(X)
    expected = Linear(X, y, loss, estimator.C, l1_ratio=l1_ratio).solution[:, :-1]
    np.testing.assert_allclose(estimator.fit(X, y).coef_, expected, atol=0.01)
