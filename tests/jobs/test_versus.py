import pytest
from commandline import mrclab as command

from mrclab import Lab, Result
from mrclab.runs.versus import plan_sides, tuned
from mrclab.spec.experiment import experiment_document

SMALL = {"planes": 1, "spines": 2, "link_rate": "100G"}
ECMP = {"name": "mrc", "params": {"routing": "ecmp"}}

EXPERIMENT = """
engine: sim
topology: {planes: 2, link_rate: 100G}
transport: {convergence: 1ms}
traffic: [{pattern: training, hosts: [h1, h3], size: 1MiB, steps: 3}]
faults:
  - {step: 2, switch: p1s1, do: down}
"""


def test_versus_prints_the_time_that_each_lost(tmp_path):
    (tmp_path / "e.yaml").write_text(EXPERIMENT)
    rival = "{name: roce, params: {qps: 8}}"
    done = command("versus", "e.yaml", "--against", rival, "--single-plane", "--out", "out", cwd=tmp_path)
    assert done.status == 0, done.text
    assert "roce qps=8, one plane" in done.text and "time lost" in done.text
    runs = {folder.name: Result.load(folder) for folder in (tmp_path / "out").glob("*/")}
    mrc, roce = (
        runs[f"{name}-with-faults"].seconds - runs[f"{name}-fault-free"].seconds
        for name in ("mrc", "roce-qps-8-one-plane")
    )
    assert 0 < mrc < 200e-6 and roce > 1e-3
    assert {run.host_rate_bps for run in runs.values()} == {200e9}
    assert [name for name, run in runs.items() if run.table_writes_after_boot] == [
        "roce-qps-8-one-plane-with-faults"
    ]


def test_roce_keeps_its_qps_on_a_fabric_of_fewer_planes():
    document = experiment_document(
        {"topology": "8x100g", "traffic": [{"pattern": "permutation", "size": "1MB"}]}
    )
    _, rival = plan_sides(document, ["roce"], False, topology="default")
    assert rival.healthy.experiment.topology.planes < 8
    assert rival.healthy.experiment.transport.params["qps"] == 8


@pytest.mark.parametrize("single_plane", [False, True])
def test_roce_gets_a_qp_for_every_plane_unless_told_otherwise(single_plane):
    document = experiment_document("jobs/training", {"transport": "roce"})
    sides = plan_sides(document, ["roce", "{name: roce, params: {qps: 1}}", "metaroce"], single_plane)
    for side, qps in zip(sides, [8, 8, 1, None], strict=True):
        assert [plan.experiment.transport.params.get("qps") for _, plan in side.runs()] == [qps, qps]


def test_versus_prints_each_sides_settings(tmp_path):
    (tmp_path / "e.yaml").write_text(EXPERIMENT)
    done = command("versus", "e.yaml", "--set", "faults=[]", "--out", "out", cwd=tmp_path)
    assert done.status == 0 and done.text.count("; routing converges in 1 ms") == 2
    assert "qps=2 dcqcn=true pfc=true; a shared buffer of 1.35 MiB a leaf" in done.text
    assert all(all(flow.bytes_per_plane) for flow in Result.load(tmp_path / "out/roce-fault-free").flows)


def test_an_unknown_rival_is_refused_before_anything_runs(tmp_path):
    done = command("versus", "jobs/training", "--against", "rocee", cwd=tmp_path)
    assert done.status == 2 and "--against rocee" in done.text and "Did you mean 'roce'?" in done.text
    assert not list(tmp_path.iterdir())


def test_routing_withdraws_a_link_after_its_delay_and_brings_it_back():
    def uplinks(leaf):
        return {entry.params["port"] for entry in lab.tables(leaf) if entry.table.endswith("ecmp_member")} - {
            1,
            2,
        }

    with Lab(SMALL, engine="sim", transport={"name": "roce", "convergence": "1ms"}) as lab:
        at_boot = sorted(map(str, lab.tables("p1l1")))
        lab.fail("p1l1", "p1s1")
        lab.sleep("999us")
        assert uplinks("p1l1") == uplinks("p1l2") == {3, 4}
        lab.sleep("2us")
        assert uplinks("p1l1") == uplinks("p1l2") == {4}
        assert lab.write("h3", "h1", "64KiB").wait().retransmits == 0
        lab.repair()
        lab.sleep("1001us")
        assert sorted(map(str, lab.tables("p1l1"))) == at_boot


def test_mrc_over_ecmp_sprays_and_survives_with_no_table_write():
    with Lab({**SMALL, "spines": 4}, engine="sim", transport=ECMP) as lab:
        flow = lab.write("h1", "h3", "8MiB")
        lab.sleep("100us")
        assert all(lab.counters(f"p1s{spine}")["forwarded"] for spine in range(1, 5))
        lab.fail("p1l1", "p1s1")
        result = flow.wait()
        assert result.verified and result.evictions and result.goodput_bps > 50e9
        assert lab.finish().table_writes_after_boot == 0


@pytest.mark.parametrize(
    ("rival", "engine", "pfc", "may_be_tuned"),
    [
        ("roce", "sim", True, True),
        ("roce", "mininet", None, False),
        ("{name: roce, params: {pfc: false, dcqcn: paper}}", "sim", False, False),
        ("metaroce", "sim", None, False),
    ],
)
def test_a_rival_roce_gets_pfc_and_tuning_where_they_are_open(rival, engine, pfc, may_be_tuned):
    own, side = plan_sides(
        experiment_document("jobs/training", {"transport": "roce"}), [rival], False, engine
    )
    assert (side.healthy.experiment.transport.params.get("pfc"), side.may_be_tuned) == (pfc, may_be_tuned)
    assert "pfc" not in own.healthy.experiment.transport.params and not own.may_be_tuned


def test_tuning_keeps_the_fastest_dcqcn():
    incast = {"pattern": "incast", "to": "h1", "size": "3MiB"}
    document = experiment_document({"engine": "sim", "topology": SMALL, "traffic": [incast]}, {})
    seconds = {}

    def run(plan):
        result = plan.run(plan.lab(None, None, None, None, False))
        seconds[str(plan.experiment.transport.params["dcqcn"])] = result.seconds
        return result

    best, tried = tuned(plan_sides(document, ["roce"], False)[1], run)
    assert tried == len(seconds) == 4 and max(seconds.values()) > 1.1 * min(seconds.values())
    assert seconds[str(best.healthy.experiment.transport.params["dcqcn"])] <= 1.01 * min(seconds.values())
