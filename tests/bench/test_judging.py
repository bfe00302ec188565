"""Ladders and ratios, on made-up trials."""

import pytest

from bench.race.heat import Search, climb, whole_ladder
from bench.race.results import Entry, Row, Trial


def entry(name, seconds=None, error=0.0, withdrawal=None):
    trials = [] if seconds is None else [Trial(0.1, seconds, 1, None, error=error)]
    return Entry(name, 1e-4, trials, withdrawal)


def climbed(search, seconds=lambda tol: 1e-3 / tol):
    """The search of a solver whose error is a fiftieth of its tolerance."""
    solver = entry("solver")

    def attempt(tol):
        solver.trials.append(Trial(tol, seconds(tol), 1, None, error=tol / 50))
        return solver.trials[-1]

    climb(solver, attempt, search, limit=1000)
    return solver


@pytest.mark.parametrize("start", [1, 1e-2, 1e-3, 1e-5])
def test_the_ladder_ends_on_the_same_rung_from_anywhere(start):
    assert climbed(Search(start)).best.tol == 0.00316


def test_the_whole_ladder_finds_a_quicker_rung_past_the_first_hit():
    assert climbed(whole_ladder(1), lambda tol: {1e-4: 1}.get(tol, 2)).best.tol == 1e-4


def test_a_slow_hit_is_not_second_guessed():
    assert len(climbed(Search(1e-4, loosen_below=1)).trials) == 1


def test_the_rival_is_the_fastest_peer_to_arrive():
    peers = [entry("slow", 9), entry("fast", 4), entry("sloppy", 1, error=1e-3)]
    row = Row("row", entry("fastlin", 2), peers)
    assert (row.rival[0].name, row.ratio, row.rival_missed) == ("fast", 2, False)


def test_a_near_miss_stands_in_but_is_marked():
    row = Row("row", entry("fastlin", 2), [entry("close", 6, error=4e-4)])
    assert (row.ratio, row.rival_missed) == (3, True)


@pytest.mark.parametrize("peer", [entry("absent", withdrawal="missing"), entry("lost", 5, 0.5)])
def test_a_failed_peer_is_not_beaten(peer):
    assert Row("row", entry("fastlin", 1), [peer]).ratio is None
    assert peer.excuse


@pytest.mark.parametrize("error", [1e-3, -1e-3])
def test_fastlin_has_no_ratio_unless_it_arrives(error):
    assert Row("row", entry("fastlin", 1, error), [entry("peer", 5)]).ratio is None
