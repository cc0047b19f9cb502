"""Priority flow control, DCQCN's settings, and routing that withdraws a host's link."""

from random import Random

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

import mrclab
from mrclab import InputError, Lab
from mrclab.fabric.pfc import pause_frame, pause_s
from mrclab.hosts.roce.dcqcn import Dcqcn, paper
from mrclab.hosts.roce.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore:roce ignores topology.ecn")

CLOS = {"planes": 1, "leaves": 4, "spines": 4, "hosts_per_leaf": 4, "link_rate": "100Gbps"}
ONE_LEAF = {"planes": 1, "leaves": 1, "spines": 0, "hosts_per_leaf": 4, "link_rate": "100Gbps"}
RING = {
    "kind": "graph",
    "planes": 1,
    "link_rate": "100Gbps",
    "switches": dict.fromkeys("abcde", 1),
    "links": ["a-b", "b-c", "c-d", "d-e", "e-a"],
}
INCAST = {"pattern": "incast", "to": "h1", "size": "1MiB"}


def roce(**params):
    return {"name": "roce", "params": {"pfc": True} | params}


def run(topology, traffic, transport, out=None, **more):
    return mrclab.run(
        {"topology": topology, "traffic": traffic, "transport": transport, **more}, engine="sim", out=out
    )


def dropped(result):
    return sum(count for name, count in result.switch_counters.items() if name.startswith("dropped"))


def test_a_64_to_1_incast_drops_nothing():
    result = run(CLOS | {"leaves": 5, "hosts_per_leaf": 13}, [INCAST | {"size": "384KiB"}], roce())
    assert len(result.flows) == 64 and result.passed and not dropped(result)
    assert result.pfc.pauses and not any(flow.retransmits for flow in result.flows)
    assert result.traffic[0].efficiency > 0.97


@pytest.mark.parametrize("seed", range(6))
def test_no_fabric_or_buffer_drops(seed):
    rng = Random(seed)
    topology = CLOS | {
        "planes": rng.choice([1, 2]),
        "leaves": 2,
        "link_rate": rng.choice(["10Mbps", "25Gbps", "800Gbps"]),
        "link_delay": rng.choice(["100ns", "3us"]),
        "mtu": rng.choice([1024, 4096]),
    }
    pfc = {"buffer": rng.choice(["40KiB", "300KiB"]), "alpha": rng.choice([0.125, 1, 8])}
    traffic = [{"pattern": "incast", "to": "h1", "size": 96 * topology["mtu"]}]
    result = run(topology, traffic, roce(pfc=pfc, dcqcn=False, qps=rng.choice([1, 3])))
    assert result.passed and result.pfc.pauses and not dropped(result) and not result.pfc.deadlocks


def test_too_little_headroom_drops_and_says_so():
    result = run(ONE_LEAF, [INCAST], roce(pfc={"buffer": "100KiB", "headroom": "5KiB"}))
    assert result.passed and result.switch_counters["dropped_headroom_full"]
    assert any("pfc.headroom is too small" in warning for warning in result.warnings)


def test_a_bystander_is_blocked_and_dcqcn_frees_it_in_part():
    senders = "h5 h6 h7 h9 h10 h11 h13"
    traffic = [
        {"name": "bystander", "from": "h16", "to": "h2", "duration": "1ms"},
        {"pattern": "incast", "to": "h1", "from": senders, "duration": "1ms"},
    ]
    alone, helped = (run(CLOS, traffic, roce(dcqcn=dcqcn)) for dcqcn in (False, True))
    assert alone.flows[0].goodput_bps < 1.5 * max(flow.goodput_bps for flow in alone.flows[1:])
    assert ("h16", "p1l4") in {(link.source, link.target) for link in alone.pfc.paused_links}
    assert 2 * alone.flows[0].goodput_bps < helped.flows[0].goodput_bps < 90e9


def test_a_capture_shows_real_pause_frames_and_the_silence_between(tmp_path):
    with Lab(ONE_LEAF, engine="sim", transport=roce(dcqcn=False, pfc={"buffer": "200KiB"})) as lab:
        lab.capture("h2", "p1l1", tmp_path / "link.pcap")
        lab.traffic(**INCAST)
        lab.wait()
        (link,) = [each for each in lab.finish().pfc.paused_links if each.source == "h2"]
    since_s, pauses, paused_s = None, 0, 0.0
    with RawPcapReader(str(tmp_path / "link.pcap")) as capture:
        for frame, stamp in capture:
            now = stamp.sec + stamp.usec * 1e-9
            if frame[12:14] == b"\x88\x08":
                order = Ether(frame)[MACControlClassBasedFlowControl]
                assert order.c0_enabled and not order.c1_enabled and Ether(frame).dst == "01:80:c2:00:00:01"
                if order.c0_pause_time:
                    since_s, pauses = now, pauses + 1
                else:
                    since_s, paused_s = None, paused_s + now - since_s
            elif len(frame) > 4000 and since_s is not None:
                assert now - since_s < 2.3e-6  # the link's delay, and what the NIC had committed to
    assert pauses == link.pauses > 3 and paused_s == pytest.approx(link.paused_s, rel=0.01)


def test_marks_follow_the_real_queue_of_a_paused_port():
    """The first leaf sends as fast as it receives, so only a pause can give it a queue."""
    topology = ONE_LEAF | {"leaves": 2, "spines": 1, "ecn_min": "100KiB", "ecn_max": "100KiB"}
    topology["link_overrides"] = [{"at": "h5", "rate": "10Gbps"}]
    with Lab(topology, engine="sim", transport=roce(dcqcn=False, pfc={"buffer": "400KiB"})) as lab:
        lab.write("h1", "h5", "2MiB").wait()
        marked, forwarded = (lab.counters("p1l1")[name] for name in ("marked", "forwarded"))
        assert sum(count.packets for count in marked.values()) > 0.3 * forwarded[5].packets
        assert not any(
            lab.engine.control.register_cells(switch, "lossless_backlog") for switch in lab.fabric.switches
        )


