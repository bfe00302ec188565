"""Reads a data file for training, or with the columns of a trained model."""

from argparse import Namespace

import numpy as np

from fastlin.cli.dataset import FileData, Labels, LabelSets, PlainFeatures
from fastlin.cli.tables import table_for_model, training_table
from fastlin.models.base import Task
from fastlin.models.loading import AnyModel
from fastlin.readers.files import FOREIGN_SUFFIXES, format_suffix
from fastlin.readers.svmlight import Reading, SvmlightFile, indicator, parse_svmlight
from fastlin.readers.tables import TABLE_SUFFIXES, Words
from fastlin.tables.wording import counted

READINGS: dict[Task, Reading] = {
    "classification": "classes",
    "multilabel": "sets",
    "regression": "numbers",
    "novelty detection": "classes",
}


def read_for_training(path: str, task: Task, options: Namespace) -> FileData:
    """The labels of a classifier's svmlight file may turn out to be sets."""
    _refuse_foreign(path)
    names = options.label, options.weights, options.offset, options.min_frequency
    names_columns = any(name is not None for name in names) or options.drop or options.categorical
    if names_columns or _is_table(path, options):
        if task == "multilabel":
            raise ValueError(f"--multilabel is for svmlight files, and {path} is read as a table")
        return training_table(path, task, options)
    reading = "classes or sets" if task == "classification" else READINGS[task]
    file = _read_svmlight(path, options.jobs, reading, "If it is a table, give --label COLUMN")
    X = file.matrix(file.index_base, file.width(file.index_base))
    return FileData(PlainFeatures(X), _svmlight_labels(file, reading), index_base=file.index_base)


def read_for_model(
    path: str, model: AnyModel, options: Namespace, index_base: int | None = None
) -> FileData:
    _refuse_foreign(path)
    from_table = model.columns is not None and model.columns.table is not None
    if not from_table and not _is_table(path, options):
        if options.keep or options.label or options.offset:
            raise ValueError(f"{path} is read as an svmlight file, which has no columns to name")
        return _svmlight_for_model(path, model, options.jobs, index_base)
    if not from_table and model.columns is not None and model.columns.from_file:
        raise ValueError(f"{path} is a table, but the model was trained on an svmlight file")
    if index_base is not None:
        raise ValueError(f"--index-base is for svmlight files, and {path} is read as a table")
    return table_for_model(path, model, options)


def _refuse_foreign(path: str) -> None:
    if (suffix := format_suffix(path)) in FOREIGN_SUFFIXES:
        raise ValueError(f"{path}: fastlin reads no {suffix} files. Save it as CSV or Parquet")


def _is_table(path: str, options: Namespace) -> bool:
    given = options.header, options.delimiter, options.decimal, options.encoding
    described = options.skip or any(option is not None for option in given)
    return described or format_suffix(path) in TABLE_SUFFIXES


def _read_svmlight(path: str, n_jobs: int | None, reading: Reading, hint: str) -> SvmlightFile:
    try:
        file = parse_svmlight(path, n_jobs, reading)
    except ValueError as error:
        if f"{path}, line 1:" not in str(error):
            raise
        raise ValueError(f"{error}. This does not look like an svmlight file. {hint}") from None
    if not len(file.labels):
        raise ValueError(f"{path} has no rows of data")
    if len(file.further_labels) and not len(file.values):  # numbers and commas alone
        raise ValueError(f"{path} has no index:value pairs, as an svmlight file would. {hint}")
    return file


def _svmlight_labels(file: SvmlightFile, reading: Reading) -> Labels | None:
    if np.isnan(file.labels).all():
        return None
    if reading == "numbers":
        return file.labels
    if reading == "sets" or len(file.further_labels):
        rows, labels = file.all_labels()
        distinct, columns = np.unique(labels, return_inverse=True)
        spellings = [repr(label).removesuffix(".0") for label in distinct.tolist()]
        return LabelSets(spellings, indicator(rows, columns, (len(file.labels), len(distinct))))
    values = sorted(file.spellings)
    return Words([file.spellings[value] for value in values], np.searchsorted(values, file.labels))


def _svmlight_for_model(
    path: str, model: AnyModel, n_jobs: int | None, index_base: int | None
) -> FileData:
    reading = READINGS[model.task]
    file = _read_svmlight(path, n_jobs, reading, "If it is a table, give --header or --no-header")
    notes, warnings = [], []
    if index_base is None and model.columns is not None and model.columns.from_file:
        index_base = model.columns.index_base
    elif index_base is None:
        index_base = file.index_base
        guess = f"index {index_base} taken as the model's first feature"
        if index_base == 1 and file.width(index_base) < model.n_features:  # either base would fit
            warnings.append(f"{guess}, but {path} may count from 0: give --index-base 0 or 1")
        else:
            notes.append(guess)
    X = file.matrix(index_base, model.n_features)
    if n_ignored := len(file.values) - X.nnz:
        notes.append(f"{counted(n_ignored, 'value')} ignored, at indices that the model lacks")
    return FileData(PlainFeatures(X), _svmlight_labels(file, reading), notes, warnings)
