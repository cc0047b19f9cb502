"""Spraying, SACKs, trims, eviction and probing, between two hosts in memory."""

from collections import Counter
from math import ceil
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twohosts import MTU, TwoHosts, cut, ev_of, is_packet, once, opcode_of, psn_of, trimmed

from mrclab.hosts import layers as L
from mrclab.hosts import wire


@pytest.mark.parametrize("size", [1, 3, MTU - 1, MTU, MTU + 1, 50 * MTU + 2])
def test_a_write_arrives_and_the_hosts_fall_silent(size):
    link = TwoHosts()
    link.write(size)
    assert link.run().verified()
    assert link.qp.stats.retransmits == 0
    assert link.a.deadline == link.b.deadline == float("inf")


def test_sprays_equally_over_every_path_and_coalesces_sacks():
    link = TwoHosts()
    link.write(800 * MTU)
    link.run()
    assert Counter(map(ev_of, link.data())) == dict.fromkeys(range(8), 100)
    assert len(link.answers_of(wire.SACK)) < 400


def test_reordering_is_not_loss():
    link = TwoHosts()
    # A path keeps its order, so a probe waits there as long as data does.
    link.extra_delay = lambda frame: (
        3 * link.rtt * (ev_of(frame) % 2) * (L.Ether(frame)[L.BTH].opcode != wire.SACK)
    )
    link.write(400 * MTU)
    assert link.run().verified()
    assert link.peer_qp.stats.out_of_order > 100
    assert link.qp.stats.losses == link.qp.stats.evictions == 0
    assert all(psn_of(frame) > 330 for frame in link.data()[400:])  # only the last, to end the write sooner


@pytest.mark.parametrize(("dscp", "reason"), [(wire.DSCP_TRIMMED, 1), (wire.DSCP_TRIMMED_LASTHOP, 2)])
def test_a_trim_is_nacked_and_resent_without_eviction(dscp, reason):
    link = TwoHosts()
    link.forward = once(is_packet(5), lambda frame: trimmed(frame, dscp))
    link.write(40 * MTU)
    assert link.run().verified()
    (nack,) = map(L.Ether, link.answers_of(wire.NACK))
    assert (nack[L.NETH].reason, nack[L.NETH].nack_psn, nack[L.NETH].cc_type) == (reason, 5, 2)
    assert nack[L.UDP].len == L.Ether(link.forward.hits[0])[L.UDP].len
    first, second = (L.Ether(frame) for frame in link.data() if psn_of(frame) == 5)
    assert (first.rtx, second.rtx, second.tc >> 2) == (0, 1, wire.DSCP_TRIMMABLE_RETX)
    assert first.fl != second.fl
    assert (link.qp.stats.trims, link.qp.stats.evictions) == (1, 0)


def test_one_loss_evicts_its_path_and_probes_bring_it_back():
    link = TwoHosts()
    link.forward = once(is_packet(20), lambda frame: None)
    link.write(1000 * MTU)
    assert link.run().verified()
    ev = ev_of(link.forward.hits[0])
    assert [(e.data["ev"], e.data["state"]) for e in link.logged("path")] == [(ev, "bad"), (ev, "good")]
    assert (link.qp.stats.retransmits, link.qp.stats.timeouts) == (1, 0)


def test_a_dead_path_carries_only_probes_until_it_is_repaired():
    link = TwoHosts()
    link.stream()
    link.run(0.2)
    link.forward = link.backward = cut(2)
    link.run(1)
    assert link.states() == ["good", "good", "bad", *["good"] * 5]
    assert 2 not in map(ev_of, link.data(after=0.35))
    link.forward = link.backward = cut()
    link.run(0.6)
    assert link.states() == ["good"] * 8
    assert 2 in map(ev_of, link.data(after=1.2))


def test_a_lost_last_packet_is_found_without_a_timeout():
    link = TwoHosts()
    link.forward = once(is_packet(9), lambda frame: None)
    link.write(10 * MTU)
    assert link.run().verified()
    assert (link.qp.stats.retransmits, link.qp.stats.timeouts) == (1, 0)


@pytest.mark.parametrize("opcode", [wire.SACK, wire.ACK])
def test_a_lost_answer_blames_no_path(opcode):
    link = TwoHosts()
    link.backward = once(lambda frame: opcode_of(frame) == opcode, lambda frame: None)
    link.write(MTU)
    assert link.run().verified()
    assert link.backward.hits and link.qp.stats.evictions == 0


def test_with_no_path_left_it_fails_clearly():
    link = TwoHosts()
    link.forward = cut(*range(8))
    link.write(100 * MTU)
    link.run()
    (done,) = link.logged("flow_done")
    assert "no path to h3 is left" in done.data["error"]
    assert link.qp.stats.timeouts == 11
    assert link.a.deadline == float("inf")


def test_nothing_is_sent_beyond_the_psn_window():
    link = TwoHosts(mpr=1)
    link.forward = lambda frame: None if is_packet(0)(frame) else frame
    link.write(1000 * MTU)
    link.run(1)
    assert max(map(psn_of, link.data())) == 127


def test_the_congestion_window_bounds_what_is_in_flight():
    link = TwoHosts()
    link.backward = cut(*range(8))
    link.write(1000 * MTU)
    link.run(0.15)
    assert len(link.data()) == ceil(1.5 * 40e6 / 8 * link.rtt / 4180)


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 300 * MTU), st.integers(0, 300), st.sampled_from([0, 0.02, 0.15]))
def test_survives_loss_trims_and_jitter_across_the_psn_wrap(seed, size, before_wrap, rate):
    link, rng = TwoHosts(seed=seed, first_psn=wire.PSN_MASK - before_wrap), Random(seed)

    def abuse(frame):
        if rng.random() < rate:
            return None
        return trimmed(frame) if wire.is_data(frame) and rng.random() < rate else frame

    link.forward = link.backward = abuse
    link.extra_delay = lambda frame: rng.expovariate(1 / link.rtt)
    link.write(size)
    assert link.run().verified()
