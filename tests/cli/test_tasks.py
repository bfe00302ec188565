"""Regression, the ν models, novelty detection and multilabel files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, make_multilabel_classification
from sklearn.metrics import f1_score, r2_score, root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_score

import fastlin
from fastlin.training.folds import stratified_folds


@pytest.fixture
def lengths(iris):
    X, y = iris[0][:, :3], iris[0][:, 3]
    dump_svmlight_file(X, y, "lengths.svm", zero_based=False)
    return fastlin.read_svmlight("lengths.svm")


@pytest.fixture
def tags():
    X, Y = make_multilabel_classification(80, 6, n_classes=4, random_state=0)
    Y = np.insert(Y, [0, 2], 0, axis=1)  # the labels are 1, 2, 4 and 5
    dump_svmlight_file(X, Y, "tags.svm", zero_based=False, multilabel=True)
    return X, Y[:, [1, 2, 4, 5]]


@pytest.mark.parametrize(
    ("options", "name", "parameters"),
    [
        ("--model svr", "SVR", {}),
        ("--epsilon 0.3 -C 2 --gamma 0.5", "SVR", {"epsilon": 0.3, "C": 2, "gamma": 0.5}),
        ("--model nu-svr --nu 0.2", "NuSVR", {"nu": 0.2}),
        ("--model linear-svr", "LinearSVR", {}),
        (
            "--epsilon 0.1 --loss squared_epsilon_insensitive",
            "LinearSVR",
            {"epsilon": 0.1, "loss": "squared_epsilon_insensitive"},
        ),
    ],
)
def test_regression(run, lengths, options, name, parameters):
    X, y = lengths
    report = run(f"train lengths.svm --test lengths.svm -o m {options}").err
    expected = getattr(fastlin, name)(**parameters).fit(X, y).predict(X)
    result = run("predict m lengths.svm")
    printed = np.array(result.out.split(), float)
    assert_allclose(printed, expected, atol=1e-6)
    line = f"RMSE {root_mean_squared_error(y, printed):.6g}, R² {r2_score(y, printed):.4f}"
    assert (report.count(line), result.err.count(line)) == (2, 1)
    assert "numbers" in run("info m").out


def test_regression_on_a_table(run, refusal, fruit):
    assert "2 rows skipped" in run("train fruit.csv --label sugar --model svr -o m").err
    run("predict m fruit.csv --keep origin -o out.csv")
    assert_allclose(pd.read_csv("out.csv").sugar, fastlin.load("m").predict(fruit), rtol=1e-12)
    for option in "--proba", "--scores", "--threshold 1":
        refusal(f"predict m fruit.csv {option}")
    assert "column 'kind'" in refusal("train fruit.csv --label kind --model svr")


def test_nu_classification(run, iris):
    X = iris[0]
    run("train iris.svm --nu 0.2 -o m")
    expected = fastlin.NuSVC(nu=0.2).fit(*fastlin.read_svmlight("iris.svm"))
    assert_allclose(
        fastlin.load("m").decision_function(X), expected.decision_function(X), atol=1e-6
    )


def test_novelty_detection_needs_no_labels(run, iris):
    X = iris[0]
    pd.DataFrame(X).to_csv("t.csv", index=False, header=False)
    report = run("train t.csv --no-header --model one-class --nu 0.1 --scale none -o m").err
    expected = fastlin.OneClassSVM(nu=0.1).fit(X)
    assert f"({np.sum(expected.predict(X) < 0)} of 150)" in report
    assert run("predict m t.csv").out.split() == list(map(str, expected.predict(X)))
    scores = pd.read_csv(io.StringIO(run("predict m t.csv --scores").out)).score
    assert_allclose(scores, expected.decision_function(X), atol=1e-4)
    assert "outlier" in run("info m").out


def test_novelty_detection_is_scored_against_labels_of_one_and_minus_one(run, iris):
    X, y = iris
    dump_svmlight_file(X[:50], y[:50], "usual.svm", zero_based=False)
    dump_svmlight_file(X, np.where(y, -1, 1), "mixed.svm", zero_based=False)
    report = run("train usual.svm --model one-class --nu 0.1 --test mixed.svm -o m").err
    assert (report.count("outliers on"), report.count("AUC 1.0000")) == (1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model nu-svm -C 2", "-C does not apply"),
        ("--model nu-svr --epsilon 1", "--epsilon does not apply"),
        ("--model svr --class-weight balanced", "--class-weight does not apply"),
        ("--model linear-svr --loss hinge", "--loss hinge does not apply"),
        ("--model svr --epsilon -1", "epsilon must be"),
        ("--model one-class --nu 2", "nu must be"),
        ("--model one-class --cv 3", "--cv needs labels"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(refusal, iris, options, message):
    assert message in refusal(f"train iris.svm {options}")


@pytest.mark.parametrize(
    ("model", "name"), [("logistic", "LogisticRegression"), ("linear-svm", "LinearSVC")]
)
def test_a_multilabel_file(run, tags, model, name):
    X, Y = tags
    report = run(f"train tags.svm --model {model} -o m").err
    expected = getattr(fastlin, name)().fit(X, Y).predict(X)
    lines = [",".join(np.compress(row, ["1", "2", "4", "5"])) for row in expected]
    result = run("predict m tags.svm")
    assert result.out.splitlines() == lines
    for text in report, result.err:
        assert f"micro F1 {f1_score(Y, expected, average='micro'):.4f}" in text
        assert f"({(expected == Y).all(axis=1).sum()} of 80)" in text
    run("predict m tags.svm -o out.csv")
    assert list(pd.read_csv("out.csv", header=None, dtype=str, keep_default_na=False)[0]) == lines
    assert "Labels    4: 1, 2, 4, 5" in run("info m").out


def test_probabilities_and_thresholds_of_labels(run, tags):
    run("train tags.svm -o m")
    table = pd.read_csv(io.StringIO(run("predict m tags.svm --proba").out))
    assert_allclose(table, fastlin.load("m").predict_proba(tags[0]), rtol=1e-5)
    lines = run("predict m tags.svm --threshold 0.1").out.splitlines()
    assert_array_equal([[name in line for name in table] for line in lines], table > 0.1)


def test_a_search_on_a_multilabel_file(run, refusal, tags):
    X, Y = tags
    report = run("train tags.svm --cv 2 -C 0.001,1 -o m").err
    folds = PredefinedSplit(stratified_folds(np.zeros(80), 2, 0))
    for C, score in (line.split() for line in report.splitlines()[1:3]):
        estimator = fastlin.LogisticRegression(C=float(C))
        expected = cross_val_score(estimator, X, Y, cv=folds, scoring="f1_micro").mean()
        assert float(score) == pytest.approx(expected, abs=1e-6)
    assert "f1_micro" in refusal("train tags.svm --cv 2 --scoring auc")


def test_multilabel_must_be_declared_if_no_row_has_a_list(run, refusal, tags):
    Path("few").write_text("1 1:1\n2 2:1\n 3:1\n")
    assert "line 3: the label is missing" in refusal("train few")
    assert "Labels    2" in run("train few --multilabel -o m").err
    assert "several labels" in refusal("train tags.svm --model svm")
    assert "a list" in refusal("train tags.svm --model svr")
