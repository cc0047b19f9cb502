"""What the comparison with htsim found, and the code that runs htsim."""

import sys
from random import Random

import htsim
import pytest
import referee
from htsim import Flow, LeafSpine

needs_htsim = pytest.mark.skipif(not htsim.is_installed(), reason=htsim.ABSENT)
FRAME_S = 8 * (htsim.PAYLOAD_BYTES + htsim.MRC_HEADER_BYTES) / 100e9


def cross(fabric, packets, seed=1):
    flows = referee.permutation(packets * htsim.PAYLOAD_BYTES, fabric, Random(seed))
    return referee.run_ours(fabric, flows, seed).flows


def test_senders_do_not_herd_when_every_uplink_is_congested():
    flows = cross(LeafSpine(2, 8, 4), packets=300)
    assert sum(flow.trims for flow in flows) < 330
    assert max(flow.seconds for flow in flows) < 1.22 * 2 * 300 * FRAME_S


@pytest.mark.parametrize("seed", [1, 2])
def test_no_sender_falls_far_behind_at_a_full_uplink(seed):
    times_s = [flow.seconds for flow in cross(LeafSpine(4, 8, 4), packets=122, seed=seed)]
    assert max(times_s) < 1.18 * sum(times_s) / len(times_s)


@needs_htsim
def test_htsim_and_mrclab_agree_on_an_idle_fabric():
    fabric, flows = LeafSpine(2, 2, 2), [Flow(0, 2, 100 * 4096), Flow(3, 1, 4096)]
    theirs, ours = htsim.run(fabric, flows), referee.run_ours(fabric, flows, 1).flows
    assert theirs.flow_times_s == pytest.approx([flow.seconds for flow in ours], rel=0.03)
    assert (theirs.packets, theirs.resends) == (101, 0)
    assert theirs.cpu_s > 0


@needs_htsim
def test_a_slow_spine_is_as_slow_in_both():
    fabric, flows = LeafSpine(2, 1, 1, slow_spines=1), [Flow(0, 1, 6 * 4096)]
    (theirs_s,) = htsim.run(fabric, flows).flow_times_s
    assert theirs_s == pytest.approx(referee.our_time_s(fabric, flows, 1), rel=0.04)
    assert theirs_s > 6 * 4 * FRAME_S + 8e-6


def test_a_flow_that_htsim_left_unfinished_is_an_error():
    with pytest.raises(htsim.HtsimError, match="finished 1 of 2 flows"):
        htsim.read_output("Flow a flowId 1 b finished at 9.5\nNew: 3 Rtx: 0", 2, 0.0)


def test_without_htsim_the_benchmark_says_so(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["referee.py"])
    assert referee.main() == 0
    assert "htsim_uec is not on PATH" in capsys.readouterr().out
