"""One process for each contestant, seen from the outside: started on demand, killed when late.

A process lives on from one problem to the next, since imports would otherwise take longer than
the fits. Only one is ever at work; the others sleep on their pipes.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from threadpoolctl import threadpool_limits

from .machine import fair_environment


class Withdrawn(Exception):
    """A contestant is missing, has failed or has run out of time; the message says which."""


class Process:
    def __init__(self, threads: int, isa: str | None, scratch: Path) -> None:
        self.connection, far_end = Pipe()
        program = (
            f"import sys; sys.path[:] = {sys.path!r}; from {__package__}.worker import serve; "
            f"serve({far_end.fileno()}, {threads})"
        )
        self.child = subprocess.Popen(
            [sys.executable, "-c", program],
            env=fair_environment(threads, isa) | {"TMPDIR": str(scratch)},
            pass_fds=[far_end.fileno()],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # So that whatever it starts can be ended with it.
        )
        far_end.close()

    @property
    def alive(self) -> bool:
        return not self.connection.closed

    def ask(self, method: str, *arguments: Any, cap: float) -> Any:
        """Call a method of the worker, and wait no more than `cap` seconds."""
        try:
            self.connection.send((method, arguments))
            if not self.connection.poll(cap):
                self.kill()
                raise Withdrawn(f"timed out after {cap:.3g} s")
            failure, result = self.connection.recv()
        except (EOFError, OSError):
            self.kill()
            raise Withdrawn(f"failed: its process ended with {self.child.returncode}") from None
        if failure:
            raise Withdrawn(failure)
        return result

    def kill(self) -> None:
        if self.alive:
            self.connection.close()
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()


class Processes:
    """The contestants' processes and their scratch folder, for the length of a `with` block."""

    def __enter__(self) -> Self:
        self._running: dict[tuple[str, int], Process] = {}
        self._folder = TemporaryDirectory(prefix="race-")
        self.scratch = Path(self._folder.name)
        # The scorer's BLAS threads would otherwise still be spinning when the next fit starts.
        self._limits = threadpool_limits(1)
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._running.values():
            process.kill()
        self._limits.restore_original_limits()
        self._folder.cleanup()

    def get(self, name: str, threads: int, isa: str | None = None) -> Process:
        key = name, threads
        if key not in self._running or not self._running[key].alive:
            self._running[key] = Process(threads, isa, self.scratch)
        return self._running[key]
