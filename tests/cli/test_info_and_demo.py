import pytest

import fastlin


@pytest.mark.parametrize("command", ["", "demo", "train", "predict", "info"])
def test_help(run, command):
    assert run(f"{command} --help").out.startswith(f"usage: fastlin {command}")


def test_info_describes_the_installation(run):
    assert fastlin.__version__ in run("info").out


def test_info_describes_a_model(run, fruit):
    run("train fruit.csv --label kind --kernel poly --gamma 0.5 -o m")
    description = run("info m").out
    for fact in ["poly kernel", "gamma = 0.5", "apple, pear, pêche", "origin=Chile", "column kind"]:
        assert fact in description


def test_the_demo_agrees_with_the_reference(run):
    rows = [line.split() for line in run("demo").out.splitlines() if line.startswith("  fastlin.")]
    assert len(rows) == 6
    for compiled, reference in zip(rows[::2], rows[1::2], strict=True):
        accuracies = [float(row[1].rstrip("%")) for row in (compiled, reference)]
        assert 70 < accuracies[0] == pytest.approx(accuracies[1], abs=0.1)
        assert float(compiled[2]) == pytest.approx(float(reference[2]), rel=1e-4)
