"""Listening on the switches' interfaces, which never go down. Times are on the engine's clock."""

import selectors
import socket
from collections.abc import Callable
from pathlib import Path

from mrclab.engines.mininet import bpf, linux
from mrclab.engines.mininet.names import interface
from mrclab.engines.parts import MAX_WATCHED_BYTES, Sighting
from mrclab.fabric.graph import Fabric, Wire
from mrclab.results.pcap import PcapWriter


class _Listener:
    def __init__(self, sock: socket.socket, selector: selectors.BaseSelector, epoch_s: float) -> None:
        self._socket, self._selector, self._epoch_s = sock, selector, epoch_s
        self._missed = 0
        self._open = True
        linux.stamp_arrivals(sock)
        selector.register(sock, selectors.EVENT_READ, self.read)

    def _take(self, time_s: float, frame: bytes, name: str, leaving: bool) -> None:
        raise NotImplementedError

    def read(self) -> None:
        if self._open:  # the selector may have chosen it just before it was closed
            for seen_s, frame, (name, direction) in linux.stamped_frames(self._socket, linux.MAX_FRAME_BYTES):
                self._take(seen_s - self._epoch_s, frame, name, direction == socket.PACKET_OUTGOING)

    def missed(self) -> int:
        if self._open:
            self._missed += linux.take_drops(self._socket)
        return self._missed

    def close(self) -> None:
        if self._open:
            self.read()
            self.missed()
            self._open = False
            self._selector.unregister(self._socket)
            self._socket.close()


class Capture(_Listener):
    """Both directions of one link."""

    def __init__(self, name: str, path: Path, selector: selectors.BaseSelector, epoch_s: float) -> None:
        self.writer = PcapWriter(path)
        self._last_s = 0.0
        super().__init__(linux.packet_socket(name), selector, epoch_s)

    def _take(self, time_s: float, frame: bytes, name: str, leaving: bool) -> None:
        # Two cores can stamp frames in one order and queue them in the other.
        self._last_s = max(self._last_s, time_s)
        self.writer.write(self._last_s, frame)

    def flush(self) -> None:
        self.read()
        self.writer.flush()


class Watch(_Listener):
    """The frames that hold a mark, on every link and in the sinks where faults put what they take."""

    def __init__(
        self,
        fabric: Fabric,
        mark: bytes,
        diverted_from: Callable[[str], list[Wire]],
        selector: selectors.BaseSelector,
        epoch_s: float,
    ) -> None:
        self.sightings: list[Sighting] = []
        self._fabric, self._mark, self._diverted_from = fabric, mark, diverted_from
        self._wires = {
            interface(switch, wire.port): wire
            for switch in fabric.switches
            for wire in fabric.wires[switch].values()
        }
        sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(linux.ETH_P_ALL))
        sock.setblocking(False)
        linux.grow_buffers(sock)
        bpf.attach(sock, bpf.short_frames(MAX_WATCHED_BYTES))
        super().__init__(sock, selector, epoch_s)

    def _take(self, time_s: float, frame: bytes, name: str, leaving: bool) -> None:
        if self._mark not in frame:
            return
        wire = self._wires.get(name)
        if wire is None:
            if wires := self._diverted_from(name):
                self.sightings.append(Sighting(time_s, frame, tuple(wires), lost=True))
        elif not leaving:
            self.sightings.append(Sighting(time_s, frame, (self._fabric.reverse(wire),)))
        elif wire.peer in self._fabric.hosts:  # between switches, it is seen again as it arrives
            self.sightings.append(Sighting(time_s, frame, (wire,)))
