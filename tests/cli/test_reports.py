"""The measures, weights, offsets and coefficients in `train`, and the outputs of `predict`."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

import fastlin


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"{i:04}" for i in range(300)],
            "debt": rng.gamma(2, 10, 300).round(2),
            "age": rng.integers(20, 70, 300),
            "w": rng.integers(0, 4, 300),
            "base": rng.normal(size=300).round(3),
        }
    )
    table["bad"] = np.where(table.debt / 10 - 3 + table.base > rng.logistic(size=300), "yes", "no")
    table.to_csv("loans.csv", index=False)
    return table


TRAIN = "train loans.csv --label bad --drop id -o m"


def number_after(word, report):
    return float(re.search(rf"{word} ([-\d.]+)", report)[1])


def read(result, **options):
    return pd.read_csv(io.StringIO(result.out), **options)


def test_the_measures_are_scikit_learns(run, loans):
    reports = run(TRAIN).err, run("predict m loans.csv").err
    p = fastlin.load("m").predict_proba(loans)[:, 1]
    for report in reports:
        assert number_after("AUC", report) == pytest.approx(roc_auc_score(loans.bad, p), abs=1e-4)
        assert number_after("log loss", report) == pytest.approx(log_loss(loans.bad, p), abs=1e-4)
        assert f"baseline {100 * np.mean(loans.bad == 'no'):.6g}% (always no)" in report


@pytest.mark.parametrize("options", ["-C 0.01", "--probability -C 0.1"])
def test_the_measures_of_several_classes(run, iris, options):
    X, y = iris
    report = run(f"train iris.svm -o m {options}").err
    p = fastlin.load("m").predict_proba(X)
    assert number_after("AUC", report) == pytest.approx(
        roc_auc_score(y, p, multi_class="ovr"), abs=1e-4
    )
    assert number_after("log loss", report) == pytest.approx(log_loss(y, p), abs=1e-4)
    assert "log loss" not in run("train iris.svm -o m --model svm").err


def test_weights_and_offsets_are_no_features(run, loans):
    report = run(f"{TRAIN} --weights w --offset base --scale none").err
    X, model = loans[["debt", "age"]], fastlin.load("m")
    expected = fastlin.LogisticRegression().fit(X, loans.bad, loans.w, offset=loans.base)
    p = expected.predict_proba(X, offset=loans.base)
    assert_allclose(read(run("predict m loans.csv --proba")), p, atol=1e-4)
    assert_allclose(model.predict_proba(loans), p, atol=1e-4)
    weighted = log_loss(loans.bad, p, sample_weight=loans.w)
    assert number_after("log loss", report) == pytest.approx(weighted, abs=1e-4)
    loans.drop(columns="base").to_csv("new.csv", index=False)
    assert "no column 'base'" in run("predict m new.csv", status=1).err


def test_an_offset_model_from_python_asks_for_its_column(run, refusal, loans):
    X = loans[["debt"]]
    estimator = fastlin.LogisticRegression().fit(X, loans.bad, offset=loans.base)
    estimator.save("m")
    assert "give --offset" in refusal("predict m loans.csv")
    result = run("predict m loans.csv --offset base --label bad")
    assert result.out.split() == list(estimator.predict(X, offset=loans.base))
    assert "Accuracy" in result.err


def test_the_summary_is_statsmodels_table(run, loans):
    out = run(f"{TRAIN} --drop w --offset base --summary -C inf --scale none -q").out
    table = pd.read_csv(io.StringIO(out), sep=r"\s+")
    X = sm.add_constant(loans[["debt", "age"]])
    expected = sm.Logit(loans.bad == "yes", X, offset=loans.base).fit(disp=0)
    assert list(table.index) == ["intercept", "debt", "age"]
    columns = [expected.params, expected.bse, expected.pvalues]
    assert_allclose(table[["coef", "std_error", "p_value"]].T, columns, rtol=1e-4)


def test_the_summary_of_several_classes_names_them(run, fruit):
    out = run("train fruit.csv --label kind --summary -o m").out
    assert all(name in out for name in ["pêche", "pear", "origin=Spain, north"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--weights base", "row 2, column 'base': the weight .* is not a number from 0 up"),
        ("--offset gaps", "row 3, column 'gaps': the offset is missing"),
        ("--weights bad", "a column each"),
        ("--weights w,age", "one column"),
        ("--offset base --model svm", "--offset does not apply"),
        ("--offset base --label age --categorical age", "--offset needs two classes"),
        ("--summary --l1-ratio 1", "L1"),
        ("--summary --model linear-svm", "--summary does not apply"),
    ],
)
def test_unusable_columns_and_options_are_refused(refusal, loans, options, message):
    loans.assign(base=-1, gaps=[1, None] * 150).to_csv("loans.csv", index=False)
    assert re.search(message, refusal(f"train loans.csv --label bad {options}"))


def test_rare_categories_get_no_feature(run):
    Path("t.csv").write_text("c,y\na,0\na,1\nb,1\nb,1\nz,0\n")
    assert (
        "1 text cell with a rare value" in run("train t.csv --label y --min-frequency 2 -o m").err
    )
    assert list(fastlin.load("m").feature_names) == ["c=a", "c=b"]


def test_kept_columns_are_copied_as_they_are_spelled(run, loans):
    run(TRAIN)
    model, table = fastlin.load("m"), read(run("predict m loans.csv --keep id,bad"), dtype=str)
    assert list(table) == ["id", "bad", "predicted_bad"]
    assert_array_equal(table, np.column_stack([loans.id, loans.bad, model.predict(loans)]))
    table = read(run("predict m loans.csv --keep debt --scores"))
    assert_array_equal(table.debt, loans.debt)
    assert_allclose(table.score, model.decision_function(loans), rtol=1e-5)


def test_parquet_keeps_the_types_of_kept_columns(run, loans):
    run(TRAIN)
    loans.to_parquet("loans.parquet")
    run("predict m loans.parquet --keep id,age,debt --proba -o out.parquet")
    table = pd.read_parquet("out.parquet")
    assert table[["id", "age", "debt"]].equals(loans[["id", "age", "debt"]])
    assert_allclose(table[["no", "yes"]], fastlin.load("m").predict_proba(loans))
    run("predict m loans.csv --keep id -o out.parquet")
    assert pd.read_parquet("out.parquet").id.equals(loans.id)


@pytest.mark.parametrize("output", ["", "-o out.csv"])
def test_kept_text_stays_text(run, output):
    Path("t.csv").write_text(
        'x,@note,y\n0,=1+1,a\n1,"two\nlines, ""%s""",b\n2,-2,b\n3,,b\n4,NA,b\n'
    )
    run("train t.csv --label y --drop 2 -o m")
    text = run(f"predict m t.csv --keep 2 {output}").out or Path("out.csv").read_text()
    table = pd.read_csv(io.StringIO(text), keep_default_na=False)
    assert list(table["'@note"]) == ["'=1+1", 'two\nlines, "%s"', "-2", "", "NA"]


