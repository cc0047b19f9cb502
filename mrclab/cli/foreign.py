"""The prompt's commands for an agentless host. Each docstring is its help: usage, then what it does."""

from dataclasses import dataclass, field
from hashlib import sha256

from mrclab.cli.output import bad, say, table
from mrclab.engines.endpoint import EndpointDetails
from mrclab.errors import InputError
from mrclab.hosts.verbs import Completion
from mrclab.inputs.units import format_rate, format_size, parse_size
from mrclab.report.words import count
from mrclab.results.events import Completed, Event
from mrclab.runs.foreign import ForeignQueuePair
from mrclab.runs.lab import Lab
from mrclab.runs.rdma import MemoryRegion

MAX_INTRODUCED = 4
MAX_PATH_ROWS = 200
MAX_BYTES = 2**26  # of a region, or of one `put`
RECEIVES = 64  # kept posted, for writes with immediate
SHOWN_BYTES, ROW_BYTES, SHOWN_IMMEDIATES = 64, 16, 8
PATIENCE_S = 3.0  # before `put` says that it is still waiting
PUT_PERIOD = 251  # a prime, so that a misplaced packet shows


def introduce_agentless(lab: Lab) -> None:
    hosts = lab.fabric.agentless
    for host in hosts[:MAX_INTRODUCED]:
        details = lab.endpoint(host)
        ports = " to ".join(dict.fromkeys(port.name for port in (details.ports[0], details.ports[-1])))
        say(
            f"{host} is agentless: {ports}, address {details.address}, management {details.management_address}."
        )
    if len(hosts) > MAX_INTRODUCED:
        say(f"...and {count(len(hosts) - MAX_INTRODUCED, 'more host')}.")
    if hosts:
        say(_conventions(lab.endpoint(hosts[0])))


def _conventions(details: EndpointDetails) -> str:
    udp_port = "" if details.udp_port is None else f" on UDP port {details.udp_port}"
    return (
        f"Every port's MAC is {details.mac}. The agents speak {details.transport}{udp_port}, "
        f"with an MTU of {details.mtu}.\n"
        f"DSCPs: {', '.join(f'{name} {number}' for name, number in details.dscp.items())}.\n"
        "For a command on an agentless host, $MRCLAB_ENDPOINT names a JSON file with all this, and every path."
    )


def _number(what: str, text: str) -> int:
    try:
        return int(text, 16 if text.startswith("0x") else 10)
    except ValueError:
        raise InputError(f"{what} is a number, like 4660 or 0x1234, not '{text}'.") from None


def _size(text: str) -> int:
    if not 1 <= (size := parse_size(text)) <= MAX_BYTES:
        raise InputError(f"the size is from 1 byte to {format_size(MAX_BYTES)} here. For more, use Python.")
    return size


def _hex_row(offset: int, data: bytes) -> str:
    text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)
    return f"{offset:08x}  {data.hex(' '):{3 * ROW_BYTES}} {text}"


@dataclass
class _Connection:
    qp: ForeignQueuePair
    region: MemoryRegion
    immediates: list[int] = field(default_factory=list)

    def on_event(self, event: Event) -> None:
        if isinstance(event, Completed) and event.flow == self.qp.name and event.immediate is not None:
            self.immediates.append(event.immediate)
            self.qp.post_receive()


