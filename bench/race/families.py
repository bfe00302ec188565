"""Families of seeded problems that differ along one axis, in small steps. A cliff shows as a jump
in time between neighbours. The axes cross every size at which fastlin changes its path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from . import cases, jobs, variants
from .calls import Call
from .cases import SEED, Fit, table
from .datasets import Data, Source
from .generated import Levels, Surface, Text
from .problem import KernelDual, Linear
from .results import Row

JUMP = 2.0  # in time, beyond the growth of the work


class Family(NamedTuple):
    members: list[Fit | Call]
    work: list[float]  # what a fit should cost, in any unit


def steps(first: float, last: float, ratio: float = 2.0) -> list[int]:
    count = round(np.log(last / first) / np.log(ratio)) + 1
    return np.geomspace(first, last, count).round().astype(int).tolist()


def _text(rows: int = 8_000, classes: int = 2, words: int = 100, features: int = 30_000) -> Data:
    return Data(Text(rows, features, classes, words, seed=SEED), preparation="tfidf")


def _levels(levels: int) -> Data:
    return Data(Levels(40_000, levels, seed=SEED))


DECADES = [10.0**power for power in range(-3, 5)]
LINEAR = {
    "logistic": (Linear(), (*cases.DENSE[1:], "liblinear-primal")),
    "l1": (Linear(l1_ratio=1), ("liblinear-primal", "sklearn-saga")),
    "sqhinge": (Linear("squared_hinge", intercept=False), (*cases.SQUARED_HINGE, "liblinear-dual")),
    "hinge": (Linear("hinge", intercept=False), cases.HINGE),
}
KERNELS = {"rbf": KernelDual(gamma=0.05), "kernel-linear": KernelDual(kernel="linear")}


def _family(
    name: str, values: Sequence[Any], member: Callable[[str, Any], Fit | Call], power: float
) -> Family:
    """The work grows as this power of the value."""
    members = [member(f"{name}={value:g}", value) for value in values]
    return Family(members, [float(value) ** power for value in values])


def _along_data(model: str, base: Fit, axes: dict[str, tuple]) -> Iterator[Family]:
    for axis, (values, data, power) in axes.items():
        yield _family(
            f"{model}/{axis}",
            values,
            lambda name, value, data=data: replace(base, name=name, data=data(value)),
            power,
        )


def _along_setting(name: str, base: Fit, setting: str, values: Sequence[float]) -> Family:
    def member(name: str, value: float) -> Fit:
        return replace(base, name=name, objective=replace(base.objective, **{setting: value}))

    return _family(name, values, member, 0)


def _along_weights(model: str, base: Fit) -> Family:
    def member(name: str, decades: float) -> Fit:
        return replace(base, name=name, variant=partial(variants.spread_weights, decades=decades))

    return _family(f"{model}/weight-decades", range(5), member, 0)


def _linear(model: str) -> Iterator[Family]:
    base = Fit("", table(5_000, 40), *LINEAR[model])
    # fmt: off
    yield from _along_data(model, base, {
        "rows": (steps(100, 200_000), lambda rows: table(rows, 20), 1),
        "features": (steps(4, 16_000), lambda n: table(1_000, n, scale=n**-0.25), 1),
        "classes": (steps(3, 96), lambda k: table(3_000, 20, k, separation=4), 1),
        "decades": (range(6), lambda decades: table(5_000, 40, decades=decades), 0),
        "separation": (steps(1, 16), lambda apart: table(2_000, 100, separation=apart), 0),
        "levels": (steps(8, 32_000, 4), _levels, 0),
        "words": (steps(6, 400), lambda words: _text(words=words), 1),
        "text-rows": (steps(250, 64_000), lambda rows: _text(rows, features=5_000), 1),
        "text-classes": (steps(3, 48), lambda k: _text(4_000, k), 1),
    })
    # fmt: on
    yield _along_setting(f"{model}/C", base, "C", DECADES)
    yield _along_setting(f"{model}/text-C", replace(base, data=_text()), "C", DECADES)
    counts = Data(Text(10_000, 15_000, words=40, binary=True, seed=SEED))
    for name, data in {"counts": counts, "levels": _levels(2_000)}.items():
        yield _along_setting(f"{model}/{name}-C", replace(base, data=data), "C", DECADES[2:6])
    yield _along_weights(model, base)


def _kernel(model: str) -> Iterator[Family]:
    base = Fit("", table(3_000, 20), KERNELS[model], ("sklearn-svc", *cases.INTEL))
    # fmt: off
    yield from _along_data(model, base, {
        "rows": (steps(100, 25_600), lambda rows: table(rows, 20), 2),
        "features": (steps(4, 2_048), lambda n: table(3_000, n, scale=(20 / n) ** 0.5), 1),
        "classes": (steps(3, 96), lambda k: table(3_000, 20, k, separation=4), 1),
        "decades": (range(4), lambda decades: table(1_000, 20, decades=decades), 0),
        "words": (steps(6, 400), lambda words: _text(3_000, words=words), 1),
        "text-rows": (steps(250, 8_000), _text, 2),
    })
    # fmt: on
    yield _along_setting(f"{model}/C", base, "C", DECADES)
    yield _along_weights(model, base)
    if model == "rbf":
        yield _along_setting("rbf/gamma", base, "gamma", [4.0**power for power in range(-6, 2)])


def _further(estimator: str, source: Source) -> Iterator[Family]:
    def member(name: str, rows: int = 3_000, **settings: float) -> Call:
        is_regression = estimator.endswith("SVR")
        data = Data(Surface(rows, 10, SEED)) if is_regression else table(rows, 10, imbalance=1)
        build = partial(jobs.model, name=estimator, data=data, source=source, **settings)
        return Call(name, build, ("sklearn",), 0.05)

    power, model = 1 if estimator == "LinearSVR" else 2, estimator.lower()
    yield _family(f"{model}/rows", steps(100, 12_800), member, power)
    if estimator.endswith("SVR"):
        yield _family(f"{model}/C", DECADES[:-2], lambda name, C: member(name, C=C), 0)
    else:
        yield _family(
            f"{model}/nu", [0.02, 0.05, 0.1, 0.2, 0.4, 0.8], lambda name, nu: member(name, nu=nu), 1
        )


def families(source: Source) -> list[Family]:
    further = "SVR", "NuSVR", "LinearSVR", "NuSVC", "OneClassSVM"
    groups = [
        *map(_linear, LINEAR),
        *map(_kernel, KERNELS),
        *(_further(name, source) for name in further),
    ]
    return [family for group in groups for family in group]


def jumps(family: Family, rows: dict[str, Row]) -> Iterator[tuple[float, str, str]]:
    """Each factor by which one neighbour takes longer than the other's time and work explain."""
    timed = [
        (member.name, rows[member.name].fastlin.trials[-1].seconds, work)
        for member, work in zip(family.members, family.work, strict=True)
        if member.name in rows and rows[member.name].fastlin.trials
    ]
    for (name, seconds, work), (next_name, next_seconds, next_work) in pairwise(timed):
        if (rise := next_seconds / seconds / (next_work / work)) > JUMP:
            yield rise, name, next_name
        elif seconds / next_seconds > JUMP and next_work > work:
            yield seconds / next_seconds, next_name, name
