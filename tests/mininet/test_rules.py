"""The parts of the engine that need no lab."""

import time
from collections import Counter

import pytest

from mrclab.cli.doctor import doctor
from mrclab.engines.mininet import requirements
from mrclab.engines.mininet.dispatcher import Dispatcher
from mrclab.engines.mininet.engine import check_fabric
from mrclab.engines.mininet.fidelity import HostHealth, judge
from mrclab.engines.mininet.load import Saturation
from mrclab.engines.mininet.switches import share_out
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import load_fabric
from mrclab.results.events import make_event


@pytest.mark.parametrize(
    ("topology", "complaint"),
    [
        ({"link_delay": "1ms"}, "link_delay"),
        ({"link_rate": "100Gbps"}, "link_rate"),
        ({"uplink_rate": "2Gbps"}, "uplink_rate"),
        ({"planes": 8, "leaves": 60, "spines": 8, "hosts_per_leaf": 1}, "544 switches"),
        ({"hosts_per_leaf": 65}, "130 hosts"),
    ],
)
def test_what_mininet_cannot_do_is_refused(topology, complaint):
    with pytest.raises(InputError, match=f"{complaint}.*--engine sim"):
        check_fabric(load_fabric(topology))


def test_a_queue_must_fit_the_socket_buffers():
    usual_bytes = 2 * 212992
    requirements.check_send_buffer(load_fabric("default"), usual_bytes)
    with pytest.raises(MrclabError, match="wmem_max"):
        requirements.check_send_buffer(load_fabric({"queue_limit": "1MiB"}), usual_bytes)


def verdict(drops=0, saturated_s=0.0, **health):
    """On four seconds of traffic at 8 Mb/s per port."""
    hosts = [HostHealth(active_s=4, bytes_sent=16_000_000, **health), HostHealth()]
    return judge(load_fabric("default"), hosts, Counter(rings=drops), Saturation(saturated_s, "the lab"))


def test_a_hiccup_leaves_a_run_valid():
    assert verdict().valid
    assert verdict(saturated_s=0.4, late_s=0.6, longest_delay_s=0.25).valid


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"drops": 1}, "1 in rings"),
        ({"saturated_s": 2}, "short of CPU"),
        ({"late_s": 1, "longest_delay_s": 0.02}, "ran late"),
        ({"late_s": 2, "longest_delay_s": 2}, "ran late"),
    ],
)
def test_drops_and_sustained_delay_make_it_invalid(trouble, cause):
    problem = verdict(**trouble).problem
    assert cause in problem
    assert "link_rate: 4 Mb/s" in problem


@pytest.fixture
def dispatcher():
    dispatcher = Dispatcher(time.monotonic, lambda event: dispatcher.seen.append(event))
    dispatcher.seen = []
    dispatcher.start()
    yield dispatcher
    dispatcher.stop()


def test_wait_asks_after_every_event_even_if_its_caller_holds_the_lock(dispatcher):
    with dispatcher.lock:
        dispatcher.post_events([make_event(0, "any", {})] * 3)
        assert dispatcher.wait(lambda: len(dispatcher.seen) == 1, time.monotonic() + 20)


def test_a_wait_of_no_time_delivers_what_has_arrived(dispatcher):
    with dispatcher.lock:
        dispatcher.post_events([make_event(0, "any", {})] * 3)
        assert not dispatcher.wait(lambda: False, 0)
        assert len(dispatcher.seen) == 3


def test_a_timers_exception_comes_out_of_wait(dispatcher):
    dispatcher.call_at(0, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dispatcher.wait(lambda: False, time.monotonic() + 20)


def test_doctor_names_what_is_missing_and_the_fix(monkeypatch, capsys):
    monkeypatch.setitem(requirements.PROGRAMS, "no-such-program", "its-package")
    assert doctor() == 1
    assert "apt install --no-install-recommends its-package" in capsys.readouterr().out
    with pytest.raises(MrclabError, match="no-such-program: not found"):
        requirements.require_machine("embedded")


@pytest.mark.mininet
def test_doctor_passes_where_a_lab_boots(boot):
    assert doctor() == 0


@pytest.mark.parametrize(
    ("rate", "cores", "planes"),
    [
        ("10M", 8, [{1, 2, 3, 4}]),
        ("1G", 1, [{1, 2, 3, 4}]),
        ("20M", 8, [{1, 2}, {3, 4}]),
        ("1G", 3, [{1}, {2}, {3, 4}]),
    ],
)
def test_a_fast_fabric_s_planes_are_shared_among_the_cores(rate, cores, planes):
    fabric = load_fabric({"link_rate": rate})
    shares = share_out(fabric, cores).values()
    assert [{fabric.switches[name].plane for name in names} for names in shares] == planes
    assert sorted(name for names in shares for name in names) == sorted(fabric.switches)
