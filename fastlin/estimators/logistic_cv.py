"""Logistic regression that chooses C and the L1 ratio by cross-validation."""

import warnings
from dataclasses import replace
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastlin.data.matrices import Array
from fastlin.estimators.logistic import UNSET, LogisticClassifier, LogisticRegression
from fastlin.models.base import feature_names_of
from fastlin.training.linear import train_linear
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
        started = perf_counter()
        Cs, ratios, settings = self._grid()
        y = self._check_training_data(X, y)
        validation = CrossValidation(X, y, settings, sample_weight)
        labels = validation.labels.classes.names[validation.labels.codes]
        split_params, score_params = self._route("fit", validation.labels.sample_weight, params)
        splitter, rows = check_cv(self.cv, labels, classifier=True), np.arange(len(labels))
        splits = [
            (rows[train], rows[test])
            for train, test in splitter.split(validation.X.source, labels, **split_params)
        ]
        require(splits, "cv", "able to give at least one split", self.cv)
        paths = validation.paths(splits, Cs, ratios)
        scores = np.array(
            [
                self._score_fold(validation, stack, labels, test, score_params)
                for stack, (_, test) in zip(paths.coefficients, splits, strict=True)
            ]
        )

        by_fold = np.nan_to_num(scores.reshape(len(splits), -1), nan=-np.inf)
        best = (
            np.full(len(splits), by_fold.sum(axis=0).argmax())
            if self.refit
            else by_fold.argmax(axis=1)
        )
        best_ratio, best_C = np.divmod(best, len(Cs))
        chosen = paths.coefficients[np.arange(len(splits)), best_ratio, best_C]
        start = validation.model(chosen.mean(axis=0))
        C, l1_ratio = (
            (Cs[best_C[0]], ratios[best_ratio[0]])
            if self.refit
            else (Cs[best_C].mean(), ratios[best_ratio].mean())
        )
        budget = settings.budget if self.refit else replace(settings.budget, max_iter=0)
        if budget.max_time is not None:
            budget = replace(budget, max_time=max(budget.max_time - perf_counter() + started, 0))
        final = replace(settings, C=C, l1_ratio=l1_ratio, budget=budget)
        fit = train_linear(validation.X.source, labels, final, sample_weight, start)
        warning = paths.warning or (fit.warning if self.refit else None)
        model = replace(fit.model if self.refit else start, feature_names=feature_names_of(X))
        if len(Cs) > 2 and C in (Cs.min(), Cs.max()) and np.inf > C:
            warnings.warn(
                f"The best C, {C:g}, is at the edge of the grid. Consider wider Cs.", stacklevel=2
            )
        self._adopt_linear(
            replace(fit, model=model, warning=warning, converged=warning is None),
            C_=float(C),
            l1_ratio_=float(l1_ratio),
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
        return routed.splitter.get(
            "split", {}
        ), routed.scorer.score if "scorer" in routed else weights

    def _grid(self) -> tuple[Array, Array, LinearSettings]:
        if self.use_legacy_attributes not in (False, "warn"):
            raise ValueError("use_legacy_attributes=True is not supported: attributes are arrays.")
        require_choice("refit", self.refit, (True, False))
        require(self.solver != "gd", "solver", "other than 'gd' for cross-validation", self.solver)
        require(self.penalty is not None, "penalty", "set, as C has no effect without one", None)
        if is_whole(self.Cs):
            require(self.Cs > 0, "Cs", "a positive count or a list of values", self.Cs)
        Cs = np.logspace(-4, 4, self.Cs) if is_whole(self.Cs) else self.Cs
        unset = self.l1_ratios is None or (
            isinstance(self.l1_ratios, str) and self.l1_ratios == "warn"
        )
        ratios = [None] if unset else self.l1_ratios
        for name, values in (("Cs", Cs), ("l1_ratios", ratios)):
            require(np.ndim(values) == 1 and len(values), name, "a list of numbers", values)
        ratios = list(
            dict.fromkeys(self._settings(C, ratio).l1_ratio for ratio in ratios for C in Cs)
        )
        return np.array(Cs, float), np.array(ratios, float), self._settings(Cs[0], ratios[0])

    def _score_fold(
        self, validation: CrossValidation, stack: Array, labels: Array, test: Array, params: dict
    ) -> Array:
        models = stack.reshape(-1, *stack.shape[2:])
        if self.scoring in LOG_LOSS:
            return validation.log_likelihoods(models, test).reshape(stack.shape[:2])
        scorer, X, scores = get_scorer(self.scoring), validation.X.source[test], []
        params = {
            name: np.asarray(value)[test] if np.shape(value)[:1] == labels.shape else value
            for name, value in params.items()
        }
        candidate = LogisticRegression(n_jobs=self.n_jobs)
        for lines in models:
            model = validation.model(lines)
            candidate.classes_, candidate.coef_, candidate.intercept_ = (
                model.classes,
                model.coef,
                model.intercept,
            )
            scores.append(scorer(candidate, X, labels[test], **params))
        return np.reshape(scores, stack.shape[:2])
