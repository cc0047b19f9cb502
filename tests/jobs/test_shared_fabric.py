"""Entries with transports of their own."""

from collections import Counter

import pytest

import mrclab
from mrclab import InputError, Lab
from mrclab.capture.names import Names
from mrclab.capture.reader import read_capture
from mrclab.capture.summary import summarize
from mrclab.inputs.schema import shipped_folder
from mrclab.results.events import PacketsSent
from mrclab.results.reader import read_log

pytestmark = pytest.mark.filterwarnings("ignore::mrclab.runs.notices.IgnoredSettingWarning")

TOPOLOGY = {"planes": 2, "link_rate": "100G"}
WRITE = {"from": "h1", "to": "h3", "size": "1MiB"}
ROCE = {"name": "roce", "params": {"qps": 2}}
OWN = """
from mrclab.hosts.roce.transport import Roce
class Own(Roce): pass
class Unmarked(Roce):
    default_udp_port = None
"""


def run(*traffic, out=None, **more):
    return mrclab.run({"topology": TOPOLOGY, "traffic": list(traffic), **more}, engine="sim", out=out)


def test_three_transports_share_a_pair_of_hosts_through_a_fault(tmp_path):
    result = run(
        WRITE | {"name": "a"},
        WRITE | {"name": "b", "transport": ROCE},
        {"name": "c", "pattern": "allreduce", "size": "256KiB", "transport": "metaroce"},
        faults=[{"at": "10us", "link": ["p1l1", "p1s1"], "do": "down"}],
        out=tmp_path / "run",
    )
    assert result.failure is None and not result.host_counters.keys() - {"unknown_qp"}
    assert (
        [entry.transport for entry in result.traffic]
        == result.transports
        == ["mrc", "roce qps=2", "metaroce"]
    )
    gauges = {e.flow: set(e.extra) for e in read_log(tmp_path / "run") if isinstance(e, PacketsSent)}
    assert (gauges["a"], gauges["b"]) == ({"cwnd", "rtt_s"}, {"rate_bps"})
    assert any("roce qps=2 shares the queues of mrc" in text for text in result.warnings)
    assert any("mrc gets ECN marks from the last switch" in text for text in result.warnings)
    assert mrclab.run(tmp_path / "run" / "experiment.yaml").flows == result.flows


def test_an_entry_alone_fares_as_if_its_transport_were_the_experiments():
    own, shared = run(WRITE | {"transport": ROCE}, transport="metaroce"), run(WRITE, transport=ROCE)
    assert (own.flows, own.transport, own.transports) == (shared.flows, "roce", [])
    assert own.warnings == ["transport: metaroce carries nothing, since every entry has its own."]


def test_two_settings_of_one_transport_get_a_port_each():
    result = run(
        WRITE,
        WRITE | {"transport": {"params": {"evs": 2}}},
        faults=[{"at": "10us", "for": "30us", "link": ["h3", "p1l2"], "do": "down"}],
    )
    assert result.failure is None and result.flows[0].paths_used == 4
    assert "mrc evs=2 uses UDP port 4792, to tell its frames from those of mrc." in result.warnings


def test_a_plug_in_is_found_from_the_experiment_and_hashed(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    entries = "{from: h1, to: h3, size: 9000}, {from: h1, to: h3, size: 9000, transport: own.py:%s}"
    (tmp_path / "e.yaml").write_text(f"traffic: [{entries % 'Own'}]")
    result = mrclab.run(tmp_path / "e.yaml", engine="sim")
    assert (result.failure, list(result.plugin_hashes)) == (None, ["own.py"])
    with pytest.raises(
        InputError, match=r"traffic.1.transport: its frames could not be told from those of roce"
    ):
        mrclab.run(tmp_path / "e.yaml", engine="sim", set={"transport": "roce"})
    (tmp_path / "e.yaml").write_text(f"traffic: [{entries % 'Unmarked'}]")
    with pytest.raises(InputError, match="Give its class a `default_udp_port`"):
        mrclab.run(tmp_path / "e.yaml", engine="sim")


def test_a_lab_carries_only_what_it_booted_with(tmp_path):
    with Lab(TOPOLOGY, engine="sim", other_transports=["roce"]) as lab:
        with lab.capture("h3", "p1l2", tmp_path / "a.pcap"):
            lab.traffic(from_="h1", to="h3", size="64KiB", transport="roce")
            lab.write("h1", "h3", "64KiB")
            lab.wait()
        with pytest.raises(InputError, match="booted without metaroce"):
            lab.traffic(from_="h1", to="h3", size=1, transport="metaroce")
    names = Names(lab.fabric)
    seen = Counter(summarize(r.frame, r.length, names).protocol for r in read_capture(tmp_path / "a.pcap"))
    assert seen.keys() == {"MRC", "RoCE"} and seen["RoCE"] > 16


def test_a_program_has_its_own_transport_too():
    ring = {
        "pattern": "program",
        "command": "python ring.py",
        "folder": str(shipped_folder("experiments") / "programs"),
    }
    result = run(WRITE, ring | {"hosts": "h1 h3", "transport": "roce"})
    assert result.failure is None and [flow.paths_used for flow in result.flows] == [4, 1, 1]


@pytest.mark.mininet
def test_on_mininet_they_share_hosts_and_keep_their_order_and_rates():
    write = WRITE | {"size": "64KiB"}
    traffic = [write, write | {"transport": "roce"}, write | {"after": ["write", "write2"], "rate": "1Mbps"}]
    result = mrclab.run({"topology": {"planes": 2}, "traffic": traffic}, engine="mininet", switch="embedded")
    mrc, roce, last = result.flows
    assert result.failure is None and roce.paths_used == 1 < mrc.paths_used
    assert last.start_s > max(flow.start_s + flow.seconds for flow in (mrc, roce))
    assert last.goodput_bps <= 1e6


@pytest.mark.parametrize(
    ("own", "more", "said"),
    [
        ("rocee", {}, "traffic.1.transport.name: unknown name 'rocee'"),
        ({"name": "roce", "params": {"qps": 0}}, {}, "traffic.1.transport.params.qps"),
        ({"name": "roce", "convergence": "1ms"}, {}, "traffic.1.transport.convergence: all traffic shares"),
        (
            "roce",
            {"faults": [{"do": "deny", "switch": "p1s1"}]},
            "faults.0.do: roce does not choose its paths",
        ),
    ],
)
def test_what_cannot_be_shared_is_refused(own, more, said):
    with pytest.raises(InputError, match=said):
        run(WRITE, WRITE | {"transport": own}, **more)
