"""A Clos by arithmetic, for fabrics too large to build link by link."""

from functools import cached_property
from math import prod
from typing import NoReturn

from mrclab.errors import InputError
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric, Host
from mrclab.fabric.topology import Topology

TIERS = ("leaf", "spine", "core", "top")


class Clos:
    """Level 0 is the links from leaves to spines, level 1 from spines to cores, and so on.

    A level's links leave a *group*: a leaf, a pod, or a hall. Within its group, a link is known by the uplink
    that is taken at each level so far. A path goes up until its ends are in one group, and comes down by the
    links with the same numbers.
    """

    def __init__(self, topology: Topology) -> None:
        spec = topology
        height = {"two-tier": 1, "three-tier": 2, "four-tier": 3}[spec.kind] if spec.spines else 0
        joined = (spec.leaves, spec.pods, spec.halls)[:height]  # groups in one of the next level
        uplinks = (spec.spines, spec.cores // (spec.spines or 1), spec.tops * spec.trunk // spec.cores)
        uplink_bps = spec.uplink_rate or spec.link_rate
        self.levels = range(height)
        self.uplinks = uplinks[:height]  # of one switch
        self.rates_bps = (uplink_bps, spec.core_rate or uplink_bps, spec.core_rate or uplink_bps)[:height]
        self.groups = [prod(joined[level:]) for level in range(height + 1)]
        self.leaves_in = [prod(joined[:level]) for level in range(height + 1)]  # one group
        self.widths = [prod(self.uplinks[: level + 1]) for level in self.levels]  # a group's links
        self.trunk = spec.trunk if height == 3 else 1
        self.hosts = self.groups[0] * spec.hosts_per_leaf
        self._spec = spec

    def switches(self, tier: int) -> int:
        """In one plane."""
        return self.groups[tier] * prod(self.uplinks[:tier]) // (self.trunk if tier == 3 else 1)

    def leaf_of(self, host: int) -> int:
        """Both count from 0."""
        node, per_leaf = self._spec.node, self._spec.hosts_per_leaf
        if node and node.rails:
            return host // node.gpus // per_leaf * node.gpus + host % node.gpus
        return host // per_leaf


class HostsOnly(Fabric):
    """What a workload needs to know of a Clos that only the flow engine can run."""

    def __init__(self, topology: Topology) -> None:
        self._describe(topology)
        self._clos = clos = Clos(topology)
        nic_s, switch_s = topology.nic_latency or 0.0, topology.switch_latency or 0.0
        hops = [(topology.link_rate, nic_s + switch_s / 2), *((rate, switch_s) for rate in clos.rates_bps)]
        shares_s = [2 * self._share_of_rtt_s(rate, topology.link_delay + added_s) for rate, added_s in hops]
        self.base_rtt_s, self.neighbour_rtt_s = sum(shares_s), shares_s[0]

    @cached_property
    def hosts(self) -> dict[str, Host]:  # type: ignore[override]
        leaves = ((number, self._clos.leaf_of(number - 1) + 1) for number in range(1, self._clos.hosts + 1))
        return {f"h{n}": Host(f"h{n}", n, leaf, addresses.host_address(leaf, n)) for n, leaf in leaves}

    def port_rate_bps(self, host: str) -> float:
        return self.topology.link_rate

    def host_rate_bps(self, host: str) -> float:
        return self.topology.link_rate * len(self.planes)

    def _refuse(self) -> NoReturn:
        raise InputError("a fabric of this size has no list of its switches, links or paths. Use its hosts.")

    switches = wires = links = _paths = _names = property(_refuse)
