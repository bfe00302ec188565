import numpy as np
from numpy.testing import assert_array_equal

from fastlin.readers.tables import Table


def test_rows_keep_their_order_in_a_file_that_several_threads_scan(tmp_path):
    rows = np.arange(400_000)
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i},c{i % 7}\n" for i in range(len(rows))))
    table = Table(tmp_path / "t.csv")
    assert_array_equal(table.numbers(0), rows)
    assert_array_equal(table.words(1).codes, rows % 7)
    assert_array_equal(table.row_numbers, rows + 2)


def test_numbers_are_exact_missing_or_marked(tmp_path):
    cells = ["0.30000000000000004", "-1e-320", " +.5 ", "", "NA", "one", "0x10", "1_0"]
    (tmp_path / "t.csv").write_text("".join(f"a,{cell}\n" for cell in cells))
    expected = [0.1 + 0.2, -1e-320, 0.5, np.nan, np.nan, np.inf, np.inf, np.inf]
    assert_array_equal(Table(tmp_path / "t.csv", header=False).numbers(1), expected)
