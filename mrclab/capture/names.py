"""What a capture is read with: the names of nodes for its addresses, and the transports' readers."""

from functools import cached_property, lru_cache
from ipaddress import IPv6Address
from itertools import zip_longest

from mrclab.errors import InputError
from mrclab.fabric import addresses
from mrclab.fabric.dscp import DEFAULT_DSCPS
from mrclab.fabric.graph import Fabric
from mrclab.hosts.captured import FrameReader
from mrclab.hosts.transport import TRANSPORTS, Transport
from mrclab.inputs.plugins import load_class


class Names:
    """With no fabric, names follow from the numbering alone, DSCPs are the defaults, and nothing is checked."""

    def __init__(self, fabric: Fabric | None, transport: str | None = None) -> None:
        """Frames are offered to this transport, if any, and then to the built-in ones."""
        self.fabric = fabric
        self._transport = transport
        self.dscps = fabric.topology.dscp if fabric else DEFAULT_DSCPS
        self._nodes = {fabric.usid(node): node for node in fabric.wires} if fabric else {}
        self.address = lru_cache(maxsize=65536)(self._address)

    @cached_property
    def readers(self) -> list[FrameReader]:
        # MetaRoCE has a UDP port of its own, so it goes before those that take any port.
        names = [*filter(None, [self._transport]), *reversed(TRANSPORTS)]
        classes: list[type[Transport]] = [load_class(name, TRANSPORTS, Transport) for name in names]
        readers = [each.frame_reader for each in classes]
        if readers[0] is None:
            raise InputError(
                f"{self._transport} has no `frame_reader`. Give it one, or leave out --transport."
            )
        if not (isinstance(readers[0], FrameReader) and hasattr(readers[0], "protocol")):
            raise InputError(
                f"{self._transport}: `frame_reader` must be an instance of a FrameReader with a `protocol`."
            )
        return [reader for reader in readers if reader]

    def node(self, usid: int) -> str:
        name = self._nodes.get(usid) if self.fabric else addresses.usid_name(usid)
        return name or f"{usid:04x}?"

    def host(self, address: bytes) -> str | None:
        leaf, number = int.from_bytes(address[4:6]), int.from_bytes(address[14:])
        if not 0 < number <= addresses.MAX_HOSTS or addresses.host_address(leaf, number).packed != address:
            return None
        name = f"h{number}"
        if self.fabric and (name not in self.fabric.hosts or self.fabric.hosts[name].leaf != leaf):
            return None
        return name

    def _address(self, address: bytes) -> str:
        """A host's name, or the nodes that a path has yet to visit."""
        if usids := addresses.usids_of(address):
            return ">".join(map(self.node, usids))
        return self.host(address) or str(IPv6Address(address))

    def explain(self, text: str) -> list[str]:
        try:
            address = IPv6Address(text.strip().strip("[]").partition("/")[0])
        except ValueError:
            raise InputError(
                f"'{text}' is not an IPv6 address. Give one like fcbb:bb00:1001:1801:1002:3:: or fd00:0:2::3."
            ) from None
        packed = address.packed
        if host := self.host(packed):
            leaf = int.from_bytes(packed[4:6])
            return [
                f"{address} is {host}, under leaf {leaf} of every plane.",
                "It holds no path: as a packet's outermost address, the switches route it by ECMP.",
            ]
        if not packed.startswith(addresses.LOCATOR_BYTES):
            kinds = f"Paths are in {addresses.LOCATOR_PREFIX}, and hosts are fd00:0:LEAF::HOST."
            return [f"{address} is neither a path nor a host of this fabric. {kinds}"]
        usids = addresses.usids_of(packed)
        if not usids:
            return [f"{address} is the locator block alone: a path with no uSID left."]
        lines = [
            f"{address} is the path {' > '.join(map(self.node, usids))}.",
            "  fcbb:bb00  the locator block",
        ]
        width = max(len(self.node(usid)) for usid in usids)
        for usid, after in zip_longest(usids, usids[1:]):
            lines.append(f"  {usid:>9x}  {self.node(usid):<{width}}  {self._step(usid, after)}")
        return lines + self._ev([self.node(usid) for usid in usids])

    def _step(self, usid: int, after: int | None) -> str:
        name = self.node(usid)
        if name.endswith("?"):
            return "no node has this uSID" if usid else "an empty uSID: the path ends here"
        if usid <= addresses.MAX_HOSTS:
            return "the host that receives it" if after is None else "a host, which forwards nothing"
        role, number = addresses.switch_role(usid)
        what = f"{role} {number} of plane {usid >> 12}"
        if after is None:
            return f"{what}: drops it, since no uSID follows"
        if self.fabric is None:
            return f"{what}: shifts, and sends it to {self.node(after)}"
        if wire := self.fabric.wires[name].get(self.node(after)):
            return f"{what}: shifts, and sends it out of port {wire.port} to {wire.peer}"
        return f"{what}: drops it, having no link to {self.node(after)}"

    def _ev(self, nodes: list[str]) -> list[str]:
        fabric, (*switches, target) = self.fabric, nodes
        if not (fabric and switches and target in fabric.hosts):
            return []
        senders = [n for n in fabric.wires.get(switches[0], ()) if n in fabric.hosts and n != target]
        paths = fabric.paths(senders[0], target) if senders else ()
        who = ", ".join(senders) if len(senders) <= 4 else f"{senders[0]} ... {senders[-1]}"
        return [
            f"It is EV {ev} from {who} to {target}."
            for ev, path in enumerate(paths)
            if list(path.switches) == switches
        ]
