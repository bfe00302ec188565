"""Turns a grid into groups of fastlin's settings, each behind the same earlier steps."""

from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


class CannotShare(Exception):
    """This search is left to scikit-learn, which also reports what is wrong with it."""


class Member(NamedTuple):
    number: int  # in the grid
    estimator: Any  # fastlin's, unfitted
    settings: Any  # None if its parameters are not valid


@dataclass
class Group:
    front: Pipeline | None  # unfitted, with "passthrough" for its last step
    members: list[Member] = field(default_factory=list)

    def assemble(self, front: Pipeline | None, estimator: Any) -> Any:
        """The whole model, from this group's front or a fitted clone of it."""
        if front is None:
            return estimator
        whole = copy(front)
        whole.steps = [*front.steps[:-1], (front.steps[-1][0], estimator)]
        return whole


def last_step(estimator: Any) -> tuple[str | None, Any]:
    """Its name and its estimator. Subclasses of Pipeline may fit in other ways."""
    is_pipeline = type(estimator) is Pipeline and estimator.steps
    return tuple(estimator.steps[-1]) if is_pipeline else (None, estimator)


def group_candidates(estimator: Any, grid: list[dict[str, Any]]) -> list[Group]:
    """A clone for each candidate would take as long as its fits, so they are shallow copies."""
    name, usual = last_step(estimator)
    groups: dict[Any, Group] = {}
    bases: dict[int, tuple[Any, set[str]]] = {}
    for number, params in enumerate(grid):
        given, own, earlier = _divide(params, name, usual)
        if id(given) not in bases:
            bases[id(given)] = _base(given)
        base, accepted = bases[id(given)]
        if not accepted.issuperset(own):
            raise CannotShare
        key = tuple((parameter, id(value)) for parameter, value in earlier.items())
        if key not in groups:
            groups[key] = Group(None if name is None else _front(estimator, name, earlier))
        groups[key].members.append(_member(number, base, own, in_pipeline=name is not None))
    return list(groups.values())


def _divide(params: dict[str, Any], name: str | None, usual: Any) -> tuple[Any, dict, dict]:
    """The last step, its parameters, and those of the steps before it."""
    if name is None:
        return usual, params, {}
    prefix = f"{name}__"
    own = {key[len(prefix) :]: value for key, value in params.items() if key.startswith(prefix)}
    earlier = {key: value for key, value in params.items() if not key.startswith(prefix)}
    return earlier.pop(name, usual), own, earlier


def _base(estimator: Any) -> tuple[Any, set[str]]:
    """A clone and its parameters. A user's subclass may fit or predict in a way of its own."""
    is_ours = type(estimator).__module__.startswith("fastlin.")
    if not (is_ours and hasattr(estimator, "_fit_settings")):
        raise CannotShare
    return clone(estimator), set(estimator.get_params(deep=False))


def _front(pipeline: Pipeline, name: str, params: dict[str, Any]) -> Pipeline:
    front = clone(pipeline).set_params(**clone(params, safe=False), **{name: "passthrough"})
    if "steps" in params or get_tags(front).input_tags.pairwise:
        raise CannotShare
    return front


def _member(number: int, base: Any, params: dict[str, Any], in_pipeline: bool) -> Member:
    estimator = copy(base)
    vars(estimator).update(params)
    kernel = getattr(estimator, "kernel", None)
    if callable(kernel) or (in_pipeline and kernel == "precomputed"):
        raise CannotShare
    if getattr(estimator, "random_state", None) is not None:  # each clone would draw the same seed
        estimator.random_state = deepcopy(estimator.random_state)
    try:
        return Member(number, estimator, estimator._fit_settings())
    except ValueError:
        return Member(number, estimator, None)
