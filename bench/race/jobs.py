"""Further models and whole jobs, with everyone at the same settings. To add one, add an entry.

A job's result is what it predicts for some rows, or a search's scores, and must match the peer's.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .adapters import CACHE_MB, MAX_ITER
from .calls import Call
from .datasets import Data, Source
from .problem import Matrix, dense

PROBED_ROWS = 64
GUIDE_GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}


class Job:
    """Called, it does the job; the warm-up does a small one."""

    def __init__(self, work: Callable[[Matrix, np.ndarray], Any], X: Matrix, y: np.ndarray) -> None:
        self.work, self.X, self.y = work, X, y

    def __call__(self) -> Any:
        return self.work(self.X, self.y)

    def warm_up(self) -> None:
        step = max(len(self.y) // 150, 1)
        self.work(self.X[::step], self.y[::step])


def model(library: str, name: str, data: Data, source: Source, **settings: Any) -> Job:
    X, y, _ = data.prepare(source)
    if name.endswith("SVR"):
        y = (y - y.mean()) / y.std()
    if library != "fastlin":
        settings |= {"max_iter": MAX_ITER} if name == "LinearSVR" else {"cache_size": CACHE_MB}
    if library == "sklearnex":
        X = dense(X, np.float32)
    estimator = getattr(import_module(f"{library}.svm"), name)(**settings)
    method = getattr(estimator, "decision_function", estimator.predict)
    return Job(lambda X, y: (estimator.fit(X, y), method(X[:PROBED_ROWS]))[1], X, y)


def search(library: str, data: Data, source: Source) -> Job:
    """The procedure of LIBSVM's guide."""
    from sklearn.model_selection import StratifiedKFold

    ours = library == "fastlin"
    grid_search = import_module("fastlin" if ours else "sklearn.model_selection").GridSearchCV
    estimator = import_module(f"{library}.svm").SVC(break_ties=False)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    searcher = grid_search(estimator, GUIDE_GRID, cv=folds, n_jobs=None if ours else -1)
    X, y, _ = data.prepare(source)
    return Job(lambda X, y: searcher.fit(X, y).cv_results_["mean_test_score"], X, y)


def tags(library: str, name: str, data: Data, source: Source, **peer_settings: Any) -> Job:
    from sklearn.multiclass import OneVsRestClassifier

    module = import_module(f"{library}.{'svm' if name == 'LinearSVC' else 'linear_model'}")
    estimator = getattr(module, name)(fit_intercept=False)
    if library != "fastlin":
        estimator = OneVsRestClassifier(estimator.set_params(**peer_settings), n_jobs=-1)

    def work(X: Matrix, Y: np.ndarray) -> np.ndarray:
        estimator.fit(X, Y)
        if library == "fastlin":
            return estimator.coef_
        return np.vstack(
            [getattr(each, "coef_", np.zeros(X.shape[1])) for each in estimator.estimators_]
        )

    return Job(work, *data.prepare(source)[:2])


def jobs(source: Source) -> list[Call]:
    def job(name: str, peer: str, target: float, build: Callable, *given: Any, **rest: Any) -> Call:
        fixed = dict(zip(("data", "name"), given, strict=False))
        return Call(name, partial(build, source=source, **fixed, **rest), (peer,), 0.02, target)

    def standard(name: str, rows: int) -> Data:
        return Data(name, rows, "standard")

    intel, plain = "sklearnex", "sklearn"
    # fmt: off
    return [
        job("svr-houses", intel, 6, model, standard("houses", 18_000), "SVR", C=10, gamma=0.5),
        job("svr-fried", intel, 6, model, standard("fried", 30_000), "SVR", gamma=0.1),
        job("nusvr-cpu", intel, 5, model, standard("cpu_act", 7_000), "NuSVR", C=10, gamma=0.05),
        job("nusvc-ijcnn1", intel, 8, model, Data("ijcnn1", 30_000), "NuSVC", gamma=2, nu=0.08),
        job("oneclass-covtype", plain, 20, model, standard("covtype100k", 30_000), "OneClassSVM",
            gamma=0.02, nu=0.1),
        job("linearsvr-fried", plain, 30, model, standard("fried", 38_000), "LinearSVR",
            epsilon=0.1, fit_intercept=False),
        job("grid-svmguide1", plain, 25, search, Data("svmguide1", 3_089, "range")),
        job("grid-pendigits", plain, 20, search, Data("pendigits", 2_000, "range")),
        job("tags-bibtex", plain, 8, tags, Data("bibtex", preparation="tfidf"), "LinearSVC",
            dual=True, tol=0.1),
        job("tags-delicious", plain, 20, tags, Data("delicious", preparation="tfidf"),
            "LogisticRegression", solver="liblinear", dual=True),
    ]
    # fmt: on
