"""The first cases of `make campaign`, each kept small."""

from statistics import median

import pytest
from campaign import LEAST_MEDIAN, try_case

SMALL_PACKETS = 3000


def test_mrc_places_every_byte_never_stalls_and_stays_near_the_bound():
    outcomes = [try_case(seed, most_packets=SMALL_PACKETS) for seed in range(30)]
    assert [outcome for outcome in outcomes if outcome.problem or outcome.efficiency < 0.5] == []
    assert median(outcome.efficiency for outcome in outcomes) >= LEAST_MEDIAN


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1604, id="a port slows behind a deep queue"),
        pytest.param(374, id="the sender's port slows with a frame on it"),
        pytest.param(1543, id="small windows meet a dead plane"),
        pytest.param(1765, id="an eviction leaves a plane with only suspects"),
        pytest.param(206, id="a whole window goes into a long, dead path"),
        pytest.param(694, id="a slow link delays a trimmed header"),
    ],
)
def test_a_hard_case(seed):
    outcome = try_case(seed)
    assert outcome.problem is None and outcome.efficiency > 0.75


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(2535, id="the only live path rests because it is slow"),
        pytest.param(4753, id="one plane passes probes but no data"),
        pytest.param(6208, id="half the paths are dead, behind an incast"),
        pytest.param(10646, id="quick paths are evicted, and the slow one has a long queue"),
        pytest.param(16608, id="the live path is evicted, and the dead one is the last"),
        pytest.param(392, id="a slow path sets the timers for a dead one"),
    ],
)
def test_a_sender_does_not_wait_long_on_a_dead_path(seed):
    outcome = try_case(seed)
    assert outcome.problem is None and outcome.efficiency > 0.4


def test_the_bound_credits_nothing_to_a_flap_in_a_plane_that_is_cut():
    assert 0.6 < try_case(13346).efficiency <= 1


@pytest.mark.parametrize("seed", range(2))
def test_a_case_repeats_exactly(seed):
    assert try_case(seed, most_packets=SMALL_PACKETS // 3) == try_case(seed, most_packets=SMALL_PACKETS // 3)
