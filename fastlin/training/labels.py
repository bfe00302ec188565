"""Labels and weights: from what users pass to class numbers and one weight per row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import LARGEST_VALUE, Array, as_floats, as_matrix, is_dask, is_sparse
from fastlin.training.settings import require_at_least_zero

# The type of label that compiled code reads, for each that fits into one.
WORDS: dict[Any, Any] = {
    np.dtype(code): np.dtype("i4") for code in ("?", "i1", "u1", "i2", "u2", "i4")
}
WORDS |= {np.dtype(code): np.dtype("i8") for code in ("u4", "i8")}


@dataclass(frozen=True)
class Classes:
    names: Array
    weights: Array
    totals: Array  # of the sample weights
    present: Array  # which classes take part in the fit
    are_equal: bool  # all are present, with a weight of 1

    def renumber(
        self, codes: Array, weights: Array | None, apply_own: bool = True
    ) -> tuple[Array, Array | None]:
        """Each row's number among the present classes, and its weight times that of its class."""
        if self.are_equal:
            return codes, weights
        present = self.present
        factors = np.where(present, self.weights if apply_own else 1.0, 0.0)
        if (factors != 1).any():
            weights = factors[codes] if weights is None else factors[codes] * weights
        if not present.all():
            codes = np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)[codes]
        return codes, weights


@dataclass(frozen=True)
class Labels:
    classes: Classes
    codes: Array  # int32 places in classes.names
    sample_weight: Array | None


def read_labels(y: Any, rows: int, sample_weight: Any, class_weight: Any) -> Labels:
    names, codes = encode(as_labels(y, rows))
    check_discrete(names, rows)
    weights = as_weights(sample_weight, rows)
    return Labels(
        weigh_classes(names, class_totals(codes, weights, len(names)), class_weight), codes, weights
    )


def as_labels(y: Any, rows: int) -> Array:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray and (is_dask(y) or is_sparse(y)):
        raise ValueError("y must be a plain array of labels, not sparse; and Dask only if X is.")
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise ValueError(f"y should be a 1d array, got an array of shape {y.shape} instead.")
    _require_length("y", y, rows)
    return y


def is_multilabel(y: Any) -> bool:
    """One column is still an ordinary y."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def as_label_matrix(y: Any, rows: int) -> Any:
    """Rows × labels of zeros and ones, as an array or as CSC."""
    marks = as_matrix(y).source.tocsc() if is_sparse(y) else np.asarray(y)
    if marks.dtype.kind == "O":
        marks = as_floats(y, "y")
    _require_length("y", marks, rows)
    values: Any = marks.data if is_sparse(y) else marks
    if np.count_nonzero(values == 0) + np.count_nonzero(values == 1) < values.size:
        other = values[(values != 0) & (values != 1)][0].item()
        raise ValueError(
            f"y should be a 1d array, or for multilabel a matrix of zeros and ones, but it has "
            f"shape {marks.shape} and the value {other!r}."
        )
    return marks.astype(np.uint8) if is_sparse(y) else marks


def as_targets(y: Any, rows: int) -> Array:
    """A regressor's y, in float64."""
    if y is None:
        raise ValueError("A regressor requires y to be passed, but the target y is None.")
    targets = as_labels(y if is_sparse(y) else as_floats(y, "y"), rows)
    if not np.abs(targets).max() < np.float64(LARGEST_VALUE):
        raise ValueError(f"y contains NaN, infinity or a value beyond {LARGEST_VALUE:g}.")
    return np.ascontiguousarray(targets, float)


def as_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1D, but has shape {weights.shape}.")
    _require_length("sample_weight", weights, rows)
    if not np.abs(weights).max(initial=0) < 1e100:
        raise ValueError("sample_weight contains NaN, infinity or a value beyond 1e100.")
    if weights.min(initial=0) < 0:
        raise ValueError("sample_weight contains negative values.")
    return np.ascontiguousarray(weights)


def require_some_weight(weights: Array | None) -> None:
    if weights is not None and not np.count_nonzero(weights):
        raise ValueError("Sample weights must contain at least one non-zero number.")


def _require_length(name: str, values: Array, rows: int) -> None:
    if (length := values.shape[0]) != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, {name} has {length}."
        )


