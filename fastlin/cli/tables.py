"""Reads a table for training, or with the columns of a trained model."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastlin._native.threads import thread_count
from fastlin.cli.dataset import FileData, Kept
from fastlin.cli.headers import header_in_doubt, header_is_data, holds_no_words, open_with
from fastlin.cli.labels import class_names
from fastlin.models.base import Task
from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Table, Words
from fastlin.tables.cells import is_gap, is_number
from fastlin.tables.doubts import doubts_in_predicting, doubts_in_training
from fastlin.tables.encoding import read_complete, read_features
from fastlin.tables.faults import first_rows, refuse_overflow, refuse_strays
from fastlin.tables.layout import TableLayout
from fastlin.tables.names import ColumnNames, names_by_position
from fastlin.tables.survey import Roles, learn_layout
from fastlin.tables.wording import counted, listed


def training_table(path: str, task: Task, options: Namespace) -> FileData:
    file = open_with(path, options, header=True, decimal=".")
    names = ColumnNames(file.heading)
    if options.label is None and task != "novelty detection":
        raise ValueError(f"{path}: name one column to predict with --label. {names.advice()}")
    label, weights, offset = (
        _choose(names, options, role) for role in ("label", "weights", "offset")
    )
    special = [position for position in (label, weights, offset) if position is not None]
    if len(set(special)) < len(special):
        raise ValueError("--label, --weights and --offset need a column each")
    dropped, categorical = set(names.choose(options.drop)), set(names.choose(options.categorical))
    as_text = categorical if label is None or task == "regression" else {label, *categorical}
    table = file.read(as_text, thread_count(options.jobs))
    refuse_strays(table, names, {}, special, training=False)
    if options.header is None and header_is_data(table, (options.label or "1").isdecimal()):
        raise header_in_doubt(path, "looks like the other rows")

    labels: Words | NDArray | None = None
    if label is None or task == "novelty detection":
        rows = ~table.is_blank(np.arange(table.n_rows))
    elif task == "regression":
        values = _targets(table, names, label)
        labels = values[rows := ~np.isnan(values)]
    else:
        words = table.words(label) if label in categorical else _without_gaps(table.words(label))
        labels = Words(words.distinct, words.codes[rows := words.codes >= 0])
    dropped |= {position for position in special if position != label}
    roles = Roles(label, dropped, categorical, options.min_frequency or 1)
    layout, left_out = learn_layout(table, names, roles, rows)
    features = read_features(table, names, layout, rows)
    notes = [
        f"{counted(len(columns), 'column')} left out, {reason}: {listed(columns)}"
        for reason, columns in left_out.items()
    ]
    notes += features.notes(unknown="with a rare value")
    if n_skipped := int((~table.is_blank(np.flatnonzero(~rows))).sum()):
        notes.append(f"{counted(n_skipped, 'row')} skipped for lack of a label")
    return FileData(
        features,
        labels,
        notes,
        list(doubts_in_training(table, layout, rows)),
        layout if offset is None else replace(layout, offset=names.all[offset]),
        labels_are_classes=label in categorical,
        weights=None
        if weights is None
        else read_complete(table, names, weights, rows, "weight", least=0),
        offset=None if offset is None else read_complete(table, names, offset, rows, "offset"),
    )


def table_for_model(path: str, model: AnyModel, options: Namespace) -> FileData:
    layout = (model.columns and model.columns.table) or _plain_layout(model)
    from_file = model.columns is not None and model.columns.from_file
    file = open_with(path, options, layout.header or not from_file, layout.decimal)
    heading = file.heading
    by_name = heading.names is not None and layout.header
    if not by_name and options.header is None and holds_no_words(heading):
        raise header_in_doubt(path, "holds only numbers and gaps")
    names = ColumnNames(heading, None if by_name else names_by_position(heading, layout))
    label, offset = _choose(names, options, "label"), _choose(names, options, "offset")
    if label is None and layout.label and names.find(layout.label):
        label = names.position(layout.label)
    if offset is None and layout.offset:
        offset = names.position(layout.offset)
    kept = list(dict.fromkeys(names.choose(options.keep)))
    as_text = {*names.positions([*layout.means, *layout.categories])[len(layout.means) :], *kept}
    if label is not None and model.task != "regression":
        as_text.add(label)
    table = file.read(as_text, thread_count(options.jobs))

    known, rows = set(layout.names), np.ones(table.n_rows, bool)
    allowed = {position for position in heading.unnamed if names.all[position] in known}
    refuse_overflow(table, names, {*allowed, *kept}, training=False)
    refuse_strays(table, names, {}, kept, training=False)
    features = read_features(table, names, layout, rows)
    notes = features.notes()
    if n_blank := int(table.is_blank(np.arange(table.n_rows)).sum()):
        notes.append(f"{counted(n_blank, 'row')} without any value, predicted all the same")
    return FileData(
        features,
        None if label is None else _labels_to_score(table, names, label, model),
        notes,
        list(doubts_in_predicting(table, names, layout)),
        offset=None if offset is None else read_complete(table, names, offset, rows, "offset"),
        kept=[Kept(names.all[i], table.coded(i), table.stored.get(i)) for i in kept],
    )


def _choose(names: ColumnNames, options: Namespace, role: str) -> int | None:
    if (choice := getattr(options, role)) is None:
        return None
    if len(chosen := names.choose([choice])) != 1:
        raise ValueError(f"{names.path}: name one column with --{role}. {names.advice()}")
    return chosen[0]


def _targets(table: Table, names: ColumnNames, label: int) -> NDArray:
    values = table.numbers([label])
    refuse_strays(table, names, first_rows(np.isinf(values), [label]), [], training=False)
    return values[:, 0]


def _labels_to_score(
    table: Table, names: ColumnNames, label: int, model: AnyModel
) -> Words | NDArray | None:
    if model.task == "multilabel":
        raise ValueError("--label does not apply: only svmlight files hold sets of labels")
    if model.task == "regression":
        values = _targets(table, names, label)
        return None if np.isnan(values).all() else values
    words = table.words(label)
    if not any(map(is_gap, class_names(model))):
        words = _without_gaps(words)
    return words if words.distinct else None


def _without_gaps(labels: Words) -> Words:
    """Among labels that are numbers, as in any column of numbers, "NULL" and "?" are missing."""
    kept = [word for word in labels.distinct if not is_gap(word)]
    if not all(map(is_number, kept)):
        return labels
    ranks = {word: rank for rank, word in enumerate(kept)}
    return Words(kept, np.array([*(ranks.get(w, -1) for w in labels.distinct), -1])[labels.codes])


def _plain_layout(model: AnyModel) -> TableLayout:
    """A model saved from Python takes numbers only: by name if it has names, else in order."""
    if model.feature_names is None:
        names = [str(position + 1) for position in range(model.n_features)]
    else:
        names = list(model.feature_names)
    by_name = model.feature_names is not None
    return TableLayout(names, None, dict.fromkeys(names, np.nan), {}, header=by_name)
