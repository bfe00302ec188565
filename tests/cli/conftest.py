import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

from fastlin.cli import main


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs a command line, which must end with `status`, and returns its `out` and `err`."""

    def run(command, status=0):
        try:
            actual = main(shlex.split(command))
        except SystemExit as exit:
            actual = exit.code
        out, err = capsys.readouterr()
        assert actual == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refusal(run):
    """Runs a command that must fail with one line and spare its output file. Returns the line."""

    def refusal(command, status=1):
        Path("kept").write_text("as it was")
        result = run(f"{command} -o kept", status)
        assert (result.out, result.err.count("\n")) == ("", 1)
        assert Path("kept").read_text() == "as it was"
        return result.err

    return refusal


@pytest.fixture
def iris():
    """Writes iris.svm, and returns its X and y."""
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, "iris.svm", zero_based=False)
    return X, y


@pytest.fixture
def fruit():
    """Writes fruit.csv, a table with text, gaps and a row without a label, and returns it."""
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 3, 60)
    table = pd.DataFrame(
        {
            "weight": (100 + 20 * kind + 8 * rng.standard_normal(60)).round(2),
            "origin": rng.choice(["Perú", "Spain, north", "Chile"], 60),
            "kind": np.array(["apple", "pêche", "pear"])[kind],
            "sugar": (kind + rng.standard_normal(60)).round(3),
        }
    )
    table.loc[[3, 9], "sugar"] = table.loc[5, "origin"] = table.loc[7, "kind"] = None
    table.to_csv("fruit.csv", index=False)
    return table
