"""fastlin train: from a data file to a model file."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from fastlin.cli import summary
from fastlin.cli.candidates import candidate_settings, class_weights
from fastlin.cli.dataset import Dataset
from fastlin.cli.labels import class_values, predicted_classes
from fastlin.cli.output import check_output
from fastlin.cli.reading import read_for_model, read_for_training
from fastlin.cli.selection import fit, select
from fastlin.models.columns import Columns
from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Words
from fastlin.tables.cells import is_number, to_number
from fastlin.tables.wording import counted
from fastlin.tables.words import look_alikes

SCALINGS = {"standard": "scaled to variance 1", "range": "scaled to the range -1 to 1"}
MOST_FRACTIONAL_CLASSES = 100


def run(options: Namespace) -> None:
    candidates = candidate_settings(options)
    check_output(options.output, inputs=[options.data, options.test])
    if options.test:
        os.stat(options.test)  # a mistyped name should fail now, not after the fit
    data = read_for_training(options.data, options)
    labels = _usable_labels(data, options.data)

    values = class_values(labels.distinct)
    y = values[labels.codes]
    weights = class_weights(options.class_weight, labels.distinct, values)
    candidates = [replace(settings, class_weight=weights) for settings in candidates]
    method: Any = options.scale or ("standard" if data.layout else "none")
    spellings = [labels.distinct[code] for code in np.argsort(values)]
    scaling = None if method == "none" else data.features.learn_scaling(method)
    columns = Columns(spellings, scaling, data.layout, data.index_base)
    X = data.features.matrix(scaling)

    settings = candidates[0]
    if options.cv is not None:
        settings = select(X, y, candidates, options.cv, options.quiet)
    start = perf_counter()
    result = fit(X, y, settings)
    seconds = perf_counter() - start
    names = np.array(data.layout.feature_names, object) if data.layout else None
    model = replace(result.model, columns=columns, feature_names=names)

    lines = [
        *_describe_data(data, method),
        ("Classes", summary.describe_classes(model)),
        ("Model", f"{model.description}, C = {settings.C:g}"),
        ("Fit", _describe_fit(result, seconds)),
    ]
    if not options.quiet:
        predicted = predicted_classes(result.model, X)  # X is scaled already
        accuracy = summary.describe_accuracy(predicted, labels, model)
        lines.append(("Accuracy", f"{accuracy} on the training data"))
    if options.test:
        lines += _test(model, options)
    model.save(options.output)
    if not options.quiet:
        summary.show([*lines, ("Saved", options.output)])
    summary.show(("Warning", warning) for warning in _warnings(data, labels))
    if result.warning:
        summary.show([("Warning", result.warning)])


def _usable_labels(data: Dataset, path: str) -> Words:
    labels = data.labels
    if labels is None or not labels.distinct:
        raise ValueError(f"{path} has no labels")
    if len(labels.distinct) == 1:
        raise ValueError(f"{path} has only one class, {labels.distinct[0]!r}; training needs two")
    if not data.labels_are_classes:
        _refuse_measurements(labels, data, path)
    if data.features.shape[1] == 0:
        raise ValueError(f"{path} has no features" + "".join(f"; {note}" for note in data.notes))
    return labels


def _refuse_measurements(labels: Words, data: Dataset, path: str) -> None:
    numbers = [word.replace(",", ".") for word in labels.distinct if is_number(word)]
    n_fractional = sum(not to_number(word, ".").is_integer() for word in numbers)
    n_rows, n_labels = len(labels.codes), len(labels.distinct)
    if n_fractional > MOST_FRACTIONAL_CLASSES or n_labels > max(30, n_rows / 2):
        look = "the label looks continuous" if n_fractional else "they look like counts or names"
        way_out = (
            ". If they are classes, give the label to --categorical too" if data.layout else ""
        )
        raise ValueError(
            f"{path} has {n_labels:,} different labels in {n_rows:,} rows: "
            f"{look}, and fastlin predicts classes{way_out}"
        )


def _describe_data(data: Dataset, method: str) -> Iterator[tuple[str, str]]:
    n_rows, n_features = data.features.shape
    yield "Data", f"{counted(n_rows, 'row')}, {counted(n_features, 'feature')}"
    if data.layout and (categories := data.layout.categories):
        sizes = summary.describe_categories(categories)
        yield "", f"{counted(len(categories), 'column')} one-hot encoded: {sizes}"
    for note in data.notes:
        yield "", note
    if method != "none":
        yield "", f"numbers {SCALINGS[method]}"


def _warnings(data: Dataset, labels: Words) -> Iterator[str]:
    if pair := look_alikes(labels.distinct):
        yield f"the labels {pair[0]!a} and {pair[1]!a} look alike, but are two classes"
    yield from data.warnings


def _describe_fit(result: Any, seconds: float) -> str:
    state = "converged" if result.converged else "stopped"
    steps = counted(int(np.max(result.n_iter)), "iteration")
    return f"{state} after {steps} in {seconds:.2g} s; objective {result.objective:.7g}"


def _test(model: AnyModel, options: Namespace) -> Iterator[tuple[str, str]]:
    test = read_for_model(options.test, model, options)
    if test.labels is None:
        raise ValueError(f"{options.test} has no labels to test against")
    accuracy = summary.describe_accuracy(
        predicted_classes(model, test.features.matrix()), test.labels, model
    )
    yield "Test", f"{accuracy} on {options.test}"
    for note in [*test.notes, *test.warnings]:
        yield "", note