def encode(y: Array) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's place among them."""
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported, but y is complex.")
    try:
        names, codes = _encode_objects(y) if y.dtype.kind in "OT" else _encode_values(y)
    except TypeError:
        raise ValueError(
            "Unknown label type: y mixes kinds of labels, or has missing ones."
        ) from None
    if names.dtype.kind == "O" and not all(isinstance(name, str) for name in names):
        names = np.array(names.tolist())
        if names.dtype.kind not in "biuf" or names.ndim != 1:
            raise ValueError("Unknown label type: labels must be strings or whole numbers.")
    if names.dtype.kind == "f" and not np.isfinite(names).all():
        raise ValueError("y contains NaN or infinity.")
    if names.dtype.kind == "f":
        _refuse_fractions(names)
    return names, codes


def hardly_repeat(classes: int, rows: int) -> bool:
    """Whether labels look like measurements or names of rows, by scikit-learn's rule."""
    return 20 < rows < 2 * classes


def check_discrete(names: Array, rows: int) -> None:
    """Refuses measurements that were read as text. Codes such as "250.1" pass, as they repeat."""
    if names.dtype.kind in "OUST" and len(names) >= 1000 and hardly_repeat(len(names), rows):
        try:
            numbers = names.astype(float)
        except ValueError:
            return
        _refuse_fractions(numbers[np.isfinite(numbers)])


def _refuse_fractions(numbers: Array) -> None:
    if len(fractions := numbers[numbers != np.floor(numbers)]):
        raise ValueError(
            "Unknown label type: continuous. y looks continuous, with values such as "
            f"{fractions[0]:g}, but a classifier needs discrete classes."
        )


def _encode_values(y: Array) -> tuple[Array, Array]:
    if len(y) and (word := WORDS.get(y.dtype)) is not None:
        words = y.astype(word, "C", copy=not y.flags.aligned)
        found = loops.encode_integers(words)
        if found:
            return np.array(found[0], y.dtype), found[1]
    # Sorting all of y can cost as much as the fit, so guess the classes from a few rows first.
    names = np.unique(y[:: len(y) // 500 | 1])
    if len(names) == 2:
        second = y == names[1]
        if np.count_nonzero(second) + np.count_nonzero(y == names[0]) == len(y):
            return names, second.astype(np.int32)
    codes = names.searchsorted(y)
    missed = names.take(codes, mode="clip") != y
    if missed.any():
        names = np.union1d(names, y[missed])
        codes = names.searchsorted(y)
    return names, codes.astype(np.int32)


def _encode_objects(y: Array) -> tuple[Array, Array]:
    labels = y.tolist()
    places = {name: place for place, name in enumerate(sorted(set(labels)))}
    codes = np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))
    return np.fromiter(places, object, len(places)), codes


def class_totals(codes: Array, weights: Array | None, k: int) -> Array:
    if k == 2 and weights is None:
        second = np.count_nonzero(codes)
        return np.array([len(codes) - second, second], float)
    return np.bincount(codes, weights, k).astype(float)


def weigh_classes(names: Array, totals: Array, class_weight: Any) -> Classes:
    require_some_weight(totals)
    weights = np.ones(len(names))
    if isinstance(class_weight, dict):
        weights = _look_up(names, class_weight)
    elif class_weight == "balanced":
        weights = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    present = (totals if class_weight is None else weights * totals) > 0
    if (count := np.count_nonzero(present)) < 2:
        found = names[present].tolist()
        raise ValueError(
            "A classifier needs at least 2 classes of positive weight, but the data has "
            + (f"only one class: {found[0]!r}." if found else "none: all class weights are zero.")
        )
    return Classes(names, weights, totals, present, class_weight is None and count == len(names))


def _look_up(names: Array, class_weight: dict[Any, Any]) -> Array:
    """A fold may lack a class, so spare keys are refused only if they look like misspellings."""
    known = names.tolist()
    for name, weight in class_weight.items():
        require_at_least_zero(f"class_weight[{name!r}]", weight)
    unweighted = [name for name in known if name not in class_weight]
    if unweighted and len(known) - len(unweighted) != len(class_weight):
        spare = [name for name in class_weight if name not in known]
        raise ValueError(
            f"class_weight names {spare}, which y lacks, but not the classes {unweighted}."
        )
    return np.array([class_weight.get(name, 1.0) for name in known], float)
