"""Finds a table's columns by name or by number."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from fastlin.cli.labels import gist
from fastlin.cli.summary import listed
from fastlin.readers.tables import Heading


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
            raise ValueError(
                f"{self.path} has several columns named {name!r}: rename one, "
                "or give --no-header if the first row is data"
            )
        if not found:
            raise ValueError(f"{self.path} has no column {name!r}. {self.advice()}")
        return found[0]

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
