"""The rules, on made-up figures."""

from collections import defaultdict

import pytest

from mrclab.claims.catalogue import CLAIMS
from mrclab.claims.figures import read
from mrclab.claims.judging import Claim, Measure, judge
from mrclab.sweeps.results import PointResult, SweepResult, VariantResult


def sweep_of(variants):
    """From each variant's labels to its points' (status, metrics)."""
    results = []
    for labels, points in variants.items():
        values = dict(enumerate(labels))
        results.append(
            VariantResult(
                values, [PointResult(values, seed, s, None, None, m) for seed, (s, m) in enumerate(points, 1)]
            )
        )
    return SweepResult("made-up", None, results, 0)


def made_up(claim, figures):
    """A reading is 100, unless its description holds all the words of a key in `figures`."""
    metrics = defaultdict(lambda: defaultdict(dict))
    for each in claim.readings:
        words = {each.experiment, *each.labels, *each.metric.split(".")}
        matches = [value for key, value in figures.items() if words >= set(key.split())]
        metrics[each.experiment][each.labels][each.metric] = matches[-1] if matches else 100
    return {
        name: sweep_of({labels: [("passed", found)] for labels, found in variants.items()})
        for name, variants in metrics.items()
    }


def riding_out(fault):
    return [{}, {f"{fault} step_p50_s": 106}, {f"{fault} step_max_s": 100.0002}, {"packets_hit": 0}]


def better(fabric):
    fabric = f"rivals/{fabric}"
    return [{f"{fabric} alltoall": 94}, {f"{fabric} alltoall": 97}, {f"{fabric} permutation": 110}]


# Figures for which the claim holds, then changes to them that each break it.
CASES = {
    "core-congestion": [{"trims": 0}, {"trims": 1}, {"100Gbps min": 94}],
    "even-flows": [{"spray min": 91}, {"spray min": 89}],
    "link-flap": riding_out("flap"),
    "spine-reboot": riding_out("reboot"),
    "roce-stall": [{"reboot": 100.001}, {"reboot": 100.0005}, {"reboot": 100.003}],
    "lost-port": [{"none": 70, "port": 79}, {"port": 80}],
    "trimming-tells": [{"true": 0}, {"true": 1}, {"false": 0}, {"reboot": 0}],
    "trimming-recovery": [{"true": 90}, {"true 256KiB": 96}, {"true 2MiB": 101}],
    "one-qp": [{"16": 99}, {"16": 100}],
    "roce-collisions": [{"1": 200e9}, {"1": 150e9}, {"1": 250e9}],
    "bystander": [{}, {"alone": 106}],
    "light-loss": [{"loss-0_1": 96}, {"loss-0_1": 94}],
    "heavy-loss": [{"loss-1": 33}, {"loss-1": 20}, {"loss-1": 90}],
    "meta-loss": [{"loss-1": 87}, {"loss-1": 85}],
    "meta-extreme-loss": [{"loss-10": 26}, {"loss-10": 24}],
    "meta-planes": [{"4": 400, "8": 800}, {"4": 350}, {"8": 700}],
    "meta-connections": [{"verified": 4000, "4": 50}, {"verified": 3999}, {"4": 60}, {"few": 120}],
    "fat-links": better("fat-links"),
    "flat-mesh": better("mesh"),
    "unequal-links": better("unequal-links"),
    "overprovisioning": [{"rivals/overprovisioned alltoall": 90}, {"rivals/overprovisioned alltoall": 92}],
    "oversubscription": [{"rivals/oversubscribed": 110}, {"rivals/oversubscribed alltoall": 112}],
    "oversubscription-local": [{"rivals/oversubscribed": 110}, {"rivals/oversubscribed": 112}],
}


@pytest.mark.parametrize(
    "name", [name for name, claim in CLAIMS.items() if claim.testable and claim.readings]
)
def test_each_rule_goes_both_ways(name):
    claim, (good, *changes) = CLAIMS[name], CASES[name]
    assert judge(claim, made_up(claim, good)).verdict == "holds"
    for change in changes:
        assert judge(claim, made_up(claim, good | change)).verdict == "does not hold", change


def test_no_figure_decides_a_claim_that_cannot_be_tested():
    claim = CLAIMS["roce-bystander"]
    assert judge(claim, made_up(claim, {"alone": 133})).verdict == "cannot be tested in this model"


def test_every_other_claim_has_a_threshold():
    for claim in CLAIMS.values():
        assert any(measure.decides for measure in claim.measures) == claim.testable, claim.name


def judge_seeds(*points, labels=()):
    figure = read("e", *labels)("a") / read("e")("b")
    claim = Claim("c", "", CLAIMS["one-qp"].source, (Measure("", figure, "ratio", low=2),))
    return judge(claim, {"e": sweep_of({(): points})})


def test_the_median_seed_decides():
    assert judge_seeds(*(("passed", {"a": a, "b": 1}) for a in (0, 2, 2))).verdict == "holds"
    assert judge_seeds(*(("passed", {"a": a, "b": 1}) for a in (1, 1, 99))).verdict == "does not hold"


@pytest.mark.parametrize(
    ("points", "labels", "cause"),
    [
        ([("passed", {"a": 9, "b": 1}), ("failed", {"a": 9, "b": 1})], (), "seed 2: failed"),
        ([("error", {})], (), "seed 1: error"),
        ([("passed", {"b": 1})], (), "it has no a"),
        ([("passed", {"a": 9, "b": 0})], (), "is zero"),
        ([("passed", {"a": 9, "b": 1})], ("gone",), "gone is not in the sweep"),
    ],
)
def test_a_missing_figure_gives_no_verdict(points, labels, cause):
    finding = judge_seeds(*points, labels=labels)
    assert finding.verdict == "not measured"
    assert cause in finding.figures[0].cause
