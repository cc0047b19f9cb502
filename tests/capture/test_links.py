"""Capturing links and tracing packets, on both engines."""

import shutil
from pathlib import Path

import pytest
from commandline import mrclab

from mrclab import InputError, Lab, run
from mrclab.capture.reader import read_capture
from mrclab.hosts.wire import is_data
from mrclab.inputs.schema import shipped_folder

ENGINES = ["sim", pytest.param("mininet", marks=pytest.mark.mininet)]
WRITE = {"topology": "tiny", "traffic": [{"from": "h1", "to": "h2", "size": "128KiB"}]}


@pytest.fixture(
    scope="module", params=[*ENGINES, pytest.param("bmv2", marks=[pytest.mark.mininet, pytest.mark.bmv2])]
)
def lab(request):
    engine, switch = ("mininet", "bmv2") if request.param == "bmv2" else (request.param, "embedded")
    with Lab("tiny", engine=engine, switch=switch) as lab:
        yield lab


def until(lab, condition):
    deadline_s = lab.now + 20
    while not condition():
        assert lab.now < deadline_s
        lab.sleep("20ms")


def test_a_capture_holds_what_the_switches_counted_and_outlasts_a_reboot(lab, tmp_path):
    def forwarded():
        ends = [lab.fabric.wire("p1l1", "p1s1"), lab.fabric.wire("p1s1", "p1l1")]
        counts = [lab.counters(end.node).get("forwarded", {}).get(end.port) for end in ends]
        return sum(count.packets for count in counts if count)

    before = forwarded()
    with lab.capture("p1s1", "p1l1", tmp_path / "up.pcap") as capture:
        assert lab.write("h1", "h2", "128KiB").wait().verified
        lab.trace("h2", "h1", 0)
        until(lab, lambda: capture.frames == forwarded() - before > 0)
        lab.fault(do="reboot", switch="p1s1", for_="10min")
        first = capture.frames
        assert not lab.trace("h1", "h2", 0).delivered and capture.frames == first
        lab.repair()
        until(lab, lambda: not any(fault.active_wires() for fault in lab.faults.values()))
        assert lab.trace("h1", "h2", 0).delivered and lab.trace("h2", "h1", 0).delivered
    lab.trace("h1", "h2", 0)
    records = list(read_capture(capture.path))
    assert len(records) == capture.frames == first + 2
    assert [record.time_s for record in records] == sorted(record.time_s for record in records)
    assert [record.frame[42:44].hex() for record in records[-2:]] == ["1801", "1001"]
    assert any(is_data(record.frame) for record in records)
    with pytest.raises(InputError, match="already exists"):
        lab.capture("h1", "p1l1", capture.path)
    assert len(list(read_capture(capture.path))) == len(records)


def test_a_trace_shows_the_shift_while_traffic_runs(lab):
    flow = lab.write("h1", "h2", duration="10s")
    lab.sleep("50ms")
    trace = lab.trace("h1", "h2", 3)
    assert trace.delivered and not flow.done
    flow.stop()
    assert [(hop.wire.peer, str(hop.address), hop.hop_limit) for hop in trace.hops] == [
        ("p2l1", "fcbb:bb00:2001:2802:2002:2::", 64),
        ("p2s2", "fcbb:bb00:2802:2002:2::", 63),
        ("p2l2", "fcbb:bb00:2002:2::", 62),
        ("h2", "fcbb:bb00:2::", 61),
    ]


@pytest.mark.parametrize(
    ("fault", "hops", "outcome"),
    [
        ({"do": "down", "link": "p1s1 p1l2"}, 2, "link from p1s1 to p1l2: the fault"),
        ({"do": "down", "switch": "p1s1"}, 1, "(p1s1: down)"),
        ({"do": "loss", "link": "uplinks", "fraction": "100%"}, 1, "link from p1l1 to p1s1"),
        ({"do": "loss", "link": "h1 p1l1", "fraction": "100%"}, 0, "link from h1 to p1l1"),
        ({"do": "down", "link": "h2 p1l2"}, 3, "link from p1l2 to h2"),
        ({"do": "down", "link": "h1 p1l1"}, 0, "no carrier"),
    ],
)
def test_a_trace_says_where_it_was_lost(lab, fault, hops, outcome):
    lab.fault(**fault)
    lab.sleep("50ms")
    trace = lab.trace("h1", "h2", 0)
    lab.repair()
    assert not trace.delivered and len(trace.hops) == hops and outcome in trace.outcome
    until(lab, lambda: lab.trace("h1", "h2", 0).delivered)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_trace_shows_a_broken_shift(tmp_path, engine):
    folder = Path(shutil.copytree(shipped_folder("p4"), tmp_path / "p4"))
    usid = folder / "include/usid.p4"
    usid.write_text(
        usid.read_text().replace("ipv6.dst[79:0] ++ 16w0", "ipv6.dst[79:64] ++ ipv6.dst[47:0] ++ 32w0")
    )
    with Lab("tiny", engine=engine, switch="embedded", p4=folder / "mrc.p4", compiler="builtin") as lab:
        trace = lab.trace("h1", "h2")
    assert [str(hop.address) for hop in trace.hops] == ["fcbb:bb00:1001:1801:1002:2::", "fcbb:bb00:1801:2::"]
    assert "Dropped by p1s1" in trace.outcome and "dropped_no_usid_route" in trace.outcome