class ForeignCommands:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._connections: dict[tuple[str, str], _Connection] = {}

    def do_endpoint(self, host: str, peer: str = "") -> None:
        """endpoint HOST [PEER]
        an agentless host's ports, addresses, DSCPs and paths"""
        details = self.lab.endpoint(host)
        if peer and self.lab.fabric.host(peer).name == host:
            raise InputError(f"{host} has no path to itself. Choose another peer.")
        say(f"{host} has the address {details.address}, and {details.management_address} for management.")
        say(f"{_conventions(details)}\n")
        table(
            ["port", ">plane", "switch", ">rate"],
            [[port.name, port.plane, port.switch, format_rate(port.rate_bps)] for port in details.ports],
        )
        peers = {name: each for name, each in details.peers.items() if peer in ("", name)}
        say()
        table(
            ["peer", "address", "management", "agent"],
            [
                [name, p.address, p.management_address, "yes" if p.has_agent else "no"]
                for name, p in peers.items()
            ],
        )
        say()
        paths = [(name, path) for name, each in peers.items() for path in each.paths]
        if not details.source_routed:
            say("The switches choose the paths: send to a peer's own address, from any port.")
        elif len(paths) > MAX_PATH_ROWS and not peer:
            say(f"There are {len(paths):,} paths. `endpoint {host} PEER` lists those to one peer.")
        else:
            table(
                ["peer", ">EV", "port", "uSID address", ">flow label", ">source port", "path"],
                [
                    [
                        name,
                        str(p.ev),
                        p.port,
                        p.address,
                        str(p.flow_label),
                        str(p.source_port),
                        " ".join(p.switches),
                    ]
                    for name, p in paths
                ],
            )

    def do_connect(self, host: str, peer: str, qpn: str, psn: str, size: str = "1MiB") -> None:
        """connect HOST PEER QPN PSN [SIZE]
        connect to an agentless peer's QPN and first PSN, and give it memory to write into"""
        lab, region_bytes = self.lab, _size(size)
        with lab.engine.lock:
            qp = lab.connect(host, peer, qpn=_number("a QPN", qpn), first_psn=_number("a PSN", psn))
            if old := self._connections.get((host, peer)):
                lab.session.observers.remove(old.on_event)
                old.qp.close()
                old.region.deregister()
                say(f"[{old.qp.name}] closed.")
            region = lab.register(host, region_bytes)
            connection = self._connections[host, peer] = _Connection(qp, region)
            lab.session.observers.append(connection.on_event)
            for _ in range(RECEIVES):
                qp.post_receive()
        say(f"[{qp.name}] {host} has QPN {qp.qpn:#x} and first PSN {qp.first_psn:#x}.")
        say(f"{peer} may write to address {region.address:#x}, key {region.key:#x}, size {region.size}.")
        say(
            f"`arrived {host} {peer}` shows that memory, and `put {host} {peer} ADDRESS KEY` writes to {peer}'s."
        )

    def _connection(self, host: str, peer: str) -> _Connection:
        pair = self.lab.fabric.host(host).name, self.lab.fabric.host(peer).name
        if host in self.lab.fabric.agentless:
            raise InputError(f"{host} is agentless. Name the host with the agent first, and then {host}.")
        if pair not in self._connections:
            raise InputError(f"{host} is not connected to {peer}. First `connect {host} {peer} QPN PSN`.")
        return self._connections[pair]

    def do_arrived(self, host: str, peer: str, offset: str = "0") -> None:
        """arrived HOST PEER [OFFSET]
        show what an agentless peer has written since `connect`"""
        connection = self._connection(host, peer)
        qp, region = connection.qp, connection.region
        start = _number("an offset", offset) if offset.startswith("0x") else parse_size(offset)
        if start >= region.size:
            raise InputError(f"the memory has only {region.size} bytes. Give a lower offset.")
        stats, data = qp.stats(), region.read()
        placed = sum(stats.bytes_per_plane)
        say(
            f"{peer} has written {count(placed, 'byte')} to {host}. "
            f"Packets: {stats.out_of_order:,} out of order, {stats.duplicates:,} duplicated."
        )
        if values := connection.immediates:
            latest = " ".join(f"{value:#x}" for value in values[-SHOWN_IMMEDIATES:])
            say(f"{count(len(values), 'immediate value')}, ending with: {latest}")
        if placed:
            span = min(placed, region.size)
            say(f"SHA-256 of the first {count(span, 'byte')}: {sha256(data[:span]).hexdigest()}")
            for row in range(start, min(start + SHOWN_BYTES, region.size), ROW_BYTES):
                say(_hex_row(row, data[row : row + ROW_BYTES]))
        if dropped := self.lab.host_counters(host):
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in dropped.items())
            say(f"Frames that {host} has thrown away, from any sender: {reasons}.")
        if error := qp.error:
            say(bad(f"The queue pair has failed: {error}. `connect` makes a new one."))

    def do_put(self, host: str, peer: str, address: str, key: str, size: str = "4KiB") -> None:
        """put HOST PEER ADDRESS KEY [SIZE]
        write to an agentless peer's memory; byte number N is N mod 251"""
        qp, length = self._connection(host, peer).qp, _size(size)
        target = _number("an address", address), _number("a key", key)
        source = self.lab.register(host, (bytes(range(PUT_PERIOD)) * (length // PUT_PERIOD + 1))[:length])
        before = qp.stats()
        try:
            completion = _wait_for(qp, qp.post_write(source, target))
        finally:
            source.deregister()
        if completion.error:
            raise InputError(f"the write to {peer} failed: {completion.error}. `connect` again to go on.")
        after = qp.stats()
        say(
            f"{host} -> {peer}: {format_size(length)} acknowledged; {count(after.packets - before.packets, 'packet')}, "
            f"{after.retransmits - before.retransmits:,} resent."
        )


def _wait_for(qp: ForeignQueuePair, request: int) -> Completion:
    timeout_s: float | None = PATIENCE_S
    while True:
        completions = qp.wait(timeout=timeout_s)
        if not completions:
            say(f"No ACK from {qp.remote.host} yet. Ctrl-C ends the wait, but not the write.")
            timeout_s = None
        elif completions[0].id == request:
            return completions[0]
