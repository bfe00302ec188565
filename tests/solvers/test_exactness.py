"""At default settings, fits end within tol of an independent solver's optimum."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from fastlin import SVC, LinearSVC, LogisticRegression, SoftmaxRegression
from tests.oracles import Linear, awkward, base

seeded = settings(max_examples=120, deadline=None, derandomize=True, database=None)
problems = given(st.integers(0, 599).map(awkward), st.booleans())


def check(estimator, X, y, loss, weights=None, l1_ratio=0.0):
    estimator.fit(X, y, sample_weight=weights)
    problem = Linear(X, y, loss, estimator.C, weights, estimator.fit_intercept, l1_ratio)
    assert estimator.converged_
    assert estimator.objective_ == pytest.approx(problem.objective(estimator), rel=1e-6)
    assert problem.error(estimator) <= 1e-6


@seeded
@problems
def test_logistic(problem, intercept):
    X, y, weights, C = problem
    check(LogisticRegression(C=C, fit_intercept=intercept), X, y, "logistic", weights)


@seeded
@problems
def test_softmax(problem, intercept):
    X, y, weights, C = problem
    check(SoftmaxRegression(C=C, fit_intercept=intercept), X, y, "softmax", weights)


@seeded
@problems
def test_squared_hinge(problem, intercept):
    X, y, weights, C = problem
    check(LinearSVC(C=C, fit_intercept=intercept), X, y, "squared_hinge", weights)


@seeded
@given(st.integers(0, 599).map(awkward), st.sampled_from([0.3, 1.0]))
def test_elastic_net(problem, l1_ratio):
    X, y, weights, C = problem
    check(LogisticRegression(C=C, l1_ratio=l1_ratio), X, y, "logistic", weights, l1_ratio)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
@pytest.mark.parametrize("C", [1e-6, 1.0, 1e4])
def test_raw_bundled_data(load, C):
    X, y = load(return_X_y=True)
    check(LogisticRegression(C=C), X, y, "logistic")
    check(LinearSVC(C=C), X, y, "squared_hinge")


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9, 1e15])
@pytest.mark.parametrize("label", [0, 1])
def test_an_outlier_does_not_hide_its_column(far, label):
    X, y = base(20000)
    X[7, 0], y[7] = far, label
    check(LogisticRegression(), X, y, "logistic")


def test_signal_in_the_difference_of_two_large_columns():
    X, y = base(3000, 120)
    X[:, 1] += 1e5 * X[:, 0]
    X[:, 0] *= 1e5
    check(LogisticRegression(), X, y, "logistic")


def text_like(rows, columns, classes, seed=0):
    rng = np.random.default_rng(seed)
    words = (columns * rng.random((rows, 30)) ** 4).astype(int)
    y = rng.integers(classes, size=rows)
    words[:, :3] = 20 + 40 * y[:, None] + rng.integers(60, size=(rows, 3))
    places = np.repeat(np.arange(rows), 30), words.ravel()
    return sparse.csr_array((np.full(words.size, 0.2), places), (rows, columns)), y


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("scale", [1, 30])
def test_wide_sparse_logistic(classes, intercept, scale):
    X, y = text_like(400, 5000, classes)
    weights = np.arange(400) % 3
    options = {"C": 5.0, "fit_intercept": intercept}
    ours = LogisticRegression(**options).fit(scale * X, y, weights)
    theirs = linear_model.LogisticRegression(**options, tol=1e-11, solver="newton-cg")
    problem = Linear(scale * X, y, "logistic", 5.0, weights, intercept)
    optimum = problem.objective(theirs.fit(scale * X, y, weights))
    assert problem.objective(ours) == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("wide", [False, True])
def test_a_penalised_intercept_is_liblinears(loss, wide):
    X, y = text_like(400, 5000, 3) if wide else base(300, 5, 3)
    if wide:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    options = {"loss": loss, "intercept_scaling": 2.0, "class_weight": {0: 3, 2: 0.5}, "C": 0.5}
    ours = LinearSVC(**options, tol=1e-10).fit(X, y)
    theirs = svm.LinearSVC(**options, tol=1e-8, max_iter=10**6, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("wide", [False, True])
def test_the_hinge_with_a_free_intercept_is_libsvms(wide):
    X, y = text_like(400, 5000, 2) if wide else base(1500, 8)
    problem = Linear(X, y, "hinge", 2.0)
    theirs = svm.SVC(kernel="linear", C=2.0, tol=1e-7).fit(X.toarray() if wide else X, y)
    ours = LinearSVC(loss="hinge", C=2.0).fit(X, y)
    assert problem.objective(ours) == pytest.approx(problem.objective(theirs), rel=1e-4)
    assert problem.objective(ours) * (1 - ours.gap_) <= problem.objective(theirs)


@pytest.mark.parametrize("C", [1.0, 1e3])
def test_the_hinge_converges_on_unscaled_columns(C):
    X, y = load_breast_cancer(return_X_y=True)
    model = LinearSVC(loss="hinge", C=C).fit(X, y)
    dual = SVC(kernel="linear", C=C).fit(X, y)
    alpha, w = np.abs(dual.dual_coef_[0]), dual.dual_coef_[0] @ dual.support_vectors_
    lower_bound = alpha.sum() - w @ w / 2
    assert lower_bound <= Linear(X, y, "hinge", C).objective(model) <= lower_bound * (1 + 1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kind", ["lasso", "elastic", "svc"])
def test_l1_optimality_conditions_and_exact_zeros(classes, wide, kind):
    X, y = text_like(400, 5000, classes) if wide else base(300, 30, classes)
    C, ratio = (3.0 if wide else 0.05), (0.6 if kind == "elastic" else 1.0)
    model = LinearSVC("l1", C=C) if kind == "svc" else LogisticRegression(C=C, l1_ratio=ratio)
    model.set_params(tol=1e-12).fit(X, y)  # which implies slopes within 1e-3; 1e-10 does not
    problem = Linear(X, y, "squared_hinge" if kind == "svc" else "logistic", C, l1_ratio=ratio)
    gradient = problem.smooth(problem.variables(model))[1]
    slopes, zero = gradient[:, :-1], model.coef_ == 0
    assert 0 < zero.mean() < 1
    assert np.abs(slopes[zero]).max() <= ratio + 1e-3
    assert np.abs(slopes + ratio * np.sign(model.coef_))[~zero].max() <= 1e-3
    assert np.abs(gradient[:, -1]).max() <= 1e-3


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_l1_agrees_with_saga(classes):
    X, y = base(300, 12, classes)
    X[:, 1] = X[:, 0] - X[:, 2]
    options = {"penalty": "elasticnet", "l1_ratio": 0.8, "C": 0.1, "solver": "saga"}
    theirs = linear_model.LogisticRegression(**options, tol=1e-10, max_iter=10**5).fit(X, y)
    ours = LogisticRegression(**options).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("weight", [1, 100, 1e4])
def test_the_hinge_with_a_rare_class(weight):
    X = base(1000)[0]
    y = (X[:, 0] + X[:, 1] ** 2 / 9 > 2.5).astype(int)
    problem = Linear(X, y, "hinge", weights=np.where(y, 1, weight))
    theirs = svm.SVC(kernel="linear", class_weight={0: weight}, tol=1e-7).fit(X, y)
    ours = LinearSVC(loss="hinge", class_weight={0: weight}).fit(X, y)
    assert problem.objective(ours) <= problem.objective(theirs) * (1 + 1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_wide_raw_counts(seed, loss):
    rng = np.random.default_rng(seed)
    X = sparse.csr_array(np.ceil(rng.pareto(0.8, (100, 1200))) * (rng.random((100, 1200)) < 0.03))
    estimator = LogisticRegression() if loss == "logistic" else LinearSVC()
    check(estimator.set_params(max_iter=1000), X, rng.integers(2, size=100), loss)


def test_l1_from_warm_starts_near_and_far():
    X, y = load_digits(return_X_y=True)
    model = LogisticRegression(l1_ratio=1, warm_start=True, max_iter=100)
    for C in np.logspace(-4, -2, 3):
        check(model.set_params(C=C), X, y, "logistic", l1_ratio=1)
    X, y = base()
    model = LogisticRegression(l1_ratio=1, warm_start=True).fit(X, y)
    check(model, 1e4 * X, y, "logistic", l1_ratio=1)
