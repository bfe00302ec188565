"""fastlin predict: applies a model file to a data file."""

from argparse import Namespace
from dataclasses import replace

from fastlin.cli import summary
from fastlin.cli.labels import class_names, predicted_classes
from fastlin.cli.output import check_format, check_output, write_labels, write_probabilities
from fastlin.cli.reading import read_for_model
from fastlin.models.loading import load


def run(options: Namespace) -> None:
    if options.output is not None:
        check_output(options.output, inputs=[options.model, options.data])
        check_format(options.output)
    model = load(options.model)
    if options.proba and not summary.gives_probabilities(model):
        raise ValueError(
            f"{options.model} gives no probabilities: train with --model logistic, "
            "or with --model svm --probability"
        )
    data = read_for_model(options.data, model, options, options.index_base)

    X = data.features.matrix(model.columns and model.columns.scaling)
    bare = replace(model, columns=None)
    predicted = predicted_classes(bare, X)
    if options.proba:
        write_probabilities(options.output, class_names(model), bare.predict_proba(X))
    else:
        layout = model.columns and model.columns.table
        title = layout.label if layout else "label"
        write_labels(options.output, title, class_names(model), predicted)

    lines = [("Data", summary.counted(len(predicted), "row")), *(("", note) for note in data.notes)]
    if data.labels is not None:
        lines.append(("Accuracy", summary.describe_accuracy(predicted, data.labels, model)))
    if not options.quiet:
        summary.show(lines)
    summary.show(("Warning", warning) for warning in data.warnings)
