import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastlin
from fastlin import TableEncoder
from fastlin.cli import main

LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.concat_tables(map(pa.table, [frame[:7], frame[7:]])),
    "views": lambda frame: pa.table(pl.from_pandas(frame)),
}


def customers(n_rows=200, n_towns=5):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.choice([f"town {i}" for i in range(n_towns)], n_rows),
            "income": rng.lognormal(10, 1, n_rows),
            "key": [f"k{i:x}" for i in range(n_rows)],
            "age": rng.integers(18, 90, n_rows),
            "plan": rng.choice(["básico", "full"], n_rows),
        }
    )
    frame.loc[::11, "income"] = frame.loc[::13, "town"] = None
    return frame


@parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("standard", StandardScaler()), ("range", MinMaxScaler((-1, 1))), (None, None)],
)
@pytest.mark.parametrize("shape", [(200, 5), (5000, 400)])
def test_features_are_those_of_a_column_transformer(library, scale, scaler, shape):
    frame, encoder = customers(*shape), TableEncoder(scale)
    levels = [sorted(frame[name].dropna().unique()) for name in ("town", "plan")]
    expected = make_column_transformer(
        (make_pipeline(SimpleImputer(), scaler), ["income", "age"]),
        (OneHotEncoder(categories=levels, handle_unknown="ignore"), ["town", "plan"]),
        sparse_threshold=0,
    ).fit_transform(frame)
    table = LIBRARIES[library](frame)
    for X in encoder.fit_transform(table), encoder.transform(table):
        assert sparse.issparse(X) == (shape[0] == 5000)
        assert_allclose(X.toarray() if sparse.issparse(X) else X, expected, atol=1e-9)
    assert encoder.left_out_ == ["key"]
    assert list(encoder.get_feature_names_out()[[0, 2, -1]]) == [
        "income",
        "town=town 0",
        "plan=full",
    ]
    assert sparse.issparse(encoder.transform(frame[:1])) == encoder.sparse_output_


def test_the_command_line_learns_the_same(tmp_path):
    frame = customers().assign(member=lambda frame: frame.age > 40)
    frame.assign(y=np.arange(200) % 2).to_parquet(tmp_path / "t.parquet")
    options = ["--label", "y", "--categorical", "age", "--min-frequency", "3", "-q"]
    assert main(["train", f"{tmp_path}/t.parquet", "-o", f"{tmp_path}/m", *options]) == 0
    model = fastlin.load(tmp_path / "m")
    encoder = TableEncoder(categorical=["age"], min_frequency=3).fit(frame)
    assert_array_equal(encoder.get_feature_names_out(), model.feature_names)
    assert_array_equal(encoder.transform(frame), model.columns.encode(frame))


def test_columns_go_by_name_and_absent_ones_are_named():
    frame = customers()
    encoder = TableEncoder().fit(frame)
    shuffled = frame[["plan", "age", "income", "town"]].assign(extra=[[1]] * 200)
    assert_array_equal(encoder.transform(shuffled), encoder.transform(frame))
    with pytest.raises(ValueError, match="no column 'age', nor 'plan'"):
        encoder.transform(frame[["town", "income"]])
    with pytest.raises(ValueError, match="several columns named 'age'"):
        encoder.transform(pd.concat([frame, frame.age], axis=1))


def test_one_column_never_stands_in_for_two():
    encoder = TableEncoder(None).fit(pd.DataFrame({"a": [1], "A": [2], 7: [3]}))
    assert_array_equal(encoder.transform(pd.DataFrame({7: [6], "A": [5], "a": [4]})), [[4, 5, 6]])
    with pytest.raises(ValueError, match="no column 'A'"):
        encoder.transform(pd.DataFrame({"a": [1], 7: [3]}))


def test_rare_unseen_and_missing_values_are_in_no_category():
    encoder = TableEncoder(min_frequency=2).fit(pd.DataFrame({"a": list("xxyyz")}))
    new = pd.DataFrame({"a": [" y", "z", "new", None, "NA"]})
    assert_array_equal(encoder.transform(new), [[0, 1], *[[0, 0]] * 4])
    assert_array_equal(encoder.transform(pd.DataFrame({"a": [None]})), [[0, 0]])
    with pytest.warns(UserWarning, match="'X', where training has 'x'"):
        encoder.transform(pd.DataFrame({"a": ["X"]}))


def test_codes_are_matched_by_value_whatever_their_type():
    encoder = TableEncoder(categorical="zip").fit(pd.DataFrame({"zip": [7, 2**60 + 1, 2**60]}))
    assert_array_equal(
        encoder.transform(pd.DataFrame({"zip": [7.0, None]})), [[0, 0, 1], [0, 0, 0]]
    )
    assert_array_equal(encoder.transform(pl.DataFrame({"zip": [2**60 + 1, None]}))[0], [0, 1, 0])


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pd.Categorical([3, 1, None], [1, 2, 3]), ["1", "3"]),
        (pd.cut([1, 7, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.period_range("2020-01", periods=2, freq="M"), ["2020-01", "2020-02"]),
        (np.array([1, "a", None], object), ["1", "a"]),
        ([True, False], ["false", "true"]),
        ([datetime.date(2020, 1, 2), None], ["2020-01-02"]),
        ([decimal.Decimal("1.50")], ["1.50"]),
        ([uuid.UUID(int=0)], [str(uuid.UUID(int=0))]),
        (pd.arrays.SparseArray([0, 0, 4]), ["0", "4"]),
    ],
)
def test_any_kind_of_column_can_be_categorical(column, levels):
    assert TableEncoder(categorical=[0]).fit(pd.DataFrame({"a": column})).categories_ == {
        "a": levels
    }


@pytest.mark.parametrize("library", ["pandas", "polars", "views"])
def test_a_categorical_type_is_one_hot_encoded(library):
    table = LIBRARIES[library](pd.DataFrame({"a": pd.Categorical(["10", "20", "10"])}))
    assert_array_equal(TableEncoder().fit_transform(table), [[1, 0], [0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("encoder", "column", "message"),
    [
        (TableEncoder(), ["1", "2", "3 kg"], r"row 2, column 'a': '3 kg'.*categorical=\['a'\]"),
        (TableEncoder(), pd.to_datetime(["2020-01-01"]), r"is not a number.*drop=\['a'\]"),
        (TableEncoder(), pd.to_timedelta([1], "D"), "'1 day.* is not a number"),
        (TableEncoder(categorical=[False]), [1], "categorical"),
        (TableEncoder(), [1, np.inf], "'inf' is not a number"),
        (TableEncoder(), [[1], [2]], "holds a list"),
        (TableEncoder(), ["x", "y\0"], "row 1 holds a NUL"),
        (TableEncoder(), [], "no rows"),
        (TableEncoder(drop=["a"]), [1], "no features"),
        (TableEncoder(drop=["b"]), [1], "no column 'b'"),
        (TableEncoder(categorical=[1]), [1], "categorical"),
        (TableEncoder(scale="robust"), [1], "scale"),
        (TableEncoder(min_frequency=0.1), [1], "min_frequency"),
    ],
)
def test_errors_name_their_cause(encoder, column, message):
    with pytest.raises(ValueError, match=message):
        encoder.fit(pd.DataFrame({"a": column}))


def test_pandas_output_has_the_features_names():
    frame = customers()[50:]
    result = TableEncoder().set_output(transform="pandas").fit_transform(frame)
    assert list(result)[:2] == ["income", "age"]
    assert result.index.equals(frame.index)
