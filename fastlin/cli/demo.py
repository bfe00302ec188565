"""fastlin demo: each model on generated data, by the compiled function and by its reference."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter, sleep
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

import fastlin
from fastlin import reference

N_STEPS = 200
ROW = "{:<33}{:>9}{:>12}{:>10}{:>10}"


@dataclass(frozen=True)
class Showcase:
    title: str
    function: str
    X: NDArray
    y: NDArray
    settings: dict

    def solve(self, library: ModuleType) -> tuple[float, float, float]:
        """The accuracy on the training rows, the objective, and the seconds that the fit took."""
        function = getattr(library, self.function)
        function(self.X[:2000], self.y[:2000], **self.settings)  # a first call also imports
        sleep(0.2)  # after a call, idle threads spin and would slow the next
        start = perf_counter()
        result = function(self.X, self.y, **self.settings)
        seconds = perf_counter() - start
        if self.function == "svm_smo":
            return np.mean(result.margins > 0), result.objective, seconds
        scores = self.X @ result.weights.T
        predicted = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
        return np.mean(predicted == self.y), result.losses[-1], seconds


def run(options: Namespace) -> None:
    fastlin.show_config()
    for problem in _problems(np.random.default_rng(0)):
        rows, features = problem.X.shape
        print(f"\n{problem.title}: {rows:,} rows, {features} features")
        print(ROW.format("", "accuracy", "objective", "seconds", "speed-up"))
        compiled, plain = problem.solve(fastlin), problem.solve(reference)
        _print_row(f"  fastlin.{problem.function}", *compiled, f"{plain[2] / compiled[2]:.1f}x")
        _print_row(f"  fastlin.reference.{problem.function}", *plain, "")


def _print_row(name: str, accuracy: float, objective: float, seconds: float, ratio: str) -> None:
    row = ROW.format(name, f"{accuracy:.2%}", f"{objective:.6g}", f"{seconds:.3f}", ratio)
    print(row.rstrip(), flush=True)


def _problems(rng: np.random.Generator) -> Iterator[Showcase]:
    steps = {"n_iter": N_STEPS}
    method = f"{N_STEPS} steps of gradient descent"

    X = rng.standard_normal((50_000, 20))
    y = X @ rng.standard_normal(20) + rng.logistic(size=len(X)) > 0
    yield Showcase(f"Logistic regression, {method}", "logistic_gd", X, y.astype(int), steps)

    X = rng.standard_normal((20_000, 20))
    y = np.argmax(X @ rng.standard_normal((20, 10)) + rng.gumbel(size=(len(X), 10)), axis=1)
    yield Showcase(f"Softmax regression on 10 classes, {method}", "softmax_gd", X, y, steps)

    X = rng.standard_normal((10_000, 10))
    inside_a_ball = np.square(X).sum(axis=1) + rng.standard_normal(len(X)) < 9
    y = np.where(inside_a_ball, 1, -1)
    yield Showcase("SVM with the RBF kernel, by SMO", "svm_smo", X, y, {"kernel": "rbf"})
