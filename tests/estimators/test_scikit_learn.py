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
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastlin import SVC, LinearSVC, LogisticRegression, LogisticRegressionCV, SoftmaxRegression
from tests.oracles import base

X, Y = base(noise=0.5)
LINEAR = [LogisticRegression(), SoftmaxRegression(), LogisticRegressionCV(Cs=[1, 2]), LinearSVC()]


@pytest.mark.filterwarnings("ignore:The best C")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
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
    theirs = linear_model.LogisticRegression(**options | {"tol": 1e-10, "max_iter": 10**5})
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


@pytest.mark.parametrize("estimator", LINEAR)
@pytest.mark.parametrize("classes", [2, 3])
def test_to_sklearn(estimator, classes):
    X, y = base(classes=classes)
    ours = clone(estimator).fit(X, y)
    twin = ours.to_sklearn()
    assert type(twin).__module__.startswith("sklearn.")
    assert_allclose(twin.decision_function(X), ours.decision_function(X))
    if hasattr(ours, "predict_proba"):
        assert_allclose(twin.predict_proba(X), ours.predict_proba(X))


@pytest.mark.filterwarnings("ignore:The best C")
@pytest.mark.parametrize("scoring", [None, "accuracy", "f1_macro"])
@pytest.mark.parametrize("classes", [2, 3])
def test_cross_validation_scores_are_those_of_separate_fits(scoring, classes):
    X, y = base(classes=classes)
    Cs, ratios, folds = [10, 0.1, 1], [0, 0.7], KFold(3)
    shared = {"class_weight": "balanced", "tol": 1e-12}
    model = LogisticRegressionCV(Cs=Cs, l1_ratios=ratios, cv=folds, scoring=scoring, **shared)
    model.fit(X, y)
    scoring = scoring or "neg_log_loss"
    expected = [
        [
            cross_val_score(
                LogisticRegression(C=C, l1_ratio=r, **shared), X, y, cv=folds, scoring=scoring
            )
            for C in Cs
        ]
        for r in ratios
    ]
    assert_allclose(model.scores_, np.transpose(expected, (2, 0, 1)), atol=1e-5)
    assert model.coefs_paths_.shape == (3, 2, 3, len(model.coef_), 5)
    best = model.scores_.mean(axis=0)[ratios.index(model.l1_ratio_), Cs.index(model.C_)]
    assert best == pytest.approx(model.scores_.mean(axis=0).max())
    refit = LogisticRegression(C=model.C_, l1_ratio=model.l1_ratio_, **shared).fit(X, y)
    assert_allclose(model.coef_, refit.coef_, atol=1e-4)


def test_a_best_c_at_the_edge_warns():
    with pytest.warns(UserWarning, match="edge of the grid"):
        LogisticRegressionCV(Cs=[1e-4, 1e-3, 1e-2]).fit(X, Y)


def test_without_refit_the_folds_are_averaged():
    model = LogisticRegressionCV(Cs=[1.0], refit=False).fit(X, Y)
    assert_allclose(model.coef_, model.coefs_paths_.mean(axis=0)[0, 0, :, :-1])


def test_groups_and_weights_are_routed_to_splitter_and_scorer():
    groups, weights = np.arange(200) % 7, 1.0 + Y
    splits = list(GroupKFold(3).split(X, Y, groups))
    expected = LogisticRegressionCV(Cs=[1], cv=splits, scoring="accuracy").fit(X, Y, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("accuracy").set_score_request(sample_weight=True)
        model = LogisticRegressionCV(Cs=[1], cv=GroupKFold(3), scoring=scorer)
        assert_allclose(model.fit(X, Y, weights, groups=groups).scores_, expected.scores_)
