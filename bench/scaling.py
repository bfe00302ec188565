"""Time fastlin's default fits on 1, 2, 4, ... threads, up to --threads."""

from functools import partial

from race.adapters import fit_fastlin
from race.heat import Rules
from race.options import make_parser, read_options
from race.stopwatch import measure
from race.workloads import WORKLOADS


def main() -> None:
    _, names, source, rules = read_options(make_parser(__doc__, Rules()), WORKLOADS)
    counts = [2**power for power in range(rules.threads.bit_length())]
    print(f"{'Milliseconds on threads:':24}", *(f"{count:8}" for count in counts))
    for name in names:
        problem = WORKLOADS[name].data.pose(WORKLOADS[name].objective, source)
        fits = [partial(fit_fastlin, problem, None, count) for count in counts]
        fits[-1]()
        times = [measure(fit, rules.budget).seconds for fit in fits]
        print(f"{name:24}", *(f"{1000 * seconds:8.1f}" for seconds in times), flush=True)


if __name__ == "__main__":
    main()
