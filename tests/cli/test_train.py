import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import fastlin
from fastlin.training.folds import stratified_folds


@pytest.mark.parametrize(
    ("options", "name", "parameters"),
    [
        ("", "LogisticRegression", {}),
        ("-C 0.1 --l1-ratio 1", "LogisticRegression", {"C": 0.1, "l1_ratio": 1}),
        ("--class-weight 1=5,2=0.5", "LogisticRegression", {"class_weight": {1: 5, 2: 0.5}}),
        ("--model softmax --no-intercept", "SoftmaxRegression", {"fit_intercept": False}),
        ("--model linear-svm --intercept-scaling 2", "LinearSVC", {"intercept_scaling": 2}),
        ("--loss hinge --tol 1e-7", "LinearSVC", {"loss": "hinge", "tol": 1e-7}),
        ("--model svm --probability", "SVC", {"probability": True}),
        ("--gamma auto -C 3", "SVC", {"gamma": "auto", "C": 3}),
        ("--kernel poly --degree 2 --coef0 1", "SVC", {"kernel": "poly", "degree": 2, "coef0": 1}),
    ],
)
def test_options_mean_what_the_estimators_parameters_do(run, iris, options, name, parameters):
    assert run(f"train iris.svm -o m {options}").out == ""
    X, y = fastlin.read_svmlight("iris.svm")
    expected = getattr(fastlin, name)(**parameters).fit(X, y).decision_function(X)
    assert_allclose(fastlin.load("m").decision_function(X), expected, atol=1e-6)


def test_scaling_is_stored_in_the_model(run, iris):
    X, y = iris
    run("train iris.svm -o m --scale range")
    scaled = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1
    expected = fastlin.LogisticRegression().fit(scaled, y).predict_proba(scaled)
    assert_allclose(fastlin.load("m").predict_proba(X), expected, atol=1e-3)


def test_cross_validation_prints_held_out_accuracy_and_refits_the_best(run, iris):
    X, y = iris
    report = run("train iris.svm -o m --cv 4 --seed 3 -C 0.01,2 --gamma 50,0.2").err
    folds = PredefinedSplit(stratified_folds(y, 4, 3))
    rows = [line.split() for line in report.splitlines()[1:5]]
    for C, gamma, accuracy in rows:
        predicted = cross_val_predict(fastlin.SVC(C=float(C), gamma=float(gamma)), X, y, cv=folds)
        assert accuracy == f"{np.mean(predicted == y):.3%}"
    assert len({(C, gamma) for C, gamma, _ in rows}) == 4
    assert "C = 2" in report
    assert fastlin.load("m").kernel.gamma == 0.2


def test_the_libsvm_guides_procedure_is_one_command(run, shared):
    data = shared / "data/text/svmguide1"
    options = "--model svm --scale range --cv 5 -C 0.5,2 --gamma 0.5,2"
    report = run(f"train '{data}' {options} --test '{data}.t' -o m").err
    assert "96.875% (3,875 of 4,000)" in report
    assert "objective 595.59" in report


def test_a_fit_that_is_cut_short_warns_even_when_quiet(run, iris):
    assert run("train iris.svm -o m -q").err == ""
    assert "did not converge" in run("train iris.svm -o m -q --max-iter 1").err


def test_progress_shows_only_on_a_terminal(run, iris, monkeypatch):
    assert "\r" not in run("train iris.svm -o m").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\r" in run("train iris.svm -o m").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-C 1,2", "give --cv"),
        ("-C 0", "C must be"),
        ("--cv 1", "--cv must be"),
        ("--model logistic --gamma 1", "--gamma does not apply to --model logistic"),
        ("--class-weight 7=2", "the labels are 0, 1, 2"),
        ("--class-weight 1=much", "'1=much' is not LABEL=WEIGHT"),
        ("--test absent.svm", "absent.svm: No such file"),
        ("--model svm --kernel linear -C inf", "separable"),
    ],
)
def test_wrong_options_are_refused(refusal, iris, options, message):
    assert message in refusal(f"train iris.svm {options}")


@pytest.mark.parametrize(
    "options", ["-C much", "--model tree", "--skip -1", "--encoding hex", "--delimiter ab"]
)
def test_wrong_usage_is_refused(refusal, options):
    assert "--help" in refusal(f"train data {options}", status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data has no rows"),
        ("1 1:1\n0 1:x\n", "data, line 2: "),
        ("a,b\n1,2\n", "give --label"),
        ("1:1\n1:2\n", "data has no labels"),
        ("1 1:1\n+1 1:2\n", "only one class"),
        ("1\n0\n", "no features"),
        ("".join(f"{i / 7} 1:1\n" for i in range(50)), "50 different labels"),
    ],
)
def test_unusable_data_is_refused(refusal, content, message):
    Path("data").write_text(content)
    assert message in refusal("train data")


def test_an_unusable_output_is_refused(run, iris):
    assert "also an input" in run("train iris.svm -o ./iris.svm", status=1).err
    assert "no folder" in run("train iris.svm -o absent/m", status=1).err
    assert "is a folder" in run("train iris.svm -o .", status=1).err


def test_the_commands_import_nothing_heavy(iris):
    script = (
        "import sys; from fastlin.cli import main\n"
        "assert main('train iris.svm -o m'.split()) == main('predict m iris.svm'.split()) == 0\n"
        "assert not {'sklearn', 'pyarrow', 'matplotlib', 'pandas'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_predicting_imports_no_solver(run, iris):
    run("train iris.svm -o m")
    script = (
        "import sys; from fastlin.cli import main\n"
        "assert main('predict m iris.svm'.split()) == 0 and 'fastlin.solvers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_negative_label_may_start_the_class_weights(run):
    Path("data").write_text("+1 1:1\n-1 1:-1\n+1 1:-2\n")
    run("train data --class-weight -1=2,+1=1 -o m")
    X, y = fastlin.read_svmlight("data")
    expected = fastlin.LogisticRegression(class_weight={-1: 2, 1: 1}).fit(X, y)
    assert_allclose(fastlin.load("m").intercept, expected.intercept_, atol=1e-6)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("{} 1:1", ""),
        ("1,{}", "--no-header --label 2"),
        ("1;{}", "--no-header --label 2 --decimal ,"),
    ],
)
def test_a_continuous_label_is_called_so(refusal, line, options):
    text = "".join(line.format(i % 2000 / 8) + "\n" for i in range(10_000))
    Path("data").write_text(text.replace(".", ",") if "decimal" in options else text)
    assert "looks continuous" in refusal(f"train data {options}")


def test_fractional_labels_are_classes_if_few_or_if_declared(run):
    Path("t.csv").write_text("".join(f"{i},{i % 10 / 2},{i % 150}.1\n" for i in range(600)))
    assert "Classes   10:" in run("train t.csv --no-header --label 2 -o m").err
    assert "Classes   150:" in run("train t.csv --no-header --label 3 --categorical 3 -o m").err