def test_a_deadlock_is_named_and_the_run_ends():
    traffic = [{"from": f"h{n + 1}", "to": f"h{(n + 2) % 5 + 1}", "size": "8MiB"} for n in range(5)]
    result = run(RING, traffic, roce(dcqcn=False))
    (deadlock,) = result.pfc.deadlocks
    assert deadlock.switches == ["p1a", "p1b", "p1c", "p1d", "p1e"]
    assert "p1a -> p1b -> p1c -> p1d -> p1e -> p1a" in result.failure


def test_a_long_pause_is_no_deadlock():
    faults = [{"do": "slow", "link": "p1l1-h1", "rate": "100Mbps", "at": "10us", "for": "3ms"}]
    result = run(CLOS, [INCAST | {"size": "256KiB"}], roce(pfc={"buffer": "200KiB"}), faults=faults)
    assert result.passed and result.pfc.paused_links[0].paused_s > 2e-3 and not result.pfc.deadlocks


@pytest.mark.parametrize(
    "fault",
    [
        {"do": "reboot", "switch": "p1s1"},
        {"do": "reboot", "switch": "p1l1"},
        {"do": "down", "link": "p1l1-p1s1"},
    ],
)
def test_pauses_do_not_outlive_a_fault(fault):
    transport = roce(dcqcn=False, pfc={"buffer": "200KiB"})
    faults = [fault | {"at": "60us", "for": "100us"}]
    result = run(CLOS | {"leaves": 2, "spines": 1}, [INCAST | {"size": "512KiB"}], transport, faults=faults)
    assert result.passed and not result.pfc.deadlocks


def test_pause_frames_read_back():
    for quanta in [0, 1, 0xFFFF, *Random(1).sample(range(0xFFFF), 20)]:
        assert pause_s(pause_frame(quanta), 512.0) == quanta and len(pause_frame(quanta)) == 60
    assert all(pause_s(pause_frame(9)[:length], 1.0) is None for length in range(34))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"engine": "mininet", "transport": roce()}, "cannot pause a link. Use --engine sim"),
        ({"transport": roce(), "other_transports": ["mrc"]}, "PFC would pause both"),
        ({"transport": roce(pfc={"bufer": "1MB"})}, "Did you mean 'buffer'"),
        ({"transport": roce(pfc={"buffer": 10})}, "params.pfc.buffer: it must hold a frame"),
        ({"transport": roce(pfc="maybe")}, "params.pfc: expected true, false"),
        ({"transport": roce(dcqcn="papr")}, "Did you mean 'paper'"),
        ({"transport": roce(dcqcn={"gain": 2})}, "params.dcqcn.gain: expected less than or equal to 1"),
        ({"transport": roce(dcqcn={"increase_period": "1ns"})}, "too short"),
    ],
)
def test_what_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Lab(CLOS, **{"engine": "sim"} | keys)


def test_the_papers_preset_has_its_constants_and_its_marking():
    dcqcn = Dcqcn(40e9, 10e-6, paper(40e9, 10e-6))
    dcqcn.on_cnp(0.0)
    dcqcn.on_cnp(50e-6)
    assert (dcqcn.rate_bps, dcqcn.target_bps) == (10e9, 20e9)
    dcqcn.advance(106e-6)
    assert (dcqcn.rate_bps, dcqcn.alpha) == (15e9, 255 / 256)
    settings = Settings.check({"dcqcn": {"preset": "Paper", "gain": "1/64", "additive_step": "5Mbps"}})
    assert settings.constants(40e9, 1e-5) == paper(40e9, 1e-5)._replace(gain=1 / 64, additive_step=5e6)
    fabric = Lab(CLOS, engine="sim", transport=roce(dcqcn="paper")).fabric
    assert (fabric.ecn_min, fabric.ecn_max, fabric.topology.ecn_chance) == (5000, 200_000, 0.01)


@pytest.mark.parametrize(("chance", "share"), [("100%", 0.5), ("20%", 0.1)])
def test_the_chance_of_a_mark_rises_to_ecn_chance(chance, share):
    """Three windows of 40 packets keep about 100 in the queue, halfway to ecn_max."""
    topology = ONE_LEAF | {"ecn_min": 0, "ecn_max": "840kB", "ecn_chance": chance}
    result = run(topology, [INCAST | {"size": "3MiB"}], roce(dcqcn=False, tx_window="160KiB", pfc=False))
    assert result.switch_counters["marked"] / sum(flow.packets for flow in result.flows) == pytest.approx(
        share, rel=0.2
    )


@pytest.mark.parametrize("fault", [{"link": "h3-p1l2"}, {"link": "p1l2>h3"}, {"switch": "p1l2"}])
def test_routing_withdraws_the_receivers_link_and_brings_it_back(fault):
    transport = {"name": "roce", "convergence": "200us", "params": {"qps": 2}}
    with Lab({"planes": 2, "link_rate": "100Gbps"}, engine="sim", transport=transport) as lab:
        down = lab.fault(do="down", **fault)
        flow = lab.write("h1", "h3", "256KiB").wait()
        assert flow.verified and flow.bytes_per_plane[0] == 0 and 200e-6 < flow.seconds < 1.5e-3
        down.repair()
        lab.sleep("201us")
        assert all(lab.write("h1", "h3", "64KiB").wait().bytes_per_plane)
