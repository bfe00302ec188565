"""The one mechanism behind budgets, history, the progress bar and Ctrl-C."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np

from fastlin._native.threads import run_each
from fastlin.data.matrices import Array

HISTORY = np.dtype([("iteration", int), ("seconds", float), ("objective", float), ("gap", float)])

Item = TypeVar("Item")
Result = TypeVar("Result")

_job_left = ContextVar[Sequence[bool]]("job_left", default=(False,))  # see `Monitor.enclosing`


class Stop(Enum):
    """Why a solver ended short of its tolerance."""

    MAX_ITER = "max_iter was reached"
    MAX_TIME = "max_time was reached"
    PRECISION = "rounding errors allow no further progress"
    SEPARATION = "the classes are separable, wholly or in part, so no finite optimum exists"


@dataclass(frozen=True)
class Outcome:
    """What every solver reports beside its variables."""

    objective: float
    gap: float
    iterations: int
    stop: Stop | None = None
    separating: Array | None = None  # the columns that separate the classes

    @staticmethod
    def total(parts: Sequence["Outcome"]) -> "Outcome":
        return Outcome(
            sum(part.objective for part in parts),
            max(part.gap for part in parts),
            max(part.iterations for part in parts),
            *next(((part.stop, part.separating) for part in parts if part.stop), (None, None)),
        )


class InseparableError(ValueError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "The classes are not separable, or only by a margin too thin to resolve, so C=inf "
            "(the hard margin) has no solution. Use a finite C."
        )


class Abandoned(Exception):
    """Ends the worker threads of a fit whose caller has left, as after Ctrl-C."""


class Monitor:
    """Solvers `record` each iteration and ask whether to `halt`. Use it as a context manager."""

    def __init__(
        self, max_iter: int | None = None, max_time: float | None = None, verbose: bool = False
    ) -> None:
        self.max_iter = max_iter
        self.iterations = 0
        self._start = perf_counter()
        self._deadline = np.inf if max_time is None else self._start + max_time
        self._records: list[tuple[int, float, float, float]] = []
        self._left = [False]  # shared with branches
        self._job_left = _job_left.get()
        self._bar: Any = None
        if verbose:
            from tqdm.auto import tqdm

            self._bar = tqdm(desc="fastlin", bar_format="{desc}: {n} steps in {elapsed}{postfix}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._left[0] = True
        if self._bar is not None:
            self._bar.close()

    @property
    def history(self) -> Array:
        return np.array(self._records, HISTORY)

    def record(self, objective: float, gap: float) -> None:
        self._records.append((self.iterations, perf_counter() - self._start, objective, gap))
        if self._bar is not None:
            self._bar.set_postfix_str(f"objective {objective:.8g}, gap {gap:.1e}", refresh=False)
            self._bar.update()

    def conclude(self, objective: float, gap: float) -> None:
        """Ends the history at the result. The bound that it proves serves all earlier lines too,
        in place of their estimates."""
        bound = objective * (1 - gap)
        del self._records[-1:]
        self._records[:] = [
            (iteration, seconds, value, max(1 - bound / value, gap) if value > 0 else gap)
            for iteration, seconds, value, _ in self._records
        ]
        self._records.append((self.iterations, perf_counter() - self._start, objective, gap))

    def halt(self, default_max_iter: float = np.inf) -> Stop | None:
        """The budget that has run out, if any."""
        if self.iterations >= (default_max_iter if self.max_iter is None else self.max_iter):
            return Stop.MAX_ITER
        return Stop.MAX_TIME if self.out_of_time() else None

    def out_of_time(self) -> bool:
        if self._left[0] or self._job_left[0]:
            raise Abandoned
        return perf_counter() > self._deadline

    def clock(self) -> tuple[float, float]:
        """The seconds that have passed and that are allowed, for compiled code to keep."""
        self.out_of_time()  # raises after Ctrl-C
        return perf_counter() - self._start, self._deadline - self._start

    def adopt(self, lines: list[tuple[int, float, float, float]]) -> None:
        """Lines of history from compiled code."""
        if lines:
            self._records += lines[:-1]
            if self._bar is not None:
                self._bar.update(len(lines) - 1)
            self.iterations, _, objective, gap = lines[-1]
            self.record(objective, gap)

    def branch(self, max_iter: int | None = None) -> "Monitor":
        """For a sub-problem: its own iterations and history, under the same clock and bar."""
        branch = Monitor.__new__(Monitor)
        vars(branch).update(vars(self), iterations=0, _records=[])
        if max_iter is not None:
            branch.max_iter = max_iter
        return branch

    def for_fit(self, max_iter: int | None, max_time: float | None) -> "Monitor":
        """For one fit among many: a branch with a budget of its own, which starts now."""
        branch = self.branch(max_iter)
        branch._start = perf_counter()
        if max_time is not None:
            branch._deadline = min(self._deadline, branch._start + max_time)
        return branch

    @contextmanager
    def enclosing(self) -> Iterator[None]:
        """Whole fits that begin within this are abandoned when this job is."""
        token = _job_left.set(self._left)
        try:
            yield
        finally:
            _job_left.reset(token)

    def solve_each(
        self,
        solve: Callable[[Item, "Monitor", int], tuple[Result, Outcome]],
        items: Sequence[Item],
        threads: int,
        workers: int,
        follows: bool = False,
    ) -> tuple[list[Result], list[Outcome]]:
        """Calls solve(item, monitor, threads) on up to `workers` items at a time.

        With several items, the history gains a line for each, with the objective summed so far.
        If the call `follows` other such items, the sum goes on from their last line.
        """
        lock = threading.Lock()
        objective, gap = self._records[-1][2:] if follows and self._records else (0.0, 0.0)
        workers = max(1, min(workers, threads, len(items)))

        def solve_one(item: Item) -> tuple[Result, Outcome]:
            nonlocal objective, gap
            result, outcome = solve(item, self.branch(), threads // workers)
            with lock:
                self.iterations += 1
                objective, gap = objective + outcome.objective, max(gap, outcome.gap)
                self.record(objective, gap)
            return result, outcome

        if len(items) == 1 and not follows:
            solved = [solve(items[0], self, threads)]
        elif workers == 1:
            solved = [solve_one(item) for item in items]
        else:
            solved = run_each(solve_one, items, workers)
        return [result for result, _ in solved], [outcome for _, outcome in solved]
