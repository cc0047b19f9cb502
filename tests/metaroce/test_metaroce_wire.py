"""The frames, and the protocol packet by packet, with the test carrying each one."""

import zlib
from random import Random

import pytest
from ends import Connected
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6

from mrclab.hosts import wire
from mrclab.hosts.memory import Buffer
from mrclab.hosts.metaroce import packets
from mrclab.hosts.metaroce.packets import BODY, Ack, Data
from mrclab.hosts.verbs import Write
from mrclab.spec.transport import TransportSpec

MTU = 4096
HERE, THERE = bytes(range(16)), bytes(range(16, 32))
FRAMER = packets.Framer(HERE, THERE, planes=1)


def fields(*widths):
    return st.tuples(*(st.integers(0, 2**width - 1) for width in widths))


class Ends(Connected):
    def __init__(self, sender="h1", receiver=None, **params):
        spec = TransportSpec(name="metaroce", params={"first_msn": 0, "flows": 2, "flow_window": 4, **params})
        super().__init__(spec, sender, receiver)

    def write(self, size, immediate=None):
        self.data, self.memory = Random(size).randbytes(size), Buffer(size)
        self.region = self.b.register(self.memory)
        self.peer.post_receive(0, self.now)
        self.qp.post(Write(Buffer(self.data), 0, size, *self.region[:2], immediate), self.now)
        return self.sent()

    def answers(self, *frames):
        for frame in frames:
            self.b.receive(frame, 1, self.now)
        return [frame for _, _, frame in self.b.poll(self.now)]

    def deliver(self, *frames):
        """Returns the ACKs, which the sender has then had too."""
        answers = self.answers(*frames)
        for answer in answers:
            self.a.receive(answer, 1, self.now)
        return [read(answer).header for answer in answers]

    def holds(self, posn):
        return self.memory.read(posn * MTU, MTU) == self.data[posn * MTU : (posn + 1) * MTU]

    def received(self):
        return [event.data["immediate"] for event in self.b.take_events() if event.kind == "completion"]

    def windows(self):
        return [flow.window for flow in self.qp.requester.flows.values()]


def read(frame):
    return packets.parse(frame, frame[38:54])


def altered(frame, **changes):
    """With a good mCRC."""
    arrival = read(frame)
    layout = packets.DATA_HEADERS if isinstance(arrival.header, Data) else packets.ACK_HEADERS
    headers = layout.pack(*arrival.header._replace(**changes))
    return packets.Framer(frame[22:38], frame[38:54], 1).frame(1, arrival.entropy, headers, arrival.rest)


def marked(frame):
    return frame[:15] + bytes([frame[15] | 0x30]) + frame[16:]


@given(fields(12, 24, 24, 16, 16), fields(16, 16, 16, 32, 32, 64, 32, 32), st.binary(max_size=64))
def test_data_survives_the_wire(before, after, payload):
    pad = -len(payload) & 3
    header = Data(packets.WRITE, *before, packets.ACK_REQUEST | pad, *after)
    frame = FRAMER.frame(1, 0xC123, packets.DATA_HEADERS.pack(*header), payload + bytes(pad))
    assert packets.parse(frame, THERE) == (header, payload, HERE, 0xC123, False)
    assert packets.parse(marked(frame) + b"Ethernet padding", THERE) == (header, payload, HERE, 0xC123, True)


@given(fields(12, 24, 24, 4, 16, 16, 8, 16, 16, 16, 32), st.integers(0, 2**256 - 1))
def test_an_ack_survives_the_wire(values, bits):
    header = Ack(packets.ACK, *values)
    frame = FRAMER.frame(1, 0xC000, packets.ACK_HEADERS.pack(*header), packets.pack_bits(bits))
    arrival = packets.parse(frame, THERE)
    assert (arrival.header, packets.unpack_bits(arrival.rest)) == (header, bits)


@given(st.integers(0, 2**40), st.integers(-0x8000, 0x7FFF))
def test_sixteen_bits_give_back_the_nearest_number(near, distance):
    assert packets.unwrap(near + distance & packets.MASK, near) == near + distance


def test_a_write_is_udp_that_no_switch_trims_and_every_packet_says_where_it_goes():
    ends = Ends()
    frames = ends.write(5 * MTU + 5, immediate=7)
    for frame in frames:
        packet = IPv6(frame[14:])
        assert (packet.nh, packet[UDP].dport, packet[UDP].len) == (17, 2766, len(frame) - 54)
        assert packet.tc == wire.DSCP_NO_TRIM << 2 | wire.ECN_CAPABLE and packet[UDP].sport >= 49152
        assert frame[-4:] == zlib.crc32(frame[BODY:-4]).to_bytes(4, "little")
    headers = [read(frame).header for frame in frames]
    assert {(h.address, h.key, h.size, h.msn) for h in headers} == {(*ends.region, 0)}
    assert [(h.posn, h.opcode) for h in headers] == [*((posn, 0xC7) for posn in range(5)), (5, 0xC2)]
    assert read(frames[-1]).rest == (7).to_bytes(4) + ends.data[-5:]


