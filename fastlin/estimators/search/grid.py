"""A grid search whose fits share their work."""

import warnings
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import sklearn
from joblib.parallel import get_active_backend
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from fastlin.data.matrices import is_dask
from fastlin.estimators.search.candidates import CannotShare, Group, group_candidates, last_step
from fastlin.estimators.search.evaluation import METADATA, Evaluation
from fastlin.estimators.search.judge import Judge
from fastlin.estimators.search.results import FoldResult, metric_names, report_troubles, tabulate
from fastlin.training.search import Search

WEIGHS_SCORES = not sklearn.__version__.startswith("1.6.")  # as its own search does since 1.7


class GridSearchCV(model_selection.GridSearchCV):
    """scikit-learn's grid search, with the same arguments, attributes and choice.

    On a fastlin estimator, alone or as the last step of a `Pipeline`, the candidates and folds
    share their work. Each fit still meets its `tol`, so the scores are those of separate fits. On
    anything else this is scikit-learn's own search.

    Parameters
    ----------
    estimator : estimator or Pipeline
    param_grid : dict or list of dicts
        For each parameter, the values to try. A long list of `C` costs little.
    scoring : str, callable, list or dict, optional
        The default is the estimator's `score`.
    n_jobs : int, optional
        Threads. The default is the estimator's, which is all that this process may use. Under
        `joblib.parallel_config(backend="dask")` the search runs on the cluster.
    verbose : int, default=0
        Show one progress bar for the whole search.
    refit, cv, pre_dispatch, error_score, return_train_score
        As in scikit-learn.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_
        As in scikit-learn, as are all the others. Shared time is split evenly among its fits.
    """

    _has_callbacks = False

    def set_callbacks(self, *callbacks: Any) -> Self:
        """As in scikit-learn 1.9. They expect to see each fit begin, so no work is then shared."""
        super().set_callbacks(*callbacks)
        self._has_callbacks = bool(callbacks)
        return self

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        if self._has_callbacks:
            copy._has_callbacks = True
        return copy

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`groups` go to the splitter and other `params` to the estimator, unless they are routed.

        `sample_weight` also weighs the scores, as it does from scikit-learn 1.7 on.
        """
        try:
            self._require_usual_arguments(X, y)
            grid = list(model_selection.ParameterGrid(self.param_grid))
            groups = group_candidates(self.estimator, grid)
            X, y = indexable(X, y)
            evaluation, split_params = self._evaluation(X, y, params)
        except CannotShare:
            return super().fit(X, y, **params)
        judge = evaluation.judge
        if judge.has_several:
            self._check_refit_is_among(list(judge.scorers))
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = dict(enumerate(cv.split(X, y, **split_params)))
        if not (splits and grid):
            raise ValueError("No fits were performed: cv gave no splits, or the grid is empty.")

        records = self._evaluate(evaluation, groups, splits, len(grid) * len(splits))
        report_troubles(records, self.error_score)
        for complaint in judge.complaints:
            warnings.warn(complaint, stacklevel=2)
        results = tabulate(records, grid, self.error_score, self.return_train_score)
        names = metric_names(records)
        fitted = self._choose(results, names)
        if self.refit:
            fitted |= self._refit(fitted["best_params_"], X, y, evaluation.fit_params)
        scorer = judge.scorers if judge.has_several else judge.scorers["score"]
        fitted |= {"cv_results_": results, "multimetric_": names is not None, "scorer_": scorer}
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted | {"n_splits_": len(splits)}
        return self

    def _require_usual_arguments(self, X: Any, y: Any) -> None:
        usual = (
            (isinstance(self.error_score, Real) or self.error_score == "raise")
            and (isinstance(self.refit, (bool, str)) or callable(self.refit))
            and (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs))
            and isinstance(self.verbose, Integral)
            and isinstance(self.return_train_score, bool)
            and not isinstance(self.scoring, set)
        )
        if not usual or self._has_callbacks or is_dask(X) or is_dask(y):
            raise CannotShare

    def _evaluation(self, X: Any, y: Any, params: dict[str, Any]) -> tuple[Evaluation, dict]:
        """And the splitter's arguments."""
        step = last_step(self.estimator)[0]
        prefix = "" if step is None else f"{step}__"
        is_routed = bool(sklearn.get_config()["enable_metadata_routing"] and params)
        judge = Judge(self.estimator, self.scoring, self.error_score, is_routed)
        if is_routed:
            routed = process_routing(self, "fit", **params)
            for_fit, for_score = dict(routed.estimator.fit), dict(routed.scorer.score)
            for_split = dict(routed.splitter.split)
            if (for_fit and step) or (for_score and judge.has_several):  # they route them further
                raise CannotShare
        else:
            for_fit = dict(params)
            for_split = {"groups": for_fit.pop("groups", None)}
            weights = params.get("sample_weight")
            for_score = {"sample_weight": weights} if weights is not None and WEIGHS_SCORES else {}
        own = {name.removeprefix(prefix) for name in for_fit if name.startswith(prefix)}
        if not own.issubset(METADATA):
            raise CannotShare
        evaluation = Evaluation(
            X, y, for_fit, prefix, for_score, judge, self.return_train_score, data=None
        )
        if step is None:
            try:
                evaluation.data = evaluation.dataset(X)
            except (ValueError, TypeError):  # such as a multilabel y
                raise CannotShare from None
        return evaluation, for_split

    def _evaluate(
        self, evaluation: Evaluation, groups: list[Group], splits: dict, fits: int
    ) -> list[FoldResult]:
        """By candidate, and then by fold."""
        own = getattr(last_step(self.estimator)[1], "n_jobs", None)
        with Search(own if self.n_jobs is None else self.n_jobs, self.verbose > 0, fits) as search:
            if type(get_active_backend()[0]).__name__ == "DaskDistributedBackend":
                records = evaluation.run_on_cluster(groups, splits, search, self.n_jobs)
            else:
                records = evaluation.run_here(groups, splits, search)
        return sorted(records, key=lambda record: (record.candidate, record.fold))

    def _check_refit_is_among(self, names: list[str]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in names):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to one of "
                f"{names}, a callable or False, not {self.refit!r}."
            )

    def _choose(self, results: dict[str, Any], names: list[str] | None) -> dict[str, Any]:
        """The attributes that name the best candidate. Of equals, it is the first."""
        if names is not None:
            self._check_refit_is_among(names)
            if not self.refit:
                return {}
        if callable(self.refit):
            best, chosen = self.refit(results), {}
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return an integer, not {best!r}.")
            if not 0 <= int(best) < len(results["params"]):
                raise IndexError(f"refit returned {best}, which is out of range.")
        else:
            name = "score" if names is None else self.refit
            best = results[f"rank_test_{name}"].argmin()
            chosen = {"best_score_": results[f"mean_test_{name}"][best]}
        return chosen | {"best_index_": best, "best_params_": results["params"][best]}

    def _refit(self, best: dict[str, Any], X: Any, y: Any, params: dict) -> dict[str, Any]:
        estimator = clone(self.estimator).set_params(**clone(best, safe=False))
        started = perf_counter()
        estimator.fit(X, y, **params)
        fitted = {"best_estimator_": estimator, "refit_time_": perf_counter() - started}
        if hasattr(estimator, "feature_names_in_"):
            fitted["feature_names_in_"] = estimator.feature_names_in_
        return fitted
