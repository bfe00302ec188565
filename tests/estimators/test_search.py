"""GridSearchCV gives what scikit-learn's search gives, which fits each candidate on its own."""

import pickle
import signal
import threading
import time
import warnings

import distributed
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from fastlin.estimators.linear_svc import LinearSVC
from fastlin.estimators.linear_svr import LinearSVR
from fastlin.estimators.logistic import LogisticRegression, SoftmaxRegression
from fastlin.estimators.one_class import OneClassSVM
from fastlin.estimators.search import GridSearchCV
from fastlin.estimators.svc import SVC, NuSVC
from fastlin.estimators.svr import SVR, NuSVR
from fastlin.solvers.monitor import Abandoned, Monitor
from fastlin.training.measures import MEASURES
from fastlin.training.search import kernel, linear
from fastlin.training.search.dataset import Dataset, Subset
from tests.oracles import base

X, Y = base(noise=0.5)
X3, Y3 = base(classes=3, noise=0.5)
TARGETS = np.sin(X[:, 0]) + X[:, 1] + 0.1 * np.cos(np.arange(200))
WEIGHTS = np.arange(200) % 4 * 0.5
EXACT = {"tol": 1e-9}
CS = {"C": [10, 0.1, 1]}
FOLDS = KFold(3, shuffle=True, random_state=0)


def compare(estimator, grid, X, y, params=None, atol=1e-5, **options):
    """Returns fastlin's search."""
    options, params = {"cv": FOLDS, **options}, params or {}
    ours = GridSearchCV(estimator, grid, **options).fit(X, y, **params)
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y, **params)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        if key == "params":
            assert found == expected
            continue
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), key
        if key.startswith("param_"):
            assert found.tolist() == expected.tolist()
        elif key.startswith("rank_"):  # rounding may settle a near tie either way
            means = theirs.cv_results_[key.replace("rank_", "mean_")]
            if np.array_equal(ours.cv_results_[key.replace("rank_", "mean_")], means, True):
                assert_array_equal(found, expected)
            assert (found[:, None] < found)[means[:, None] > means + 2 * atol].all()
        elif not key.endswith("_time"):
            assert_allclose(found, expected, atol=atol, err_msg=key)
    public = {name for name in vars(theirs) if name.endswith("_") and name[0] != "_"}
    assert public == {name for name in vars(ours) if name.endswith("_")}
    for name in public & {"best_index_", "best_params_", "n_splits_", "multimetric_"}:
        assert getattr(ours, name) == getattr(theirs, name)
    assert_allclose(getattr(ours, "best_score_", 0), getattr(theirs, "best_score_", 0), atol=atol)
    return ours


@pytest.fixture
def shared_only(monkeypatch):
    """Neither scikit-learn's search nor separate fits may do the work."""

    def refuse(*_, **__):
        pytest.fail("A fit was made on its own.")

    monkeypatch.setattr(linear, "fit_alone", refuse)
    monkeypatch.setattr(kernel, "fit_alone", refuse)
    monkeypatch.setattr("fastlin.estimators.search.evaluation.Evaluation._run_plainly", refuse)
    monkeypatch.setattr("fastlin.estimators.search.grid.CannotShare", ())


def spread(estimator, X, y=None):
    """A score that any change in the model moves."""
    respond = getattr(estimator, "decision_function", estimator.predict)
    return np.tanh(respond(X)).std()


