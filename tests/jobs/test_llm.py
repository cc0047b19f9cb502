from collections import Counter

import pytest

import mrclab
from mrclab import InputError
from mrclab.fabric.graph import load_fabric
from mrclab.workloads import Traffic
from mrclab.workloads.graph.operations import Compute
from mrclab.workloads.llm.shape import PRESETS

FAST = {"planes": 2, "link_rate": "100G", "hosts_per_leaf": 4, "spines": 4}
SMALL = {
    "pattern": "llm",
    "layers": 4,
    "hidden": 64,
    "ffn": 256,
    "heads": 4,
    "vocabulary": 128,
    "sequence": 32,
}


def run(entry, topology=FAST, **keys):
    return mrclab.run({"topology": topology, "engine": "sim", "traffic": [SMALL | entry], **keys})


def work(**keys):
    return Traffic.check({"pattern": "llm", "name": "llm", **keys}).job(load_fabric("nodes-64"), 1).work


def sent_by_kind(work, rank):
    sent = Counter()
    for each in work.ranks[rank]:
        if not isinstance(each, Compute):
            sent[each.kind] += sum(v.bytes for v in each.exchange.volumes(each.member, 4096).values())
    return dict(sent)


def test_the_presets_have_their_published_numbers_of_weights():
    assert PRESETS["dense"].weights / 1e9 == pytest.approx(70.6, abs=0.05)
    assert PRESETS["experts"].weights / 1e9 == pytest.approx(46.7, abs=0.05)


def test_a_dense_gpu_sends_what_the_formulas_say():
    found = work(model="dense", tp=8, pp=4, microbatches=3)
    activation, layer = 4096 * 8192 * 2, 8192 * (2 * 8192 + 2 * 1024 + 3 * 28672)
    assert sent_by_kind(found, 16) == {  # in the second stage, of 20 layers
        "tensor": 3 * 20 * 8 * activation * 7 / 8,
        "pipeline": 3 * 2 * activation / 8,
        "data": 20 * layer / 8 * 2,
    }
    # Six operations for each weight and token, and the attention between tokens.
    flops = sum(each.seconds for each in found.order if isinstance(each, Compute)) * 400e12
    weights = 80 * layer + 128256 * 8192
    assert flops == pytest.approx(2 * 3 * 4096 * (6 * weights + 12 * 80 * 4096 * 8192))


def test_a_gpu_with_experts_sends_what_the_formulas_say():
    found = work(model="experts", tp=2, pp=4, ep=4, microbatches=1)
    activation, attention, expert = 4096 * 4096 * 2, 4096 * (2 * 4096 + 2 * 1024), 3 * 4096 * 14336
    assert sent_by_kind(found, 16) == {  # 8 layers, 8 replicas, and each expert on 2 of them
        "tensor": 8 * 4 * (activation + 2 * activation) / 2,
        "expert": 8 * 4 * (2 * activation / 2) * 3 / 4,
        "pipeline": 2 * activation / 2,
        "data": 8 * (2 * 7 / 8 * attention + 2 * expert) / 2 * 2,
    }


def test_a_pipeline_has_its_bubble():
    """With a quick network and equal stages, 6 microbatches through 4 stages take 6 + 3 turns."""
    (job,) = run({"dp": 1, "pp": 4, "microbatches": 6, "vocabulary": 1, "tflops": 0.001}).jobs
    turn_s = 3 * 32 * (2 * 64 * (4 * 64 + 3 * 256) + 4 * 32 * 64) / 1e9
    assert job.verified and job.compute_s == pytest.approx(9 * turn_s, rel=0.002)
    assert list(job.exposed_by_kind_s) == ["pipeline"] and job.exposed_share < 0.001


def test_one_gpu_only_computes():
    result = run({"dp": 1})
    assert result.passed and not result.flows and result.jobs[0].exposed_share == 0


def test_overlap_hides_the_sums_of_gradients():
    hidden, seen = (run({"dp": 4, "tflops": 0.1, "overlap": each}).jobs[0] for each in (True, False))
    assert hidden.compute_s == pytest.approx(seen.compute_s)
    assert hidden.exposed_by_kind_s["data"] < seen.exposed_by_kind_s["data"] / 3


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
def test_all_four_kinds_at_once(transport):
    entry = {
        "tp": 2,
        "pp": 2,
        "ep": 2,
        "experts": 4,
        "top_k": 2,
        "layers": 3,
        "microbatches": 2,
        "tflops": 0.1,
    }
    result = run(entry, FAST | {"node": {"gpus": 2, "link_rate": "900G"}}, transport=transport)
    (job,) = result.jobs
    assert job.verified and set(job.exposed_by_kind_s) == {"tensor", "expert", "pipeline", "data"}
    assert 0.8 < result.traffic[0].efficiency <= 1
    assert [(flow.source, flow.target) for flow in result.flows if flow.local][:2] == [
        ("h1", "h2"),
        ("h2", "h1"),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "dens"}, "dense"),
        ({"hidden": None}, "give the model's `hidden`"),
        ({"tp": 3}, "3 does not divide `heads`"),
        ({"pp": 3}, "does not divide the 8 hosts"),
        ({"pp": 8}, "each stage needs a layer"),
        ({"ep": 2}, "2 does not divide `experts`"),
        ({"ep": 4, "experts": 4, "tp": 4}, "4 does not divide the number of replicas"),
        ({"dp": 4, "tp": 4}, "16 ranks, for 8 hosts"),
        ({"top_k": 2}, "more than `experts`"),
        ({"microbatches": 10**6}, "the limit is 5,000,000"),
        ({"scale": 0}, "more than zero"),
    ],
)
def test_refusals(entry, message):
    with pytest.raises(InputError, match=message):
        run(entry)
