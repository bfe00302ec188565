"""The container of a model file: an .npz of plain arrays, with a format version."""

import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fastlin._native.machine import require_memory
from fastlin.models.atomic import replacing

FilePath = str | os.PathLike[str]
Arrays = dict[str, Any]

LATEST_VERSION = 2
VERSION_KEY = "fastlin_format"
ZIP_SIGNATURE = b"PK\x03\x04"


def write_archive(path: FilePath, arrays: Arrays, version: int) -> None:
    plain = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in plain.items():
        if array.dtype.hasobject:
            raise ValueError(f"The model's {name} cannot be saved: they are not plain values.")
    # The version goes last, so that a file that has it has everything.
    entries: Arrays = {**plain, VERSION_KEY: version}
    with replacing(path) as file:
        np.savez(file, **entries)


@contextmanager
def open_archive(path: FilePath) -> Iterator["Archive"]:
    with open(path, "rb") as file:
        if ZIP_SIGNATURE.startswith(file.read(len(ZIP_SIGNATURE))):
            with _reporting_damage(path):
                entries = zipfile.ZipFile(file)
                for name in entries.namelist():  # a damaged name would hide an optional array
                    entries.open(name).close()
            if f"{VERSION_KEY}.npy" in entries.namelist():
                yield Archive(path, entries)
                return
    raise ValueError(f"{path} is not a fastlin model file.")


class Archive:
    """The arrays of a model file, each read only if it has the type and shape asked for."""

    def __init__(self, path: FilePath, entries: zipfile.ZipFile) -> None:
        self.path, self._entries = path, entries
        self._sizes = {entry.filename: entry.file_size for entry in entries.infolist()}
        version = self.integer(VERSION_KEY, at_least=1)
        if version > LATEST_VERSION:
            raise ValueError(
                f"{path} was written by a newer fastlin: it has format {version}, and this "
                f"version reads up to {LATEST_VERSION}. Upgrade fastlin."
            )

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._sizes

    def require(self, condition: object, otherwise: str) -> None:
        if not condition:
            raise ValueError(f"{self.path} is an inconsistent model file: {otherwise}.")

    def array(self, name: str, kinds: str, *shape: int | None) -> NDArray:
        """`kinds` are NumPy's letters for types. None in the shape allows any length."""
        self.require(name in self, f"it has no {name}")
        stored_shape, dtype = self._describe(f"{name}.npy")
        self.require(not dtype.hasobject, f"{name} is a pickle")
        self.require(dtype.kind in kinds and dtype.itemsize, f"{name} has the type {dtype}")
        self.require(
            len(stored_shape) == len(shape)
            and all(want in (None, have) for want, have in zip(shape, stored_shape, strict=True)),
            f"{name} has the shape {stored_shape}, not {shape}".replace("None", "any"),
        )
        require_memory(self._sizes[f"{name}.npy"], f"The {name} in {self.path}")
        with _reporting_damage(self.path), self._entries.open(f"{name}.npy") as entry:
            array = npy.read_array(entry, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), copy=False)

    def floats(self, name: str, *shape: int | None) -> NDArray:
        array = self.array(name, "f", *shape)
        self.require(array.itemsize in (4, 8), f"{name} has the type {array.dtype}")
        self.require(np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array

    def counts(self, name: str, length: int | None) -> NDArray:
        array = self.array(name, "i", length)
        self.require((array >= 0).all(), f"{name} holds a negative number")
        return array

    def integer(self, name: str, at_least: int) -> int:
        value = self.array(name, "i").item()
        self.require(at_least <= value < 2**31, f"{name} is {value}")
        return value

    def flag(self, name: str) -> bool:
        return self.array(name, "b").item()

    def choice(self, name: str, *choices: str) -> Any:
        value = self.array(name, "U").item()
        self.require(value in choices, f"{name} is {value!r}, not one of {choices}")
        return value

    def _describe(self, filename: str) -> tuple[tuple[int, ...], np.dtype]:
        """An array's shape and type, from its header alone."""
        with _reporting_damage(self.path), self._entries.open(filename) as entry:
            short = npy.read_magic(entry) == (1, 0)
            read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
            shape, _, dtype = read_header(entry)
            # The checksum is only verified if the array is read to the end of its entry.
            end = entry.tell() + math.prod(shape) * dtype.itemsize
            if end != self._sizes[filename] and not dtype.hasobject:
                raise ValueError(f"{filename} does not have the size that its header gives")
        return shape, dtype


@contextmanager
def _reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # damage shows as a dozen types, from zipfile and NumPy
        raise ValueError(f"{path} is truncated or damaged: {error}") from error
