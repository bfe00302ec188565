"""The estimators as members of scikit-learn's world."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, SoftmaxRegression
from tests.oracles import base

X, Y = base(noise=0.5)
LINEAR = [LogisticRegression(), SoftmaxRegression(), LogisticRegressionCV(Cs=[1, 2]), LinearSVC()]


def with_checks(estimators, without=None):
    checks = [
        pytest.param(estimator, check, id=f"{estimator}-{name_of(check)}")
        for original in estimators
        for estimator, check in estimator_checks_generator(original)
        if without is None or without not in name_of(check)
    ]
    return pytest.mark.parametrize(("estimator", "check"), checks)


def name_of(check):
    return name_of(check.func) if hasattr(check, "func") else check.__name__


@pytest.mark.filterwarnings("ignore:The best C")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@with_checks(
    [
        LogisticRegression(tol=1e-20),
        LogisticRegression(l1_ratio=0.5, tol=1e-20),
        SoftmaxRegression(tol=1e-20),
        LogisticRegressionCV(Cs=3, cv=3, tol=1e-20),
        LinearSVC(tol=1e-20),
        LinearSVC(loss="hinge", tol=1e-20),
        SVC(tol=1e-10),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:The best C")
@with_checks(
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        SoftmaxRegression(),
        LogisticRegressionCV(cv=3),  # one check has three rows a class
        LinearSVC(),
        LinearSVC(loss="hinge"),
        SVC(),
        SVC(probability=True),
    ],
    without="sample_weight_equivalence",  # which wants seven digits, and so the tolerances above
)
def test_estimator_checks_at_defaults_without_a_warning(estimator, check):
    check(estimator)


def scikit_learns(**options):
    """Its LogisticRegression, which has neither `penalty` nor `n_jobs` from version 1.10."""
    if "penalty" not in linear_model.LogisticRegression().get_params():
        options.pop("n_jobs", None)
        spellings = {"l1": {"l1_ratio": 1}, None: {"C": np.inf}}
        options |= spellings.get(options.pop("penalty", "l2"), {})
    return linear_model.LogisticRegression(**options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_iter": 1000},
        {"solver": "liblinear"},
        {"solver": "liblinear", "intercept_scaling": 0.1, "C": 0.1},
        {"solver": "liblinear", "dual": True},
        {"solver": "liblinear", "penalty": "l1", "C": 0.05},
        {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.3, "C": 0.05},
        {"solver": "newton-cg", "fit_intercept": False},
        {"penalty": None},
        {"penalty": "l2", "C": 100, "random_state": 42, "n_jobs": -1},
        {"class_weight": "balanced"},
        {"class_weight": {0: 5}, "random_state": np.random.RandomState(0)},
    ],
    ids=lambda options: ",".join(options),
)
def test_calls_that_people_write_give_scikit_learns_converged_model(options):
    y = np.where(X[:, 0] > 1, 1, Y)
    theirs = scikit_learns(**options | {"tol": 1e-10, "max_iter": 10**5})
    ours = LogisticRegression(**options)
    assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=2e-3)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer"),
        (LinearSVC("l1", "hinge"), "squared_hinge"),
        (LogisticRegressionCV(use_legacy_attributes=True), "use_legacy_attributes"),
        (LogisticRegression(learning_rate=0.1), "learning_rate"),
        (LogisticRegression(solver="gd", l1_ratio=1), "gd"),
    ],
)
def test_what_is_missing_is_refused_by_name(estimator, name):
    with pytest.raises(ValueError, match=name):
        estimator.fit(X, Y)


@pytest.mark.parametrize("estimator", [*LINEAR, SVC(kernel="linear"), SVC(probability=True)])
def test_inside_other_estimators(estimator):
    wrappers = [
        make_pipeline(StandardScaler(), estimator),
        GridSearchCV(estimator, {"class_weight": [None, "balanced"]}, cv=2),
        BaggingClassifier(estimator, 3, random_state=0),
        CalibratedClassifierCV(estimator, cv=2),
    ]
    if getattr(estimator, "kernel", "linear") == "linear":
        wrappers.append(make_pipeline(SelectFromModel(estimator, threshold="0.1*mean"), estimator))
    for wrapper in wrappers:
        fitted = clone(wrapper).fit(X, Y)
        assert fitted.score(X, Y) > 0.8
        assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.parametrize("estimator", [*LINEAR, SVC()])
def test_weights_are_routed(estimator):
    weights = 1.0 + 5 * Y
    expected = clone(estimator).fit(X, Y, weights).decision_function(X)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(estimator).set_fit_request(sample_weight=True))
        assert_allclose(pipeline.fit(X, Y, sample_weight=weights).decision_function(X), expected)


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
@pytest.mark.parametrize(("alpha", "C"), [(10, 0.1), (0, np.inf)])
def test_alpha_is_the_inverse_of_c(solver, alpha, C):
    model = LogisticRegression(alpha=alpha, solver=solver).fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(C=C).fit(X, Y).coef_)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegression(alpha=alpha, C=C).fit(X, Y)


@pytest.mark.parametrize("ignored", [{"C": 4}, {"alpha": 4}, {"l1_ratio": 0.5}])
def test_no_penalty_says_what_it_ignores(ignored):
    with pytest.warns(UserWarning, match="penalty=None"):
        model = LogisticRegression(penalty=None, **ignored).fit(X, Y)
    assert_array_equal(model.coef_, LogisticRegression(C=np.inf).fit(X, Y).coef_)


@pytest.mark.parametrize(
    "estimator",
    [
        *LINEAR,
        LogisticRegression(l1_ratio=1),
        LogisticRegression(alpha=0),
        LogisticRegression(solver="liblinear", intercept_scaling=0.1),
        LogisticRegression(solver="liblinear", l1_ratio=0.5),
        LogisticRegressionCV(alphas=[1, 2], l1_ratios=[0.5]),
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_to_sklearn(estimator, classes):
    X, y = base(classes=classes)
    ours = clone(estimator).fit(X, y)
    twin = ours.to_sklearn()
    assert type(twin).__module__.startswith("sklearn.")
    assert_allclose(twin.decision_function(X), ours.decision_function(X))
    if hasattr(ours, "predict_proba"):
        assert_allclose(twin.predict_proba(X), ours.predict_proba(X))


@pytest.mark.filterwarnings("error:'C' was deprecated")
@pytest.mark.filterwarnings("ignore:scipy.optimize:DeprecationWarning")  # from scikit-learn 1.6
@pytest.mark.filterwarnings("ignore:The solver 'liblinear' was deprecated")  # in 1.10
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(alpha=20),
        LogisticRegression(C=0.05, l1_ratio=1, solver="liblinear"),
        SoftmaxRegression(C=0.05, l1_ratio=0.5),
    ],
)
def test_scikit_learn_refits_its_twin_to_the_same_model(estimator):
    twin = clone(estimator).fit(X, Y).to_sklearn()
    refitted = clone(twin).set_params(tol=1e-8, max_iter=10**4).fit(X, Y)
    assert_allclose(refitted.predict_proba(X), twin.predict_proba(X), atol=2e-3)
