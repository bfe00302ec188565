import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

ALONG_AN_AXIS = ["softmax", "log_softmax", "logsumexp"]
WITH_OUT = ["sigmoid", "softmax", "log_softmax"]
DTYPES = [np.float32, np.float64]
LAYOUTS = {
    "c": lambda z: z,
    "fortran": np.asfortranarray,
    "strided": lambda z: z[::2, :, ::3],
    "reversed": lambda z: z[::-1, ::-1, ::-1],
    "transposed": lambda z: z.transpose(1, 2, 0),
    "broadcast": lambda z: np.broadcast_to(z[:, :1], z.shape),
}


def assert_as_scipy(result, name, z, axis=-1):
    exact = np.asarray(z, np.float64)
    with np.errstate(all="ignore"):
        expected = (
            special.expit(exact) if name == "sigmoid" else getattr(special, name)(exact, axis)
        )
    tolerance = 50 * np.finfo(result.dtype).eps
    assert result.shape == expected.shape
    assert_allclose(result, expected, rtol=tolerance, atol=tolerance if "log" in name else 0)


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_axis_and_strides(api, rng, name, dtype, layout):
    z = LAYOUTS[layout](3 * rng.standard_normal((5, 7, 37)).astype(dtype))
    before = z.copy()
    for axis in range(-3, 3):
        result = getattr(api, name)(z, axis=axis)
        assert result.dtype == dtype
        assert_as_scipy(result, name, z, axis)
    assert_array_equal(z, before)


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
@pytest.mark.parametrize("axis", [None, (0, 2)])
def test_several_axes_at_once(api, rng, name, axis):
    z = rng.standard_normal((3, 4, 5))
    assert_as_scipy(getattr(api, name)(z, axis=axis), name, z, axis)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sigmoid_of_any_strides(api, rng, dtype, layout):
    z = LAYOUTS[layout](15 * rng.standard_normal((5, 7, 37)).astype(dtype))
    result = api.sigmoid(z)
    assert result.dtype == dtype
    assert_as_scipy(result, "sigmoid", z)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sigmoid_at_the_extremes(api, dtype):
    largest = np.finfo(dtype).max
    z = np.array([-np.inf, -largest, -1e4, 0, 1e4, largest, np.inf, np.nan], dtype)
    assert_array_equal(api.sigmoid(z), [0, 0, 0, 0.5, 1, 1, 1, np.nan])


def test_sigmoid_of_a_number(api):
    assert api.sigmoid(0) == 0.5
    assert np.shape(api.sigmoid(1.5)) == ()


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("repeats", [1, 23])
def test_infinities_and_nan_behave_as_in_scipy(api, name, dtype, repeats):
    rows = list(itertools.product([-np.inf, np.inf, np.nan, 0.5, -2], repeat=3))
    z = np.repeat(np.array(rows, dtype), repeats, axis=1)
    assert_as_scipy(getattr(api, name)(z), name, z)
    assert_as_scipy(getattr(api, name)(z.T.copy(), axis=0), name, z.T, axis=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_overflow_at_any_finite_input(api, dtype):
    largest = np.finfo(dtype).max
    z = np.array([[largest, largest], [-largest, -largest], [largest, -largest]], dtype)
    assert_array_equal(api.softmax(z), [[0.5, 0.5], [0.5, 0.5], [1, 0]])
    assert_array_equal(api.logsumexp(z), [largest, -largest, largest])
    assert_allclose(api.log_softmax(z[:2]), -np.log(2), rtol=1e-6)


def test_log_softmax_stays_finite_where_softmax_underflows(api):
    assert_array_equal(api.log_softmax([0.0, -5000.0]), [0, -5000])


@pytest.mark.parametrize("name", ["sigmoid", *ALONG_AN_AXIS])
@pytest.mark.parametrize("z", [[[1, 2, 3]], np.array([[True, False]]), np.empty((0, 3))])
def test_lists_integers_and_no_rows_give_float64(api, name, z):
    result = getattr(api, name)(z)
    assert result.dtype == np.float64
    assert_as_scipy(result, name, z)


@pytest.mark.parametrize("name", WITH_OUT)
@pytest.mark.parametrize("place", ["new", "strided", "input", "overlapping"])
def test_out_is_filled_and_returned(api, rng, name, place):
    buffer = rng.standard_normal((41, 19))
    z = buffer[:-1]
    before = z.copy()
    out = {
        "new": np.empty_like(z),
        "strided": np.empty((19, 80)).T[::2],
        "input": z,
        "overlapping": buffer[1:],
    }[place]
    assert getattr(api, name)(z, out=out) is out
    assert_as_scipy(out, name, before)


@pytest.mark.parametrize("name", WITH_OUT)
@pytest.mark.parametrize("out", [np.empty((3, 2)), np.empty((2, 3), int)])
def test_an_unfit_out_is_refused(api, name, out):
    with pytest.raises(ValueError, match="out"):
        getattr(api, name)(np.zeros((2, 3)), out=out)


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
def test_a_missing_axis_is_refused(api, name):
    with pytest.raises(ValueError, match="axis"):
        getattr(api, name)(np.zeros((2, 3)), axis=2)


@pytest.mark.parametrize("name", ["sigmoid", *ALONG_AN_AXIS])
def test_complex_numbers_are_refused(api, name):
    with pytest.raises(ValueError, match="complex"):
        getattr(api, name)(np.array([1j, 2]))
