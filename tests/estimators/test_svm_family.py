"""SVR, NuSVR, NuSVC and OneClassSVM: optimal in float64, and the same as scikit-learn's."""

import _thread
import inspect
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import estimator_checks_generator

import fastlin
from fastlin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor
from tests.oracles import kernel_matrix

MODELS = [SVR, NuSVR, NuSVC, OneClassSVM]
every_model = pytest.mark.parametrize("model", MODELS)
regressors = pytest.mark.parametrize("model", [SVR, NuSVR])


def data(model, rows=200, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = np.sin(2 * X[:, 0]) + X[:, :4] @ [1, -1, 0.5, 0] + rng.normal(size=rows) / 3
    return X + 2 * (model is OneClassSVM), (y > 0).astype(int) if model is NuSVC else y


def values(fitted, X):
    return getattr(fitted, "decision_function", fitted.predict)(X)


def assert_optimal(fitted, y, f, weights=1.0, tol=None):
    """The Karush-Kuhn-Tucker conditions, from the model's coefficients and its scores f."""
    tol, weights = tol or fitted.tol, np.broadcast_to(weights, len(f))
    beta = np.zeros(len(f))
    beta[fitted.support_] = fitted.dual_coef_[0]
    sizes, nu = np.abs(beta), getattr(fitted, "nu", None)
    assert fitted.converged_
    if isinstance(fitted, OneClassSVM):
        bounds, pull = weights, -f
        assert beta.min() >= 0
        assert beta.sum() == pytest.approx(nu * weights.sum())
    else:
        assert abs(beta.sum()) <= 1e-10 * sizes.sum()
    if isinstance(fitted, NuSVC):
        C = sizes.sum() / (nu * weights.sum())
        bounds, pull, tol = C * weights, 1 - (2 * y - 1) * f, C * tol
        assert (beta * (2 * y - 1)).min() >= 0
    elif not isinstance(fitted, OneClassSVM):
        bounds = fitted.C * weights
        pull = np.where(beta, np.sign(beta) * (y - f), np.abs(y - f))
        if nu is None:
            pull -= fitted.epsilon
        else:  # the tube's width is a multiplier, which is zero unless all of ν is spent
            assert sizes.sum() <= nu * bounds.sum() * (1 + 1e-9)
            is_spent = sizes.sum() > nu * bounds.sum() * (1 - 1e-9)
            pull -= is_spent * max(pull[sizes < bounds * (1 - 1e-9)].max(initial=0) - tol / 2, 0)
    assert (sizes <= bounds * (1 + 1e-9)).all()
    assert pull[sizes < bounds * (1 - 1e-9)].max(initial=0) <= tol
    assert pull[sizes > 0].min(initial=0) >= -tol


def scores_in_float64(fitted, X):
    K = kernel_matrix(fitted, X, X[fitted.support_])
    return K @ fitted.dual_coef_[0] + fitted.intercept_


@every_model
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(("rows", "seed"), [(40, 0), (120, 1), (400, 2)])
def test_the_model_is_scikit_learns(model, kernel, rows, seed):
    X, y = data(model, rows, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, rows) if seed else np.ones(rows)
    options = {"kernel": kernel, "gamma": 0.2, "coef0": 1.0, "degree": 2, "tol": 1e-7}
    ours = model(**options).fit(X, y, weights)
    theirs = getattr(svm, model.__name__)(**options).fit(X, y, weights)
    assert_optimal(ours, y, scores_in_float64(ours, X), weights)
    expected = values(theirs, X + 0.1)
    assert_allclose(values(ours, X + 0.1), expected, atol=1e-3 * expected.std())
    for name in "dual_coef_", "intercept_", "n_support_", "support_":
        assert getattr(ours, name).ndim == getattr(theirs, name).ndim
    if kernel == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3 * np.abs(theirs.coef_).max())