CLASSIFIERS = [
    (LogisticRegression(**EXACT), CS | {"l1_ratio": [0, 0.5], "class_weight": [None, "balanced"]}),
    (SoftmaxRegression(**EXACT), {"alpha": [0.1, 10], "fit_intercept": [True, False]}),
    (LinearSVC(tol=1e-11), CS | {"loss": ["hinge", "squared_hinge"]}),
    (SVC(**EXACT), CS | {"gamma": ["scale", 2], "class_weight": ["balanced", None]}),
    (SVC(**EXACT, break_ties=False), CS | {"kernel": ["linear", "poly"]}),
    (NuSVC(**EXACT), {"nu": [0.4, 0.6]}),
]


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize(("X", "y"), [(X, Y), (sparse.csr_array(X3), np.array([*"cab"])[Y3])])
@pytest.mark.parametrize(("estimator", "grid"), CLASSIFIERS)
def test_classifiers(estimator, grid, X, y):
    scoring = {"accuracy": "accuracy", "spread": spread}
    compare(estimator, grid, X, y, scoring=scoring, refit="accuracy", atol=1e-4)


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVR(**EXACT), CS | {"epsilon": [0.05, 0.3], "kernel": ["rbf", "linear"]}),
        (NuSVR(**EXACT), CS | {"gamma": ["scale", 1]}),
        (LinearSVR(tol=1e-11), CS),
    ],
)
def test_regressors(estimator, grid):
    scoring = {"r2": "r2", "spread": spread}
    compare(estimator, grid, X, TARGETS, scoring=scoring, refit="r2", return_train_score=True)


