import gzip
from contextlib import suppress
from random import Random

import pytest
from commandline import mrclab
from otherdscps import OTHER_DSCPS
from scapy.layers.inet import TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import Ether
from scapy.utils import PcapNgWriter, rdpcap, wrpcap

from mrclab import InputError, run
from mrclab.capture.detail import describe
from mrclab.capture.names import Names
from mrclab.capture.reader import Record, read_capture
from mrclab.fabric.graph import load_fabric
from mrclab.hosts import wire


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for transport in ("mrc", "roce", "metaroce"):
        experiment = {
            "topology": {"planes": 1, "queue_limit": "9KiB"},
            "transport": transport,
            "traffic": [{"pattern": "incast", "to": "h1", "size": "64KiB"}],
            "capture": ["h1 p1l1"],
        }
        run(experiment, engine="sim", out=folder / transport)
    return {path.name: path / "capture/h1-p1l1.pcap" for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fcbb:bb00:2001:2803:2c04:3::"], "p2l1 > p2s3 > p2c4 > h3"),
        (["fcbb:bb00:2001:2802:2002:3::", "--topology", "default"], "It is EV 3 from h1, h2 to h3"),
        (["fcbb:bb00:2001:1801:3::", "--topology", "default"], "having no link to p1s1"),
        (["fcbb:bb00:9001:3::", "--topology", "default"], "no node has this uSID"),
        (["fd00:0:2::3"], "is h3"),
        (["fd00:0:1::3", "--topology", "default"], "neither a path nor a host"),
    ],
)
def test_addresses(arguments, said):
    done = mrclab("decode", *arguments)
    assert done.status == 0 and said in done.text


@pytest.mark.parametrize(
    ("transport", "words", "detail"),
    [
        ("mrc", ["write first", "SACK", "NACK", "TRIMMED", "via p1l1>p1s"], "MRC RETH"),
        ("roce", ["RoCE write first", "RoCE ACK"], "RoCE RETH"),
        ("metaroce", ["MetaRoCE write fsn=", "MetaRoCE ACK"], "posn"),
    ],
)
def test_a_line_for_each_frame_and_one_in_detail(captures, transport, words, detail):
    done = mrclab("decode", captures[transport])
    lines = done.text.splitlines()[1:]
    assert done.status == 0 and len(lines) == len(rdpcap(str(captures[transport])))
    assert all(word in done.text for word in [*words, "h3 > h1", "h1 > h3"])
    first = next(line.split()[0] for line in lines if words[0] in line and "TRIMMED" not in line)
    assert detail in mrclab("decode", captures[transport], "--frame", first).text
    assert len(mrclab("decode", captures[transport], "--count", 3).text.splitlines()) == 4


def test_a_run_s_topology_is_found(captures, tmp_path):
    sack = next(
        line for line in mrclab("decode", captures["mrc"]).text.splitlines() if "SACK" in line
    ).split()[0]
    (tmp_path / "copy").write_bytes(captures["mrc"].read_bytes())
    assert "out of port" in mrclab("decode", captures["mrc"], "--frame", sack).text
    assert "out of port" not in mrclab("decode", tmp_path / "copy", "--frame", sack).text


def test_other_protocols_and_formats(tmp_path):
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:01")
    head = link / IPv6(src="fd00:0:1::1", dst="fd00:0:2::3")
    packets = [head / ICMPv6EchoRequest(seq=7), head / TCP(dport=5001), head / UDP(dport=9), link / b"odd"]
    for number, packet in enumerate(packets):
        packet.time = number / 4
    wrpcap(str(tmp_path / "little"), packets)
    wrpcap(str(tmp_path / "big"), packets, endianness=">")
    with PcapNgWriter(str(tmp_path / "ng")) as writer:
        writer.write(packets)
    (tmp_path / "gz").write_bytes(gzip.compress((tmp_path / "ng").read_bytes()))
    (text,) = {mrclab("decode", tmp_path / name).text for name in ("little", "big", "ng", "gz")}
    for said in ("h1 > h3", "ping request id=0 seq=7", "to 5001", "UDP", "switches drop", "0.750000000"):
        assert said in text

    rng = Random(1)
    for name in ("little", "ng", "gz") * 100:  # damage is reported as bad input, or goes unnoticed
        damaged = bytearray((tmp_path / name).read_bytes())
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged[: rng.choice([None, rng.randrange(len(damaged))])])
        with suppress(InputError):
            assert len(list(read_capture(tmp_path / "damaged"))) <= len(packets) * 10


