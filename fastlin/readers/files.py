"""Opens data files, plain or compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

FilePath = str | PathLike[str]

CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
# Binary formats that data often comes in, but that fastlin neither reads nor writes.
FOREIGN_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".feather", ".arrow", ".orc"),
    *(".npy", ".npz", ".pkl", ".h5", ".zip", ".zst"),
)


@contextmanager
def open_data(path: FilePath, mode: str, **options: Any) -> Iterator[IO]:
    """Like `open`, but decompresses a file whose name ends in .gz, .bz2 or .xz."""
    codec = CODECS.get(Path(path).suffix.lower())
    with (codec.open if codec else open)(path, mode, **options) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from error


def compress(content: bytes, path: FilePath) -> bytes:
    """The content as a file of this name holds it."""
    codec = CODECS.get(Path(path).suffix.lower())
    return codec.compress(content) if codec else content


def format_suffix(path: FilePath) -> str:
    """The suffix that names the format: ".csv" for both data.csv and data.CSV.gz."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in CODECS else name.suffix
