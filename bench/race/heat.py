"""One problem's heat: each contestant in turn searches its ladder of tolerances."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import joblib
import numpy as np

from .calls import Call
from .contestants import Contestant
from .problem import KernelDual, Problem
from .processes import Process, Processes, Withdrawn
from .results import Entry, Row, Trial
from .scoring import InvalidSolution, relative_error, score

SETUP_CAP = 120.0  # Seconds for imports, compilation and the warm-up.
MOST_TIGHTER_RUNGS = 24
MOST_LOOSER_RUNGS = 8
STILL_CLOSE = 1.5  # Past its first hit, a search ends at a rung this much slower than its best.
HOPELESS = 1.5  # A peer that is this many times slower than another cannot be the fastest.
SHORTEST_CAP = 1.5  # Below this, restarting a killed process costs more than waiting for it.


@dataclass(frozen=True)
class Rules:
    threads: int = 2
    cap: float = 90.0  # Seconds for one fit; nor does a new rung start once twice this is spent.
    budget: float = 1.0  # Seconds for repeating the fit at the best tolerance.


@dataclass(frozen=True)
class Search:
    """Where a contestant starts on its ladder, and how far it looks from there."""

    start: float | None  # None is the library's default.
    tighten: bool = True  # After a miss.
    loosen_below: float = math.inf  # After a hit that took less than these seconds.
    hopeless_above: float = math.inf  # A miss this slow ends the search: tighter is only slower.
    # A solver that shrinks its problem can end sooner at a tighter tolerance than at its first hit.
    rungs_past_hit: int = 0


def whole_ladder(start: float) -> Search:
    return Search(start, rungs_past_hit=8)


def rung(start: float, steps_down: int) -> float:
    return float(f"{start * 10 ** (-steps_down / 2):.3g}")


def climb(
    entry: Entry, attempt: Callable[[float | None], Trial], search: Search, limit: float
) -> None:
    """Find the tolerance, in half decades, that reaches the entry's accuracy soonest."""
    first = trial = attempt(search.start)
    for step in range(1, MOST_LOOSER_RUNGS + 1):
        if not entry.arrived(trial) or trial.seconds >= search.loosen_below:
            break
        trial = attempt(rung(search.start, -step))

    trial, spare_rungs = first, search.rungs_past_hit
    for step in range(1, MOST_TIGHTER_RUNGS + 1):
        if entry.best:
            finished = spare_rungs == 0 or trial.seconds > STILL_CLOSE * entry.best.seconds
            spare_rungs -= 1
        else:
            finished = not search.tighten or trial.seconds > search.hopeless_above
        if finished or sum(each.seconds for each in entry.trials) > limit:
            break
        trial = attempt(rung(search.start, step))


def only_at(tol: float | None) -> Search:
    return Search(tol, tighten=False, loosen_below=0)


