"""Any storage gives the same model; bad input gives a clear error and loses nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import fastlin
from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, SoftmaxRegression
from tests.oracles import base

ESTIMATORS = [
    LogisticRegression(tol=1e-14),
    LogisticRegression(l1_ratio=0.5, tol=1e-12),
    SoftmaxRegression(tol=1e-14),
    LogisticRegressionCV(Cs=[1.0], cv=2, tol=1e-14),
    LinearSVC(loss="hinge", tol=1e-11),
    SVC(tol=1e-8),
    SVC(kernel="linear", tol=1e-8),
]
X, Y = base()
X = np.round(4 * X) * (np.abs(X) > 0.5)


@pytest.fixture(params=ESTIMATORS, ids=str)
def estimator(request):
    return clone(request.param)


def with_indices(X, change):
    matrix = sparse.csr_array(X)
    matrix.data, matrix.indices, matrix.indptr = change(matrix.data, matrix.indices, matrix.indptr)
    return matrix


def reversed_rows(data, indices, indptr):
    order = np.lexsort([-indices, np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))])
    return data[order], indices[order], indptr


def unaligned(X):
    return np.frombuffer(b"-" + X.tobytes(), offset=1).reshape(X.shape)


STORAGE = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 3, axis=1)[::-1, ::3],
    "unaligned and read-only": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "list": np.ndarray.tolist,
    "CSR matrix": sparse.csr_matrix,
    "CSC": sparse.csc_array,
    "COO": sparse.coo_array,
    "integer CSR": lambda X: sparse.csr_array(X.astype(int)),
    "long indices": lambda X: with_indices(X, lambda d, i, p: (d, i.astype(int), p.astype(int))),
    "mixed indices": lambda X: with_indices(X, lambda d, i, p: (d, i, p.astype(int))),
    "unsorted": lambda X: with_indices(X, reversed_rows),
    "duplicates": lambda X: with_indices(X, lambda d, i, p: (d.repeat(2) / 2, i.repeat(2), 2 * p)),
}


@pytest.mark.parametrize("storage", STORAGE)
def test_storage_does_not_matter(estimator, storage):
    stored = STORAGE[storage](X)
    if sparse.issparse(stored) and stored.format == "csr":
        for array in (stored.data, stored.indices, stored.indptr):
            array.flags.writeable = False
    expected = clone(estimator).fit(X, Y).decision_function(X)
    assert_allclose(estimator.fit(stored, Y).decision_function(stored), expected, atol=1e-4)


def test_a_memory_map_is_read_in_place(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(fastlin.data.matrices.as_matrix(mapped).source, mapped)
    assert (LinearSVC().fit(mapped, Y).coef_ == LinearSVC().fit(X, Y).coef_).all()


def test_offsets_beyond_two_to_the_31(tmp_path):
    path, step = tmp_path / "holes", 2**31 // 150
    with path.open("wb") as file:
        file.truncate(4 * 200 * step)
    spread = np.memmap(path, np.float32, "r+", shape=(200, step))[:, :4]
    spread[:] = X
    for estimator in (LogisticRegression(), SVC()):
        expected = clone(estimator).fit(X, Y).decision_function(X)
        assert_allclose(estimator.fit(spread, Y).decision_function(spread), expected, atol=1e-2)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("part", "place", "value"),
    [
        ("indices", 5, 10**6),
        ("indices", 5, -1),
        ("indptr", 2, 10**6),
        ("indptr", -1, 10**6),
        ("indptr", 0, -3),
        ("indptr", 2, -1),
    ],
)
def test_corrupt_sparse_matrices(estimator, kind, part, place, value):
    corrupt = kind(X)
    getattr(corrupt, part)[place] = value
    estimator.fit(X, Y)
    for call in (lambda: estimator.fit(corrupt, Y), lambda: estimator.predict(corrupt)):
        with pytest.raises(ValueError, match="corrupt"):
            call()


def spoiled(value):
    return np.where(np.arange(800).reshape(200, 4) == 702, value, X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoiled(np.nan), Y), "NaN in column 2"),
        ((spoiled(-np.inf), Y), "infinity in column 2"),
        ((sparse.csr_array(spoiled(np.nan)), Y), "NaN in column 2"),
        ((spoiled(np.nan), Y, np.arange(200) < 170), "NaN in column 2"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X[:, :0], Y), "0 feature"),
        ((X[:, 0], Y), "2D"),
        ((X.astype(complex), Y), "Complex"),
        ((np.full(X.shape, "a"), Y), "must hold numbers"),
        ((np.ma.masked_less(X, 0), Y), "masked"),
        ((X, 0 * Y), "one class"),
        ((X, Y[1:]), "inconsistent"),
        ((X, Y + 0.5), "continuous"),
        ((X, np.where(Y, np.nan, 1)), "NaN"),
        ((X, np.where(Y, None, "a")), "label type"),
        ((X, Y, -np.ones(200)), "negative"),
        ((X, Y, np.zeros(200)), "non-zero"),
        ((X, Y, np.full(200, np.nan)), "NaN"),
        ((X, Y, np.ones(3)), "inconsistent"),
    ],
)
def test_bad_data_names_its_cause_and_keeps_the_earlier_fit(estimator, arguments, message):
    before = estimator.fit(X, Y).decision_function(X)
    with pytest.raises(ValueError, match=message):
        estimator.fit(*arguments)
    assert (estimator.decision_function(X) == before).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_found_in_any_row_of_large_data(estimator, value):
    large, y = base(30000)
    large[20002, 3] = value
    with pytest.raises(ValueError, match="column 3"):
        estimator.fit(large, y)
    with pytest.raises(ValueError, match="column 3"):
        estimator.fit(X, Y).predict(large)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC, SVC])
@pytest.mark.parametrize(
    "bad",
    [
        {"C": 0},
        {"C": -1},
        {"C": np.nan},
        {"C": "1"},
        {"tol": -1},
        {"max_iter": 1.5},
        {"n_jobs": 0},
        {"max_time": -1},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": {7: 1}},
    ],
    ids=str,
)
def test_bad_parameters_are_named(kind, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        kind(**bad).fit(X, Y)


def test_problems_beyond_memory_are_refused(estimator):
    with pytest.raises(MemoryError, match="GB of memory"):
        estimator.fit(np.zeros((10**6, 2)), np.arange(10**6))
    wide = sparse.csr_array((np.ones(600), np.arange(600), np.arange(601)), (600, 2**33))
    with pytest.raises(MemoryError, match="GB of memory"):
        estimator.fit(wide, np.arange(600) % 300)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([*ESTIMATORS, LinearSVC("l1"), SVC(kernel="poly", probability=True)]),
    arrays.arrays(
        st.sampled_from([np.float32, np.float64, np.int64, np.uint8, bool]),
        arrays.array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=35),
    ),
    st.sampled_from([1, -1, 2]),
    st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
    st.integers(2, 4),
)
def test_any_array_gives_a_finite_model_or_a_value_error(estimator, values, step, store, classes):
    rows = store(values[::step, ::step])
    estimator = clone(estimator).set_params(max_iter=20)
    try:
        scores = estimator.fit(rows, np.arange(rows.shape[0]) % classes).decision_function(rows)
    except ValueError as error:
        refusal = str(error)
    else:
        assert np.isfinite(scores).all()
        return
    causes = ("NaN", "infinity", "too large", "0 sample", "0 feature", "class", "overflow", "split")
    assert any(cause in refusal for cause in causes), refusal


@pytest.mark.parametrize("kind", [float, np.float32, object, str])
def test_measurements_are_not_taken_for_classes(kind):
    X, y = np.zeros((2000, 1)), np.linspace(0, 1, 2000).astype(kind)
    with pytest.raises(ValueError, match="looks continuous"):
        fastlin.LogisticRegression().fit(X, y)


def test_labels_that_hardly_repeat_get_a_warning():
    with pytest.warns(UserWarning, match="30 classes in 40 rows"):
        fastlin.LogisticRegression().fit(X[:40], np.arange(40) % 30)