def test_any_damaged_frame_gets_a_description(captures):
    rng, names = Random(1), Names(None)
    frames = [record.frame for path in sorted(captures.values()) for record in read_capture(path)]
    for _ in range(600):
        frame = bytearray(rng.choice(frames)[: rng.randrange(1, 180)])
        frame[rng.randrange(len(frame))] = rng.randrange(256)
        assert list(describe(Record(0, bytes(frame), rng.choice([len(frame), 4000])), names))


def test_bad_files(captures, tmp_path):
    (tmp_path / "cut.pcap").write_bytes(captures["mrc"].read_bytes()[:-5])
    done = mrclab("decode", tmp_path / "cut.pcap")
    assert done.status == 0 and "SACK" in done.text and "cut short after" in done.text
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").touch()
    for arguments, said in [
        (["notes.txt"], "not a pcap"),
        (["empty"], "is empty"),
        (["missing.pcap"], "neither a file"),
        (["."], "cannot read"),
        (["fcbb:zz::"], "not an IPv6 address"),
        ([captures["mrc"], "--frame", 99999], "has no frame"),
    ]:
        done = mrclab("decode", *arguments, cwd=tmp_path)
        assert done.status == 2 and said in done.text


def test_the_topology_says_which_dscp_is_a_trim():
    names = Names(fabric := load_fabric({"dscp": OTHER_DSCPS}))
    route = wire.Route(1, *(fabric.hosts[host].address.packed for host in ("h1", "h3")), None, 0)

    def said(name, size=None):
        frame = route.frame(OTHER_DSCPS[name], wire.WRITE_MIDDLE, 9, 0, 1, bytes(20), bytes(256))[:size]
        return "\n".join(describe(Record(0, frame, len(frame)), names))

    whole, trimmed = said("trimmable"), said("trimmed", 82)
    assert "16  (trimmable)" in whole and "icrc" in whole and "Its iCRC is right" in whole
    assert "47  (trimmed)" in trimmed and "icrc" not in trimmed and "A switch trimmed it" in trimmed


def test_a_users_transport_reads_its_own_frames(tmp_path):
    (tmp_path / "my.py").write_text(
        "from mrclab.hosts.captured import FrameReader\n"
        "from mrclab.hosts.mrc.transport import Mrc\n"
        "class Reader(FrameReader):\n"
        "    protocol = 'Mine'\n"
        "    def recognises(self, datagram): return datagram.port == 9\n"
        "    def summary(self, datagram): return f'number {datagram.frame[datagram.body]}'\n"
        "class Mine(Mrc): frame_reader = Reader()\n"
        "class Mute(Mrc): frame_reader = None\n"
    )
    start = Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2") / IPv6(src="fd00::1", dst="fd00::2") / UDP(dport=9)
    wrpcap(str(tmp_path / "a.pcap"), [start / b"\x07", start])
    listed = mrclab("decode", "a.pcap", "--transport", "my.py:Mine", cwd=tmp_path).text
    assert "Mine number 7" in listed and "cut short" in listed
    assert (
        "number 7" in mrclab("decode", "a.pcap", "--transport", "my.py:Mine", "--frame", 1, cwd=tmp_path).text
    )
    refused = mrclab("decode", "a.pcap", "--transport", "my.py:Mute", cwd=tmp_path)
    assert refused.status == 2 and "has no `frame_reader`" in refused.text
