"""The inside of a contestant's process: it holds one problem at a time, and times fits of it."""

import ctypes
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from .contestants import CONTESTANTS
from .machine import confine_to_cores
from .stopwatch import Measurement, measure

PR_SET_PDEATHSIG = 1


class Worker:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.scene = ExitStack()
        self.contestant = self.problem = self.staged = self.model = None

    def load(self, name: str, path: Path) -> None:
        """Take up a problem, and pay for imports and compilation with one small fit."""
        self.contestant, self.problem = CONTESTANTS[name], joblib.load(path)
        convert = self.scene.enter_context(self.contestant.stage(self.threads))
        miniature = self.problem.miniature()
        _, usual = self.contestant.rungs(miniature)
        self.contestant.fit(convert(miniature), usual, self.threads)
        self.staged = convert(self.problem)

    def fit(self, tol: float | None, budget: float) -> Measurement:
        self.model = None
        measured = measure(lambda: self.contestant.fit(self.staged, tol, self.threads), budget)
        self.model = measured.result
        return replace(measured, result=self.contestant.read(self.model, self.problem))

    def predict(self, budget: float) -> Measurement:
        self.model.predict(self.staged.X_new[:16])
        return measure(lambda: self.model.predict(self.staged.X_new), budget)

    def call(
        self, build: Callable[[str], Callable[[], Any]], name: str, budget: float
    ) -> Measurement:
        """Time the call that `build` sets up for the library `name`."""
        call = build(name)
        getattr(call, "warm_up", call)()
        measured = measure(call, budget)
        return replace(measured, result=np.asarray(measured.result))

    def unload(self) -> None:
        self.problem = self.staged = self.model = None
        self.scene.close()


def _describe(error: Exception) -> str:
    absent = isinstance(error, ModuleNotFoundError | FileNotFoundError)
    first_line = str(error).strip().partition("\n")[0][:200]
    return f"{'missing' if absent else 'failed'}: {type(error).__name__}: {first_line}"


def _end_with_parent() -> None:
    """Or a race that is killed would leave a fit running, with nobody to enforce its cap."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def serve(descriptor: int, threads: int) -> None:
    """Answer each (method, arguments) with (failure, result), until the other end closes."""
    confine_to_cores(threads)
    _end_with_parent()
    warnings.simplefilter("ignore")  # The scorer, not the library, says whether a fit converged.
    worker, connection = Worker(threads), Connection(descriptor)
    with suppress(EOFError):
        while True:
            method, arguments = connection.recv()
            try:
                connection.send((None, getattr(worker, method)(*arguments)))
            except Exception as error:
                connection.send((_describe(error), None))
