"""The default path policy."""

from collections import Counter
from random import Random

import pytest
from twohosts import MTU, LoneRequester, ev_of

from mrclab.hosts import wire
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies import Rotation

EVS = [Ev(number, 1, None) for number in range(8)]


@pytest.fixture
def rotation():
    return Rotation(Context(Random(1), {}, print, 1e9, 1e-3, MTU, True))


def take(rotation, packets, evs=EVS):
    return [rotation.choose(evs, 0).number for _ in range(packets)]


def test_every_round_uses_each_ev_once_in_a_new_order(rotation):
    rounds = [take(rotation, 8) for _ in range(5)]
    assert all(sorted(each) == list(range(8)) for each in rounds)
    assert len(set(map(tuple, rounds))) == 5


def test_a_congested_ev_misses_one_turn(rotation):
    rotation.skip_once(EVS[3])
    rotation.skip_once(EVS[3])
    assert sorted(take(rotation, 7)) == [0, 1, 2, 4, 5, 6, 7]
    assert sorted(take(rotation, 8)) == list(range(8))


def test_the_load_stays_even_when_every_path_is_congested(rotation):
    for ev in EVS:
        rotation.skip_once(ev)
    assert sorted(take(rotation, 8)) == list(range(8))


def test_an_ev_that_is_withdrawn_in_a_round_is_not_used(rotation):
    take(rotation, 1)
    assert set(take(rotation, 20, EVS[:2])) == {0, 1}


@pytest.mark.parametrize(
    ("news", "turns_missed"),
    [
        (lambda host: host.sack(0, m=1), 1),
        (lambda host: host.nack(0, wire.NACK_TRIMMED), 1),
        (lambda host: host.nack(0, wire.NACK_TRIMMED_LASTHOP), 0),
    ],
    ids=["ecn", "trim", "last-hop-trim"],
)
def test_by_default_a_mark_or_a_trim_in_the_fabric_costs_a_path_one_turn(news, turns_missed):
    host = LoneRequester(8)  # a whole round in each plane
    paths = host.requester.paths
    ev = paths.evs[ev_of(host.copies(0)[0])]
    news(host)
    used = Counter(take(paths.policy, 10 - turns_missed, paths.good[ev.plane]))
    assert sorted(used.values()) == [5 - turns_missed, 5]
    assert used[ev.number] == 5 - turns_missed
