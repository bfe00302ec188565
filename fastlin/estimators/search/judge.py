"""Applies a search's scorers: the common ones by `MEASURES`, and the rest as scikit-learn does."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from math import isnan
from numbers import Number
from traceback import format_exc
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from fastlin.training.measures import MEASURES, Measure
from fastlin.training.search.dataset import Subset
from fastlin.training.search.trials import Trial

Score = float | dict[str, float]  # a dict for several scorers
Scene = tuple[Any, ...]  # a scorer's arguments: the fitted estimator, X, and y if there is one


class Judge:
    """It gathers `complaints`, as warnings would be lost on another machine."""

    def __init__(self, estimator: Any, scoring: Any, error_score: Any, is_routed: bool) -> None:
        self.error_score = error_score
        self.config = get_config()  # it belongs to the caller's thread, and scorers run on others
        self.is_routed = is_routed  # so each scorer has asked for what it is given
        self.has_several = isinstance(scoring, (list, tuple, dict))
        check_scoring(estimator, scoring)
        self.asked = scoring if isinstance(scoring, dict) else {"score": scoring}
        if isinstance(scoring, (list, tuple)):
            self.asked = {name: name for name in scoring}
        self.scorers = {name: check_scoring(estimator, one) for name, one in self.asked.items()}
        self.complaints: dict[str, None] = {}  # in order, and each once

    def score(
        self,
        scene: Callable[[], Scene],
        params: dict[str, Any],
        trial: tuple[Any, Trial, Subset] | None,
    ) -> Score:
        """`trial` has the estimator, its trial and the rows. It spares making the `scene`."""
        scores, scene = {}, cache(scene)
        for name in self.asked:
            try:
                score: Any = self._measure(name, params, *trial) if trial else np.nan
                if isnan(score):
                    with config_context(**self.config):
                        score = self._call(name, scene(), params)
            except Exception:
                if self.error_score == "raise":
                    raise
                score = self.error_score
                message = f"Scoring failed, so the score is {score}. Details:\n{format_exc()}"
                self.complaints[message] = None
            scores[name] = score if type(score) is float else _as_numbers(score, name)
        return scores if self.has_several else scores["score"]

    def _measure(
        self, name: str, params: dict[str, Any], estimator: Any, trial: Trial, rows: Subset
    ) -> float:
        """NaN, unless one of `MEASURES` is sure to give what the scorer would."""
        asked = self.asked[name]
        if asked is None:
            asked = "r2" if isinstance(estimator, RegressorMixin) else "accuracy"
        measure = MEASURES.get(asked) if isinstance(asked, str) else None
        if measure is None or not _suits(asked, measure, estimator, trial.fold.train, rows):
            return np.nan
        weights = params.get("sample_weight")
        return measure(trial, rows, None if weights is None else np.asarray(weights, float))

    def _call(self, name: str, scene: Scene, params: dict[str, Any]) -> Any:
        scorer = self.scorers[name]
        if self.is_routed or not params:
            return scorer(*scene, **params)
        if self.asked[name] is None or "sample_weight" in signature(scorer).parameters:
            try:
                return scorer(*scene, **params)
            except TypeError as error:  # `make_scorer` takes weights even if its metric does not
                if "sample_weight" not in str(error):
                    raise
        message = f"The scoring {scorer} does not support sample_weight, so it counts rows alike."
        self.complaints[message] = None
        return scorer(*scene)


def _suits(name: str, measure: Measure, estimator: Any, train: Subset, rows: Subset) -> bool:
    """Missing classes, and a positive class other than 1, have their own rules and warnings."""
    if measure.needs == "values":
        return isinstance(estimator, RegressorMixin)
    if not isinstance(estimator, ClassifierMixin):
        return False
    if name == "accuracy":
        return True
    classes = rows.whole.encoded[0]
    if not len(train.class_places) == len(rows.class_places) == len(classes):
        return False
    if measure.binary:
        return len(classes) == 2 and (name == "roc_auc" or classes.tolist()[1] == 1)
    return measure.needs != "probabilities" or hasattr(estimator, "predict_proba")


def _as_numbers(score: Any, name: str) -> Any:
    if isinstance(score, dict):
        return {key: _as_numbers(value, key) for key, value in score.items()}
    if hasattr(score, "item") and np.size(score) == 1:
        score = score.item()
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number, but {name} is {score!r}.")
    return score
