"""The C at which an L1 path begins."""

from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import thread_count
from fastlin.data.matrices import as_matrix, check_values
from fastlin.training.labels import read_labels
from fastlin.training.settings import require_choice, require_positive

SLOPES_AT_ZERO = {"squared_hinge": 2.0, "log": 0.5}


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float | None = 1.0,
) -> float:
    """The C above which a classifier with an L1 penalty has a weight other than zero.

    `loss` is "squared_hinge" for `LinearSVC`, or "log" for `LogisticRegression`. As in
    scikit-learn, the intercept counts as the weight of a column of `intercept_scaling`. Pass None
    for the unpenalised intercept that the estimators have by default.
    """
    require_choice("loss", loss, SLOPES_AT_ZERO)
    require_choice("fit_intercept", fit_intercept, (True, False))
    require_positive("intercept_scaling", intercept_scaling, optional=True)
    matrix = as_matrix(X)
    check_values(matrix)
    labels = read_labels(y, matrix.rows, None, None)
    k, origin, steepest = len(labels.classes.names), np.zeros(matrix.columns), 0.0
    for own in range(k if k > 2 else 1):
        signs = np.where(labels.codes == own, 1.0, -1.0)
        if fit_intercept and intercept_scaling is None:
            signs -= signs.mean()  # the slopes at the best intercept
        elif fit_intercept:
            steepest = max(steepest, abs(signs.sum()) * intercept_scaling)
        gradient = loops.weighted_sum(matrix, signs, origin, thread_count())
        steepest = max(steepest, np.abs(gradient).max())
    if not steepest:
        raise ValueError("Ill-posed l1_min_c calculation: the weights are zero for every C.")
    return float(1 / (SLOPES_AT_ZERO[loss] * steepest))
