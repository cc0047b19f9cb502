"""What a host does with frames that it should never have been sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twohosts import MTU, TwoHosts, once, psn_of

from mrclab.hosts import layers as L
from mrclab.hosts import wire
from mrclab.hosts.memory import Buffer, Pattern
from mrclab.hosts.verbs import Write


@pytest.mark.parametrize(("shift", "key_change"), [(-1, 0), (1, 0), (2**40, 0), (0, 1)])
def test_a_write_outside_registered_memory_is_refused_and_counted(shift, key_change):
    link, memory = TwoHosts(), Buffer(100)
    region = link.b.register(memory)
    link.qp.post(Write(Buffer(b"x" * 100), 0, 100, region.address + shift, region.key ^ key_change), 0)
    link.run()
    assert memory.data == bytes(100)
    assert link.b.counters() == {"access_violation": 1}
    assert L.Ether(link.answers_of(wire.ACK)[0]).syndrome == wire.NAK_REMOTE_ACCESS
    assert "outside the registered memory" in link.logged("completion")[0].data["error"]


def test_a_packet_placed_at_the_wrong_address_fails_verification():
    def misplace(frame):
        packet = L.Ether(frame)
        packet[L.RETH].va += MTU
        packet[L.BTH].icrc = None
        return bytes(packet)

    link = TwoHosts()
    link.forward = once(lambda frame: psn_of(frame) == 3, misplace)
    link.write(10 * MTU)
    link.run()
    assert link.logged("flow_done")[0].data["error"] is None
    assert not link.verified()


def test_the_pattern_notices_gaps_repeats_and_other_flows():
    source = Pattern(300, 5)

    def fill(offsets, source=source):
        target = Pattern(300, 5)
        for offset in offsets:
            target.write(offset, source.read(offset, 100))
        return target.holds(300)

    assert fill([200, 0, 100])
    assert not fill([200, 0])
    assert not fill([200, 200, 0, 100])
    assert not fill([0, 100, 200], Pattern(300, 6))


def test_a_corrupt_payload_is_counted_and_resent():
    link = TwoHosts()
    link.forward = once(wire.is_data, lambda frame: frame[:500] + bytes([frame[500] ^ 4]) + frame[501:])
    link.write(10 * MTU)
    assert link.run().verified()
    assert link.b.counters() == {"bad_icrc": 1}


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 170), st.binary(max_size=4), st.booleans()), max_size=30
    )
)
def test_damaged_frames_harm_nothing(damages):
    link = TwoHosts()
    link.write(60 * MTU)
    link.run(2 * link.rtt)
    frames = [(link.b, frame) for _, frame in link.sent] + [(link.a, frame) for _, frame in link.answers]
    for choice, place, junk, truncate in damages:
        agent, frame = frames[choice % len(frames)]
        agent.receive(frame[:place] + junk + (b"" if truncate else frame[place + len(junk) :]), 1, link.now)
    assert link.run().verified()


@settings(max_examples=300)
@given(
    st.sampled_from([*range(0xC5, 0xCD), 0xD1, *range(0xD8, 0xE0)]),
    st.integers(0, 255),
    st.integers(0, 40),
    st.binary(max_size=48),
    st.booleans(),
)
def test_nonsense_with_a_right_icrc_never_raises(opcode, flags, psn, body, to_endpoint):
    link = TwoHosts()
    link.write(30 * MTU)
    link.run(link.rtt)
    for agent, qp in ((link.a, link.peer_qp), (link.b, link.qp)):
        qpn = wire.ENDPOINT_QPN if to_endpoint else qp.remote.qpn
        agent.receive(qp.peer.route(0).frame(46, opcode, qpn, flags, psn, body), 1, link.now)
    link.run()
    assert len(link.logged("flow_done")) == 1
    assert link.target.wrong_writes == 0
