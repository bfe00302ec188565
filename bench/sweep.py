"""Look for slow corners: every feature and interface beside its best peers, worst ratio first.

With --families it looks for cliffs instead: along one axis at a time.
"""

import sys
from argparse import Namespace
from dataclasses import replace

from race import machine, tables
from race.calls import Call
from race.cases import FITS, Fit, call_cases
from race.contestants import CONTESTANTS, PEERS
from race.datasets import Source
from race.families import families, jumps
from race.heat import Heat, Rules, Search, only_at, run_call, whole_ladder
from race.options import SCRATCH_RESULTS, make_parser, read_options
from race.processes import Processes
from race.results import Results, Row

RULES = Rules(cap=6.0, budget=0.15)


def run_fit(
    case: Fit, source: Source, processes: Processes, rules: Rules, options: Namespace
) -> Row:
    problem = case.variant(case.data.pose(case.objective, source))
    rules = replace(rules, threads=case.threads or rules.threads, cap=rules.cap * case.patience)
    ours, peers = CONTESTANTS[case.contestant], [CONTESTANTS[name] for name in case.peers]
    if options.families:
        peers = [peer for peer in peers if peer.accepts(problem) and not options.no_peers]
    if options.all_peers and peers and peers[0] in PEERS:
        peers += [peer for peer in PEERS if peer.accepts(problem) and peer not in peers]

    heat = Heat(problem, processes, rules)
    if peers:
        heat.find_optimum([CONTESTANTS["fastlin"], *peers], opinions=1)
    along = whole_ladder if getattr(problem.objective, "loss", None) == "hinge" else Search
    entries = heat.run_peers((peer, along(peer.rungs(problem)[1])) for peer in peers)
    search = only_at(None) if options.no_peers else Search(ours.rungs(problem)[0])
    return Row(case.name, heat.run(ours, search), entries, heat.optimum)


def main() -> None:
    parser = make_parser(__doc__, RULES)
    parser.add_argument("--families", action="store_true", help="walk the families")
    parser.add_argument("--no-peers", action="store_true", help="time fastlin alone, at defaults")
    walks = parser.parse_args().families

    def all_cases(source: Source) -> list[Fit | Call]:
        members = [member for family in families(source) for member in family.members]
        return members if walks else [*FITS, *call_cases(source)]

    options, names, source, rules = read_options(
        parser, [case.name for case in all_cases(Source())]
    )
    cases = [case for case in all_cases(source) if case.name in names]
    results = Results(machine.hardware(), rules.threads, source.describe(), machine.versions())
    path = options.output or SCRATCH_RESULTS / "sweep.json"

    with Processes() as processes:
        for number, case in enumerate(cases, 1):
            if isinstance(case, Fit):
                row = run_fit(case, source, processes, rules, options)
            else:
                row = run_call(
                    replace(case, peers=()) if options.no_peers else case, processes, rules
                )
            results.rows[row.name] = row
            results.save(path)
            print(f"{number}/{len(cases)} {row.name} {tables.marked_ratio(row)}", file=sys.stderr)

    print(tables.conditions(results), "", tables.line(tables.SWEEP_COLUMNS), sep="\n")
    for row in sorted(results.rows.values(), key=lambda row: row.ratio or 0):
        print(tables.line(tables.SWEEP_COLUMNS, row), *tables.excuses(row), sep="\n    ")
    found = [jump for family in families(source) for jump in jumps(family, results.rows)]
    for factor, quick, slow in sorted(found, reverse=True):
        print(f"{slow} takes {tables.times(factor)} what {quick} suggests")
    print("", *tables.footnotes(results.rows.values()), f"Results are in {path}", sep="\n")


if __name__ == "__main__":
    main()
