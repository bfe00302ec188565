import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastlin


def test_labels_go_to_standard_output_and_accuracy_to_standard_error(run, iris):
    X, y = iris
    run("train iris.svm -o m")
    result = run("predict m iris.svm")
    expected = fastlin.load("m").predict(X)
    assert result.out == "".join(f"{label}\n" for label in expected)
    assert f"({np.sum(expected == y)} of 150)" in result.err
    assert run("predict m iris.svm -o labels").out == ""
    assert Path("labels").read_text() == result.out


def test_probabilities_are_headed_by_the_class_names(run, iris):
    run("train iris.svm -o m")
    table = pd.read_csv(io.StringIO(run("predict m iris.svm --proba").out))
    assert list(table) == ["0", "1", "2"]
    assert_allclose(table, fastlin.load("m").predict_proba(iris[0]), rtol=1e-5)


@pytest.mark.parametrize("model", ["svm", "linear-svm"])
def test_a_model_without_probabilities_says_how_to_get_them(run, refusal, iris, model):
    run(f"train iris.svm -o m --model {model}")
    assert "--probability" in refusal("predict m iris.svm --proba")


def test_labels_are_spelled_as_in_training_and_matched_by_value(run):
    Path("train").write_text("+1 1:1\n-1.0 1:-1\n")
    Path("test").write_text("1 1:5\n-1 1:-5\n3 1:5\n")
    run("train train -o m")
    result = run("predict m test")
    assert result.out == "+1\n-1.0\n+1\n"
    assert "(2 of 3); 1 row with a label that training never saw" in result.err


@pytest.mark.parametrize(
    "labels", [("10", "9", "+2"), ("1", "0.5", "0"), ("01", "1", "1.0"), ("true", "Na", "2")]
)
def test_a_tables_labels_are_never_retyped(run, labels):
    Path("t.csv").write_text("x,y\n" + "".join(f"{i},{y}\n" for i, y in enumerate(labels)))
    run("train t.csv --label y -C 100 -o m")
    result = run("predict m t.csv")
    assert tuple(result.out.split()) == labels
    assert "100%" in result.err


@pytest.mark.parametrize(
    ("training", "test", "row"),
    [
        ("1 0:1 2:7\n0 1:1", "1 2:7", [0, 0, 7]),
        ("1 1:1 3:7\n0 2:1", "1 1:2", [2, 0, 0]),
        ("1 1:1 3:7\n0 2:1", "1 0:5 2:3 9:4", [0, 3, 0]),
        ("1 1:1 3:7\n0 2:1", "3:2", [0, 0, 2]),
    ],
)
def test_svmlight_columns_keep_their_meaning(run, training, test, row):
    Path("train").write_text(training)
    Path("test").write_text(test)
    run("train train -o m")
    printed = np.loadtxt(io.StringIO(run("predict m test --proba").out), delimiter=",", skiprows=1)
    assert_allclose(printed, fastlin.load("m").predict_proba([row])[0], rtol=1e-5)


def test_columns_are_matched_by_name(run, refusal, fruit):
    run("train fruit.csv --label kind -o m")
    expected = run("predict m fruit.csv --proba").out
    fruit[["sugar", "origin", "weight"]].assign(note="12 kg").to_csv("new.csv", index=False)
    result = run("predict m new.csv --proba")
    assert result.out == expected
    assert "Accuracy" not in result.err
    fruit.drop(columns="sugar").to_csv("new.csv", index=False)
    assert "no column 'sugar'" in refusal("predict m new.csv")


def test_a_new_category_is_counted_and_treated_as_none(run, fruit):
    run("train fruit.csv --label kind -o m")
    Path("new.csv").write_text("weight,origin,sugar\n120,Mars,1\n120,,1\n")
    result = run("predict m new.csv --proba")
    assert len(set(result.out.splitlines()[1:])) == 1
    assert "1 text cell not seen in training" in result.err


def test_without_a_header_the_label_may_be_absent(run, refusal, fruit):
    fruit.to_csv("bare.data", index=False, header=False)
    run("train bare.data --no-header --label 3 -o m")
    fruit.drop(columns="kind").to_csv("new.data", index=False, header=False)
    assert run("predict m new.data").out == run("predict m bare.data").out
    Path("new.data").write_text("1,Chile\n")
    assert "has 2 columns, but the model takes 3" in refusal("predict m new.data")


def test_a_model_saved_from_python(run, refusal, iris):
    X, y = iris
    frame = pd.DataFrame(X, columns=list("abcd"))
    estimator = fastlin.LogisticRegression().fit(frame, y)
    estimator.save("named")
    fastlin.LogisticRegression().fit(X, y).save("plain")
    frame[list("dcba")].to_csv("named.csv", index=False)
    frame.to_csv("plain.csv", index=False)
    for command in ("named named.csv", "plain plain.csv", "plain iris.svm"):
        assert run(f"predict {command}").out.split() == list(map(str, estimator.predict(frame)))
    Path("gap.csv").write_text("a,b,c,d\n1,,3,4\n")
    assert "row 2, column 'b': the number is missing" in refusal("predict named gap.csv")


def test_formulas_stay_text_in_a_csv_file_only(run):
    Path("t.csv").write_text('x,y\n0,=1+1\n1,-2\n2,"@a,b"\n')
    run("train t.csv --label y -C 100 -o m")
    assert run("predict m t.csv").out == "=1+1\n-2\n@a,b\n"
    run("predict m t.csv -o out.csv")
    assert Path("out.csv").read_text() == "'=1+1\n-2\n\"'@a,b\"\n"
    run("predict m t.csv --proba -o out.tsv")
    assert Path("out.tsv").read_text().startswith("-2\t'=1+1\t'@a,b\n")


