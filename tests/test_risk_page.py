"""The walk through the flights table prints what its page shows."""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path(__file__).parents[1] / "docs" / "risk-models.md"


def test_the_output_is_real(shared, tmp_path, monkeypatch):
    (tmp_path / "flights_table.parquet").symlink_to(shared / "data" / "flights_table.parquet")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    session = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE.read_text(), re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(session, {}, PAGE.name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(examples)
    plt.close("all")
    assert attempted > failed == 0
