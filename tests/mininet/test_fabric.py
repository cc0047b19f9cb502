import re

import pytest
from otherdscps import OTHER_DSCPS
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6
from scapy.utils import rdpcap

from mrclab.controller.entries import Controller
from mrclab.engines.parts import Hits
from mrclab.errors import InputError, MrclabError
from mrclab.faults.plant import Loss
from mrclab.hosts.agent import Agent
from mrclab.hosts.wire import is_data
from mrclab.machine import cores

pytestmark = pytest.mark.mininet

KIB = 1024


def replies(lab, capfd, options):
    capfd.readouterr()
    lab.shell(f"h1 ping -q -W 0.3 {options} h2")
    return int(re.search(r"(\d+) received", capfd.readouterr().out)[1])


def uplinks(lab):
    return list(lab.fabric.wires["h1"].values())


def test_a_fresh_fabric_is_programmed_and_silent(lab):
    assert sorted(map(repr, lab.tables("p2s1"))) == sorted(
        map(repr, Controller(lab.fabric, 1e-6).entries("p2s1"))
    )
    lab.pause(1.2)  # longer than the kernel waits before it solicits or reports anything
    assert not any(lab.counters(name) for name in lab.fabric.switches)
    assert lab.table_writes_after_boot() == 0
    assert lab.fidelity().valid


def test_a_write_crosses_every_spine_and_no_kernel_answers(lab, capfd):
    lab.start_write("h1", "h2", 256 * KIB)()
    assert all(
        lab.counters(name).keys() <= {"forwarded", "marked", "trimmed"} for name in lab.fabric.switches
    )
    assert all(lab.counters(name)["forwarded"] for name in lab.fabric.switches)
    lab.shell("h2 grep Icmp6OutMsgs /proc/net/snmp6")
    assert capfd.readouterr().out.split() == ["Icmp6OutMsgs", "0"]


def test_ping_and_iperf3_work_and_the_link_limits_the_rate(lab, capfd):
    lab.shell("pingall")
    assert "0% dropped (2/2 received)" in capfd.readouterr().out
    lab.shell("py net.iperf(seconds=1)")
    rate, unit = re.search(r"([\d.]+) (\w)bits/sec +receiver", capfd.readouterr().out).groups()
    assert 0 < float(rate) * {"K": 1e3, "M": 1e6}[unit] < 1.1 * lab.fabric.topology.link_rate


def test_an_agents_exception_reaches_the_caller(lab):
    with pytest.raises(TypeError):
        lab.call("h1", Agent.report)
    with pytest.raises(InputError, match="no host 'h9'"):
        lab.call("h9", Agent.counters)


def test_timers_run_in_order_and_may_call_the_engine(lab):
    seen = []
    lab.call_at(lab.now() + 0.05, lambda: seen.append("late"))
    lab.call_at(0, lambda: seen.append(lab.call("h1", Agent.counters)))
    lab.until(lambda: len(seen) == 2)
    assert seen[1] == "late"


def test_a_black_hole_is_silent_and_counts_what_it_takes(lab, capfd):
    handle = lab.add_loss(uplinks(lab), Loss())
    assert replies(lab, capfd, "-c 3 -i 0.01") == 0
    lab.remove_loss(handle)
    assert replies(lab, capfd, "-c 1 -w 10") == 1
    assert lab.hits(handle) == Hits(packets=3, last_data_s=None, reused_s=None)


def test_overlapping_losses_keep_their_own_counts(lab, capfd):
    idle = [lab.fabric.wire("p1s1", "p1l1")]
    others = [lab.add_loss(idle, Loss(0)) for _ in range(6)]  # more than there are spare sinks
    half = lab.add_loss([lab.fabric.wire(leaf, "h2") for leaf in lab.fabric.wires["h2"]], Loss(0.5))
    lab.shell("h1 for n in $(seq 200); do echo > /dev/udp/fd00:0:2::2/9; done")
    lab.eventually(lambda: lab.hits(half).packets > 50)
    for handle in (*others, half):
        lab.remove_loss(handle)
    assert lab.hits(half).packets < 150
    assert not any(lab.hits(handle).packets for handle in others)


@pytest.mark.parametrize(("size", "least", "most"), [(10, 0, 15), (4000, 40, 60)])
def test_bit_errors_hit_long_frames_more(lab, size, least, most):
    handle = lab.add_loss(uplinks(lab), Loss(ber=1e-4))  # 6% of the short ones, 96% of the long
    lab.shell(f"h1 for n in $(seq 60); do head -c {size} /dev/zero > /dev/udp/fd00:0:2::2/9; done")
    lab.remove_loss(handle)
    assert least <= lab.hits(handle).packets <= most


def test_hits_say_when_data_left_a_link_and_came_back(lab):
    began_s = lab.now()
    handle = lab.add_loss([lab.fabric.wire("p1l1", "p1s1")], Loss())
    lab.start_write("h1", "h2", 256 * KIB)()
    repaired_s = lab.now()
    lab.remove_loss(handle)
    assert lab.hits(handle).reused_s is None
    lab.start_write("h1", "h2", 256 * KIB)()
    hits = lab.hits(handle)
    assert hits.packets and began_s < hits.last_data_s < repaired_s < hits.reused_s < lab.now()


