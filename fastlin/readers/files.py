"""Opens data files, plain or compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

FilePath = str | PathLike[str]

OPENERS: dict[str, Callable[..., IO]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def open_data(path: FilePath, mode: str, **options: Any) -> Iterator[IO]:
    """Like `open`, but decompresses a file whose name ends in .gz, .bz2 or .xz."""
    opener = OPENERS.get(Path(path).suffix.lower(), open)
    with opener(path, mode, **options) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from error


def format_suffix(path: FilePath) -> str:
    """The suffix that names the format: ".csv" for both data.csv and data.CSV.gz."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in OPENERS else name.suffix
