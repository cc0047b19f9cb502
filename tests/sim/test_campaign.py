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


@pytest.mark.parametrize("seed", range(2))
def test_a_case_repeats_exactly(seed):
    assert try_case(seed, most_packets=SMALL_PACKETS // 3) == try_case(seed, most_packets=SMALL_PACKETS // 3)
