"""Jobs on the flow engine: their steps, their folding, and the account of what they lose."""

from random import Random

import pytest
from perfect import GB, TOPOLOGY, down, model, write

from mrclab.engines.flow.agenda import Agenda
from mrclab.engines.flow.constants import Constants, Recovery
from mrclab.results.events import OutageEnded, StepModelled
from mrclab.workloads.job import JobTraffic
from mrclab.workloads.llm.entry import Llm

FOUR = ["h1", "h5", "h9", "h13"]
# Each step computes for 1 s, and communicates for 1.5 s.
TRAINING = {"pattern": "training", "hosts": FOUR, "size": 4 * GB, "compute": "1s"}
LLM = {"pattern": "llm", "model": "experts", "layers": 4, "tp": 2, "pp": 2, "ep": 2, "steps": 2}
NODES = TOPOLOGY | {"node": {"gpus": 2, "link_rate": "400Gbps"}}
IMPATIENT = Constants(patience_s=2.0)


def job_of(*arguments, **keys):
    return model(*arguments, **keys).jobs[0]


def losses(job):
    return {(each.cause, each.how): pytest.approx(each.seconds, abs=1e-3) for each in job.losses}


@pytest.mark.parametrize(
    ("keys", "expected_s"),
    [
        ({"pattern": "allreduce"}, 1.5),
        ({"pattern": "allreduce", "algorithm": "tree"}, 2),
        ({"pattern": "allgather"}, 0.75),
        ({"pattern": "reducescatter"}, 0.75),
        ({"pattern": "alltoall"}, 0.75),
        ({"pattern": "alltoall", "shares": [1, 0, 0, 0]}, 3),
        ({"pattern": "sendrecv"}, 1),
        ({"pattern": "broadcast"}, 1 + 2 / 96),
        ({"pattern": "pipeline", "microbatches": 2}, 8),
        ({"pattern": "training", "compute": "2s", "overlap": True, "steps": 1}, 2 + 1.5 / 4),
    ],
)
def test_a_step_takes_what_its_algorithm_must(keys, expected_s):
    assert job_of([{"hosts": FOUR, "size": 4 * GB, **keys}]).seconds == pytest.approx(expected_s, rel=0.011)


def test_a_ring_of_small_messages_waits_for_each_hop():
    job = job_of(
        [{"pattern": "allreduce", "hosts": FOUR, "size": 16}], topology=TOPOLOGY | {"link_delay": "1ms"}
    )
    assert job.seconds == pytest.approx((6 + 1) * 4e-3, rel=1e-3)  # and for the last acknowledgement


@pytest.mark.parametrize("topology", [TOPOLOGY, NODES])
@pytest.mark.parametrize(
    "keys", [{}, {"overlap": False}, {"ep": 1, "pp": 4}, {"stragglers": {"host": "h11", "factor": 2}}]
)
def test_a_folded_graph_takes_as_long_as_the_whole_one(topology, keys, monkeypatch):
    folded = model([LLM | keys], topology=topology)
    monkeypatch.setattr(Llm, "alike", JobTraffic.alike)
    whole = model([LLM | keys], topology=topology)
    assert (
        folded.traffic[0].bytes == whole.traffic[0].bytes
        and folded.traffic[0].flows == whole.traffic[0].flows
    )
    assert folded.seconds == pytest.approx(whole.seconds, rel=0.05 if "stragglers" in keys else 1e-6)


def test_a_step_that_nothing_disturbs_is_not_worked_out_again():
    events = []
    job = job_of([TRAINING | {"steps": 10}], [down("h1", "p1l1", at="4s", **{"for": "12s"})], events=events)
    repeated = [event.repeated for event in events if isinstance(event, StepModelled)]
    assert repeated == [True, False, False, True, True, False, True, True, True, True]
    assert job.step_seconds[2:5] == pytest.approx([3, 3, 3], rel=1e-4)
    assert losses(job) == {("down", "slowed"): job.seconds - 25}
    assert job.gpu_hours_lost == pytest.approx((job.seconds - 25) * 4 / 3600, rel=1e-3)


def test_a_crash_undoes_the_steps_since_the_checkpoint():
    operations = {"checkpoint_every": "5s", "checkpoint_takes": "500ms", "restart_takes": "10s"}
    fault = {"name": "nic", "do": "down", "host": "h5", "at": "9500ms"}  # as step 4 communicates
    job = job_of([TRAINING | {"steps": 4}], [fault], constants=IMPATIENT, operations=operations)
    assert (job.completed, job.crashes, job.steps_kept, len(job.step_seconds)) == (True, 1, 4, 5)
    assert losses(job) == {
        ("nic", "restarting"): 10,
        ("nic", "redone"): 11.5 - 5.5,
        ("checkpoints", "saving"): 0.5,
    }
    assert job.seconds == pytest.approx(4 * 2.5 + 16.5, rel=1e-4)


def test_a_crash_with_no_restart_ends_the_job_and_what_waits_for_it():
    traffic = [TRAINING, write(2, 3, after="training")]
    result = model(traffic, [{"do": "down", "host": "h5"}], constants=IMPATIENT)
    assert not result.passed and "'down' left it no path" in result.jobs[0].error
    assert "'training' did not complete" in result.flows[0].error