@pytest.mark.parametrize("transport", ["roce", "metaroce", {"name": "mrc", "params": {"routing": "ecmp"}}])
def test_a_trace_goes_as_the_transport_s_packets_do(transport):
    with Lab("tiny", engine="sim", transport=transport) as lab:
        flow = lab.write("h1", "h2", "256KiB")
        trace = lab.trace("h1", "h2", 2)
        assert trace.delivered and {str(hop.address) for hop in trace.hops} == {"fd00:0:2::2"}
        assert len(trace.hops) == 4 and flow.wait().verified and not lab.host_counters("h2")


def test_a_stopped_capture_leaves_nothing_in_the_simulator_s_path(tmp_path):
    with Lab("tiny", engine="sim") as lab:
        lines = [line for ports in lab.engine.lines.values() for line in ports.values()]
        before = [line.deliver for line in lines]
        with (
            lab.capture("h1", "p1l1", tmp_path / "a.pcap") as a,
            lab.capture("h1", "p1l1", tmp_path / "b.pcap") as b,
        ):
            lab.trace("h1", "h2")
        assert a.frames == b.frames == 1 and [line.deliver for line in lines] == before


def test_at_the_prompt_with_no_folder(tmp_path):
    (tmp_path / "h1-p1l1.pcap").write_text("mine")
    lines = [
        *("capture H1 P1L1", "capture p1l1 p1s1 My Lab 2 MB.pcap  # note", 'capture p1l1 p1s2 "Try #2.pcap"'),
        *("capture h1 p1l1 h1-p1l1.pcap", "capture h1 h2", "capture h1", "capture h1 p1l1 no/where.pcap"),
        *(
            "trace h1 h2",
            "capture stop p1s1 p1l1",
            "captures",
            "trace h1 h2 9",
            "trace h1 h2 x",
            "trace h1 h1",
        ),
        "decode FCBB:BB00:1001:1801:1002:2::",
    ]
    done = mrclab("topo", "tiny", "--engine", "sim", "--no-page", cwd=tmp_path, stdin="\n".join(lines))
    assert done.status == 0 and done.text.count("error: ") == 7
    for said in (
        "already exists",
        "no link joins",
        "usage: capture",
        "no EV 9",
        "h2 received it",
        "It is EV 0",
    ):
        assert said in done.text
    assert (tmp_path / "h1-p1l1.pcap").read_text() == "mine"
    names = ["h1-p1l1-2.pcap", "My Lab 2 MB.pcap", "Try #2.pcap"]
    assert [mrclab("decode", tmp_path / name).text.count("trace probe") for name in names] == [1, 1, 0]
    assert all((tmp_path / name).exists() for name in names)


@pytest.mark.parametrize(
    ("links", "files"),
    [(["P1L1", "p1s1"], 1), ([["p1l1", "p1s1"], "p1s1 p1l1", "h1 p2l1"], 2), ("uplinks", 8)],
)
def test_from_an_experiment(tmp_path, links, files):
    assert run({**WRITE, "capture": links}, engine="sim", out=tmp_path).passed
    assert len(list(tmp_path.glob("capture/*"))) == files
    assert any(is_data(record.frame) for record in read_capture(tmp_path / "capture/p1l1-p1s1.pcap"))


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ("[[h1, p1s1]]", "no link joins"),
        ("[h1]", "two ends"),
        ("true", "list the links"),
        ("[h1, p9]", "no node"),
    ],
)
def test_an_experiment_s_links_are_checked_before_boot(tmp_path, links, message):
    (tmp_path / "e.yaml").write_text(f"traffic: [{{from: h1, to: h2, size: 1KiB}}]\ncapture: {links}\n")
    done = mrclab("run", "e.yaml", "--engine", "sim", "--out", "out", cwd=tmp_path)
    assert done.status == 2 and message in done.text and "e.yaml:2" in done.text
    assert not (tmp_path / "out").exists()
