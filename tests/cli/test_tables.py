import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin

TRAIN = "train fruit.csv --label kind"


def replace_in_file(old, new, count=-1):
    text = Path("fruit.csv").read_text("utf-8")
    assert old in text
    Path("fruit.csv").write_text(text.replace(old, new, count), "utf-8")


@pytest.fixture
def assert_trains_as_the_clean_file(run, fruit):
    run(f"{TRAIN} -o clean")

    def check(arguments):
        run(f"train {arguments} --label kind -o m")
        model, clean = fastlin.load("m"), fastlin.load("clean")
        for field in ("classes", "feature_names", "coef"):
            assert_array_equal(getattr(model, field), getattr(clean, field))

    return check


def test_a_table_is_filled_encoded_and_scaled_as_pandas_would(run, fruit):
    report = run(f"{TRAIN} --tol 1e-12 -o m").err
    for fact in ["59 rows", "origin (3)", "2 missing numbers", "1 row skipped"]:
        assert fact in report

    fruit = fruit.dropna(subset="kind")
    numbers = fruit[["weight", "sugar"]].fillna({"sugar": fruit.sugar.mean()})
    one_hot = pd.get_dummies(fruit[["origin"]], prefix_sep="=")
    X = ((numbers - numbers.mean()) / numbers.std(ddof=0)).join(one_hot)
    expected = fastlin.LogisticRegression(tol=1e-12).fit(X, fruit.kind)
    assert list(fastlin.load("m").feature_names) == list(X)
    assert_allclose(fastlin.load("m").coef, expected.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "saving", "options"),
    [
        ("a.csv", {"sep": ";"}, ""),
        ("a.csv", {"sep": ";", "decimal": ","}, "--decimal ,"),
        ("a.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n"}, ""),
        ("a.csv", {"encoding": "cp1252"}, "--encoding cp1252"),
        ("a.csv", {"quoting": csv.QUOTE_ALL}, ""),
        ("a.csv", {"na_rep": "NA"}, ""),
        ("a.csv", {"index": True}, "--drop 1"),
        ("a.tsv", {"sep": "\t"}, ""),
        ("a.txt", {"sep": "|"}, ""),
        ("a.txt", {"sep": " ", "na_rep": "NA"}, ""),
        ("a.csv", {"sep": " ", "na_rep": "NA"}, "--delimiter space"),
        ("a.csv", {"sep": ":"}, "--delimiter :"),
        ("a.csv", {"sep": "\t"}, "--delimiter tab"),
        ("a.csv", {"sep": "\t"}, ""),
        ("a.tsv", {}, ""),
        ("a.csv", {"decimal": ","}, "--decimal ,"),
        ("a.csv", {"lineterminator": "\r"}, ""),
        ("a.csv", {"encoding": "utf-16"}, "--encoding utf-16"),
        ("a.csv", {"index": True, "index_label": "Unnamed: 0"}, ""),
        ("a.csv.gz", {}, ""),
        ("f[r]*.csv", {}, ""),
    ],
)
def test_ways_of_saving(assert_trains_as_the_clean_file, fruit, name, saving, options):
    fruit.to_csv(name, **{"index": False, **saving})
    assert_trains_as_the_clean_file(f"'{name}' {options}")


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("\n", "\n\n,,,\n", ""),
        ("\n", ",,\n", ""),
        (",\n", "\n", ""),
        ("\n", "\n \t\n", ""),
        ("weight,", "sep=,\nweight,", ""),
        ("weight,", "\n,,,\nweight,", ""),
        (',"Spain', ', "Spain', ""),
        (",Chile,", ", Chile ,", ""),
        (",-", ",\N{MINUS SIGN}", ""),
        ("weight,", "Harvest, 2024\n\nweight,", "--skip 1"),
    ],
)
def test_ways_of_typing(assert_trains_as_the_clean_file, old, new, options):
    replace_in_file(old, new)
    assert_trains_as_the_clean_file(f"fruit.csv {options}")


def test_parquet(assert_trains_as_the_clean_file, fruit):
    fruit.to_parquet("f[r]uit.parquet")
    assert_trains_as_the_clean_file("f[r]uit.parquet")


