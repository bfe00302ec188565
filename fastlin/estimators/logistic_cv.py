"""Logistic regression that chooses C and the L1 ratio by cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastlin.data.matrices import Array
from fastlin.estimators.logistic import UNSET, LogisticClassifier, LogisticRegression
from fastlin.models.base import feature_names_of
from fastlin.training.path import CrossValidation
from fastlin.training.settings import LinearSettings, is_whole, require, require_choice

LOG_LOSS = (None, "warn", "neg_log_loss")


class LogisticRegressionCV(LogisticClassifier):
    """LogisticRegression with the C and L1 ratio that score best on held-out folds.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values to try, or how many, spaced evenly in the logarithm from 1e-4 to 1e4.
    l1_ratios : list of float, optional
        The default is the L2 penalty alone.
    cv : int, splitter or list of splits, optional
        The default is five stratified folds.
    scoring : str or callable, optional
        The default is the log loss. `score` uses it too if it is given, and else the accuracy.
    refit : bool, default=True
        Refit on all rows; otherwise average each fold's best coefficients.

    The rest are LogisticRegression's. `max_time` covers all the fits, `max_iter` each.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : arrays
    scores_, n_iter_ : arrays of shape (folds, L1 ratios, Cs)
    coefs_paths_ : array of shape (folds, L1 ratios, Cs, lines of coef_, features + fit_intercept)
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = UNSET,
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        max_time: float | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """With metadata routing, `params` go to the splitter and the scorer."""
        Cs, ratios, settings = self._grid()
        validation = CrossValidation(X, self._check_training_data(X, y), settings, sample_weight)
        split_params, score_params = self._route("fit", validation.labels.sample_weight, params)
        splitter, rows = (
            check_cv(self.cv, validation.y, classifier=True),
            np.arange(validation.X.rows),
        )
        pairs = splitter.split(validation.X.source, validation.y, **split_params)
        splits = [(rows[train], rows[test]) for train, test in pairs]
        require(splits, "cv", "able to give at least one split", self.cv)

        paths = validation.paths(splits, Cs, ratios)
        scores = np.empty(paths.iterations.shape)
        for fold, (_, test) in enumerate(splits):
            models = paths.coefficients[fold].reshape(-1, *paths.coefficients.shape[-2:])
            scores[fold].flat = self._score_models(validation, models, test, score_params)
        fit, C, l1_ratio = validation.best(paths, scores, self.refit)
        fit.model.feature_names = feature_names_of(X)
        if len(Cs) > 2 and C in (Cs.min(), Cs.max()) and C < np.inf:
            message = f"The best C, {C:g}, is at the edge of the grid. Consider wider Cs."
            warnings.warn(message, stacklevel=2)
        self._adopt_linear(
            fit,
            C_=C,
            l1_ratio_=l1_ratio,
            Cs_=Cs,
            l1_ratios_=ratios,
            scores_=scores,
            coefs_paths_=paths.coefficients[..., : None if self.fit_intercept else -1],
            n_iter_=paths.iterations,
        )
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """By `scoring` if it is given, and else the accuracy."""
        scorer = get_scorer("accuracy" if self.scoring in (None, "warn") else self.scoring)
        return scorer(self, X, y, **self._route("score", sample_weight, params)[1])

    def to_sklearn(self) -> Any:
        """A fitted `sklearn.linear_model.LogisticRegression` that predicts the same."""
        return self._twin(self._settings(self.C_, self.l1_ratio_))

    def get_metadata_routing(self) -> Any:
        scorer_calls = (
            MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        )
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if self.scoring not in (None, "warn"):
            router.add(scorer=get_scorer(self.scoring), method_mapping=scorer_calls)
        return router

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> tuple[dict, dict]:
        """The arguments for the splitter and for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(f"Passing {sorted(params)} needs enable_metadata_routing=True.")
            return {}, weights
        routed = process_routing(self, method, **weights, **params)
        for_scorer = routed.scorer.score if "scorer" in routed else weights
        return routed.splitter.get("split", {}), for_scorer

    def _grid(self) -> tuple[Array, Array, LinearSettings]:
        if self.use_legacy_attributes not in (False, "warn"):
            raise ValueError("use_legacy_attributes=True is not supported: attributes are arrays.")
        require_choice("refit", self.refit, (True, False))
        require(self.solver != "gd", "solver", "other than 'gd' for cross-validation", self.solver)
        require(self.penalty is not None, "penalty", "set, as C has no effect without one", None)
        Cs, ratios = self.Cs, self.l1_ratios
        if is_whole(Cs) and Cs > 0:
            Cs = np.logspace(-4, 4, Cs)
        if ratios is None or (isinstance(ratios, str) and ratios == "warn"):
            ratios = [None]
        require(np.ndim(Cs) == 1 and len(Cs), "Cs", "a positive count or a list of numbers", Cs)
        require(np.ndim(ratios) == 1 and len(ratios), "l1_ratios", "a list of numbers", ratios)
        grid = [self._settings(C, ratio) for ratio in ratios for C in Cs]  # which checks them all
        ratios = list(dict.fromkeys(settings.l1_ratio for settings in grid))
        return np.array(Cs, float), np.array(ratios, float), grid[0]

    def _score_models(
        self, validation: CrossValidation, models: Array, test: Array, params: dict
    ) -> Array:
        if self.scoring in LOG_LOSS:
            return validation.log_likelihoods(models, test, params.get("sample_weight"))
        scorer, X, y = get_scorer(self.scoring), validation.X.source[test], validation.y[test]
        params = {
            name: np.asarray(value)[test] if np.shape(value)[:1] == validation.y.shape else value
            for name, value in params.items()
        }
        candidate, scores = LogisticRegression(n_jobs=self.n_jobs), []
        for model in map(validation.model, models):
            candidate.coef_, candidate.intercept_ = model.coef, model.intercept
            candidate.classes_ = model.classes
            scores.append(scorer(candidate, X, y, **params))
        return np.array(scores)
