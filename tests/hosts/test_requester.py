"""Messages, completions, NACKs, retries and the error state, as the requester sees them."""

from collections import Counter
from itertools import pairwise

import pytest
from twohosts import MTU, LoneRequester, TwoHosts, cut, ev_of, is_packet, once, opcode_of, psn_of, trimmed

from mrclab.hosts import layers as L
from mrclab.hosts import wire

NO_BITMAP, NO_PKT_BUFFER, NO_RESOURCE, PSN_OOR_WINDOW = 0x06, 0x07, 0x0A, 0x0B
NOMINAL = MTU + 84


def test_messages_are_cut_into_packets_that_describe_themselves():
    link = TwoHosts()
    link.peer_qp.receives.extend([1, 2])
    link.post(bytes(2 * MTU + 5))
    link.post(bytes(MTU + 1), immediate=7)
    link.post(b"x")
    link.post(b"", immediate=8)
    packets = [L.Ether(frame) for frame in link.run().data()]
    assert [p.opcode for p in packets] == [0xC6, 0xC7, 0xC8, 0xC6, 0xC9, 0xCA, 0xCB]
    assert [p.msn for p in packets] == [1, 1, 1, 2, 2, 3, 4]
    assert [packets[i].rqmsn for i in (3, 4, 6)] == [1, 1, 2]
    assert [(p.va - packets[0].va, p.dmalen) for p in packets[:3]] == [
        (i * MTU, 2 * MTU + 5) for i in range(3)
    ]
    assert [p.ar for p in packets] == [0] * 6 + [1]  # only the last, before it goes idle


def test_immediates_complete_in_order_and_after_all_earlier_data():
    link = TwoHosts()
    link.extra_delay = lambda frame: 3 * link.rtt * is_packet(0)(frame)
    link.peer_qp.receives.extend([10, 11])
    first = link.post(b"slow", id=1)
    link.post(b"b", immediate=7, id=2)
    last = link.post(b"c", immediate=8, id=3)
    link.run(2 * link.rtt)
    assert (first.data, last.data) == (bytes(4), b"c")
    assert link.logged("completion") == []
    link.run()
    assert [(done["id"], done["immediate"]) for done in link.completions("receive")] == [(10, 7), (11, 8)]
    assert [done["id"] for done in link.completions("write")] == [1, 2, 3]


def test_immediates_beyond_the_responders_limit_wait_their_turn():
    link = TwoHosts()
    link.extra_delay = lambda frame: 3 * link.rtt * is_packet(0)(frame)
    link.peer_qp.receives.extend(range(40))
    for value in range(40):
        link.post(b"x", immediate=value)
    assert len(link.run(2 * link.rtt).data()) == 32
    assert [done["immediate"] for done in link.run().completions("receive")] == list(range(40))


@pytest.mark.parametrize("nak_is_lost", [False, True])
def test_an_immediate_with_no_receive_fails_both_ends(nak_is_lost):
    link = TwoHosts()
    link.backward = once(lambda frame: nak_is_lost and opcode_of(frame) == wire.ACK, lambda frame: None)
    link.extra_delay = lambda frame: link.rtt * is_packet(0)(frame)
    link.post(b"plain")
    link.post(b"x", immediate=1)
    plain, immediate = link.run().completions("write")
    assert plain["error"] is None and "no receive was posted" in immediate["error"]
    assert L.Ether(link.answers_of(wire.ACK)[-1]).syndrome == wire.NAK_REMOTE_OPERATION
    assert link.qp.error and link.peer_qp.error


def test_only_a_transport_ack_completes_a_write():
    host = LoneRequester(2)
    host.sack(1, cack=1)
    host.wait()
    assert host.link.completions("write") == []
    host.give(wire.ACK, L.AETH(syndrome=wire.SYNDROME_ACK, msn=1))
    host.wait()
    assert [done["error"] for done in host.link.completions("write")] == [None]


def test_all_three_reports_in_a_sack_count():
    host = LoneRequester(8)
    host.sack(7, cack=1, sack_offset=3, bitmap=0b11)
    assert list(host.requester.board.flying) == [2, 3, 6]


def test_inflight_follows_rcvd_bytes_and_ignores_a_stale_count():
    host = LoneRequester(8)
    assert host.requester.inflight == 8 * NOMINAL
    host.sack(1, cack=1, rcvd_bytes=33)
    host.sack(0, cack=0, rcvd_bytes=17)
    assert host.requester.inflight == 8 * NOMINAL - 33 * 256


def test_the_mpr_in_a_sack_is_ignored():
    def shrink(frame):
        if opcode_of(frame) != wire.SACK:
            return frame
        sack = L.Ether(frame)
        sack.mpr, sack[L.BTH].icrc = 1, None
        return bytes(sack)

    link = TwoHosts(sack_every=8)
    link.forward = lambda frame: None if is_packet(1)(frame) else frame
    link.backward = shrink
    link.write(140 * MTU)
    assert max(map(psn_of, link.run(0.4).data())) == 139


def test_a_sack_for_an_earlier_copy_measures_no_rtt():
    host = LoneRequester(2)
    host.nack(0, NO_RESOURCE)
    host.nack(1, NO_RESOURCE)
    host.wait()
    before = host.requester.rtt_s
    host.sack(0)
    assert host.requester.rtt_s == before
    host.sack(1, flags=wire.RETRANSMISSION)
    assert host.requester.rtt_s < before


