"""Between a model's fields and the arrays of its file, which docs/model-format.md describes."""

from fastlin.models.archive import FilePath, open_archive, write_archive
from fastlin.models.compact import version_needed
from fastlin.models.files import kernel_arrays, linear_arrays
from fastlin.models.files.shared import Fields, shared_arrays

FAMILIES = {kind: own for own in (linear_arrays, kernel_arrays) for kind in own.MODEL_KINDS}
FIRST_KINDS = "linear", "kernel"  # all that version 1 has


def write_model(path: FilePath, kind: str, fields: Fields) -> None:
    arrays = {"kind": kind} | FAMILIES[kind].arrays_of(kind, fields) | shared_arrays(fields)
    write_archive(path, arrays, version_needed(arrays) if kind in FIRST_KINDS else 2)


def read_model(path: FilePath) -> tuple[str, Fields]:
    """The kind of model in a file, and its fields."""
    with open_archive(path) as archive:
        kind = archive.choice("kind", *FAMILIES)
        return kind, FAMILIES[kind].read(kind, archive)