@every_model
@pytest.mark.parametrize(
    ("rows", "columns", "options"),
    [
        (900, 4, {}),
        (900, 4, {"kernel": "sigmoid", "gamma": 0.02}),
        (2500, 4, {}),
        (2500, 150, {}),
        (2500, 150, {"cache_size": 2}),
        (5500, 4, {"kernel": "linear"}),
    ],
    ids=str,
)
def test_default_fits_are_optimal_in_float64(model, rows, columns, options):
    X, y = data(model, rows, columns)
    fitted = model(**{"gamma": 1 / columns} | options).fit(X, y)
    if fitted.kernel == "linear":
        f = X @ (fitted.dual_coef_[0] @ X[fitted.support_]) + fitted.intercept_
    else:
        f = scores_in_float64(fitted, X)
    assert_optimal(fitted, y, f)
    assert_allclose(values(fitted, X), f, atol=1e-6)
    assert fitted.history_["objective"][-1] == pytest.approx(fitted.objective_)


@every_model
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("scales", "shifts"),
    [(1e3, 0), ([1e-2, 1, 1e2, 1e4], 0), ([1, 1, 1, 3e6], [0, 0, 0, 1.7e9]), (1e-2, 0)],
    ids=["large", "mixed", "unix time", "small"],
)
def test_the_linear_kernel_takes_few_steps_on_raw_columns(model, scales, shifts, store):
    X, y = data(model, 600)
    X = X * scales + shifts
    fitted = model(kernel="linear", **{"nu": 0.7} if model is NuSVC else {}).fit(store(X), y)
    f = values(fitted, X)
    assert_optimal(fitted, y, f, tol=max(fitted.tol, 1e-13 * abs(fitted.intercept_[0])))
    assert np.max(fitted.n_iter_) < 100
    w = sparse.csr_array(fitted.coef_).toarray()[0]
    terms = fitted.dual_coef_[0, :, None] * X[fitted.support_]
    assert (np.abs(terms.sum(axis=0) - w) <= 1e-7 * np.abs(terms).sum(axis=0)).all()


@every_model
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_on_raw_wide_data(model, store):
    X, y = data(model, 150, 400)
    X[:, 4:] *= np.random.default_rng(0).random((150, 396)) < 0.02
    X[:, :4] *= 300
    fitted = model(kernel="linear").fit(store(X), y)
    assert_optimal(fitted, y, values(fitted, X))


@regressors
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 1e9), (1e-30, 0), (1e-5, 3), (1e12, 0), (1e40, 0)]
)
def test_targets_of_any_scale_are_solved_alike(model, kernel, scale, shift):
    X, y = data(model, 400)
    plain = model(kernel=kernel, tol=1e-8).fit(X, y)
    options = {"epsilon": 0.1 * scale} if model is SVR else {}
    scaled = model(kernel=kernel, C=scale, **options).fit(X, y * scale + shift)
    assert_allclose((scaled.predict(X) - shift) / scale, plain.predict(X), atol=5e-3)
    assert scaled.objective_ / scale**2 == pytest.approx(plain.objective_, rel=1e-4)


@regressors
def test_one_wild_target_does_not_blur_the_rest(model):
    X, y = data(model, 400)
    y[0] = 1e12
    fitted = model().fit(X, y)
    assert_optimal(fitted, y, fitted.predict(X))


@regressors
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [1, 50, 2500])
def test_a_constant_target_is_predicted(model, kernel, rows):
    X = data(model, rows)[0]
    assert_allclose(model(kernel=kernel).fit(X, np.full(rows, 7.0)).predict(X), 7, atol=2e-3)


@every_model
def test_every_kind_of_input_gives_the_same_model(model):
    X, y = data(model)
    X = X.astype(np.float32).astype(float)
    options = {"gamma": 0.25, "tol": 1e-8}
    fitted = model(**options).fit(X, y)
    expected, K = values(fitted, X), kernel_matrix(fitted, X, X)
    for given in X.astype(np.float32), sparse.csc_matrix(X), np.asfortranarray(X):
        assert_allclose(values(model(**options).fit(given, y), X), expected, atol=1e-5)
    given = model(kernel="precomputed", tol=1e-8).fit(K, y)
    assert "dual_coef_" in dict(inspect.getmembers(given))
    assert_allclose(values(given, K), expected, atol=1e-5)
    called = model(kernel=lambda A, B: kernel_matrix(fitted, A, B), tol=1e-8).fit(X, y)
    assert_allclose(values(called, X), expected, atol=1e-5)


