"""The topology file."""

import re
from collections.abc import Mapping
from math import comb
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from mrclab.fabric.addresses import MAX_HOSTS, MAX_PLANES, MAX_SWITCHES, MAX_USIDS
from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.fabric.htsim import read_topo
from mrclab.inputs.document import Document, PlacedError, read_document
from mrclab.inputs.schema import Spec, TwoWayLink, Whole, Word, Words, find_file, one_of
from mrclab.inputs.units import Fraction, Rate, Size, Time

MAX_PORTS = 510  # v1model numbers ports in 9 bits, and 511 means drop
MAX_LINKS = 100_000
MAX_FLOW_PORTS, MAX_FLOW_HOSTS, MAX_FLOW_LINKS = 2048, 2**20, 20_000_000  # of a Clos on the flow engine
MAX_DELAY_S = 0.1
MIN_RATE_BPS = 1e5
MAX_RATE_BPS = 3.2e12
MAX_LOCAL_RATE_BPS = 1e14
PAYLOAD_SIZES = (256, 512, 1024, 2048, 4096)
USUAL_EVS = 256  # what a deployed queue pair sprays over

# The keys that only some kinds take.
KIND_KEYS = {
    "two-tier": ("leaves", "spines", "hosts_per_leaf"),
    "three-tier": ("pods", "leaves", "spines", "cores", "hosts_per_leaf", "core_rate"),
    "four-tier": (
        "halls",
        "pods",
        "leaves",
        "spines",
        "cores",
        "tops",
        "trunk",
        "hosts_per_leaf",
        "core_rate",
    ),
    "mesh": ("groups", "leaves", "hosts_per_leaf", "global_links", "global_rate", "detour"),
    "graph": ("switches", "links", "detour"),
}


def check_rate(rate_bps: float | None, key: str) -> None:
    if rate_bps is not None and not MIN_RATE_BPS <= rate_bps <= MAX_RATE_BPS:
        raise PlacedError((key,), "a link runs at between 100kbps and 3200Gbps.")


def _check_delay(delay_s: float | None, key: str) -> None:
    if (delay_s or 0) > MAX_DELAY_S:
        raise PlacedError((key,), "the limit is 100ms.")


class LinkOverride(Spec):
    """Switches go by their full name, or as `l1` or `s2` for that one in every plane."""

    at: Words | None = None  # every link of these hosts, and between these switches and other switches
    link: TwoWayLink | None = None
    rate: Rate | None = None
    delay: Time | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.at is None) == (self.link is None) or len(self.link or "ab") != 2:
            raise PlacedError(
                (), "name one link, like link: [l1, s2], or some switches or hosts, like at: [s1, s2]."
            )
        if self.rate is None and self.delay is None:
            raise PlacedError((), "give its rate or its delay.")
        check_rate(self.rate, "rate")
        _check_delay(self.delay, "delay")
        return self


class GraphLink(Spec):
    link: TwoWayLink
    rate: Rate | None = None
    delay: Time | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.link) != 2 or self.link[0] == self.link[1]:
            raise PlacedError((), "a link joins two different switches. Write it like [a, b].")
        check_rate(self.rate, "rate")
        _check_delay(self.delay, "delay")
        return self


class NodeSpec(Spec):
    """A machine with several GPUs, each of which is a host with a NIC of its own."""

    gpus: Whole = Field(ge=1, le=MAX_HOSTS)
    link_rate: Rate | None = None  # of each GPU's port on the local link. Without it, there is no such link
    latency: Time | None = None  # from GPU to GPU
    rails: bool = False

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.link_rate is not None and not MIN_RATE_BPS <= self.link_rate <= MAX_LOCAL_RATE_BPS:
            raise PlacedError(("link_rate",), "a local link runs at between 100kbps and 100000Gbps.")
        _check_delay(self.latency, "latency")
        return self


