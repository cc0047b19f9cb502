"""The flow engine as users meet it, with constants that really come from packets."""

import json

import numpy as np
import pytest
from commandline import mrclab

import mrclab as api
from mrclab.engines.flow.arrays import NONE
from mrclab.engines.flow.ecmp import NO_WIRE, ClosRouter
from mrclab.engines.flow.network import network_of
from mrclab.errors import InputError
from mrclab.fabric.graph import load_fabric
from mrclab.results.events import FaultOn, LinksSampled, OutageEnded
from mrclab.results.reader import read_log
from mrclab.runs.fluid import calibration
from mrclab.runs.fluid.bench import as_packets
from mrclab.runs.fluid.versus import plan_sides
from mrclab.spec.expect import show
from mrclab.spec.experiment import experiment_document

TOPOLOGY = {"planes": 2, "leaves": 3, "spines": 3, "hosts_per_leaf": 2, "link_rate": "10Gbps"}
TRAINING = {"pattern": "training", "size": "2MiB", "steps": 3, "compute": "500us"}
CASE = {
    "topology": TOPOLOGY,
    "traffic": [TRAINING],
    "faults": [{"name": "port", "do": "down", "link": ["h3", "p1l2"], "step": 2, "for": "3ms"}],
    "expect": {"jobs.training.completed": True, "faults.port.packets_hit": {"min": 1}},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("flow")
    (root / "case.yaml").write_text(json.dumps(CASE))
    done = mrclab("run", "case.yaml", "--engine", "flow", "--out", "run", cwd=root)
    assert done.status == 0, done.text
    (root / "output.txt").write_text(" ".join(done.text.split()))
    return root


def test_it_takes_as_long_as_packets_and_loses_as_much(folder):
    model, packets = api.Result.load(folder / "run").jobs[0], api.run(CASE, engine="sim").jobs[0]
    assert model.seconds == pytest.approx(packets.seconds, rel=0.05)
    lost_s = packets.seconds - 3 * packets.step_seconds[0]
    assert [(each.cause, each.seconds) for each in model.losses] == [
        ("port", pytest.approx(lost_s, rel=0.25))
    ]


@pytest.mark.slow
def test_a_storm_of_brief_outages_costs_about_what_it_costs_packets(folder):
    storm = {"do": "storm", "link": "uplinks", "period": "1ms", "down_for": "100us", "for": "1s"}
    case = {"topology": TOPOLOGY, "traffic": [TRAINING], "faults": [storm]}
    model, packets = (api.run(case, engine=engine).jobs[0].seconds for engine in ("flow", "sim"))
    assert model == pytest.approx(packets, rel=0.15)


def test_every_output_says_that_it_is_a_model_and_how_far_off(folder):
    result = api.Result.load(folder / "run")
    assert 0 < result.model.error < 0.15 and 0.9 < result.model.constants["efficiency"] < 4096 / 4234
    for name in ("output.txt", "run/report.html"):
        assert f"within {result.model.error:.1%} of their time" in (folder / name).read_text()
    assert result.faults[0].packets_hit is None and result.jobs[0].verified is None
    assert [check.key for check in result.checks] == ["jobs.training.completed"]
    assert any("faults.port.packets_hit was not checked" in text for text in result.warnings)


def test_its_folder_runs_again_from_the_cache_and_opens_without_its_result(folder, monkeypatch):
    monkeypatch.setattr(calibration, "as_packets", None)
    again = api.run(folder / "run" / "experiment.yaml", out=folder / "again")
    assert again.jobs == api.Result.load(folder / "run").jobs
    lines = (folder / "again" / "events.jsonl").read_text().splitlines(keepends=True)
    (folder / "again" / "events.jsonl").write_text("".join(lines[:-4]))
    (folder / "again" / "result.json").unlink()
    assert mrclab("report", "again", "--export", "csv", cwd=folder).status == 0
    assert "cut short" in (folder / "again" / "report.html").read_text()
    assert mrclab("compare", "run", "again", "--out", "both.html", cwd=folder).status == 0


@pytest.mark.slow
def test_a_sweep_over_failure_rates(folder):
    failures = [{"do": "failures", "of": "host-links", "period": "1s", "down_for": "10ms"}]
    case = CASE | {"engine": "flow", "faults": failures, "operations": {"for": "2s"}, "expect": {}}
    case["traffic"] = [TRAINING | {"steps": None}]
    swept = api.sweep(case, over={"faults.0.period": ["500ms", "50ms"]}, jobs=1)
    rare, often = (variant.metrics["jobs.training.gpu_hours_lost"].median for variant in swept.variants)
    assert swept.passed and often > 3 * rare > 0


@pytest.mark.slow
def test_a_storm_strikes_the_same_links_at_the_same_times(folder):
    storm = {"do": "storm", "link": "uplinks", "period": "500us", "for": "4ms"}
    for engine in ("sim", "flow"):
        api.run(CASE | {"faults": [storm], "expect": {}}, engine=engine, out=folder / engine)
    packets = [(each.t, sorted(each.link)) for each in read_log(folder / "sim") if isinstance(each, FaultOn)]
    fluids = [each for each in read_log(folder / "flow") if isinstance(each, OutageEnded)]
    fluids = sorted((round(each.start_s, 12), sorted(each.part.split("-"))) for each in fluids)
    assert fluids == packets and len(packets) > 3


@pytest.mark.slow
def test_a_plug_ins_constants_are_its_own(folder):
    (folder / "timid.py").write_text(
        "from mrclab.hosts.congestion import CongestionController\n"
        "class Timid(CongestionController):\n"
        "    def __init__(self, context):\n"
        "        super().__init__(context)\n"
        "        self.cwnd = 3 * context.packet_bytes\n"
    )
    timid = CASE | {"transport": {"cc": f"{folder / 'timid.py'}:Timid"}, "faults": [], "expect": {}}
    assert api.run(timid, engine="flow").model.constants["efficiency"] < 0.7


@pytest.mark.slow
def test_versus_prints_the_gpu_hours_that_each_transport_loses(folder):
    done = mrclab("versus", "case.yaml", "--engine", "flow", "--out", "versus", cwd=folder)
    lost = [api.Result.load(folder / "versus" / name).jobs[0].gpu_hours_lost for name in ("mrc", "roce")]
    assert done.status == 0 and all(f"{each:.3g}" in done.text for each in lost) and min(lost) > 0


@pytest.mark.parametrize(
    "shape", [{}, {"kind": "three-tier", "pods": 2, "leaves": 2, "spines": 2, "cores": 6}]
)
def test_a_hash_takes_the_links_that_its_packets_took(shape, tmp_path):
    topology = TOPOLOGY | shape
    case = {"topology": topology, "transport": {"name": "roce", "params": {"qps": 2}}}
    case["traffic"] = [{"pattern": "permutation", "size": "80KiB"}]
    api.run(case, engine="sim", out=tmp_path / "run")
    carried = sum(
        np.array(each.bytes) for each in read_log(tmp_path / "run") if isinstance(each, LinksSampled)
    )

    router, expected = ClosRouter(network_of(load_fabric(topology))), np.zeros(len(carried), int)
    acknowledged = set()
    router.withdraw(NONE)
    for (source, target), draws in as_packets(case).draws.items():
        for draw in draws:
            (there,), _ = router.route(*np.array([[draw.plane], [source], [target], [draw.data_hash]]))
            (back,), _ = router.route(*np.array([[draw.plane], [target], [source], [draw.ack_hash]]))
            expected[there[there != NO_WIRE]] += 1
            acknowledged.update(back[back != NO_WIRE].tolist())
    assert np.round(carried / 42_000).tolist() == expected.tolist()
    assert set(np.flatnonzero(carried)) == acknowledged | set(np.flatnonzero(expected))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"health": "1ms"}, "health: this needs packets"),
        ({"capture": "all"}, "capture: this needs packets"),
        (
            {"traffic": [{"pattern": "program", "command": "true"}], "faults": []},
            "a real program needs packets",
        ),
        ({"traffic": [TRAINING | {"transport": "roce"}]}, "two transports"),
        ({"faults": [{"do": "down", "path": ["p1l1", "p1s1", "p1l2"]}]}, "no single path"),
        ({"faults": [{"do": "down", "link": ["p1l1", "p2s1"]}]}, "no link joins p1l1 and p2s1"),
        (
            {"faults": [{"do": "reboot", "switch": "p1s4", "for": "1s"}]},
            "no switch 'p1s4'. The last .* p2l3, p2s3",
        ),
        ({"faults": [{"do": "down", "switch": "h1"}]}, "no switch 'h1'"),
        ({"faults": [{"do": "down", "plane": 3}]}, "no plane 3"),
        ({"faults": [{"do": "failures", "of": "cores", "mtbf": "1y", "down_for": "1h"}]}, "has no cores"),
        ({"faults": [{"do": "failures", "of": "optic", "mtbf": "1y", "down_for": "1h"}]}, "optics"),
        ({"faults": [{"do": "failures", "of": "nics", "down_for": "1h"}]}, "either one part's mtbf"),
        ({"faults": [{"do": "maintenance", "switch": "p1s1", "drain": "2s", "for": "1s"}]}, "Raise `for`"),
        ({"faults": [{"do": "deny", "switch": "p1s1"}], "transport": "roce"}, "none can be denied"),
        ({"faults": [{"do": "down", "plane": 1, "step": 4}]}, "only 3 steps"),
        ({"operations": {"checkpoint_every": "1h"}}, "give both"),
        (
            {"operations": {"for": "1h"}, "traffic": [{"from": "h1", "to": "h2", "size": 1}], "faults": []},
            "has none",
        ),
        ({"transport": {"params": {"foo": 0}}}, r"transport\.params\.foo"),
        ({"operations": {"for": "1d"}, "traffic": [TRAINING | {"steps": None}]}, "operations.for: a step of"),
        (
            {"operations": {"for": "1h"}, "faults": [{"do": "flap", "link": "h1-p1l1", "period": "1ms"}]},
            "periods",
        ),
        (
            {
                "operations": {"for": "1h"},
                "faults": [{"do": "failures", "of": "nics", "mtbf": "6ms", "down_for": "1s"}],
            },
            "about 3,600,000 failures",
        ),
        ({"transport": {"name": "roce", "params": {"qps": 0}}}, r"transport\.params\.qps"),
        ({"topology": "8x100g-131072", "traffic": [{"pattern": "alltoall", "size": 1}]}, "pairs of hosts"),
        ({"topology": TOPOLOGY | {"link_delay": "100ms"}}, "Use shorter links"),
    ],
)
def test_what_a_fluid_cannot_show_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        api.run(CASE | keys, engine="flow")


