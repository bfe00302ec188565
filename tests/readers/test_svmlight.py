import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from fastlin.readers import read_svmlight, svmlight

CLEAN = b"+1 1:0.5 3:-2e1\n-1\n-1 2:7\n"
COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.svm"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


def assert_is_clean(path):
    X, y = read_svmlight(path)
    assert_array_equal(X.toarray(), [[0.5, 0, -20], [0, 0, 0], [0, 7, 0]])
    assert_array_equal(y, [1, -1, -1])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \n\n\t\n"),
        CLEAN.replace(b" ", b"\t  "),
        b"\xef\xbb\xbf" + CLEAN,
        b"# 9:9 caf\xe9\n+1 1:0.5 3:-2e1# 4:1\n-1 #\n  -1 2:7 # end",
        b"1 qid:4 1:.5 3:-20.\n-1 qid:4\n-1.0 qid:5 2:+7\n",
        b"+1   1: .5   3:\t-20\n-1\n-1   2:  7\n",
        b"+1 3:-2e1 1:0.5\n-1\n-1 2:7\n",
        b"+1 0:0.5 2:-2E+1\n-1\n-1 01:7\n",
    ],
)
def test_every_spelling_of_one_file(write, content):
    assert_is_clean(write(content))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files(write, suffix):
    packed = COMPRESSORS[suffix](CLEAN)
    assert_is_clean(write(packed, f"data{suffix}"))
    for damaged in (packed[:-9], CLEAN):
        with pytest.raises(ValueError, match="damaged"):
            read_svmlight(write(damaged, f"data{suffix}"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"cat 1:1", "the label 'cat' is not"),
        (b"1,2 1:1", "the label '1,2' is not"),
        (b"nan 1:1", "the label 'nan' is not"),
        (b"1:1 2:1", "the label is missing"),
        (b"1 2", "'2' is not of the form index:value"),
        (b"1 -2:1", "'-2:1' is not of the form"),
        (b"1 2:", "the value in '2:' is not"),
        (b"1 2: 3:1", "the value in '2:' is not"),
        (b"1 2:1,5", "the value in '2:1,5' is not"),
        (b"1 2:1e", "the value in '2:1e' is not"),
        (b"1 2:1e999", "the value in '2:1e999' is not a finite"),
        (b"1 2147483647:1", "the index in '2147483647:1' is above"),
        (b"1 18446744073709551617:1", "the index in .* is above"),
        (b"1 2:1 1:1 2:1", "an index occurs twice"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_word(write, line, message):
    with pytest.raises(ValueError, match=f"data.svm, line 5: {message}"):
        read_svmlight(write(CLEAN + b"\r\n" + line + b"\n" + CLEAN))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_lines_are_counted_across_blocks_and_threads(write, monkeypatch, n_jobs):
    monkeypatch.setattr(svmlight, "BLOCK_BYTES", 2**18)
    with pytest.raises(ValueError, match="line 90001: "):
        read_svmlight(write(CLEAN * 30_000 + b"?\n" + CLEAN * 9000 + b"?"), n_jobs=n_jobs)


def test_a_line_longer_than_a_block(write, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK_BYTES", 64)
    long = b"1 " + b" ".join(b"%d:%d" % (i, i) for i in range(1, 30_000))
    X, _ = read_svmlight(write(long + b"\n0 1:1\n" + long), n_jobs=3)
    assert_array_equal(X.toarray()[[0, 2]], [np.arange(1, 30_000)] * 2)


def test_a_test_file_can_be_given_the_columns_of_its_training_file(write):
    X, _ = read_svmlight(write(b"1 2:7"), zero_based=True, n_features=4, dtype=np.float32)
    assert_array_equal(X.toarray(), [[0, 0, 7, 0]])
    assert X.dtype == np.float32


def test_options_that_contradict_the_file_are_refused(write):
    path = write(b"1 0:1 2:7")
    with pytest.raises(ValueError, match="index 0"):
        read_svmlight(path, zero_based=False)
    with pytest.raises(ValueError, match="has 3 features"):
        read_svmlight(path, n_features=2)
    with pytest.raises(ValueError, match="zero_based"):
        read_svmlight(path, zero_based="yes")


def test_a_file_without_labels(write):
    X, y = read_svmlight(write(b"1:2\n2:3"))
    assert_array_equal(X.toarray(), [[2, 0], [0, 3]])
    assert np.isnan(y).all()


def test_an_empty_file(write):
    X, y = read_svmlight(write(b""))
    assert (X.shape, y.shape) == ((0, 0), (0,))


def test_a_label_keeps_its_first_spelling(write):
    file = svmlight.parse_svmlight(write(b"+1 1:1\n-1.0\n1 1:2\n"))
    assert file.spellings == {1: "+1", -1: "-1.0"}


@pytest.mark.parametrize("name", ["heart_scale", "a1a", "svmguide1"])
def test_real_files_read_as_in_scikit_learn(shared, name):
    X, y = read_svmlight(shared / "data/text" / name)
    expected_X, expected_y = load_svmlight_file(shared / "data/text" / name)
    assert_array_equal(X.toarray(), expected_X.toarray())
    assert_array_equal(y, expected_y)


def test_several_files_share_their_base_and_width(write):
    train, test = write(b"1 0:1 2:7\n", "train"), write(b"-1 1:5\n", "test")
    for X, y, X_test, y_test in (read_svmlight(train, test), read_svmlight([train, str(test)])):
        assert (X.toarray().tolist(), y.tolist()) == ([[1, 0, 7]], [1])
        assert (X_test.toarray().tolist(), y_test.tolist()) == ([[0, 5, 0]], [-1])
    with pytest.raises(ValueError, match="train holds index 0"):
        read_svmlight(test, train, zero_based=False)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_lists_of_labels_become_columns(write, monkeypatch, n_jobs):
    monkeypatch.setattr(svmlight, "BLOCK_BYTES", 2**18)
    text = b" 1:1\n1,3,1 2:2 # a,b\r\n0\n2,0 qid:1 1:3\n"
    X, Y = read_svmlight(write(text * 9000), multilabel=True, n_jobs=n_jobs)
    assert_array_equal(X.toarray(), [[1, 0], [0, 2], [0, 0], [3, 0]] * 9000)
    assert_array_equal(Y.toarray(), [[0, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0], [1, 0, 1, 0]] * 9000)


def test_files_that_are_read_together_get_the_same_labels(write):
    paths = write(b"0,1 1:1", "a"), write(b"4 1:1", "b")
    assert [Y.shape for Y in read_svmlight(*paths, multilabel=True)[1::2]] == [(1, 5)] * 2
    assert read_svmlight(paths[0], multilabel=True, n_labels=9)[1].shape == (1, 9)


@pytest.mark.parametrize(
    "labels", [b"1,", b",1", b"1,,2", b"1,x", b"1,2:3", b"1,1e999", b"0,-1", b"0,1.5", b"0,9"]
)
def test_a_faulty_list_of_labels_is_refused(write, labels):
    with pytest.raises(ValueError, match="the label"):
        read_svmlight(write(labels + b" 1:1"), multilabel=True, n_labels=9)
