"""What the responder answers, to packets that the test hands it one at a time."""

import pytest
from twohosts import MTU, LoneResponder, marked, trimmed

from mrclab.hosts import layers as L
from mrclab.hosts import wire

AR, RTX = wire.ACK_REQUEST, wire.RETRANSMISSION


def opcodes(answers):
    return [answer.opcode for answer in answers]


def bitmap_psns(sack):
    return {sack.cack_psn + sack.sack_offset + bit for bit in range(64) if sack.bitmap >> bit & 1}


def probe(host, probe_id, stamp=0):
    return host.frame(wire.PROBE, wire.PETH.pack(probe_id, 0, 0, stamp), psn=999)


def test_a_sack_comes_every_few_packets_and_any_sack_restarts_the_count():
    host = LoneResponder(sack_every=3)
    assert [sack.cack_psn for sack in host.arrive(*range(7))] == [2, 5]
    assert len(host.give(host.packet(7, AR))) == 1
    assert [sack.cack_psn for sack in host.arrive(8, 9, 10)] == [10]


def test_a_small_packet_counts_as_a_kilobyte():
    host = LoneResponder(sack_every=1)
    tiny = [host.packet(psn, payload=b"x", opcode=wire.WRITE_ONLY, dmalen=1) for psn in range(1, 5)]
    assert host.give(*tiny[:3]) == []
    assert opcodes(host.give(tiny[3])) == [wire.SACK]


@pytest.mark.parametrize(("flags", "ecn"), [(AR, False), (RTX, False), (0, True)])
def test_ar_rtx_or_a_mark_gets_a_sack_at_once(flags, ecn):
    host = LoneResponder(sack_every=32)
    packet = host.packet(0, flags)
    (sack,) = host.give(marked(packet) if ecn else packet)
    assert (sack[L.SETH].m, sack.rtx) == (ecn, flags == RTX)


def test_an_early_ar_is_answered_again_when_the_gap_closes():
    host = LoneResponder(sack_every=32)
    assert len(host.give(host.packet(2, AR))) == 1
    assert host.arrive(0) == []
    assert [sack.cack_psn for sack in host.arrive(1)] == [2]


def test_the_fields_of_a_sack():
    host = LoneResponder(first_psn=100, sack_every=32)
    host.arrive(100, 101, 104)
    (sack,) = host.give(host.packet(106, AR, ev=5))
    assert (sack.psn, sack.cack_psn, sack.ack_psn_offset, sack.ooo_count) == (101, 101, 5, 2)
    assert bitmap_psns(sack) == {101, 104, 106}
    assert sack.entropy == 5 << 16 | L.Ether(host.packet(106, ev=5)).sport
    assert (sack.dqp, sack.spdcid, sack.dpdcid) == (*[host.qp.remote.qpn] * 2, host.qp.local.qpn)
    assert (sack.tc >> 2, sack[L.UDP].chksum, sack.mpr, sack.cc_type) == (wire.DSCP_CONTROL, 0, 0, 0)


def test_the_specifications_bitmap_example():
    host = LoneResponder(first_psn=406, sack_every=4)
    host.give(*(host.packet(psn, AR) for psn in range(800, 806)))  # the bitmap moves on, past 673
    (sack,) = host.arrive(673, 704, 705, 680)
    assert (sack.cack_psn, sack.sack_offset, sack.ack_psn_offset) == (405, 268, 275)
    assert bitmap_psns(sack) == {673, 680, 704, 705}


def test_the_bitmap_steps_up_by_64_and_stops_at_the_newest_packet():
    host = LoneResponder(first_psn=1)
    sacks = host.give(*(host.packet(psn, AR) for psn in range(200, 195, -1)))
    assert [sack.sack_offset for sack in sacks] == [0, 64, 128, 136, 136]


