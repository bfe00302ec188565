"""What a race found, how it is judged, and its JSON file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Self

# A peer that ends further off than this was not on its way, and its time bounds nothing.
NEAR_MISS = 1e-2


@dataclass
class Trial:
    """The fastest of several fits at one tolerance."""

    tol: float | None
    seconds: float
    repeats: int
    memory_mb: float | None
    objective: float | None = None
    error: float = 0.0


@dataclass
class Entry:
    """One contestant's part in one row."""

    name: str
    accuracy: float
    trials: list[Trial] = field(default_factory=list)
    withdrawal: str | None = None
    predict_seconds: float | None = None

    def arrived(self, trial: Trial) -> bool:
        # A value well past the optimum is as suspect as one short of it.
        return abs(trial.error) <= self.accuracy

    @property
    def best(self) -> Trial | None:
        """The trial that reached the accuracy soonest."""
        return min(filter(self.arrived, self.trials), key=lambda trial: trial.seconds, default=None)

    @property
    def closest(self) -> Trial | None:
        return min(self.trials, key=lambda trial: (abs(trial.error), trial.seconds), default=None)

    @property
    def excuse(self) -> str | None:
        """Why it has no time, if it has none."""
        if self.best:
            return None
        missed = self.closest and f"ended {self.closest.error:.1e} from the optimum"
        return "; ".join(filter(None, [missed, self.withdrawal])) or "did not run"

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields | {"trials": [Trial(**trial) for trial in fields["trials"]]})


@dataclass
class Row:
    name: str
    fastlin: Entry
    peers: list[Entry]
    optimum: float | None = None
    target: float | None = None
    defaults: Entry | None = None
    avx2: Entry | None = None
    peers_reused: bool = False  # The peers' times come from an earlier run.
    date: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in (self.fastlin, self.defaults, self.avx2, *self.peers) if entry]

    @property
    def rival(self) -> tuple[Entry, Trial] | None:
        """The fastest peer; where none reached the accuracy, the one that came closest."""
        if arrivals := [(peer, peer.best) for peer in self.peers if peer.best]:
            return min(arrivals, key=lambda pair: pair[1].seconds)
        misses = [(peer, peer.closest) for peer in self.peers if peer.closest]
        near_misses = [pair for pair in misses if abs(pair[1].error) < NEAR_MISS]
        return min(near_misses, key=lambda pair: abs(pair[1].error), default=None)

    @property
    def rival_missed(self) -> bool:
        return self.rival is not None and self.rival[0].best is None

    def ratio_of(self, entry: Entry | None) -> float | None:
        if entry and entry.best and self.rival:
            return self.rival[1].seconds / entry.best.seconds
        return None

    @property
    def ratio(self) -> float | None:
        return self.ratio_of(self.fastlin)

    @property
    def peer_predict_seconds(self) -> float | None:
        return min(filter(None, (peer.predict_seconds for peer in self.peers)), default=None)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        own = {key: fields[key] and Entry.from_json(fields[key]) for key in OWN_ENTRIES}
        return cls(**fields | own | {"peers": [Entry.from_json(peer) for peer in fields["peers"]]})


OWN_ENTRIES = ("fastlin", "defaults", "avx2")


def mean_ratio(rows: Iterable[Row], entry: str = "fastlin") -> tuple[float | None, int]:
    """The geometric mean of the ratios that exist, and how many those are."""
    ratios = [ratio for row in rows if (ratio := row.ratio_of(getattr(row, entry)))]
    return (geometric_mean(ratios) if ratios else None), len(ratios)


@dataclass
class Results:
    hardware: dict[str, Any]
    threads: int
    data: str
    versions: dict[str, str | None]
    rows: dict[str, Row] = field(default_factory=dict)

    def comparable_with(self, other: Self) -> bool:
        return (self.hardware, self.threads, self.data) == (
            other.hardware,
            other.threads,
            other.data,
        )

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = json.loads(path.read_text())
        rows = {name: Row.from_json(row) for name, row in fields["rows"].items()}
        return cls(**fields | {"rows": rows})
