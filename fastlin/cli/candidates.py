"""From the options of `train` to the settings to try."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from fastlin.models.base import Task
from fastlin.training.kernel_settings import KernelSettings
from fastlin.training.linear_settings import HINGE_OF, LinearSettings, RegressionSettings
from fastlin.training.settings import Budget

Settings = LinearSettings | RegressionSettings | KernelSettings


@dataclass(frozen=True)
class Recipe:
    """What a choice of --model means."""

    settings: type[Settings]
    task: Task
    options: set[str]  # those that some other model lacks
    defaults: dict[str, Any] = field(default_factory=dict)


INTERCEPT = {"fit_intercept", "intercept_scaling"}
LINEAR = INTERCEPT | {"C", "l1_ratio", "class_weight", "multilabel"}
LOGISTIC = LINEAR | {"offset", "summary"}
SOFTMAX = LOGISTIC - {"multilabel"}
KERNEL = {"kernel", "gamma", "degree", "coef0", "cache_size"}
VOTES = KERNEL | {"class_weight", "probability"}
NU = {"nu": 0.5}
# Without --model, the first that takes all the options given.
RECIPES = {
    "logistic": Recipe(LinearSettings, "classification", LOGISTIC, {"loss": "logistic"}),
    "softmax": Recipe(LinearSettings, "classification", SOFTMAX, {"loss": "softmax"}),
    "linear-svm": Recipe(
        LinearSettings, "classification", LINEAR | {"loss"}, {"loss": "squared_hinge"}
    ),
    "svm": Recipe(KernelSettings, "classification", VOTES | {"C"}),
    "nu-svm": Recipe(KernelSettings, "classification", VOTES | {"nu"}, NU),
    "svr": Recipe(KernelSettings, "regression", KERNEL | {"C", "epsilon"}),
    "linear-svr": Recipe(RegressionSettings, "regression", INTERCEPT | {"C", "epsilon", "loss"}),
    "nu-svr": Recipe(KernelSettings, "regression", KERNEL | {"C", "nu"}, NU),
    "one-class": Recipe(KernelSettings, "novelty detection", KERNEL | {"nu"}, NU),
}
NEED_THE_DATA = {"class_weight", "multilabel", "offset", "summary"}
SEARCHED = "C", "gamma", "l1_ratio", "epsilon", "nu"  # these options take lists

# Exponents of 2. The RBF kernel's are those of the LIBSVM guide.
RBF_C, RBF_GAMMA = range(-5, 16, 2), range(-15, 4, 2)
OTHER_KERNEL_C, LINEAR_C = range(-7, 8, 2), range(-12, 9, 2)


@dataclass(frozen=True)
class Candidates:
    model: str
    settings: list[Settings]  # without class weights
    shown: list[str]  # the parameters that tell them apart, or that are always worth a look

    @property
    def task(self) -> Task:
        return RECIPES[self.model].task


def candidates_of(options: Namespace) -> Candidates:
    """Settings for every combination of the options that take lists."""
    given = _given(options, set().union(*(recipe.options for recipe in RECIPES.values())))
    model = options.model or _model_that_takes(given)
    recipe = RECIPES[model]
    for name in sorted(given.keys() - recipe.options):
        raise ValueError(f"{flag(name)} does not apply to --model {model}")
    if "loss" in given and (given["loss"] in HINGE_OF) != (recipe.task == "regression"):
        raise ValueError(f"--loss {given['loss']} does not apply to --model {model}")
    if options.summary and any(given.get("l1_ratio", [])):
        raise ValueError("--summary has no standard errors under an L1 penalty: drop --l1-ratio")

    lists = {name: given.pop(name) for name in SEARCHED if name in given}
    several = [name for name, values in lists.items() if len(values) > 1]
    if several and options.cv is None:
        raise ValueError(f"to choose among several values of {flag(several[0])}, give --cv N")
    if options.cv is not None and not several and "C" not in lists:
        lists = _default_grid(recipe, given.get("kernel", "rbf")) | lists

    verbose = sys.stderr.isatty() and not options.quiet
    budget = Budget(options.max_iter, options.max_time, options.jobs, verbose, options.seed)
    fixed = {name: value for name, value in given.items() if name not in NEED_THE_DATA}
    fixed = recipe.defaults | fixed | {"budget": budget} | _given(options, ["tol"])
    if recipe.settings is KernelSettings:
        fixed["task"] = recipe.task
    combinations = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
    shown = recipe.options & {"C", "gamma", "nu", "epsilon", *lists}
    return Candidates(
        model,
        [recipe.settings(**fixed | combination) for combination in combinations],
        [name for name in SEARCHED if name in shown],
    )


def flag(name: str) -> str:
    return {"C": "-C", "fit_intercept": "--no-intercept"}.get(name, f"--{name.replace('_', '-')}")


def _model_that_takes(given: dict[str, Any]) -> str:
    """Of the classifiers, as only --model or --epsilon may make numbers of the labels."""
    task = "regression" if "epsilon" in given else "classification"
    models = [model for model, recipe in RECIPES.items() if recipe.task == task]
    return min(models, key=lambda model: len(given.keys() - RECIPES[model].options))


def _default_grid(recipe: Recipe, kernel: str) -> dict[str, list[float]]:
    exponents = {"C": LINEAR_C if recipe.task == "classification" else RBF_C}
    if recipe.settings is KernelSettings:
        exponents = {"C": RBF_C, "gamma": RBF_GAMMA} if kernel == "rbf" else {"C": OTHER_KERNEL_C}
    return {name: [2.0**i for i in exponents[name]] for name in exponents if name in recipe.options}


def _given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
