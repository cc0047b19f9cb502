"""`nic: deployed`. Its experiments run with the other shipped ones; here the ideal NIC must miss their limits."""

import pytest

import mrclab
from mrclab import Lab
from mrclab.errors import InputError

FABRIC = {"planes": 4, "leaves": 2, "spines": 2, "hosts_per_leaf": 2, "link_rate": "10G"}
SCALED = {"nic": "deployed", "remap_delay": "300us"}


def stream(params, *faults, planes=4):
    with Lab(FABRIC | {"planes": planes}, engine="sim", transport={"params": params}) as lab:
        lab.traffic(pattern="write", to="h3", duration="1ms", **{"from": "h1"})
        for fault in faults:
            lab.fault(at="100us", **fault)
        assert lab.wait()
        result = lab.finish()
    assert result.flows[0].verified
    return result


@pytest.mark.parametrize(
    ("name", "key", "least", "most"),
    [
        ("single-path", "goodput_bps", 75e9, 100e9),
        ("lost-uplinks", "goodput_bps", 75e9, 100e9),
        ("lossy-port", "losses", 1, 50),
    ],
)
def test_the_ideal_nic_has_neither_weakness(name, key, least, most):
    result = mrclab.run(f"deployed/{name}", set={"transport.params.nic": "ideal"})
    assert least <= getattr(result.flows[0], key) <= most and not result.passed


@pytest.mark.parametrize("planes", [4, 8])
def test_a_slow_port_sets_the_pace_of_every_plane(planes):
    slow = {"do": "slow", "link": "h1 p1l1", "rate": "2G"}
    shares = stream({"equal_planes": True}, slow, planes=planes).flows[0].bytes_per_plane
    assert max(shares) - min(shares) <= 4096


@pytest.mark.parametrize("params", [SCALED, {"remap_delay": "300us"}])
@pytest.mark.parametrize("where", [{"link": "h1 p1l1"}, {"link": "h3 p1l2"}, {"plane": 2}])
def test_a_dead_port_takes_its_share_until_the_remap(params, where):
    (fault,) = stream(params, {"do": "down", **where}).faults
    assert fault.last_data_after_s == pytest.approx(300e-6, abs=40e-6)


def test_a_leaf_that_stops_with_its_ports_lit_is_left_as_slowly():
    (fault,) = stream(SCALED, {"do": "down", "switch": "p1l2"}).faults
    assert 280e-6 < fault.last_data_after_s < 700e-6


def test_a_flap_shorter_than_the_delay_is_never_remapped():
    flow = stream(SCALED, {"do": "down", "link": "h1 p1l1", "for": "100us"}).flows[0]
    assert flow.losses and flow.plane_imbalance < 0.15


def test_the_topologys_own_latency_wins_with_a_warning():
    lab = Lab(FABRIC | {"nic_latency": "1us"}, engine="sim", transport={"params": {"nic_latency": "3us"}})
    assert lab.fabric.topology.nic_latency == 1e-6 and "nic_latency" in lab.warnings[0]


@pytest.mark.parametrize("params", [{"nic": "cx8"}, {"remap_delay": "-1s"}, {"nic_latency": "2s"}])
def test_bad_settings_are_refused_by_name(params):
    with pytest.raises(InputError, match=next(iter(params))):
        Lab(FABRIC, engine="sim", transport={"params": params})
