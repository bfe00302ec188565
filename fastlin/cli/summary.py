"""The wording of summaries."""

import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from fastlin.cli.labels import class_names
from fastlin.models.loading import AnyModel
from fastlin.tables.wording import escaped, listed


def show(lines: Iterable[tuple[str, str]], file: TextIO | None = None) -> None:
    """Prints topics and their facts in two columns, by default to standard error."""
    for topic, fact in lines:
        print(f"{topic:<10}{escaped(fact)}", file=file or sys.stderr)


def describe_classes(model: AnyModel) -> Iterator[tuple[str, str]]:
    if topic := {"classification": "Classes", "multilabel": "Labels"}.get(model.task):
        yield topic, f"{len(model.classes):,}: {listed(class_names(model))}"


def describe_categories(categories: dict[str, list[str]]) -> str:
    return listed([f"{name} ({len(levels):,})" for name, levels in categories.items()])
