"""The commands from end to end, on tiny generated problems. Nothing here depends on time."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench.race.processes import Processes, Withdrawn
from bench.race.results import Results

BENCH = Path(__file__).parents[2] / "bench"
TINY = ["--scale", "0.003", "--budget", "0"]
WORKLOAD = "logistic-ijcnn1"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the race needs POSIX processes")


def command(script, *arguments):
    words = [sys.executable, BENCH / script, *arguments]
    finished = subprocess.run(words, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    path = tmp_path_factory.mktemp("race") / "results.json"
    command("run.py", *TINY, "--only", WORKLOAD, "--peers", "sklearn-lbfgs", "--output", path)
    return path


def test_the_peer_reaches_the_optimum(race):
    (peer,) = Results.load(race).rows[WORKLOAD].peers
    assert peer.best, peer.excuse


def test_fastlin_reaches_the_optimum(race):
    row = Results.load(race).rows[WORKLOAD]
    assert row.fastlin.best, row.fastlin.excuse
    assert row.defaults.best, row.defaults.excuse


def test_an_update_keeps_other_rows_and_marks_reused_peers(race, tmp_path):
    path = tmp_path / "results.json"
    results = Results.load(race)
    results.rows["logistic-a9a"] = results.rows[WORKLOAD]
    results.save(path)
    command("run.py", *TINY, "--only", WORKLOAD, "--no-peers", "--output", path)
    rows = Results.load(path).rows
    assert rows["logistic-a9a"] == results.rows[WORKLOAD]
    assert rows[WORKLOAD].peers == results.rows[WORKLOAD].peers
    assert rows[WORKLOAD].peers_reused


def test_the_report_rewrites_only_its_section(race, tmp_path):
    pytest.importorskip("matplotlib")
    page = tmp_path / "performance.md"
    page.write_text("Before\n<!-- race -->\nstale\n<!-- /race -->\nAfter\n")
    command("report.py", race, "--docs", tmp_path)
    text = page.read_text(encoding="utf-8")
    assert text.startswith("Before\n<!-- race -->\n")
    assert text.endswith("<!-- /race -->\nAfter\n")
    assert f"| {WORKLOAD} |" in text
    assert "stale" not in text
    assert {path.name for path in tmp_path.glob("*.png")} == {"ratios.png", "convergence.png"}


def test_the_sweep_runs_a_fit_and_a_call(tmp_path):
    path, cases = tmp_path / "sweep.json", ["kernel-precomputed", "function-svm-dual"]
    command("sweep.py", *TINY, "--cap", "60", "--only", *cases, "--output", path)
    rows = Results.load(path).rows
    assert [entry.excuse for case in cases for entry in rows[case].entries] == [None] * 4


def test_a_late_process_is_ended_and_replaced():
    with Processes() as processes:
        late = processes.get("anyone", threads=1)
        with pytest.raises(Withdrawn, match="timed out"):
            late.ask("unload", cap=0)  # It cannot even have started.
        assert late.child.poll() is not None
        assert processes.get("anyone", threads=1).ask("unload", cap=60) is None
