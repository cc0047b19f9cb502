"""The frames, read and rebuilt by scapy's own RoCE layers; and go-back-N, packet by packet."""

import struct

import pytest
from ends import Connected
from scapy.contrib.roce import AETH, BTH, cnp
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6

from mrclab.hosts.memory import Buffer
from mrclab.hosts.verbs import Write
from mrclab.spec.transport import TransportSpec

MTU = 4096


class Ends(Connected):
    def __init__(self, **params):
        super().__init__(TransportSpec(name="roce", params={"first_psn": 0, **params}))

    def write(self, size, immediate=None):
        self.region = self.b.register(Buffer(size))
        self.peer.post_receive(0, self.now)
        self.qp.post(Write(Buffer(size), 0, size, self.region.address, self.region.key, immediate), self.now)
        return self.sent()

    def deliver(self, *frames):
        """Returns the answers, which h1 has then had too."""
        for frame in frames:
            self.b.receive(frame, 1, self.now)
        answers = [frame for _, _, frame in self.b.poll(self.now)]
        for answer in answers:
            self.a.receive(answer, 1, self.now)
        return answers


def read(frame):
    packet, rebuilt = IPv6(frame[14:]), IPv6(frame[14:])
    rebuilt[BTH].icrc = None
    assert bytes(rebuilt) == frame[14:], "scapy computes another iCRC"
    assert (packet.nh, packet[UDP].dport, packet[UDP].chksum) == (17, 4791, 0)
    return packet


def marked(frame):
    return frame[:15] + bytes([frame[15] | 0x30]) + frame[16:]


def test_a_write_is_rc_with_one_reth_on_one_path():
    ends = Ends()
    frames = ends.write(2 * MTU + 5, immediate=7)
    first, middle, last = packets = [read(frame) for frame in frames]
    assert [(p[BTH].opcode, p[BTH].psn) for p in packets] == [(0x06, 0), (0x07, 1), (0x09, 2)]
    assert len({(p.fl, p[UDP].sport) for p in packets}) == 1 and {p.tc for p in packets} == {2}
    assert bytes(first[BTH].payload) == struct.pack("!QII", *ends.region) + bytes(MTU)
    assert len(bytes(middle[BTH].payload)) == MTU
    assert bytes(last[BTH].payload) == (7).to_bytes(4) + bytes(8) and last[BTH].padcount == 3

    ack = read(ends.deliver(*frames)[-1])
    assert (ack.tc >> 2, ack[BTH].psn, ack[AETH].syndrome, ack[AETH].msn) == (46, 2, 0x1F, 1)


def test_marks_bring_one_cnp_per_interval_and_the_rate_halves_then_recovers():
    ends = Ends()
    answers = [read(frame) for frame in ends.deliver(*map(marked, ends.write(4 * MTU)))]
    (notice,) = (packet for packet in answers if packet[BTH].opcode == 0x81)
    assert notice.tc >> 2 == 46
    assert bytes(notice)[48:-4] == bytes(cnp(notice[BTH].dqpn).self_build() + bytes(16))
    assert ends.qp.gauges() == {"rate_bps": 50e9}
    assert len(ends.write(99 * MTU)) == pytest.approx(ends.rtt * 50e9 / 8 / MTU, abs=2)

    dcqcn = ends.qp.requesters[0].dcqcn
    dcqcn.advance(ends.now + 100 * ends.rtt)
    assert dcqcn.rate_bps == 100e9 and dcqcn.alpha < 1


def test_a_gap_brings_one_nak_and_all_after_it_is_resent():
    ends = Ends()
    frames = ends.write(5 * MTU)
    ends.deliver(frames[0])
    (nak,) = map(read, ends.deliver(*frames[2:]))
    assert (nak[AETH].syndrome, nak[BTH].psn) == (0x60, 1)
    again = ends.sent()
    assert [read(frame)[BTH].psn for frame in again] == [1, 2, 3, 4]
    ends.deliver(*again)
    assert not ends.qp.send_queue.unfinished
    assert (ends.qp.stats.retransmits, ends.peer.stats.out_of_order) == (4, 3)


def test_a_lost_tail_waits_for_the_timeout():
    ends = Ends()
    frames = ends.write(2 * MTU)
    ends.deliver(frames[0])
    assert not ends.sent(rtts=15)
    ends.deliver(*ends.sent(rtts=2))
    assert not ends.qp.send_queue.unfinished and ends.qp.stats.timeouts == 1


def test_a_damaged_frame_is_counted_and_a_misplaced_opcode_refused():
    ends = Ends()
    first, middle, _ = ends.write(3 * MTU)
    assert not ends.deliver(first[:-9] + b"x" + first[-8:])
    early = read(middle)
    early[BTH].psn, early[BTH].icrc = 0, None
    ends.deliver(middle[:14] + bytes(early))
    assert ends.b.counters() == {"bad_icrc": 1, "bad_opcode_sequence": 1}
    assert "the request was invalid" in ends.qp.error
