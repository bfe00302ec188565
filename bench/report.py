"""Rewrite the race's table in performance.md, and draw its pictures, from a results file."""

from argparse import ArgumentParser
from pathlib import Path

from race import tables
from race.figures import draw_convergence, draw_ratios
from race.options import PUBLIC_RESULTS
from race.results import Results

OPENING, CLOSING = "<!-- race -->", "<!-- /race -->"


def race_section(results: Results) -> str:
    rows = list(results.rows.values())
    parts = [tables.headline(results), tables.markdown(tables.FIT_COLUMNS, rows)]
    parts += tables.footnotes(rows)
    if predicted := tables.with_predictions(rows):
        parts.append(tables.markdown(tables.PREDICTION_COLUMNS, predicted))
    if excuses := [f"- {row.name}, {excuse}" for row in rows for excuse in tables.excuses(row)]:
        summary = "<details><summary>Contestants that did not reach the accuracy</summary>"
        parts += [summary, "\n".join(excuses), "</details>"]
    return "\n\n".join([*parts, tables.conditions(results)])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=PUBLIC_RESULTS, metavar="JSON")
    parser.add_argument(
        "--docs", type=Path, default=Path(__file__).parents[1] / "docs", metavar="DIR"
    )
    options = parser.parse_args()
    page = options.docs / "performance.md"
    for path in (options.results, page):
        if not path.is_file():
            parser.error(f"there is no file {path}")

    before, _, rest = page.read_text(encoding="utf-8").partition(OPENING)
    _, closing, after = rest.partition(CLOSING)
    if not closing:
        parser.error(f"{page} needs the marker {OPENING}, and {CLOSING} after it")
    results = Results.load(options.results)
    section = f"{OPENING}\n\n{race_section(results)}\n\n{CLOSING}"
    page.write_text(before + section + after, encoding="utf-8")
    draw_ratios(results, options.docs / "ratios.png")
    draw_convergence(results, options.docs / "convergence.png")


if __name__ == "__main__":
    main()
