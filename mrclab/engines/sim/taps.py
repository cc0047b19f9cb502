"""Listening to lines. A line that nobody listens to delivers straight to its node, at no cost."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from mrclab.engines.parts import Sighting, Taps
from mrclab.engines.sim.latency import LatencySampler
from mrclab.engines.sim.line import Line
from mrclab.engines.sim.nodes import SimHost
from mrclab.fabric.graph import Fabric, Wire
from mrclab.results.pcap import PcapWriter

Receiver = Callable[[bytes, int, float], None]
Listener = Callable[[Line, bytes, float], None]


class SimTaps(Taps):
    def __init__(
        self, fabric: Fabric, lines: dict[str, dict[int, Line]], hosts: dict[str, SimHost], seed: int
    ) -> None:
        self._hosts = hosts
        self._latency = LatencySampler(seed, fabric.topology.dscp)
        self._fabric, self._lines = fabric, lines
        self._handles = count()
        self._captures: dict[int, tuple[Listener, PcapWriter]] = {}
        self._watches: dict[int, tuple[Listener, bytes, list[Sighting]]] = {}
        self._tapped: dict[Line, tuple[Receiver, tuple[Listener, ...]]] = {}

    def attach(self, line: Line, receive: Receiver) -> None:
        """Put a node at the end of a line. Listeners stay, so they outlast a switch's reboot."""
        self._join(line, receive, self._tapped[line][1] if line in self._tapped else ())

    def listen(self, lines: Sequence[Line], listener: Listener) -> None:
        for line in lines:
            receive, listeners = self._tapped.get(line, (line.deliver, ()))
            self._join(line, receive, (*listeners, listener))

    def _remove(self, listener: Listener) -> None:
        for line, (receive, listeners) in list(self._tapped.items()):
            self._join(line, receive, tuple(other for other in listeners if other is not listener))

    def _join(self, line: Line, receive: Receiver, listeners: tuple[Listener, ...]) -> None:
        if not listeners:
            self._tapped.pop(line, None)
            line.deliver = receive
            return

        def deliver(frame: bytes, port: int, now: float) -> None:
            for listener in listeners:
                listener(line, frame, now)
            receive(frame, port, now)

        self._tapped[line] = receive, listeners
        line.deliver = deliver

    def flush(self) -> None:
        for _, writer in self._captures.values():
            writer.flush()

    def _both_ways(self, link: Wire) -> list[Line]:
        return [self._lines[link.node][link.port], self._lines[link.peer][link.peer_port]]

    def start_capture(self, link: Wire, path: Path) -> int:
        writer, handle = PcapWriter(path), next(self._handles)

        def record(line: Line, frame: bytes, now: float) -> None:
            writer.write(now, frame)

        self._captures[handle] = record, writer
        self.listen(self._both_ways(link), record)
        return handle

    def captured(self, handle: int) -> int:
        writer = self._captures[handle][1]
        writer.flush()
        return writer.frames

    def stop_capture(self, handle: int) -> int:
        listener, writer = self._captures.pop(handle)
        self._remove(listener)
        writer.flush()
        return writer.frames

    def start_watch(self, plane: int, mark: bytes) -> int:
        handle = next(self._handles)
        sightings: list[Sighting] = []

        def look(line: Line, frame: bytes, now: float) -> None:
            if mark in frame:
                sightings.append(Sighting(now, frame, (line.wire,)))

        self._watches[handle] = look, mark, sightings
        links = [link for link in self._fabric.links if self._fabric.switches[link.peer].plane == plane]
        self.listen([line for link in links for line in self._both_ways(link)], look)
        return handle

    def on_lost(self, lines: Sequence[Line], frame: bytes, now: float) -> None:
        for _, mark, sightings in self._watches.values():
            if mark in frame:
                sightings.append(Sighting(now, frame, tuple(line.wire for line in lines), lost=True))

    def sightings(self, handle: int) -> list[Sighting]:
        return list(self._watches[handle][2])

    def stop_watch(self, handle: int) -> None:
        self._remove(self._watches.pop(handle)[0])

    def sample_latency(self) -> None:
        for host in self._hosts.values():
            host.latency = self._latency

    def latencies_s(self) -> list[float]:
        return self._latency.seconds()