def test_each_flow_has_its_own_entropy_and_sequence_space_and_acks_follow_it():
    ends = Ends(first_fsn=0xFFFE)
    frames = ends.write(8 * MTU)
    sent = [(arrival.header.flow, arrival.header.fsn) for arrival in map(read, frames)]
    assert sent == [(flow, fsn) for flow in (0, 1) for fsn in (0xFFFE, 0xFFFF, 0, 1)]
    entropies = [read(frame).entropy for frame in frames]
    assert entropies == [entropies[0]] * 4 + [entropies[0] + 1] * 4
    assert [read(answer).entropy for answer in ends.answers(*frames)] == entropies


def test_packets_are_placed_as_they_come_and_messages_complete_in_order():
    ends = Ends()
    first = ends.write(3 * MTU, immediate=1)
    ends.answers(first[2])
    assert [ends.holds(posn) for posn in range(3)] == [False, False, True]
    ends.answers(*ends.write(MTU, immediate=2), first[0])
    assert ends.holds(0) and not ends.received()
    assert ends.deliver(first[1])[0].delivered_msn == 1 and ends.received() == [1, 2]
    assert not ends.qp.send_queue.unfinished


def test_order_across_flows_means_nothing():
    ends = Ends()
    frames = ends.write(8 * MTU)
    assert {ack.status for ack in ends.deliver(*frames[4:], *frames[:4])} == {packets.IN_ORDER}
    assert (ends.qp.stats.retransmits, ends.peer.stats.out_of_order) == (0, 4)


def test_a_gap_in_a_flow_is_resent_once_and_costs_only_that_flow():
    ends = Ends()
    frames = ends.write(8 * MTU)
    *_, sack = answers = ends.answers(frames[0], *frames[2:4])
    assert (read(sack).header.cumulative_fsn, read(sack).header.max_fsn) == (0, 3)
    assert read(sack).rest == (0b110).to_bytes(4)
    for answer in answers:
        ends.a.receive(answer, 1, ends.now)
    (again,) = ends.sent(0.5)
    header = read(again).header
    assert (header.flow, header.fsn, header.posn) == (0, 1, 1) and header.flags & packets.RETRANSMISSION
    assert read(again).entropy == read(frames[1]).entropy and ends.windows() == [3, 4]
    ends.deliver(again, again, *frames[4:])
    assert all(map(ends.holds, range(8))) and ends.peer.stats.duplicates == 1


def test_a_silent_flow_stops_at_its_window_and_retries_with_new_entropy():
    ends = Ends()
    frames = ends.write(200 * MTU)
    silent = [frame for frame in frames if read(frame).header.flow == 0]
    retries = []
    for _ in range(10):
        ends.deliver(*(frame for frame in frames if read(frame).header.flow == 1))
        frames = ends.sent(0.5)
        assert frames
        retries += [read(frame) for frame in frames if read(frame).header.flow == 0]
    assert retries and all(r.header.fsn == 0 and r.header.flags & packets.BY_TIMEOUT for r in retries)
    assert len({read(silent[0]).entropy, *(retry.entropy for retry in retries)}) == 1 + len(retries)


def test_marks_shrink_the_marked_flow():
    ends = Ends()
    frames = ends.write(8 * MTU)
    assert [ack.marks for ack in ends.deliver(frames[4], *map(marked, frames[5:7]))] == [0, 1, 1]
    assert ends.windows() == [4, 2]


@pytest.mark.parametrize(("rate_hint", "hints"), [(True, [100, 50, 34, 50]), (False, [0] * 4)])
def test_the_hint_shares_the_receivers_rate_among_those_with_more_to_send(rate_hint, hints):
    first = Ends(rate_hint=rate_hint)
    senders = [first, Ends("h2", first.b), Ends("h4", first.b)]
    writes = [ends.write(3 * MTU) for ends in senders]
    seen = [ends.deliver(frames[0])[0].rate_hint for ends, frames in zip(senders, writes, strict=True)]
    assert [*seen, first.deliver(*writes[0][1:])[-1].rate_hint] == hints


def test_a_lower_hint_brings_the_window_down():
    def window_after(hint):
        ends = Ends()
        frames = ends.write(200 * MTU)
        for _ in range(3):
            for answer in ends.answers(*frames):
                ends.a.receive(altered(answer, rate_hint=hint), 1, ends.now)
            frames = ends.sent()
        assert sum(ends.windows()) == ends.qp.requester.window.packets
        return sum(ends.windows())

    assert window_after(25) <= window_after(100) / 3


@pytest.mark.parametrize(
    ("damage", "counter"),
    [
        (lambda frame: frame[:40], "too_short"),
        (lambda frame: frame[:200], "bad_length"),
        (lambda frame: frame[:-9] + bytes([frame[-9] ^ 1]) + frame[-8:], "bad_mcrc"),
        (lambda frame: frame[:53] + b"\xee" + frame[54:], "wrong_address"),
        (lambda frame: altered(frame, opcode=0x06), "unknown_transport"),
        (lambda frame: altered(frame, flow=0x1000), "bad_version"),
        (lambda frame: altered(frame, qpn=999), "unknown_qp"),
        (lambda frame: altered(frame, source_qpn=999), "unknown_qp"),
    ],
)
def test_a_malformed_frame_is_counted_and_does_no_harm(damage, counter):
    ends = Ends()
    (frame,) = ends.write(MTU)
    assert not ends.answers(damage(frame)) and ends.b.counters() == {counter: 1} and not ends.holds(0)
    ends.deliver(frame)
    assert ends.holds(0) and not ends.qp.send_queue.unfinished


