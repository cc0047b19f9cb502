"""Gaps between packets: after trims, and as a congestion controller asks."""

from itertools import pairwise

import pytest
from pytest import approx
from twohosts import MTU, TwoHosts, is_packet, trimmed

from mrclab.hosts import wire

CONTROLLERS = """
from mrclab.hosts.congestion import CongestionController


class Fraction(CongestionController):
    def __init__(self, context):
        super().__init__(context)
        self.cwnd = context.packet_bytes / 4


class Paced(CongestionController):
    pace_bps = 1e6


class Timed(CongestionController):
    def __init__(self, context):
        super().__init__(context)
        self.pace_bps = 1.0
        context.call_at(0.5, self.open_up)

    def open_up(self, now):
        self.pace_bps = None
"""


def send_times(link):
    return [t for t, frame in link.sent if wire.is_data(frame)]


def gaps_s(link):
    return [later - t for t, later in pairwise(send_times(link))]


@pytest.fixture
def written_with(tmp_path):
    def write(controller):
        (tmp_path / "cc.py").write_text(CONTROLLERS)
        link = TwoHosts(cc=f"{tmp_path}/cc.py:{controller}")
        link.write(8 * MTU)
        assert link.run().verified()
        return link

    return write


def test_a_quarter_of_a_packet_is_one_in_four_round_trips(written_with):
    link = written_with("Fraction")
    assert gaps_s(link) == approx([4 * link.rtt] * 7, rel=0.01)


def test_a_controller_can_set_a_rate(written_with):
    assert gaps_s(written_with("Paced")) == approx([8 * (MTU + 84) / 1e6] * 7)


def test_a_controllers_timer_can_let_packets_go(written_with):
    assert send_times(written_with("Timed"))[:2] == [0, 0.5]


def trimmed_often(times, **params):
    link = TwoHosts(**params)
    link.forward = lambda frame: (
        trimmed(frame) if is_packet(0)(frame) and link.qp.stats.trims < times else frame
    )
    link.write(MTU)
    assert link.run().verified()
    return link


def test_a_packet_that_is_trimmed_again_and_again_waits_ever_longer():
    link = trimmed_often(30)
    gaps = gaps_s(link)
    assert gaps[0] == approx(link.rtt, rel=0.1)
    assert sum(gaps[20:]) > 2 * sum(gaps[10:20]) > 4 * sum(gaps[:10])
    assert link.qp.stats.evictions == link.qp.stats.timeouts == 0


def test_with_pacing_off_it_is_resent_at_once():
    link = trimmed_often(30, pacing=False)
    assert gaps_s(link) == approx([link.rtt] * 30, rel=0.1)
