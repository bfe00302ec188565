"""A data file's rows, ready for a model."""

from dataclasses import dataclass, field
from typing import Any

from fastlin.models.columns import TableLayout
from fastlin.readers.tables import Words


@dataclass(frozen=True)
class Dataset:
    X: Any  # encoded, but not scaled
    labels: Words | None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # shown even with --quiet
    layout: TableLayout | None = None  # of a table
    index_base: int = 1  # of an svmlight file
    labels_are_classes: bool = False  # on the user's word, however many there are