@pytest.mark.parametrize(
    ("saving", "message"),
    [
        ({"sep": ";", "decimal": ","}, "--decimal ,"),
        ({"encoding": "cp1252"}, "--encoding"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"header": False}, "--no-header"),
        ({"sep": ":"}, "--delimiter"),
        ({"index": True}, "--drop 1"),
        ({"header": ["a", "a", "kind", "b"]}, "several columns named 'a'"),
    ],
)
def test_ways_of_saving_that_need_an_option(refusal, fruit, saving, message):
    fruit.to_csv("fruit.csv", **{"index": False, **saving})
    assert message in refusal(TRAIN)


def test_a_title_is_named_as_a_cause(refusal, fruit):
    replace_in_file("weight,", "Harvest\nweight,")
    assert "--skip" in refusal(TRAIN)


@pytest.mark.parametrize("cell", ["heavy", "12 g", "1_0", "inf", "1e999", "+-1", "True", "1,234.5"])
def test_a_cell_that_is_no_number_is_located(refusal, fruit, cell):
    fruit.astype(object).assign(weight=lambda t: t.weight.mask(t.index == 20, cell)).to_csv(
        "fruit.csv", index=False
    )
    message = refusal(TRAIN)
    assert f"fruit.csv, row 22, column 'weight': {cell!r} is not a number" in message
    assert "--categorical" in message
    assert "--drop" in message


@pytest.mark.parametrize("form", ["${}", "{} g", "{}%"])
def test_a_column_of_dressed_numbers_is_not_one_hot_encoded(refusal, fruit, form):
    fruit.assign(weight=fruit.weight.map(form.format)).to_csv("fruit.csv", index=False)
    assert "row 2, column 'weight'" in refusal(TRAIN)


def test_a_point_is_refused_beside_a_decimal_comma(refusal, fruit):
    assert "--decimal ." in refusal(f"{TRAIN} --decimal ,")


