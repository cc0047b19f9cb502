"""The examples of `mrclab init`, beside the programs that they change."""

import pytest

import mrclab
from mrclab.compiler.sources import shipped_source

SMALLER = {f"traffic.{index}.size": "96KiB" for index in range(3)} | {"expect": {}}


def test_a_returned_packet_is_known_of_after_one_frames_time():
    returned, nacked = (
        mrclab.run("back-to-sender/uplink", engine="sim", p4=p4, set=SMALLER)
        for p4 in (None, shipped_source())
    )
    frame_s = 8 * (4230 + 122) / 10e6  # to the leaf, and its header back
    assert returned.metrics["trim_known_after_s"].max == pytest.approx(frame_s, rel=0.02)
    assert nacked.metrics["trim_known_after_s"].mean > 2 * frame_s
    assert returned.switch_counters["returned"] == sum(flow.trims for flow in returned.flows)


@pytest.mark.mininet
def test_packets_come_back_in_real_time(switch):
    result = mrclab.run("back-to-sender/uplink", engine="mininet", switch=switch, set=SMALLER)
    assert all(flow.verified for flow in result.flows) and any(flow.trims for flow in result.flows)
    assert result.switch_counters["returned"] == result.switch_counters["trimmed"]
