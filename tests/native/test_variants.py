"""Every build of the loops against the reference, at every length around the vector widths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

import fastlin
from fastlin import reference
from fastlin._native.threads import thread_count
from fastlin.data import kernel_costs
from fastlin.data.design import Centring, Design
from fastlin.data.examples import Examples
from fastlin.data.kernels import Kernel, KernelMatrix
from fastlin.data.matrices import as_matrix
from tests.oracles import Linear, base, dual_state, kernel_matrix, scattered

LONGEST = 2 * 4 * 16 + 3  # past two tiles of four of the widest vectors
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::2][::-1],
    "CSR": sparse.csr_array,
}
pytestmark = pytest.mark.usefixtures("loops")


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


@pytest.fixture(params=[1, 2], ids=["serial", "threaded"])
def threads(request):
    with threadpool_limits(request.param, "openmp"):
        yield


def assert_close(actual, expected, dtype):
    tolerance = 300 * np.finfo(dtype).eps
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_activations_at_every_length(dtype):
    rng = np.random.default_rng(0)
    for length in range(LONGEST):
        z = (5 * rng.normal(size=(length, 1 + length % 19))).astype(dtype)
        assert_close(fastlin.sigmoid(z), reference.sigmoid(z), dtype)
        for name in ("softmax", "log_softmax", "logsumexp"):
            for array in (z, z.T.copy()):
                for axis in (0, 1):
                    expected = getattr(reference, name)(array, axis)
                    assert_close(getattr(fastlin, name)(array, axis), expected, dtype)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("shape", [(30001, 7), (301, 701), (3, 70001), (41, 53, 101)])
def test_large_activations(dtype, shape):
    z = (5 * np.random.default_rng(0).normal(size=shape)).astype(dtype)
    assert_close(fastlin.sigmoid(z), reference.sigmoid(z), dtype)
    for name in ("softmax", "log_softmax", "logsumexp"):
        assert_close(getattr(fastlin, name)(z, 1), getattr(reference, name)(z, 1), dtype)


def check_gradients(rows, columns, classes, dtype, layout):
    rng = np.random.default_rng([rows, columns, classes])
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.7)
    X, W = layout(X.astype(dtype)), rng.normal(size=(classes, columns)) / columns**0.5
    labels = rng.integers(classes, size=rows)
    for name, arguments in (
        ("logistic_loss_grad", (labels % 2, W[0])),
        ("softmax_loss_grad", (labels, W)),
        ("softmax_loss_grad", (rng.dirichlet(np.ones(classes), rows), W)),
    ):
        results = (getattr(module, name)(X, *arguments, 0.5) for module in (fastlin, reference))
        for actual, expected in zip(*results, strict=True):
            assert_close(actual, expected, dtype)


def test_gradients_at_every_length(dtype, layout):
    for length in range(1, LONGEST):
        check_gradients(length, 1 + length % 7, 2 + length % 3, dtype, layout)
        check_gradients(1 + length % 11, length, 2 + length % 13, dtype, layout)
        check_gradients(5, 3, length, dtype, layout)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("shape", [(20011, 13, 3), (403, 1100, 11)])
def test_large_gradients(dtype, layout, shape):
    check_gradients(*shape, dtype, layout)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_kernel_sums_at_every_length(dtype, layout, kernel):
    rng = np.random.default_rng(0)
    for length in range(2, LONGEST, 1 if kernel == "rbf" else 9):
        X = rng.normal(size=(length, 1 + length % 37))
        X = layout((X * (rng.random(X.shape) < rng.choice([0.1, 1]))).astype(dtype))
        arguments = X, rng.choice([-1, 1], length), rng.random(length), kernel, 0.1, 3, 0.5
        assert fastlin.svm_dual(*arguments) == pytest.approx(reference.svm_dual(*arguments))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("columns", [5, 70])
def test_smo(dtype, layout, columns):
    X, y = base(900, columns)
    X = layout(X.astype(dtype))
    svc = fastlin.SVC(C=3).fit(X, y)
    K = kernel_matrix(svc, X, X)
    objective, violation = dual_state(svc, K, y, 3)
    assert violation <= 1e-3
    assert svc.objective_ == pytest.approx(objective, rel=1e-5)
    scores = K[:, svc.support_] @ svc.dual_coef_[0] + svc.intercept_
    assert_allclose(svc.decision_function(X), scores, atol=1e-9)
    assert (svc.predict(X) == (scores > 0)).all()


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_linear_fits(dtype, layout, l1_ratio):
    X, y = base(6000, 19, 3)
    X = layout((X + 3).astype(dtype))
    model = fastlin.LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert Linear(X, y, "logistic", l1_ratio=l1_ratio).error(model) <= 1e-6


@pytest.mark.parametrize("classes", [2, 21])
def test_wide_fits(dtype, classes):
    X = scattered(150, 6000, 0.01).astype(dtype)
    y = np.arange(150) % classes
    model = fastlin.LogisticRegression(tol=1e-8).fit(X, y)
    problem = Linear(X, y, "logistic")
    assert np.abs(problem.smooth(problem.variables(model))[1]).max() < 2e-3


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("columns", [63, 64, 65, 79, 80, 143, 200])
def test_gram_matrices_from_16_bit_products(layout, columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(401, columns)) * 10.0 ** rng.integers(-6, 7, columns)
    X[:, 3], factors = 0, rng.random(401)
    design = Design(as_matrix(layout(X)), Centring.none(columns), True, thread_count(None))
    gram = design.grams(np.arange(401), factors, np.array([0, 401]), True)[0]
    A = np.column_stack([X, np.ones(401)])
    exact = A.T * factors @ A
    sizes = np.sqrt(np.diagonal(exact)) + 1e-9
    assert np.abs(np.triu(gram - exact) / sizes / sizes[:, None]).max() < 1e-4


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("share", [0.5, 10])
@pytest.mark.parametrize(("columns", "classes"), [(5, 1), (37, 3), (130, 1)])
def test_passes_from_a_16_bit_copy(order, share, columns, classes):
    X, y = base(9001, columns, max(classes, 2))
    scales = 10.0 ** np.linspace(-5, 5, columns)
    data = Examples(as_matrix(np.asarray(X * scales, order=order)), y * 1.0, classes, 2)
    passes = data.passes("softmax" if classes > 1 else "logistic", Centring.none(columns), None)
    passes.allow_copy(share * 2 * X.size)
    theta = np.random.default_rng(0).normal(size=(classes, columns)) / scales / 5
    first, second, exact = (passes(theta, single) for single in (True, True, False))
    assert (first[1] != second[1]).any()
    assert second[0] == pytest.approx(exact[0], rel=1e-5)
    assert_allclose(second[1] / scales, exact[1] / scales, atol=1e-2)


@pytest.mark.parametrize("columns", [33, 64, 95])
def test_kernel_values_on_a_lattice(layout, dtype, columns, monkeypatch):
    monkeypatch.setattr(kernel_costs, "lattice_search_cost", lambda *_: -np.inf)
    rng = np.random.default_rng(0)
    X = (rng.integers(0, 256, (203, columns)) / 255).astype(dtype)
    beta, rows = rng.normal(size=203), np.arange(203)

    def matrix_of(X):
        return KernelMatrix(Kernel("rbf", 0.05), as_matrix(layout(X)), 2).on_lattice(1e9, 2)

    matrix = matrix_of(X)
    assert (matrix.lattice is not None) == fastlin._native.loops.HAS_PAIR_PRODUCTS
    exact = rbf_kernel(X.astype(float), gamma=0.05) @ beta
    error = np.abs(matrix.sums(rows, beta, rows, True, 2) - exact).max()
    assert error < 3 * matrix.rounding[True] * np.linalg.norm(beta)
    for stray in (1e-5, 1000):  # off the lattice, or too far along it, in a row that is not sampled
        changed = X.copy()
        changed[-1, -1] += stray
        assert matrix_of(changed).lattice is None