@pytest.mark.parametrize("opcode", [0xC0, 0xDE])
@pytest.mark.parametrize("length", [packets.BASE_HEADER.size, None])
def test_an_unsupported_opcode_gets_a_nak_from_the_base_header_alone(opcode, length):
    ends = Ends()
    (frame,) = ends.write(MTU)
    headers = bytes([opcode]) + frame[BODY + 1 : -4]
    (nak,) = ends.deliver(packets.Framer(frame[22:38], frame[38:54], 1).frame(1, 1, headers[:length], b""))
    assert (nak.status, nak.qpn) == (packets.NAK_INVALID_REQUEST, ends.qp.local.qpn)
    assert "unsupported opcode" in ends.peer.error and "invalid" in ends.qp.error and not ends.holds(0)


@pytest.mark.parametrize("supported", [1, 3])
def test_packets_of_a_refused_flow_go_again_on_a_lower_one(supported):
    ends = Ends(receiver=Ends(flows=supported).b, flows=8)
    frames = ends.write(100 * MTU)
    naks = [ack for ack in ends.deliver(*frames) if ack.status == packets.NAK_UNSUPPORTED_FLOW]
    assert naks and all(nak.flow >= nak.rate_hint == supported for nak in naks)
    while frames := ends.sent():
        assert all(read(frame).header.flow < supported for frame in frames)
        assert sum(ends.windows()) == ends.qp.requester.window.packets
        ends.deliver(*frames)
    assert all(map(ends.holds, range(100))) and not ends.qp.send_queue.unfinished and not ends.qp.error
    assert (ends.qp.stats.retransmits, ends.qp.stats.timeouts) == (len(naks), 0)


def test_a_nak_that_refuses_flow_0_is_ignored():
    ends = Ends()
    (answer,) = ends.answers(*ends.write(MTU))
    ends.a.receive(altered(answer, status=packets.NAK_UNSUPPORTED_FLOW), 1, ends.now)
    assert not ends.sent(0.1) and not ends.qp.error
    ends.a.receive(answer, 1, ends.now)
    assert not ends.qp.send_queue.unfinished


def test_the_responder_stops_waiting_for_what_una_skips():
    ends = Ends(first_fsn=0xFFFE)
    frames = ends.write(4 * MTU)

    def answer(frame, **changes):
        ack = read(ends.answers(altered(frame, **changes))[0]).header
        return ack.status, ack.cumulative_fsn

    assert answer(frames[0], fsn=0x4000, una=0x10) == (packets.IN_ORDER, 0xFFFD)  # dropped, so not applied
    assert answer(frames[2], una=0) == (packets.IN_ORDER, 0)
    assert answer(frames[3], una=0xFFFE) == (packets.IN_ORDER, 1) and ends.holds(3)  # it may lag


@pytest.mark.parametrize("lie", [{"flow": 9}, {"max_fsn": 9}, {"cumulative_fsn": 9}, {"delivered_msn": 9}])
def test_an_ack_of_what_was_never_sent_is_counted(lie):
    ends = Ends()
    (answer,) = ends.answers(*ends.write(MTU))
    ends.a.receive(altered(answer, **lie), 1, ends.now)
    assert ends.a.counters() == {"bad_ack": 1} and ends.qp.send_queue.unfinished


@pytest.mark.parametrize("lie", [{"posn": 2}, {"size": 100}, {"opcode": packets.WRITE_IMM_LAST}])
def test_a_packet_that_does_not_fit_its_message_is_refused(lie):
    ends = Ends()
    ends.deliver(altered(ends.write(2 * MTU)[0], **lie))
    assert "the request was invalid" in ends.qp.error and ends.memory.read(0, 2 * MTU) == bytes(2 * MTU)


@pytest.mark.parametrize("seed", range(60))
def test_any_header_with_a_good_mcrc_is_survived(seed):
    rng, ends = Random(seed), Ends()

    def scrambled(frame):
        body = bytearray(frame[BODY:-4])
        for _ in range(rng.randrange(3)):
            body[rng.randrange(min(len(body), 48))] = rng.choice([0, 1, 255, rng.randrange(256)])
        return frame[:BODY] + body + zlib.crc32(body).to_bytes(4, "little")

    frames = ends.write(12 * MTU, immediate=1)
    for _ in range(4):
        for answer in ends.answers(*map(scrambled, frames)):
            ends.a.receive(scrambled(answer), 1, ends.now)
        frames = ends.sent(2)
        assert sum(ends.windows()) == ends.qp.requester.window.packets > 0
    assert sum(ends.peer.stats.bytes_per_plane) <= ends.qp.stats.packets * MTU
