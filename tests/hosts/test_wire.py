from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet6 import IPv6ExtHdrSegmentRouting
from twohosts import MTU, TwoHosts, marked, once, psn_of, trimmed

from mrclab.hosts import layers as L
from mrclab.hosts import wire

SOURCE, TARGET, PATH = "fd00:0:1::1", "fd00:0:2::3", "fcbb:bb00:1001:1801:1002:3::"
source, target, path = (IPv6Address(text).packed for text in (SOURCE, TARGET, PATH))


def bits(n):
    return st.integers(0, 2**n - 1)


def inner(ev=0):
    return L.IPv6(src=SOURCE, dst=TARGET, tc=18, fl=ev) / L.UDP(sport=0xC000 | ev, dport=4791, chksum=0)


@given(bits(10), bits(24), bits(24), bits(64), bits(32), st.binary(max_size=300))
def test_a_write_is_byte_for_byte_what_scapy_builds(ev, qpn, psn, address, key, payload):
    headers = wire.METH.pack(0, 1) + wire.RETH.pack(address, key, len(payload))
    frame = wire.Route(1, source, target, path, ev).frame(
        4, wire.WRITE_ONLY, qpn, 0x80, psn, headers, payload
    )
    pad = -len(payload) % 4
    expected = L.IPv6(src=SOURCE, dst=PATH, tc=18, fl=ev) / inner(ev) / L.BTH(pad=pad, dqp=qpn, ar=1, psn=psn)
    expected /= L.METH() / L.RETH(va=address, rkey=key, dmalen=len(payload)) / (payload + bytes(pad))
    assert frame[14:] == bytes(expected)

    packet = wire.parse(frame, target)
    assert (packet.qpn, packet.psn, packet.entropy) == (qpn, psn, wire.entropy_of(ev))
    assert frame[packet.body + 20 : packet.end] == payload
    assert wire.is_data(frame) and not wire.is_data(trimmed(frame))


@pytest.mark.parametrize(
    ("packed", "layer"),
    [
        (
            wire.SETH.pack(0x22, -3, 4, 5, 6, 7, 0, 8, -9, 10, 11, 12, 0x8D00000E),
            L.SETH(
                m=1,
                pr=1,
                ack_psn_offset=-3,
                entropy=4,
                spdcid=5,
                dpdcid=6,
                cack_psn=7,
                mpr=8,
                sack_offset=-9,
                bitmap=10,
            )
            / L.CCState(tx_timestamp=11, ooo_count=12, restore_cwnd=1, rcv_cwnd_pen=13, rcvd_bytes=14),
        ),
        (
            wire.NETH.pack(2, 3, 4, 5, 6, 0x20, 7),
            L.NETH(reason=2, entropy=3, spdcid=4, dpdcid=5, nack_psn=6, tx_timestamp=7),
        ),
        (wire.PETH.pack(1, 2, 3, 4), L.PETH(probe_id=1, spdcid=2, dpdcid=3, tx_timestamp=4)),
        (wire.ERTH.pack(1, 0xF5, 3), L.ERTH(op=1, port_status_mask=0xF5, tx_timestamp=3)),
        (wire.EETH.pack(1 << 2, 9), L.EETH(op=1, tx_timestamp=9)),
        (wire.TSETH.pack(9), L.TSETH(tx_timestamp=9)),
        (wire.WORD.pack(0x62000005), L.AETH(syndrome=0x62, msn=5)),
    ],
)
def test_header_layouts_agree(packed, layer):
    assert packed == bytes(layer)


def test_header_sizes_are_the_specifications():
    sizes = {
        name: getattr(wire, name).size
        for name in ("BTH", "METH", "RETH", "SETH", "NETH", "PETH", "ERTH", "EETH")
    }
    assert sizes == {
        "BTH": 12,
        "METH": 4,
        "RETH": 16,
        "SETH": 36,
        "NETH": 20,
        "PETH": 16,
        "ERTH": 16,
        "EETH": 36,
    }


def test_accepts_no_outer_header_or_an_srh():
    body = inner() / L.BTH(psn=5) / L.METH() / L.RETH()
    ether, outer = L.Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:1"), L.IPv6(src=SOURCE, dst=PATH)
    for frame in (ether / body, ether / outer / IPv6ExtHdrSegmentRouting(addresses=[PATH], nh=41) / body):
        assert wire.parse(bytes(frame), target).psn == 5


def test_the_icrc_ignores_what_switches_change_and_nothing_else():
    frame = wire.Route(1, source, target, path, 3).frame(4, wire.WRITE_ONLY, 9, 0, 1, bytes(20), b"abcd")
    accepted = set()
    for index in range(54, len(frame)):
        try:
            if wire.parse(frame[:index] + bytes([frame[index] ^ 1]) + frame[index + 1 :], target):
                accepted.add(index - 54)
        except wire.Malformed:
            pass
    assert accepted == {0, 1, 2, 3, 7, 46, 47, 52}


def test_scapy_reads_and_rebuilds_all_that_hosts_send():
    link = TwoHosts()
    trim = once(lambda frame: wire.is_data(frame) and psn_of(frame) == 9, trimmed)
    link.forward = lambda frame: None if frame[17] == 2 else marked(trim(frame))
    link.write(240 * MTU + 1)
    link.run()
    seen = set()
    for frame in [frame for _, frame in link.sent + link.answers] + [trimmed(trim.hits[0])]:
        packet = L.Ether(frame)
        seen |= {layer.__name__ for layer in packet.layers()}
        packet[L.BTH].icrc = None
        assert bytes(packet) == frame
    assert seen >= {"METH", "RETH", "SETH", "CCState", "NETH", "PETH", "AETH", "ERTH", "EETH"}


@given(bits(24), st.integers(-(2**23), 2**23 - 1))
def test_psn_distance_across_the_wrap(origin, distance):
    assert wire.psn_distance(origin + distance & wire.PSN_MASK, origin) == distance
