"""Egress runs as a packet leaves its queue, and is told the truth about that queue."""

import json
from statistics import median

import pytest
from scapy.utils import RawPcapReader

import mrclab
from mrclab.compiler import build_program
from mrclab.compiler.sources import shipped_source
from mrclab.switch import usage

ONE_LEAF = {"planes": 1, "leaves": 1, "spines": 1, "hosts_per_leaf": 4}
FRAME = 4000  # more than anything but data
# Nothing reads the Ethernet addresses, so the readings can go there.
STAMP = """
    hdr.ethernet.dst = (bit<16>) std.enq_qdepth ++ std.deq_timedelta;
    hdr.ethernet.src = (bit<16>) std.deq_qdepth ++ (bit<32>) std.egress_global_timestamp;
"""


def program(folder, egress, head=""):
    path = folder / "mine.p4"
    path.write_text(f"""
        #define OWN_EGRESS
        #include "{shipped_source()}"
        {head}
        control Mine(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {{
            apply {{ {egress} }}
        }}
        V1Switch(MrcParser(), NoChecksum(), MrcIngress(), Mine(), NoChecksum(), MrcDeparser()) main;
    """)
    return path


def data_frames(path):
    """By their last bytes, which no switch changes: when each was seen, and its first bytes."""
    with RawPcapReader(str(path)) as reader:
        unit = 1e-9 if reader.nano else 1e-6
        return {f[-12:]: (at.sec + at.usec * unit, f[:12], len(f)) for f, at in reader if len(f) > FRAME}


def incast(tmp_path, topology, size, **keys):
    """For each data packet: when it reached the switch, when it reached h1, its readings, and its length."""
    experiment = {
        "topology": ONE_LEAF | topology,
        "traffic": [{"pattern": "incast", "to": "h1", "size": size}],
        "capture": [[f"h{n}", "p1l1"] for n in range(1, 5)],
    }
    p4 = program(tmp_path, STAMP)
    result = mrclab.run(experiment, p4=p4, compiler="builtin", out=tmp_path / "run", **keys)
    assert all(flow.verified for flow in result.flows)
    out, *inward = (data_frames(tmp_path / f"run/capture/h{n}-p1l1.pcap") for n in range(1, 5))
    arrived = {key: seen[0] for each in inward for key, seen in each.items()}
    return result, [(arrived[key], *seen) for key, seen in out.items()]


def test_waits_and_depths_are_those_that_a_capture_shows(tmp_path):
    roomy = {"link_rate": "100G", "link_delay": "1us", "queue_limit": "1MiB"}
    _, packets = incast(tmp_path, roomy, "256KiB", engine="sim")
    spans = [(came_s, seen_s - 1e-6 - 8 * size / 100e9) for came_s, seen_s, _, size in packets]
    assert len(packets) == 192 and max(left_s - came_s for came_s, left_s in spans) > 5e-6

    def waiting_at(when_s):
        """At least, and at most: a capture's times are whole nanoseconds."""
        return [
            sum(came_s < when_s + d and left_s > when_s - d for came_s, left_s in spans)
            for d in (-2e-9, 2e-9)
        ]

    for (came_s, left_s), (_, _, stamp, _) in zip(spans, packets, strict=True):
        joined_depth, wait_ns, depth, left_ns = (
            int.from_bytes(stamp[a:b]) for a, b in ((0, 2), (2, 6), (6, 8), (8, 12))
        )
        assert wait_ns == pytest.approx(1e9 * (left_s - came_s), abs=2) and left_ns == pytest.approx(
            1e9 * left_s, abs=2
        )
        for found, (least, most) in ((joined_depth, waiting_at(came_s)), (depth, waiting_at(left_s))):
            assert least <= found < most


