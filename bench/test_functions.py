"""Each public function beside the reference, and beside SciPy and PyTorch where they have it."""

import numpy as np
import pytest

from bench.race import calls
from bench.race.datasets import Data
from bench.race.problem import KernelDual
from bench.race.workloads import FASHION, IJCNN1, LETTER, SHIRTS

OURS = ["fastlin", "reference"]
SHAPES = [(1_000_000, 10), (10_000, 1_000), (100, 100_000), (32, 10)]

regression_problems = pytest.mark.parametrize(
    ("model", "data"),
    [("logistic", IJCNN1), ("logistic", SHIRTS), ("softmax", FASHION), ("softmax", LETTER)],
    ids=["logistic-ijcnn1", "logistic-fashion", "softmax-fashion", "softmax-letter"],
)


@pytest.mark.parametrize("library", [*OURS, "scipy", "torch", "copy"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape)))
def test_softmax(compare, library, shape, dtype):
    compare(calls.activation, library, "softmax", shape, dtype, group=f"{shape} {dtype.__name__}")


@pytest.mark.parametrize("library", [*OURS, "scipy", "torch"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["sigmoid", "log_softmax", "logsumexp"])
def test_activation(compare, library, name, dtype):
    compare(calls.activation, library, name, SHAPES[1], dtype, group=f"{name} {dtype.__name__}")


@pytest.mark.parametrize("library", [*OURS, "torch"])
@regression_problems
def test_loss_grad(compare, source, library, model, data):
    compare(calls.loss_grad, library, model, data, source, group=f"{model} {data.origin}")


@pytest.mark.parametrize("library", OURS)
@regression_problems
def test_twenty_descent_steps(compare, source, library, model, data):
    compare(calls.descent, library, model, data, source, steps=20, group=f"{model} {data.origin}")


@pytest.mark.parametrize("library", OURS)
def test_svm_smo(compare, source, library):
    compare(calls.smo, library, Data("ijcnn1", 3_000), source, KernelDual(C=32, gamma=2))


@pytest.mark.parametrize("library", OURS)
@pytest.mark.parametrize(("name", "rows"), [("svm_dual", 3_000), ("svm_lagrangian", None)])
def test_svm_objective(compare, source, library, name, rows):
    compare(calls.svm_objective, library, name, Data("ijcnn1", rows), source, group=name)


@pytest.mark.parametrize("library", ["fastlin", "sklearn"])
@pytest.mark.parametrize("data", [IJCNN1, Data("imdb", 5_000)], ids=lambda data: data.origin)
def test_read_svmlight(compare, source, library, data):
    compare(calls.reading, library, data, source, group=data.origin)
