"""What training takes each column of a table to be."""

import uuid
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastlin

N_ROWS = 60


def save(name, **columns):
    """A table with a number x, a label y, and the columns given, repeated to fill it."""
    rows = range(N_ROWS)
    cells = {key: [values[i % len(values)] for i in rows] for key, values in columns.items()}
    table = pd.DataFrame({"x": np.sin(rows), **cells, "y": [i % 7 > 3 for i in rows]})
    table.to_csv(name, index=False) if name.endswith(".csv") else table.to_parquet(name)
    return table


@pytest.fixture
def learn(run):
    """The layout that training gives a table with this column c."""

    def learn(name, cells, options=""):
        save(name, c=cells)
        run(f"train {name} --label y -o m {options}")
        return fastlin.load("m").columns.table

    return learn


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("gap", ["?", "NULL", "None", "<NA>", "\\N", "-nan(ind)", " NA "])
def test_among_numbers_a_marker_is_a_gap(learn, name, gap):
    assert learn(name, [gap, gap, gap, "1", "4"]).means["c"] == 2.5


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "levels",
    [
        ["9E", "AA", "DL"],
        ["1", "A", "B"],
        ["?", "NULL", "None", "low"],
        ["None"],
        ["FALSE", "True", "true"],
        ["INF", "inf"],
        ['5" nail', "bolt", "screw"],
    ],
)
def test_a_column_of_mostly_words_is_categorical_as_spelled(learn, name, levels):
    assert learn(name, levels).categories == {"c": levels}


def test_parquet_says_what_is_text(learn, refusal):
    assert learn("t.parquet", ["1-2", "3-4"]).categories == {"c": ["1-2", "3-4"]}
    for name, cells in [("t.csv", ["1-2", "3-4"]), ("t.parquet", [date(2020, 1, 2)])]:
        save(name, c=cells)
        assert "--categorical c" in refusal(f"train {name} --label y")


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([2**60 + 1, 2**60], [str(2**60), str(2**60 + 1)]),
        (np.float32([0.1, 2]), ["0.1", "2.0"]),
        ([Decimal("1.50"), None], ["1.50"]),
        ([True, False], ["false", "true"]),
        ([datetime(2020, 1, 2, 3)], ["2020-01-02 03:00:00"]),
    ],
)
def test_typed_cells_are_spelled_plainly_as_categories(learn, cells, levels):
    assert learn("t.parquet", cells, "--categorical c").categories == {"c": levels}


def test_parquet_decimals_are_rounded_correctly(learn):
    assert learn("t.parquet", [Decimal("0.07"), *[None] * N_ROWS]).means["c"] == 0.07


@pytest.mark.parametrize(("name", "row"), [("t.csv", 4), ("t.parquet", 3)])
def test_all_columns_with_strays_are_reported_together(run, refusal, name, row):
    save(name, a=["1", "2", "x"], b=["1", "2", "3 kg"], fine=[1, 2], c=[1, 2, np.inf])
    message = refusal(f"train {name} --label y")
    for column, cell in [("a", "x"), ("b", "3 kg"), ("c", "inf")]:
        assert f"row {row}, column {column!r}: {cell!r} is not a number" in message
    assert message.endswith("--categorical a,b,c or --drop a,b,c\n")
    assert "2 features" in run(f"train {name} --label y --drop a,b,c -o m").err


def test_many_columns_with_strays_are_named_in_short(refusal):
    save("t.csv", **{f"c{i}": ["1", "$2"] for i in range(30)})
    assert "nor are cells in c20, c21" in refusal("train t.csv --label y")


def test_measurements_that_words_outnumber_get_a_warning(run):
    save("t.csv", c=[i / 7 if i % 3 == 0 else "unknown" for i in range(N_ROWS)])
    assert "most of its values are measurements" in run("train t.csv --label y -q -o m").err


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "key", ["id{}".format, lambda i: uuid.uuid5(uuid.NAMESPACE_OID, str(i)).hex]
)
def test_a_column_of_identifiers_is_left_out(run, name, key):
    table = save(name, c=[key(i) for i in range(N_ROWS - 2)])
    report = run(f"train {name} --label y -o m").err
    assert "1 feature\n" in report
    assert "left out, with a different text in nearly every row: c" in report
    table[["x"]].to_csv("new.csv", index=False)
    assert run("predict m new.csv").out == run(f"predict m {name}").out
    assert "59 features" in run(f"train {name} --label y --categorical c -o m").err


@pytest.mark.parametrize("index", [[], ["id"], ["id", "part"]])
def test_the_index_that_pandas_stored_is_no_feature(run, index):
    table = save("t.csv", id=range(N_ROWS), part=["a", "b"]).sample(frac=1, random_state=0)
    (table.set_index(index) if index else table).to_parquet("t.parquet")
    assert "index that pandas stored" in run("train t.parquet --label y -o m").err
    layout = fastlin.load("m").columns.table
    assert [*layout.means, *layout.categories] == [c for c in table if c not in [*index, "y"]]


def test_a_stored_index_may_be_the_label_and_is_skipped_by_position(run):
    table = save("t.csv", z=[1, 2, 5])
    table.set_index("y").to_parquet("t.parquet")
    assert "2 features" in run("train t.parquet --label y -o m").err
    estimator = fastlin.LogisticRegression().fit(table[["x", "z"]].to_numpy(), table.y)
    estimator.save("plain")
    expected = estimator.predict(table[["x", "z"]].to_numpy())
    assert run("predict plain t.parquet").out.split() == list(map(str, expected))


@pytest.mark.parametrize(("cell", "kind"), [({"a": 1}, "struct"), (["a", "b"], "list")])
def test_a_nested_column_is_refused_unless_dropped(run, refusal, cell, kind):
    save("t.parquet", c=[cell])
    for options in ("--label y", "--label y --categorical c", "--label c"):
        assert f"column 'c' holds a {kind}" in refusal(f"train t.parquet {options}")
    run("train t.parquet --label y --drop c -o m")
    assert len(run("predict m t.parquet").out.split()) == N_ROWS


@pytest.mark.parametrize(("first", "second"), [("t.csv", "t.parquet"), ("t.parquet", "t.csv")])
def test_a_table_means_the_same_as_csv_and_as_parquet(run, first, second):
    for name in (first, second):
        save(name, X=[1 / 3, 2, None], flag=[True, False], zone=[1, 2, None, 3])
    run(f"train {first} --label y --categorical zone -o m")
    results = [run(f"predict m {name} --proba") for name in (first, second)]
    assert results[0] == results[1]


def test_one_long_category_does_not_inflate_the_model(learn):
    levels = [*"abcdefghijklmnopqrstuvwxy", "z" * 200_000]
    assert learn("t.csv", levels).categories == {"c": levels}
    assert Path("m").stat().st_size < 3 * 200_000
