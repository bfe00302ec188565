"""Seeded property tests and a fuzzing run. FASTLIN_FUZZ_ROUNDS makes the latter longer."""

import decimal
import math
import os
import random
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastlin.readers import read_svmlight, svmlight

NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def assert_rounded_as_python_does(path, numbers):
    numbers = [number for number in numbers if math.isfinite(float(number))]
    path.write_text("".join(f"1 1:{number}\n" for number in numbers))
    expected = np.array([float(number) for number in numbers])
    assert_array_equal(read_svmlight(path)[0].data.view(np.uint64), expected.view(np.uint64))


def any_floats(seed, count):
    floats = np.random.default_rng(seed).integers(0, 2**64, count, np.uint64).view(np.float64)
    return floats[np.isfinite(floats)].tolist()


@pytest.mark.parametrize("form", ["%r", "%.6g", "%.16g", "%.18e", "%.30e", "%.25f"])
def test_printed_floats_are_correctly_rounded(tmp_path, form):
    floats = any_floats(0, 10_000) + np.random.default_rng(1).standard_normal(10_000).tolist()
    assert_rounded_as_python_does(tmp_path / "data", [form % x for x in floats])


def test_random_digits_are_correctly_rounded(tmp_path):
    rng = random.Random(0)

    def digits(at_least):
        return "".join(rng.choices("00123456789", k=rng.randint(at_least, 14)))

    numbers = [f"{digits(0)}.{digits(1)}e{rng.randint(-340, 320)}" for _ in range(50_000)]
    assert_rounded_as_python_does(tmp_path / "data", numbers)


def test_numbers_at_and_beside_the_midpoint_of_two_floats(tmp_path):
    numbers = []
    with decimal.localcontext(prec=1200):
        for x in [*any_floats(2, 3000), 2.0**53, 2.0**53 + 2, 1 - 2**-53, 0.0]:
            midpoint = (decimal.Decimal(x) + decimal.Decimal(math.nextafter(x, math.inf))) / 2
            numbers += [midpoint, midpoint.next_plus(), midpoint.next_minus()]
            numbers += [f"{midpoint:.{places}e}" for places in range(16, 22)]
    assert_rounded_as_python_does(tmp_path / "data", numbers)


def test_the_ends_of_the_range(tmp_path):
    numbers = ["-0", "0e999999999999999999999", "1e-999999999999999999999", "5e-324", "2e-324"]
    numbers += ["1.7976931348623157e308", "0." + "0" * 400 + "1e401", "9" * 19, "9" * 20]
    assert_rounded_as_python_does(tmp_path / "data", numbers + [f"1e{p}" for p in range(-330, 309)])


@pytest.mark.parametrize("seed", range(12))
def test_any_matrix_survives_any_layout_block_size_and_thread_count(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    shape = rng.randint(1, 3000), rng.randint(1, 40)
    X = sparse.random_array(shape, density=rng.random(), random_state=seed)
    y = rng.choices([-1, 0, 2.5], k=shape[0])
    base = rng.randint(0, 1)
    lines = []
    for label, row in zip(y, X.toarray().tolist(), strict=True):
        words = [f"{j + base}:{value!r}" for j, value in enumerate(row) if value]
        if rng.random() < 0.3:
            rng.shuffle(words)
        line = rng.choice([" ", "\t", "  "]).join([str(label), rng.choice(["", "qid:3"]), *words])
        lines.append(line + rng.choice(["\n", "\r\n", " \n\n", " # 1:2\n", "\n#\n"]))
    (tmp_path / "data").write_text("".join(lines), newline="")

    monkeypatch.setattr(svmlight, "BLOCK_BYTES", rng.choice([100, 300_000, 2**23]))
    read_X, read_y = read_svmlight(
        tmp_path / "data", n_features=shape[1], zero_based=base == 0, n_jobs=rng.randint(1, 5)
    )
    assert read_X.has_canonical_format
    assert_array_equal(read_X.toarray(), X.toarray())
    assert_array_equal(read_y, y)


def plain_number(word):
    if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
        raise ValueError(word)
    return float(word)


def plain_parse(text):
    """The format in plain Python: a label (or None) and the sorted entries of each row."""
    rows = []
    for line in text.splitlines():
        words = re.findall(rb"[^ \t]+", line.partition(b"#")[0])
        if not words:
            continue
        label = None if b":" in words[0] else plain_number(words.pop(0))
        if words and words[0].startswith(b"qid:"):
            words.pop(0)
        entries = {}
        words = re.sub(b": ", b":", b" ".join(words)).split(b" ") if words else []
        for word in words:
            index, value = word.split(b":")
            if not index.isdigit() or len(index) > 19 or int(index) >= 2**31 - 1:
                raise ValueError(word)
            entries[int(index)] = plain_number(value)
        if len(entries) < len(words):
            raise ValueError(line)
        rows.append((label, sorted(entries.items())))
    if len({label is None for label, _ in rows}) > 1:
        raise ValueError("only some rows have labels")
    return rows


def compiled_parse(path):
    file = svmlight.parse_svmlight(path, n_jobs=1)
    entries = list(zip(file.indices.tolist(), file.values.tolist(), strict=True))
    return [
        (None if math.isnan(label) else label, entries[file.row_starts[i] : file.row_starts[i + 1]])
        for i, label in enumerate(file.labels.tolist())
    ]


def outcome(parse, source):
    try:
        return parse(source)
    except ValueError:
        return "refused"


def mutate(text, rng):
    pieces = [b"", b"qid:", b"9" * 11, b"e400", rng.randbytes(1)]
    pieces += [bytes([byte]) for byte in b" \t\r\n#:.+-e01\0"]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 4, 100]) :]
    return text


def test_fuzzing_agrees_with_a_plain_parser(tmp_path, monkeypatch):
    monkeypatch.setattr(svmlight, "BLOCK_BYTES", 32)
    rng = random.Random(0)
    seeds = [
        b"+1 qid:2 1:0.123456789012 7:-3e-2 # note\n-1 5:1 2:.5\r\n\n2\n0 0:1234.5678",
        b"3:1 4:2\nqid:1 1:1e5\n",
    ]
    refused = []
    for _ in range(int(os.environ.get("FASTLIN_FUZZ_ROUNDS", 4000))):
        text = mutate(rng.choice(seeds), rng)
        (tmp_path / "data").write_bytes(text)
        expected = outcome(plain_parse, text)
        assert outcome(compiled_parse, tmp_path / "data") == expected, text
        refused.append(expected == "refused")
    assert 0.2 < np.mean(refused) < 0.8
