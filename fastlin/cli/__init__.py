"""The command line: fastlin demo, train, predict and info."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from fastlin.cli.arguments import attach_negative_values, build_parser
from fastlin.tables.wording import escaped


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Bad input gives one line on standard error."""
    if argv is None:  # the process is ours
        argv = sys.argv[1:]
        _collect_less_garbage()
    options = build_parser().parse_args(attach_negative_values(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # labels come out as they went in, in any locale
    try:
        # Each command is a module, imported only when it runs, so that starting is quick.
        import_module(f"fastlin.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    except BrokenPipeError:  # as after `| head`; Python would flush and complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        return _fail(f"out of memory. {error}")
    except (ValueError, ImportError) as error:
        return _fail(str(error))
    return 0


def _collect_less_garbage() -> None:
    """Searching pandas' and SciPy's objects for cycles, on import and at exit, takes 0.2 s."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _fail(message: str, status: int = 1) -> int:
    print("fastlin:", *map(escaped, message.splitlines()), file=sys.stderr)
    return status
