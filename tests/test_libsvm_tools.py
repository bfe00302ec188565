"""The tables in docs/svm.md give the models of `svm-train` and `liblinear-train`."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor
from sklearn.datasets import dump_svmlight_file
from sklearn.multiclass import OneVsRestClassifier

from fastlin import linear_model, svm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
VALUES = X @ [1, -1, 0.5, 0] + np.sin(2 * X[:, 3]) + RNG.normal(size=300) / 2 + 0.5
LOGISTIC = linear_model.LogisticRegression(solver="liblinear")


def train(program, flags, estimator, folder):
    """Runs the program in the folder, and fits the estimator to the same data."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    y = VALUES if is_regressor(estimator) else np.digitize(VALUES, [0, 1.5])
    order = np.argsort(y, kind="stable")  # the programs number the classes as they meet them
    dump_svmlight_file(X[order], y[order], str(folder / "data"), zero_based=False)
    subprocess.run([program, "-q", *flags.split(), "data", "model"], cwd=folder, check=True)
    return estimator.fit(X, y), X[order]


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("-s 0", svm.SVC(gamma="auto", break_ties=False)),
        (
            "-s 0 -t 0 -c 2 -w1 3",
            svm.SVC(kernel="linear", C=2, class_weight={1: 3}, break_ties=False),
        ),
        ("-s 1 -n 0.4 -g 0.5", svm.NuSVC(nu=0.4, gamma=0.5, break_ties=False)),
        ("-s 2 -n 0.2", svm.OneClassSVM(nu=0.2, gamma="auto")),
        (
            "-s 3 -t 1 -d 2 -r 1 -p 0.3",
            svm.SVR(kernel="poly", degree=2, coef0=1, epsilon=0.3, gamma="auto"),
        ),
        ("-s 3 -t 3 -g 0.01", svm.SVR(kernel="sigmoid", gamma=0.01)),
        ("-s 4 -n 0.3 -c 5 -m 1", svm.NuSVR(nu=0.3, C=5, gamma="auto", cache_size=1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_svm_train(flags, estimator, tmp_path):
    estimator = clone(estimator).set_params(tol=1e-7)
    fitted, rows = train("svm-train", f"-e 1e-7 {flags}", estimator, tmp_path)
    dump_svmlight_file(rows + 0.1, np.zeros(len(rows)), str(tmp_path / "new"), zero_based=False)
    subprocess.run(["svm-predict", "-q", "new", "model", "out"], cwd=tmp_path, check=True)
    assert_allclose(fitted.predict(rows + 0.1), np.loadtxt(tmp_path / "out"), atol=1e-3)


@pytest.mark.parametrize("bias", [None, 2])
@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("-s 0", LOGISTIC),
        ("-s 7", LOGISTIC),
        ("-s 6", clone(LOGISTIC).set_params(l1_ratio=1)),
        ("-s 1", svm.LinearSVC()),
        ("-s 2 -w1 3", svm.LinearSVC(class_weight={1: 3})),
        ("-s 3", svm.LinearSVC(loss="hinge")),
        ("-s 5", svm.LinearSVC(penalty="l1")),
        ("-s 11", svm.LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1)),
        ("-s 12 -p 0", svm.LinearSVR(loss="squared_epsilon_insensitive")),
        ("-s 13", svm.LinearSVR(epsilon=0.1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_liblinear_train(flags, estimator, bias, tmp_path):
    options = {"intercept_scaling": bias} if bias else {"fit_intercept": False}
    estimator = clone(estimator).set_params(C=0.05, tol=1e-9, **options)
    flags = f"-c 0.05 -e 1e-7 -B {bias or -1} {flags}"
    is_wrapped = isinstance(estimator, linear_model.LogisticRegression)
    estimator = OneVsRestClassifier(estimator) if is_wrapped else estimator
    fitted, _ = train("liblinear-train", flags, estimator, tmp_path)
    lines = (tmp_path / "model").read_text().split("\nw\n")[1].splitlines()
    weights = np.loadtxt(lines, ndmin=2)
    parts = fitted.estimators_ if is_wrapped else [fitted]
    assert_allclose(np.vstack([part.coef_ for part in parts]), weights[:4].T, atol=2e-3)
    intercepts = np.hstack([part.intercept_ for part in parts])
    assert_allclose(intercepts, bias * weights[4] if bias else 0, atol=2e-3)
