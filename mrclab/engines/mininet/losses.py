"""Losing frames on purpose, and seeing on the wire what that did.

A filter diverts the lost frames into a sink: a spare veth on whose far end we listen. Each loss has
sinks of its own, one for each namespace that its wires start in.
"""

import itertools
import selectors
import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from mrclab.engines.mininet import bpf, linux
from mrclab.engines.mininet.filters import EgressFilters
from mrclab.engines.mininet.names import interface
from mrclab.engines.mininet.wiring import veth_options
from mrclab.engines.parts import Hits
from mrclab.fabric.addresses import LOCATOR_BYTES
from mrclab.fabric.graph import Fabric, Wire
from mrclab.faults.plant import Loss
from mrclab.hosts.wire import is_data

HEADER_BYTES = 128  # enough for is_data
SPARE_SWITCH_SINKS = 4

Crossing = tuple[str, bool]  # a switch's interface, and whether the frame leaves by it


@dataclass(eq=False)
class Sink:
    index: int  # of the end that frames are diverted to
    listener: socket.socket
    hits: Hits = field(default_factory=Hits)


class Namespace:
    """The switches' network namespace, or one host's."""

    def __init__(self, pid: int, wires: list[Wire]) -> None:
        self.network = linux.open_network(pid)
        with linux.inside(self.network):
            self.filters = EgressFilters()
            self.indexes = {wire: socket.if_nametoindex(interface(wire.node, wire.port)) for wire in wires}
        for index in self.indexes.values():
            self.filters.prepare(index)
        self.pid = pid
        self.free_sinks: deque[Sink] = deque()