class Topology(Spec):
    kind: Word = "two-tier"
    planes: Whole = Field(4, ge=1, le=MAX_PLANES)
    halls: Whole = Field(2, ge=1, le=MAX_FLOW_PORTS)
    pods: Whole = Field(2, ge=1, le=MAX_FLOW_PORTS)  # per plane or hall
    groups: Whole = Field(2, ge=1, le=MAX_PORTS)
    leaves: Whole = Field(2, ge=1, le=MAX_FLOW_PORTS)  # per plane, pod or group
    spines: Whole = Field(2, ge=0, le=MAX_FLOW_PORTS)  # per plane or pod
    cores: Whole = Field(4, ge=1)  # per plane or hall
    tops: Whole = Field(8, ge=1)
    trunk: Whole = Field(1, ge=1, le=MAX_FLOW_PORTS)  # parallel links from a core to each of its tops
    global_links: Whole = Field(1, ge=1)  # between each two groups
    hosts_per_leaf: Whole = Field(2, ge=1, le=MAX_FLOW_PORTS)
    switches: dict[str, Annotated[Whole, Field(ge=0)]] = Field(default_factory=dict)  # the hosts on each
    links: tuple[GraphLink, ...] = ()
    detour: Whole | None = Field(None, ge=0, le=MAX_USIDS - 3)
    max_paths: Whole | None = Field(None, ge=1, le=1024)
    link_rate: Rate = 10e6
    uplink_rate: Rate | None = None
    core_rate: Rate | None = None
    global_rate: Rate | None = None
    link_delay: Time = 1e-6
    link_overrides: tuple[LinkOverride, ...] = ()
    nic_latency: Time | None = None
    switch_latency: Time | None = None
    node: NodeSpec | None = None
    mtu: Size = 4096
    queue_limit: Size | None = None
    buffer: Size | None = None
    trimming: bool = True
    ecn: bool = True
    ecn_min: Size | None = None
    ecn_max: Size | None = None
    ecn_chance: Fraction | None = None  # of a mark, at ecn_max. Above that it is certain
    dscp: Dscps = DEFAULT_DSCPS

    @property
    def is_clos(self) -> bool:
        return self.kind in ("two-tier", "three-tier", "four-tier")

    @property
    def is_regular(self) -> bool:
        """Whether every leaf has the same view of the fabric."""
        return self.is_clos and not self.link_overrides

    @property
    def detour_hops(self) -> int:
        """How many hops longer than the shortest a path may be."""
        return int(self.kind == "mesh") if self.detour is None else self.detour

    @property
    def paths_per_plane(self) -> int:
        """The most paths between two hosts in one plane."""
        return self.max_paths or (MAX_PORTS if self.kind == "two-tier" else -(-USUAL_EVS // self.planes))

    def _foreign_keys(self) -> set[str]:
        return set().union(*KIND_KEYS.values()) - set(KIND_KEYS[self.kind])

    @model_serializer(mode="wrap")
    def _own_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        left_out = self._foreign_keys()
        if self.dscp == DEFAULT_DSCPS:  # a sweep knows its points by this data, and older ones lack the key
            left_out.add("dscp")
        return {key: value for key, value in dump(self).items() if key not in left_out}

    @field_validator("links", mode="before")
    @classmethod
    def _bare_pairs(cls, links: Any) -> Any:
        if not isinstance(links, list | tuple):
            return links
        return [{"link": link} if isinstance(link, list | tuple | str) else link for link in links]

    @field_validator("switches", mode="before")
    @classmethod
    def _switch_names(cls, switches: Any) -> Any:
        if not isinstance(switches, dict):
            raise PlacedError((), "give each switch and its number of hosts, like {a: 2, b: 2, hub: 0}.")
        named = {}
        for key, hosts in switches.items():
            name = str(key).strip().lower()
            if not re.fullmatch(r"[a-z][a-z0-9]*", name):
                raise PlacedError((str(key),), "a name is a letter, then letters and digits. Rename it.")
            if re.match(r"h\d+$|p\d", name):
                raise PlacedError((key,), "names like h1 and p1... belong to hosts and planes. Rename it.")
            if name in named:
                raise PlacedError((key,), "letter case does not count, so this name is taken. Rename it.")
            named[name] = 0 if hosts is None else hosts
        return named

    def _check_links(self) -> None:
        if not self.switches:
            raise PlacedError(("switches",), "a graph needs its switches and their hosts, like {a: 2, b: 2}.")
        seen: set[frozenset[str]] = set()
        for number, link in enumerate(self.links):
            for name in link.link:
                one_of(name, self.switches, "switch", ("links", number))
            if frozenset(link.link) in seen:
                raise PlacedError(
                    ("links", number),
                    f"{' and '.join(link.link)} are already joined, and parallel links are not supported. "
                    "Keep one, and give it their total rate.",
                )
            seen.add(frozenset(link.link))

    def _census(self) -> tuple[int, dict[str, int], int]:
        """One plane's hosts, switches by role, and links between switches, without building it."""
        if self.kind == "graph":
            leaves = sum(map(bool, self.switches.values()))
            roles = {"leaf": leaves, "spine": len(self.switches) - leaves}
            return sum(self.switches.values()), roles, len(self.links)
        if self.kind == "mesh":
            roles = {"leaf": self.groups * self.leaves}
            links = self.groups * comb(self.leaves, 2) + comb(self.groups, 2) * self.global_links
        else:
            pods, cores = (1, 0) if self.kind == "two-tier" else (self.pods, self.cores)
            halls, tops = (self.halls, self.tops) if self.kind == "four-tier" else (1, 0)
            roles = {
                "leaf": halls * pods * self.leaves,
                "spine": halls * pods * self.spines,
                "core": halls * cores,
            }
            links = halls * (pods * (self.leaves * self.spines + cores) + tops * self.trunk)
        return roles["leaf"] * self.hosts_per_leaf, roles, links

    def _check_shape(self) -> None:
        if self.kind == "graph":
            self._check_links()
        if self.is_clos and not self.spines and (self.leaves > 1 or self.kind != "two-tier"):
            raise PlacedError(("spines",), "nothing joins the leaves. Add a spine.")
        if self.kind == "four-tier" and self.tops % self.cores:
            raise PlacedError(
                ("tops",),
                f"a hall's {self.cores} cores cannot share {self.tops} tops equally. "
                f"Set tops to a multiple of {self.cores}.",
            )
        if self.kind in ("three-tier", "four-tier") and self.cores % self.spines:
            raise PlacedError(
                ("cores",),
                f"a pod's {self.spines} spines cannot share {self.cores} cores equally. "
                f"Set cores to a multiple of {self.spines}.",
            )
        if self.kind == "mesh" and self.global_links > self.leaves**2:
            raise PlacedError(
                ("global_links",),
                f"that needs parallel links, which are not supported. Use at most {self.leaves**2}, "
                "and raise global_rate.",
            )

    @property
    def host_count(self) -> int:
        return self._census()[0]

    @property
    def leaf_count(self) -> int:
        """In one plane."""
        return self._census()[1]["leaf"]

    @property
    def switch_count(self) -> int:
        tops = self.tops if self.kind == "four-tier" else 0
        return self.planes * (sum(self._census()[1].values()) + tops)

    def _check_size(self, most_hosts: int, most_links: int, fix: str = "") -> None:
        hosts, _, links = self._census()
        keys = ("switches",) * 2 if self.kind == "graph" else ("hosts_per_leaf", "leaves")
        if not 2 <= hosts <= most_hosts:
            raise PlacedError(keys[:1], f"that makes {hosts} hosts. A fabric has 2 to {most_hosts}.{fix}")
        if (links := self.planes * (hosts + links)) > most_links:
            raise PlacedError(keys[1:], f"that makes {links:,} links. The limit is {most_links:,}.{fix}")

    def check_fits_packets(self) -> None:
        """Only the flow engine takes more, and only of a Clos with no overrides."""
        fix = " Use --engine flow for more." if self.is_clos else ""
        if self.is_clos and self.link_overrides:
            fix = " The flow engine takes more, but only with `slow` faults in place of link_overrides."
        if self.kind == "four-tier":
            raise PlacedError(("kind",), f"a packet's path can cross at most three tiers.{fix}")
        if self.is_clos and self.hosts_per_leaf + self.spines > MAX_PORTS:
            raise PlacedError(
                ("spines",), f"a leaf has at most {MAX_PORTS} ports for its hosts and spines.{fix}"
            )
        if self.is_clos and max(self.leaves, self.pods) > MAX_PORTS:
            key = "leaves" if self.leaves > MAX_PORTS else "pods"
            raise PlacedError((key,), f"a switch has at most {MAX_PORTS} ports.{fix}")
        self._check_size(MAX_HOSTS, MAX_FLOW_LINKS, fix)
        for role, count in self._census()[1].items():
            if count > MAX_SWITCHES[role]:
                key = "switches" if self.kind == "graph" else "leaves" if role == "leaf" else f"{role}s"
                raise PlacedError(
                    (key,),
                    f"that makes {count:,} {role} switches per plane. The limit is {MAX_SWITCHES[role]:,}.{fix}",
                )
        self._check_size(MAX_HOSTS, MAX_LINKS, fix)

    def _check_nodes(self, node: NodeSpec) -> None:
        hosts, roles, _ = self._census()
        if hosts % node.gpus:
            raise PlacedError(
                ("node", "gpus"),
                f"{hosts} hosts do not make whole nodes of {node.gpus}. Change this, or the number of hosts.",
            )
        if node.rails and self.kind == "graph" and len(set(self.switches.values()) - {0}) > 1:
            raise PlacedError(("node", "rails"), "rails need leaves of one size. Give each as many hosts.")
        if node.rails and roles["leaf"] % node.gpus:
            raise PlacedError(
                ("node", "rails"),
                f"each of a node's {node.gpus} GPUs needs a leaf of its own, and a plane has {roles['leaf']}. "
                f"Make the leaves a multiple of {node.gpus}.",
            )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        one_of(self.kind, KIND_KEYS, "kind", ("kind",))
        for key in sorted(self.model_fields_set & self._foreign_keys()):
            kinds = " or ".join(kind for kind, keys in KIND_KEYS.items() if key in keys)
            raise PlacedError(
                (key,), f"a {self.kind} topology takes no '{key}'. Remove it, or set kind to {kinds}."
            )
        for key in ("link_rate", "uplink_rate", "core_rate", "global_rate"):
            check_rate(getattr(self, key), key)
        self._check_shape()
        if not self.is_regular:
            self.check_fits_packets()
        self._check_size(MAX_FLOW_HOSTS, MAX_FLOW_LINKS)
        if self.mtu not in PAYLOAD_SIZES:
            raise PlacedError(("mtu",), f"this is the RDMA payload size. Choose from {PAYLOAD_SIZES}.")
        if self.node:
            self._check_nodes(self.node)
        for key in ("link_delay", "nic_latency", "switch_latency"):
            _check_delay(getattr(self, key), key)
        for key in ("queue_limit", "buffer", "ecn_min", "ecn_max"):
            if (getattr(self, key) or 0) > 2**30:
                raise PlacedError((key,), "the limit is 1GiB.")
        if self.queue_limit is not None and self.queue_limit < 2 * self.mtu:
            raise PlacedError(("queue_limit",), f"a queue holds at least two packets: {2 * self.mtu} bytes.")
        return self


TopologySource = str | Path | Mapping[str, Any] | Topology


def topology_document(source: TopologySource, folder: Path | None = None) -> Document:
    """A topology by shipped name, by path, or given outright."""
    if isinstance(source, Topology):
        return Document(source.plain(), "topology")
    if isinstance(source, Mapping):
        return Document(dict(source), "topology")
    path = find_file(source, "topologies", folder or Path.cwd())
    return read_topo(path) if path.suffix.lower() == ".topo" else read_document(path)
