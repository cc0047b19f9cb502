"""What someone else's endpoint on an agentless host needs to know."""

import json
from dataclasses import asdict, dataclass
from ipaddress import IPv6Address

from mrclab.engines.engine import Setup
from mrclab.engines.mininet.names import interface
from mrclab.errors import InputError
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric
from mrclab.hosts.sorting import udp_port
from mrclab.hosts.transport import transport_class
from mrclab.hosts.wire import entropy_of
from mrclab.inputs.plugins import short_name


@dataclass(frozen=True)
class PortDetails:
    name: str
    plane: int
    switch: str
    rate_bps: float


@dataclass(frozen=True)
class PathDetails:
    ev: int
    port: str  # to send it from
    address: str  # the outer header's destination: the path, as uSIDs
    flow_label: int  # this and the UDP source port are how an agent knows the EV
    source_port: int
    switches: list[str]


@dataclass(frozen=True)
class PeerDetails:
    address: str
    management_address: str
    has_agent: bool
    paths: list[PathDetails]  # by EV. There are none unless the transport is source-routed


@dataclass(frozen=True)
class EndpointDetails:
    host: str
    address: str
    management_address: str
    mac: str  # of every port in the fabric
    ports: list[PortDetails]
    transport: str  # that the agents speak
    source_routed: bool
    udp_port: int | None  # None if a plug-in transport does not say
    mtu: int  # the payload of a full packet
    dscp: dict[str, int]  # by traffic class
    peers: dict[str, PeerDetails]

    def json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


def endpoint_details(setup: Setup, name: str) -> EndpointDetails:
    fabric, spec, transport = setup.fabric, setup.transport, transport_class(setup.transport)
    host = fabric.host(name)
    if name not in fabric.agentless:
        raise InputError(f"{name} has an agent, which uses its ports. Boot the lab with --agentless {name}.")
    source_routed = transport.is_source_routed(spec)
    return EndpointDetails(
        host=name,
        address=str(host.address),
        management_address=str(addresses.management_address(host.usid)),
        mac=addresses.PORT_MAC.hex(":"),
        ports=[
            PortDetails(interface(name, wire.port), wire.port, wire.peer, wire.rate_bps)
            for wire in fabric.wires[name].values()
        ],
        transport=short_name(spec.name),
        source_routed=source_routed,
        udp_port=udp_port(spec),
        mtu=fabric.topology.mtu,
        dscp=dict(fabric.topology.dscp),
        peers={
            peer.name: PeerDetails(
                address=str(peer.address),
                management_address=str(addresses.management_address(peer.usid)),
                has_agent=peer.name not in fabric.agentless,
                paths=_paths(fabric, name, peer.name) if source_routed else [],
            )
            for peer in fabric.hosts.values()
            if peer != host
        },
    )


def _paths(fabric: Fabric, host: str, peer: str) -> list[PathDetails]:
    return [
        PathDetails(
            ev,
            interface(host, path.plane),
            str(IPv6Address(fabric.path_address(path, peer))),
            flow_label=entropy_of(ev) >> 16,
            source_port=entropy_of(ev) & 0xFFFF,
            switches=list(path.switches),
        )
        for ev, path in enumerate(fabric.paths(host, peer))
    ]