@pytest.mark.parametrize("n_rows", [5, 30_000])
def test_a_row_with_too_many_cells_is_located(refusal, n_rows):
    Path("t.csv").write_text("x,y\n" + "1,a\n2,b\n" * (n_rows // 2) + "1,5,b\n2,a\n")
    assert str(n_rows // 2 * 2 + 2) in refusal("train t.csv --label y")


def test_late_decimals_quotes_and_hashes_are_read(run):
    Path("t.csv").write_text("y,x\n" + "a,0\n" * 30_000 + '"b ""2"",\n3",0.25\n#c,0.5\n')
    run("train t.csv --label y -o m")
    model = fastlin.load("m")
    assert list(model.classes) == ["#c", "a", 'b "2",\n3']
    assert model.columns.table.means == {"x": 0.75 / 30_002}


@pytest.mark.parametrize("twin", ["PÊCHE", "pêche.", "pe\N{COMBINING CIRCUMFLEX ACCENT}che"])
def test_labels_that_look_alike_get_a_warning(run, fruit, twin):
    replace_in_file("pêche", twin, count=1)
    assert "two classes" in run(f"{TRAIN} -q -o m").err


def test_categories_that_look_alike_get_a_warning(run, fruit):
    replace_in_file("Chile", "chile", count=1)
    assert "'Chile' and 'chile' in origin" in run(f"{TRAIN} -q -o m").err


def test_the_case_of_a_name_matters_only_between_two_columns(run):
    Path("t.csv").write_text("x,X,Label\n1,5,a\n2,7,b\n")
    run("train t.csv --label label --drop X -o m")
    assert fastlin.load("m").columns.table.means == {"x": 1.5}


def test_drop_and_categorical(run):
    Path("t.csv").write_text('id,"a,b",zone,x,y\n1,1,10,0.5,a\n2,1,2b,1.5,b\n')
    run("train t.csv --label y --drop a,b --drop 1,x --categorical zone -o m")
    assert list(fastlin.load("m").feature_names) == ["zone=10", "zone=2b"]


def test_many_categories_stay_sparse(run):
    x = np.arange(2000)
    pd.DataFrame({"x": x, "name": [f"n{i // 2}" for i in x], "y": x > 900}).to_csv(
        "t.csv", index=False
    )
    run("train t.csv --label y --model svm -o m")
    vectors = fastlin.load("m").support_vectors
    assert vectors.nnz == 2 * vectors.shape[0]
    assert run("predict m t.csv").out.split()[::1999] == ["False", "True"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", "", "--label y", "t.csv has no rows"),
        ("t.csv", "x,y\n", "--label y", "t.csv has no rows"),
        ("t.csv", "x,y\n1,a\n", "", "--label. Its first row holds: x, y"),
        ("t.csv", "x,y\n1,\n", "--label y", "t.csv has no labels"),
        ("t.csv", "1,2\n3,4\n", "--label 1", "--no-header"),
        ("t.csv", 'x,y\n1,"a\n2,b\n', "--label y", "unclosed quote"),
        ("t.csv", "x,y\n1,a\n2,a\0\n", "--label y", "t.csv, row 3 holds a NUL"),
        ("t.csv.gz", "x,y\n", "--label y", "t.csv.gz is damaged"),
        ("t.xlsx", "PK", "--label y", "reads no .xlsx files"),
        ("t.parquet", "x,y\n", "--label y", "t.parquet cannot be read"),
    ],
)
def test_unusable_tables_are_refused(refusal, name, content, options, message):
    Path(name).write_text(content)
    assert message in refusal(f"train {name} {options}")


def test_a_missing_extra_gives_the_install_command(refusal, fruit, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "pip install 'pandas>=3.1' pyarrow" in refusal(TRAIN)


def test_penguins_just_work(run, shared):
    report = run(f"train '{shared}/data/text/penguins.csv' --label species -o m").err
    for fact in ["344 rows", "island (3), sex (2)", "8 missing numbers", "Adelie, Chinstrap"]:
        assert fact in report


def test_a_table_may_come_through_a_pipe(fruit):
    command = [sys.executable, "-m", "fastlin", "train", "/dev/stdin", "--label", "kind", "-o", "m"]
    result = subprocess.run(command, input=Path("fruit.csv").read_bytes(), capture_output=True)
    assert b"59 rows, 5 features" in result.stderr


@pytest.mark.parametrize(
    "rows",
    [
        "0.5,3,no\n1.5,2,yes\n0.1,4,no",
        "0.5,3,rare\n1.5,2,yes\n0.1,4,no",
        "?,7,no\n1.5,2,yes\n0.1,4,no",
        "red,big,no\nred,small,yes\nblue,big,no",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(run, refusal, rows):
    Path("t.csv").write_text(rows)
    assert "--no-header" in refusal("train t.csv --label 3")
    assert "2 rows" in run("train t.csv --label 3 --header -o m").err


@pytest.mark.parametrize("header", ["0,1,y", "2019,2020,y", "400.5,401.5,y", "a,b,no"])
def test_odd_names_are_still_a_header(run, header):
    Path("t.csv").write_text(f"{header}\n-1,2,yes\n3,0,no\n")
    assert "2 rows" in run("train t.csv --label 3 -o m").err


def test_one_long_row_without_a_header_is_located(refusal):
    Path("t.csv").write_text("a,1\nb,2\n" * 10 + "a,1,5\n")
    assert "row 21, column '3'" in refusal("train t.csv --no-header --label 1")


def test_a_row_of_totals_gets_a_warning(run):
    Path("t.csv").write_text("shop,x,y\nA,1,0\nB,2,1\nA,3,1\nTotal,6,2\n")
    assert "the last row says 'Total'" in run("train t.csv --label y -q -o m").err


def test_among_labels_that_are_numbers_a_marker_is_missing(run):
    Path("t.csv").write_text("x,y,z\n0,0,low\n1,NULL,None\n2,1,low\n")
    assert "1 row skipped" in run("train t.csv --label y --drop z -o m").err
    assert "(2 of 2)" in run("predict m t.csv").err
    assert "2: None, low" in run("train t.csv --label z -o m").err
    assert "3: 0, 1, NULL" in run("train t.csv --label y --categorical y -o m").err
    assert "of 3)" in run("predict m t.csv").err


def test_a_title_is_named_as_a_cause_when_the_label_goes_by_number(refusal, fruit):
    replace_in_file("weight,", "Harvest,,,\nweight,")
    assert "--skip 1" in refusal("train fruit.csv --label 3")
