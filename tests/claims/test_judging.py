"""The rules, on made-up figures."""

import pytest

from mrclab.claims.catalogue import CLAIMS
from mrclab.claims.figures import NotMeasuredError, Reading, read
from mrclab.claims.judging import Claim, Measure, Outcome, judge
from mrclab.claims.tuning import SETTINGS, chosen_for
from mrclab.sweeps.results import PointResult, SweepResult, VariantResult


def sweep_of(variants, keys="abc"):
    """From each variant's labels to its points' (status, metrics)."""
    results = []
    for labels, points in variants.items():
        values = dict(zip(keys, labels, strict=False))
        results.append(
            VariantResult(
                values, [PointResult(values, seed, s, None, None, m) for seed, (s, m) in enumerate(points, 1)]
            )
        )
    return SweepResult("made-up", None, results, 0)


def verdict_on(monkeypatch, claim, figures):
    """A reading is 100, unless its description holds all the words of a key in `figures`."""

    def value(reading, evidence):
        words = {reading.experiment, *map(str, reading.labels), *reading.metric.replace(".", " ").split()}
        return [100, *(value for key, value in figures.items() if words >= set(key.split()))][-1]

    monkeypatch.setattr(Reading, "value", value)
    return judge(claim, {}).verdict


def riding_out(fault):
    return [{}, {f"{fault} step_p50_s": 106}, {f"{fault} step_max_s": 100.0002}, {"packets_hit": 0}]


def modelled(*more):
    return [{"crashes": 0, "gpu_hours_lost": 1}, {"crashes": 1}, {"step_p50_s": 106}, {"outages": 0}, *more]


def better(fabric):
    fabric = f"rivals/{fabric}"
    return [{f"{fabric} alltoall": 94}, {f"{fabric} alltoall": 97}, {f"{fabric} permutation": 110}]


# Figures for which the claim holds, then changes to them that each break it.
CASES = {
    "core-congestion": [{"trims": 0}, {"trims": 1}, {"400Gbps min": 94}],
    "constant-flaps": modelled({"gpu_hours_lost": 6}),
    "t1-reboot": modelled({"gpu_hours_lost": 6}),
    "optic-survived": modelled(),
    "optic-dip": [{"step_undisturbed_s": 75}, {"step_undisturbed_s": 86}, {"step_undisturbed_s": 64}],
    "even-flows": [{"spray min": 91}, {"spray min": 89}],
    "link-flap": riding_out("flap"),
    "spine-reboot": riding_out("reboot"),
    "roce-stall": [{"reboot": 100.001}, {"reboot": 100.0005}, {"reboot": 100.003}],
    "lost-port": [{"none": 70, "port": 79}, {"port": 80}],
    "trimming-tells": [{"true": 0}, {"true": 1}, {"false": 0}, {"reboot": 0}],
    "trimming-recovery": [{"true": 90}, {"true 256KiB": 96}, {"true 2MiB": 101}],
    "ports-fail": [{"90-100": 48}, {"90-100": 47}, {"30-40": 82}, {"180-200": 94}],
    "ports-flap": [{"11-17": 50}, {"11-17": 39}, {"11-17": 61}, {"21-25": 94}],
    "remap-glitch": [{"unsettled": 100.0001}, {"unsettled": 99.9999}, {"unsettled": 100.0003}],
    "uplinks-fail": [{}, {"40-50": 94}, {"faults": 10}],
    "uplinks-flap": [{}, {"45-60": 94}, {"75-90": 94}, {"faults": 7}],
    "leaf-fails": [{"20-50": 200e9}, {"20-50": 100e9}, {"20-50": 250e9}],
    "spine-fails": [{}, {"150-200": 94}, {"250-300": 94}, {"faults": 0}],
    "lossy-path": [{"p1s1 90-180": 0}, {"p1s1 90-180": 0.1}, {"p1s2": 0.9}, {"goodput 90-180": 94}],
    "rebalance": [{"p1s1": 5}, {"p1s1": 20}, {"second": 89}, {"first 80-100": 89}],
    "sendrecv": [{"-1": 700e9}, {"-1": 690e9}],
    "small-messages": [{}, {"16": 112}, {"allreduce-roce": 90}],
    "one-qp": [{"16": 99}, {"16": 100}],
    "roce-collisions": [{"1": 200e9}, {"1": 150e9}, {"1": 250e9}],
    "roce-loss": [{}, {"16": 100e9}],
    "alltoall": [{"alltoall-roce": 99}, {"16 2": 100}],
    "alltoall-qps": [{}, {"16": 106}],
    "alltoall-loss": [{"alltoall-roce": 99}, {"16 loss-1": 100}],
    "bystander": [{}, {"4-10": 106}],
    "incast-shares": [{}, {"slowest": 89}],
    "roce-bystander": [{"45-80": 75}, {"45-80": 64}, {"45-80": 86}],
    "pfc-bystander": [{"bystander": 57e9}, {"bystander": 29e9}, {"bystander": 101e9}],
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


@pytest.mark.parametrize("name", [name for name, claim in CLAIMS.items() if claim.readings])
def test_each_rule_goes_both_ways(monkeypatch, name):
    claim, (good, *changes) = CLAIMS[name], CASES[name]
    assert verdict_on(monkeypatch, claim, good) == "holds"
    for change in changes:
        assert verdict_on(monkeypatch, claim, good | change) == "does not hold", change


def test_every_claim_has_a_threshold():
    assert all(any(measure.decides for measure in claim.measures) for claim in CLAIMS.values())


def carried(size, status="passed"):
    return [(status, {"flows.bytes.sum": size, "seconds": 1})]


def test_of_several_settings_the_one_with_most_goodput_is_read_and_chosen():
    variants = {
        ("allreduce", "{qps: 1, dcqcn: true}"): carried(5),
        ("allreduce", "{qps: 1, dcqcn: paper}"): carried(7),
        ("allreduce", "{qps: 16, dcqcn: true}"): carried(8),
        ("allreduce", "{qps: 16, dcqcn: paper}"): carried(9, "failed"),
        ("alltoall", "{qps: 1, dcqcn: true}"): carried(20),
        ("alltoall", "{qps: 1, dcqcn: paper}"): carried(20),
    }
    sweep = sweep_of(variants, ("traffic", SETTINGS))
    assert read("e", "allreduce", "1")("flows.bytes.sum").value({"e": sweep}) == 7
    assert (
        chosen_for("allreduce-roce", sweep) == f"{SETTINGS}={{qps: 1, dcqcn: paper}},{{qps: 16, dcqcn: true}}"
    )
    assert chosen_for("alltoall-roce", sweep) == f"{SETTINGS}={{qps: 1, dcqcn: true}}"


def test_a_value_can_be_named_by_its_place():
    evidence = {"e": sweep_of({("1MiB",): carried(1), ("4MiB",): carried(4)})}
    assert [read("e", place)("flows.bytes.sum").value(evidence) for place in (0, -1)] == [1, 4]
    with pytest.raises(NotMeasuredError, match="not in the sweep"):
        read("e", 2)("seconds").value(evidence)


@pytest.mark.parametrize(
    ("quick", "full", "verdict"),
    [(2, 3, "holds"), (1, 1, "does not hold"), (2, 1, "depends on size"), (2, None, "not measured")],
)
def test_two_scales_give_one_verdict(quick, full, verdict):
    findings = {
        scale: judge_seeds(("passed", {"a": a, "b": 1}) if a else ("error", {}))
        for scale, a in (("quick", quick), ("full", full))
    }
    assert Outcome(findings["quick"].claim, findings).verdict == verdict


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
