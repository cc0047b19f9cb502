"""The part of a health check that sends full frames."""

import pytest

from mrclab import Lab
from mrclab.fabric.rates import chance_of_excess, interval

FABRIC = {"planes": 1, "leaves": 2, "spines": 2, "hosts_per_leaf": 2, "link_rate": "100G"}


def dirty(link, share, **more):
    return {"do": "loss", "link": link, "ber": 1 - (1 - share) ** (1 / (8 * 4234)), **more}


def findings(*faults, frames=None, **fabric):
    with Lab(FABRIC | fabric, engine="sim") as lab:
        for fault in faults:
            lab.fault(**fault)
        return lab.health(frames=frames).wait().findings


@pytest.mark.parametrize(("link", "share"), [("p1l1 p1s1", 0.005), ("h1 p1l1", 0.03)])
def test_it_names_the_link_and_its_loss_each_way(link, share):
    (found,) = findings(dirty(link, share))
    assert found.nodes == link.split() and found.full_frames and len(found.directions) == 2
    assert found.loss_low < share < found.loss_high < 2 * found.loss_low


def test_a_dirty_uplink_behind_a_dirty_host_link_is_not_charged_with_its_loss():
    near, far = findings(dirty("h1 p1l1", 0.1), dirty("p1l1 p1s1", 0.03), frames=200, hosts_per_leaf=1)
    assert (near.nodes, far.nodes) == (["h1", "p1l1"], ["p1l1", "p1s1"])
    assert near.loss == pytest.approx(0.1, rel=0.3) and far.loss == pytest.approx(0.03, rel=0.3)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"do": "down", "host": "h1"}, ("host", "failed", "h1")),
        ({"do": "down", "switch": "p1s1", "at": "400us"}, ("switch", "failed", "p1s1")),
        (
            {"do": "down", "link": "p1l1 p1s1", "at": "400us", "for": "99us"},
            ("link", "intermittent", "p1l1", "p1s1"),
        ),
        ({"do": "slow", "link": "p1l1 p1s1", "rate": "2G"}, ("link", "slow", "p1l1", "p1s1")),
    ],
)
def test_other_faults_are_not_taken_for_dirt(fault, expected):
    assert [(each.kind, each.state, *each.nodes) for each in findings(fault, frames=200, planes=2)] == [
        expected
    ]


def test_an_incast_loses_no_probe():
    with Lab(FABRIC | {"hosts_per_leaf": 4}, engine="sim") as lab:
        flows = lab.traffic(pattern="incast", to="h1", duration="700us")
        check = lab.health(frames=32).wait()
        assert not any(flow.done for flow in flows) and not check.lost and not check.findings


def test_the_statistics_agree_with_figures_worked_by_hand():
    assert interval(100, 10) == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert chance_of_excess(500, 9, 500, 1) == pytest.approx(11 / 1024)
