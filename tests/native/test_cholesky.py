"""Factors that several threads share."""

import numpy as np
import pytest

from fastlin._native import cholesky


def positive_definite(size, dtype):
    rows = np.random.default_rng(size).normal(size=(2 * size, size))
    return (rows.T @ rows).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [289, 384, 385, 500])
@pytest.mark.parametrize(("count", "threads"), [(1, 2), (1, 7), (2, 4)])
def test_a_shared_factor_is_numpys(size, dtype, count, threads):
    matrix = positive_definite(size, dtype)
    stack = np.stack([np.triu(matrix)] * count)
    assert cholesky.factor(stack, np.ones(size), 0.0, threads) > 0
    expected = np.linalg.cholesky(matrix + np.eye(size)).T
    for factor in stack:
        np.testing.assert_allclose(np.triu(factor), expected, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("place", [1, 96, 200, 399])
def test_an_indefinite_matrix_has_no_factor(place):
    matrix = positive_definite(400, float)
    matrix[0, place] = 1e5
    assert cholesky.factor(matrix[None], np.zeros(400), 0.0, 2) == 0