@every_model
def test_weights_are_repeated_rows(model):
    X, y = data(model)
    counts = np.arange(len(y)) % 3
    weighted = model(tol=1e-8).fit(X, y, counts)
    repeated = model(tol=1e-8).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-5)
    assert counts[weighted.support_].all()


@every_model
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_saved_model_predicts_the_same(model, kernel, store, tmp_path):
    X, y = data(model)
    fitted = model(kernel=kernel).fit(store(X), y)
    fitted.save(tmp_path / "model.npz")
    loaded = fastlin.load(tmp_path / "model.npz")
    assert type(loaded) is type(fitted.model_)
    assert repr(loaded) == repr(fitted.model_)
    for copy in loaded, pickle.loads(pickle.dumps(fitted)):
        assert_array_equal(values(copy, X), values(fitted, X))
        assert_array_equal(copy.predict(X), fitted.predict(X))


def test_a_regression_without_support_vectors_is_saved(tmp_path):
    X, y = data(SVR)
    fitted = SVR(epsilon=100).fit(X, y)
    fitted.save(tmp_path / "model.npz")
    assert fitted.n_support_ == [0]
    assert_allclose(fastlin.load(tmp_path / "model.npz").predict(X), (y.min() + y.max()) / 2)


@every_model
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [400, 5200])
@pytest.mark.parametrize("budget", [{"max_iter": 1}, {"max_time": 0}], ids=str)
def test_a_budget_warns_and_leaves_a_feasible_model(model, kernel, rows, budget):
    X, y = data(model, rows)
    with pytest.warns(ConvergenceWarning, match=next(iter(budget))) as caught:
        fitted = model(kernel=kernel, tol=1e-9, **budget).fit(X, y)
    assert caught[0].filename == __file__
    assert not fitted.converged_
    assert np.isfinite(values(fitted, X[:9])).all()
    total = 0.5 * rows * (model is OneClassSVM)
    assert fitted.dual_coef_.sum() == pytest.approx(total, abs=1e-8)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SVR(epsilon=-1), "epsilon must be"),
        (SVR(C=np.inf), "C must be finite"),
        (SVR(cache_size="all"), "cache_size must be"),
        (NuSVR(nu=0), "nu must be"),
        (NuSVR(nu=None), "nu must be"),
        (NuSVC(nu=None), "nu must be"),
        (OneClassSVM(nu=1.5), "nu must be"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*data(NuSVC))


