"""Whole-number labels of every type keep their values, their order and their type."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastlin.training.labels import encode


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4"])
@pytest.mark.parametrize("step", [1, -2])
def test_integers_are_encoded_as_by_sorting(dtype, step):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    for names in (
        [7],
        [0, 1],
        [0, 5, 100],
        [least, most],
        [least, least + 1, least + 3],
        [most - 3, most - 1, most],
    ):
        y = np.random.default_rng(0).choice(np.array(names, dtype), 99)[::step]
        for found, expected in zip(encode(y), np.unique(y, return_inverse=True), strict=True):
            assert_array_equal(found, expected)
        assert encode(y)[0].dtype == y.dtype


def test_booleans_stay_booleans():
    names, codes = encode(np.array([True, False, True]))
    assert (names.dtype, names.tolist(), codes.tolist()) == (bool, [False, True], [1, 0, 1])
