"""fastlin's functions in plain NumPy: the same signatures, written to be read.

Nothing here imports the rest of fastlin, so these can judge the compiled functions.
The losses, descents and SVM functions compute in float64, whatever the type of X.
"""

from .activations import log_softmax, logsumexp, sigmoid, softmax
from .regression import (
    DescentResult,
    logistic_gd,
    logistic_loss_grad,
    softmax_gd,
    softmax_loss_grad,
)
from .svm import SMOResult, svm_dual, svm_lagrangian, svm_smo
from .svr import SVRResult, svr_dual, svr_smo

__all__ = [
    "DescentResult",
    "SMOResult",
    "SVRResult",
    "log_softmax",
    "logistic_gd",
    "logistic_loss_grad",
    "logsumexp",
    "sigmoid",
    "softmax",
    "softmax_gd",
    "softmax_loss_grad",
    "svm_dual",
    "svm_lagrangian",
    "svm_smo",
    "svr_dual",
    "svr_smo",
]