def test_names_give_the_terminal_no_orders(run):
    Path("t.csv").write_text("x\x1b[2J,c,y\n0,\x1b[1m,a\x07\n1,k,b\n2,k,a\x07\n")
    results = (
        run("train t.csv --label y --summary -o m"),
        run("info m"),
        run("predict m t.csv -o o"),
    )
    assert all((result.out + result.err).replace("\n", "").isprintable() for result in results)


@pytest.mark.parametrize(
    ("options", "threshold", "method"),
    [("", 0.2, "predict_proba"), ("--model svm", -0.9, "decision_function")],
)
def test_a_threshold_moves_the_labels_and_the_accuracy(run, loans, options, threshold, method):
    run(f"{TRAIN} {options}")
    numbers = getattr(fastlin.load("m"), method)(loans).reshape(300, -1)[:, -1]
    expected = np.where(numbers > threshold, "yes", "no")
    result = run(f"predict m loans.csv --threshold {threshold}")
    assert result.out.split() == list(expected) != run("predict m loans.csv").out.split()
    assert f"({np.sum(expected == loans.bad)} of 300)" in result.err


def test_unusable_outputs_are_refused(run, refusal, loans, iris):
    run(TRAIN)
    assert "from 0 to 1" in refusal("predict m loans.csv --threshold 30")
    assert "no column 'key'" in refusal("predict m loans.csv --keep key")
    assert "fitted without" in refusal("predict m loans.csv --offset base")
    run("train iris.svm -o m")
    assert "two classes" in refusal("predict m iris.svm --threshold 0.3")
    assert "no columns to name" in refusal("predict m iris.svm --keep 1")


def test_info_lists_the_largest_coefficients_by_name(run, loans):
    run(TRAIN)
    model = fastlin.load("m")
    rows = [line.split() for line in run("info m").out.partition("Largest")[2].splitlines()[1:]]
    order = np.argsort(-abs(model.coef[0]))
    assert [row[1] for row in rows] == list(model.feature_names[order])
    assert_allclose([float(row[0]) for row in rows], model.coef[0, order], rtol=1e-3)
