import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastlin
from fastlin.models.linear import LinearModel

# Files written in format 2. Never regenerate them: every later version must still open them.
FIXTURES = Path(__file__).parent / "fixtures"
LONG = "é" * 3000


def version_of(path):
    with np.load(path) as file:
        return file["fastlin_format"]


def load_changed(folder, name, changes, save=np.savez):
    with np.load(FIXTURES / f"{name}.npz") as file:
        save(folder / "changed.npz", **{**file, **changes})
    return fastlin.load(folder / "changed.npz")


def test_the_sparse_weights_of_format_2_still_open():
    model = fastlin.load(FIXTURES / "sparse_coef_2.npz")
    expected = np.zeros((3, 5000))
    expected[0, 7], expected[0, 4999], expected[2, 0] = 0.5, -2, 3
    assert_array_equal(model.coef, expected)
    assert_array_equal(model.decision_function(np.ones((1, 5000))), [[-0.5, 2, 6]])


def test_the_joined_text_of_format_2_still_opens():
    model = fastlin.load(FIXTURES / "joined_text_2.npz")
    levels = ["a", "bb", "c", "d", "e", "\N{PENGUIN}", LONG]
    assert model.columns.table.categories == {"note": levels}
    assert list(model.feature_names) == ["x", *(f"note={level}" for level in levels)]


@pytest.mark.parametrize("order", "CF")
def test_mostly_zero_weights_take_the_room_of_the_others(tmp_path, order):
    coef = sparse.random_array((5, 200_000), density=1e-3, rng=0).toarray(order)
    model = LinearModel(np.arange(5), coef, np.ones(5), "softmax")
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 12 * 1000 + 4000
    assert version_of(tmp_path / "m") == 2
    rows = np.random.default_rng(0).normal(size=(3, 200_000))
    loaded = fastlin.load(tmp_path / "m")
    assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    assert loaded.coef.strides == coef.strides


@pytest.mark.parametrize("C", [1e-6, 10])
def test_a_sparsified_l1_model_is_small(tmp_path, C):
    X = sparse.random_array((60, 50_000), density=1e-3, rng=0, format="csr")
    estimator = fastlin.LogisticRegression(l1_ratio=1, C=C).fit(X, np.arange(60) % 2).sparsify()
    estimator.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 5000
    assert_array_equal(fastlin.load(tmp_path / "m").coef, estimator.coef_.toarray())


def test_a_linear_kernels_weights_are_compact_too(tmp_path):
    X = sparse.random_array((20, 50_000), density=1e-4, rng=0, format="csr")
    model = fastlin.SVC(kernel="linear").fit(X, np.arange(20) % 2).model_
    model = replace(model, weights=model.coef.toarray())
    model.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 10_000
    assert_array_equal(fastlin.load(tmp_path / "m").weights, model.weights)


@pytest.mark.parametrize(("last_name", "version"), [("short", 1), (LONG, 2)], ids=["short", "long"])
def test_one_long_name_does_not_pad_the_others(tmp_path, last_name, version):
    names = np.array([*(f"n{i}" for i in range(5000)), "", last_name], object)
    LinearModel(np.arange(2), np.ones((1, 5002)), np.ones(1), "none", names).save(tmp_path / "m")
    assert version_of(tmp_path / "m") == version
    assert (tmp_path / "m").stat().st_size < 150_000
    assert_array_equal(fastlin.load(tmp_path / "m").feature_names, names)


@pytest.mark.parametrize("name", ["sparse_coef_2", "joined_text_2"])
def test_every_array_is_checked(tmp_path, name):
    with np.load(FIXTURES / f"{name}.npz") as arrays:
        for key, array in arrays.items():
            with pytest.raises(ValueError, match=f"inconsistent.*{key}"):
                load_changed(tmp_path, name, {key: array[None]})


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("sparse_coef_2", {"n_features": 4999}),
        ("sparse_coef_2", {"coef_indptr": [0, 2, 1, 3]}),
        ("sparse_coef_2", {"coef_indptr": [0, 2, 2, 4]}),
        ("joined_text_2", {"categories_lengths": [1] * 7}),
        ("joined_text_2", {"categories_utf8": np.full(3007, 255, np.uint8)}),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(tmp_path, name, changes):
    with pytest.raises(ValueError, match="inconsistent"):
        load_changed(tmp_path, name, changes)


def test_an_array_that_is_unused_or_misshapen_is_not_inflated(tmp_path):
    zeros = np.broadcast_to(0.0, 10**7)
    load_changed(tmp_path, "softmax", {"unused": zeros}, np.savez_compressed)
    (tmp_path / "changed.npz").rename(tmp_path / "unused")
    with pytest.raises(ValueError, match="intercept has the shape"):
        load_changed(tmp_path, "softmax", {"intercept": zeros}, np.savez_compressed)

    tracemalloc.start()
    try:
        assert fastlin.load(tmp_path / "unused").link == "softmax"
        with pytest.raises(ValueError, match="intercept has the shape"):
            fastlin.load(tmp_path / "changed.npz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10**6


def test_weights_too_wide_for_memory_are_refused(tmp_path):
    k = 100_000
    changes = {"n_features": 2**31 - 1, "classes": np.arange(k), "coef_indptr": [0] + [3] * k}
    with pytest.raises(ValueError, match="GB of memory"):
        load_changed(tmp_path, "sparse_coef_2", changes)
