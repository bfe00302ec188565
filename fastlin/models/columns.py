"""What training did to the columns of its data, kept so that prediction can repeat it."""

from dataclasses import dataclass
from typing import Any

from fastlin.data.matrices import is_sparse
from fastlin.tables.layout import TableLayout, column_names
from fastlin.tables.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Columns:
    """A model's record of its training file, or of the steps before it in a pipeline."""

    label_spellings: list[str]  # one for each class, if from a file
    scaling: Scaling | None = None
    table: TableLayout | None = None  # a file without one was svmlight
    index_base: int = 1  # the svmlight index of the first feature
    from_file: bool = True

    def scale(self, X: Any) -> Any:
        return X if self.scaling is None else self.scaling.apply(X)

    def is_raw(self, X: Any) -> bool:
        """Whether X has the columns of the training table, and not the model's features."""
        table = self.table
        if table is None or is_sparse(X):
            return False
        if not self.from_file:  # it takes what its pipeline took
            return True
        if (names := column_names(X, any)) is not None:
            encoded = len(names) == table.n_features and names == table.feature_names
            return not (encoded and table.categories)
        if table.header or not hasattr(X, "iloc"):
            return False
        return X.shape[1] != table.n_features or any(kind.kind == "O" for kind in X.dtypes)

    def encode(self, X: Any) -> Any:
        """A raw table as the scaled matrix that the model was fitted on."""
        from fastlin.tables.frames import features_of  # models of plain arrays do without it

        assert self.table is not None
        return features_of(X, self.table).matrix(self.scaling)

    def offset_in(self, X: Any) -> Any:
        """The column that was the offset in training, if there was one and X is a raw table."""
        if self.table is None or self.table.offset is None or not self.is_raw(X):
            return None
        from fastlin.tables.frames import offset_of

        return offset_of(X, self.table, self.table.offset)
