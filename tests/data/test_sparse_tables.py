"""pandas' sparse columns, alone or among dense ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastlin.data.matrices import as_matrix

LEVELS = pd.DataFrame({"level": (np.arange(200) * 7 % 40).astype(str)})


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, float])
@pytest.mark.parametrize(
    "others",
    [
        {},
        {"dense": np.arange(200), "nullable": pd.array(np.arange(200) % 3, "Int64")},
        {"omits ones": pd.arrays.SparseArray(np.arange(200) % 3, fill_value=1)},
        {"omits NaN": pd.arrays.SparseArray(np.where(np.arange(200) % 3, 2, np.nan))},
    ],
    ids=lambda others: ",".join(others),
)
def test_a_sparse_table_stays_sparse(dtype, others):
    table = pd.get_dummies(LEVELS.assign(**others), sparse=True, dtype=dtype)
    matrix = as_matrix(table)
    assert matrix.sparse
    assert_array_equal(matrix.source.toarray(), table.to_numpy(float))


def test_one_sparse_column_leaves_a_table_dense():
    table = pd.DataFrame(np.ones((5, 3))).assign(rare=pd.arrays.SparseArray([0, 0, 1, 0, 0]))
    assert_array_equal(as_matrix(table).source, table.to_numpy(float))
