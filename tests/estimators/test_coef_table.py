"""Standard errors, against statsmodels and against plain formulas."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special

from fastlin import LogisticRegression, LogisticRegressionCV, SoftmaxRegression, plot
from tests.oracles import base

X, Y = base(500, 4, noise=4)
X3, Y3 = base(500, 4, 4, noise=4)
X, X3 = (rows * [1, 100, 0.01, 1] + [0, 0, 0, 50] for rows in (X, X3))
OFFSET = np.random.default_rng(1).normal(size=500)
COUNTS = np.arange(500) % 4


def table_of(X, y, sample_weight=None, offset=None, robust=False, **options):
    model = LogisticRegression(**{"C": np.inf} | options).fit(X, y, sample_weight, offset)
    return model.coef_table(X, y, sample_weight, offset, robust=robust)


def assert_equal_to(table, results, confidence=0.95):
    bounds = np.reshape(results.conf_int(1 - confidence), (-1, 2))
    expected = [results.params, results.bse, results.tvalues, results.pvalues]
    expected = [*(np.ravel(column, "F") for column in expected), *bounds.T]
    assert list(table) == ["coef", "std_error", "z", "p_value", "lower", "upper", "odds_ratio"]
    assert_allclose(table, np.column_stack([*expected, np.exp(expected[0])]), 1e-6, 1e-200)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_table_is_statsmodels(robust, store, weighted, classes):
    rows, y = (X, Y) if classes == 2 else (X3, Y3)
    copies = np.arange(500).repeat(COUNTS if weighted else 1)
    A = sm.add_constant(rows[copies])
    theirs = sm.Logit(y[copies], A, OFFSET[copies]) if classes == 2 else sm.MNLogit(y[copies], A)
    ours = table_of(
        store(rows), y, COUNTS if weighted else None, OFFSET if classes == 2 else None, robust
    )
    assert_equal_to(ours, theirs.fit(disp=0, cov_type="HC0" if robust else "nonrobust"))


@pytest.mark.parametrize(
    "model", [LogisticRegression(tol=0.1), SoftmaxRegression(), LogisticRegression(l1_ratio=1)]
)
def test_any_fit_gives_the_exact_optimum_and_keeps_its_own(model):
    coef = model.set_params(C=np.inf, fit_intercept=False).fit(X, Y).coef_.copy()
    assert_equal_to(model.coef_table(X, Y, confidence=0.8), sm.Logit(Y, X).fit(disp=0), 0.8)
    assert (model.coef_ == coef).all()


def test_a_column_of_unix_times_keeps_its_digits():
    shifted = table_of(X + np.array([0, 1.7e9, 0, 0]), Y)
    assert_allclose(shifted[1:], table_of(X, Y)[1:], rtol=1e-6)


def test_rows_are_named():
    table = table_of(pd.DataFrame(X3, columns=list("abcd")), np.array(list("wxyz"))[Y3])
    assert table.index.tolist() == [(c, name) for c in "xyz" for name in ["intercept", *"abcd"]]
    assert table_of(X, Y).index.tolist() == ["intercept", "x0", "x1", "x2", "x3"]


def test_a_class_without_weight_is_left_out():
    kept = Y3 != 0
    pd.testing.assert_frame_equal(table_of(X3, Y3, kept), table_of(X3[kept], Y3[kept]), rtol=1e-7)


def test_robust_errors_do_not_take_class_weights_for_rows():
    doubled = table_of(X, Y, robust=True, class_weight={0: 2, 1: 2})
    assert_allclose(doubled, table_of(X, Y, robust=True), rtol=1e-7)


def test_l2_gives_the_laplace_posterior_of_the_contrasts():
    strengths = np.array([0, 1, 5, 2.0])
    model = LogisticRegression(C=0.02, penalty_weights=strengths, tol=1e-14).fit(X3, Y3)
    table, A, p = model.coef_table(X3, Y3), sm.add_constant(X3), model.predict_proba(X3)
    rows = p[:, :, None] * (np.eye(4) - p[:, None])
    hessian = np.einsum("icd,ij,ik->cjdk", rows, A, A).reshape(20, 20)
    hessian += np.diag(np.tile(np.append(0, strengths) / 0.02, 4))
    hessian[[0, 1], [0, 1]] += 1  # any prior on a shift that changes nothing
    contrasts = np.kron(np.eye(4)[1:] - np.eye(4)[0], np.eye(5))
    theta = np.column_stack([model.intercept_, model.coef_]).ravel()
    assert_allclose(table.coef, contrasts @ theta, atol=1e-4)
    variances = np.diag(contrasts @ np.linalg.solve(hessian, contrasts.T))
    assert_allclose(table.std_error, np.sqrt(variances), rtol=1e-5)
    assert table.p_value.isna().all()


def test_cross_validation_gives_the_table_of_its_choice():
    search = LogisticRegressionCV(Cs=[0.01, 0.02]).fit(X, Y)
    table, A = search.coef_table(X, Y), sm.add_constant(X)
    p = special.expit(A @ table.coef.to_numpy())
    hessian = A.T * (p * (1 - p)) @ A + np.diag([0, 1, 1, 1, 1]) / search.C_
    assert_allclose(table.std_error, np.sqrt(np.diag(np.linalg.inv(hessian))), rtol=1e-7)


@pytest.mark.parametrize("C", [np.inf, 1e20])
@pytest.mark.parametrize("classes", [2, 4])
def test_collinear_columns_are_named_and_the_rest_fitted_without_them(C, classes):
    rows, y = (X, Y) if classes == 2 else (X3, Y3)
    frame = pd.DataFrame(rows, columns=list("abcd"))
    frame.insert(2, "sum", frame.a + 0.1 * frame.b)
    frame = frame.assign(zero=0, constant=0.1).join(pd.get_dummies(COUNTS, prefix="level"))
    lost = ["sum", "zero", "constant", "level_3"]
    if C < np.inf:  # any penalty at all settles a column that has no data
        frame, lost = frame.drop(columns=lost[1:3]), lost[::3]
    with pytest.warns(UserWarning, match=re.escape(f"{lost} are collinear")):
        table = table_of(frame, y, C=C)
    is_lost = table.index.get_level_values("feature").isin(lost)
    assert table[is_lost].isna().all(axis=None)
    assert_allclose(table[~is_lost], table_of(frame.drop(columns=lost), y, C=C), rtol=1e-6)


def test_flights(shared):
    with np.load(shared / "data" / "flights.npz") as arrays:
        rows, y = arrays["X"][::16].astype(float), arrays["y"][::16] > 0
    common = rows[:, 20] == 0  # the rarest carrier would be separable in so few rows
    rows, y = rows[common], y[common]
    with pytest.warns(UserWarning, match="collinear"):
        table = table_of(rows, y).dropna()
    kept = [int(name[1:]) for name in table.index[1:]]
    assert len(table) == np.linalg.matrix_rank(sm.add_constant(rows))
    assert_equal_to(table, sm.Logit(y, sm.add_constant(rows[:, kept])).fit(disp=0))


def test_what_has_no_table_is_refused():
    with pytest.raises(ValueError, match="L1"):
        table_of(X, Y, C=1, l1_ratio=0.5)
    rare = np.column_stack([X, Y * (np.arange(500) < 20)])
    with pytest.warns(match="separable"), pytest.raises(ValueError, match="column 4 would grow"):
        table_of(rare, Y)
    model = LogisticRegression().fit(X, Y, offset=OFFSET)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.coef_table(X, Y)
    with pytest.raises(ValueError, match="classes differ"):
        model.coef_table(X, Y + 1, offset=OFFSET)
    with pytest.raises(ValueError, match="confidence"):
        model.coef_table(X, Y, offset=OFFSET, confidence=95)


def test_other_data_than_the_fits_give_a_warning():
    with pytest.warns(UserWarning, match="above the optimum for these data"):
        LogisticRegression().fit(X, Y, COUNTS).coef_table(X, Y)


def test_the_picture_shows_the_clearest_ratios_with_their_intervals():
    plt.switch_backend("agg")
    table = table_of(pd.DataFrame(X3, columns=["$a_$", "b", "c", "d"]), Y3)
    ax = plot.odds_ratios(table, label=2)
    ax.figure.canvas.draw()
    own = table.loc[2].drop("intercept").sort_values("coef")
    assert [tick.get_text() for tick in ax.get_yticklabels()] == own.index.tolist()
    intervals, markers = ax.collections
    assert_allclose(markers.get_offsets()[:, 0], own.odds_ratio)
    assert_allclose(np.array(intervals.get_segments())[..., 0], np.exp(own[["lower", "upper"]]))
    [clearest] = plot.odds_ratios(own, n_named=1).get_yticklabels()
    assert clearest.get_text() == (own.coef.abs() - 1.96 * own.std_error).idxmax()
    with pytest.raises(ValueError, match=r"classes, \[1, 2, 3\]"):
        plot.odds_ratios(table, label=0)
    plt.close("all")
