"""Every test here that takes `api` runs on the compiled functions and on the reference."""

from importlib import import_module

import numpy as np
import pytest
from scipy import sparse


@pytest.fixture(params=["fastlin", "fastlin.reference"], ids=["compiled", "reference"])
def api(request):
    return import_module(request.param)


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def storage(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.standard_normal((200, 4))


@pytest.fixture
def y(X, rng):
    """0 or 1, from a noisy linear score."""
    return (X @ [1.0, -2.0, 0.5, 0.0] + rng.standard_normal(len(X)) > 0).astype(int)


@pytest.fixture
def signs(y):
    return 2 * y - 1


@pytest.fixture
def labels(X, rng):
    """0, 1 or 2, from noisy linear scores."""
    return (X @ rng.standard_normal((4, 3)) + rng.standard_normal((len(X), 3))).argmax(axis=1)
