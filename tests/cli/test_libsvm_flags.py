"""The table of LIBSVM's and LIBLINEAR's flags in docs/command-line.md, against their own tools."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file

import fastlin

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4)).round(3)
VALUES = (X @ [1, -2, 0.1, 0] + 1 + rng.normal(size=120)).round(3)
LABELS = np.where(VALUES > 0, 1, -1)
FIRST = np.argsort(-LABELS, kind="stable")  # their scores are positive for the first row's class


def train_theirs(tool, flags, y):
    """The text of their model, from the line after its heading."""
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    dump_svmlight_file(X[FIRST], y[FIRST], "data", zero_based=False)
    subprocess.run([tool, "-q", "-e", "1e-9", *flags.split(), "data", "theirs"], check=True)
    with open("theirs") as file:
        return [line.split() for line in file]


@pytest.mark.parametrize(
    ("flags", "options", "y"),
    [
        ("-s 0 -c 2 -w1 3", "--model svm --gamma auto -C 2 --class-weight 1=3", LABELS),
        ("-s 1 -n 0.4 -g 0.5", "--model nu-svm --nu 0.4 --gamma 0.5", LABELS),
        ("-s 2 -n 0.2", "--model one-class --nu 0.2 --gamma auto", LABELS),
        ("-s 3 -p 0.3 -t 0", "--model svr --epsilon 0.3 --kernel linear", VALUES),
        (
            "-s 4 -t 1 -d 2 -r 1",
            "--model nu-svr --kernel poly --degree 2 --coef0 1 --gamma auto",
            VALUES,
        ),
    ],
)
def test_svm_train(run, flags, options, y):
    lines = train_theirs("svm-train", flags, y)
    run(f"train data {options} --tol 1e-9 -o m")
    model = fastlin.load("m")
    [rho] = [float(line[1]) for line in lines if line[0] == "rho"]
    dual_coef = [float(line[0]) for line in lines[lines.index(["SV"]) + 1 :]]
    assert_allclose(model.intercept, -rho, atol=1e-3)
    assert_allclose(np.sort(model.dual_coef[0]), np.sort(dual_coef), atol=2e-3)


@pytest.mark.parametrize(
    ("bias", "intercept"), [("", "--no-intercept"), ("-B 2", "--intercept-scaling 2")]
)
@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (0, "--model logistic"),
        (7, "--model logistic"),
        (6, "--model logistic --l1-ratio 1"),
        (1, "--model linear-svm"),
        (2, "--model linear-svm"),
        (3, "--model linear-svm --loss hinge"),
        (5, "--model linear-svm --l1-ratio 1"),
        (11, "--model linear-svr --loss squared_epsilon_insensitive --epsilon 0.1"),
        (12, "--model linear-svr --loss squared_epsilon_insensitive --epsilon 0.1"),
        (13, "--model linear-svr --epsilon 0.1"),
    ],
)
def test_liblinear_train(run, solver, options, bias, intercept):
    lines = train_theirs(
        "liblinear-train", f"-s {solver} -c 0.1 {bias}", VALUES if solver > 10 else LABELS
    )
    run(f"train data {options} {intercept} -C 0.1 --tol 1e-10 -o m")
    model, weights = fastlin.load("m"), np.array(lines[lines.index(["w"]) + 1 :], float).ravel()
    assert_allclose(model.coef.ravel(), weights[:4], atol=1e-3)
    assert_allclose(model.intercept, 2 * weights[4:].sum(), atol=2e-3)
