"""The field test from end to end, on tiny tables. Nothing here depends on time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.race.field import CALLS

SCRIPT = Path(__file__).parents[2] / "bench" / "field.py"


def field(folder, peers, *arguments):
    """The summary's lines by call: fits, mean, worst, slower, warned, unproved, worse, table."""
    words = [sys.executable, SCRIPT, "--data", folder, "--peers", peers, "--budget", "0"]
    finished = subprocess.run([*words, *arguments], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    lines = finished.stdout.partition("Worst table\n")[2].splitlines()[:-1]
    return {name: cells for name, *cells in map(str.split, lines)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    for name, classes in ("two", 2), ("three", 3):
        y = np.arange(60) % classes
        np.savez(folder / name, X=random.normal(size=(60, 4)) + y[:, None], y=y)
    return folder


@pytest.fixture(scope="module")
def summary(folder):
    return field(folder, folder / "peers.json")


def test_every_call_is_proved_and_no_worse_than_the_peer(summary):
    assert list(summary) == [*CALLS, "all"]
    assert summary["all"][0] == "16"
    assert summary["all"][4:7] == ["0", "0", "0"]


@pytest.mark.usefixtures("summary")
def test_a_stored_peer_that_is_faster_and_better_shows(folder, tmp_path):
    peers = json.loads((folder / "peers.json").read_text())
    for call, factor in ("hinge", 0.99), ("svc", 1.01):  # The dual is maximised.
        peers[call]["two"]["seconds"] = 1e-12
        peers[call]["two"]["objective"] *= factor
    (path := tmp_path / "peers.json").write_text(json.dumps(peers))
    lines = field(folder, path, "--no-peers", "--calls", "hinge", "svc", "--tables", "tw*")
    assert lines["all"] == ["2", "0.00×", "0.00×", "100.0%", "0", "0", "2", "two"]
