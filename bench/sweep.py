"""Look for slow corners: every feature and interface beside its best peers, worst ratio first."""

import math
import sys
from dataclasses import replace

import numpy as np
from race import machine, tables
from race.cases import FITS, Call, Fit, call_cases
from race.contestants import CONTESTANTS, PEERS
from race.datasets import Source
from race.heat import Heat, Rules, Search, whole_ladder
from race.options import SCRATCH_RESULTS, make_parser, read_options
from race.processes import Processes, Withdrawn
from race.results import Entry, Results, Row, Trial

RULES = Rules(cap=6.0, budget=0.15)
# A peer is dropped once it is this many times slower than another: it cannot be the fastest.
HOPELESS = 2.0
SHORTEST_CAP = 1.5  # Below this, restarting a killed process costs more than waiting for it.


def run_fit(case: Fit, source: Source, processes: Processes, rules: Rules, all_peers: bool) -> Row:
    problem = case.variant(case.data.pose(case.objective, source))
    rules = replace(rules, threads=case.threads or rules.threads, cap=rules.cap * case.patience)
    ours, peers = CONTESTANTS[case.contestant], [CONTESTANTS[name] for name in case.peers]
    if all_peers and peers[0] in PEERS:
        peers += [peer for peer in PEERS if peer.accepts(problem) and peer not in peers]

    heat = Heat(problem, processes, rules)
    heat.find_optimum([CONTESTANTS["fastlin"], *peers], opinions=1)
    entries, fastest = [], math.inf
    shrinking = getattr(problem.objective, "loss", None) == "hinge"
    for peer in peers:
        heat.rules = replace(rules, cap=min(rules.cap, max(SHORTEST_CAP, HOPELESS * fastest)))
        _, usual = peer.rungs(problem)
        search = whole_ladder(usual) if shrinking else Search(usual)
        entries.append(heat.run(peer, replace(search, hopeless_above=HOPELESS * fastest)))
        if best := entries[-1].best:
            fastest = min(fastest, best.seconds)

    heat.rules = rules
    loosest, _ = ours.rungs(problem)
    return Row(case.name, heat.run(ours, Search(loosest)), entries, heat.optimum)


def run_call(case: Call, processes: Processes, rules: Rules) -> Row:
    entries, expected = [], None
    for library in (*case.peers, "fastlin"):
        entries.append(entry := Entry(library, case.accuracy))
        process = processes.get(library, rules.threads)
        try:
            # The cap has to cover the import, the preparation and the warm-up as well.
            timed = process.ask("call", case.build, library, rules.budget, cap=4 * rules.cap)
        except Withdrawn as withdrawal:
            entry.withdrawal = str(withdrawal)
            continue
        expected = timed.result if expected is None else expected
        if timed.result.shape != expected.shape:
            entry.withdrawal = f"failed: its result has shape {timed.result.shape}"
            continue
        error = float(np.linalg.norm(timed.result - expected) / np.linalg.norm(expected))
        entry.trials.append(Trial(None, timed.seconds, timed.repeats, timed.memory_mb, error=error))
    return Row(case.name, entries[-1], entries[:-1])


def main() -> None:
    parser = make_parser(__doc__, RULES)
    all_names = [case.name for case in FITS + call_cases(Source())]
    options, names, source, rules = read_options(parser, all_names)
    cases = [case for case in FITS + call_cases(source) if case.name in names]
    results = Results(machine.hardware(), rules.threads, source.describe(), machine.versions())
    path = options.output or SCRATCH_RESULTS / "sweep.json"

    with Processes() as processes:
        for number, case in enumerate(cases, 1):
            if isinstance(case, Fit):
                row = run_fit(case, source, processes, rules, options.all_peers)
            else:
                row = run_call(case, processes, rules)
            results.rows[row.name] = row
            results.save(path)
            print(f"{number}/{len(cases)} {row.name} {tables.marked_ratio(row)}", file=sys.stderr)

    print(tables.conditions(results), "", tables.line(tables.SWEEP_COLUMNS), sep="\n")
    for row in sorted(results.rows.values(), key=lambda row: row.ratio or 0):
        print(tables.line(tables.SWEEP_COLUMNS, row), *tables.excuses(row), sep="\n    ")
    print("", *tables.footnotes(results.rows.values()), f"Results are in {path}", sep="\n")


if __name__ == "__main__":
    main()
