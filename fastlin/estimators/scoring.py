"""scikit-learn's scorers, applied to held-out folds and to Dask collections."""

from copy import copy
from inspect import signature
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from fastlin.data.matrices import Array
from fastlin.estimators.logistic import LogisticRegression
from fastlin.models.linear import LinearModel


def fold_scorer(scoring: Any, classes: Array) -> Any:
    """The scorer, told of all classes, as a fold may lack some, and that the last is positive."""
    scorer = get_scorer(scoring)
    if not is_metric(scorer):
        return scorer
    accepted, told = signature(scorer._score_func).parameters, {"labels": classes}
    if len(classes) == 2 and scorer._kwargs.get("average", "binary") == "binary":
        told["pos_label"] = classes.tolist()[1]
    scorer = copy(scorer)
    scorer._kwargs = {name: told[name] for name in told if name in accepted} | scorer._kwargs
    return scorer


def is_metric(scorer: Any) -> bool:
    """Whether it is from `make_scorer`, and so sees only labels and predictions, not X."""
    return hasattr(scorer, "_score_func")


def score_model(
    scorer: Any, model: LinearModel, X: Any, y: Any, offset: Any, params: dict[str, Any]
) -> float:
    """A metric is shown scores that include the offset. Any other scorer is passed it."""
    if offset is None:
        return scorer(_as_estimator(model), X, y, **params)
    if is_metric(scorer):
        return _score_decisions(scorer, model, model.decision_function(X, offset), y, params)
    return scorer(_as_estimator(model), X, y, offset=offset, **params)


def score_on_dask(
    scorer: Any, model: LinearModel, X: Any, y: Any, offset: Any, params: dict[str, Any]
) -> float:
    """Gathers each row's scores with its label."""
    from fastlin.data.dask.predictions import gather_predictions

    weights = params.get("sample_weight")
    scores, y, gathered = gather_predictions(model.decision_function, X, y, weights, offset)
    if weights is not None:
        params = params | {"sample_weight": gathered}
    return _score_decisions(scorer, model, scores, y, params)


def _score_decisions(
    scorer: Any, model: LinearModel, scores: Array, y: Any, params: dict[str, Any]
) -> float:
    """Through a model that passes the scores on unchanged."""
    outputs = len(model.coef)
    identity = type(model)(model.classes, np.eye(outputs), np.zeros(outputs), model.link)
    return scorer(_as_estimator(identity), scores.reshape(-1, outputs), y, **params)


def _as_estimator(model: LinearModel) -> LogisticRegression:
    estimator = LogisticRegression(n_jobs=model.n_jobs)
    estimator.coef_, estimator.intercept_ = model.coef, model.intercept
    estimator.classes_, estimator._multilabel = model.classes, model.task == "multilabel"
    return estimator
