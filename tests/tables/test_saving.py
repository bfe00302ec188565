import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

import fastlin
from fastlin import SVC, LogisticRegression, TableEncoder, save
from fastlin.cli import main
from tests.tables.test_encoder import customers

FIXTURES = Path(__file__).parents[1] / "models" / "fixtures"
TABLE = customers().assign(constant=3.0)
NUMBERS = TABLE[["income", "age", "constant"]].fillna(0)
y = np.where(TABLE.age + 30 * (TABLE.plan == "full") > 70, "yes", "no")


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(estimator):
        save(estimator, tmp_path / "m")
        fastlin.load(tmp_path / "m").save(tmp_path / "m")
        return fastlin.load(tmp_path / "m")

    return reloaded


@pytest.mark.parametrize("last", [LogisticRegression(), SVC(kernel="poly", coef0=1)])
@pytest.mark.parametrize(
    ("steps", "X"),
    [
        ([TableEncoder()], TABLE),
        ([TableEncoder(None), StandardScaler()], TABLE),
        ([TableEncoder(), "passthrough", MinMaxScaler((-1, 2)), MaxAbsScaler()], TABLE),
        ([make_pipeline(TableEncoder(sparse_output=True), MaxAbsScaler())], TABLE),
        ([TableEncoder()], TABLE.to_numpy(object, na_value=None)),
        ([StandardScaler()], NUMBERS),
        ([StandardScaler(with_std=False), MinMaxScaler()], NUMBERS.to_numpy()),
        ([StandardScaler(with_mean=False)], sparse.csr_array(NUMBERS.to_numpy())),
    ],
)
def test_a_loaded_pipeline_takes_raw_rows(reloaded, steps, X, last):
    pipeline = make_pipeline(*steps, last).fit(X, y)
    model = reloaded(pipeline)
    assert_allclose(model.decision_function(X), pipeline.decision_function(X), atol=1e-9)
    assert_array_equal(model.predict(X), pipeline.predict(X))


def test_any_library_and_any_order_of_columns(reloaded):
    pipeline = make_pipeline(TableEncoder(), LogisticRegression()).fit(TABLE, y)
    model, new = reloaded(pipeline), TABLE.iloc[:, ::-1].assign(town=["Mars", "town 1"] * 100)
    for table in new, pl.from_pandas(new), pa.table(new):
        assert_array_equal(model.predict_proba(table), pipeline.predict_proba(new))
    with pytest.raises(ValueError, match="no column 'plan'"):
        model.predict(new.drop(columns="plan"))


def test_a_dask_table_is_never_scored_by_the_wrong_columns(reloaded):
    model = reloaded(make_pipeline(TableEncoder(), LogisticRegression()).fit(NUMBERS, y))
    expected, turned = model.predict(NUMBERS), dd.from_pandas(NUMBERS.iloc[:, ::-1], 2)
    assert_array_equal(model.predict(dd.from_pandas(NUMBERS, 2)).compute(), expected)
    with pytest.raises(ValueError, match="map_partitions"):
        model.predict(turned)
    lazy = turned.map_partitions(model.predict, meta=expected[:0])
    assert_array_equal(lazy.compute(), expected)


def test_a_search_saves_its_best_estimator(reloaded):
    pipeline = make_pipeline(TableEncoder(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-3, 1]}, cv=2).fit(TABLE, y)
    assert_array_equal(reloaded(search).predict_proba(TABLE), search.predict_proba(TABLE))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([PCA(2), SVC()], "'pca', a PCA, cannot be saved"),
        ([MinMaxScaler(clip=True), SVC()], "MinMaxScaler.*clip"),
        ([StandardScaler(), TableEncoder(), SVC()], "TableEncoder.*first"),
        ([StandardScaler(), RidgeClassifier()], "RidgeClassifier"),
    ],
)
def test_other_steps_are_refused_by_name(tmp_path, steps, message):
    with pytest.raises(ValueError, match=message):
        save(make_pipeline(*steps).fit(NUMBERS, y), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_an_unfitted_pipeline_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        save(make_pipeline(TableEncoder(), SVC()), tmp_path / "m")


@pytest.mark.parametrize("first", [TableEncoder(), StandardScaler()])
def test_the_command_line_applies_a_saved_pipeline(tmp_path, capsys, first):
    X = TABLE if isinstance(first, TableEncoder) else NUMBERS
    pipeline = make_pipeline(first, LogisticRegression()).fit(X, y)
    save(pipeline, tmp_path / "m")
    assert np.load(tmp_path / "m")["fastlin_format"] == 2
    X.iloc[:, ::-1].to_csv(tmp_path / "t.csv", index=False)
    assert main(["predict", f"{tmp_path}/m", f"{tmp_path}/t.csv"]) == 0
    assert capsys.readouterr().out.split() == list(pipeline.predict(X))
    assert main(["info", f"{tmp_path}/m"]) == 0


def test_a_file_of_the_first_format_scores_raw_and_encoded_tables():
    model = fastlin.load(FIXTURES / "table.npz")
    layout = model.columns.table
    raw = {name: [1.0, None] for name in layout.means}
    raw |= {name: [levels[-1], "unseen"] for name, levels in layout.categories.items()}
    encoded = pd.DataFrame(0.0, range(2), model.feature_names)
    for name, mean in layout.means.items():
        encoded[name] = [1, mean]
    for name, levels in layout.categories.items():
        encoded.loc[0, f"{name}={levels[-1]}"] = 1
    expected = model.decision_function(encoded.to_numpy())
    assert_allclose(model.decision_function(pd.DataFrame(raw)), expected)
    assert_allclose(model.decision_function(encoded), expected)


def test_scoring_a_raw_table_imports_no_scikit_learn(tmp_path):
    save(make_pipeline(TableEncoder(), SVC()).fit(TABLE, y), tmp_path / "m")
    TABLE.to_parquet(tmp_path / "t")
    script = (
        "import sys, fastlin, polars\n"
        "assert len(fastlin.load(sys.argv[1]).predict(polars.read_parquet(sys.argv[2]))) == 200\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "m", tmp_path / "t"], check=True)