@pytest.mark.usefixtures("shared_only")
def test_a_one_class_svm_needs_no_y():
    compare(OneClassSVM(**EXACT), {"nu": [0.1, 0.5], "gamma": [0.1, 1]}, X, None, scoring=spread)


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize("scoring", [None, "f1_macro", spread])
def test_a_precomputed_kernel(scoring):
    compare(SVC(kernel="precomputed", **EXACT), CS, (1 + X3 @ X3.T) ** 2 / 9, Y3, scoring=scoring)


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize("estimator", [SVC(**EXACT), SVR(**EXACT)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_many_features_share_their_distances(estimator, is_sparse, monkeypatch):
    made, distances = [], kernel.Distances
    monkeypatch.setattr(kernel, "Distances", lambda *given: made.append(1) or distances(*given))
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = rng.normal(5, 1, (300, 600)) + 0.2 * np.eye(3, 600).repeat(50, axis=1)[y, :600]
    if is_sparse:
        X = (
            sparse.random(300, 9000, 0.008, "csr", random_state=0)
            + sparse.eye(3, 9000, format="csr")[y]
        )
    scoring = {"own": None, "spread": spread}
    compare(estimator, CS | {"gamma": ["scale", 0.01]}, X, y, scoring=scoring, refit=False)
    assert made == [1]


@pytest.mark.usefixtures("shared_only")
def test_large_linear_problems_lend_each_other_curvature():
    X, y = base(rows=6000, columns=150, noise=1.0)
    assert linear._go_together(LogisticRegression()._fit_settings(), fold_of(X, y))
    compare(LogisticRegression(**EXACT), CS, np.asfortranarray(X), y, scoring="neg_log_loss")


def fold_of(X, y):
    return linear.Fold(0, *[Subset(Dataset(X, y, []), np.arange(len(y) * 2 // 3))] * 2)


WEIGHS = pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="Scores ignore weights.")


@pytest.mark.parametrize("weights", [None, pytest.param(WEIGHTS, marks=WEIGHS)])
@pytest.mark.parametrize("y", [Y, Y3, TARGETS])
def test_the_measures_are_the_scorers(y, weights, monkeypatch):
    is_regression, is_binary = y is TARGETS, y is Y
    names = [
        name
        for name, measure in MEASURES.items()
        if (measure.needs == "values") == is_regression and (is_binary or not measure.binary)
    ]
    monkeypatch.setattr("fastlin.estimators.search.judge.Judge._call", None)
    estimator = SVR(**EXACT) if is_regression else LogisticRegression(**EXACT)
    tied = np.round(X3 if y is Y3 else X)
    params = {} if weights is None else {"sample_weight": weights}
    options = {"scoring": names, "refit": False, "return_train_score": True}
    compare(estimator, {"C": [0.01, 10]}, tied, y, params, error_score="raise", **options)


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize("estimator", [SVC(**EXACT), LogisticRegression(**EXACT)])
def test_weights_groups_and_repeated_rows(estimator):
    estimator = clone(estimator).set_params(class_weight="balanced")
    params = {"sample_weight": WEIGHTS, "groups": np.arange(200) % 7}
    compare(estimator, CS, X3, Y3, params, cv=GroupKFold(3))
    bootstrap = [(np.random.default_rng(0).integers(150, size=200), np.arange(150, 200))]
    compare(estimator, CS, X3, Y3, cv=bootstrap, scoring=spread)


@WEIGHS
def test_a_scorer_that_takes_no_weights_is_named():
    with pytest.warns(UserWarning, match="spread.* does not support sample_weight"):
        GridSearchCV(SVC(), CS, scoring=spread).fit(X, Y, sample_weight=WEIGHTS)
    unweighted = make_scorer(lambda truth, guess: np.mean(truth == guess))
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        compare(SVC(**EXACT), CS, X, Y, {"sample_weight": WEIGHTS}, scoring=unweighted)


@pytest.mark.usefixtures("shared_only")
@pytest.mark.parametrize("is_weighted", [True, False])
def test_routed_metadata(is_weighted):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SVC(**EXACT).set_fit_request(sample_weight=True)
        scorer = get_scorer("accuracy").set_score_request(sample_weight=is_weighted)
        params = {"sample_weight": WEIGHTS, "groups": np.arange(200) % 7}
        compare(estimator, CS, X, Y, params, cv=GroupKFold(3), scoring=scorer)


@pytest.mark.usefixtures("shared_only")
def test_an_offset_counts_in_the_scores_whether_or_not_it_is_routed():
    table, offset = pd.DataFrame(X[:, 1:], columns=[*"abc"]), X[:, 0]
    estimator = LogisticRegression(penalty_weights={"b": 30}, **EXACT)
    plain = GridSearchCV(estimator, CS, cv=FOLDS).fit(table, Y, offset=offset)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(offset=True).set_score_request(offset=True)
        routed = compare(estimator, CS, table, Y, {"offset": offset})
    assert_allclose(plain.cv_results_["mean_test_score"], routed.cv_results_["mean_test_score"])


class CountedScaler(StandardScaler):
    fits = 0

    def fit(self, X, y=None, sample_weight=None):
        CountedScaler.fits += 1
        return super().fit(X, y, sample_weight)


@pytest.mark.usefixtures("shared_only")
def test_earlier_steps_are_fitted_once_for_each_fold():
    CountedScaler.fits = 0
    grid = {"svc__C": [1, 10], "svc__gamma": [0.1, 1], "countedscaler__with_std": [True, False]}
    GridSearchCV(make_pipeline(CountedScaler(), SVC()), grid, cv=3, refit=False).fit(X, Y)
    assert CountedScaler.fits == 2 * 3


@pytest.mark.usefixtures("shared_only")
def test_a_grid_may_replace_the_steps_of_a_pipeline():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())]).set_output(
        transform="pandas"
    )
    grid = [
        {"model": [SVC(**EXACT)], "model__C": [1, 10], "scale": [MinMaxScaler(), "passthrough"]},
        {"model": [LogisticRegression(**EXACT)], "model__class_weight": [{0: 2}, None]},
    ]
    table, params = (
        pd.DataFrame(X3 * [1, 9, 1, 1], columns=[*"abcd"]),
        {"model__sample_weight": WEIGHTS},
    )
    scoring = {"accuracy": "accuracy", "spread": spread}
    search = compare(pipeline, grid, table, pd.Series(Y3), params, scoring=scoring, refit="spread")
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(table), search.predict(table))


@pytest.mark.usefixtures("shared_only")
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_training_rows_are_scored_as_the_pipeline_would_transform_them():
    levels = np.round(4 * X).astype(int)
    pipeline = make_pipeline(TargetEncoder(shuffle=False), LogisticRegression(**EXACT))
    options = {"scoring": "neg_log_loss", "return_train_score": True}
    compare(pipeline, {"logisticregression__C": [0.1, 1]}, levels, Y, **options)


def test_a_step_that_fails_on_held_out_rows_fails_the_score():
    levels = np.column_stack([Y, np.arange(200) == 7])
    with pytest.warns(UserWarning, match="Scoring failed"):
        compare(make_pipeline(OneHotEncoder(), SVC()), {"svc__C": [1]}, levels, Y, error_score=0)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(probability=True), CS),
        (SVC(kernel=lambda A, B: A @ B.T), CS),
        (SVC(max_iter=2), CS),
        (LogisticRegression(), CS | {"max_iter": [1, 2]}),
        (LogisticRegression(solver="gd"), CS),
        (DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fits_that_cannot_share_are_those_of_scikit_learns_search(estimator, grid):
    scoring = "neg_log_loss" if hasattr(estimator, "predict_proba") else spread
    compare(estimator, grid, X, Y, scoring=scoring, cv=ShuffleSplit(2, random_state=0), atol=1e-3)


def test_a_subclass_fits_in_its_own_way():
    class Contrary(SVC):
        def fit(self, X, y):
            return super().fit(X, 1 - y)

    assert GridSearchCV(Contrary(), CS).fit(X, Y).best_score_ < 0.5


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.parametrize("estimator", [SVC(**EXACT), LogisticRegression(**EXACT)])
def test_failed_fits_get_the_error_score(estimator, error_score):
    cv = [(np.flatnonzero(Y == 0), np.arange(200)), *FOLDS.split(X)]
    options = {"error_score": error_score, "return_train_score": True}
    with pytest.warns(FitFailedWarning, match="6 fits failed out of a total of 12"):
        compare(estimator, {"C": [1, -1, 9]}, X, Y, cv=cv, refit=False, **options)
    with pytest.warns(FitFailedWarning, match="3 fits failed"):
        compare(estimator, {"C": [1, -1, 9]}, X, Y, scoring=["f1"], refit="f1", **options)
    with pytest.raises(ValueError, match="only one class"):
        GridSearchCV(estimator, CS, cv=cv, error_score="raise").fit(X, Y)


@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()])
def test_bad_input_is_reported(estimator):
    with pytest.raises(ValueError, match=r"(?s)All the 15 fits failed.*X contains NaN in column 2"):
        GridSearchCV(estimator, CS).fit(np.where(np.arange(4) == 2, np.nan, X), Y)
    with pytest.raises(ValueError, match="Invalid parameter 'D'"):
        GridSearchCV(estimator, {"D": [1]}).fit(X, Y)
    with pytest.raises(ValueError, match="refit must be set"):
        GridSearchCV(estimator, CS, scoring=["f1", "recall"]).fit(X, Y)
    with pytest.raises(ValueError, match="error_score"):
        GridSearchCV(estimator, CS, error_score="ignore").fit(X, Y)
    with pytest.raises(ValueError, match="must return a number"):
        GridSearchCV(estimator, CS, scoring=lambda *_: "good").fit(X, Y)


