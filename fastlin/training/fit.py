"""What every fit returns, and the conditions that it runs under."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import run_each, serial_blas
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import Monitor, Outcome
from fastlin.training.settings import Budget

Fitted = TypeVar("Fitted")
Result = TypeVar("Result")

# In entries × outputs: below the first BLAS starts no threads; above the second, a single compiled
# call may outlast a user's patience after Ctrl-C.
SMALL_JOB, LONG_JOB = 5e3, 2e7
NAMED_COLUMNS = 10


@dataclass(frozen=True)
class Fit(Generic[Fitted]):
    model: Fitted
    objective: float
    gap: float
    converged: bool
    n_iter: int
    history: Array
    warning: str | None
    class_weights: Array
    iterations: Array | None = None  # of each sub-problem

    @classmethod
    def of(
        cls, model: Fitted, outcome: Outcome, history: Array, warning: str | None, *rest: Array
    ) -> "Fit[Fitted]":
        reached = outcome.objective, outcome.gap, outcome.stop is None, outcome.iterations
        return cls(model, *reached, history, warning, *rest)


def run(
    budget: Budget, work: float, job: Callable[[Monitor], Result], on_dask: bool = False
) -> tuple[Result, Array]:
    """The job's result and its history.

    A job `on_dask` stays in the caller's thread. Dask finds its client there, and there a task
    gives up its worker's slot while it waits; Ctrl-C ends such a wait.
    """
    with Monitor(budget.max_iter, budget.max_time, budget.verbose) as monitor:

        def quietly(_: None = None) -> Result:
            with np.errstate(all="ignore"):  # solvers test for overflow where it matters
                return job(monitor)

        if work < SMALL_JOB:
            return quietly(), monitor.history
        loops.keep_freed_memory()
        with serial_blas():
            result = quietly() if on_dask or work < LONG_JOB else run_each(quietly, [None], 1)[0]
    return result, monitor.history


def shortfall(
    outcome: Outcome, tol: float, measure: str, feature_names: Array | None = None
) -> str | None:
    """The warning for a fit that ended short of `tol`."""
    if outcome.stop is None:
        return None
    if outcome.separating is not None:
        columns = outcome.separating if feature_names is None else feature_names[outcome.separating]
        named = ", ".join(map(repr, columns[:NAMED_COLUMNS].tolist()))
        more = f" and {len(columns) - NAMED_COLUMNS:,} more" * (len(columns) > NAMED_COLUMNS)
        return (
            f"The fit did not converge: {outcome.stop.value}. The coefficients of "
            f"column{'s' * (len(columns) > 1)} {named}{more} would grow for ever. Use a finite C."
        )
    return (
        f"The fit did not converge, as {outcome.stop.value}: {measure} is about "
        f"{outcome.gap:.1e}, and tol is {tol:g}."
    )
