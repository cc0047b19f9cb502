"""Every table entry of p4/mrc.p4, as a pure function of the fabric."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.program import Entry, Prefix, Program, Replication, Writable

TIME_FRACTION_BITS = 16
NEVER = 2**64 - 1  # a backlog that no port reaches


def takes_dscps(program: Program) -> bool:
    """Whether it has the table class_of_dscp. A program without it has the default numbers built in.

    One that has renamed the table and kept its action counts too, and so is refused rather than left empty.
    """
    return not program.names().isdisjoint({"class_of_dscp", "allow_trimming"})


def follows_pauses(program: Program) -> bool:
    """Whether its account of a queue stays true while PFC has the port paused."""
    return "never_drop" in program.names()


@dataclass(frozen=True)
class Controller:
    fabric: Fabric
    tick_s: float  # the unit of the switch's timestamps
    mark_last_hop: bool = False  # off for MRC, so that a mark means "try another path", never "incast"
    slowed: dict[Wire, float] = field(default_factory=dict)  # the rates of ports that a fault has changed
    extra: Mapping[str, Sequence[Writable]] = field(default_factory=dict)  # the user's, by switch
    writes_dscps: bool = True  # off for a program that has them built in
    lossless: bool = False  # whether PFC keeps the class no_trim from being dropped

    def entries(self, switch: str) -> list[Entry]:
        ports = [self.port_entry(wire) for wire in self.fabric.wires[switch].values()]
        return [
            *self._usid_entries(switch),
            *ecmp_entries(self.fabric, switch, self.fabric.next_hops),
            *ports,
            *self._chance_entries(switch),
            *(self._dscp_entries() if self.writes_dscps else ()),
            *(item for item in self.extra.get(switch, ()) if isinstance(item, Entry)),
        ]

    def at_boot(self, switch: str) -> list[Writable]:
        """Its entries, and the user's clone sessions and multicast groups."""
        replication = [item for item in self.extra.get(switch, ()) if isinstance(item, Replication)]
        return [*replication, *self.entries(switch)]

    def _usid_entries(self, switch: str) -> list[Entry]:
        fabric = self.fabric
        return [
            Entry("my_sid", {"sid": addresses.sid(fabric.usid(switch))}, "shift"),
            *(
                Entry("usid_route", {"sid": addresses.sid(fabric.usid(peer))}, "forward", {"port": wire.port})
                for peer, wire in fabric.wires[switch].items()
            ),
        ]

    def _dscp_entries(self) -> list[Entry]:
        dscps = self.fabric.topology.dscp
        return [
            *(Entry("class_of_dscp", {"dscp": dscp}, "go_first") for dscp in sorted(dscps.high_priority)),
            *(
                Entry("class_of_dscp", {"dscp": dscp}, "allow_trimming")
                for dscp in sorted(dscps.may_be_trimmed)
            ),
            *([Entry("class_of_dscp", {"dscp": dscps.no_trim}, "never_drop")] if self.lossless else ()),
        ]

    def _chance_entries(self, switch: str) -> list[Entry]:
        if (chance := self.fabric.topology.ecn_chance) is None:
            return []
        params = {"in_65536": min(round(chance * 2**16), 2**16 - 1)}
        wires = self.fabric.wires[switch].values()
        return [Entry("mark_chance", {"port": wire.port}, "set_chance", params) for wire in wires]

    def port_entry(self, wire: Wire) -> Entry:
        """What the queue estimate needs to know of a port."""
        rate_bps = self.slowed.get(wire, wire.rate_bps)
        fabric = self.fabric
        # Rounded up, so that the estimate never falls below the real queue.
        byte_time = math.ceil(8 / rate_bps / self.tick_s * 2**TIME_FRACTION_BITS)
        last_hop = wire.peer in fabric.hosts
        marks = fabric.topology.ecn and (self.mark_last_hop or not last_hop)
        dscps = fabric.topology.dscp
        trimmed_dscp = dscps.trimmed_last_hop if last_hop else dscps.trimmed
        params = {
            "time_per_byte": byte_time,
            "mark_from": fabric.ecn_min * byte_time if marks else NEVER,
            "mark_all_from": fabric.ecn_max * byte_time if marks else NEVER,
            "queue_limit": fabric.queue_limit * byte_time,
            "trimmed_dscp": trimmed_dscp if fabric.topology.trimming else 0,
        }
        return Entry("port_config", {"port": wire.port}, "set_port", params)


def salt_of(switch: str) -> int:
    return Random(switch).getrandbits(32) | 1


def ecmp_entries(fabric: Fabric, switch: str, next_hops: Callable[[str, str], Sequence[str]]) -> list[Entry]:
    """Routes for plain IPv6. `next_hops(switch, leaf)` names the neighbours that lead to a leaf."""
    wires = fabric.wires[switch]
    routes: dict[Prefix, tuple[int, ...]] = {}
    for number, hosts in fabric.leaves.items():
        leaf = fabric.leaf_of(hosts[0].name, fabric.switches[switch].plane)
        if leaf == switch:
            routes |= {Prefix(int(host.address), 128): (wires[host.name].port,) for host in hosts}
        elif ports := tuple(wires[hop].port for hop in next_hops(switch, leaf)):
            routes[Prefix(addresses.leaf_prefix(number), 48)] = ports

    groups = {ports: group for group, ports in enumerate(dict.fromkeys(routes.values()), 1)}
    salt = salt_of(switch)
    entries = [
        Entry(
            "ipv6_route",
            {"dst": prefix},
            "pick_member",
            {"group_id": groups[ports], "members": len(ports), "salt": salt},
        )
        for prefix, ports in routes.items()
    ]
    for ports, group in groups.items():
        entries += [
            Entry("ecmp_member", {"group_id": group, "member": member}, "to_member", {"port": port})
            for member, port in enumerate(ports)
        ]
    return entries
