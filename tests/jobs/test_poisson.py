from collections import Counter
from contextlib import suppress
from itertools import pairwise
from random import Random
from statistics import fmean, pstdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mrclab
from mrclab import InputError
from mrclab.engines.sim import latency
from mrclab.fabric.graph import load_fabric
from mrclab.workloads import Traffic
from mrclab.workloads.sizes import parse_sizes

SIZES = "0 0\n1000 50\n9000 100\n"  # with a mean of 0.5 * 500 + 0.5 * 5000
FABRIC = {"planes": 2, "hosts_per_leaf": 4, "link_rate": "100G"}


def simulate(entry, **keys):
    traffic = [{"pattern": "poisson", **entry}]
    return mrclab.run({"engine": "sim", "topology": FABRIC, "traffic": traffic, **keys})


def test_arrivals_are_poisson_and_offer_the_load():
    entry = Traffic.check({"pattern": "poisson", "sizes": SIZES, "load": "30%", "flows": 40_000})
    sends = list(entry.sends(load_fabric(FABRIC), Random(1)))
    gaps_s = [after.at_s - before.at_s for before, after in pairwise(sends)]
    assert fmean(send.size for send in sends) == pytest.approx(2750, rel=0.02)
    assert 8 * sum(send.size for send in sends) / sends[-1].at_s == pytest.approx(0.3 * 8 * 200e9, rel=0.03)
    assert pstdev(gaps_s) == pytest.approx(fmean(gaps_s), rel=0.03)
    assert len(Counter(send[:2] for send in sends)) == 8 * 7


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n1000 0.5\n9000 1",
        "size,cdf\r\n0,0\r\n1e3,50%\r\n9000,100%\r\n\r\n",
        "2750\n0\t0  # none\n1000\t50.0\n9000\t100",
        '"bytes";"share"\n"0";"0"\n"1000";"50"\n"9000";"100"',
    ],
)
def test_a_distribution_as_others_keep_it(text):
    assert parse_sizes(text, "a") == parse_sizes(SIZES, "a") and parse_sizes(text, "a").mean == 2750


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("6 1 0\n13 1 1", "a:1: expected a size in bytes"),
        ("0 0\n1000 0,5\n9000 1", "a:2: expected a size in bytes"),
        ("100 60\n1000 40", "a:2: .* must be cumulative"),
        ("0 0\n1000 50", "a:2: the shares end at 50"),
        ("# nothing", "there is no size in it"),
    ],
)
def test_a_bad_distribution(text, said):
    with pytest.raises(InputError, match=said):
        parse_sizes(text, "a")


@given(
    st.lists(st.sampled_from(["0", "1", "100", "5e3", "1e99", "\n", "\n", "x", "-1"]), max_size=14),
    st.floats(0, 1),
)
def test_any_text_is_read_or_refused(words, share):
    with suppress(InputError):
        sizes = parse_sizes(" ".join(words), "a")
        assert 1 <= sizes.at(share) <= max(sizes.sizes[-1], 1) and sizes.mean >= 1


def test_a_lone_packets_slowdown_and_latency_by_hand():
    result = simulate({"hosts": "h1 h5", "size": 1000, "load": "0.001%", "flows": 5})
    hop_s = lambda size: 1e-6 + 8 * size / 100e9  # noqa: E731
    assert result.latency.samples == 5 and result.latency.max_s == pytest.approx(4 * hop_s(1138))
    least_s = 4 * hop_s(1078) + 4 * hop_s(78)
    assert [flow.slowdown for flow in result.flows] == pytest.approx(
        [f.seconds / least_s for f in result.flows]
    )
    assert 1 < result.traffic[0].slowdown_p99 < 1.02


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
def test_no_slowdown_is_under_1_and_load_raises_it(transport):
    light, heavy = (
        simulate({"sizes": "1 0\n5000 0.7\n100000 1", "load": load, "flows": 250}, transport=transport)
        for load in ("1%", "80%")
    )
    assert min(flow.slowdown for flow in (*light.flows, *heavy.flows)) >= 1
    assert (
        light.traffic[0].slowdown_p50 < heavy.traffic[0].slowdown_p50
        and light.latency.p99_s < heavy.latency.p99_s
    )
    assert [each.flows for each in heavy.traffic[0].slowdown_by_size] == [100, 100, 50]


def test_flows_that_never_complete_count_as_the_slowest():
    result = simulate(
        {"sizes": SIZES, "load": "5%", "flows": 100}, faults=[{"host": "h1", "do": "down"}], timeout="200us"
    )
    assert result.traffic[0].slowdown_p50 >= 1 and result.traffic[0].slowdown_p99 is None


def test_the_sample_of_latencies_is_bounded_and_the_report_charts_both(monkeypatch, tmp_path):
    monkeypatch.setattr(latency, "MOST_SAMPLES", 100)
    result = mrclab.run("jobs/poisson", set={"traffic.0.flows": 200}, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert 30 < result.latency.samples <= 100 and "slowdown by size" in page and "Packet latency" in page
