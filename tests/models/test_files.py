import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

import fastlin

# Files written in format 1. Never regenerate them: every later version must still open them.
FIXTURES = Path(__file__).parent / "fixtures"
KINDS = ["logistic", "softmax", "linear_svm", "svm", "sparse_svm", "precomputed", "table"]
X, y = load_iris(return_X_y=True)

FITS = {
    "logistic": lambda: (fastlin.LogisticRegression(), X, y == 1),
    "float32": lambda: (fastlin.LogisticRegression(), X.astype(np.float32), y),
    "softmax of two": lambda: (fastlin.SoftmaxRegression(), X, np.where(y, "no", "sí")),
    "cv": lambda: (fastlin.LogisticRegressionCV(Cs=2), X, y),
    "linear svm": lambda: (fastlin.LinearSVC(), sparse.csr_array(X), y * 10.0),
    "rbf": lambda: (fastlin.SVC(), X, y),
    "float32 rbf": lambda: (fastlin.SVC(), X.astype(np.float32), y),
    "calibrated": lambda: (fastlin.SVC(probability=True), X, y),
    "voting poly": lambda: (fastlin.SVC(kernel="poly", coef0=1, break_ties=False), X, y),
    "sparse": lambda: (fastlin.SVC(kernel="linear"), sparse.csr_matrix(X), y > 0),
    "precomputed": lambda: (fastlin.SVC(kernel="precomputed"), X @ X.T, y),
    "a class left out": lambda: (fastlin.SVC(class_weight={1: 0}), X, y),
    "frame": lambda: (
        fastlin.LogisticRegression(),
        pd.DataFrame(X, columns=["a", "b", "é", ""]),
        pd.Series(y).map({0: "x", 1: "yy", 2: "z"}).astype(object),
    ),
}


def arrays_of(kind):
    with np.load(FIXTURES / f"{kind}.npz") as file:
        return dict(file)


def load_arrays(folder, arrays):
    np.savez(folder / "changed.npz", **arrays)
    return fastlin.load(folder / "changed.npz")


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_predicts_the_same_bits(tmp_path, name):
    estimator, rows, labels = FITS[name]()
    estimator.fit(rows, labels).save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    model = fastlin.load(tmp_path / "model")
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(estimator, method):
            expected = getattr(estimator, method)(rows)
            assert_array_equal(getattr(model, method)(rows), expected, strict=True)
    assert_array_equal(model.feature_names, getattr(estimator, "feature_names_in_", None))


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_the_first_format_still_open(kind):
    model = fastlin.load(FIXTURES / f"{kind}.npz")
    with np.load(FIXTURES / "expected.npz") as expected:
        rows = expected[f"{kind}_rows"]
        assert_allclose(model.decision_function(rows), expected[f"{kind}_scores"], atol=1e-9)
        assert_array_equal(model.predict(rows), expected[f"{kind}_labels"])


@pytest.mark.parametrize("kind", KINDS)
def test_saving_a_loaded_model_loses_nothing(tmp_path, kind):
    fastlin.load(FIXTURES / f"{kind}.npz").save(tmp_path / "again")
    with np.load(tmp_path / "again") as again:
        for name, array in arrays_of(kind).items():
            assert_array_equal(again[name], array)


def test_loading_and_predicting_import_no_scikit_learn():
    script = (
        "import sys, fastlin\n"
        "for path in sys.argv[1:]: fastlin.load(path).predict([[1.0, 2.0, 3.0, 4.0]])\n"
        "assert 'sklearn' not in sys.modules"
    )
    paths = FIXTURES / "softmax.npz", FIXTURES / "svm.npz"
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_a_callable_kernel_is_refused(tmp_path):
    estimator = fastlin.SVC(kernel=lambda A, B: A @ B.T).fit(X, y)
    with pytest.raises(ValueError, match="callable kernel"):
        estimator.save(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model"):
        fastlin.load(FIXTURES / "softmax.npz").save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_links_and_permissions(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    fastlin.load(FIXTURES / "softmax.npz").save(tmp_path / "link")
    assert fastlin.load(tmp_path / "real").link == "softmax"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_truncated_file_is_called_so(tmp_path):
    whole = (FIXTURES / "svm.npz").read_bytes()
    for size in [*range(0, len(whole), 97), 2, len(whole) - 1]:
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            fastlin.load(tmp_path / "cut")


def test_a_changed_byte_is_an_error_or_changes_nothing(tmp_path):
    whole = (FIXTURES / "table.npz").read_bytes()
    rows = np.ones((1, arrays_of("table")["coef"].shape[1]))
    expected = fastlin.load(FIXTURES / "table.npz").decision_function(rows)
    for place in range(0, len(whole), 11):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            model = fastlin.load(tmp_path / "damaged")
        except ValueError:
            continue
        assert_array_equal(model.decision_function(rows), expected)


def test_a_foreign_file_is_called_so(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"coef": 1}))
    np.save(tmp_path / "array.npy", X)
    np.savez(tmp_path / "arrays.npz", X=X)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not a fastlin model"):
            fastlin.load(path)


def test_a_newer_file_is_called_so(tmp_path):
    with pytest.raises(ValueError, match="newer fastlin"):
        load_arrays(tmp_path, {"fastlin_format": 3})


def test_a_pickle_inside_is_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="classes is a pickle"):
        load_arrays(tmp_path, arrays_of("softmax") | {"classes": np.array([MakesAFolder()])})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("softmax", "coef", lambda coef: coef[1:]),
        ("softmax", "coef", lambda coef: coef * np.nan),
        ("softmax", "coef", lambda coef: coef.astype(str)),
        ("softmax", "classes", lambda classes: classes[[0, 0, 1]]),
        ("softmax", "link", lambda _: "logistic"),
        ("softmax", "kind", lambda _: "forest"),
        ("svm", "n_support", lambda counts: counts + 1),
        ("svm", "n_features", lambda count: count + 1),
        ("svm", "gamma", np.negative),
        ("svm", "calibration", np.transpose),
        ("sparse_svm", "support_vectors_indices", lambda indices: indices + 1),
        ("sparse_svm", "support_vectors_indptr", np.flip),
        ("precomputed", "support", lambda support: support + 1000),
        ("table", "category_counts", lambda counts: counts + 1),
        ("table", "numeric_names", np.char.upper),
    ],
)
def test_an_inconsistent_file_is_called_so(tmp_path, kind, name, change):
    arrays = arrays_of(kind)
    with pytest.raises(ValueError, match="inconsistent"):
        load_arrays(tmp_path, arrays | {name: change(arrays[name])})


@pytest.mark.parametrize("kind", KINDS)
def test_every_array_is_checked(tmp_path, kind):
    arrays = arrays_of(kind)
    for name, array in arrays.items():
        with pytest.raises(ValueError, match=f"inconsistent.*{name}"):
            load_arrays(tmp_path, arrays | {name: array[None]})


def test_a_model_prints_as_a_short_description():
    printed = str(fastlin.load(FIXTURES / "softmax.npz"))
    assert printed == "<LinearModel: softmax regression; 3 classes, 4 features>"
    model = fastlin.SVC(gamma=0.5).fit(X, y).model_
    assert repr(model) == (
        f"<KernelModel: SVM with the rbf kernel, gamma = 0.5, {len(model.support)} support "
        "vectors; 3 classes, 4 features>"
    )
