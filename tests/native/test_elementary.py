"""The vector exp and log, against arbitrary precision."""

import mpmath
import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def apply(loops, function, x):
    out = np.empty_like(x)
    loops.map_elements(x, out, loops.Elementwise[function], 1)
    return out


def worst_ulps(x, computed, exact):
    with mpmath.workprec(120):
        return max(
            abs(mpmath.mpf(float(got)) - exact(float(at))) / float(np.spacing(abs(got)))
            for at, got in zip(x, computed, strict=True)
        )


def test_exp_is_within_three_ulp_down_to_the_subnormals(loops, dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    ends = np.log(float(limits.smallest_subnormal)), np.log(float(limits.max)) - 1e-3
    x = np.concatenate([rng.uniform(*ends, 3000), rng.normal(size=2000), ends]).astype(dtype)
    assert worst_ulps(x, apply(loops, "EXP", x), mpmath.exp) <= 3


def test_log_is_within_three_ulp_down_to_the_subnormals(loops, dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    anywhere = 2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 2000)
    near_one = 1 + rng.normal(size=1000) * 10 ** rng.uniform(-8, -1, 1000)
    x = np.concatenate([anywhere, near_one, rng.uniform(0.5, 2, 2000), [limits.max]]).astype(dtype)
    assert worst_ulps(x, apply(loops, "LOG", x), mpmath.log) <= 3


def test_special_values(loops, dtype):
    x = np.array([-np.inf, -1e30, -1, 0, 1e30, np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(apply(loops, "EXP", x), np.exp(x), rtol=1e-6)
        np.testing.assert_allclose(apply(loops, "LOG", x), np.log(x), rtol=1e-6)
