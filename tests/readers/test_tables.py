import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastlin.readers.tables import TextFormat, open_table, parsing


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", as_text=(), **form):
        (tmp_path / name).write_text(text, "utf-8")
        return open_table(tmp_path / name, TextFormat(**form)).read(as_text, n_threads=2)

    return read


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(parsing, "PIECE_BYTES", 3000)
    monkeypatch.setattr(parsing, "LEAST_BYTES_PER_COLUMN", 1)


def cells(table, position):
    words = table.words(position)
    return [words.distinct[code] if code >= 0 else "" for code in words.codes]


def test_rows_keep_their_order_across_pieces(read, small_pieces):
    rows = np.arange(10_000)
    table = read("x,y\n" + "".join(f"{i},c{i % 7}\n" for i in rows))
    assert_array_equal(table.numbers([0])[:, 0], rows)
    assert_array_equal(table.words(1).codes, rows % 7)


def test_late_text_gives_its_whole_column_back_as_spelled(read, small_pieces):
    column = ["01", "2.50", "None"] * 2000 + ["TRUE"]
    assert cells(read("".join(f"{cell},1\n" for cell in column), header=False), 0) == column


def test_a_long_row_is_refused_also_where_a_piece_starts(read, small_pieces):
    for n_above in range(1498, 1506):  # a piece holds 751 of these rows
        with pytest.raises(ValueError, match=f"line {n_above + 2} has 3 cells"):
            read("x,y\n" + "1,2\n" * n_above + "1,2,3\n1,2\n")


def test_late_empty_cells_past_the_header_are_ignored(read):
    table = read("x,y\n" + "1,2\n" * 2000 + "3,4,,\n5\n")
    assert_array_equal(table.numbers([0, 1])[-2:], [[3, 4], [5, np.nan]])


def test_one_row_of_many_empty_cells_does_not_widen_the_table(read):
    assert read("x,y\n1,2" + "," * 16_000 + "\n" + "1,2\n" * 100).heading.width == 2


def test_a_table_too_large_for_memory_is_refused(read):
    with pytest.raises(ValueError, match=r"4,000,000 lines and 200,001 columns, needs about"):
        read("x" + "," * 200_000 + "\n" + "1\n" * 4_000_000)


def test_numbers_are_exact_missing_or_marked(read):
    column = ["0.30000000000000004", "-1e-320", " +.5 ", "", "NA", "one", "0x10", "1_0", "+-1"]
    expected = [0.1 + 0.2, -1e-320, 0.5, np.nan, np.nan, np.inf, np.inf, np.inf, np.inf]
    table = read("".join(f"a,{cell}\n" for cell in column), header=False)
    assert_array_equal(table.numbers([1])[:, 0], expected)


@pytest.mark.parametrize("decimal", ".,")
def test_every_float_is_rounded_correctly(read, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-300, 300, 5000)
    text = "".join(f"{value!r};{value:.25e}\n" for value in values.tolist())
    table = read(text.replace(".", decimal), header=False, decimal=decimal)
    assert not table.is_text(0)
    assert_array_equal(table.numbers([0, 1]), np.c_[values, values])


def test_text_and_gaps_take_one_pass(read, monkeypatch):
    calls, read_csv = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: calls.append(1) or read_csv(*a, **k))
    table = read("a,b,c,d,e\n?,,None,,01\n1,True,low,,2\n", as_text=[4])
    assert len(calls) == 1
    assert [cells(table, i) for i in (1, 2, 4)] == [["", "True"], ["None", "low"], ["01", "2"]]


@pytest.mark.parametrize(
    ("name", "text", "decimal", "first_row"),
    [
        ("t.csv", "1,5;2,5;a\n", ",", ["1,5", "2,5", "a"]),
        ("t.csv", "1,5;2,5;a\n", ".", ["1,5", "2,5", "a"]),
        ("t.csv", "1,a;b;c;d,2\n", ".", ["1", "a;b;c;d", "2"]),
        ("t.csv", "1,5\n", ",", ["1,5"]),
        ("t.csv", "New York\n", ".", ["New York"]),
        ("t.tsv", "1,2,3\ta\n", ".", ["1,2,3", "a"]),
        ("t.data", "  1.5   2 \t a \n", ".", ["1.5", "2", "a"]),
        ("t.data", '1  2  3\t"a b"\n', ".", ["1", "2", "3", "a b"]),
        ("t.data", "1,5 2,5\n", ",", ["1,5", "2,5"]),
        ("t.data", "1, 2, a b\n", ".", ["1", "2", "a b"]),
        ("t.data", "1\t\tRoom 5\n", ".", ["1", "", "Room 5"]),
    ],
)
def test_the_delimiter_is_found(read, name, text, decimal, first_row):
    table = read(text * 3, name, range(len(first_row)), header=False, decimal=decimal)
    assert [cells(table, position)[0] for position in range(table.heading.width)] == first_row


@pytest.mark.parametrize(
    "notes",
    [
        {3000: '"big'},
        {3999: '"big'},
        {5: '"big', 3000: '"big'},
        {5: '"big', 3000: '"a, b"'},
        {5: '"big', 3000: '5"'},
        {5: '"', 6: '"'},
    ],
)
def test_an_unclosed_quote_swallows_no_rows(read, notes):
    text = "x,note\n" + "".join(f"{i},{notes.get(i, 'small')}\n" for i in range(4000))
    with pytest.raises(ValueError, match=f"line {min(notes) + 2} has an unclosed quote"):
        read(text)


def test_line_breaks_in_names_and_cells_are_no_unclosed_quote(read):
    table = read('"x\n(kg)",address,y\n1,"12 Main St, 4\nTown, 5",a\n')
    assert table.heading.names == ["x\n(kg)", "address", "y"]
    assert cells(table, 1) == ["12 Main St, 4\nTown, 5"]


def test_one_address_among_many_may_look_like_two_rows(read):
    assert read('x,address\n1,"Ann\n12, Main St"\n2,"Bob\nTown"\n3,"Cy\nTown"\n').n_rows == 3


@settings(deadline=None)
@given(
    rows=st.lists(
        st.tuples(*[st.text("ab\"',;|\t \n#\\é", max_size=6)] * 2), min_size=1, max_size=8
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([("a", "n", "b"), *((a, i, b) for i, (a, b) in enumerate(rows))])
    table = open_table(path, TextFormat()).read()
    assert_array_equal(table.numbers([1])[:, 0], range(len(rows)))
    expected = [(a.strip(" \t"), b.strip(" \t")) for a, b in rows]
    assert list(zip(cells(table, 0), cells(table, 2), strict=True)) == expected
