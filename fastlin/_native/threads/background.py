"""Runs Python tasks off the calling thread, which then only waits, so Ctrl-C reaches it at once.

The compiled pool cannot do that, as its callers work too. These threads are kept between calls.
"""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from fastlin._native.threads.cores import allowed_cores, move_to

Item = TypeVar("Item")
Result = TypeVar("Result")

_idle: list["SimpleQueue[_Shift]"] = []  # the inbox of each thread that has nothing to do
_abandoned: set["_Shift"] = set()


def run_each(task: Callable[[Item], Result], items: Sequence[Item], workers: int) -> list[Result]:
    """The tasks see the caller's context variables. After an error, no further task starts."""
    pending = deque(enumerate(items))
    results: list[Any] = [None] * len(items)
    reports: SimpleQueue[BaseException | None] = SimpleQueue()

    def work() -> None:
        while (taken := _pop(pending.popleft)) is not None:
            place, item = taken
            results[place] = task(item)

    shifts = [_Shift(work, reports) for _ in range(min(workers, len(items)))]
    try:
        for shift in shifts:
            _hand_out(shift)
        for _ in shifts:
            if error := _next_report(reports):
                raise error
    except BaseException:
        pending.clear()
        _abandoned.update(shifts)
        _abandoned.difference_update([shift for shift in shifts if not shift.running.locked()])
        raise
    return results


def _next_report(reports: "SimpleQueue[BaseException | None]") -> BaseException | None:
    """Wakes now and then: once polars has set its signal handler, Ctrl-C ends no wait."""
    while True:
        with suppress(Empty):
            return reports.get(timeout=0.05)


class _Shift:
    """One thread's share of a call, under the caller's context and on the caller's cores."""

    def __init__(self, work: Callable[[], None], reports: SimpleQueue[Any]) -> None:
        self.work = work
        self.reports = reports
        self.context = copy_context()
        self.cores = allowed_cores()
        self.running = threading.Lock()

    def run(self, inbox: "SimpleQueue[_Shift]") -> None:
        error = None
        with self.running:
            try:
                move_to(self.cores)
                self.context.run(self.work)
            except BaseException as raised:
                error = raised
        _abandoned.discard(self)
        _idle.append(inbox)  # before the report, so that the caller's next call finds this thread
        self.reports.put(error)


def _hand_out(shift: _Shift) -> None:
    if (inbox := _pop(_idle.pop)) is None:
        inbox = SimpleQueue()
        try:
            threading.Thread(target=_serve, args=[inbox], name="fastlin", daemon=True).start()
        except RuntimeError:  # the system has no more threads, or Python is shutting down
            shift.work()
            shift.reports.put(None)
            return
    inbox.put(shift)


def _serve(inbox: "SimpleQueue[_Shift]") -> None:
    while True:
        inbox.get().run(inbox)


def _pop(pop: Callable[[], Item]) -> Item | None:
    """Atomic, unlike a test for emptiness followed by a pop."""
    try:
        return pop()
    except IndexError:
        return None


@atexit.register
def _wait_for_abandoned() -> None:
    """A task whose caller has left ends at its next check. Till then it needs BLAS and its data."""
    for shift in list(_abandoned):
        with shift.running:
            pass


def _after_fork() -> None:
    _idle.clear()
    _abandoned.clear()


os.register_at_fork(after_in_child=_after_fork)
