"""Whatever arrives at a host, it counts or answers, and never raises."""

from collections import Counter
from random import Random
from unittest import mock

import pytest

from mrclab import Lab
from mrclab.hosts import wire
from mrclab.hosts.agent import Agent


def damage(frame, rng):
    frame = bytearray(frame)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(min(len(frame), 180))
        frame[place] = rng.choice([0, 255, rng.randrange(256), frame[place] ^ 1 << rng.randrange(8)])
    return bytes(frame[: rng.randrange(180)] if rng.random() < 0.15 else frame)


def with_right_icrc(frame):
    inner = 54 if frame[20:21] == bytes([wire.NEXT_IS_IPV6]) else 14
    return wire.icrc.seal((frame[:-4],), inner) if len(frame) >= inner + 64 else frame


def run_with_damage(transport, seed):
    """A damaged copy goes ahead of each frame. Its iCRC is made right, so that the damage reaches the parsers."""
    rng, seen = Random(seed), Counter()

    class DamagingAgent(Agent):
        def receive(self, frame, plane, now):
            seen["damaged"] += 1
            damaged = damage(frame, rng)
            super().receive(damaged if transport == "metaroce" else with_right_icrc(damaged), plane, now)
            super().receive(frame, plane, now)
            seen[self.nic.name] = sum(self.counters().values())

    with (
        mock.patch("mrclab.engines.engine.Agent", DamagingAgent),
        Lab({"planes": 2}, engine="sim", transport=transport, seed=seed) as lab,
    ):
        lab.traffic(pattern="incast", to="h1", size="128KiB", connections=3)
        if seed % 3 == 0:
            lab.health()
        lab.wait("2s")
        lab.finish()
    return seen


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
def test_no_damaged_frame_stops_a_transport_or_the_prober(transport):
    seen = sum((run_with_damage(transport, seed) for seed in range(3)), Counter())
    assert seen["damaged"] > 500 and seen["h1"] > 0
