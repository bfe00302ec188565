"""Rows keep their labels and weights, whatever reordered them; or the input is refused."""

from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from fastlin import LogisticRegression
from fastlin.data.dask.graphs import Lineage
from fastlin.data.dask.pairing import map_labelled
from fastlin.training import distributed
from tests.oracles import base

X, Y = base(1200, 8)
FEATURES = list("abcdefgh")
TABLE = pd.DataFrame(X, columns=FEATURES).assign(y=Y, weight=1.0 + Y, key=np.arange(1200) * 7 % 50)
EXPECTED = LogisticRegression(tol=1e-12).fit(X, Y, TABLE.weight)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """From Parquet, Dask reads fewer and longer partitions the fewer columns it needs."""
    folder = tmp_path_factory.mktemp("table")
    dd.from_pandas(TABLE, npartitions=6).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


def join(table, partitions=3, **options):
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(50), "z": 0}), npartitions=partitions)
    return table.merge(keys, on="key", **options)


def scramble(table):
    """Another order on every run, in a step that fastlin cannot see into."""
    return table.map_partitions(
        lambda rows: rows.iloc[np.random.default_rng().permutation(len(rows))]
    )


REORDERINGS = {
    "join": partial(join, broadcast=False),
    "join on disk": partial(join, shuffle_method="disk"),
    "broadcast join": partial(join, partitions=2, broadcast=True),
    "join within blocks": partial(join, partitions=1, how="right"),
    "sort with ties": lambda table: table.sort_values("key"),
    "index": lambda table: table.set_index("key"),
    "shuffle and filter": lambda table: (rows := table.shuffle("y"))[rows.a < 99],
    "distinct": lambda table: table.drop_duplicates("a"),
    "sample": lambda table: table.sample(frac=1.0, random_state=0),
    "split": lambda table: table.random_split([1, 0], random_state=0, shuffle=True)[0],
}


def assert_paired(rows, y, weights):
    model = LogisticRegression().fit(rows, y, weights)
    assert model.objective_ == pytest.approx(EXPECTED.objective_, rel=1e-6)
    assert model.score(rows, y, weights) == pytest.approx(model_score(model, rows))


def model_score(model, like):
    return model.score(TABLE[FEATURES] if hasattr(like, "columns") else X, Y, TABLE.weight)


@pytest.mark.parametrize("reorder", [*REORDERINGS.values(), scramble], ids=[*REORDERINGS, "own"])
def test_columns_of_one_table(stored, reorder):
    table = reorder(stored)
    assert_paired(table[FEATURES].fillna(0), table.y.astype(int) > 0, table.weight)


@pytest.mark.parametrize("held_share", [0, 0.25])
@pytest.mark.parametrize(
    "reorder", [partial(join, shuffle_method="p2p", broadcast=False), scramble]
)
def test_on_a_cluster_whether_held_or_read_again(cluster, stored, monkeypatch, reorder, held_share):
    monkeypatch.setattr(distributed, "HELD_SHARE", held_share)
    with dask.config.set(scheduler=cluster):
        table = reorder(stored)
        assert_paired(table[FEATURES], table.y, table.weight)


def test_a_lost_block_is_recomputed_with_its_labels(stored):
    """No result that holds only rows or only labels outlives a task, so none can go stale."""
    table = scramble(stored)
    blocks, _ = map_labelled(lambda *parts: parts, table[FEATURES] * 2, table.y > 0, table.weight)
    lineage = Lineage(blocks.graph)
    assert all(len(list(lineage.inputs(key))) <= 1 for key in blocks.keys)


def test_columns_of_one_array(stored):
    array = join(stored)[[*FEATURES, "y", "weight"]].to_dask_array(lengths=True)
    assert_paired(array[:, :8], array[:, 8], array[:, 9])


def test_arrays_of_a_table_that_kept_its_order_or_was_persisted(stored):
    for table in stored, join(stored).persist():
        assert_paired(table[FEATURES].values, table.y.values, table.weight)


def assert_refused(*parts):
    for method in LogisticRegression().fit, EXPECTED.score:
        with pytest.raises(ValueError, match="cannot be known to be in the same order"):
            method(*parts)


@pytest.mark.parametrize("how", REORDERINGS)
def test_columns_in_memory_beside_reordered_rows_are_refused(stored, how):
    table = REORDERINGS[how](stored)
    assert_refused(table[FEATURES], Y)
    assert_refused(table[FEATURES], table.y, TABLE.weight)


@pytest.mark.parametrize("how", REORDERINGS)
def test_arrays_that_were_planned_apart(stored, how):
    table = REORDERINGS[how](stored)
    # Dask reads all columns for these two, so the arrays are drawn from the same blocks.
    check = assert_paired if how in ("sample", "split") else assert_refused
    check(table[FEATURES].values, table.y.values, table.weight.values)


def test_labels_from_before_a_shuffle_are_refused(stored):
    with pytest.raises(ValueError, match="same order"):
        LogisticRegression().fit(stored.shuffle("key")[FEATURES], stored.y)
    with pytest.raises(ValueError, match="same order"):
        EXPECTED.score(X, stored.shuffle("key").y)


def test_one_index_in_two_orders_is_refused():
    mixed = TABLE.sample(frac=1, random_state=0)
    rows = dd.from_pandas(mixed[FEATURES], npartitions=3)  # which sorts by the index
    with pytest.raises(ValueError, match="same index in different orders"):
        LogisticRegression().fit(rows, mixed.y)
    assert_paired(rows, TABLE.y, dd.from_pandas(mixed.weight, npartitions=5))


def test_one_weight_for_all_rows_needs_no_order(stored):
    table = join(stored)
    model = LogisticRegression().fit(table[FEATURES], table.y, 3.0)
    assert model.objective_ == pytest.approx(LogisticRegression(C=3).fit(X, Y).objective_, rel=1e-6)
