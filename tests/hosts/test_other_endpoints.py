"""What an endpoint that is not ours may send, by the specification, and the answers that it must get."""

from ipaddress import IPv6Address

import pytest
from twohosts import MTU, LoneResponder, TwoHosts, opcode_of, trimmed

from mrclab.hosts import layers as L
from mrclab.hosts import wire


def changed(frame, **fields):
    """With other values in its BTH, or with another `label`, and a good iCRC."""
    packet = L.Ether(frame)
    label = fields.pop("label", packet.fl)
    packet.fl = packet.payload.payload.fl = label
    for name, value in {**fields, "icrc": None}.items():
        setattr(packet[L.BTH], name, value)
    return bytes(packet)


def endpoint_request(route, operation, request_id, mask=0):
    erth = wire.ERTH.pack(operation, mask, 0)
    return route.frame(wire.DSCP_CONTROL, wire.ENDPOINT_REQUEST, wire.ENDPOINT_QPN, 0, request_id, erth)


def responses(agent, frame, plane):
    agent.receive(frame, plane, 0.0)
    return [(port, L.Ether(frame)) for port, _, frame in agent.poll(0.0)]


def test_an_ev_probe_may_carry_any_entropy():
    link = TwoHosts()
    probe = changed(endpoint_request(link.qp.peer.route(5), wire.EV_PROBE, 9), label=0xA0100)
    ((port, response),) = responses(link.b, probe, 3)
    assert (port, response.opcode, response.psn) == (3, wire.ENDPOINT_RESPONSE, 9)


@pytest.mark.parametrize("source", ["fd00:0:1::2", "fd00:99::1"], ids=["a host of the fabric", "a stranger"])
def test_an_endpoint_request_needs_no_connection(source):
    link = TwoHosts()
    route = wire.Route(2, IPv6Address(source).packed, link.b.nic.address, None, 2)
    ((port, response),) = responses(link.b, endpoint_request(route, wire.EV_PROBE, 9), 2)
    assert (port, response.psn, response[L.UDP].underlayer.dst) == (2, 9, source)


def test_a_request_id_says_nothing_of_which_port_status_is_newer():
    link = TwoHosts()
    for request_id, mask in [(0x5000, 0b1110), (7, 0b1111)]:
        responses(link.b, endpoint_request(link.qp.peer.route(2), wire.PORT_STATUS, request_id, mask), 2)
        assert link.peer_qp.peer.port_is_up(1) == bool(mask & 1)


def test_a_port_status_that_arrives_late_is_put_right():
    link = TwoHosts()
    link.extra_delay = lambda frame: (
        5 * link.rtt * (link.now == 0 and opcode_of(frame) == wire.ENDPOINT_REQUEST)
    )
    link.a.set_carrier(1, False, link.now)
    link.run(link.rtt)
    link.a.set_carrier(1, True, link.now)
    assert link.run(20 * link.rtt).peer_qp.peer.port_is_up(1)


def test_a_trimmed_probe_gets_a_sack_that_reports_congestion():
    host = LoneResponder()
    (sack,) = host.give(trimmed(host.frame(wire.PROBE, wire.PETH.pack(77, 0, 0, 0))))
    assert (sack.pr, sack.ack_psn_offset, sack[L.SETH].m) == (1, 77, 1)


@pytest.mark.parametrize(("p_key", "placed"), [(0xFFFF, True), (0x7FFF, True), (0, False), (0x8001, False)])
def test_a_write_from_another_partition_is_dropped_and_counted(p_key, placed):
    host = LoneResponder()
    host.give(changed(host.packet(0, payload=b"x" * MTU), pkey=p_key))
    assert (host.memory.data == b"x" * MTU) is placed
    assert host.agent.nic.counters["bad_p_key"] == (not placed)