def test_the_wrong_kind_of_file_is_refused(run, refusal, iris, fruit):
    run("train iris.svm -o m")
    assert "iris.svm is not a fastlin model" in refusal("predict iris.svm m")
    assert "trained on an svmlight file" in refusal("predict m fruit.csv")


def test_labels_come_out_in_utf8_whatever_the_locale(run, fruit, monkeypatch):
    run("train fruit.csv --label kind -o m")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    run("predict m fruit.csv")
    assert "pêche".encode() in sys.stdout.buffer.getvalue()


def test_a_closed_pipe_is_no_error_to_report(run, iris):
    run("train iris.svm -o m")
    command = [sys.executable, "-m", "fastlin", "predict", "m", "iris.svm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("columns", [["a", "b"], ["a"]])
def test_a_row_without_values_gets_its_line(run, name, columns):
    pd.DataFrame({"a": [0, 1, 5], "b": [0, 1, 5], "y": list("uuv")})[[*columns, "y"]].to_csv(
        "t.csv", index=False
    )
    run("train t.csv --label y -C 100 -o m")
    new = pd.DataFrame(dict.fromkeys(columns, (None, 9, None, 9, None)))
    new.to_csv(name, index=False) if name == "new.csv" else new.to_parquet(name)
    result = run(f"predict m {name}")
    assert result.out.split() == list("uvuvu")
    assert "3 rows without any value" in result.err


def test_an_empty_line_is_a_row_only_in_a_single_column(run):
    Path("t.csv").write_text("a,y\n0,u\n\n1,u\n5,v\n")
    run("train t.csv --label y -C 100 -o m")
    assert run("predict m t.csv").out.split() == list("uuv")
    Path("new.csv").write_text("a\n9\n\n9\n\n\n")
    assert run("predict m new.csv").out.split() == list("vuv")


def test_a_first_row_with_a_gap_is_no_header_for_a_model_from_python(refusal, iris):
    fastlin.LogisticRegression().fit(*iris).save("m")
    Path("t.csv").write_text("1,NA,3,4\n1,2,3,4\n")
    assert "--no-header" in refusal("predict m t.csv")


def test_a_label_with_a_line_break_takes_one_line(run):
    Path("t.csv").write_text('x,y\n0,"a\nb"\n1,c\n')
    run("train t.csv --label y -o m")
    assert run("predict m t.csv").out == "a\\nb\nc\n"


@pytest.mark.parametrize(
    ("trained", "given"),
    [("2", "2.0"), ("2.0", "2"), ("true", "TRUE"), ("é", "e\N{COMBINING ACUTE ACCENT}")],
)
def test_a_category_is_found_by_its_value(run, trained, given):
    Path("t.csv").write_text(f"c,y\n{trained},{trained}\n7,7\n7,7\n", "utf-8")
    run("train t.csv --label y --categorical c -C 100 -o m")
    Path("new.csv").write_text(f"c,y\n{given},{given}\n", "utf-8")
    result = run("predict m new.csv")
    assert result.out == f"{trained}\n"
    assert "100%" in result.err


def test_long_keys_that_round_to_one_float_stay_apart(run):
    Path("t.csv").write_text(f"c,y\n{2**60},a\n7,b\n")
    run("train t.csv --label y --categorical c -o m")
    Path("new.csv").write_text(f"c\n{2**60 + 1}\n")
    assert "1 text cell not seen" in run("predict m new.csv").err


@pytest.mark.parametrize(
    ("origins", "warning"),
    [
        (["Chile", "CHILE."], "origin has 'CHILE.', where training has 'Chile'"),
        (["CL", "PE"], "none of the values of origin was seen in training"),
    ],
)
def test_categories_that_are_spelled_anew_get_a_warning(run, fruit, origins, warning):
    run("train fruit.csv --label kind -o m")
    fruit[:2].assign(origin=origins).to_csv("new.csv", index=False)
    assert warning in run("predict m new.csv -q").err


@pytest.mark.parametrize("spelling", ["pear.", "PEAR"])
def test_a_label_that_is_spelled_anew_is_named_beside_the_old(run, fruit, spelling):
    run("train fruit.csv --label kind -o m")
    fruit.replace({"pear": spelling, "apple": "Berry"}).to_csv("new.csv", index=False)
    expected = f"{spelling!r}, where training has 'pear'"
    assert expected in run("predict m new.csv").err
    assert expected in run("train fruit.csv --label kind --test new.csv -o m").err


def test_the_output_has_the_format_that_its_name_promises(run, fruit):
    run("train fruit.csv --label kind -o m")
    labels, probabilities = (run(f"predict m fruit.csv {option}").out for option in ("", "--proba"))
    run("predict m fruit.csv -o out.parquet")
    assert pd.read_parquet("out.parquet").to_dict("list") == {"kind": labels.split()}
    run("predict m fruit.csv --proba -o out.parquet")
    expected = pd.read_csv(io.StringIO(probabilities))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, rtol=1e-5)
    run("predict m fruit.csv --proba -o out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == probabilities
    assert "writes no .xlsx" in run("predict m fruit.csv -o out.xlsx", status=1).err
    assert not Path("out.xlsx").exists()


def test_the_index_base_can_be_set_for_a_model_from_python(run):
    fastlin.LogisticRegression(C=100).fit(np.eye(3), list("abc")).save("m")
    Path("test").write_text("1:1\n2:1\n")
    guessed = run("predict m test -q")
    assert guessed.out.split() == ["a", "b"]
    assert "--index-base" in guessed.err
    told = run("predict m test -q --index-base 0")
    assert (told.out.split(), told.err) == (["b", "c"], "")
    Path("test").write_text("1:1\n3:1\n")
    assert run("predict m test -q").err == ""
