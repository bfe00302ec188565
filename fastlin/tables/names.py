"""Finds a table's columns by name or by number."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property

from fastlin.tables.layout import TableLayout
from fastlin.tables.table import Heading
from fastlin.tables.wording import counted, listed
from fastlin.tables.words import gist


class ColumnNames:
    """A name for each column. One that the file does not name goes by its number."""

    def __init__(self, heading: Heading, names: list[str] | None = None) -> None:
        self.heading, self.path = heading, heading.path
        given = names or heading.names or [""] * heading.width
        self.all = [name or str(position + 1) for position, name in enumerate(given)]
        self._by_name = self._grouped_by(str)

    def find(self, name: str) -> list[int]:
        """The columns of exactly this name; failing those, of this name in another case."""
        return self._by_name.get(name) or self._by_gist.get(gist(name), [])

    def position(self, name: str) -> int:
        found = self.find(name)
        if len(found) > 1:
            way_out = ", or give --no-header if the first row is data" * self.heading.from_file
            raise ValueError(f"{self.path} has several columns named {name!r}: rename one{way_out}")
        if not found:
            raise ValueError(f"{self.path} has no column {name!r}. {self.advice()}")
        return found[0]

    def positions(self, names: Collection[str]) -> list[int]:
        """Like `position`, but one error names all the columns that are absent."""
        # A column stands in for one of another case only if nothing asks for it by its own name.
        taken = {position for name in names for position in self._by_name.get(name, [])}
        absent = [
            repr(name)
            for name in names
            if name not in self._by_name and taken.issuperset(self.find(name))
        ]
        if absent:
            more = f", nor {listed(absent[1:], 30)}" if absent[1:] else ""
            raise ValueError(f"{self.path} has no column {absent[0]}{more}. {self.advice()}")
        return [self.position(name) for name in names]

    def choose(self, choices: Iterable[str]) -> list[int]:
        """The positions that a user means by names, numbers from 1, or lists of those."""
        positions = []
        for choice in choices:
            for word in [choice] if self.find(choice) else map(str.strip, choice.split(",")):
                numbered = word.isdecimal() and 1 <= int(word) <= len(self.all)
                by_number = numbered and not self.find(word)
                positions.append(int(word) - 1 if by_number else self.position(word))
        return positions

    def advice(self) -> str:
        """What the columns are, and which option to try if that is a surprise."""
        named = listed([name[:80] for name in self.heading.names or [] if name], 30)
        if self.heading.width == 1 and not self.heading.typed:
            start = f", headed {named}" if named else ""
            return (
                f"It reads as a single column{start}: give --delimiter, "
                "or --skip N for N lines above the table"
            )
        if self.heading.names is None:
            return f"Its columns are numbered 1 to {len(self.all)}"
        if self.heading.typed:
            return f"Its columns are: {named}"
        return (
            f"Its first row holds: {named}. If those are not the names of the columns, "
            "give --no-header, --delimiter, or --skip N for N lines above the header"
        )

    @cached_property
    def _by_gist(self) -> dict[Hashable, list[int]]:
        return self._grouped_by(gist)

    def _grouped_by(self, key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for position, name in enumerate(self.all):
            groups[key(name)].append(position)
        return groups


def names_by_position(heading: Heading, layout: TableLayout) -> list[str]:
    """The training table's columns, with or without the label, and perhaps around an index."""
    unlabelled = [name for name in layout.names if name != layout.label]
    width = heading.width - len(heading.index)
    for names in (layout.names, unlabelled):
        if len(names) == width:
            rest = iter(names)
            return ["(index)" if i in heading.index else next(rest) for i in range(heading.width)]
    raise ValueError(
        f"{heading.path} has {counted(width, 'column')}, but the model takes "
        f"{len(unlabelled)} in order" + (", or one more with the label" if layout.label else "")
    )
