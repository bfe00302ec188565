"""The two pictures: ratios by workload, and error against time."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from . import tables
from .results import Entry, Results, Row

WIN, LOSS, RIVAL, OTHERS = "#1f6fb2", "#c8402f", "#e08a1e", "#b8b8b8"
SMALLEST_ERROR = 1e-8  # The optima are known no better than this.
PANELS_ACROSS = 4
DPI = 130


def _plain_log_axis(axes: Axes, suffix: str = "", subs: tuple[int, ...] = (1,)) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=subs))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{suffix}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)


def draw_ratios(results: Results, path: Path) -> None:
    """Bars grow from 1×, so a loss points left as plainly as a win points right."""
    rows = list(results.rows.values())
    figure = Figure(figsize=(8.5, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if ratio := row.ratio_of(row.defaults or row.fastlin):
            axes.barh(place, ratio - 1, left=1, height=0.7, color=WIN if ratio >= 1 else LOSS)
            label = f"{tables.marked_ratio(row, ratio)}  {row.rival[0].name}"
        else:
            label = "no peer finished" if row.fastlin.best else "fastlin did not finish"
        anchor = max(ratio or 1, 1), place
        axes.annotate(label, anchor, (4, 0), textcoords="offset points", va="center", fontsize=8)

    ratios = [1, *(row.ratio for row in rows if row.ratio)]
    low, high = min(ratios) / 1.2, max(*ratios, 2)
    _plain_log_axis(axes, "×", subs=(1, 3))
    axes.set_xlim(low, high * (high / low) ** 0.35)  # Room for the longest bar's label.
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_yticks(range(len(rows)), [row.name for row in rows], fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(
        "fastlin at its defaults, over the fastest peer at its best tolerance", loc="left"
    )
    setting = f"{results.threads} threads, {results.hardware['processor']}; data: {results.data}"
    axes.set_xlabel("\n".join([setting, *tables.footnotes(rows)]), fontsize=8)
    figure.savefig(path, dpi=DPI)


def _draw_trials(axes: Axes, entry: Entry, colour: str, layer: int) -> None:
    """One point for each tolerance tried, at its best time, from the loosest to the tightest."""
    slowest_first = sorted(entry.trials, key=lambda trial: -trial.seconds)
    by_tol = {trial.tol: trial for trial in slowest_first}
    trials = [by_tol[tol] for tol in sorted(by_tol, reverse=True)]
    errors = [max(abs(trial.error), SMALLEST_ERROR) for trial in trials]
    seconds = [trial.seconds for trial in trials]
    axes.plot(seconds, errors, "o-", color=colour, markersize=3.5, linewidth=1.2, zorder=layer)


def _draw_panel(axes: Axes, row: Row) -> None:
    rival = row.rival and row.rival[0]
    for peer in row.peers:
        _draw_trials(axes, peer, *((RIVAL, 3) if peer is rival else (OTHERS, 2)))
    _draw_trials(axes, row.fastlin, WIN, 4)
    axes.axhline(row.fastlin.accuracy, color="black", linewidth=0.7, linestyle=":")

    seconds = [trial.seconds for entry in row.entries for trial in entry.trials] or [1]
    _plain_log_axis(axes)
    axes.set_xlim(min(seconds) / 3.2, max(seconds) * 3.2)  # Always wide enough for a label.
    axes.set_yscale("log")
    axes.set_ylim(SMALLEST_ERROR / 3, 3)
    axes.tick_params(labelsize=8)
    axes.set_title(row.name, fontsize=9, loc="left")
    axes.set_title(rival.name if rival else "", fontsize=7, loc="right", color=RIVAL)


def draw_convergence(results: Results, path: Path) -> None:
    rows = list(results.rows.values())
    down = math.ceil(len(rows) / PANELS_ACROSS)
    figure = Figure(figsize=(12.5, 0.8 + 2.0 * down), layout="constrained")
    for place, row in enumerate(rows, 1):
        _draw_panel(figure.add_subplot(down, PANELS_ACROSS, place), row)

    legend = {"fastlin": WIN, "fastest peer": RIVAL, "other peers": OTHERS}
    handles = [
        Line2D([], [], color=colour, marker="o", label=who) for who, colour in legend.items()
    ]
    handles.append(Line2D([], [], color="black", linestyle=":", label="accuracy to reach"))
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.supxlabel("Seconds; each point is a whole fit at one tolerance", fontsize=10)
    figure.supylabel("Relative error of the objective", fontsize=10)
    figure.savefig(path, dpi=DPI)
