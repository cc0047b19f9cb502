import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrclab
from mrclab import InputError, Lab
from mrclab.hosts.work import allreduce

FAST = {"planes": 2, "link_rate": "100G"}
TRANSPORTS = ["mrc", "roce", "metaroce"]


def run(*traffic, **keys):
    return mrclab.run({"topology": FAST, "engine": "sim", "traffic": list(traffic), **keys})


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_host_ends_with_the_sum(transport):
    with Lab(FAST, engine="sim", transport=transport) as lab:
        job = lab.job(pattern="allreduce", size="256KiB")
        ranks = [host.agent.ranks["allreduce"] for host in lab.engine.hosts.values()]
        assert job.wait().verified
    total = np.sum([allreduce.gradient(job.spec, rank, 1) for rank in range(4)], axis=0)
    for rank in ranks:
        np.testing.assert_allclose(rank.tensor, total, rtol=1e-6)


@pytest.mark.mininet
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_allreduce_in_real_time(transport, switch):
    result = mrclab.run(
        "jobs/allreduce", switch=switch, set={"transport": transport, "traffic.0.size": "128KiB"}
    )
    assert result.jobs[0].verified and result.switch == switch and result.switch_counters["forwarded"]


def test_a_wrong_sum_is_noticed(monkeypatch):
    pass_on = allreduce.AllReduce.pass_on

    def spoil(self, low, high, is_final):
        self.tensor[low] += 0.001 * (self.rank == 2)
        pass_on(self, low, high, is_final)

    monkeypatch.setattr(allreduce.AllReduce, "pass_on", spoil)
    result = run({"pattern": "allreduce", "size": "64KiB"})
    assert result.jobs[0].completed and not result.jobs[0].verified and not result.passed


@settings(max_examples=25)
@given(
    pattern=st.sampled_from(["allreduce", "training", "alltoall", "pipeline"]),
    transport=st.sampled_from(TRANSPORTS),
    hosts=st.lists(st.sampled_from(["h1", "h2", "h3", "h4"]), min_size=2, unique=True),
    floats=st.integers(1, 20_000),
    loss=st.sampled_from([0, 0.01]),
)
def test_any_job_of_any_size_is_verified(pattern, transport, hosts, floats, loss):
    faults = [{"link": "all", "do": "loss", "fraction": loss}] if loss else []
    entry = {"pattern": pattern, "hosts": hosts, "size": 4 * floats, "steps": 2}
    (job,) = run(entry, transport=transport, faults=faults).jobs
    assert job.verified and len(job.step_seconds) == 2


def test_a_step_is_compute_then_communication_unless_they_overlap():
    loop = {"pattern": "training", "size": "2MiB", "steps": 2}
    bare, serial, overlapped = (
        run(loop | keys).jobs[0] for keys in ({}, {"compute": "400us"}, {"compute": "400us", "overlap": True})
    )
    assert serial.step_p50_s == pytest.approx(400e-6 + bare.step_p50_s, rel=0.03)
    assert 400e-6 < overlapped.step_p50_s < 400e-6 + bare.step_p50_s / 2
    assert serial.busbw_bps == pytest.approx(bare.busbw_bps, rel=0.1) and bare.busbw_bps < 200e9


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
        ({"pattern": "training", "size": "1MiB"}, [{"step": 11, "switch": "p1s1", "do": "down"}], "step"),
        ({"pattern": "permutation", "size": "1MiB"}, [{"step": 1, "switch": "p1s1", "do": "down"}], "step"),
    ],
)
def test_refusals(traffic, faults, message):
    with pytest.raises(InputError, match=message):
        run(traffic, faults=faults)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_job_frees_its_tensors_as_it_ends(transport):
    with Lab(FAST, engine="sim", transport=transport) as lab:
        job = lab.job(pattern="training", size="64KiB", steps=2, compute="5us")
        tensors = [weakref.ref(host.agent.ranks["training"].memory) for host in lab.engine.hosts.values()]
        assert job.wait().verified
        lab.sleep("1ms")
        assert [tensor() for tensor in tensors] == [None] * 4