@pytest.mark.mininet
def test_the_embedded_switch_knows_the_wait_in_real_time(tmp_path):
    _, packets = incast(tmp_path, {"link_rate": "4Mbps"}, "128KiB", engine="mininet", switch="embedded")
    waits_s = [int.from_bytes(stamp[2:6]) / 1e6 for _, _, stamp, _ in packets]
    errors_s = [
        abs(seen_s - came_s - wait_s) for (came_s, seen_s, *_), wait_s in zip(packets, waits_s, strict=True)
    ]
    frame_s = 8 * packets[0][3] / 4e6
    assert median(errors_s) < frame_s < max(waits_s)


def test_a_packet_that_egress_drops_takes_no_time_on_the_link(tmp_path):
    p4 = program(
        tmp_path, "if (std.ingress_port == 3 && std.deq_timedelta < 0xFFFFFFFF) { mark_to_drop(std); }"
    )
    with mrclab.Lab(ONE_LEAF | {"link_rate": "100G"}, engine="sim", p4=p4, compiler="builtin") as lab:
        alone = lab.write("h2", "h1", "32KiB").wait().seconds
        lab.write("h3", "h1", "32KiB")
        assert lab.write("h2", "h1", "32KiB").wait().seconds == pytest.approx(alone)


@pytest.mark.parametrize("compiler", ["builtin", pytest.param("p4c", marks=pytest.mark.bmv2)])
def test_what_a_target_cannot_honour_is_named(tmp_path, compiler):
    path = program(tmp_path, STAMP + "std.priority = 2;")
    source = shipped_source().read_text().replace('"include/', f'"{shipped_source().parent}/include/')
    (tmp_path / "early.p4").write_text(source.replace("hdr.ipv6.hop_limit <= 1", "std.deq_qdepth > 9"))
    path.write_text(path.read_text().replace(str(shipped_source()), "early.p4"))
    early, late = mrclab.Lab(engine="sim", p4=path, compiler=compiler).warnings
    assert "mine.p4: ingress reads deq_qdepth" in early and "egress writes priority" in late
    depths, priority = usage.unseen_by_bmv2(json.loads(build_program(path, compiler).json_path.read_text()))
    assert "egress reads enq_qdepth, deq_timedelta, deq_qdepth, but BMv2" in depths and "DSCP" in priority
    assert not mrclab.Lab(engine="sim", p4=shipped_source(), compiler="builtin").warnings


def test_a_mark_tells_of_the_queue_behind_a_packet(tmp_path):
    """On entry, the first packets of a burst find the queue short. As they leave, it is long."""
    first_marked = []
    for name, p4 in (("leaving", None), ("entry", program(tmp_path, ""))):
        experiment = {
            "topology": ONE_LEAF | {"link_rate": "100G", "ecn_min": "64KiB", "ecn_max": "68KiB"},
            "transport": "roce",
            "traffic": [{"pattern": "incast", "to": "h1", "size": "128KiB"}],
            "capture": [["h1", "p1l1"]],
        }
        mrclab.run(experiment, engine="sim", p4=p4, compiler="builtin", out=tmp_path / name)
        with RawPcapReader(str(tmp_path / name / "capture/h1-p1l1.pcap")) as reader:
            marked = [frame[15] >> 4 & 3 == 3 for frame, _ in reader if len(frame) > FRAME]
        first_marked.append(marked.index(True))
    # Three arrive for each that leaves, so 16 wait once 8 have left. The packet that finds them is the 24th.
    assert first_marked == pytest.approx([8, 24], abs=2)


def test_a_meter_a_value_set_and_a_late_digest_are_named():
    digest = {"id": 1, "primitives": [{"op": "generate_digest", "parameters": []}]}
    egress = {"name": "egress", "conditionals": [], "tables": [{"key": [], "action_ids": [1]}]}
    compiled = {"actions": [digest], "pipelines": [egress], "parse_vsets": [{"name": "P.ports"}]}
    green, empty = usage.mistakes(compiled | {"meter_arrays": [{"name": "In.police"}]})
    (ignored,) = usage.unseen_by_bmv2(compiled)
    assert "meter In.police calls every packet green" in green
    assert "value_set P.ports is empty" in empty and "egress calls digest" in ignored
