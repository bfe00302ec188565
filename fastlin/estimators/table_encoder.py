"""The command line's encoder of raw tables, as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fastlin.data.matrices import Array, is_dask
from fastlin.tables.encoding import Features, read_features
from fastlin.tables.frames import Frame, features_of
from fastlin.tables.names import ColumnNames
from fastlin.tables.survey import Roles, learn_layout
from fastlin.training.settings import is_whole, require, require_choice


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a pandas, polars or Arrow table into numbers, just as `fastlin train` does.

    Numeric columns come first, scaled, with the training mean in their gaps. Then each category
    of each text column gets a feature of zeros and ones; a gap or an unseen value is in no
    category. Text with a different value in nearly every row, such as a key, is left out. A date,
    or a word among numbers, is an error that names its column. `transform` finds the columns by
    name, in any order, and ignores others. Columns that are not plain numbers need pyarrow.

    Parameters
    ----------
    scale : {"standard", "range", "none"} or None, default="standard"
        Gives each numeric column mean 0 and variance 1, or the range [−1, 1], or leaves it.
        When scaled, a constant column becomes 0.
    min_frequency : int, default=1
        A category in fewer training rows gets no feature, and counts as unseen.
    categorical : list of str or int, default=None
        Columns to one-hot encode whatever they hold, by name or by position from 0. Those of a
        categorical dtype always are.
    drop : list of str or int, default=None
        Columns to ignore.
    sparse_output : bool, default=None
        Whether to return a CSR array. By default it does if the training table comes out large
        and under a tenth full. `set_output` needs False in that case.

    Attributes
    ----------
    means_ : dict
        For each numeric column, what fills its gaps.
    categories_ : dict
        For each one-hot encoded column, its categories as text.
    left_out_ : list of str
        The columns that give no feature, although `drop` does not name them.
    sparse_output_ : bool
    layout_, scaling_
        All that was learned, as a model file stores it.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        scale: str | None = "standard",
        min_frequency: int = 1,
        categorical: Any = None,
        drop: Any = None,
        *,
        sparse_output: bool | None = None,
    ) -> None:
        self.scale = scale
        self.min_frequency = min_frequency
        self.categorical = categorical
        self.drop = drop
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the kinds of the columns, their means, scales and categories. Ignores y."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `fit` and then `transform`, reading X once."""
        return self._matrix(self._learn(X))

    def transform(self, X: Any) -> Any:
        """The features in float64. A column that training used and X lacks is an error."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):
            X = _as_array(X)
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._matrix(features_of(X, self.layout_))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the numeric columns, and then "column=category" for each category."""
        check_is_fitted(self)
        layout = self.layout_
        if input_features is not None:
            given, own = list(input_features), getattr(self, "feature_names_in_", None)
            if own is not None and given != list(own):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
            if own is None:
                new = dict(zip(layout.names, given, strict=True))
                means = {new[name]: mean for name, mean in layout.means.items()}
                categories = {new[name]: levels for name, levels in layout.categories.items()}
                layout = replace(layout, means=means, categories=categories)
        return np.array(layout.feature_names, object)

    @property
    def means_(self) -> dict[str, float]:
        return self.layout_.means

    @property
    def categories_(self) -> dict[str, list[str]]:
        return self.layout_.categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _learn(self, X: Any) -> Features:
        method: Any = self.scale
        require_choice("scale", method, ("standard", "range", "none", None))
        require_choice("sparse_output", self.sparse_output, (True, False, None))
        least = self.min_frequency
        require(is_whole(least) and least >= 1, "min_frequency", "a count from 1", least)
        frame = Frame(X if hasattr(X, "columns") or is_dask(X) else _as_array(X))
        width = frame.heading.width
        names = ColumnNames(frame.heading, frame.heading.names or [f"x{i}" for i in range(width)])
        dropped = _positions(names, self.drop, "drop")
        categorical = _positions(names, self.categorical, "categorical")
        categorical |= frame.declared_categorical()
        kept = [position for position in range(width) if position not in dropped]

        table = frame.read(kept, categorical)
        rows = np.ones(table.n_rows, bool)
        layout, _ = learn_layout(table, names, Roles(None, dropped, categorical, least), rows)
        used = {*layout.means, *layout.categories}
        left_out = [names.all[position] for position in kept if names.all[position] not in used]
        if not used:
            raise ValueError(f"X gives no features. Left out as keys, empty or rare: {left_out}.")
        features = read_features(table, names, layout, rows)
        self.scaling_ = None if method in ("none", None) else features.learn_scaling(method)
        self.layout_, self.left_out_, self.n_features_in_ = layout, left_out, width
        automatic = self.sparse_output is None
        self.sparse_output_ = not features.suits_dense if automatic else self.sparse_output
        self.__dict__.pop("feature_names_in_", None)
        if (given := frame.heading.names) is not None:
            self.feature_names_in_ = np.array(given, object)
        return features

    def _matrix(self, features: Features) -> Any:
        return features.matrix(self.scaling_, dense=not self.sparse_output_)


def _as_array(X: Any) -> Array:
    return check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)


def _positions(names: ColumnNames, columns: Any, parameter: str) -> set[int]:
    if columns is None:
        return set()
    positions, width = set(), len(names.all)
    for column in [columns] if isinstance(columns, str) or is_whole(columns) else columns:
        is_position = is_whole(column) and not isinstance(column, bool)
        valid = isinstance(column, str) or (is_position and -width <= column < width)
        require(valid, parameter, "a list of names or positions of columns", column)
        positions.add(names.position(column) if isinstance(column, str) else int(column) % width)
    return positions
