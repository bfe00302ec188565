"""fastlin train: from a data file to a model file."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from fastlin.cli import summary
from fastlin.cli.candidates import RECIPES, Candidates, Settings, candidates_of
from fastlin.cli.coefficients import tabulate
from fastlin.cli.dataset import FileData
from fastlin.cli.fitting import fit
from fastlin.cli.output import check_output
from fastlin.cli.predictions import Predictions
from fastlin.cli.quality import describe_quality
from fastlin.cli.reading import read_for_model, read_for_training
from fastlin.cli.targets import Target, target_of
from fastlin.models.columns import Columns
from fastlin.models.loading import AnyModel
from fastlin.tables.scaling import Method
from fastlin.tables.wording import counted
from fastlin.tables.words import look_alikes
from fastlin.training.fit import Fit

SCALINGS = {"standard": "scaled to variance 1", "range": "scaled to the range -1 to 1"}


def run(options: Namespace) -> None:
    candidates = candidates_of(options)
    _check_before_reading(options, candidates)
    task = "multilabel" if options.multilabel else candidates.task
    data = read_for_training(options.data, task, options)
    target = target_of(data, task, options.data)
    _check_after_reading(options, candidates, data, target)
    if options.class_weight is not None:
        weights: Any = {"class_weight": target.class_weights(options.class_weight)}
        weighted = [replace(settings, **weights) for settings in candidates.settings]
        candidates = replace(candidates, settings=weighted)

    scale: Any = options.scale or ("standard" if data.layout else "none")
    method = None if scale == "none" else scale
    settings = candidates.settings[0]
    if options.cv is not None:
        from fastlin.cli.selection import select

        settings = select(data, target, method, candidates, options)
    scaling = method and data.features.learn_scaling(method)
    X = data.features.matrix(scaling)
    start = perf_counter()
    result = fit(X, target, data, settings)
    seconds = perf_counter() - start
    model = replace(
        result.model,
        columns=Columns(target.spellings, scaling, data.layout, data.index_base),
        feature_names=np.array(data.layout.feature_names, object) if data.layout else None,
    )

    lines = [
        *_describe_data(data, method),
        *summary.describe_classes(model),
        ("Model", _describe_model(model, candidates, settings)),
        ("Fit", _describe_fit(result, seconds)),
    ]
    if not options.quiet:
        lines += describe_quality(Predictions(model, data, X), " on the training data")
    if options.test:
        lines += _test(model, options)
    table, doubts = tabulate(X, target.y, data, settings, model) if options.summary else ("", [])
    model.save(options.output)
    if not options.quiet:
        summary.show([*lines, ("Saved", options.output)])
    summary.show(("Warning", warning) for warning in [*_warnings(data, target, result), *doubts])
    if options.summary:
        print(table)


def _check_before_reading(options: Namespace, candidates: Candidates) -> None:
    if options.cv is not None:
        from fastlin.cli.selection import scoring_of  # a plain fit starts sooner without the search

        scoring_of(options, candidates, candidates.task)
    elif options.scoring is not None:
        raise ValueError("--scoring is the measure of a search: give --cv N")
    check_output(options.output, inputs=[options.data, options.test])
    if options.test:
        os.stat(options.test)  # a mistyped name should fail now, not after the fit


def _check_after_reading(
    options: Namespace, candidates: Candidates, data: FileData, target: Target
) -> None:
    path = options.data
    if data.features.shape[1] == 0:
        raise ValueError(f"{path} has no features" + "".join(f"; {note}" for note in data.notes))
    if target.task == "multilabel" and "multilabel" not in RECIPES[candidates.model].options:
        raise ValueError(f"{path} has several labels a row: give --model logistic or linear-svm")
    if target.task == "multilabel" and options.summary:
        raise ValueError(f"--summary needs one label a row, but {path} has several")
    if data.offset is not None and len(target.classes) != 2:
        raise ValueError(f"--offset needs two classes, but {path} has {len(target.classes):,}")


def _describe_data(data: FileData, method: Method | None) -> Iterator[tuple[str, str]]:
    n_rows, n_features = data.features.shape
    yield "Data", f"{counted(n_rows, 'row')}, {counted(n_features, 'feature')}"
    if data.layout and (categories := data.layout.categories):
        sizes = summary.describe_categories(categories)
        yield "", f"{counted(len(categories), 'column')} one-hot encoded: {sizes}"
    for note in data.notes:
        yield "", note
    if method:
        yield "", f"numbers {SCALINGS[method]}"


def _describe_model(model: AnyModel, candidates: Candidates, settings: Settings) -> str:
    own = [name for name in candidates.shown if name != "gamma"]  # the description has that
    return ", ".join(
        [model.description, *(f"{name} = {getattr(settings, name):g}" for name in own)]
    )


def _describe_fit(result: Fit[Any], seconds: float) -> str:
    state = "converged" if result.converged else "stopped"
    steps = counted(int(np.max(result.n_iter)), "iteration")
    return f"{state} after {steps} in {seconds:.2g} s; objective {result.objective:.7g}"


def _warnings(data: FileData, target: Target, result: Fit[Any]) -> Iterator[str]:
    if pair := look_alikes(target.spellings):
        yield f"the labels {pair[0]!a} and {pair[1]!a} look alike, but are two classes"
    yield from data.warnings
    if result.warning:
        yield result.warning


def _test(model: AnyModel, options: Namespace) -> Iterator[tuple[str, str]]:
    as_the_model_has_them: Any = {"label": None, "offset": None, "keep": []}
    test = read_for_model(options.test, model, Namespace(**vars(options) | as_the_model_has_them))
    if test.labels is None and model.task != "novelty detection":
        raise ValueError(f"{options.test} has no labels to test against")
    yield from describe_quality(Predictions(model, test), f" on {options.test}", "Test")
    for note in [*test.notes, *test.warnings]:
        yield "", note
