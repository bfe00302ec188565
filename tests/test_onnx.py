import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlin.onnx
from fastlin import SVC, LinearSVC, LogisticRegression, TableEncoder
from tests.tables.test_encoder import customers

X, y = make_classification(150, 6, n_informative=4, n_classes=4, random_state=0)
NEW = np.random.default_rng(0).normal(0, 2, (300, 6))
CLASSIFIERS = [
    LogisticRegression(),
    fastlin.SoftmaxRegression(),
    fastlin.LogisticRegressionCV(Cs=2, cv=2),
    LinearSVC(),
    SVC(),
    SVC(kernel="linear", break_ties=False),
    SVC(kernel="poly", coef0=1, probability=True),
    SVC(kernel="sigmoid", decision_function_shape="ovo", break_ties=False),
    fastlin.NuSVC(nu=0.3, probability=True),
]


def run(estimator, rows, **options):
    graph = to_onnx(estimator, rows[:1], **options)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    if not isinstance(rows, pd.DataFrame):
        return session.run(None, {"X": rows})
    return session.run(None, {name: rows[[name]].to_numpy() for name in rows})


def assert_classifies_alike(estimator, rows, tolerance=1e-9):
    labels, numbers = run(estimator, rows, options={"zipmap": False})
    exact = rows if isinstance(rows, pd.DataFrame) else rows.astype(float)
    method = getattr(estimator, "predict_proba", None) or estimator.decision_function
    expected = method(exact)
    expected = np.outer(expected, [-1, 1]) if expected.ndim == 1 else expected
    assert_array_equal(labels, estimator.predict(exact))
    assert_allclose(numbers, expected, tolerance, tolerance)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize("labels", [y * 3 - 1, np.where(y > 1, "sí", "no")], ids=["four", "two"])
def test_classifiers(estimator, labels):
    fitted = clone(estimator).fit(X, labels)
    assert_classifies_alike(fitted, NEW)
    assert_classifies_alike(fitted, NEW.astype(np.float32), 1e-6)


@pytest.mark.parametrize("probability", [False, True])
def test_a_class_without_weight(probability):
    assert_classifies_alike(SVC(class_weight={1: 0}, probability=probability).fit(X, y), NEW)


def test_sparse_support_vectors_a_precomputed_kernel_and_rows_far_from_zero():
    assert_classifies_alike(SVC().fit(sparse.csr_array(X), y), NEW)
    assert_classifies_alike(SVC(kernel="precomputed").fit(X @ X.T, y), NEW @ X.T)
    assert_classifies_alike(SVC(gamma=0.2).fit(X + 1e9, y), NEW + 1e9)


@pytest.mark.parametrize(
    "estimator",
    [
        fastlin.LinearSVR(),
        fastlin.SVR(),
        fastlin.SVR(epsilon=100),
        fastlin.NuSVR(kernel="linear"),
        make_pipeline(StandardScaler(), fastlin.SVR(kernel="poly")),
    ],
    ids=repr,
)
def test_regressors(estimator):
    [values] = run(estimator.fit(X, X[:, 0] + y), NEW)
    assert_allclose(values, estimator.predict(NEW)[:, None], atol=1e-9)


def test_novelty_detection():
    detector = fastlin.OneClassSVM(nu=0.2).fit(X)
    labels, scores = run(detector, NEW)
    assert_array_equal(labels[:, 0], detector.predict(NEW))
    assert_allclose(scores[:, 0], detector.decision_function(NEW), atol=1e-9)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_multilabel(estimator):
    assert_classifies_alike(estimator.fit(X, np.c_[X[:, :2] > 0, y > 9] * 1), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_by_default_probabilities_come_by_class_as_from_scikit_learn(dtype):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    labels, by_class = run(pipeline, NEW.astype(dtype))
    assert_array_equal(labels, pipeline.predict(NEW))
    assert_allclose(pd.DataFrame(by_class)[[0, 1, 2, 3]], pipeline.predict_proba(NEW), atol=1e-5)


def test_a_search_converts_as_its_best_estimator():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    for estimator, name in (pipeline, "logisticregression__C"), (pipeline[-1], "C"):
        search = fastlin.GridSearchCV(estimator, {name: [0.01, 1]}, cv=2).fit(X, y)
        assert_classifies_alike(search, NEW)
    _, scores = run(search, NEW, options={"zipmap": False, "raw_scores": True})
    assert_allclose(scores, search.decision_function(NEW), atol=1e-9)


def test_raw_scores_and_an_old_opset():
    estimator = LogisticRegression().fit(X, y)
    _, scores = run(estimator, NEW, options={"zipmap": False, "raw_scores": True}, target_opset=13)
    assert_allclose(scores, estimator.decision_function(NEW), atol=1e-9)


def test_a_raw_table():
    table = (
        customers().fillna({"town": ""}).assign(member=lambda t: t.age > 50, zip=y[0:50].repeat(4))
    )
    labels = table.age + 30 * (table.plan == "full") > 70
    pipeline = make_pipeline(TableEncoder(categorical=["zip"]), LogisticRegression())
    new = table.assign(plan=["full", "unseen"] * 100).astype(
        dict.fromkeys(["town", "key", "plan"], object)
    )
    assert_classifies_alike(pipeline.fit(table, labels), new)


def test_a_table_encoder_on_a_matrix_with_gaps():
    rows = np.column_stack([np.where(X > 1, np.nan, X), y / 10])
    encoder = TableEncoder("range", categorical=[-1], drop=[0]).fit(rows)
    assert_allclose(run(encoder, rows.astype(np.float32))[0], encoder.transform(rows), atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda: SVC(kernel=lambda A, B: A @ B.T).fit(X, y), "SVC .* callable"),
        (
            lambda: LogisticRegression().fit(X, y > 1, offset=X[:, 0]),
            "LogisticRegression .* offset",
        ),
        (lambda: LinearSVC().fit(X, y.astype("M8[D]")), "integers or text"),
        (lambda: LinearSVC().fit(X[:, :2], y), "takes 2 features, not 6"),
    ],
)
def test_what_onnx_cannot_express_is_refused_by_name(estimator, message):
    with pytest.raises(ValueError, match=message):
        to_onnx(estimator(), X[:1])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([("a", FloatTensorType([None, 1]))], r"no inputs named \['b'\]"),
        ([(name, StringTensorType([None, 1])) for name in "ab"], "'a' is text"),
    ],
)
def test_inputs_that_do_not_suit_the_table_are_refused(inputs, message):
    encoder = TableEncoder().fit(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}))
    with pytest.raises(ValueError, match=message):
        to_onnx(encoder, initial_types=inputs)


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        to_onnx(SVC(), X[:1])
