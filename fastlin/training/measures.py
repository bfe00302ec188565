"""The common scores, under scikit-learn's names and signs: higher is better.

A search makes hundreds of small fits, and scikit-learn's checks of their input take longer than
the fits. A measure is NaN where it is not defined. Of two classes, the second is the positive one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from fastlin.data.matrices import Array, is_sparse

if TYPE_CHECKING:  # the formulas serve without the solvers
    from fastlin.training.search.dataset import Subset
    from fastlin.training.search.trials import Trial

LEAST_LOG = np.log(2.0**-52)  # scikit-learn's floor keeps a class that a fold lacks from deciding


@dataclass(frozen=True)
class Measure:
    needs: Literal["classes", "decisions", "probabilities", "values"]  # a method of `Trial`
    formula: Callable[[Array, Array, Array], float]  # of the truth, that response, and the weights
    binary: bool = False
    # The formula for rows × labels: of which are set, their decisions, and the rows' weights.
    multilabel: Callable[[Array, Array, Array], float] | None = None

    def __call__(self, trial: "Trial", rows: "Subset", weights: Array | None) -> float:
        weights = np.ones(len(rows.rows)) if weights is None else weights
        if not weights.any():
            return np.nan
        if rows.whole.multilabel and self.multilabel:
            marks = rows.y.toarray() if is_sparse(rows.y) else rows.y
            return float(self.multilabel(marks != 0, trial.decisions(rows), weights))
        truth = rows.y.astype(float) if self.needs == "values" else rows.codes
        return float(self.formula(truth, getattr(trial, self.needs)(rows), weights))


def _mean(values: Array, weights: Array) -> float:
    return (values * weights).sum() / weights.sum()


def _tallies(truth: Array, predicted: Array, weights: Array) -> tuple[Array, Array, Array]:
    """By class, the weight of its rows that were found, of all its rows, and of its predictions."""
    k = max(truth.max() + 1, predicted.max() + 1, 2)
    found = np.bincount(truth, weights * (truth == predicted), k)
    return found, np.bincount(truth, weights, k), np.bincount(predicted, weights, k)


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


def _balanced_accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    found, actual, _ = _tallies(truth, predicted, weights)
    return _share(found, actual)[actual > 0].mean()


def _precision(truth: Array, predicted: Array, weights: Array) -> float:
    found, _, claimed = _tallies(truth, predicted, weights)
    return _share(found, claimed)[1]


def _recall(truth: Array, predicted: Array, weights: Array) -> float:
    found, actual, _ = _tallies(truth, predicted, weights)
    return _share(found, actual)[1]


def _f1_by_class(truth: Array, predicted: Array, weights: Array) -> Array:
    found, actual, claimed = _tallies(truth, predicted, weights)
    return _share(2 * found, actual + claimed)


def _f1_macro(truth: Array, predicted: Array, weights: Array) -> float:
    occurs = np.bincount(np.concatenate([truth, predicted]), minlength=2) > 0
    return _f1_by_class(truth, predicted, weights)[occurs].mean()


def _f1_weighted(truth: Array, predicted: Array, weights: Array) -> float:
    return _mean(_f1_by_class(truth, predicted, weights)[truth], weights)


def _above_thresholds(truth: Array, decisions: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows at or above each distinct decision."""
    order = np.argsort(-decisions)
    ends = np.flatnonzero(np.diff(decisions[order], append=-np.inf))
    return (weights * truth)[order].cumsum()[ends], (weights * (1 - truth))[order].cumsum()[ends]


def _roc_auc(truth: Array, decisions: Array, weights: Array) -> float:
    positives, negatives = _above_thresholds(truth, decisions, weights)
    heights = positives - np.diff(positives, prepend=0) / 2  # a tie counts half
    pairs = positives[-1] * negatives[-1]
    return (heights * np.diff(negatives, prepend=0)).sum() / pairs if pairs else np.nan


def _average_precision(truth: Array, decisions: Array, weights: Array) -> float:
    positives, negatives = _above_thresholds(truth, decisions, weights)
    precisions = _share(positives, positives + negatives)
    return _mean(precisions, np.diff(positives, prepend=0)) if positives[-1] else np.nan


def _squared_error(truth: Array, predicted: Array | float, weights: Array) -> float:
    return _mean(np.square(truth - predicted), weights)


def _r2(truth: Array, predicted: Array, weights: Array) -> float:
    variance = _squared_error(truth, _mean(truth, weights), weights)
    return 1 - _squared_error(truth, predicted, weights) / variance if variance else np.nan


def _accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    return _mean(truth == predicted, weights)


def _log_likelihood(_: Array, log_p: Array, weights: Array) -> float:
    return _mean(log_p.clip(LEAST_LOG), weights)


def _all_labels_right(marks: Array, decisions: Array, weights: Array) -> float:
    return _mean((marks == (decisions > 0)).all(axis=1), weights)


def _label_tallies(marks: Array, decisions: Array, weights: Array) -> tuple[Array, Array]:
    """By label, the numerator and the denominator of F1."""
    claimed = decisions > 0
    return 2 * weights @ (marks & claimed), weights @ marks + weights @ claimed


def _labels_f1_micro(marks: Array, decisions: Array, weights: Array) -> float:
    return float(_share(*np.sum(_label_tallies(marks, decisions, weights), axis=1)))


def _labels_f1_macro(marks: Array, decisions: Array, weights: Array) -> float:
    return _share(*_label_tallies(marks, decisions, weights)).mean()


def _labels_log_likelihood(marks: Array, decisions: Array, weights: Array) -> float:
    """The mean over the labels, each as two classes."""
    log_p = -np.logaddexp(0, np.where(marks, -decisions, decisions))
    return _mean(log_p.clip(LEAST_LOG).mean(axis=1), weights)


MEASURES = {
    "accuracy": Measure("classes", _accuracy, multilabel=_all_labels_right),
    "balanced_accuracy": Measure("classes", _balanced_accuracy),
    "precision": Measure("classes", _precision, binary=True),
    "recall": Measure("classes", _recall, binary=True),
    "f1": Measure("classes", lambda *given: _f1_by_class(*given)[1], binary=True),
    "f1_macro": Measure("classes", _f1_macro, multilabel=_labels_f1_macro),
    "f1_micro": Measure("classes", _accuracy, multilabel=_labels_f1_micro),
    "f1_weighted": Measure("classes", _f1_weighted),
    "roc_auc": Measure("decisions", _roc_auc, binary=True),
    "average_precision": Measure("decisions", _average_precision, binary=True),
    "neg_log_loss": Measure("probabilities", _log_likelihood, multilabel=_labels_log_likelihood),
    "r2": Measure("values", _r2),
    "neg_mean_squared_error": Measure("values", lambda *given: -_squared_error(*given)),
    "neg_root_mean_squared_error": Measure(
        "values", lambda *given: -(_squared_error(*given) ** 0.5)
    ),
    "neg_mean_absolute_error": Measure("values", lambda y, guess, w: -_mean(abs(y - guess), w)),
}
