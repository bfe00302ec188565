"""fastlin info: describes a model file, or the installation."""

import sys
from argparse import Namespace
from collections.abc import Iterator

import fastlin
from fastlin.cli import summary
from fastlin.cli.coefficients import describe_largest
from fastlin.models.columns import Columns
from fastlin.models.loading import AnyModel, load
from fastlin.tables.wording import listed, printable

PREDICTS = {
    "classification": "labels",
    "multilabel": "sets of labels",
    "regression": "numbers",
    "novelty detection": "1 for a usual row, and -1 for an outlier",
}


def run(options: Namespace) -> None:
    if options.model is None:
        fastlin.show_config()
    else:
        summary.show(_describe(load(options.model)), sys.stdout)


def _describe(model: AnyModel) -> Iterator[tuple[str, str]]:
    yield "Model", model.description
    yield from summary.describe_classes(model)
    yield "Predicts", PREDICTS[model.task] + " and probabilities" * model.gives_probabilities
    names = "" if model.feature_names is None else f": {listed(list(model.feature_names))}"
    yield "Features", f"{model.n_features:,}{names}"
    if model.columns is not None:
        yield from _describe_input(model.columns)
    scaled = " of the scaled features" if model.columns and model.columns.scaling else ""
    if largest := list(describe_largest(model)):
        yield "Largest", f"coefficients{scaled}:"
        yield from (("", line) for line in largest)


def _describe_input(columns: Columns) -> Iterator[tuple[str, str]]:
    if table := columns.table:
        header = "a header" if table.header else "no header"
        label = f"; the label is column {printable(table.label)}" if table.label else ""
        yield "Input", f"a table with {header}{label}"
        if table.offset:
            yield "Offset", f"column {printable(table.offset)}"
        if table.categories:
            yield "One-hot", summary.describe_categories(table.categories)
    elif columns.from_file:
        yield "Input", f"an svmlight file, with indices from {columns.index_base}"
    yield "Scaling", "stored in the model" if columns.scaling else "none"
