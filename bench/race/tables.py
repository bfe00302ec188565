"""Results as text: the same cells serve the terminal and the manual."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .results import Entry, Results, Row, Trial, mean_ratio
from .workloads import HARD, HEADLINE

NOTHING = "–"


class Column(NamedTuple):
    title: str
    width: int  # Negative for text, which is aligned to the left.
    cell: Callable[[Row], str]


def times(ratio: float | None) -> str:
    if ratio is None:
        return NOTHING
    return f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 2 else 2}f}×"


def _seconds(seconds: float | None) -> str:
    return NOTHING if seconds is None else f"{seconds:.3g}"


def _memory(trial: Trial | None) -> str:
    return NOTHING if trial is None or trial.memory_mb is None else f"{trial.memory_mb:.0f}"


def _best_seconds(entry: Entry) -> str:
    return _seconds(entry.best and entry.best.seconds)


def marked_ratio(row: Row, ratio: float | None = None) -> str:
    marks = "†" * row.rival_missed + "*" * row.peers_reused
    return times(ratio or row.ratio) + (marks if row.ratio else "")


def _verdict(row: Row) -> str:
    if row.fastlin.best and not row.rival:
        return f"{row.target:g}× no peer"
    at_defaults = any(row.name == each.name for each in HARD)
    ratio = row.ratio_of(row.defaults if at_defaults else row.fastlin)
    return f"{row.target:g}× {'met' if ratio and ratio >= row.target else 'missed'}"


def _prediction_ratio(row: Row) -> str:
    ours, theirs = row.fastlin.predict_seconds, row.peer_predict_seconds
    return times(theirs / ours if ours and theirs else None)


NAME = Column("Workload", -21, lambda row: row.name)
RACE = [
    Column("fastlin, s", 10, lambda row: _best_seconds(row.fastlin)),
    Column("Fastest peer", -23, lambda row: row.rival[0].name if row.rival else NOTHING),
    Column("Peer, s", 8, lambda row: _seconds(row.rival and row.rival[1].seconds)),
    Column("Ratio", 8, marked_ratio),
]
MEMORY = [
    Column("fastlin, MB", 11, lambda row: _memory(row.fastlin.best)),
    Column("Peer, MB", 8, lambda row: _memory(row.rival and row.rival[1])),
]
FIT_COLUMNS = [
    NAME,
    *RACE,
    Column("Target", -12, _verdict),
    Column("Defaults", 8, lambda row: times(row.ratio_of(row.defaults or row.fastlin))),
    Column("AVX2", 6, lambda row: times(row.ratio_of(row.avx2))),
    *MEMORY,
]
PREDICTION_COLUMNS = [
    NAME._replace(title="Prediction"),
    Column("fastlin, s", 10, lambda row: _seconds(row.fastlin.predict_seconds)),
    Column("Intel float32, s", 16, lambda row: _seconds(row.peer_predict_seconds)),
    Column("Ratio", 8, _prediction_ratio),
]
SWEEP_COLUMNS = [NAME._replace(title="Case", width=-32), *RACE, *MEMORY]


def line(columns: Sequence[Column], row: Row | None = None) -> str:
    """A row as a line for the terminal; without a row, the heading."""
    cells = [(column.cell(row) if row else column.title, column.width) for column in columns]
    padded = (text.rjust(width) if width > 0 else text.ljust(-width) for text, width in cells)
    return "  ".join(padded).rstrip()


def markdown(columns: Sequence[Column], rows: Iterable[Row]) -> str:
    table = [
        [column.title for column in columns],
        ["---:" if column.width > 0 else "---" for column in columns],
        *([column.cell(row) for column in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def with_predictions(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.fastlin.predict_seconds or row.peer_predict_seconds]


def excuses(row: Row) -> list[str]:
    """A line for each contestant that has no time."""
    return [f"{entry.name}: {entry.excuse}" for entry in row.entries if entry.excuse]


def footnotes(rows: Iterable[Row]) -> list[str]:
    rows, notes = list(rows), []
    if any(row.rival_missed for row in rows):
        notes.append(
            "† No peer reached the accuracy; the ratio is against the one that came closest."
        )
    if any(row.peers_reused for row in rows):
        notes.append("Starred (*) ratios set fastlin against peer times from an earlier run.")
    return notes


def headline(results: Results) -> str:
    solved = [each for each in HEADLINE if each.peer_arrives]
    rows = [results.rows[each.name] for each in solved if each.name in results.rows]

    def mean(entry: str) -> str:
        ratio, count = mean_ratio(rows, entry)
        return times(ratio) + ("" if count == len(solved) else f" (only {count} have a ratio)")

    return (
        f"Geometric mean over the {len(solved)} headline workloads that a peer solves: "
        f"{mean('defaults')} at defaults; at the race's accuracy {mean('fastlin')}, "
        f"and with AVX2 {mean('avx2')}."
    )


def conditions(results: Results) -> str:
    hardware = results.hardware
    processor = ", ".join([hardware["processor"], *hardware["instructions"]])
    versions = ", ".join(f"{name} {number}" for name, number in results.versions.items() if number)
    return f"Data: {results.data}. {results.threads} threads of {processor}. {versions}."
