"""The container of a model file: an .npz of plain arrays, with a format version."""

import io
import os
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.models.atomic import replacing

FilePath = str | os.PathLike[str]

VERSION = 1
VERSION_KEY = "fastlin_format"
ZIP_SIGNATURE = b"PK\x03\x04"


def write_archive(path: FilePath, arrays: dict[str, Any]) -> None:
    plain = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in plain.items():
        if array.dtype.hasobject:
            raise ValueError(f"The model's {name} cannot be saved: they are not plain values.")
    # The version goes last, so that a file that has it has everything.
    entries: dict[str, Any] = {**plain, VERSION_KEY: VERSION}
    with replacing(path) as file:
        np.savez(file, **entries)


class Archive:
    """The arrays of a model file, handed out only if they have the type and shape asked for."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self._arrays = _read_arrays(path)
        version = self.integer(VERSION_KEY, at_least=1)
        if version > VERSION:
            raise ValueError(
                f"{path} was written by a newer fastlin: it has format {version}, and this "
                f"version reads up to {VERSION}. Upgrade fastlin."
            )

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def require(self, condition: object, otherwise: str) -> None:
        if not condition:
            raise ValueError(f"{self.path} is an inconsistent model file: {otherwise}.")

    def array(self, name: str, kinds: str, *shape: int | None) -> NDArray:
        """`kinds` are NumPy's letters for types. None in the shape allows any length."""
        self.require(name in self, f"it has no {name}")
        array = self._arrays[name]
        self.require(array.dtype.kind in kinds, f"{name} has the type {array.dtype}")
        self.require(
            array.ndim == len(shape)
            and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True)),
            f"{name} has the shape {array.shape}, not {shape}".replace("None", "any"),
        )
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def floats(self, name: str, *shape: int | None) -> NDArray:
        array = self.array(name, "f", *shape)
        self.require(array.itemsize in (4, 8), f"{name} has the type {array.dtype}")
        self.require(np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array

    def counts(self, name: str, length: int | None) -> NDArray:
        array = self.array(name, "i", length)
        self.require((array >= 0).all(), f"{name} holds a negative number")
        return array

    def texts(self, name: str, length: int | None = None) -> list[str]:
        return self.array(name, "U", length).tolist()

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


def _read_arrays(path: FilePath) -> dict[str, NDArray]:
    with open(path, "rb") as file:
        if ZIP_SIGNATURE.startswith(file.read(len(ZIP_SIGNATURE))):
            try:
                with zipfile.ZipFile(file) as archive:
                    names = archive.namelist()
                    if f"{VERSION_KEY}.npy" in names:
                        return {name.removesuffix(".npy"): _entry(archive, name) for name in names}
            except Exception as error:  # damage shows as a dozen types, from zipfile and NumPy
                raise ValueError(f"{path} is truncated or damaged: {error}") from error
    raise ValueError(f"{path} is not a fastlin model file.")


def _entry(archive: zipfile.ZipFile, name: str) -> NDArray:
    checksummed = io.BytesIO(archive.read(name))
    return np.lib.format.read_array(checksummed, allow_pickle=False)
