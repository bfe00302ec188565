import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin.cli.arguments import numbers
from fastlin.training.folds import stratified_folds


def table_of(report):
    heading, *rows = (line.split() for line in report.partition("\nData")[0].splitlines())
    return heading, rows


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2^-1..2^1", [0.5, 1, 2]),
        ("0.3,2^3,2^-2..3:2", [0.3, 8, 0.25, 1, 4]),
        ("10^1..10^-1", [10, 1, 0.1]),
    ],
)
def test_ranges_of_powers(text, values):
    assert numbers(text) == values


def test_without_lists_the_rbf_kernel_gets_the_libsvm_guides_grid(run, iris):
    heading, rows = table_of(run("train iris.svm --model svm --cv 2 -o m").err)
    assert heading[:2] == ["C", "gamma"]
    grid = [(2.0**i, 2.0**j) for i in range(-5, 16, 2) for j in range(-15, 4, 2)]
    np.testing.assert_allclose(np.array(rows)[:, :2].astype(float), grid, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "n_rows"),
    [
        ("", 11),
        ("-C 3", 1),
        ("--gamma 1", 11),
        ("--gamma 1,2", 2),
        ("--nu 0.1,0.3", 2),
        ("--l1-ratio 0,0.5,1 -C 1,2", 6),
    ],
)
def test_the_default_grid_gives_way_to_lists(run, iris, options, n_rows):
    assert len(table_of(run(f"train iris.svm --cv 2 -o m {options}").err)[1]) == n_rows


def test_each_fold_has_its_own_means_and_scaling(run):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.lognormal(0, 2, 40), "b": rng.normal(size=40)})
    y = (np.log(X.a) + X.b > 0).to_numpy(int)
    X.loc[::5, "a"] = None
    X.assign(y=y).to_csv("t.csv", index=False)
    report = run("train t.csv --label y --cv 4 -C 0.1,10 --scoring log_loss --tol 1e-10 -o m").err
    folds = PredefinedSplit(stratified_folds(y, 4, 0))
    for C, loss in table_of(report)[1]:
        estimator = fastlin.LogisticRegression(C=float(C), tol=1e-10)
        pipeline = make_pipeline(fastlin.TableEncoder(), estimator)
        p = cross_val_predict(pipeline, X, y, cv=folds, method="predict_proba")
        assert float(loss) == pytest.approx(-np.log(p[range(40), y]).mean(), rel=1e-4)
    assert "C = 10" in report


@pytest.mark.parametrize("model", ["svr", "linear-svr"])
def test_regression_keeps_the_smallest_error(run, fruit, model):
    report = run(f"train fruit.csv --label weight --model {model} --cv 3 -C 0.01,9 -o m").err
    heading, rows = table_of(report)
    assert "rmse" in heading
    assert float(rows[0][-1]) > float(rows[1][-1]) > 0
    assert "C = 9" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scoring auc", "give --cv"),
        ("--cv 3 --scoring rmse", "must be one of accuracy"),
        ("--cv 3 --scoring auc", "two classes"),
        ("--cv 3 --scoring log-loss --model svm", "--probability"),
        ("--l1-ratio 0,1", "several values of --l1-ratio"),
    ],
)
def test_a_search_that_cannot_be_scored_is_refused(refusal, iris, options, message):
    assert message in refusal(f"train iris.svm {options}")