def test_rcvd_bytes_counts_only_new_whole_packets():
    host = LoneResponder(sack_every=32)
    host.give(host.packet(0), host.packet(0), trimmed(host.packet(1)))
    (sack,) = host.give(host.packet(2, AR))
    nominal = L.Ether(host.packet(0))[L.UDP].len + 40
    assert sack.rcvd_bytes == -(-2 * nominal // 256)


@pytest.mark.parametrize(("psn", "answers"), [(0, [wire.SACK, wire.ACK]), (5, [wire.SACK])])
def test_a_duplicate_is_acknowledged_but_not_placed(psn, answers):
    host = LoneResponder()
    host.give(host.packet(psn, payload=b"a" * MTU))
    assert opcodes(host.give(host.packet(psn, payload=b"b" * MTU))) == answers
    assert host.memory.data == b"a" * MTU


def test_the_edges_of_the_psn_window():
    host = LoneResponder(mpr=1)
    assert host.give(host.packet(128, AR), host.packet(2**23 - 2, AR)) == []
    assert host.agent.counters() == {"outside_psn_window": 2}
    assert [sack.ooo_count for sack in host.give(host.packet(127, AR))] == [1]
    assert opcodes(host.arrive(2**23 + 1)) == [wire.SACK, wire.ACK]  # far behind, so a duplicate


def test_a_trimmed_packet_is_neither_placed_nor_received():
    host = LoneResponder()
    (nack,) = host.give(trimmed(host.packet(0, RTX, b"a" * MTU, ev=3)))
    assert (nack.opcode, nack.psn, nack.rtx, nack.entropy) == (wire.NACK, 0, 1, wire.entropy_of(3))
    assert host.memory.data == bytes(MTU)
    (sack,) = host.give(probe(host, 1))
    assert (sack.cack_psn, sack.ooo_count) == (wire.PSN_MASK, 0)


def test_a_probe_gets_a_full_sack_with_its_id():
    host = LoneResponder()
    host.arrive(0, 1, 3)
    (sack,) = host.give(probe(host, 0xBEEF))
    assert (sack.pr, sack.ack_psn_offset & 0xFFFF, sack.psn) == (1, 0xBEEF, 0)
    assert (sack.cack_psn, bitmap_psns(sack)) == (1, {1, 3})


def test_a_timestamp_is_echoed():
    host = LoneResponder()
    stamped = host.packet(0, AR, b"a" * MTU, stamp=11)
    answers = host.give(stamped, trimmed(host.packet(1, stamp=22)), probe(host, 1, 33))
    assert [answer.tx_timestamp for answer in answers] == [11, 22, 33]
    assert host.memory.data == b"a" * MTU
    assert host.give(host.packet(1, AR))[0].tx_timestamp == 0


def test_a_transport_ack_waits_for_the_whole_message():
    host = LoneResponder(sack_every=32)
    assert host.give(host.packet(1, payload=b"end", opcode=wire.WRITE_LAST, dmalen=MTU + 3)) == []
    (ack,) = host.give(host.packet(0, opcode=wire.WRITE_FIRST, dmalen=MTU + 3))
    assert (ack.opcode, ack.psn, ack.syndrome, ack.msn) == (wire.ACK, 1, 0x1F, 1)


@pytest.mark.parametrize(
    ("opcode", "length", "dmalen"),
    [
        (wire.WRITE_FIRST, MTU - 4, 3 * MTU),
        (wire.WRITE_FIRST, MTU, 100),
        (wire.WRITE_MIDDLE, MTU + 4, 3 * MTU),
        (wire.WRITE_MIDDLE, MTU, 2**31 + 1),
        (wire.WRITE_LAST, 0, 2 * MTU),
        (wire.WRITE_LAST, 8, MTU + 4),
        (wire.WRITE_ONLY, 8, 4),
        (wire.WRITE_ONLY_IMM, 4, 8),
    ],
)
def test_a_length_that_belies_the_opcode_or_dmalen_is_refused(opcode, length, dmalen):
    host = LoneResponder()
    (nak,) = host.give(host.packet(0, payload=b"a" * length, opcode=opcode, dmalen=dmalen))
    assert nak.syndrome == wire.NAK_INVALID_REQUEST
    assert host.qp.error and host.memory.data == bytes(MTU)


@pytest.mark.parametrize("opcode", [0xC4, 0xCC, 0xD3], ids=["send", "read", "atomic"])
def test_an_unsupported_opcode_ends_the_connection(opcode):
    host = LoneResponder()
    answers = host.give(host.frame(opcode, bytes(20)), host.packet(0, payload=b"a" * MTU))
    assert [nak.syndrome for nak in answers] == [wire.NAK_INVALID_REQUEST] * 2
    assert host.qp.error and host.memory.data == bytes(MTU)


def test_one_immediate_too_many_is_refused():
    host = LoneResponder(sack_every=32)
    early = [host.packet(psn, payload=b"", opcode=wire.WRITE_ONLY_IMM, dmalen=0) for psn in range(1, 34)]
    assert host.give(*early[:32]) == []
    assert [nak.syndrome for nak in host.give(early[32])] == [wire.NAK_INVALID_REQUEST]


def test_endpoint_requests_are_answered_with_their_id():
    host = LoneResponder()
    for operation, dscp in ((wire.EV_PROBE, wire.DSCP_TRIMMABLE), (wire.PORT_STATUS, wire.DSCP_CONTROL)):
        erth = wire.ERTH.pack(operation, 0xF, 44)
        (reply,) = host.give(host.frame(wire.ENDPOINT_REQUEST, erth, 77, dscp=dscp, qpn=2))
        assert (reply.dqp, reply.psn, reply.op, reply.tx_timestamp) == (2, 77, operation, 44)
        assert reply.tc >> 2 == wire.DSCP_CONTROL


def penalties(host, trimmed_evs, dscp=wire.DSCP_TRIMMED_LASTHOP, rtts=4, packets=16):
    """Of the SACKs in the last of several round trips, each with trims on these EVs."""
    for _ in range(rtts):
        host.now += 1.01 * host.link.rtt
        psn = host.qp.responder.arrived.cack + 1
        host.give(*(trimmed(host.packet(psn, ev=ev), dscp) for ev in trimmed_evs))
        sacks = host.give(*(host.packet(psn + i, AR) for i in range(packets)))
    return [sack.rcv_cwnd_pen for sack in sacks]


def test_an_incast_brings_a_penalty_that_fades():
    host = LoneResponder()
    during = penalties(host, [0, 2, 4, 6])
    host.now += 100 * host.link.rtt
    assert 0 < sum(during) < len(during) / 2
    assert not any(penalties(host, [], rtts=1))


def test_no_penalty_while_the_ports_have_room():
    assert not any(penalties(LoneResponder(), [0, 2, 4, 6], packets=6))


def test_no_penalty_for_one_slow_port_for_fabric_trims_or_when_switched_off():
    assert not any(penalties(LoneResponder(), [0, 1]))
    assert not any(penalties(LoneResponder(), [0, 2, 4, 6], wire.DSCP_TRIMMED))
    assert not any(penalties(LoneResponder(incast_penalty=False), [0, 2, 4, 6]))
