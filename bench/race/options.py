"""The command-line options that the race and the sweep share."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Collection, Iterable
from fnmatch import fnmatch
from pathlib import Path

from .datasets import Source
from .heat import Rules

PUBLIC_RESULTS = Path(__file__).parents[1] / "results.json"
SCRATCH_RESULTS = Path(__file__).parents[2] / "build"


def make_parser(description: str, rules: Rules) -> ArgumentParser:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="a folder of .npz files (default: generate data)")
    add("--only", nargs="+", metavar="NAME", help="run these alone; 'rbf-*' is a pattern")
    add("--all-peers", action="store_true", help="race every peer that can solve the problem")
    add("--output", type=Path, metavar="JSON", help="where the results go")
    add("--scale", type=float, default=1.0, help="the fraction of the generated rows to make")
    add("--threads", type=int, default=rules.threads, help="for everyone (default: %(default)s)")
    add("--cap", type=float, default=rules.cap, help="seconds for one fit (default: %(default)s)")
    add("--budget", type=float, default=rules.budget, help="seconds for repeating a short fit")
    return parser


def choose(parser: ArgumentParser, names: Collection[str], patterns: list[str] | None) -> list[str]:
    """The names that match a pattern; all, if there is none."""
    patterns = patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"nothing is called {pattern}; choose from {', '.join(names)}")
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def read_options(
    parser: ArgumentParser, names: Iterable[str]
) -> tuple[Namespace, list[str], Source, Rules]:
    """The options, and from them the chosen names, the source of data and the rules."""
    options, names = parser.parse_args(), list(names)
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    if options.data and options.scale != 1:
        parser.error("--scale applies only to generated data")
    chosen = choose(parser, names, options.only)
    rules = Rules(options.threads, options.cap, options.budget)
    return options, chosen, Source(options.data, options.scale), rules
