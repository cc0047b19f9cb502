"""The header views against scapy's layers, and the PSN window against a set."""

from ipaddress import IPv6Address

from hypothesis import given
from hypothesis import strategies as st

from mrclab.hosts import layers as L
from mrclab.hosts import wire

SOURCE, TARGET = IPv6Address("fd00:0:1::1").packed, IPv6Address("fd00:0:2::3").packed
PATH = IPv6Address("fcbb:bb00:1001:1801:1002:3::").packed
psns = st.integers(100, 2**26) | st.integers(2**24 - 100, 2**24 + 100)


def bits(n):
    return st.integers(0, 2**n - 1)


def sent(opcode, header, payload=b""):
    frame = wire.Route(1, SOURCE, TARGET, PATH, 0).frame(wire.DSCP_CONTROL, opcode, 5, 0, 0, header, payload)
    return wire.parse(frame, TARGET), L.Ether(frame)


@given(
    psns, bits(12), bits(64), st.booleans(), bits(16), bits(10), st.sampled_from(wire.Mark), bits(7), bits(40)
)
def test_a_sack_reads_back_and_is_what_scapy_sees(
    cack, skip, bitmap, is_probe, number, ev, mark, penalty, rcvd
):
    trigger = number if is_probe else cack + number % 4096 - 50
    header = wire.SackHeader.pack(
        requester_qpn=0x10001,
        responder_qpn=2,
        cack=cack,
        bitmap_start=cack + skip,
        bitmap=bitmap,
        ooo_count=skip,
        is_probe_reply=is_probe,
        trigger=trigger,
        entropy=wire.entropy_of(ev),
        mark=mark,
        timestamp=number,
        rcv_cwnd_pen=penalty,
        rcvd_bytes=rcvd,
    )
    packet, seen = sent(wire.SACK, header)
    sack = wire.SackHeader(packet, near=cack - 99)
    assert (sack.cack, sack.bitmap_start, sack.bitmap, sack.ooo_count) == (cack, cack + skip, bitmap, skip)
    assert (sack.probe_id, sack.trigger) == ((trigger, None) if is_probe else (None, trigger))
    assert (sack.ev, sack.mark, sack.timestamp, sack.rcv_cwnd_pen) == (ev, mark, number, penalty)
    assert 0 <= sack.rcvd_bytes(near=max(rcvd - 10**6, 0)) - rcvd < 256 and not sack.restore_cwnd
    assert (seen.m, seen.pr, seen.cack_psn, seen.rcv_cwnd_pen) == (
        mark.value,
        is_probe,
        cack % 2**24,
        penalty,
    )


@given(bits(64), bits(32), bits(31), st.none() | bits(32), st.binary(max_size=9))
def test_a_write_reads_back(address, key, size, immediate, payload):
    opcode = wire.WRITE_LAST if immediate is None else wire.WRITE_LAST_IMM
    header = wire.WriteHeader.pack(0x10003, 4, address, key, size, immediate)
    packet, seen = sent(opcode, header, payload)
    write = wire.WriteHeader(packet)
    assert (
        (write.address, write.key, write.message_bytes)
        == (address, key, size)
        == (seen.va, seen.rkey, seen.dmalen)
    )
    assert (write.immediate, write.payload, seen.msn, seen.rqmsn) == (immediate, payload, 3, 4)
    assert packet.nominal_bytes == wire.nominal_bytes(len(header), len(payload))


@given(st.sets(st.integers(1, 15)), bits(16))
def test_a_port_status_reads_back(planes, timestamp):
    packet, _ = sent(wire.ENDPOINT_REQUEST, wire.EndpointRequest.pack(wire.PORT_STATUS, planes, timestamp))
    request = wire.EndpointRequest(packet)
    response = wire.EndpointResponse(sent(wire.ENDPOINT_RESPONSE, wire.EndpointResponse.pack(request))[0])
    assert (request.planes_up, response.operation, response.timestamp) == (
        planes,
        wire.PORT_STATUS,
        timestamp,
    )


@given(psns, st.lists(st.integers(-5, 200)), st.integers(-70, 220))
def test_the_window_is_a_set(first, offsets, start):
    window, arrived = wire.PsnWindow(cack=first - 1), set(range(first - 100, first))
    for psn in (first + offset for offset in offsets):
        window.add(psn)
        arrived.add(psn)
        while window.cack + 1 in window:
            window.advance()
    assert {psn for psn in range(first - 100, first + 300) if psn in window} == arrived
    assert window.cack + 1 not in arrived and window.highest == max(arrived)
    assert window.out_of_order == sum(psn > window.cack for psn in arrived)
    assert window.bitmap(first + start) == sum(2**i for i in range(64) if first + start + i in arrived)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), bits(64), st.integers(0, 120))))
def test_merging_reports_each_psn_once_and_none_that_was_not_sent(sacks):
    window, known = wire.PsnWindow(cack=0), {0}
    for cack, start, bitmap, trigger in sacks:
        said = {*range(cack + 1), trigger, *(start + i for i in range(64) if (bitmap >> i) & 1)}
        new = said.intersection(range(100)) - known
        assert window.merge(cack, start, bitmap, trigger, end=100) == sorted(new, reverse=True)
        known |= new