@pytest.mark.parametrize("estimator", [SVC(**EXACT), LogisticRegression(**EXACT)])
def test_folds_that_lack_a_class(estimator):
    order = np.argsort(Y3, kind="stable")
    with warnings.catch_warnings(action="ignore"):
        scoring = ["accuracy", "f1_macro", "balanced_accuracy"]
        compare(estimator, CS, X3[order], Y3[order], cv=KFold(2), scoring=scoring, refit=False)


def test_the_positive_class_is_scikit_learns():
    compare(SVC(**EXACT), CS, X, Y + 1, scoring="f1")
    compare(SVC(**EXACT), CS, X, Y, scoring=make_scorer(f1_score, pos_label=0))


def test_callables_may_give_several_scores_and_choose_the_best():
    def both(estimator, X, y):
        return {"support": len(estimator.support_), "first": estimator.support_.min()}

    def fewest(results):
        return int(results["mean_test_support"].argmin())

    compare(SVC(**EXACT), CS, X, Y, scoring=both, refit=fewest)


def test_fits_that_fall_short_are_counted_in_one_warning():
    search = GridSearchCV(LogisticRegression(), {"max_iter": [1, 50]}, cv=3, refit=False)
    with pytest.warns(ConvergenceWarning, match="3 of the search's 6 fits.*max_iter") as caught:
        search.fit(X, Y)
    assert len(caught) == 1