@regressors
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_target_must_be_finite(model, value):
    X, y = data(model)
    y[3] = value
    with pytest.raises(ValueError, match="y contains NaN, infinity"):
        model().fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_infeasible_nu_gets_the_largest_feasible_one(kernel):
    X, y = data(NuSVC, 90)[0], np.repeat(["a", "b", "c"], [10, 30, 50])
    X[:, 0] += 3 * np.unique(y, return_inverse=True)[1]
    with pytest.raises(ValueError, match=r"infeasible.*'a'.*'c'.*feasible nu is 0\.3333\."):
        NuSVC(kernel=kernel).fit(X, y)
    assert NuSVC(kernel=kernel, nu=1 / 3).fit(X, y).score(X, y) > 0.7
    assert NuSVC(kernel=kernel, nu=1, class_weight="balanced").fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize("model", [NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("nu", [1e-4, 1])
def test_the_ends_of_nu(model, kernel, nu):
    X, y = data(model)
    fitted = model(kernel=kernel, nu=nu, gamma=0.25).fit(X * 30, y)
    assert_optimal(fitted, y, values(fitted, X * 30))


@pytest.mark.parametrize("rows", [200, 5200])
def test_a_vanishing_margin_is_reported(rows):
    X, y = data(NuSVC, rows)
    with pytest.warns(ConvergenceWarning, match="nu is too small.*0 and 1"):
        fitted = NuSVC(kernel="linear", nu=0.02).fit(X, y)
    assert not fitted.converged_


def test_a_thin_margin_is_resolved():
    X, y = data(NuSVC)
    fitted = NuSVC(nu=0.1, gamma=0.01).fit(X, y)
    C = np.abs(fitted.dual_coef_).max()
    assert C * fitted.tol > 0.5
    assert_optimal(fitted, y, fitted.decision_function(X), tol=0.1 / C)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_svc_has_the_pairs_and_probabilities_of_svc(kernel):
    X, y = data(SVR, 300)
    y = np.digitize(y, [-0.7, 0.7])
    options = {"kernel": kernel, "tol": 1e-7, "decision_function_shape": "ovo"}
    ours, theirs = NuSVC(**options).fit(X, y), svm.NuSVC(**options).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    ours = NuSVC(probability=True, **options).fit(X, y > 0)
    same = SVC(probability=True, C=np.abs(ours.dual_coef_).max(), **options).fit(X, y > 0)
    assert_allclose(ours.predict_proba(X), same.predict_proba(X), atol=0.05)


@pytest.mark.parametrize("gamma", [0.1, 10])
@pytest.mark.parametrize("rows", [200, 2500])
def test_at_most_nu_of_the_training_rows_are_outliers(gamma, rows):
    X = data(OneClassSVM, rows)[0]
    assert (OneClassSVM(nu=0.05, gamma=gamma).fit_predict(X) < 0).mean() <= 0.05


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("setting", ["small.CALL_EFFORT", "small.tuning.CACHE_RESIDENT"])
def test_nu_svc_is_the_same_in_a_batch_and_out_of_it(kernel, setting, monkeypatch):
    X, y = data(SVR, 500)
    y = np.digitize(y, [-0.7, 0.7])
    estimator = NuSVC(kernel=kernel, tol=1e-7, probability=True, decision_function_shape="ovo")
    estimator.nu = 0.473  # if νm/2 is whole, a class may have no free row, and ρ is not unique
    with monkeypatch.context() as patch:
        patch.delattr(DualSolver, "solve")
        in_batch = clone(estimator).fit(X, y)
    monkeypatch.setattr(f"fastlin.solvers.kernel.{setting}", 100)
    monkeypatch.setattr("fastlin.solvers.tuning.kernel.LINEAR_BATCH_ROWS", 100)
    estimator.fit(X, y)
    assert estimator.objective_ == pytest.approx(in_batch.objective_)
    assert_allclose(estimator.decision_function(X), in_batch.decision_function(X), atol=1e-4)
    assert_allclose(estimator.predict_proba(X), in_batch.predict_proba(X), atol=0.1)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_linear_regression_too_large_to_factor_goes_to_the_linear_solvers(store, monkeypatch):
    monkeypatch.setattr("fastlin.solvers.tuning.kernel.INTERIOR_POINT_RANK", 0)
    X, y = data(SVR, 600)
    X, weights = X * [1, 10, 100, 1000], np.arange(600) % 3
    fitted = SVR(kernel="linear").fit(store(X), y, weights)
    assert_optimal(fitted, y, fitted.predict(X), weights)
    assert fitted.n_iter_ < 200


@every_model
@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 200), ("rbf", 2500), ("linear", 5200)])
def test_ctrl_c_leaves_the_earlier_fit(model, kernel, rows, monkeypatch, capsys):
    X, y = data(model, rows)
    estimator = model(kernel=kernel, verbose=True).fit(X, y)
    assert "gap" in capsys.readouterr().err
    before, sent = values(estimator, X[:9]), threading.Lock()
    monkeypatch.setattr(
        Monitor, "record", lambda *_: sent.acquire(False) and _thread.interrupt_main()
    )
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(2 * X, y)
    assert_array_equal(values(estimator, X[:9]), before)


def test_one_class_scores_are_scikit_learns():
    X = data(OneClassSVM)[0]
    ours, theirs = OneClassSVM(nu=0.1, tol=1e-8).fit(X), svm.OneClassSVM(nu=0.1, tol=1e-8).fit(X)
    assert_allclose(ours.offset_, theirs.offset_, rtol=1e-5)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-5)
    assert_array_equal(ours.predict(X + 0.5), theirs.predict(X + 0.5))


@every_model
def test_a_small_problem_is_solved_in_one_compiled_call(model, monkeypatch):
    monkeypatch.delattr(DualSolver, "smo")
    assert model().fit(*data(model, 1000)).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@every_model
def test_estimator_checks(model):
    estimator = model(class_weight="balanced") if model is NuSVC else model()
    for own, check in estimator_checks_generator(estimator):
        wants_digits = "sample_weight_equivalence" in repr(check)
        check(own.set_params(tol=1e-10) if wants_digits else own)
