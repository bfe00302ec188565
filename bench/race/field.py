"""The field test's calls, and how a fit on one table is timed and judged."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

import fastlin

from .problem import KernelDual, KernelSolution, Linear, LinearSolution, Objective, Problem
from .scoring import InvalidSolution, relative_error, score

MOST_FITS = 5
# LIBSVM takes minutes over the linear kernel, so that call gets a sample of the rows.
SAMPLED_ROWS, SAMPLED_WIDE_ROWS, WIDE = 3000, 500, 500


@dataclass(frozen=True)
class Call:
    """An estimator that both libraries have, with whatever settings are not its defaults."""

    estimator: str
    objective: Objective
    settings: dict[str, Any] = field(default_factory=dict)
    standardised: bool = True
    tol: float = 1e-6  # fastlin's default

    def pose(self, table: Path) -> Problem:
        with np.load(table) as stored:
            X, y = stored["X"].astype(float), stored["y"]
        if self.settings.get("kernel") == "linear":
            most = SAMPLED_WIDE_ROWS if X.shape[1] > WIDE else SAMPLED_ROWS
            rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most])
            X, y = X[rows], y[rows]
        if self.standardised:
            X = StandardScaler().fit_transform(X)
        objective = self.objective
        if getattr(objective, "kernel", None) == "rbf":
            objective = KernelDual(gamma=1 / (X.shape[1] * X.var()))
        return Problem(np.ascontiguousarray(X), y, objective)

    def ours(self) -> Any:
        return getattr(fastlin, self.estimator)(**self.settings)

    def theirs(self, problem: Problem) -> Any:
        module = svm if "SVC" in self.estimator else linear_model
        model = getattr(module, self.estimator)(**self.settings)
        if "l1_ratio" in self.settings:  # The default solver has no L1 penalty.
            model.set_params(solver="liblinear" if problem.n_classes == 2 else "saga")
        return model


CALLS = {
    "logistic-raw": Call("LogisticRegression", Linear(), standardised=False),
    "logistic": Call("LogisticRegression", Linear()),
    "l1": Call("LogisticRegression", Linear(l1_ratio=1), {"l1_ratio": 1}),
    "sqhinge-raw": Call("LinearSVC", Linear("squared_hinge"), standardised=False),
    "sqhinge": Call("LinearSVC", Linear("squared_hinge")),
    "hinge": Call("LinearSVC", Linear("hinge"), {"loss": "hinge"}, tol=1e-4),
    "svc": Call("SVC", KernelDual(), tol=1e-3),
    "svc-linear": Call("SVC", KernelDual(kernel="linear"), {"kernel": "linear"}, tol=1e-3),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    objective: float | None  # None for a solution that has no score.
    warnings: list[str]
    proved: bool


@dataclass(frozen=True)
class Match:
    """Both libraries on one call and table."""

    call: str
    table: str
    ours: Run
    theirs: Run

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    @property
    def worse(self) -> bool:
        """Whether fastlin's objective falls short of scikit-learn's by more than its `tol`."""
        ours, theirs, call = self.ours.objective, self.theirs.objective, CALLS[self.call]
        if ours is None or theirs is None:
            return ours is None
        return relative_error(call.objective, ours, theirs) > call.tol


def run(estimator: Any, problem: Problem, budget: float) -> Run:
    """The best of up to five fits: no more are begun once `budget` seconds are spent."""
    times: list[float] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        while not times or (len(times) < MOST_FITS and sum(times) < budget):
            model = clone(estimator)
            start = perf_counter()
            model.fit(problem.X, problem.y)
            times.append(perf_counter() - start)
    messages = sorted({str(warning.message) for warning in caught})
    proved = bool(getattr(model, "converged_", False))
    return Run(min(times), _objective(model, problem), messages, proved)


def _objective(model: Any, problem: Problem) -> float | None:
    try:
        if isinstance(problem.objective, Linear):
            return score(problem, LinearSolution(model.coef_, model.intercept_))
        return score(problem, KernelSolution(model.support_, model.dual_coef_))
    except InvalidSolution:
        return None
