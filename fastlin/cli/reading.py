"""Reads a data file for training, or with the columns of a trained model."""

from argparse import Namespace

import numpy as np

from fastlin.cli.dataset import Dataset, PlainFeatures
from fastlin.cli.tables import table_for_model, training_table
from fastlin.models.loading import AnyModel
from fastlin.readers.files import FOREIGN_SUFFIXES, format_suffix
from fastlin.readers.svmlight import SvmlightFile, parse_svmlight
from fastlin.readers.tables import TABLE_SUFFIXES, Words
from fastlin.tables.wording import counted


def read_for_training(path: str, options: Namespace) -> Dataset:
    _refuse_foreign(path)
    names_columns = options.label is not None or options.drop or options.categorical
    if names_columns or _is_table(path, options):
        return training_table(path, options)
    file = _read_svmlight(path, options.jobs, "If it is a table, give --label COLUMN")
    X = file.matrix(file.index_base, file.width(file.index_base))
    return Dataset(PlainFeatures(X), _svmlight_labels(file), index_base=file.index_base)


def read_for_model(
    path: str, model: AnyModel, options: Namespace, index_base: int | None = None
) -> Dataset:
    _refuse_foreign(path)
    from_table = model.columns is not None and model.columns.table is not None
    if not from_table and not _is_table(path, options):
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


def _svmlight_for_model(
    path: str, model: AnyModel, n_jobs: int | None, index_base: int | None
) -> Dataset:
    file = _read_svmlight(path, n_jobs, "If it is a table, give --header or --no-header")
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
    return Dataset(PlainFeatures(X), _svmlight_labels(file), notes, warnings)
