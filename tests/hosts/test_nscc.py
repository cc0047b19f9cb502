"""NSCC's rules, one at a time, on the fabric that its constants were published for."""

from random import Random

import pytest
from pytest import approx

from mrclab.hosts.congestion import Ack
from mrclab.hosts.congestion.nscc import Nscc
from mrclab.hosts.context import Context

MTU, RTT, BDP = 4096, 12e-6, 150_000
TARGET = 0.75 * RTT
START = 100_000


def nscc(trimming=True, slowdown=1):
    """Under way, with room to grow, and with its periodic adjustment just made."""
    cc = Nscc(Context(Random(0), Nscc.defaults, print, 100e9 / slowdown, RTT * slowdown, MTU, trimming))
    cc.on_ack(ack(0, size=0), 0)
    cc.cwnd = START
    return cc


def ack(delay_s, marked=False, size=9 * MTU, inflight=START, **fields):
    """By default large enough for a pending increase to be applied."""
    return Ack(size, inflight, marked, delay_s, None, **fields)


def change(cc, *acks, now=0.0):
    before = cc.cwnd
    for each in acks:
        cc.on_ack(each, now)
    return cc.cwnd - before


def test_the_window_stays_between_one_packet_and_one_and_a_half_bdp():
    cc = nscc()
    change(cc, *[ack(0)] * 100)
    assert cc.cwnd == approx(1.5 * BDP)
    for _ in range(100):
        cc.on_loss(MTU, None, 0)
    assert cc.cwnd == MTU


@pytest.mark.parametrize("delay_s", [TARGET / 4, TARGET / 2])
def test_unmarked_and_quick_grows_in_proportion(delay_s):
    alpha = 4 * MTU / RTT
    assert change(nscc(), ack(delay_s)) == approx(alpha * 9 * MTU * (TARGET - delay_s) / START)


@pytest.mark.parametrize("delay_s", [TARGET, 3 * TARGET])
def test_unmarked_and_slow_grows_by_the_fair_step(delay_s):
    assert change(nscc(), ack(delay_s)) == approx(5 * MTU * 9 * MTU / START)


def test_marked_and_quick_holds():
    assert change(nscc(), ack(TARGET / 2, marked=True)) == 0


@pytest.mark.parametrize(("delay_s", "factor"), [(2 * TARGET, 0.6), (20 * TARGET, 0.5)])
def test_marked_and_slow_shrinks_once_per_rtt_by_half_at_most(delay_s, factor):
    cc = nscc()
    cc.average_delay_s = delay_s
    change(cc, *[ack(delay_s, marked=True)] * 3)
    assert cc.cwnd == approx(factor * START)
    assert change(cc, ack(delay_s, marked=True), now=RTT) < 0


def test_one_slow_sample_does_not_shrink_it():
    assert change(nscc(), ack(5 * TARGET, marked=True)) == 0


def test_increases_wait_for_eight_packets_or_an_rtt():
    cc = nscc()
    assert change(cc, *[ack(TARGET, size=MTU)] * 7) == 0
    assert change(cc, ack(TARGET, size=MTU), now=RTT) == approx(5 * MTU * 8 * MTU / START + 0.15 * MTU)


def test_a_window_of_no_delay_starts_the_fast_increase():
    cc = nscc()
    change(cc, *[ack(0)] * 4)
    assert change(cc, ack(0, size=MTU)) == approx(MTU / 4)
    assert change(cc, ack(TARGET / 2, size=MTU), ack(0, size=MTU)) == 0


def test_the_fast_increase_lasts_though_the_window_outgrows_the_calm_bytes():
    cc = nscc()
    change(cc, *[ack(0)] * 4)
    cc.cwnd = cc.calm_bytes + 10 * MTU
    assert change(cc, ack(0, size=MTU)) == approx(MTU / 4)


def test_a_small_window_on_an_empty_path_doubles_each_round_trip():
    cc = nscc()
    cc.cwnd = 4 * MTU
    assert change(cc, *[ack(0, size=MTU)] * 4) == approx(4 * MTU)


def test_a_sack_with_no_rtt_sample_changes_nothing():
    assert change(nscc(), ack(None, marked=True), now=RTT) == 0


def test_a_trim_or_a_loss_costs_the_packet():
    cc = nscc()
    cc.on_trim(MTU, False, START, None, 0)
    cc.on_loss(MTU, None, 0)
    assert cc.cwnd == START - 2 * MTU


@pytest.mark.parametrize(("packets", "cwnd"), [(3, 3 * MTU), (8, START - MTU)])
def test_quick_adapt_drops_to_what_got_through_if_that_was_little(packets, cwnd):
    cc = nscc()
    change(cc, ack(None, size=packets * MTU))
    cc.on_trim(MTU, True, START, None, RTT + TARGET)
    assert cc.cwnd == cwnd


def test_quick_adapt_leaves_a_fortieth_of_the_largest_window():
    cc = nscc()
    cc.on_trim(MTU, True, START, None, RTT + TARGET)
    assert cc.cwnd == approx(1.5 * BDP / 40)


def test_after_quick_adapt_trims_of_the_old_window_are_ignored():
    cc = nscc()
    change(cc, ack(None, size=3 * MTU))
    for _ in range(10):
        cc.on_trim(MTU, True, 10 * MTU, None, 2 * RTT)
    assert cc.cwnd == 3 * MTU
    cc.on_trim(MTU, True, 0, None, 2 * RTT)
    assert cc.cwnd == 2 * MTU


@pytest.mark.parametrize("trimming", [True, False])
def test_delay_alone_starts_quick_adapt_only_without_trimming(trimming):
    cc = nscc(trimming)
    change(cc, ack(5 * RTT, marked=True, size=2 * MTU), now=3 * RTT)
    assert (cc.cwnd == 2 * MTU) is not trimming


def test_a_penalty_shrinks_the_window_until_it_is_restored():
    cc = nscc()
    assert change(cc, ack(0, size=10 * MTU, penalty=64), now=RTT) == -5 * MTU
    change(cc, ack(None, size=MTU, inflight=8 * MTU, penalty=64))
    assert cc.cwnd == 7.5 * MTU
    change(cc, ack(None, restore=True))
    assert cc.cwnd == START


def test_a_slower_fabric_behaves_the_same_in_slow_motion():
    assert change(nscc(slowdown=1000), ack(1000 * TARGET / 2)) == approx(change(nscc(), ack(TARGET / 2)))
