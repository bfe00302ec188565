"""Writes a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yields a new file that takes the place of `path` only if the block ends without error."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe must stay one
        with open(path, "wb") as file:
            yield file
        return

    target = Path(path).resolve()
    draft = target.with_name(f".fastlin-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # name the caller's file, not the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