def test_one_bar_covers_the_search(capsys):
    grid = {"svc__C": [1, 2], "svc__gamma": [1, 2]}
    GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3, verbose=1).fit(X, Y)
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.count("\n") == 1
    assert "12/12" in printed.err


@pytest.mark.parametrize("estimator", [SVC(), SVC(probability=True), LinearSVR()])
def test_ctrl_c_ends_the_search_and_its_fits(estimator, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.siginterrupt(signal.SIGINT, False)  # as polars has it: waits are taken up again
    search = GridSearchCV(estimator, CS, n_jobs=1).fit(X, Y)
    before, out_of_time, ended = search.cv_results_, Monitor.out_of_time, threading.Event()

    def run_until_abandoned(monitor):
        time.sleep(0.1)  # until the caller waits
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            for _ in range(1000):
                out_of_time(monitor)
                time.sleep(0.01)
        except Abandoned:
            ended.set()
            raise

    monkeypatch.setattr(Monitor, "clock", run_until_abandoned)
    monkeypatch.setattr(
        "fastlin.training.search.kernel.follow_small_pairs",
        lambda *given: run_until_abandoned(given[-1]),
    )
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, Y)
    assert ended.wait(5)
    assert search.cv_results_ is before


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2, error_score="raise")

    def failing(search):
        results = check_estimator(search, on_fail=None)
        return {result["check_name"] for result in results if result["status"] == "failed"}

    assert failing(search) <= failing(model_selection.GridSearchCV(**search.get_params(deep=False)))


AT_WORK = [threading.Event(), threading.Event()]


def with_worker(estimator, X, y):
    """It waits for the other worker, as Dask would not move tasks that are as short as these."""
    worker = distributed.get_worker().name
    AT_WORK[worker].set()
    if not AT_WORK[1 - worker].wait(30):
        raise TimeoutError("The other worker got no task.")
    return {"accuracy": estimator.score(X, y), "worker": worker}


def test_the_groups_spread_over_a_dask_cluster():
    grid = {"C": [1, 10], "gamma": [0.1, 0.3, 1]}
    local = {"processes": False, "protocol": "inproc://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        search = GridSearchCV(
            SVC(), grid, scoring=with_worker, refit="accuracy", error_score="raise"
        ).fit(X3, Y3)
        pipeline = make_pipeline(StandardScaler(), SVC())
        piped = GridSearchCV(pipeline, {"svc__C": [1, 10]}).fit(X3, Y3)
    results = search.cv_results_
    assert {*np.ravel([results[f"split{fold}_test_worker"] for fold in range(5)])} == {0, 1}
    expected = GridSearchCV(SVC(), grid).fit(X3, Y3).cv_results_["mean_test_score"]
    assert_allclose(results["mean_test_accuracy"], expected)
    assert piped.best_score_ == clone(piped).fit(X3, Y3).best_score_


class TaskLog:
    """A callback. Its copies write to the one list."""

    def __init__(self):
        self.write = (names := []).append
        self.names = names

    def setup(self, estimator, context): ...

    def teardown(self, estimator, context): ...

    def on_fit_task_begin(self, estimator, context):
        self.write(context.task_name)

    def on_fit_task_end(self, estimator, context): ...


def test_callbacks_see_every_fit_also_in_a_clone():
    pytest.importorskip("sklearn.callback")
    theirs, ours = TaskLog(), TaskLog()
    for kind, log in (model_selection.GridSearchCV, theirs), (GridSearchCV, ours):
        search = kind(LogisticRegression(), {"C": [0.1, 1]}, cv=3, n_jobs=1)
        clone(search.set_callbacks(log)).fit(*base(90))
    assert ours.names == theirs.names
    assert len(ours.names) > 6
