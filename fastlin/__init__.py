"""Fast, exact logistic regression, softmax regression and support vector machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastlin import _native
from fastlin._native.threads import thread_count

if TYPE_CHECKING:
    from fastlin import plot as plot
    from fastlin import reference as reference
    from fastlin.estimators.linear_svc import LinearSVC as LinearSVC
    from fastlin.estimators.linear_svr import LinearSVR as LinearSVR
    from fastlin.estimators.logistic import LogisticRegression as LogisticRegression
    from fastlin.estimators.logistic import SoftmaxRegression as SoftmaxRegression
    from fastlin.estimators.logistic_cv import LogisticRegressionCV as LogisticRegressionCV
    from fastlin.estimators.one_class import OneClassSVM as OneClassSVM
    from fastlin.estimators.saving import save as save
    from fastlin.estimators.search import GridSearchCV as GridSearchCV
    from fastlin.estimators.svc import SVC as SVC
    from fastlin.estimators.svc import NuSVC as NuSVC
    from fastlin.estimators.svr import SVR as SVR
    from fastlin.estimators.svr import NuSVR as NuSVR
    from fastlin.estimators.table_encoder import TableEncoder as TableEncoder
    from fastlin.functions.activations import log_softmax as log_softmax
    from fastlin.functions.activations import logsumexp as logsumexp
    from fastlin.functions.activations import sigmoid as sigmoid
    from fastlin.functions.activations import softmax as softmax
    from fastlin.functions.regression import logistic_gd as logistic_gd
    from fastlin.functions.regression import logistic_loss_grad as logistic_loss_grad
    from fastlin.functions.regression import softmax_gd as softmax_gd
    from fastlin.functions.regression import softmax_loss_grad as softmax_loss_grad
    from fastlin.functions.svm import svm_dual as svm_dual
    from fastlin.functions.svm import svm_lagrangian as svm_lagrangian
    from fastlin.functions.svm import svm_smo as svm_smo
    from fastlin.functions.svr import svr_dual as svr_dual
    from fastlin.functions.svr import svr_smo as svr_smo
    from fastlin.models.loading import load as load
    from fastlin.readers import read_svmlight as read_svmlight

__version__ = "0.2.0"

# Each name loads on first use, so that nobody waits for scikit-learn or SciPy without need.
_EXPORTS = {
    "estimators.linear_svc": ["LinearSVC"],
    "estimators.linear_svr": ["LinearSVR"],
    "estimators.logistic": ["LogisticRegression", "SoftmaxRegression"],
    "estimators.logistic_cv": ["LogisticRegressionCV"],
    "estimators.one_class": ["OneClassSVM"],
    "estimators.saving": ["save"],
    "estimators.search": ["GridSearchCV"],
    "estimators.svc": ["NuSVC", "SVC"],
    "estimators.svr": ["NuSVR", "SVR"],
    "estimators.table_encoder": ["TableEncoder"],
    "functions.activations": ["log_softmax", "logsumexp", "sigmoid", "softmax"],
    "functions.regression": [
        "logistic_gd",
        "logistic_loss_grad",
        "softmax_gd",
        "softmax_loss_grad",
    ],
    "functions.svm": ["svm_dual", "svm_lagrangian", "svm_smo"],
    "functions.svr": ["svr_dual", "svr_smo"],
    "models.loading": ["load"],
    "readers": ["read_svmlight"],
}
_MODULES = "linear_model", "onnx", "plot", "reference", "svm"
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["show_config"]
__all__.extend(_HOMES)


def show_config() -> None:
    """Prints the instruction set and the threads in use."""
    print(f"fastlin {__version__}")
    print(f"instruction set: {_native.INSTRUCTION_SET} (of {', '.join(_native.INSTRUCTION_SETS)})")
    print(f"threads: {thread_count()}")


def _export(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastlin.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastlin' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastlin.{_HOMES[name]}"), name)
    return value


if not TYPE_CHECKING:  # a type checker would take it to mean that every misspelt name exists
    __getattr__ = _export


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