@pytest.mark.parametrize(
    "keys",
    [
        {"operations": {"for": "1h"}},
        {"faults": [{"do": "failures", "of": "nics", "mtbf": "1y", "down_for": "1h"}]},
        {"faults": [{"do": "maintenance", "switch": "p1s1", "drain": "1s", "for": "2s"}]},
        {"topology": "8x100g-131072"},
    ],
)
def test_the_packet_engines_send_the_user_to_this_one(keys):
    with pytest.raises(InputError, match="--engine flow"):
        api.run(CASE | keys, engine="sim")


def test_it_has_no_prompt_and_no_captures():
    assert "only whole experiments" in mrclab("topo", "--engine", "flow").text
    assert "no packets to capture" in " ".join(
        mrclab("run", "write", "--engine", "flow", "--pcap").text.split()
    )


def test_gpu_hours_are_written_out_in_full():
    shown = [show("jobs.*.gpu_hours_lost", hours) for hours in (211_987.4, 999.94, 0.10312)]
    assert shown == ["211,987", "999.9", "0.1031"]


def test_roce_keeps_its_qps_on_a_fabric_of_fewer_planes():
    document = experiment_document(CASE | {"engine": "flow", "topology": "8x100g", "faults": []})
    _, rival = plan_sides(document, ["{name: roce, params: {dcqcn: false}}"], False, "default")
    assert rival.plan.experiment.topology.planes < 8
    assert rival.plan.experiment.transport.params["qps"] == 8