class Heat:
    def __init__(
        self, problem: Problem, processes: Processes, rules: Rules, optimum: float | None = None
    ) -> None:
        self.problem, self.processes, self.rules = problem, processes, rules
        self.optimum, self._optimum_is_known = optimum, optimum is not None
        self._trials: list[Trial] = []
        self._path = processes.scratch / "problem.joblib"
        _ = problem.codes  # Encoded now, so that no peer is charged for our encoding.
        joblib.dump(problem, self._path)

    def find_optimum(self, contestants: Iterable[Contestant], opinions: int) -> None:
        """Fit tightly, off the clock, until `opinions` contestants have finished.

        The best value that anyone reaches, now or later in the heat, serves as the optimum.
        """
        for contestant in contestants:
            tol = 1e-5 if self._is_kernel else min(contestant.rungs(self.problem)[1] * 1e-3, 1e-7)
            with suppress(Withdrawn), self._entered(contestant) as process:
                self._attempt(process, tol, budget=0)
                opinions -= 1
            if opinions == 0:
                return

    def run(self, contestant: Contestant, search: Search) -> Entry:
        entry = Entry(contestant.name, self.problem.objective.accuracy)
        if self._is_kernel:
            search = only_at(search.start)
        try:
            with self._entered(contestant) as process:
                self._compete(entry, process, search)
                if contestant.predicts and self.problem.X_new is not None:
                    timed = process.ask("predict", self.rules.budget, cap=self.rules.cap)
                    entry.predict_seconds = timed.seconds
        except Withdrawn as withdrawal:
            entry.withdrawal = str(withdrawal)
        return entry

    def run_peers(self, peers: Iterable[tuple[Contestant, Search]]) -> list[Entry]:
        """Each is dropped once it is hopeless, so the likeliest should come first."""
        rules, entries, limit = self.rules, [], math.inf
        for peer, search in peers:
            if not peer.predicts:  # or its prediction is wanted all the same
                self.rules = replace(rules, cap=min(rules.cap, max(SHORTEST_CAP, limit)))
            entries.append(self.run(peer, replace(search, hopeless_above=limit)))
            self.rules = rules
            if best := entries[-1].best:
                limit = min(limit, HOPELESS * best.seconds)
        return entries

    @property
    def _is_kernel(self) -> bool:
        return isinstance(self.problem.objective, KernelDual)

    def _compete(self, entry: Entry, process: Process, search: Search) -> None:
        def attempt(tol: float | None, budget: float) -> Trial:
            entry.trials.append(self._attempt(process, tol, budget))
            return entry.trials[-1]

        budget = self.rules.budget
        if search == only_at(search.start):
            attempt(search.start, budget)
            return
        climb(entry, lambda tol: attempt(tol, budget / 20), search, 2 * self.rules.cap)
        if entry.best and entry.best.seconds < budget:
            attempt(entry.best.tol, budget)

    @contextmanager
    def _entered(self, contestant: Contestant) -> Iterator[Process]:
        process = self.processes.get(contestant.name, self.rules.threads, contestant.isa)
        try:
            process.ask("load", contestant.name, self._path, cap=SETUP_CAP)
            yield process
        except Withdrawn:
            self._unload(process)
            raise
        self._unload(process)

    @staticmethod
    def _unload(process: Process) -> None:
        if process.alive:
            process.ask("unload", cap=SETUP_CAP)

    def _attempt(self, process: Process, tol: float | None, budget: float) -> Trial:
        timed = process.ask("fit", tol, budget, cap=self.rules.cap + budget)
        try:
            value = score(self.problem, timed.result)
        except InvalidSolution as fault:
            raise Withdrawn(f"failed: {fault}") from None
        trial = Trial(tol, timed.seconds, timed.repeats, timed.memory_mb, value)
        self._judge(trial)
        return trial

    def _judge(self, trial: Trial) -> None:
        """Set the trial's error, and revise everyone's if it has improved on the optimum."""
        objective = self.problem.objective
        self._trials.append(trial)
        if not self._optimum_is_known:
            values = (each.objective for each in self._trials)
            self.optimum = min(values, key=lambda value: objective.sign * value)
        for each in self._trials:
            each.error = relative_error(objective, each.objective, self.optimum)


def run_call(case: Call, processes: Processes, rules: Rules) -> Row:
    entries, expected = [], None
    for library in (*case.peers, "fastlin"):
        entries.append(entry := Entry(library, case.accuracy))
        process = processes.get(library, rules.threads)
        try:
            # The cap has to cover the import, the preparation and the warm-up as well.
            timed = process.ask("call", case.build, library, rules.budget, cap=4 * rules.cap)
        except Withdrawn as withdrawal:
            entry.withdrawal = str(withdrawal)
            continue
        expected = timed.result if expected is None else expected
        if timed.result.shape != expected.shape:
            entry.withdrawal = f"failed: its result has shape {timed.result.shape}"
            continue
        error = float(np.linalg.norm(timed.result - expected) / np.linalg.norm(expected))
        entry.trials.append(Trial(None, timed.seconds, timed.repeats, timed.memory_mb, error=error))
    return Row(case.name, entries[-1], entries[:-1], target=case.target)