def test_a_host_notices_its_carrier_and_gets_its_routes_back(lab, capfd):
    def noticed():
        return [(e.data["plane"], e.data["up"]) for e in lab.events if e.kind == "port"]

    finish = lab.start_write("h1", "h2", 512 * KIB)
    changes = [(1, False), (2, False), (2, True), (1, True)]
    for count, (plane, up) in enumerate(changes, 1):
        lab.set_carrier("h2", plane, up)
        lab.until(lambda count=count: len(noticed()) == count)
    assert noticed() == changes
    finish()
    lab.shell("h2 ip -6 route")
    assert re.findall(r"nexthop .* dev (\S+) weight 1 $", capfd.readouterr().out, re.M) == [
        "h2-eth1",
        "h2-eth2",
    ]
    assert "dropped" not in (lab.fidelity().problem or "")


def test_a_deep_queue_fills_and_trims_without_stalling_the_switch(boot, switch, capfd):
    """A queue of 32 frames is more than a socket holds unless its buffer is raised."""
    topology = {"planes": 1, "leaves": 1, "spines": 0, "hosts_per_leaf": 3, "queue_limit": "132KiB"}

    def queued():
        lab.shell("sh tc -statistics qdisc show dev p1l1-eth1 root")
        return int(re.search(r"backlog \S+ (\d+)p", capfd.readouterr().out)[1])

    with boot(topology, switch) as lab:
        for host in ("h2", "h3"):
            lab.shell(f"{host} ping -q -l 15 -i 0.002 -w 20 -s 4000 -Q 0x10 h1 > /dev/null &")
        lab.eventually(lambda: queued() > 30 and "trimmed" in lab.counters("p1l1"))


def test_other_dscps_choose_the_queue_and_the_trim(boot, switch, capfd):
    topology = {"planes": 1, "leaves": 1, "spines": 0, "hosts_per_leaf": 3, "dscp": OTHER_DSCPS}

    def went_first():
        capfd.readouterr()
        lab.shell("sh tc -statistics class show dev p1l1-eth1 classid 1:10")
        return int(re.search(r"(\d+) pkt", capfd.readouterr().out)[1])

    with boot(topology, switch) as lab:
        for name, dscp in OTHER_DSCPS.items():
            before = went_first()
            lab.shell(f"h2 ping -q -c 1 -Q {dscp << 2} h1")
            assert went_first() - before == (name in ("trimmed", "trimmed_last_hop", "control")), name
        before = went_first()
        for host in ("h2", "h3"):
            options = f"-q -l 15 -i 0.002 -w 20 -s 4000 -Q {OTHER_DSCPS['trimmable'] << 2}"
            lab.shell(f"{host} ping {options} h1 > /dev/null &")
        lab.eventually(lambda: "trimmed" in lab.counters("p1l1") and went_first() > before)


def test_a_loss_knows_data_by_other_dscps(boot, switch):
    with boot({"planes": 1, "hosts_per_leaf": 1, "dscp": OTHER_DSCPS}, switch, name="roce") as lab:
        loss = lab.add_loss(uplinks(lab), Loss())
        finish = lab.start_write("h1", "h2", 32 * KIB)
        lab.eventually(lambda: lab.hits(loss).last_data_s is not None)
        lab.remove_loss(loss)
        finish()
        assert lab.hits(loss).reused_s > lab.hits(loss).last_data_s


def test_captures_hold_both_directions(boot, tmp_path):
    with boot({"planes": 1, "hosts_per_leaf": 1}, capture_folder=tmp_path) as lab:
        lab.shell("h1 ping -q -c 1 h2")
        stats = lab.start_write("h1", "h2", 32 * KIB)()
        ended_s = lab.now()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["h1-p1.pcap", "h2-p1.pcap"]
    frames = rdpcap(str(tmp_path / "h1-p1.pcap"))
    assert ICMPv6EchoRequest in frames[0] and ICMPv6EchoReply in frames[1]
    assert sum(is_data(bytes(frame)) for frame in frames) == stats.packets
    assert all(IPv6 in frame and 0 < frame.time < ended_s + 1 for frame in frames)


@pytest.mark.skipif(cores() < 2, reason="one core gets one process")
def test_a_fast_fabric_has_an_embedded_switch_for_each_plane(boot):
    with boot(
        {"planes": 2, "leaves": 1, "spines": 0, "hosts_per_leaf": 2, "link_rate": "50M"}, "embedded"
    ) as lab:
        assert sum("mrclab.switch.daemon" in command for command in lab.pids().values()) == 2
        lab.start_write("h1", "h2", 1 << 18)()
        assert all(lab.control.counters(switch)["forwarded"] for switch in ("p1l1", "p2l1"))
        lab.control.stop_switch("p2l1")
        with pytest.raises(MrclabError, match="p2l1 has no program"):
            lab.control.counters("p2l1")
        assert lab.control.counters("p1l1")["forwarded"]
        assert "dropped" not in (lab.fidelity().problem or "")
