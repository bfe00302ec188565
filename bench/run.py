"""Race fastlin against its peers, each to the same accuracy.

By default only each workload's known fastest peer runs, starting at its known tolerance.
With --only or --no-peers, the other rows of the results file are kept.
"""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from race import machine, tables
from race.contestants import FASTLIN, FASTLIN_AVX2, PEERS, Contestant
from race.datasets import Source
from race.heat import Heat, Rules, Search, only_at, run_call, whole_ladder
from race.jobs import jobs
from race.options import PUBLIC_RESULTS, SCRATCH_RESULTS, make_parser, read_options
from race.problem import KernelDual, Problem
from race.processes import Processes
from race.results import Entry, Results, Row
from race.workloads import WORKLOADS, Workload

CHEAP_SECONDS = 1.0  # A known tolerance is checked against the next looser one below this time.


def choose_peers(workload: Workload, problem: Problem, options: Namespace) -> list[Contestant]:
    able = [peer for peer in PEERS if peer.accepts(problem)]
    if options.all_peers:
        return able
    if options.peers:
        return [peer for peer in able if peer.name in options.peers]
    return [peer for peer in able if peer.name == workload.peer or peer.predicts]


def peer_search(
    peer: Contestant, workload: Workload, problem: Problem, options: Namespace
) -> Search:
    loosest, usual = peer.rungs(problem)
    is_thorough = options.all_peers or options.peers
    if not options.data or peer.name != workload.peer:
        # The known tolerance is that of one peer on the public data.
        return whole_ladder(loosest) if is_thorough else Search(usual)
    if not workload.peer_arrives:
        return only_at(workload.peer_tol)
    if is_thorough:
        return replace(whole_ladder(workload.peer_tol), rungs_past_hit=2)
    return Search(workload.peer_tol, loosen_below=CHEAP_SECONDS)


def run_fastlin(heat: Heat) -> dict[str, Entry]:
    """fastlin at its best tolerance, at its defaults, and held to AVX2."""
    loosest, _ = FASTLIN.rungs(heat.problem)
    tuned = heat.run(FASTLIN, Search(loosest))
    # The kernel race is run at the default tolerance already.
    is_kernel = isinstance(heat.problem.objective, KernelDual)
    defaults = tuned if is_kernel else heat.run(FASTLIN, only_at(None))
    entries = {"fastlin": tuned, "defaults": replace(defaults, name="fastlin-defaults")}
    if "avx2" in machine.hardware()["instructions"]:
        start = tuned.best.tol if tuned.best else loosest
        entries["avx2"] = heat.run(FASTLIN_AVX2, Search(start, loosen_below=0))
    return entries


def run_workload(
    workload: Workload,
    source: Source,
    processes: Processes,
    rules: Rules,
    options: Namespace,
    earlier: Row | None,
) -> Row:
    is_kernel = isinstance(workload.objective, KernelDual)
    problem = workload.data.pose(workload.objective, source, predict=is_kernel)
    reused = earlier if options.no_peers else None
    peers = [] if options.no_peers else choose_peers(workload, problem, options)
    peers.sort(key=lambda peer: peer.name != workload.peer)

    optimum = workload.optimum if source.folder else reused and reused.optimum
    heat = Heat(problem, processes, rules, optimum)
    if optimum is None:
        heat.find_optimum([FASTLIN, *peers], opinions=2)

    entries = heat.run_peers(
        (peer, peer_search(peer, workload, problem, options)) for peer in peers
    )
    return Row(
        workload.name,
        **run_fastlin(heat),
        peers=reused.peers if reused else entries,
        peers_reused=reused is not None,
        optimum=heat.optimum,
        target=workload.target,
    )


def open_results(path: Path, source: Source, rules: Rules, update: bool) -> Results:
    results = Results(machine.hardware(), rules.threads, source.describe(), machine.versions())
    if update and path.exists():
        earlier = Results.load(path)
        if not earlier.comparable_with(results):
            sys.exit(f"{path} was made with other hardware, threads or data: name another --output")
        results.rows = earlier.rows
    return results


def print_summary(results: Results, rows: list[Row]) -> None:
    if predicted := tables.with_predictions(rows):
        print()
        for row in [None, *predicted]:
            print(tables.line(tables.PREDICTION_COLUMNS, row))
    print("", tables.headline(results), *tables.footnotes(results.rows.values()), sep="\n")


def main() -> None:
    parser = make_parser(__doc__, Rules())
    peer_names = [peer.name for peer in PEERS]
    parser.add_argument("--peers", nargs="+", choices=peer_names, metavar="PEER", help="race these")
    parser.add_argument("--no-peers", action="store_true", help="reuse the peer times in the JSON")
    all_names = [*WORKLOADS, *(job.name for job in jobs(Source()))]
    options, names, source, rules = read_options(parser, all_names)
    if options.all_peers + options.no_peers + bool(options.peers) > 1:
        parser.error("give only one of --all-peers, --peers and --no-peers")
    path = options.output or (PUBLIC_RESULTS if source.folder else SCRATCH_RESULTS / "race.json")
    results = open_results(path, source, rules, update=bool(options.only or options.no_peers))

    print(tables.conditions(results), "", tables.line(tables.FIT_COLUMNS), sep="\n", flush=True)
    # Workloads on the same data run together, so that it is read and prepared once.
    workloads = sorted(
        (WORKLOADS[name] for name in names if name in WORKLOADS), key=lambda each: repr(each.data)
    )
    with Processes() as processes:
        for workload in [*workloads, *(job for job in jobs(source) if job.name in names)]:
            earlier = results.rows.get(workload.name)
            if isinstance(workload, Workload):
                row = run_workload(workload, source, processes, rules, options, earlier)
            else:  # Its peer's result is what fastlin's is judged by, so that always runs.
                row = run_call(workload, processes, rules)
            print(
                tables.line(tables.FIT_COLUMNS, row), *tables.excuses(row), sep="\n    ", flush=True
            )
            rows = results.rows | {row.name: row}
            results.rows = {name: rows[name] for name in all_names if name in rows}
            results.save(path)
    print_summary(results, [results.rows[name] for name in names])
    print(f"Results are in {path}")


if __name__ == "__main__":
    main()
