"""Real tshark, with the dissector, against the scapy layers."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from random import Random

import pytest
from commandline import mrclab
from scapy.layers.inet import UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.packet import Raw

from mrclab import Lab, run
from mrclab.capture.dissector import SCRIPT
from mrclab.capture.names import Names
from mrclab.capture.reader import read_capture
from mrclab.fabric.graph import load_fabric
from mrclab.hosts import layers
from mrclab.hosts.layers import Ether
from mrclab.results.pcap import PcapWriter

needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not on PATH")

HEADERS = [layers.BTH, layers.METH, layers.TSETH, layers.RETH, layers.ImmDt, layers.AETH]
HEADERS += [layers.SETH, layers.CCState, layers.NETH, layers.PETH, layers.ERTH, layers.EETH]
FIELDS = {
    f"mrc.{header.__name__.lower()}.{field.name}": (header, field.name)
    for header in HEADERS
    for field in header.fields_desc
    if not field.name.startswith("reserved")
} | {f"mrc.udp.{name}": (UDP, name) for name in ("sport", "dport", "len", "chksum")}
OTHERS = [
    "mrc.path",
    "mrc.src",
    "mrc.dst",
    "mrc.ev",
    "mrc.trimmed",
    "mrc.marked",
    "mrc.payload",
    "_ws.col.Info",
]
OTHERS += ["_ws.malformed", "_ws.expert.severity", "_ws.expert.message", "frame.protocols"]
ERROR = str(0x800000)
NOBODY = 65534
PATH = "fcbb:bb00:2001:2803:2c04:3::"


def tshark(frames, install=False, options=()):
    """tshark runs no Lua for root, so root runs it as nobody, on copies that nobody may read."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        home = Path(name)
        writer = PcapWriter(home / "frames.pcap")
        for frame in frames:
            writer.write(0, frame)
        writer.flush()
        if install:
            patch.setenv("HOME", name)
            assert mrclab("dissector", "--install").status == 0
        load = [] if install else ["-X", f"lua_script:{shutil.copy(SCRIPT, home)}"]
        load += options
        for path in (home, *home.rglob("*")):
            path.chmod(0o755)
        columns = [*FIELDS, *OTHERS]
        done = subprocess.run(
            ["tshark", "-n", *load, "-r", writer.path, "-Tfields", *(f"-e{column}" for column in columns)],
            env={"HOME": name, "PATH": os.environ["PATH"]},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=60,
            **({"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}),
        )
    assert done.returncode == 0 and "Lua" not in done.stderr, done.stderr
    rows = [dict(zip(columns, line.split("\t"), strict=True)) for line in done.stdout.splitlines()]
    assert len(rows) == len(frames)
    return rows


def agreed_rows(frames, fabric=None):
    """Every field that either finds, the other must find too, with the same value."""
    rows, names = tshark(frames), Names(fabric)
    for frame, row in zip(frames, rows, strict=True):
        packet = Ether(frame)
        assert row["frame.protocols"].endswith(":mrc") and not row["_ws.malformed"], row
        assert ERROR not in row["_ws.expert.severity"], row
        found = {type(layer): layer for layer in packet.iterpayloads()}  # the inner IPv6 comes last
        expected = {
            key: found[kind].fields.get(name) for key, (kind, name) in FIELDS.items() if kind in found
        }
        assert {key: int(row[key], 0) for key in FIELDS if row[key]} == {
            key: value for key, value in expected.items() if value is not None
        }
        bth, outer, inner = found[layers.BTH], packet[IPv6], found[IPv6]
        padding = bytes(0 if bth.trimmed else bth.pad)
        assert bytes.fromhex(row["mrc.payload"]) + padding == (found[Raw].load if Raw in found else b"")
        assert (row["mrc.trimmed"] in ("1", "True")) == bth.trimmed
        assert (row["mrc.marked"] in ("1", "True")) == (outer.tc & 3 == 3)
        assert int(row["mrc.ev"]) == inner.fl
        assert row["mrc.path"] == ("" if outer is inner else names.address(frame[38:54]))
        assert [row["mrc.src"], row["mrc.dst"]] == [
            f"h{int(a.split(':')[-1], 16)}" for a in (inner.src, inner.dst)
        ]
    return rows


@needs_tshark
@pytest.mark.parametrize("routing", ["srv6", "ecmp"])
def test_every_frame_of_an_incast_with_a_link_flap(tmp_path, routing):
    topology = {"planes": 2, "link_rate": "5Mbps", "uplink_rate": "2Mbps", "queue_limit": "8KiB", "mtu": 1024}
    flap = {"do": "flap", "at": "20ms", "period": "120ms", "for": "240ms"}
    experiment = {
        "topology": topology,
        "transport": {"name": "mrc", "params": {"routing": routing}},
        "traffic": [{"pattern": "incast", "to": "h1", "size": "160KiB"}],
        "faults": [{**flap, "link": "p1l2 p1s1"}, {**flap, "link": "h3 p2l2"}],
        "capture": ["p1l2 p1s1"],
    }
    result = run(experiment, engine="sim", out=tmp_path, pcap=True)
    assert result.passed and all(fault.packets_hit for fault in result.faults)
    files = sorted(tmp_path.glob("capture/*.pcap"))
    frames = [record.frame for path in files for record in read_capture(path)]
    assert len(files) == 9 and len(frames) > 1000

    infos = "\n".join(row["_ws.col.Info"] for row in agreed_rows(frames, load_fabric(topology)))
    for word in (
        "Write First",
        "SACK",
        "NACK",
        " ACK",
        "Probe",
        "port_status",
        "[TRIMMED]",
        "[RESENT]",
        "[ECN]",
    ):
        assert word in infos
    assert ("via p1l2>p1s1>p1l1>h1" if routing == "srv6" else "via ECMP") in infos


def built(opcode, rng, path=PATH, ts=0):
    """With every field random, the reserved ones too."""
    after = {
        0xD1: ["AETH"],
        0xD8: ["ERTH"],
        0xD9: ["EETH"],
        0xDC: ["SETH", "CCState"],
        0xDD: ["NETH"],
        0xDE: ["PETH"],
    }
    write = ["METH", *["TSETH"] * ts, "RETH", *["ImmDt"] * (opcode in (0xC9, 0xCB))]
    size = sum(len(getattr(layers, name)()) for name in after.get(opcode, write))
    pad = 0 if opcode in after else rng.randrange(4)
    payload = b"" if opcode in after else rng.randbytes(40 - pad) + bytes(pad)
    bits = {"se_m": 2, "version": 4, "pkey": 16, "dqp": 24, "ar": 1, "rtx": 1, "psn": 24}
    bth = layers.BTH(opcode=opcode, ts=ts, pad=pad, **{name: rng.getrandbits(n) for name, n in bits.items()})
    head = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:01")
    head = head / IPv6(src="fd00:0:1::1", dst=path) if path else head
    head /= IPv6(src="fd00:0:1::1", dst="fd00:0:2::3", fl=rng.getrandbits(16))
    return bytes(head / UDP(sport=50000, chksum=0) / bth / (rng.randbytes(size) + payload))


@needs_tshark
def test_every_opcode_with_random_fields_and_every_trim_length():
    rng = Random(1)
    frames = [
        built(opcode, rng, path, ts)
        for opcode in layers.OPCODES
        for path in (PATH, None)
        for ts in (0, 1, 0, 1)
    ]
    whole = built(0xCB, rng, ts=1)
    for size in (114, 118, 122, 130, 138, 142, 150):
        frames.append(whole[:14] + b"\x63\x20\0\0" + (size - 54).to_bytes(2) + whole[20:size])
    rows = agreed_rows(frames)
    assert {int(row["mrc.bth.opcode"], 0) for row in rows} == set(layers.OPCODES)
    assert all(any(row[key] for row in rows) for key in FIELDS)
    assert rows[0]["mrc.path"] == "p2l1>p2s3>p2c4>h3"


@needs_tshark
def test_a_trim_is_known_by_its_lengths_or_by_the_dscps_given():
    whole = built(0xCB, Random(1), ts=1)

    def frame(dscp, size):
        return whole[:14] + (6 << 28 | dscp << 22).to_bytes(4) + (size - 54).to_bytes(2) + whole[20:size]

    frames = [frame(47, 122), frame(12, len(whole)), frame(12, 122)]
    for options, wanted in [([], [True, False, True]), (["-omrc.trimmed_dscps:5,47"], [True, False, False])]:
        assert ["[TRIMMED]" in row["_ws.col.Info"] for row in tshark(frames, options=options)] == wanted


@needs_tshark
def test_once_installed_it_flags_short_packets_and_leaves_other_protocols_alone(tmp_path):
    with Lab("tiny", engine="sim", transport="roce") as lab:
        captures = [lab.capture("h1", f"p{plane}l1", tmp_path / f"{plane}.pcap") for plane in (1, 2)]
        lab.write("h1", "h2", "64KiB").wait()
    roce = next(record.frame for capture in captures for record in read_capture(capture.path))
    head = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:01") / IPv6(
        src="fd00:0:1::1", dst="fd00:0:2::3"
    )
    short = head / UDP(sport=50000, chksum=0) / layers.BTH(opcode=0xDC) / bytes(8)
    frames = [roce, head / ICMPv6EchoRequest(), head / UDP(sport=50000, dport=50001) / (b"\xc6" * 40), short]
    rows = tshark(list(map(bytes, frames)), install=True)
    for row, protocols in zip(rows, ["udp:infiniband", "icmpv6", "udp:data", "mrc"], strict=True):
        assert protocols in row["frame.protocols"] and bool(row["mrc.bth.opcode"]) == (protocols == "mrc")
    assert "ends inside an MRC header" in rows[3]["_ws.expert.message"]


def test_installing_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert str(SCRIPT) in mrclab("dissector").text
    assert mrclab("dissector", "--path").text.strip() == str(SCRIPT)
    assert [mrclab("dissector", "--install").status for _ in range(2)] == [0, 0]
    (installed,) = tmp_path.rglob("mrc.lua")
    assert installed.read_bytes() == SCRIPT.read_bytes()
    installed.write_text("-- mine")
    done = mrclab("dissector", "--install")
    assert done.status == 2 and "some other script" in done.text and installed.read_text() == "-- mine"
