"""How good predictions are, in words."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.dataset import LabelSets
from fastlin.cli.labels import class_names, true_classes
from fastlin.cli.predictions import Predictions
from fastlin.tables.table import Words
from fastlin.tables.wording import counted, printable
from fastlin.tables.words import MISSING_WORD, UNKNOWN_WORD, Vocabulary
from fastlin.training.measures import MEASURES

Lines = Iterator[tuple[str, str]]
MOST_CLASSES_RANKED = 30  # the AUC sorts the rows once for each


def describe_quality(predictions: Predictions, where: str = "", topic: str | None = None) -> Lines:
    """Lines for the summary, if there is anything to say. `where` names the rows."""
    labels, data = predictions.data.labels, predictions.data
    weights = np.ones(data.features.shape[0]) if data.weights is None else data.weights
    where = f"{'' if data.weights is None else ' by weight'}{where}"
    if predictions.model.task == "novelty detection":
        outliers = _share(predictions.positions == 0, weights)
        yield (topic, f"{outliers} outliers{where}") if topic else ("Outliers", outliers + where)
        topic = topic and ""
        # In LIBSVM's files, such labels are either 1 and −1 or of no meaning.
        if not isinstance(labels, Words) or set(true_classes(labels, predictions.model)) != {0, 1}:
            return
    if isinstance(labels, Words):
        first, *further = _of_classes(predictions, labels, weights, where)
    elif isinstance(labels, LabelSets):
        first, *further = _of_label_sets(predictions, labels, weights, where)
    elif labels is not None:
        yield topic or "Error", _of_values(predictions.values, labels, weights) + where
        return
    else:
        return
    yield ("", f"accuracy {first}") if topic == "" else (topic or "Accuracy", first)
    yield from (("", line) for line in further)


def _of_classes(
    predictions: Predictions, labels: Words, weights: NDArray, where: str
) -> Iterator[str]:
    model, scores = predictions.model, predictions.scores
    truth, names = true_classes(labels, model), class_names(model)
    labelled, known = truth != MISSING_WORD, truth >= 0
    text = _share((predictions.positions == truth)[labelled], weights[labelled])
    if len(unknown := labels.codes[truth == UNKNOWN_WORD]):
        _, example = Vocabulary(names).resemblance([labels.distinct[i] for i in np.unique(unknown)])
        text += f"; {counted(len(unknown), 'row')} with a label that training never saw ({example})"
    yield text + where
    if not weights[known].any():
        return

    total = weights[labelled].sum()
    if not known.all():
        truth, scores, weights = truth[known], scores[known], weights[known]
    sizes = np.bincount(truth, weights)
    majority = printable(names[sizes.argmax()])
    facts = [f"baseline {100 * sizes.max() / total:.6g}% (always {majority})"]
    log_p = _log_probabilities(scores) if model.gives_probabilities else None
    if np.count_nonzero(sizes) > 1 and len(names) <= MOST_CLASSES_RANKED:
        ranked = scores if log_p is None or scores.ndim == 1 else log_p
        facts.append(f"AUC {_auc(truth, ranked, weights, sizes.nonzero()[0]):.4f}")
    if log_p is not None:
        own = log_p[np.arange(len(truth)), truth]
        facts.append(f"log loss {-MEASURES['neg_log_loss'].formula(truth, own, weights):.4f}")
    yield "; ".join(facts)


def _auc(truth: NDArray, scores: NDArray, weights: NDArray, classes: NDArray) -> float:
    """With more than two classes, the mean of each one's against the rest."""
    formula = MEASURES["roc_auc"].formula
    if scores.ndim == 1:
        return formula(truth, scores, weights)
    return float(np.mean([formula((truth == k) * 1, scores[:, k], weights) for k in classes]))


def _log_probabilities(scores: NDArray) -> NDArray:
    if scores.ndim == 1:
        log_p = -np.logaddexp(0, -scores)
        return np.column_stack([log_p - scores, log_p])
    scores = scores - scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def _of_label_sets(
    predictions: Predictions, labels: LabelSets, weights: NDArray, where: str
) -> Iterator[str]:
    """A label that the model lacks counts as missed."""
    positions = np.array(Vocabulary(class_names(predictions.model)).find(labels.distinct))
    known, predicted = positions >= 0, predictions.label_sets
    found = (labels.present[:, known] * predicted[:, positions[known]]).sum(axis=1)
    actual, claimed = labels.present.sum(axis=1), predicted.sum(axis=1)
    yield f"{_share((found == actual) & (found == claimed), weights)} with every label right{where}"
    found, actual, claimed = (weights @ counts for counts in (found, actual, claimed))
    yield (
        f"micro F1 {2 * found / (actual + claimed):.4f}; precision {found / (claimed or 1):.4f}; "
        f"recall {found / actual:.4f}"
    )


def _of_values(predicted: NDArray, truth: NDArray, weights: NDArray) -> str:
    given = [array[~np.isnan(truth)] for array in (truth, predicted, weights)]
    error = -MEASURES["neg_root_mean_squared_error"].formula(*given)
    explained = MEASURES["r2"].formula(*given)  # NaN if all labels are equal
    return f"RMSE {error:.6g}" + ("" if np.isnan(explained) else f", R² {explained:.4f}")


def _share(marked: NDArray, weights: NDArray) -> str:
    share = f"{100 * weights[marked].sum() / weights.sum():.6g}%"
    return f"{share} ({marked.sum():,} of {len(marked):,})" if (weights == 1).all() else share
