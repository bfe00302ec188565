"""What the race leaves out: small fits, cross-validation, prediction, and the cost of options."""

import pytest

from bench.race import calls
from bench.race.datasets import Data
from bench.race.generated import Table
from bench.race.workloads import IJCNN1, IMDB, LETTER

IRIS_SIZED = Data(Table(150, 4, classes=3, imbalance=1))

beside_sklearn = pytest.mark.parametrize("library", ["fastlin", "sklearn"])


@beside_sklearn
@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "SVC"])
def test_iris_sized_fit(compare, source, library, name):
    compare(calls.fit, library, name, IRIS_SIZED, source, group=name)


@beside_sklearn
@pytest.mark.parametrize("data", [IJCNN1, LETTER], ids=lambda data: data.origin)
def test_cross_validation(compare, source, library, data):
    compare(calls.cross_validated_fit, library, data, source, group=data.origin)


@beside_sklearn
@pytest.mark.parametrize("rows", [1, 100_000])
@pytest.mark.parametrize("data", [IJCNN1, LETTER], ids=lambda data: data.origin)
def test_predict_proba(compare, source, library, data, rows):
    arguments = "LogisticRegression", data, source, "predict_proba", rows
    compare(calls.prediction, library, *arguments, group=f"{data.origin} {rows}")


@beside_sklearn
@pytest.mark.parametrize("name", ["LogisticRegression", "SVC"])
def test_loaded_model_scores_one_row(compare, source, library, name):
    arguments = name, Data("ijcnn1", 10_000), source, "decision_function", 1
    compare(calls.prediction, library, *arguments, loaded=True, group=name)


@pytest.mark.parametrize("probability", [False, True], ids=["plain", "probability"])
@pytest.mark.parametrize(
    "data", [Data("ijcnn1", 49_990), Data("letter", 16_000, "range")], ids=lambda data: data.origin
)
def test_svc_probability(compare, source, data, probability):
    settings = {"C": 16, "gamma": 2, "probability": probability}
    compare(calls.fit, "fastlin", "SVC", data, source, group=data.origin, **settings)


@pytest.mark.parametrize("intercept", [False, True], ids=["without", "with"])
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize("data", [IJCNN1, IMDB], ids=lambda data: data.origin)
def test_linear_svc_intercept(compare, source, data, loss, intercept):
    settings = {"loss": loss, "fit_intercept": intercept, "group": f"{data.origin} {loss}"}
    compare(calls.fit, "fastlin", "LinearSVC", data, source, **settings)
