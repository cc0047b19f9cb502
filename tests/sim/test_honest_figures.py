"""Figures that could flatter or slander a transport, and what a result says instead."""

from dataclasses import replace

import pytest
from commandline import mrclab as command

from mrclab import InputError, Lab, run
from mrclab.report.record import Record
from mrclab.report.traffic import goodput_by_plane
from mrclab.results.events import Warned
from mrclab.results.figures import flow_result, summarize
from mrclab.results.progress import levelled

WRITE = {"from": "h1", "to": "h3", "size": "1MiB"}
STREAM = {"from": "h1", "to": "h3", "duration": "1s"}
UPLINK = {"at": "300ms", "for": "400ms", "link": "p1l1 p1s1", "do": "down"}


def simulate(*traffic, out=None, **keys):
    return run({"traffic": list(traffic), **keys}, engine="sim", out=out)


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
@pytest.mark.parametrize("others", [[], [{**STREAM, "from": "h4", "to": "h5"}]])
def test_a_sender_with_one_path_never_avoids_its_failure(transport, others):
    result = simulate(
        STREAM,
        *others,
        topology={"planes": 1, "leaves": 3, "spines": 1},
        transport=transport,
        faults=[UPLINK],
        expect={"faults.0.avoided_after_s": {"max": "10s"}, "faults.*.avoided_after_s": {"min": "400ms"}},
    )
    (fault,) = result.faults
    assert fault.avoided_after_s is None and fault.not_avoided_reason and fault.last_data_after_s is not None
    assert [(check.met, check.found) for check in result.checks] == [(False, "never"), (True, "never")]


def test_a_fault_is_avoided_only_if_it_lasts_long_enough_to_tell():
    (long,) = simulate(STREAM, faults=[UPLINK]).faults
    assert 0 < long.avoided_after_s == long.last_data_after_s and long.not_avoided_reason is None
    (short,) = simulate(STREAM, faults=[UPLINK | {"for": "10ms"}]).faults
    (cut,) = simulate({**WRITE, "size": "1GiB"}, faults=[UPLINK], timeout="320ms").faults
    for fault in (short, cut):
        assert fault.packets_hit and fault.avoided_after_s is None and "ended" in fault.not_avoided_reason


def test_waiting_for_routing_counts_as_time_not_avoided():
    faults = [{**UPLINK, "for": None, "link": f"p1l1 p1s{spine}"} for spine in (1, 2)]
    keys = {"topology": {"planes": 1}, "transport": {"name": "roce", "convergence": "500ms"}}
    results = [simulate({**STREAM, "duration": "4s"}, faults=[fault], **keys).faults[0] for fault in faults]
    (hit,) = [fault for fault in results if fault.packets_hit]
    assert hit.avoided_after_s >= 0.5


def test_shares_are_null_only_across_another_fault():
    port = {"link": "h1 p2l1", "do": "down", "for": "100ms"}
    stream, late = {**STREAM, "duration": "2s"}, {**UPLINK, "at": "1s"}
    _, apart = simulate(stream, faults=[{**port, "at": "50ms"}, late]).faults
    assert apart.goodput_kept and apart.goodput_regained and apart.no_share_reason is None
    for at in ("700ms", "1100ms"):
        _, crossed = simulate(stream, faults=[{**port, "name": "port", "at": at}, late]).faults
        assert crossed.goodput_kept is None and "'port' overlaps" in crossed.no_share_reason


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
def test_no_rate_of_a_short_run_exceeds_its_links(transport, tmp_path):
    faults = [{"at": "70ms", "for": "35ms", "link": "h3 p1l2", "do": "slow", "rate": "1Mbps"}]
    incast = {"pattern": "incast", "to": "h3", "size": "64KiB"}
    result = simulate(
        incast, topology={"planes": 1}, transport=transport, faults=faults, out=tmp_path / "run"
    )
    (plane,) = goodput_by_plane(Record(tmp_path / "run"))
    (fault,) = result.faults
    assert 0 < max(*plane.y, fault.goodput_before_bps, fault.goodput_during_bps) <= 10e6


def test_an_excess_moves_to_where_the_links_had_room():
    assert levelled([4, 10, 13, 2], 10) == [7, 10, 10, 2]
    assert levelled([12, 10, 3], 10) == [10, 10, 5]


def test_a_write_inside_a_shapers_burst_takes_as_long_as_its_links_need():
    with Lab("default", engine="sim") as lab:
        lab.write("h1", "h3", "16KiB").wait()
        (end,) = [event for event in lab.session.log.read() if event.kind == "flow_end"]
    assert 10e6 <= flow_result(replace(end, end_s=end.start_s + 1e-4)).goodput_bps <= 40e6


