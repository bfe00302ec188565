"""Adapters for fits that do not start from arrays in memory: the command line and Dask.

A `stage_*` function sets the scene off the clock. It yields the conversion from a problem in
memory to the one that the contestant is handed, and clears up afterwards.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file

from .adapters import liblinear_solution, liblinear_solver
from .problem import LinearSolution, Problem

Conversion = Callable[[Problem], Problem]

BLOCKS_PER_WORKER = 4


@contextmanager
def stage_file(threads: int) -> Iterator[Conversion]:
    with TemporaryDirectory() as folder:

        def write(problem: Problem) -> Problem:
            path = Path(folder, "train.svm")
            dump_svmlight_file(problem.X, problem.codes, str(path), zero_based=False)
            return replace(problem, X=path)

        yield write


def _train(*command: object) -> None:
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr.strip().rpartition("\n")[2])


def fit_fastlin_command(problem: Problem, tol: float, threads: int) -> Path:
    model = problem.X.with_name("model.fastlin")
    options = "--model", "logistic", "-C", problem.objective.C, "--tol", tol
    _train(sys.executable, "-m", "fastlin", "train", problem.X, "-o", model, *options)
    return model


def read_fastlin_file(path: Path, problem: Problem) -> LinearSolution:
    import fastlin

    # The scores of the origin and of the unit vectors give the weights, whatever the file's format.
    n_features = problem.X.shape[1]
    probes = np.eye(n_features + 1, n_features)
    scores = fastlin.load(path).decision_function(probes).reshape(len(probes), -1)
    return LinearSolution((scores[:-1] - scores[-1]).T, scores[-1])


def fit_liblinear_command(problem: Problem, tol: float, threads: int, dual: bool) -> Path:
    model, objective = problem.X.with_name("model.txt"), problem.objective
    options = "-s", liblinear_solver(objective, dual), "-c", objective.C, "-e", tol
    _train(
        "liblinear-train", "-q", *options, "-B", 1 if objective.intercept else -1, problem.X, model
    )
    return model


def read_liblinear_file(path: Path, problem: Problem) -> LinearSolution:
    header, weights = path.read_text().split("\nw\n")
    fields = dict(line.split(maxsplit=1) for line in header.splitlines())
    labels = [int(label) for label in fields["label"].split()]
    return liblinear_solution(np.array(weights.split(), dtype=float), labels, problem)


@contextmanager
def stage_cluster(threads: int) -> Iterator[Conversion]:
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    def scatter(problem: Problem) -> Problem:
        rows = -(-problem.n_rows // (BLOCKS_PER_WORKER * threads))
        X = da.from_array(problem.X, chunks=(rows, -1)).persist()
        y = da.from_array(problem.y, chunks=rows).persist()
        wait([X, y])
        return replace(problem, X=X, y=y)

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=threads, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
    ):
        yield scatter


def fit_dask_ml(problem: Problem, tol: float, threads: int, solver: str) -> Any:
    from dask_ml.linear_model import LogisticRegression

    objective = problem.objective
    settings = {"C": objective.C, "fit_intercept": objective.intercept, "max_iter": 10_000}
    return LogisticRegression(solver=solver, tol=tol, **settings).fit(problem.X, problem.y)