@pytest.mark.parametrize("reason", [NO_BITMAP, NO_PKT_BUFFER, NO_RESOURCE, PSN_OOR_WINDOW])
def test_a_retriable_nack_resends_on_another_ev_until_the_limit(reason):
    host = LoneRequester(1, retries=2, backoff_retries=1)
    for _ in range(4):
        assert host.qp.error is None
        host.nack(0, reason)
        host.wait()
    assert len(host.copies(0)) == 4
    assert all(ev_of(one) != ev_of(other) for one, other in pairwise(host.copies(0)))
    assert "kept refusing" in host.qp.error


def test_an_unexpected_event_is_fatal():
    host = LoneRequester(1)
    host.nack(0, wire.NACK_UNEXPECTED_EVENT)
    assert "unexpected event" in host.qp.error


def test_trims_never_use_up_the_retries():
    host = LoneRequester(1, retries=1, backoff_retries=0)
    for _ in range(5):
        host.nack(0, wire.NACK_TRIMMED)
        host.link.run(until=lambda: not host.requester.board.to_resend)
    assert len(host.copies(0)) == 6 and host.qp.error is None


def test_a_repeated_nack_resends_nothing_more():
    host = LoneRequester(1)
    for _ in range(2):
        host.nack(0, wire.NACK_TRIMMED, copy=0)
        host.wait()
    assert len(host.copies(0)) == 2


def test_a_resend_is_cancelled_if_the_packet_turns_up():
    host = LoneRequester(2)
    host.nack(1, NO_RESOURCE)
    host.sack(1)
    host.wait()
    assert len(host.copies(1)) == 1


def test_a_resend_waits_for_room_in_the_window():
    host = LoneRequester(8)
    host.requester.cc.cwnd = 2 * NOMINAL
    host.nack(7, NO_RESOURCE)
    host.wait()
    assert len(host.copies(7)) == 1
    host.sack(6, cack=6, rcvd_bytes=7 * NOMINAL // 256 + 1)
    host.wait()
    assert len(host.copies(7)) == 2


def test_sacks_resend_a_packet_once_and_then_its_timer_must():
    link = TwoHosts()
    link.forward = lambda frame: None if is_packet(20)(frame) and link.qp.stats.retransmits < 2 else frame
    link.write(600 * MTU)
    assert link.run().verified()
    first, second, third = (t for t, frame in link.sent if is_packet(20)(frame))
    assert second - first < link.qp.peer.timing.answer_s / 2
    assert 1 <= (third - second) / link.qp.peer.timing.answer_s < 1.2


def test_timeouts_are_linear_then_double_then_fatal():
    link = TwoHosts(retries=2, backoff_retries=2)
    link.forward = cut(*range(8))
    link.post(b"x")
    timeouts = [event.t for event in link.run().logged("timeout")]
    sends = [t for t, frame in link.sent if wire.is_data(frame)]
    waits_s = [timeout - send for send, timeout in zip(sends, timeouts, strict=True)]
    assert [round(wait_s / link.qp.peer.timing.timeout_s) for wait_s in waits_s] == [1, 1, 2, 4, 8]
    assert link.qp.error


def test_25_backoff_retries_never_give_up():
    link = TwoHosts(retries=0, backoff_retries=25)
    link.forward = cut(*range(8))
    link.post(b"x")
    link.run(0.1)
    link.qp.requester.watchdog.retries = 25  # minutes of silence later
    link.run(18)
    assert link.qp.stats.timeouts == 1 and link.qp.error is None


def test_the_error_state_flushes_every_request_and_sends_nothing():
    link = TwoHosts(retries=0, backoff_retries=0)
    link.forward = cut(*range(8))
    link.post(b"x", id=1)
    link.qp.post_receive(2, 0)
    sent = len(link.run().sent)
    link.post(b"too late", id=3)
    assert len(link.run().sent) == sent
    assert [(e.data["id"], e.data["error"]) for e in link.logged("completion")] == [
        (request, link.qp.error) for request in (1, 2, 3)
    ]


def test_many_queue_pairs_share_the_ports_equally():
    link = TwoHosts()
    qps = [link.qp] + [link.connect(f"flow{i}")[0] for i in range(7)]
    for qp in qps:
        link.write(2**30, qp=qp)
    link.run(0.5)
    packets = [qp.stats.packets for qp in qps]
    assert max(packets) - min(packets) <= 2
    per_plane = Counter(ev_of(frame) // 2 for frame in link.data())
    assert min(per_plane[plane] for plane in range(4)) * MTU * 8 / 0.5 > 0.9 * 10e6


@pytest.mark.parametrize(("trimming", "classes"), [(True, {4, 8}), (False, {0})])
def test_the_trimming_switch_picks_the_class_of_data(trimming, classes):
    link = TwoHosts(trimming=trimming)
    link.forward = once(is_packet(1), trimmed if trimming else lambda frame: None)
    link.write(4 * MTU)
    assert link.run().verified()
    assert {L.Ether(frame).tc >> 2 for frame in link.data()} == classes


def test_the_udp_port_can_be_set():
    link = TwoHosts(udp_port=4971)
    link.write(MTU)
    assert link.run().verified()
    assert {L.Ether(frame).dport for _, frame in link.sent + link.answers} == {4971}