@pytest.mark.parametrize(
    ("key", "wrong", "right"),
    [
        ("seconds", "1m", "1min"),
        ("flows.*.goodput_bps", "30MB", "30M"),
        ("flows.0.bytes_per_plane.*", "1s", "1MiB"),
        ("traffic.*.efficiency", "1Gbps", "99%"),
        ("flows.*.trims", "5%", "5k"),
        ("switch_counters.*", "1KiB", 5),
        ("metrics.wait_s.max", "1MiB", "1ms"),
        ("seconds", True, 1.5),
    ],
)
def test_a_limit_must_be_in_its_keys_unit(key, wrong, right):
    for limit in (wrong, {"equals": wrong} if wrong is True else {"MAX": wrong}):
        with pytest.raises(InputError, match=f"'{wrong}' is not. Write it like"):
            simulate(WRITE, expect={key: limit})
    assert simulate({**WRITE, "size": 1}, expect={key: {"max": right}}).checks


@pytest.mark.parametrize(
    ("key", "limit", "advice"),
    [
        ("flows.*.goodput", "30Mbps", "Did you mean 'goodput_bps'"),
        ("faults.*.avoided_after", "1s", "Did you mean 'avoided_after_s'"),
        ("traffic.*.efficiency", 75, "Did you mean 75%"),
        ("faults.*.goodput_kept", "90", "Did you mean 90%"),
    ],
)
def test_a_misspelt_key_or_a_missing_percent_sign_is_named(key, limit, advice):
    with pytest.raises(InputError, match=advice):
        simulate(WRITE, expect={key: {"max": limit}})


def test_a_write_that_was_given_its_links_rate_has_no_efficiency():
    with Lab("default", engine="sim") as lab:
        lab.write("h1", "h3", "1MiB").wait()
        lab.finish()
        events = list(lab.session.log.read())
    for event in events:
        if event.kind == "run":
            event.engine = "mininet"
        elif event.kind == "flow_end":
            event.end_s, event.bytes_per_plane = event.start_s + 1e-4, [2**18] * 4
    (entry,) = summarize(events).traffic
    assert entry.goodput_bps == pytest.approx(40e6) and entry.efficiency is None


def test_idle_planes_are_told_unless_size_or_a_fault_explains_them():
    def told(write=WRITE, **keys):
        return [text for text in simulate(write, topology={"planes": 8}, **keys).warnings if "unused" in text]

    assert "nothing on 7 of its 8" in told(transport="roce")[0]
    assert not told()
    assert not told({**WRITE, "size": "16KiB"}, transport="roce")
    assert not told(faults=[{"switch": "p3l2", "do": "down"}])


def test_entries_that_share_a_link_are_judged_together():
    writes = [{**WRITE, "name": host, "from": host} for host in ("h1", "h2", "h4")]
    result = simulate(*writes)
    poor = [entry for entry in result.traffic if entry.efficiency < 0.5]
    assert poor and all(len(entry.shared_with) == 2 for entry in poor) and not result.warnings
    assert any("reached only" in text for text in simulate(WRITE, transport="roce").warnings)


@pytest.mark.parametrize("pattern", ["training", "alltoall", "pipeline"])
def test_computing_is_not_held_against_the_transport(pattern):
    (entry,) = simulate({"pattern": pattern, "size": "64KiB", "steps": 3, "compute": "1s"}).traffic
    assert 0.9 < entry.efficiency <= 1


def test_a_write_that_never_completes_is_held_to_the_time_that_it_needed():
    deaf = [{"link": f"p{plane}l1 h1", "one_way": True, "do": "down"} for plane in range(1, 5)]
    (entry,) = simulate({**WRITE, "size": "16KiB"}, faults=deaf, timeout="2s").traffic
    assert entry.bytes == 16384 and entry.efficiency < 0.05


def test_a_triggered_flow_starts_no_later_than_it_could_have():
    matrix = "0->2 start 0 size 999999 send_done_trigger 1\n1->3 trigger 1 size 999999\ntrigger id 1 oneshot"
    mrc, roce = (
        simulate({"pattern": "matrix", "matrix": matrix}, transport=t).traffic[0] for t in ("mrc", "roce")
    )
    assert mrc.bound_bps == roce.bound_bps and 38e6 < mrc.bound_bps < 40e6


def test_warning_events_reach_the_result():
    with Lab("default", engine="sim") as lab:
        lab.session.record(Warned(0.0, "take care"))
        assert lab.finish().warnings == ["take care"]


def test_an_idle_flap_leaves_one_filter_on_its_line():
    with Lab("default", engine="sim") as lab:
        flap = lab.fault(do="flap", link="p1l1 p1s1", period="100ms", for_="20s")
        lab.sleep("21s")
        assert len(lab.engine.lines["p1l1"][lab.fabric.wire("p1l1", "p1s1").port].filters) == 1
        lab.write("h1", "h3", "1MiB").wait()
        assert flap.measure()["reused_after_s"] > 1


def test_the_summary_gives_the_bound_of_a_single_flow(tmp_path):
    assert "% of its bound of " in command("run", "write", "--engine", "sim", cwd=tmp_path).text
