"""The links, queues, addresses and routes of a fabric, as batches of `ip` and `tc` commands."""

import os
from collections.abc import Iterable

from mrclab.engines.mininet import bpf, linux, management
from mrclab.engines.mininet.names import interface
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric, Wire
from mrclab.switch.shaped import CATCH_UP_S

ETHERNET_BYTES = 14
HEADROOM_BYTES = 128  # for a P4 program or a transport that adds a header
HIGH_PRIORITY_QUEUE_BYTES = 1 << 20
NEXT_HOP = "fe80::1"  # nobody's: a multipath route must name one

# No link-local address, solicitation or duplicate detection, so a host sends nothing unasked.
_HOST_SYSCTLS = {
    "ipv6/conf/lo/disable_ipv6": 0,
    "ipv6/conf/default/disable_ipv6": 0,
    "ipv6/conf/default/addr_gen_mode": 1,
    "ipv6/conf/default/accept_ra": 0,
    "ipv6/conf/default/accept_dad": 0,
    "ipv6/conf/default/router_solicitations": 0,
    "ipv6/conf/all/forwarding": 0,
    "ipv6/fib_multipath_hash_policy": 1,  # by ports too, so that TCP flows spread over the planes
}


def veth_options(fabric: Fabric) -> str:
    mtu = max(1500, fabric.frame_bytes + HEADROOM_BYTES)
    return f"address {addresses.PORT_MAC.hex(':')} mtu {mtu} numtxqueues 1 numrxqueues 1"


def build(fabric: Fabric, host_pids: dict[str, int]) -> None:
    """Switches' ports stay in this namespace. Hosts' ports go to the namespaces of those processes."""
    linux.set_sysctls({"ipv6/conf/default/disable_ipv6": 1})
    networks = {host: linux.open_network(pid) for host, pid in host_pids.items()}
    for network in networks.values():
        with linux.inside(network):
            linux.set_sysctls(_HOST_SYSCTLS)

    def end(node: str, port: int) -> str:
        place = f" netns {host_pids[node]}" if node in host_pids else ""
        return f"name {interface(node, port)} {veth_options(fabric)}{place}"

    pairs = [(end(link.node, link.port), end(link.peer, link.peer_port)) for link in fabric.links]
    linux.run_batch("ip", [f"link add {near} type veth peer {far}" for near, far in pairs])
    _bring_up(fabric, [wire for switch in fabric.switches for wire in fabric.wires[switch].values()], [])
    management.build(fabric, host_pids)
    for host, network in networks.items():
        routing = [
            f"address add {fabric.hosts[host].address}/128 dev lo nodad",
            f"route add blackhole {addresses.LOCATOR_PREFIX}",  # or the kernel would answer MRC with ICMP
            host_route(fabric, host, fabric.planes),
            *management.host_commands(fabric, host),
        ]
        with linux.inside(network):
            _bring_up(fabric, list(fabric.wires[host].values()), routing)
        os.close(network)


def _bring_up(fabric: Fabric, wires: list[Wire], then: list[str]) -> None:
    names = [interface(wire.node, wire.port) for wire in wires]
    linux.turn_offloads_off(names)
    # Queues first: changing those of a running interface makes the kernel wait.
    linux.run_batch("tc", [command for wire in wires for command in _queues(fabric, wire)])
    # With ARP off, every neighbour is taken to have the port's own MAC address, as indeed it has.
    linux.run_batch("ip", ["link set lo up", *(f"link set {name} arp off up" for name in names), *then])


def host_route(fabric: Fabric, host: str, planes: Iterable[int]) -> str:
    hops = " ".join(f"nexthop via {NEXT_HOP} dev {interface(host, plane)}" for plane in planes)
    mtu = max(1280, fabric.frame_bytes - ETHERNET_BYTES)  # the queues are sized in MRC's frames
    return f"route replace {addresses.HOST_PREFIX} src {fabric.hosts[host].address} mtu {mtu} {hops}"


def shaping(fabric: Fabric, wire: Wire, rate_bps: float, verb: str) -> list[str]:
    """Two classes with next to no rate of their own. They borrow the wire's, in strict order of priority."""
    start = f"class {verb} dev {interface(wire.node, wire.port)}"
    rate = f"{round(rate_bps)}bit"
    burst = max(fabric.frame_bytes, round(rate_bps / 8 * CATCH_UP_S))
    ceiling = f"ceil {rate} cburst {burst} quantum {fabric.frame_bytes}"
    return [
        f"{start} parent 1: classid 1:1 htb rate {rate} burst {burst} {ceiling}",
        f"{start} parent 1:1 classid 1:10 htb prio 0 rate 8bit burst 1 {ceiling}",
        f"{start} parent 1:1 classid 1:20 htb prio 1 rate 8bit burst 1 {ceiling}",
    ]


def describe_shaping(fabric: Fabric, wire: Wire) -> dict[str, object]:
    """For the embedded switch, which chooses a frame's class itself. The numbers are those of 1:20 and 1:10."""
    return {"rate_bps": round(wire.rate_bps), "buffer": fabric.buffer, "classes": [0x1_0020, 0x1_0010]}


def _queues(fabric: Fabric, wire: Wire) -> list[str]:
    device = f"dev {interface(wire.node, wire.port)}"
    goes_first = bpf.as_text(bpf.high_priority(fabric.topology.dscp))
    return [
        f"qdisc add {device} root handle 1: htb default 20",
        *shaping(fabric, wire, wire.rate_bps, "add"),
        f"qdisc add {device} parent 1:10 bfifo limit {HIGH_PRIORITY_QUEUE_BYTES}",
        f"qdisc add {device} parent 1:20 bfifo limit {fabric.buffer}",
        f'filter add {device} parent 1: bpf bytecode "{goes_first}" flowid 1:10',
        f"qdisc add {device} clsact",
    ]
