import weakref

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrclab
from mrclab import InputError, Lab

FAST = {"planes": 2, "link_rate": "100G"}
COLLECTIVES = ["allreduce", "allgather", "reducescatter", "broadcast", "sendrecv", "alltoall"]
COMPUTING = {"pattern": "training", "size": "64KiB", "steps": 4, "compute": "100us"}
TRANSPORTS = ["mrc", "roce", "metaroce"]


def run(*traffic, **keys):
    return mrclab.run({"topology": FAST, "engine": "sim", "traffic": list(traffic), **keys})


@pytest.mark.mininet
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_allreduce_in_real_time(transport, switch):
    result = mrclab.run(
        "jobs/allreduce", switch=switch, set={"transport": transport, "traffic.0.size": "128KiB"}
    )
    assert result.jobs[0].verified and result.switch == switch and result.switch_counters["forwarded"]


@settings(max_examples=40)
@given(
    pattern=st.sampled_from(["training", "pipeline", *COLLECTIVES]),
    transport=st.sampled_from(TRANSPORTS),
    hosts=st.lists(st.sampled_from(["h1", "h2", "h3", "h4"]), min_size=2, unique=True),
    floats=st.integers(1, 20_000),
    loss=st.sampled_from([0, 0.01]),
)
def test_any_job_of_any_size_is_verified(pattern, transport, hosts, floats, loss):
    faults = [{"link": "all", "do": "loss", "fraction": loss}] if loss else []
    entry = {"pattern": pattern, "hosts": hosts, "size": 4 * floats, "steps": 2}
    result = run(entry, transport=transport, faults=faults)
    (job,) = result.jobs
    assert job.verified and len(job.step_seconds) == 2 and result.traffic[0].efficiency <= 1
    assert job.compute_s + job.exposed_s == pytest.approx(job.seconds / 2)


def test_a_step_is_compute_then_communication_unless_they_overlap():
    loop = {"pattern": "training", "size": "2MiB", "steps": 2}
    bare, serial, overlapped = (
        run(loop | keys).jobs[0] for keys in ({}, {"compute": "400us"}, {"compute": "400us", "overlap": True})
    )
    assert serial.step_p50_s == pytest.approx(400e-6 + bare.step_p50_s, rel=0.03)
    assert 400e-6 < overlapped.step_p50_s < 400e-6 + bare.step_p50_s / 2
    assert serial.busbw_bps == pytest.approx(bare.busbw_bps, rel=0.1) and bare.busbw_bps < 200e9


def test_a_straggler_holds_everyone_up_in_its_steps_alone():
    usual = run(COMPUTING).jobs[0]
    result = run(COMPUTING | {"stragglers": [{"host": "h3", "factor": 2.5, "steps": [2, 4]}]})
    (job,) = result.jobs
    lost = [slow - quick for slow, quick in zip(job.step_seconds, usual.step_seconds, strict=True)]
    assert lost == pytest.approx([0, 150e-6, 0, 150e-6], abs=8e-6)
    # Waiting for it is not the fabric's doing.
    assert job.exposed_s == pytest.approx(usual.exposed_s, rel=0.1)
    assert 0.95 < result.traffic[0].efficiency <= 1


def test_jitter_differs_by_step_and_follows_the_seed():
    usual = run(COMPUTING).jobs[0].step_seconds[0]
    first, again, other = (run(COMPUTING | {"jitter": "50%"}, seed=seed).jobs[0] for seed in (1, 1, 2))
    assert first.step_seconds == again.step_seconds != other.step_seconds
    assert all(usual < step < usual + 55e-6 for step in first.step_seconds)
    assert len({round(step, 6) for step in first.step_seconds}) > 2


def test_a_fault_at_a_step_slows_that_step_alone():
    result = run(
        {"pattern": "training", "size": "1MiB", "steps": 5, "compute": "1ms"},
        faults=[{"step": 3, "at": "1ms", "for": "500us", "link": "uplinks", "do": "slow", "rate": "10G"}],
    )
    (job,), (fault,) = result.jobs, result.faults
    steps = job.step_seconds
    assert job.step_max_s == job.step_p99_s == steps[2] > 1.1 * max(steps[:2] + steps[3:])
    assert fault.start_s == pytest.approx(sum(steps[:2]) + 1e-3, abs=20e-6)
    assert fault.goodput_kept is None


def test_a_job_that_is_cut_off_fails_and_names_the_host():
    result = run(
        {"pattern": "training", "size": "256KiB"}, faults=[{"step": 2, "link": "uplinks", "do": "down"}]
    )
    (job,) = result.jobs
    assert not job.completed and job.error.startswith("h") and len(job.step_seconds) == 1


@pytest.mark.parametrize(
    ("traffic", "faults", "message"),
    [
        ({"pattern": "allreduce", "size": 1001}, [], "multiple of 4"),
        ({"pattern": "allreduce", "size": "1MiB", "hosts": ["h1"]}, [], "too few hosts"),
        ({"pattern": "allreduce", "size": "1MiB", "overlap": True}, [], "overlap"),
        ({"pattern": "allreduce", "size": "1MiB", "algorithm": "tre"}, [], "tree"),
        ({"pattern": "allreduce", "size": "1MiB", "jitter": "5%"}, [], "the job has none"),
        ({"pattern": "alltoall", "size": "1MiB", "shares": [1, 2]}, [], "one for each of the 4 hosts"),
        ({"pattern": "alltoall", "sizes": [[0, 1], [1]], "hosts": "h1 h2"}, [], "sizes.1.*lists 1"),
        (COMPUTING | {"stragglers": {"host": "h9", "factor": 2}}, [], "h9 is not in this job"),
        (COMPUTING | {"stragglers": {"host": "h1", "factor": 0.5}}, [], "greater than or equal to 1"),
        (COMPUTING | {"stragglers": {"host": "h1", "factor": 2, "steps": 5}}, [], "from 1 to 4"),
        ({"pattern": "training", "size": "1MiB"}, [{"step": 11, "switch": "p1s1", "do": "down"}], "step"),
        ({"pattern": "permutation", "size": "1MiB"}, [{"step": 1, "switch": "p1s1", "do": "down"}], "step"),
    ],
)
def test_refusals(traffic, faults, message):
    with pytest.raises(InputError, match=message):
        run(traffic, faults=faults)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_job_frees_its_memory_as_it_ends(transport):
    with Lab(FAST, engine="sim", transport=transport) as lab:
        job = lab.job(pattern="training", size="64KiB", steps=2, compute="5us")
        ranks = [weakref.ref(host.agent.ranks["training"]) for host in lab.engine.hosts.values()]
        assert job.wait().verified
        lab.sleep("1ms")
        assert [rank() for rank in ranks] == [None] * 4


def test_a_job_can_be_stopped_while_it_waits_for_another():
    with Lab(FAST, engine="sim") as lab:
        lab.job(name="first", pattern="allreduce", size="64KiB")
        lab.job(name="second", pattern="allgather", size="64KiB", after="first").stop()
        assert lab.wait()
        assert [(job.name, job.error) for job in lab.finish().jobs] == [
            ("first", None),
            ("second", "stopped"),
        ]


def test_slow_flows_one_after_another_get_the_time_that_they_need():
    write = {"pattern": "write", "from": "h1", "to": "h3", "size": "100kB", "rate": "100kbps"}
    result = run(*(write | {"name": f"w{n}", "after": f"w{n - 1}" if n else None} for n in range(12)))
    assert result.passed and result.flows[-1].start_s == pytest.approx(11 * 8, rel=0.05)
