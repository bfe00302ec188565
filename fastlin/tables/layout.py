"""Which features the columns of a table become."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastlin.tables.words import Vocabulary


@dataclass(frozen=True, eq=False)
class TableLayout:
    """How a table becomes a matrix: its numeric columns, then one feature for each category."""

    names: list[str]  # of all the training table's columns, in order
    label: str | None
    means: dict[str, float]  # for each numeric column, what stands in for a missing number
    categories: dict[str, list[str]]  # for each one-hot encoded column
    header: bool = True
    decimal: str = "."
    offset: str | None = None  # the column that was added to the scores

    @property
    def n_features(self) -> int:
        return len(self.means) + sum(map(len, self.categories.values()))

    @property
    def feature_names(self) -> list[str]:
        one_hot = [
            f"{name}={level}" for name, levels in self.categories.items() for level in levels
        ]
        return [*self.means, *one_hot]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def vocabularies(self) -> dict[str, "Vocabulary"]:
        from fastlin.tables.words import Vocabulary  # models of plain arrays do without it

        return {name: Vocabulary(levels) for name, levels in self.categories.items()}


def column_names(X: Any, needed: Callable[[Iterable[bool]], bool] = all) -> list[str] | None:
    """The names in a pandas, polars or Arrow table, if `all` of them are strings, or `any`."""
    names = getattr(X, "column_names", None) if not hasattr(X, "iloc") else None
    names = getattr(X, "columns", None) if names is None else names
    if names is None or isinstance(names, int):  # a Matrix counts its columns
        return None
    names = list(names)
    return list(map(str, names)) if needed(isinstance(name, str) for name in names) else None
