"""LogisticRegressionCV: its scores and its choice, also on folds that lack something."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import brier_score_loss, get_scorer, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

from fastlin import LogisticRegression, LogisticRegressionCV
from tests.oracles import base

X, Y = base(noise=0.5)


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


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_routing_with_nothing_to_route(scoring):
    model = LogisticRegressionCV(Cs=[1], scoring=scoring)
    expected = model.fit(X, Y).score(X, Y)
    with sklearn.config_context(enable_metadata_routing=True):
        assert model.fit(X, Y).score(X, Y) == expected


def sorted_classes():
    X, y = base(300, classes=3)
    return X[np.argsort(y, kind="stable")], np.sort(y)


def test_a_fold_that_lacks_a_class_does_not_spoil_the_refit():
    X, y = sorted_classes()
    splits = [(y < 2, y == 2), (np.arange(0, 300, 2), np.arange(1, 300, 2))]
    model = LogisticRegressionCV(Cs=[0.01, 1], cv=splits, tol=1e-12).fit(X, y)
    expected = LogisticRegression(C=1, tol=1e-12).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


def test_folds_that_lack_a_class_are_averaged_on_the_classes_they_have():
    X, y = sorted_classes()
    every = np.arange(300)
    splits = [(y != absent, every) for absent in range(3)]
    model = LogisticRegressionCV(Cs=[1], cv=splits, refit=False, tol=1e-12).fit(X, y)
    # Each fold gives one difference of two classes; the three are reconciled by least squares.
    pairs = [LogisticRegression(tol=1e-12).fit(X[train], y[train]) for train, _ in splits]
    differences = [np.append(pair.coef_, pair.intercept_) for pair in pairs]
    expected = np.linalg.lstsq([[0, -1, 1], [-1, 0, 1], [-1, 1, 0]], differences)[0]
    assert_allclose(np.column_stack([model.coef_, model.intercept_]), expected, atol=1e-4)


@pytest.mark.parametrize("refit", [True, False])
def test_a_class_of_zero_weight_is_left_out(refit):
    X, y = sorted_classes()
    model = LogisticRegressionCV(Cs=[1], class_weight={1: 0}, refit=refit).fit(X, y)
    assert model.intercept_[1] == -1e30
    assert np.abs(model.intercept_[[0, 2]]).max() < 10
    assert set(model.predict(X)) == {0, 2}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("fault", ["trains on one class", "tests one class", "tests no weight"])
def test_an_unusable_fold_has_no_say(fault, refit):
    rows, weights = np.arange(200), 1.0 * (np.arange(200) >= 10)
    bad = {
        "trains on one class": (Y == 0, rows),
        "tests one class": (rows, Y == 0),
        "tests no weight": (rows, rows[:10]),
    }[fault]
    good = list(KFold(3).split(X))
    options = {"Cs": [1e-4, 1], "l1_ratios": [1], "scoring": "roc_auc", "refit": refit}
    expected = LogisticRegressionCV(cv=good, **options).fit(X, Y, weights)
    with pytest.warns(UserWarning, match="Only 3 of 4 folds"):
        model = LogisticRegressionCV(cv=[bad, *good], **options).fit(X, Y, weights)
    assert model.C_ == expected.C_ == 1
    assert np.isnan(model.scores_[0]).all()
    assert_allclose(model.coef_, expected.coef_, atol=1e-2)


def test_no_usable_fold_is_an_error():
    with pytest.raises(ValueError, match="No fold has 2 classes"):
        LogisticRegressionCV(cv=[(Y == 0, Y == 1)]).fit(X, Y)
    with pytest.raises(ValueError, match="No fold could be scored"):
        LogisticRegressionCV(scoring=lambda *_: np.nan).fit(X, Y)


def test_a_scorer_is_told_of_classes_that_its_fold_lacks():
    X, y = sorted_classes()
    options = {"Cs": [0.1, 1], "cv": [(np.arange(300), y < 2)]}
    scorer = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    scores = LogisticRegressionCV(scoring=scorer, **options).fit(X, y).scores_
    assert_allclose(scores, LogisticRegressionCV(**options).fit(X, y).scores_)


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize("names", [["no", "yes"], [1, 2]])
def test_the_second_class_is_the_positive_one(scoring, names):
    model = LogisticRegressionCV(Cs=[0.1, 1], scoring=scoring)
    expected = model.fit(X, Y).scores_
    assert_array_equal(model.fit(X, np.array(names)[Y]).scores_, expected)


@pytest.mark.parametrize("refit", [True, False])
def test_a_tie_goes_to_the_first_c_and_then_the_first_ratio(refit):
    def all_but_the_empty_model(model, *_):
        return float(model.coef_.any())

    options = {"Cs": [1e-4, 1], "l1_ratios": [1, 0], "scoring": all_but_the_empty_model}
    model = LogisticRegressionCV(refit=refit, **options).fit(X, Y)
    assert (model.C_, model.l1_ratio_) == pytest.approx((1e-4, 0))


@pytest.mark.filterwarnings("ignore:The best C")
@pytest.mark.parametrize(("alphas", "Cs"), [(5, 5), ([100, 0.5, 0], [0.01, 2, np.inf])])
def test_alphas_are_inverse_cs(alphas, Cs):
    model, expected = LogisticRegressionCV(alphas=alphas), LogisticRegressionCV(Cs=Cs)
    assert_allclose(model.fit(X, Y).scores_, expected.fit(X, Y).scores_)
    for fitted in model, expected:
        assert_allclose(fitted.alphas_, 1 / expected.Cs_)
        assert fitted.alpha_ == pytest.approx(1 / expected.C_)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegressionCV(alphas=alphas, Cs=Cs).fit(X, Y)


@pytest.mark.parametrize(("scoring", "classes"), [(None, 2), ("roc_auc", 2), ("neg_log_loss", 3)])
def test_score_on_a_shuffled_dask_table(scoring, classes):
    X, y = base(classes=classes)
    table, names = pd.DataFrame(X, columns=list("abcd")).assign(y=y, w=1.0 + y), list("abcd")
    model = LogisticRegressionCV(Cs=[1], scoring=scoring).fit(table[names], y)
    rows = dd.from_pandas(table, npartitions=4).shuffle("a", shuffle_method="disk")
    expected = model.score(table[names], y, table.w)
    assert model.score(rows[names], rows.y, rows.w) == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_brier_score"])
def test_offsets_penalty_weights_and_bounds_count_in_every_fold(scoring):
    table, offset, Cs = pd.DataFrame(X[:, 1:], columns=list("abc")), X[:, 0], [0.01, 1]
    shared = {"penalty_weights": {"a": 0, "c": 20}, "bounds": (-0.3, 0.4), "tol": 1e-12}
    model = LogisticRegressionCV(Cs=Cs, cv=KFold(3), scoring=scoring, **shared)
    model.fit(table, Y, offset=offset)
    metric = {None: log_loss, "roc_auc": roc_auc_score, "neg_brier_score": brier_score_loss}[
        scoring
    ]

    def score(fitted, rows):
        p = fitted.predict_proba(table.iloc[rows], offset[rows])[:, 1]
        return metric(Y[rows], p) * (1 if scoring == "roc_auc" else -1)

    def fit(C, rows):
        return LogisticRegression(C=C, **shared).fit(table.iloc[rows], Y[rows], offset=offset[rows])

    expected = [[score(fit(C, train), test) for C in Cs] for train, test in KFold(3).split(X)]
    assert_allclose(model.scores_[:, 0], expected, atol=1e-5)
    assert_allclose(model.coef_, fit(model.C_, slice(None)).coef_, atol=1e-4)
    if scoring:
        assert model.score(table, Y, offset=offset) == pytest.approx(score(model, slice(None)))
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(table)


MARKS = np.column_stack([Y, X[:, 1] > 0.8, np.arange(200) == 3, np.zeros(200)]).astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("scoring", ["accuracy", "f1_micro", "f1_macro", "jaccard_samples"])
def test_multilabel_scores_are_those_of_separate_fits(scoring, container):
    marks, Cs = container(MARKS), [0.01, 3]
    model = LogisticRegressionCV(Cs=Cs, cv=3, scoring=scoring, tol=1e-12).fit(X, marks)
    separate = {C: LogisticRegression(C=C, tol=1e-12) for C in Cs}
    expected = [cross_val_score(separate[C], X, MARKS, cv=KFold(3), scoring=scoring) for C in Cs]
    assert_allclose(model.scores_[:, 0].T, expected)
    assert_allclose(model.coef_, separate[model.C_].fit(X, marks).coef_, atol=1e-4)
    assert type(model.predict(X)) is type(marks)


def test_multilabel_is_scored_by_the_mean_log_loss_and_averaged_where_a_label_varies():
    model = LogisticRegressionCV(Cs=[1], cv=2, refit=False, tol=1e-12).fit(X, MARKS)
    folds = [
        LogisticRegression(tol=1e-12).fit(X[rows], MARKS[rows]) for rows, _ in KFold(2).split(X)
    ]
    p = folds[0].predict_proba(X[:100])
    losses = [log_loss(MARKS[:100, j], p[:, j], labels=[0, 1]) for j in range(4)]
    assert model.scores_[0, 0, 0] == pytest.approx(-np.mean(losses), abs=1e-5)
    assert_allclose(model.coef_[0], (folds[0].coef_[0] + folds[1].coef_[0]) / 2, atol=1e-4)
    assert model.intercept_[2] == pytest.approx(folds[1].intercept_[2], abs=1e-4)
    assert not model.predict(X)[:, 3].any()
