import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fastlin.tables.scaling import Scaling

PEERS = {"standard": StandardScaler(), "range": MinMaxScaler((-1, 1))}


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_scaling_is_scikit_learns(method, storage):
    X = np.random.default_rng(0).standard_normal((50, 4)).clip(0) * [1, 1e4, 1e-4, 1e3]
    X[:, 3] += 1.7e9
    scaled = Scaling.learn(storage(X), method).apply(storage(X))
    assert_allclose(scaled, PEERS[method].fit_transform(X), atol=1e-8)


@pytest.mark.parametrize("method", PEERS)
def test_a_constant_column_becomes_zero_and_a_further_one_stays(method):
    X = np.array([[0.1, 5.0], [0.1, 7.0], [0.1, 6.0]])
    assert_allclose(Scaling.learn(X[:, :1], method).widened(2).apply(X + 1), (X + 1) * [0, 1])


@pytest.mark.parametrize("method", PEERS)
def test_wide_sparse_data_stays_sparse_and_only_full_columns_are_shifted(method):
    years = np.linspace(2000, 2020, 300)[:, None]
    X = sparse.hstack(
        [years, sparse.random_array((300, 5000), density=0.01, random_state=0)], format="csr"
    )
    scaled = Scaling.learn(X, method).apply(X)
    assert scaled.nnz <= X.nnz
    expected = PEERS[method].fit_transform(X.toarray())
    shifts = scaled.toarray() - expected
    assert_allclose(np.ptp(shifts, axis=0), 0, atol=1e-10)
    assert_allclose(shifts[:, 0], 0, atol=1e-10)
