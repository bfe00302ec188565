"""`fastlin.svm` and `fastlin.linear_model` stand in for scikit-learn's modules."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.svm
from scipy import sparse

import fastlin
from fastlin import linear_model, svm
from tests.oracles import base


def test_the_names_are_scikit_learns():
    assert set(svm.__all__) == set(sklearn.svm.__all__)
    assert set(linear_model.__all__) < set(sklearn.linear_model.__all__)
    for module in svm, linear_model:
        for name in set(dir(module)) - {"l1_min_c"}:
            assert getattr(module, name) is getattr(fastlin, name)
    with pytest.raises(AttributeError, match=r"fastlin\.linear_model.*Ridge"):
        _ = linear_model.Ridge


def test_importing_them_does_not_load_scikit_learn():
    code = "import sys; from fastlin import svm, linear_model; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"intercept_scaling": 100}])
def test_l1_min_c_is_scikit_learns(loss, options):
    X, y = base()
    for labels in y, np.where(X[:, 3] > 1, 2, y):
        expected = sklearn.svm.l1_min_c(X, labels, loss=loss, **options)
        for given in X, sparse.csr_array(X):
            assert svm.l1_min_c(given, labels, loss=loss, **options) == pytest.approx(expected)


def test_l1_min_c_is_sharp_for_a_free_intercept():
    X, y = base()
    X, y = X + 5, (y > 0) & (X[:, 3] > 0)
    C = svm.l1_min_c(X, y, loss="log", intercept_scaling=None)
    for factor in 0.99, 1.01:
        fitted = fastlin.LogisticRegression(C=C * factor, l1_ratio=1, tol=1e-12).fit(X, y)
        assert fitted.coef_.any() == (factor > 1)
    with pytest.raises(ValueError, match="zero for every C"):
        svm.l1_min_c(np.zeros((2, 1)), [0, 1])
