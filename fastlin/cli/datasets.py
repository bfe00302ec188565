"""Reads a data file for training, or with the columns of a trained model."""

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlin.cli.encoding import NamedTable, encode, learn_layout
from fastlin.cli.labels import NUMBER
from fastlin.cli.summary import counted
from fastlin.models.columns import TableLayout
from fastlin.models.loading import AnyModel
from fastlin.readers.files import format_suffix
from fastlin.readers.svmlight import SvmlightFile, parse_svmlight
from fastlin.readers.tables import TABLE_SUFFIXES, Table, Words


@dataclass(frozen=True)
class Dataset:
    X: Any  # encoded, but not scaled
    labels: Words | None
    notes: list[str] = field(default_factory=list)
    layout: TableLayout | None = None  # of a table
    index_base: int = 1  # of an svmlight file


def read_for_training(path: str, options: Namespace) -> Dataset:
    names_columns = options.label is not None or options.drop or options.categorical
    if names_columns or _is_table(path, options):
        return _training_table(path, options)
    file = _read_svmlight(path, options.jobs, "If it is a table, give --label COLUMN")
    X = file.matrix(file.index_base, file.width(file.index_base))
    return Dataset(X, _svmlight_labels(file), index_base=file.index_base)


def read_for_model(path: str, model: AnyModel, options: Namespace) -> Dataset:
    columns = model.columns
    if columns is not None and columns.table is not None:
        return _encode_all(_read_table(path, options, columns.table.header), columns.table, options)
    if not _is_table(path, options):
        return _svmlight_for_model(path, model, getattr(options, "jobs", None))
    if columns is not None:
        raise ValueError(f"{path} is a table, but the model was trained on an svmlight file")
    return _table_for_plain_model(path, model, options)


def _is_table(path: str, options: Namespace) -> bool:
    described = options.header is not None or options.decimal or options.skip or options.encoding
    return bool(described) or format_suffix(path) in TABLE_SUFFIXES


def _read_svmlight(path: str, n_jobs: int | None, hint: str) -> SvmlightFile:
    try:
        file = parse_svmlight(path, n_jobs)
    except ValueError as error:
        if f"{path}, line 1:" not in str(error):
            raise
        raise ValueError(f"{error}. This does not look like an svmlight file. {hint}") from None
    if not len(file.labels):
        raise ValueError(f"{path} has no rows of data")
    return file


def _svmlight_labels(file: SvmlightFile) -> Words | None:
    if not file.spellings:
        return None
    values = sorted(file.spellings)
    return Words([file.spellings[value] for value in values], np.searchsorted(values, file.labels))


def _svmlight_for_model(path: str, model: AnyModel, n_jobs: int | None) -> Dataset:
    file = _read_svmlight(path, n_jobs, "If it is a table, give --header or --no-header")
    X = file.matrix((model.columns or file).index_base, model.n_features)
    notes = []
    if n_ignored := len(file.values) - X.nnz:
        notes.append(f"{counted(n_ignored, 'value')} ignored, at indices that the model lacks")
    if model.columns is None:
        notes.append(f"index {file.index_base} taken as the model's first feature")
    return Dataset(X, _svmlight_labels(file), notes)


def _read_table(path: str, options: Namespace, header_by_default: bool = True) -> Table:
    header = header_by_default if options.header is None else options.header
    table = Table(path, header, options.encoding or "utf-8-sig", options.skip)
    if options.header is None and table.header and all(map(NUMBER.fullmatch, table.header)):
        raise ValueError(
            f"{path}, row 1 holds only numbers: give --no-header, or --header if they are names"
        )
    return table


def _training_table(path: str, options: Namespace) -> Dataset:
    source = NamedTable(_read_table(path, options), options.decimal or ".")
    chosen = source.choose([] if options.label is None else [options.label])
    if len(chosen) != 1:
        raise ValueError(
            f"{path}: name one column to predict with --label. {source.list_columns()}"
        )
    labels = source.table.words(chosen[0])
    labelled = labels.codes >= 0
    dropped, categorical = source.choose(options.drop), source.choose(options.categorical)
    layout = learn_layout(source, chosen[0], dropped, categorical, labelled)
    X, notes = encode(source, layout, labelled)
    if n_skipped := int((~labelled).sum()):
        notes.append(f"{counted(n_skipped, 'row')} skipped for lack of a label")
    return Dataset(X, Words(labels.distinct, labels.codes[labelled]), notes, layout)


def _table_for_plain_model(path: str, model: AnyModel, options: Namespace) -> Dataset:
    """A model saved from Python takes numbers only: by name if it has names, else in order."""
    table = _read_table(path, options)
    if model.feature_names is None:
        names = [str(position + 1) for position in range(model.n_features)]
    else:
        names = list(model.feature_names)
    by_name = model.feature_names is not None
    layout = TableLayout(names, None, dict.fromkeys(names, np.nan), {}, header=by_name)
    return _encode_all(table, layout, options)


def _encode_all(table: Table, layout: TableLayout, options: Namespace) -> Dataset:
    by_name = table.header is not None and layout.header
    names = None if by_name else _names_by_position(table, layout)
    source = NamedTable(table, options.decimal or layout.decimal, names)
    source.refuse_overflow(allowed=layout.names)
    X, notes = encode(source, layout, np.ones(len(table.row_numbers), bool))
    label = layout.label
    labels = table.words(source.position(label)) if label and source.find(label) else None
    return Dataset(X, labels if labels and labels.distinct else None, notes)


def _names_by_position(table: Table, layout: TableLayout) -> list[str]:
    """The training table's columns, with or without the label."""
    unlabelled = [name for name in layout.names if name != layout.label]
    for names in (layout.names, unlabelled):
        if len(names) == table.width:
            return names
    raise ValueError(
        f"{table.path} has {counted(table.width, 'column')}, but the model takes "
        f"{len(unlabelled)} in order" + (", or one more with the label" if layout.label else "")
    )
