"""fastlin predict: applies a model file to a data file."""

from argparse import Namespace
from itertools import pairwise

import numpy as np

from fastlin.cli import summary
from fastlin.cli.labels import class_names
from fastlin.cli.output import Numbers, Output, check_format, check_output, write
from fastlin.cli.predictions import Predictions, score_at
from fastlin.cli.quality import describe_quality
from fastlin.cli.reading import read_for_model
from fastlin.models.loading import AnyModel, load
from fastlin.tables.table import Coded
from fastlin.tables.wording import counted


def run(options: Namespace) -> None:
    if options.output is not None:
        check_output(options.output, inputs=[options.model, options.data])
        check_format(options.output)
    model = load(options.model)
    _check_model(model, options)
    data = read_for_model(options.data, model, options, options.index_base)

    predictions = Predictions(model, data, threshold=options.threshold)
    quality = [] if options.quiet else list(describe_quality(predictions))
    headed = options.proba or options.scores or bool(data.kept)
    write(options.output, data.kept, _columns(predictions, options), headed)
    if not options.quiet:
        rows = counted(data.features.shape[0], "row")
        summary.show([("Data", rows), *(("", note) for note in data.notes), *quality])
    summary.show(("Warning", warning) for warning in data.warnings)


def _check_model(model: AnyModel, options: Namespace) -> None:
    if options.proba and not model.gives_probabilities:
        raise ValueError(
            f"{options.model} gives no probabilities: train with --model logistic, "
            "or with --model svm --probability"
        )
    if options.scores and model.task == "regression":
        raise ValueError(f"{options.model} predicts numbers, and has no scores besides")
    if options.threshold is not None:
        score_at(options.threshold, model)
    needs_offset = getattr(model, "needs_offset", False)
    layout = model.columns and model.columns.table
    if needs_offset and options.offset is None and not (layout and layout.offset):
        raise ValueError(f"{options.model} was fitted with an offset: give --offset COLUMN")
    if options.offset is not None and not needs_offset:
        raise ValueError(f"--offset does not apply: {options.model} was fitted without one")


def _columns(predictions: Predictions, options: Namespace) -> Output:
    model = predictions.model
    names = class_names(model)
    if options.proba or options.scores:
        numbers = predictions.probabilities if options.proba else predictions.scores
        if numbers.ndim == 1:
            return [("score", Numbers(numbers))]
        return list(zip(names, map(Numbers, numbers.T), strict=True))

    layout = model.columns and model.columns.table
    title = (layout and layout.label) or "label"
    if model.task == "regression":
        return [(title, Numbers(predictions.values, "%r"))]
    if model.task != "multilabel":
        return [(title, Coded(np.array(names, object), predictions.positions))]
    sets = predictions.label_sets
    present = np.array(names, object)[sets.indices].tolist()
    lists = [",".join(present[start:end]) for start, end in pairwise(sets.indptr.tolist())]
    return [(title, Coded(np.array(lists, object), np.arange(len(lists))))]
