"""Flows that are held to a rate."""

import pytest

import mrclab
from mrclab import InputError, Lab

TOPOLOGY = {"planes": 2, "link_rate": "100G"}
WRITE = {"from": "h1", "to": "h3"}
every_transport = pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])


def run(*traffic, topology=TOPOLOGY, **more):
    result = mrclab.run({"topology": topology, "traffic": list(traffic), **more}, engine="sim")
    assert result.failure is None and all(entry.efficiency <= 1 for entry in result.traffic)
    return result


@every_transport
@pytest.mark.parametrize("rate_bps", [1e7, 1e10, 8e10])
def test_a_write_takes_its_size_over_its_rate_and_one_round_trip(transport, rate_bps):
    result = run(WRITE | {"size": 1_000_000, "rate": rate_bps}, transport=transport)
    (flow,) = result.flows
    assert 8e-6 < flow.seconds - 8e6 / rate_bps < 11e-6  # eight links of 1 us, and the last frames
    assert result.traffic[0].efficiency > 0.97 and 1 <= flow.slowdown < 1.03
    assert (flow.retransmits, flow.rate_bps, result.warnings) == (0, rate_bps, [])


@every_transport
def test_each_stream_delivers_its_rate_times_its_duration(transport):
    result = run({"pattern": "incast", "to": "h1", "duration": "400us", "rate": "20G"}, transport=transport)
    assert [flow.bytes for flow in result.flows] == pytest.approx([1_000_000] * 3, abs=2)
    assert result.traffic[0].bound_bps == pytest.approx(60e9)


def test_the_links_still_bound_rates_that_they_cannot_carry():
    result = run({"pattern": "incast", "to": "h1", "duration": "200us", "rate": "300G"})
    assert result.traffic[0].bound_bps == pytest.approx(200e9) and result.seconds < 260e-6
    assert "its rate holds nothing back" in result.warnings[0]


def test_time_lost_to_a_fault_is_not_made_up():
    outage = {"at": "100us", "for": "2ms", "host": "h3", "do": "down"}
    (flow,) = run(WRITE | {"size": 5_000_000, "rate": "10G"}, faults=[outage]).flows
    assert flow.seconds > 4e-3 + 1.5e-3


def test_a_plug_in_gives_each_send_its_own_rate_even_within_a_node(tmp_path):
    (tmp_path / "own.py").write_text(
        "from mrclab.workloads import Send, Traffic\n"
        "class Own(Traffic):\n"
        "    def sends(self, fabric, rng):\n"
        "        return [Send('h1', 'h2', 50_000, rate_bps=1e9), Send('h1', 'h3', 50_000, rate_bps=4e9)]\n"
    )
    nodes = TOPOLOGY | {"node": {"gpus": 2, "link_rate": "800G"}}
    result = run({"pattern": f"{tmp_path}/own.py:Own"}, topology=nodes)
    assert [flow.seconds for flow in result.flows] == pytest.approx([402e-6, 108.3e-6], abs=0.2e-6)


def test_a_stopped_flow_sends_no_more():
    with Lab(TOPOLOGY, engine="sim") as lab:
        (flow,) = lab.traffic(from_="h1", to="h3", size="1MiB", rate="1G")
        lab.sleep("10us")
        flow.stop()
        lab.sleep("1ms")
        assert lab.finish().switch_counters["forwarded"] == 0


def test_a_rate_of_nothing_is_refused():
    with pytest.raises(InputError, match=r"traffic.0.rate"):
        run(WRITE | {"size": 1, "rate": "1bps"})
