"""fastlin predict: applies a model file to a data file."""

from argparse import Namespace

from fastlin.cli import summary
from fastlin.cli.datasets import read_for_model
from fastlin.cli.labels import class_names, predicted_classes, true_classes
from fastlin.cli.output import check_output, write_labels, write_probabilities
from fastlin.models.loading import load


def run(options: Namespace) -> None:
    if options.output is not None:
        check_output(options.output, inputs=[options.model, options.data])
    model = load(options.model)
    if options.proba and not summary.gives_probabilities(model):
        raise ValueError(
            f"{options.model} gives no probabilities: train with --model logistic, "
            "or with --model svm --probability"
        )
    data = read_for_model(options.data, model, options)

    predicted = predicted_classes(model, data.X)
    if options.proba:
        write_probabilities(options.output, class_names(model), model.predict_proba(data.X))
    else:
        write_labels(options.output, class_names(model), predicted)

    lines = [("Data", summary.counted(len(predicted), "row")), *(("", note) for note in data.notes)]
    if data.labels is not None:
        truth = true_classes(data.labels, model)
        lines.append(("Accuracy", summary.describe_accuracy(predicted, truth)))
    if not options.quiet:
        summary.show(lines)