def test_a_job_that_no_spare_can_help_gives_up():
    faults = [{"do": "down", "link": "uplinks"}]
    job = job_of([TRAINING], faults, constants=IMPATIENT, operations={"restart_takes": "1s"})
    assert "crashed 100 times in a row" in job.error


def test_each_fault_is_blamed_for_its_own_part():
    faults = [
        down("h1", "p1l1", name="port", at="0s", **{"for": "3s"}),
        down("h2", "p1l1", name="idle"),
        {"name": "slow", "do": "slow", "link": "hosts", "rate": "4Gbps", "step": 3, "for": "4s"},
    ]
    assert losses(job_of([TRAINING | {"steps": 4}], faults)) == {
        ("port", "slowed"): 0.5,
        ("slow", "slowed"): 1.5,
    }
    crowded = job_of([TRAINING | {"steps": 1}, write(2, 5, 100)])
    assert losses(crowded) == {("other traffic", "slowed"): 1.5}


@pytest.mark.parametrize("seed", range(10))
def test_useful_and_lost_time_add_up_under_random_failures(seed, monkeypatch):
    parts = Random(seed).sample(["uplinks", "host-links", "optics", "nics", "leaves", "spines"], 3)
    faults = [
        {"name": part, "do": "failures", "of": part, "period": "40s", "down_for": "3s"} for part in parts
    ]
    keys = {
        "constants": Constants(patience_s=2.0, recovery=lambda *_: Recovery(0.01, 0.02)),
        "operations": {
            "for": "200s",
            "checkpoint_every": "20s",
            "checkpoint_takes": "1s",
            "restart_takes": "5s",
        },
        "transport": {"name": "roce", "convergence": "500ms", "params": {"qps": 4}} if seed % 2 else "mrc",
        "seed": seed,
    }
    job = job_of([TRAINING], faults, **keys)
    left_s = 200 - job.steps_kept * job.step_undisturbed_s - sum(each.seconds for each in job.losses)
    assert (
        job.seconds == 200 and -1e-6 < left_s <= job.step_undisturbed_s + 1e-6
    )  # of the step that was cut off
    assert {each.cause for each in job.losses} <= {*parts, "checkpoints"}

    # It makes no difference whether steps are repeated or worked out.
    monkeypatch.setattr("mrclab.engines.flow.sharing.Sharing.quiet_until_s", lambda self: 0.0)
    assert job_of([TRAINING], faults, **keys).step_seconds == pytest.approx(job.step_seconds)


@pytest.mark.parametrize(
    ("keys", "parts", "links"),
    [
        ({"of": "uplinks"}, 64, 1),
        ({"of": "host-links"}, 64, 1),
        ({"of": "optics", "links_per_optic": 2}, 96, 2),
        ({"of": "nics"}, 16, 4),
        ({"of": "spines"}, 16, 4),
        ({"of": "leaves"}, 16, 8),
    ],
)
def test_parts_fail_as_often_as_their_mtbf_says(keys, parts, links):
    events, fault = [], {"do": "failures", "mtbf": f"{parts * 2}s", "down_for": "10ms", **keys}
    model([write(1, 2, 1, at="200s")], [fault], events=events)
    outages = [event for event in events if isinstance(event, OutageEnded)]
    assert 70 < len(outages) < 130 and {outage.links for outage in outages} == {links}
    assert len({outage.part for outage in outages}) > parts / 2


def test_an_instant_holds_what_differs_only_by_rounding():
    agenda, seen = Agenda(), []
    for when_s in (0.1 + 0.2, 0.3, 0.31):
        agenda.call_at(when_s, lambda: seen.append(agenda.now))
    agenda.run_instant()
    assert seen == [0.3, 0.3]


def test_131072_gpus_lose_an_eighth_of_their_ring_with_one_port():
    ring = {"pattern": "allreduce", "size": "1000GB", "steps": 2}
    job = job_of([ring], [down("h8", "p8l8", step=2)], "8x100g-131072")
    assert job.step_seconds == pytest.approx([20, 20 * 8 / 7], rel=1e-3) and len(job.hosts) == 131_072


def test_faults_that_overlap_share_the_blame_for_as_long_as_each_lasts():
    ring = [TRAINING | {"steps": 10, "compute": "0s"}]
    faults = [down("h1", "p1l1", name="blip", **{"for": "2s"}), down("h1", "p1l1", name="long")]
    assert losses(job_of(ring, faults)) == {("blip", "slowed"): 0.25, ("long", "slowed"): 4.75}
    faults = [down("h1", "p1l1", name="one"), down("h1", "p2l1", name="other")]
    assert losses(job_of(ring, faults)) == {("one", "slowed"): 7.5, ("other", "slowed"): 7.5}


def test_a_spare_ends_only_what_cut_the_jobs_own_host_off():
    faults = [
        {"name": "service", "do": "maintenance", "switch": "p1l1", "drain": "1s", "for": "60s"},
        down("h1", "p2l1", name="link", at="3s"),
        {"name": "idle", "do": "down", "host": "h16"},
    ]
    events, keys = [], {"constants": IMPATIENT, "operations": {"restart_takes": "1s"}}
    job = job_of([TRAINING | {"steps": 3}], faults, TOPOLOGY | {"planes": 2}, events=events, **keys)
    ends = {each.fault: each.ended_by for each in events if isinstance(each, OutageEnded)}
    assert job.crashes == 1 and ends == {"link": "spare", "service": None, "idle": None}
