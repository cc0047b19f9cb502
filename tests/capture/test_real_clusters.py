"""Frames that no lab sends. Scapy's own RoCE layer builds them, with their iCRCs, and tshark reads them too."""

import shutil
import struct
import subprocess
from random import Random

import pytest
from commandline import mrclab
from scapy.contrib import roce
from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.layers.inet import ICMP, IP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether

from mrclab.capture.detail import describe
from mrclab.capture.names import Names
from mrclab.capture.reader import Record, read_capture
from mrclab.fabric.dscp import DEFAULT_DSCPS
from mrclab.hosts import layers

LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
V4 = IP(src="192.0.2.1", dst="192.0.2.2", tos=0x6A, id=77, flags="DF")
V6 = IPv6(src="2001:db8::1", dst="2001:db8::2")
RDMA = UDP(sport=50000, dport=4791, chksum=0)
RETH = struct.pack("!QII", 0x1000, 7, 8)
WRITE = RDMA / roce.BTH(opcode=0x0A, dqpn=17, psn=4242) / (RETH + bytes(8))
MRC_WRITE = RDMA / roce.BTH(opcode=0xCA, dqpn=17, psn=5) / (bytes(4) + RETH + bytes(8))
SACK = RDMA / roce.BTH(opcode=0xDC, dqpn=17) / bytes(layers.SETH(entropy=50001) / layers.CCState())
STACKED = LINK / Dot1AD(vlan=7) / Dot1Q(vlan=100, prio=3)
OURS_FOR_TRIMMED = IP(src="192.0.2.1", dst="192.0.2.2", tos=DEFAULT_DSCPS.trimmed << 2)
WITH_OPTION = IP(src="192.0.2.1", dst="192.0.2.2", tos=3, options=[IPOption_Router_Alert()])
START_NS = 1_700_000_000_123_456_789

RDMA_FRAMES = [
    (LINK / V4 / WRITE, "192.0.2.1 > 192.0.2.2 RoCE write only psn=4242 qp=17"),
    (LINK / Dot1Q(vlan=100, prio=3) / V6 / WRITE, "RoCE write only psn=4242 qp=17 vlan=100 pcp=3"),
    (STACKED / V4 / WRITE, "RoCE write only psn=4242 qp=17 vlan=7,100 pcp=0,3"),
    (LINK / WITH_OPTION / WRITE, "RoCE write only psn=4242 qp=17 ECN"),
    (LINK / OURS_FOR_TRIMMED / WRITE, "RoCE write only psn=4242 qp=17"),
    (LINK / V6 / V4 / WRITE, "192.0.2.1 > 192.0.2.2 RoCE write only psn=4242 qp=17"),
    (LINK / V4 / RDMA / roce.BTH(opcode=0x0C, dqpn=3, psn=9) / RETH, "RoCE read request psn=9 qp=3"),
    (LINK / V4 / RDMA / roce.cnp(17), "RoCE congestion notification (CNP) qp=17"),
    (STACKED / V4 / MRC_WRITE, "MRC  write only psn=5 payload=8 qp=17 sport=50000 vlan=7,100 pcp=0,3"),
    (LINK / V4 / SACK, "(came by source port 50001) cack=0 qp=17 sport=50000"),
]
OTHER_FRAMES = [
    (
        LINK
        / MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=900, c5_enabled=1, c6_pause_time=4),
        "PFC  pause priority 3 for 900 quanta, resume priority 5",
    ),
    (LINK / MACControlPause(pause_time=65535), "Pause pause the link for 65535 quanta"),
    (LINK / V4 / UDP(sport=5, dport=4789, chksum=0) / bytes(20), "UDP  port 5 to 4789"),
    (LINK / V4 / ICMP(id=1, seq=2), "ICMP ping request id=1 seq=2"),
    (LINK / IP(src="192.0.2.1", dst="192.0.2.2", frag=2) / WRITE, "fragment of protocol 17, from byte 16"),
]
FRAMES = [bytes(frame) for frame, _ in RDMA_FRAMES + OTHER_FRAMES]


@pytest.fixture
def capture(tmp_path):
    data = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)
    for number, frame in enumerate(FRAMES):
        data += struct.pack("<4I", *divmod(START_NS + number, 10**9), len(frame), len(frame)) + frame
    (tmp_path / "a.pcap").write_bytes(data)
    return tmp_path / "a.pcap"


def verdict(frame):
    return list(describe(Record(0, bytes(frame), len(frame)), Names(None)))[-1]


def test_each_frame_has_its_line_and_its_nanosecond(capture):
    lines = mrclab("decode", capture).text.splitlines()[1:]
    for number, (line, (_, said)) in enumerate(zip(lines, RDMA_FRAMES + OTHER_FRAMES, strict=True)):
        assert line.endswith(said) and line.split()[1] == f"1700000000.{123_456_789 + number}"
    detail = mrclab("decode", capture, "--frame", 3).text
    assert "2023-11-14 22:13:20.123456791 UTC" in detail and detail.count("VLAN") == 2


@pytest.mark.parametrize("frame", FRAMES[: len(RDMA_FRAMES)], ids=range(len(RDMA_FRAMES)))
def test_the_icrc_is_scapy_s(frame):
    assert verdict(frame) == verdict(frame + b"FCS!") == "Its iCRC is right."
    assert "bad_icrc" in verdict(frame[:-5] + b"\x01" + frame[-4:])


def test_the_icrc_of_ipv4_leaves_out_only_what_a_router_changes():
    frame = FRAMES[0]
    covered = {
        at
        for at in range(14, len(frame))
        if verdict(frame[:at] + bytes([frame[at] ^ 0x40]) + frame[at + 1 :]) != "Its iCRC is right."
    }
    version, tos, ttl, checksum, udp_checksum, fecn_and_becn = 14, 15, 22, (24, 25), (40, 41), 46
    assert version in covered
    assert set(range(14, len(frame))) - covered == {tos, ttl, *checksum, *udp_checksum, fecn_and_becn}


def test_damage_gets_a_description():
    rng, names = Random(1), Names(None)
    for _ in range(400):
        frame = bytearray(rng.choice(FRAMES)[: rng.randrange(1, 120)])
        frame[rng.randrange(len(frame))] = rng.randrange(256)
        assert list(describe(Record(0, bytes(frame), rng.choice([len(frame), 4000])), names))


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_agrees(capture, tmp_path):
    fields = [
        "frame.time_epoch",
        "infiniband.bth.psn",
        "vlan.id",
        "macc.cbfc.pause_time.c3",
        "macc.pause_time",
    ]
    command = ["tshark", "-r", capture, "-w", tmp_path / "a.pcapng", "-P", "-Tfields"]
    rows = subprocess.run([*command, *(f"-e{f}" for f in fields)], capture_output=True, text=True).stdout
    lines = mrclab("decode", capture).text.splitlines()[1:]
    for row, line in zip(rows.splitlines(), lines, strict=True):
        time, psn, vlan, pfc, pause = row.split("\t")
        assert time == line.split()[1]
        assert ("RoCE" not in line or "CNP" in line or f"psn={psn} " in line) and bool(vlan) == (
            "vlan" in line
        )
        assert (f" {pfc or pause} quanta" in line) == bool(pfc or pause)
    assert list(read_capture(tmp_path / "a.pcapng")) == list(read_capture(capture))
