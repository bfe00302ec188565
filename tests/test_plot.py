import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

import fastlin
from fastlin import plot

X, y = load_wine(return_X_y=True, as_frame=True)
X = (X - X.mean()) / X.std()
pytestmark = pytest.mark.filterwarnings("ignore:The best C")


@pytest.fixture(autouse=True)
def _draw_off_screen():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.fixture(scope="module")
def search():
    return fastlin.LogisticRegressionCV(Cs=[10, 0.01, 1, 0.1], l1_ratios=[0, 1], cv=3).fit(X, y)


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "SVC"])
def test_convergence_of_an_estimator(name):
    estimator = getattr(fastlin, name)().fit(X, y == 1)
    history = estimator.history_
    ax = plot.convergence(estimator)
    assert_array_equal(ax.lines[0].get_data(), [history["iteration"], history["gap"]])
    assert ax.get_yscale() == "log"
    ax = plot.convergence(estimator, x="seconds", y="objective")
    assert_array_equal(ax.lines[0].get_data(), [history["seconds"], history["objective"]])


@pytest.mark.parametrize("library", [fastlin, fastlin.reference])
def test_convergence_of_a_descent_on_a_given_axes(library):
    result, ax = library.softmax_gd(X, y, n_iter=30), plt.subplots()[1]
    assert plot.convergence(result, ax=ax, label="descent") is ax
    assert_array_equal(ax.lines[0].get_ydata(), result.losses)
    assert ax.get_legend().get_texts()[0].get_text() == "descent"
    with pytest.raises(ValueError, match="objective"):
        plot.convergence(result, y="gap")


def test_the_score_path_has_a_line_for_each_ratio_and_marks_the_choice(search):
    *paths, choice = plot.score_path(search).lines
    for path, scores in zip(paths, search.scores_.mean(axis=0), strict=True):
        assert_allclose(path.get_data(), [[0.01, 0.1, 1, 10], scores[[1, 3, 2, 0]]])
    assert choice.get_xdata()[0] == search.C_


def test_the_coefficient_path_names_the_heaviest_features_of_a_class(search):
    ax = plot.coefficient_path(search, label=2, n_named=3)
    ratio, C = list(search.l1_ratios_).index(search.l1_ratio_), list(search.Cs_).index(search.C_)
    means = search.coefs_paths_[:, ratio, :, 2, :-1].mean(axis=0)
    heaviest = np.abs(means[C]).argmax()
    assert ax.lines[0].get_label() == X.columns[heaviest]
    assert_allclose(ax.lines[0].get_ydata(), means[[1, 3, 2, 0], heaviest])
    assert np.isfinite(ax.lines[3].get_ydata()).sum() == 4 * (13 - 3)
    with pytest.raises(ValueError, match=r"one of \[0, 1, 2\]"):
        plot.coefficient_path(search, label=5)


def test_the_coefficient_path_of_two_classes_without_names():
    search = fastlin.LogisticRegressionCV(Cs=2, fit_intercept=False).fit(X.values[:, :2], y == 1)
    ax = plot.coefficient_path(search)
    assert {line.get_label() for line in ax.lines[:2]} == {"x0", "x1"}
    assert ax.get_ylabel() == "coefficient for class True"


@pytest.mark.parametrize("draw", [plot.convergence, plot.score_path, plot.coefficient_path])
def test_an_unfitted_estimator_is_refused(draw):
    with pytest.raises(ValueError, match="fitted"):
        draw(fastlin.LogisticRegressionCV())


def test_a_missing_extra_gives_the_install_command(search, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ImportError, match="pip install matplotlib"):
            plot.score_path(search)


def grid_search(grid, **options):
    return fastlin.GridSearchCV(fastlin.SVC(), grid, cv=2, **options).fit(X, y)


def test_score_grid_shows_the_best_over_other_parameters():
    grid = {"C": [64, 0.125, 1], "break_ties": [True], "gamma": ["scale", 2], "tol": [1.9, 1e-3]}
    fitted = grid_search(grid)
    ax = plot.score_grid(fitted)
    best = fitted.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=2)
    assert_array_equal(ax.images[0].get_array(), best[[1, 2, 0], ::-1].T)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "gamma")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2⁻³", "2⁰", "2⁶"]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["2", "scale"]
    column = sorted(grid["C"]).index(fitted.best_params_["C"])
    assert_allclose(ax.patches[0].get_xy()[:4].mean(axis=0), [column, 1])


def test_score_grid_picks_a_scorer_and_leaves_gaps():
    grid = [{"C": [1], "gamma": [0.1, 3]}, {"C": [5], "gamma": [3]}, {"kernel": ["linear"]}]
    fitted = grid_search(grid, scoring=["accuracy", "f1_macro"], refit=False)
    shown = plot.score_grid(fitted, "gamma", scoring="f1_macro").images[0].get_array()
    assert_array_equal(shown.mask, [[False, False], [True, False]])
    assert_array_equal(shown.compressed(), fitted.cv_results_["mean_test_f1_macro"][:3])
    with pytest.raises(ValueError, match="scoring must be one of"):
        plot.score_grid(fitted)
    with pytest.raises(ValueError, match="two of the parameters"):
        plot.score_grid(fitted, "c", scoring="accuracy")
    with pytest.raises(ValueError, match="needs two parameters"):
        plot.score_grid(grid_search({"C": [1, 2]}))
