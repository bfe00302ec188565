"""From the options of `train` to the settings to try."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from fastlin.tables.wording import listed
from fastlin.tables.words import UNKNOWN_WORD, Vocabulary
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.linear_settings import LinearSettings
from fastlin.training.settings import Budget

Settings = LinearSettings | KernelSettings

LINEAR_OPTIONS = {"l1_ratio", "fit_intercept", "intercept_scaling"}
OPTIONS = {
    "logistic": LINEAR_OPTIONS,
    "softmax": LINEAR_OPTIONS,
    "linear-svm": LINEAR_OPTIONS | {"loss"},
    "svm": {"kernel", "gamma", "degree", "coef0", "probability", "cache_size"},
}
LOSSES = {"logistic": "logistic", "softmax": "softmax", "linear-svm": "squared_hinge"}


def candidate_settings(options: Namespace) -> list[Settings]:
    """Settings for every pair of -C and --gamma, without class weights."""
    given = _given(options, set().union(*OPTIONS.values()))
    suitable = (model for model, names in OPTIONS.items() if names >= given.keys())
    model = options.model or next(suitable, "svm")
    for name in sorted(given.keys() - OPTIONS[model]):
        flag = "no-intercept" if name == "fit_intercept" else name.replace("_", "-")
        raise ValueError(f"--{flag} does not apply to --model {model}")

    verbose = sys.stderr.isatty() and not options.quiet
    budget = Budget(options.max_iter, options.max_time, options.jobs, verbose, options.seed)
    given |= {"budget": budget, **_given(options, ["tol"])}
    candidates: list[Settings]
    if model == "svm":
        gammas = given.pop("gamma", ["scale"])
        candidates = [KernelSettings(C=C, gamma=g, **given) for C in options.C for g in gammas]
    else:
        candidates = [LinearSettings(C=C, **{"loss": LOSSES[model], **given}) for C in options.C]
    if len(candidates) > 1 and options.cv is None:
        raise ValueError("to choose among several values of -C or --gamma, give --cv N")
    return candidates


def class_weights(text: str | None, spellings: list[str], classes: NDArray) -> Any:
    """Reads --class-weight, whose labels are spelled as in the data file."""
    if text is None or text == "balanced":
        return text
    weights = {}
    for item in text.split(","):
        label, _, weight = item.rpartition("=")
        [position] = Vocabulary(spellings).find([label.strip()])
        try:
            if position == UNKNOWN_WORD:
                raise ValueError(f"the labels are {listed(spellings)}")
            weights[classes[position].item()] = float(weight)
        except ValueError as error:
            raise ValueError(f"--class-weight: {item!r} is not LABEL=WEIGHT; {error}") from None
    return weights


def _given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
