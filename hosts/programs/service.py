"""An agent's service to one program. An engine moves the messages, and reaches the program's memory."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address
from math import isfinite
from random import Random
from typing import TYPE_CHECKING

from mrclab.hosts import wire
from mrclab.hosts.memory import Buffer, Region
from mrclab.hosts.programs.end import End
from mrclab.hosts.programs.protocol import MAX_UNFINISHED_BYTES, Kind, Message, ProtocolError, Status, pack
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion, Write
from mrclab.results.events import Meeting, Recorded, StepEnded, StepStarted

if TYPE_CHECKING:
    from mrclab.hosts.agent import Agent

OpenRegion = Callable[[int, int, int], Region]  # from its key, its size and where it lies in the program


def welcome(agent: "Agent", qpns: range, is_virtual: bool, now: float, seed: str) -> bytes:
    nic = agent.nic
    return pack(
        Kind.WELCOME,
        is_virtual,
        qpns.start,
        len(qpns),
        nic.fabric.topology.mtu,
        Random(seed).getrandbits(64),
        nic.fabric.host_rate_bps(nic.name),
        now,
        nic.base_rtt_s,
        nic.address,
        tail=nic.name.encode(),
    )


class Service:
    def __init__(
        self,
        agent: "Agent",
        program: str,
        qpns: range,
        open_region: OpenRegion,
        send: Callable[[bytes], None],
    ) -> None:
        self._agent, self._nic = agent, agent.nic
        self.program = program
        self._qpns, self._open_region, self._send = qpns, open_region, send
        self._keys: set[int] = set()
        self._ends: dict[int, End] = {}
        self._unfinished_bytes = 0
        self._step = 0  # the one under way, from its first write on
        self.is_meeting = False
        agent.services.append(self)

    def handle(self, message: Message, now: float) -> None:
        """Raises ProtocolError if the program may not do that. The caller then closes the service."""
        self._agent.now = now
        match message:
            case (Kind.WRITE, (qpn, request, address, key, has_immediate, immediate), payload):
                immediate = immediate if has_immediate else None
                self._write(
                    qpn, Write(Buffer(payload), 0, len(payload), address, key, immediate, request), now
                )
            case (Kind.RECEIVE, (qpn, request), _):
                self._end(qpn).receive(request, now)
            case (Kind.REGISTER, (key, address, size, pointer), _):
                if not self._nic.memory.register_as(self._open_region(key, size, pointer), address, key):
                    raise ProtocolError(f"the key {key:#x} is in use")
                self._keys.add(key)
            case (Kind.DEREGISTER, (key,), _) if key in self._keys:
                self._keys.remove(key)
                self._nic.memory.deregister(key)
            case (Kind.CONNECT, (qpn, psn, peer_qpn, peer_psn), _):
                peer = Endpoint(self._host_called(message.text), wire.wrap(peer_qpn), wire.wrap(peer_psn))
                self._connect(Endpoint(self._nic.name, qpn, wire.wrap(psn)), peer)
            case (Kind.SET_PSN, (qpn, psn), _) if not self._end(qpn).has_written:
                qp = self._end(qpn).qp
                qp.local = qp.local._replace(first_psn=wire.wrap(psn))
            case (Kind.CLOSE, (qpn,), _):
                self._close(qpn, now)
            case (Kind.SYNC, _, _):
                self._send(pack(Kind.SYNCED))
            case (Kind.STEP, _, _):
                self._start_first_step(now)
                self._nic.record(StepEnded(now, self._nic.name, self.program, self._step))
                self._step += 1
                self._nic.record(StepStarted(now, self._nic.name, self.program, self._step))
            case (Kind.RECORD, (value,), _):
                value = value if isfinite(value) else None
                self._nic.record(Recorded(now, self._nic.name, self.program, message.text, value))
            case (Kind.MEET, _, _):
                self.is_meeting = True
                self._nic.record(Meeting(now, self._nic.name, self.program, message.text))
            case _:
                raise ProtocolError(f"{message.kind.name} {message.fields} makes no sense now")

    def close(self, now: float) -> None:
        """The program has gone. Nothing more lands in its memory."""
        for key in self._keys:
            self._nic.memory.deregister(key)
        for qpn in list(self._ends):
            self._close(qpn, now)
        self._agent.services.remove(self)

    def on_met(self, worked: bool, text: str) -> None:
        self.is_meeting = False
        self._send(pack(Kind.MET, worked, tail=text.encode()))

    def _host_called(self, text: str) -> str:
        fabric, host = self._nic.fabric, text.lower()
        with suppress(ValueError):
            host = fabric.hosts_by_address.get(IPv6Address(text).packed, host)
        if host not in fabric.hosts:
            raise ProtocolError(
                f"there is no host '{text[:60]}' to connect to. They are h1 to h{len(fabric.hosts)}"
            )
        if host == self._nic.name:
            raise ProtocolError(f"{host} cannot connect to itself. Run the peer on another host")
        return host

    def _connect(self, local: Endpoint, remote: Endpoint) -> None:
        if local.qpn not in self._qpns or local.qpn in self._agent.qps:
            raise ProtocolError(f"the QPN {local.qpn} is not free for this program")
        self._ends[local.qpn] = End(self._agent, self.program, local, remote, self._deliver)

    def _end(self, qpn: int) -> End:
        if qpn not in self._ends:
            raise ProtocolError(f"the QPN {qpn} is not one that this program has connected")
        return self._ends[qpn]

    def _write(self, qpn: int, write: Write, now: float) -> None:
        self._unfinished_bytes += write.size
        if self._unfinished_bytes > MAX_UNFINISHED_BYTES:
            raise ProtocolError("over 4GiB of its writes are unfinished. Wait for some before posting more")
        self._start_first_step(now)
        self._end(qpn).write(write, now)

    def _start_first_step(self, now: float) -> None:
        if not self._step:
            self._step = 1
            self._nic.record(StepStarted(now, self._nic.name, self.program, 1))

    def _close(self, qpn: int, now: float) -> None:
        self._unfinished_bytes -= sum(write.size for write in self._end(qpn).qp.send_queue.unfinished)
        self._ends.pop(qpn).close(now)

    def _deliver(self, qpn: int, done: Completion, status: Status) -> None:
        if done.kind == "write":
            self._unfinished_bytes -= done.size
        fields = (
            qpn,
            done.kind == "receive",
            done.id,
            done.size,
            done.immediate is not None,
            done.immediate or 0,
        )
        self._send(pack(Kind.COMPLETION, *fields, status, tail=(done.error or "").encode()))


def end_meeting(agent: "Agent", program: str, worked: bool, text: str) -> None:
    for service in agent.services:
        if service.program == program and service.is_meeting:
            service.on_met(worked, text)
