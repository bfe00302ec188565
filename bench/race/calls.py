"""Calls that have no ladder of tolerances, set up alike in each library.

Each builder does its preparation and returns the call to time, whose result is an array that
libraries can be compared by. The sweep and the pytest-benchmark files share them.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file

from .datasets import Data, Source
from .problem import KernelDual, Matrix

Timed = Callable[[], Any]

MODULES = {"fastlin": "fastlin", "reference": "fastlin.reference", "scipy": "scipy.special"}


@dataclass(frozen=True)
class Call:
    """Its result must agree with the first peer's, within `accuracy`."""

    name: str
    build: Callable[..., Timed]
    peers: tuple[str, ...]
    accuracy: float = 1e-5
    target: float | None = None  # The least ratio that fastlin should reach.


def _functions(library: str) -> ModuleType:
    return import_module(MODULES.get(library, library))


def _arrays(data: Data, source: Source) -> tuple[Matrix, np.ndarray]:
    X, y, _ = data.prepare(source)
    return X, np.unique(y, return_inverse=True)[1]


def activation(library: str, name: str, shape: tuple[int, ...], dtype: type = np.float64) -> Timed:
    """sigmoid, softmax, log_softmax or logsumexp. The library "copy" only copies the input."""
    z = np.random.default_rng(0).normal(scale=3, size=shape).astype(dtype)
    if library == "copy":
        return z.copy
    module = _functions(library)
    function = getattr(module, "expit" if (library, name) == ("scipy", "sigmoid") else name)
    if library == "torch":
        z = module.from_numpy(z)
    axis = () if name == "sigmoid" else (-1,)
    return partial(function, z, *axis)


def _torch_gradient(X: np.ndarray, y: np.ndarray, weights: np.ndarray, lam: float) -> Timed:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

    X, y, weights = torch.from_numpy(X), torch.from_numpy(y), torch.tensor(weights)
    weights.requires_grad_()
    loss = cross_entropy
    if weights.ndim == 1:
        loss, y = binary_cross_entropy_with_logits, y.to(X.dtype)

    def gradient() -> torch.Tensor:
        value = loss(X @ weights.t(), y) + lam / (2 * len(y)) * weights.square().sum()
        return torch.autograd.grad(value, weights)[0]

    return gradient


def loss_grad(library: str, model: str, data: Data, source: Source) -> Timed:
    """`model` is "logistic" or "softmax"."""
    X, y = _arrays(data, source)
    shape = X.shape[1] if model == "logistic" else (y.max() + 1, X.shape[1])
    weights = np.random.default_rng(0).normal(scale=0.01, size=shape)
    if library == "torch":
        return _torch_gradient(X, y, weights, lam=1.0)
    function = getattr(_functions(library), f"{model}_loss_grad")
    return lambda: function(X, y, weights, 1.0)[1]


def descent(library: str, model: str, data: Data, source: Source, steps: int = 20) -> Timed:
    X, y = _arrays(data, source)
    function = getattr(_functions(library), f"{model}_gd")
    # With the rate given, only the steps are timed, and not the estimate of ‖X‖.
    return lambda: function(X, y, learning_rate=0.01, n_iter=steps).weights


def smo(library: str, data: Data, source: Source, dual: KernelDual) -> Timed:
    X, y = _arrays(data, source)
    function, signs = _functions(library).svm_smo, 2 * y - 1
    return lambda: function(X, signs, **asdict(dual)).objective


def svm_objective(library: str, name: str, data: Data, source: Source) -> Timed:
    """svm_dual with the RBF kernel, or svm_lagrangian, at a random point."""
    X, y = _arrays(data, source)
    rng = np.random.default_rng(0)
    alpha, w = rng.random(len(y)), rng.normal(size=X.shape[1])
    point = (alpha, "rbf") if name == "svm_dual" else (w, 0.1, alpha)
    return partial(getattr(_functions(library), name), X, 2 * y - 1, *point)


def _estimator(library: str, name: str, settings: dict[str, Any]) -> Any:
    if library != "fastlin":
        library += ".svm" if name.endswith("SVC") else ".linear_model"
    return getattr(import_module(library), name)(**settings)


def fit(
    library: str, name: str, data: Data, source: Source, method: str | None = None, **settings: Any
) -> Timed:
    """A fit, followed by any `method` on a few rows to show what it found."""
    X, y = _arrays(data, source)
    estimator, probe = _estimator(library, name, settings), X[:16]
    if method is None:
        return partial(estimator.fit, X, y)
    return lambda: getattr(estimator.fit(X, y), method)(probe)


def cross_validated_fit(library: str, data: Data, source: Source) -> Timed:
    settings = {"Cs": 10, "cv": 5, "scoring": "neg_log_loss", "max_iter": 10_000}
    settings |= {"l1_ratios": (0,), "use_legacy_attributes": False}
    return fit(library, "LogisticRegressionCV", data, source, "predict_proba", **settings)


def prediction(
    library: str,
    name: str,
    data: Data,
    source: Source,
    method: str,
    rows: int,
    loaded: bool = False,
    **settings: Any,
) -> Timed:
    """`method` of a fitted estimator; with `loaded`, fastlin's model goes through a file first."""
    X, y = _arrays(data, source)
    model = _estimator(library, name, settings).fit(X, y)
    if loaded and library == "fastlin":
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.fastlin"))
            model = _functions(library).load(path)
    return partial(getattr(model, method), X[np.arange(rows) % len(y)])


def reading(library: str, data: Data, source: Source) -> Timed:
    """Reading a file in svmlight format."""
    folder = TemporaryDirectory()  # The call holds on to it, and it goes when the call does.
    dump_svmlight_file(*_arrays(data, source), f"{folder.name}/data.svm", zero_based=False)
    if library == "fastlin":
        read = _functions(library).read_svmlight
    else:
        read = import_module("sklearn.datasets").load_svmlight_file
    return lambda: read(f"{folder.name}/data.svm")[1]