class Losses:
    def __init__(
        self,
        fabric: Fabric,
        namespaces: dict[str, Namespace],
        selector: selectors.BaseSelector,
        epoch_s: float,
    ) -> None:
        self._fabric = fabric
        self._dscps = fabric.topology.dscp
        self._namespaces = namespaces  # by node
        self._selector = selector
        self._epoch_s = epoch_s
        self._sink_numbers = itertools.count(1)
        self._hits: dict[int, Hits] = {}
        # With each wire, how the addresses of the frames that it loses start.
        self._active: dict[int, tuple[dict[Wire, bytes], dict[Namespace, Sink]]] = {}
        self._repaired: dict[int, tuple[float, dict[Crossing, bytes]]] = {}  # and not yet used again

        self._tap: socket.socket | None = None
        switches = namespaces[next(iter(fabric.switches))]
        self._make_sinks([namespaces[host] for host in fabric.hosts] + [switches] * SPARE_SWITCH_SINKS)

    def add(self, wires: Sequence[Wire], loss: Loss) -> int:
        prefixes = dict(map(self._start_of, loss.runs)) or dict.fromkeys(wires, b"")
        wires = list(prefixes)
        self._tap = self._tap or self._open_tap()
        spaces = {self._namespaces[wire.node] for wire in wires}
        self._make_sinks([space for space in spaces if not space.free_sinks])
        sinks = {space: space.free_sinks.popleft() for space in spaces}
        handle = len(self._hits) + 1
        self._hits[handle] = Hits()
        for sink in sinks.values():
            sink.hits = self._hits[handle]
        code = bpf.lost_frames(loss)
        for wire, prefix in prefixes.items():
            space = self._namespaces[wire.node]
            space.filters.divert(
                space.indexes[wire], handle, bpf.only_if_addressed(prefix, code), sinks[space].index
            )
        self._active[handle] = prefixes, sinks
        return handle

    def _start_of(self, run: tuple[str, ...]) -> tuple[Wire, bytes]:
        """Its first wire, where a frame's address still names the rest of it; and how that address starts."""
        usids = b"".join(self._fabric.usid(switch).to_bytes(2) for switch in run[1:])
        return self._fabric.wire(*run[:2]), LOCATOR_BYTES + usids

    def remove(self, handle: int) -> None:
        if handle not in self._active:
            return
        wires, sinks = self._active.pop(handle)
        self._repaired[handle] = (
            time.monotonic(),
            {self._crossing(wire): prefix for wire, prefix in wires.items()},
        )
        self._aim_tap()
        for wire in wires:
            space = self._namespaces[wire.node]
            space.filters.stop_diverting(space.indexes[wire], handle)
        for space, sink in sinks.items():
            self._read_sink(sink)
            space.free_sinks.append(sink)

    def hits(self, handle: int) -> Hits:
        if handle in self._active:
            for sink in self._active[handle][1].values():
                self._read_sink(sink)
        self._read_tap()
        return self._hits[handle]

    def diverted_from(self, listener: str) -> list[Wire]:
        """The wires of the loss whose sink ends at that interface, if any does."""
        for wires, sinks in self._active.values():
            if any(sink.listener.getsockname()[0] == listener for sink in sinks.values()):
                return list(wires)
        return []

    def _make_sinks(self, spaces: list[Namespace]) -> None:
        if not spaces:
            return
        names = [f"lost{next(self._sink_numbers)}" for _ in spaces]
        options = veth_options(self._fabric)
        commands = []
        for name, space in zip(names, spaces, strict=True):
            near = f"name {name} {options} netns {space.pid} up"
            commands += [
                f"link add {near} type veth peer name {name}-tap {options}",
                f"link set {name}-tap up",
            ]
        linux.run_batch("ip", commands)
        for name, space in zip(names, spaces, strict=True):
            with linux.inside(space.network):
                index = socket.if_nametoindex(name)
            sink = Sink(index, linux.packet_socket(f"{name}-tap"))
            linux.stamp_arrivals(sink.listener)
            self._selector.register(sink.listener, selectors.EVENT_READ, partial(self._read_sink, sink))
            space.free_sinks.append(sink)

    def _read_sink(self, sink: Sink) -> None:
        hits = sink.hits
        for seen_s, frame, _ in linux.stamped_frames(sink.listener, HEADER_BYTES):
            hits.packets += 1
            if is_data(frame, self._dscps):
                hits.data_packets += 1
                hits.last_data_s = max(hits.last_data_s or 0.0, seen_s - self._epoch_s)
        hits.packets += linux.take_drops(sink.listener)

    def _crossing(self, wire: Wire) -> Crossing:
        """Every wire has a switch at one end, so one tap among the switches sees them all."""
        if wire.node in self._fabric.switches:
            return interface(wire.node, wire.port), True
        return interface(wire.peer, wire.peer_port), False

    def _open_tap(self) -> socket.socket:
        """Not before the first loss, since every frame among the switches must pass its filter."""
        tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(linux.ETH_P_ALL))
        bpf.attach(tap, bpf.NO_MATCH)
        tap.setblocking(False)
        with suppress(BlockingIOError):  # what came before the filter
            while True:
                tap.recv(1)
        linux.grow_buffers(tap)
        linux.stamp_arrivals(tap)
        self._selector.register(tap, selectors.EVENT_READ, self._read_tap)
        return tap

    def _aim_tap(self) -> None:
        assert self._tap
        names = {name for _, crossings in self._repaired.values() for name, _ in crossings}
        indexes = [socket.if_nametoindex(name) for name in names]
        bpf.attach(
            self._tap, bpf.possible_data(indexes, HEADER_BYTES, self._dscps) if indexes else bpf.NO_MATCH
        )

    def _read_tap(self) -> None:
        assert self._tap
        waiting = len(self._repaired)
        for seen_s, frame, (name, direction) in linux.stamped_frames(self._tap, HEADER_BYTES):
            if is_data(frame, self._dscps):
                crossing = name, direction == socket.PACKET_OUTGOING
                for handle, (repaired_s, crossings) in list(self._repaired.items()):
                    prefix = crossings.get(crossing)
                    if (
                        prefix is not None
                        and seen_s >= repaired_s
                        and frame.startswith(prefix, bpf.DESTINATION_AT)
                    ):
                        self._hits[handle].reused_s = seen_s - self._epoch_s
                        del self._repaired[handle]
        if len(self._repaired) < waiting:
            self._aim_tap()
