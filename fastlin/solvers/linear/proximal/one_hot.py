"""A one-hot block's columns add up to the intercept's, so no score changes if all its weights shift
one way and the intercept the other. Sweeps crawl along that line, but the penalty alone says how
far to go."""

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.matrices import Array
from fastlin.objectives.problem import Problem


def one_hot_blocks(problem: Problem[Examples]) -> list[Array]:
    """The used columns of each run in which every row has a single 1, under one penalty.

    Random marks on the rows add up to their total over just such a run, as in Freivalds' check.
    """
    X, survey, penalty = problem.data.X, problem.survey, problem.penalty
    is_binary = np.abs(survey.variance - survey.mean * (1 - survey.mean)) < 1e-9
    if not problem.free_intercept or penalty.bounds is not None or survey.mean @ is_binary < 0.99:
        return []
    marks = np.random.default_rng(0).integers(1, 2**28, X.rows)
    sums = loops.weighted_sum(X, marks.astype(float), np.zeros(X.columns), problem.data.threads)
    used = np.flatnonzero(is_binary & (sums > 0))
    running = np.append(0, np.cumsum(sums[used].astype(np.int64)))
    _, starts, stops = np.intersect1d(running + marks.sum(), running, return_indices=True)
    blocks = [used[start:stop] for start, stop in zip(starts, stops, strict=True)]
    return [own for own in blocks if not (np.ptp(penalty.l1[own]) or np.ptp(penalty.l2[own]))]


def shift_blocks(problem: Problem, blocks: list[Array], theta: Array) -> None:
    """In place, to where the penalty is least."""
    for block in blocks:
        penalty = problem.penalty.take(block[:1].repeat(len(theta)))
        shift = penalty.best_shift(theta[:, block].T)
        theta[:, block] -= shift[:, None]
        theta[:, -1] += shift * (1 - problem.centring.centre[block].sum())
