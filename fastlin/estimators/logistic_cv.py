"""Logistic regression that chooses C and the L1 ratio by cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastlin.data.matrices import Array, is_dask
from fastlin.estimators.logistic import UNSET, LogisticClassifier, inverse, is_unset
from fastlin.estimators.scoring import fold_scorer, is_metric, score_model, score_on_dask
from fastlin.training.folds import Split
from fastlin.training.labels import as_weights
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.measures import MEASURES, Measure
from fastlin.training.search.choice import choose
from fastlin.training.search.coefficient_paths import CrossValidation, Paths
from fastlin.training.search.dataset import Dataset, Subset
from fastlin.training.settings import (
    is_number,
    is_whole,
    require,
    require_at_least_zero,
    require_choice,
)

NO_SCORING = (None, "warn")


class LogisticRegressionCV(LogisticClassifier):
    """LogisticRegression with the C and L1 ratio that score best on held-out folds.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values to try, or how many, spaced evenly in the logarithm from 1e-4 to 1e4.
    alphas : int or list of float, optional
        The same as 1 / C, in place of `Cs`.
    l1_ratios : list of float, optional
        The default is the L2 penalty alone.
    cv : int, splitter or list of splits, optional
        The default is five stratified folds.
    scoring : str or callable, optional
        The default is the log loss. `score` uses it too if it is given, and else the accuracy.
    refit : bool, default=True
        Refit on all rows; otherwise average each fold's best coefficients.
    tol : float, default=1e-6
        Every fit is proved to be within this fraction of its optimum, or a warning says why not.
    max_iter, max_time : optional
        Budgets: outer iterations for each fit, and seconds for all of them.
    penalty_weights : array or dict, optional
        A factor ≥ 0 on each feature's penalty. A dict goes by column name.
    bounds : (lower, upper), optional
        For the coefficients. Each is a number, None, an array, or a dict by column name.
    solver : str, default="auto"
        scikit-learn's names all mean "auto", except that "liblinear" penalises the intercept,
        divided by `intercept_scaling`.
    n_jobs : int, optional
        Threads. The default is all that this process may use.
    fit_intercept, class_weight, random_state, verbose, penalty, dual, use_legacy_attributes
        As in scikit-learn; `dual` changes nothing.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_, l1_ratios_ : arrays
    scores_, n_iter_ : arrays of shape (folds, L1 ratios, Cs)
        A fold that cannot be fitted or scored has NaN scores, and no say in the choice.
    coefs_paths_ : array of shape (folds, L1 ratios, Cs, lines of coef_, features + fit_intercept)
    """

    _takes_multilabel = True

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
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
        penalty_weights: Any = None,
        bounds: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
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
        self.penalty_weights = penalty_weights
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """`offset` is as in LogisticRegression, and counts in the held-out scores too.

        A matrix y of zeros and ones is multilabel. All labels then get the same C, by default the
        one with the least mean log loss. With metadata routing, `params` go to the splitter and
        the scorer.
        """
        Cs, alphas = self._strengths()
        ratios, settings = self._grid(Cs)
        labels = self._check_training_data(X, y)
        validation = CrossValidation.for_data(X, labels, settings, sample_weight, offset)
        data = validation.data
        split_params, score_params = self._route("fit", data.sample_weight, params)
        splitter = check_cv(self.cv, data.y, classifier=not data.multilabel)
        pairs = splitter.split(data.X.source, data.y, **split_params)
        rows = np.arange(data.X.rows)
        splits = [(rows[train], rows[test]) for train, test in pairs]
        require(splits, "cv", "able to give at least one split", self.cv)

        measure = self._measure(data, splits)
        weights = as_weights(score_params.get("sample_weight"), data.X.rows)
        paths = validation.paths(splits, Cs, ratios, measure, weights)
        if measure is None:
            self._score_paths(validation, paths, splits, score_params)
        choice = choose(paths.scores, jointly=self.refit)
        if len(choice.folds) < len(splits):
            warnings.warn(
                f"Only {len(choice.folds)} of {len(splits)} folds could be fitted and scored, so C "
                "is chosen by those. The others may lack a class.",
                stacklevel=2,
            )
        # Without a refit, the folds' choices are averaged as the grid was given.
        C, alpha = float(Cs[choice.places].mean()), float(alphas[choice.places].mean())
        C, alpha = (C, inverse(C)) if self.alphas is None else (inverse(alpha), alpha)
        l1_ratio = float(ratios[choice.ratios].mean())
        fit = validation.final_fit(paths, choice, C, l1_ratio, self.refit)
        if len(Cs) > 2 and np.isclose(C, [Cs.min(), Cs.max()], 1e-12, 0).any() and C < np.inf:
            message = f"The best C, {C:g}, is at the edge of the grid. Consider wider Cs."
            warnings.warn(message, stacklevel=2)
        self._adopt_linear(
            fit,
            y,
            C_=C,
            l1_ratio_=l1_ratio,
            Cs_=Cs,
            alpha_=alpha,
            alphas_=alphas,
            l1_ratios_=ratios,
            scores_=paths.scores,
            coefs_paths_=paths.coefficients[..., : None if self.fit_intercept else -1],
            n_iter_=paths.iterations,
        )
        return self

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> float:
        """By `scoring` if it is given, and else the accuracy. `offset` is added to the scores."""
        params = self._route("score", sample_weight, params)[1]
        if self.scoring in NO_SCORING:
            return self._accuracy(X, y, offset=offset, **params)
        scorer = get_scorer(self.scoring)
        if is_metric(scorer) and any(map(is_dask, (X, y, sample_weight))):
            return score_on_dask(scorer, self._model_for(X), X, y, offset, params)
        if offset is None:
            return scorer(self, X, y, **params)
        return score_model(scorer, self._model_for(X), X, y, offset, params)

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
        if self.scoring not in NO_SCORING:
            router.add(scorer=get_scorer(self.scoring), method_mapping=scorer_calls)
        return router

    def _route(self, method: str, sample_weight: Any, params: dict[str, Any]) -> tuple[dict, dict]:
        """The arguments for the splitter and for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not (weights or params):  # scikit-learn's empty routing claims to hold every key
            return {}, {}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise ValueError(f"Passing {sorted(params)} needs enable_metadata_routing=True.")
            return {}, weights
        routed = process_routing(self, method, **weights, **params)
        for_scorer = routed.scorer.score if "scorer" in routed else weights
        return routed.splitter.get("split", {}), for_scorer

    def _strengths(self) -> tuple[Array, Array]:
        """The grid's values of C, and of alpha."""
        default_Cs = self.Cs == 10 if is_whole(self.Cs) else is_unset(self.Cs)
        if self.alphas is not None and not default_Cs:
            raise ValueError("Set either 'alphas' or 'Cs', but not both: alpha is 1 / C.")
        name = "Cs" if self.alphas is None else "alphas"
        given: Any = 10 if is_unset(getattr(self, name)) else getattr(self, name)
        if is_whole(given) and given > 0:
            return np.logspace(-4, 4, given), np.logspace(4, -4, given)
        holds = np.ndim(given) == 1 and len(given) and all(map(is_number, given))
        require(holds, name, "a positive count or a list of numbers", given)
        for alpha in () if self.alphas is None else given:
            require_at_least_zero("Each of alphas", alpha)
        values, inverses = np.array(given, float), np.array([inverse(value) for value in given])
        return (values, inverses) if self.alphas is None else (inverses, values)

    def _grid(self, Cs: Array) -> tuple[Array, LinearSettings]:
        """The L1 ratios, and the settings of the first fit."""
        if self.use_legacy_attributes not in (False, "warn", UNSET):
            raise ValueError("use_legacy_attributes=True is not supported: attributes are arrays.")
        require_choice("refit", self.refit, (True, False))
        require(self.solver != "gd", "solver", "other than 'gd' for cross-validation", self.solver)
        require(self.penalty is not None, "penalty", "set, as C has no effect without one", None)
        ratios = self.l1_ratios
        if ratios is None or (isinstance(ratios, str) and ratios == "warn"):
            ratios = [None]
        require(np.ndim(ratios) == 1 and len(ratios), "l1_ratios", "a list of numbers", ratios)
        grid = [
            self._settings(C, ratio) for ratio in ratios for C in Cs.tolist()
        ]  # checks them all
        ratios = list(dict.fromkeys(settings.l1_ratio for settings in grid))
        return np.array(ratios, float), grid[0]

    def _measure(self, data: Dataset, splits: list[Split]) -> Measure | None:
        """What gives the scorer's results without its checks, if anything does."""
        if self.scoring in (*NO_SCORING, "neg_log_loss"):
            return MEASURES["neg_log_loss"]
        measure = MEASURES.get(self.scoring) if isinstance(self.scoring, str) else None
        if measure is None or data.multilabel:
            return measure if measure and measure.multilabel else None
        k, codes = len(data.encoded[0]), data.encoded[1]
        if measure.needs == "values" or (measure.binary and k > 2):
            return None
        tests_all = all(np.bincount(codes[test], minlength=k).all() for _, test in splits)
        return measure if tests_all else None

    def _score_paths(
        self, validation: CrossValidation, paths: Paths, splits: list[Split], params: dict
    ) -> None:
        """By the scorer. NaN stays where there is no model, or nothing to score it on."""
        data, scorer = validation.data, get_scorer(self.scoring)
        if not data.multilabel:
            scorer = fold_scorer(scorer, data.encoded[0])
        for fold in np.flatnonzero(paths.present.any(axis=1)):
            test = Subset(data, splits[fold][1])
            own = {
                name: test.of(np.asarray(value)) if np.shape(value)[:1] == (data.X.rows,) else value
                for name, value in params.items()
            }
            if not len(test.rows) or not np.any(own.get("sample_weight", 1)):
                continue
            X, y, offset = test.X.copy(), test.y, test.of(data.offset)
            for place in np.ndindex(paths.scores.shape[1:]):
                model = validation.model(paths.coefficients[fold][place])
                paths.scores[fold][place] = score_model(scorer, model, X, y, offset, own)
