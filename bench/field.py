"""The field test: fastlin against scikit-learn, both at their defaults, on a folder of tables.

A table is an .npz file with X and y. A time is the best of up to five fits.

scikit-learn is slow on some tables, so its times and objectives are stored in the --peers file.
With --no-peers they are read from there, and only those that it lacks are measured:

    python bench/field.py --data DIR --only-peers
    python bench/field.py --data DIR --no-peers --calls hinge 'svc*' --tables 'wine*' --each
"""

import json
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean

from race.field import CALLS, Match, Run, run
from race.options import SCRATCH_RESULTS, choose
from race.tables import times

SUMMARY = "{:<13}{:>5}{:>8}{:>8}{:>8}{:>8}{:>10}{:>7}  {}"
TITLES = "Call", "Fits", "Mean", "Worst", "Slower", "Warned", "Unproved", "Worse", "Worst table"


def read_options() -> tuple[Namespace, list[str], list[str]]:
    """The options, and from them the names of the chosen calls and tables."""
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", required=True, help="a folder of .npz tables")
    add("--calls", nargs="+", metavar="NAME", help=f"names or patterns, of {', '.join(CALLS)}")
    add("--tables", nargs="+", metavar="NAME", help="names or patterns")
    stored = SCRATCH_RESULTS / "field_peers.json"
    add("--peers", type=Path, default=stored, metavar="JSON", help="default: %(default)s")
    add("--no-peers", action="store_true", help="reuse scikit-learn's results in the JSON")
    add("--only-peers", action="store_true", help="store scikit-learn's results, and no more")
    add("--budget", type=float, default=1.0, help="seconds after which a fit is not repeated")
    add("--each", action="store_true", help="print every fit, and not only those with a fault")
    options = parser.parse_args()
    tables = sorted(path.stem for path in options.data.glob("*.npz"))
    if not tables:
        parser.error(f"there is no .npz file in {options.data}")
    return options, choose(parser, CALLS, options.calls), choose(parser, tables, options.tables)


def faults(match: Match) -> list[str]:
    found = {"slower": match.ratio < 1, "unproved": not match.ours.proved, "worse": match.worse}
    return [name for name, present in found.items() if present] + match.ours.warnings


def describe(match: Match) -> str:
    return (
        f"{match.call:<13}{match.table[:32]:<33}{match.ours.seconds * 1e3:>9.2f} ms against"
        f"{match.theirs.seconds * 1e3:>10.2f}{times(match.ratio):>8}  {'; '.join(faults(match))}"
    )


def summarise(name: str, matches: list[Match]) -> str:
    worst = min(matches, key=lambda match: match.ratio)
    return SUMMARY.format(
        name,
        len(matches),
        times(geometric_mean(match.ratio for match in matches)),
        times(worst.ratio),
        f"{sum(match.ratio < 1 for match in matches) / len(matches):.1%}",
        sum(bool(match.ours.warnings) for match in matches),
        sum(not match.ours.proved for match in matches),
        sum(match.worse for match in matches),
        worst.table,
    )


def main() -> None:
    options, calls, tables = read_options()
    peers = json.loads(options.peers.read_text()) if options.peers.exists() else {}
    options.peers.parent.mkdir(parents=True, exist_ok=True)
    matches = []
    for name in calls:
        call, stored = CALLS[name], peers.setdefault(name, {})
        for table in tables:
            problem = call.pose(options.data / f"{table}.npz")
            if not (options.no_peers and table in stored):
                stored[table] = asdict(run(call.theirs(problem), problem, options.budget))
                options.peers.write_text(json.dumps(peers, indent=1))
            if options.only_peers:
                continue
            ours = run(call.ours(), problem, options.budget)
            matches.append(match := Match(name, table, ours, Run(**stored[table])))
            if options.each or faults(match):
                print(describe(match), flush=True)
    if matches:
        print("", SUMMARY.format(*TITLES), sep="\n")
        for name in calls:
            print(summarise(name, [match for match in matches if match.call == name]))
        print(summarise("all", matches))
    print(f"scikit-learn's results are in {options.peers}")


if __name__ == "__main__":
    main()
