"""The process that acts on the running links: losses, carriers, captures and queue statistics."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from mrclab.engines.mininet import linux
from mrclab.engines.mininet.capture import Capture, Watch
from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.losses import Losses, Namespace
from mrclab.engines.mininet.names import interface
from mrclab.engines.mininet.requirements import check_send_buffer
from mrclab.engines.mininet.wiring import host_route, shaping
from mrclab.engines.parts import Hits, Load, Sighting
from mrclab.fabric.graph import Wire
from mrclab.faults.plant import Loss


class Wires:
    def __init__(self, channel: Channel, boot: Boot) -> None:
        self._selector = channel.selector
        self._boot = boot
        self._fabric = boot.setup.fabric
        self._namespaces: dict[str, Namespace] = {}  # by node
        self._captures: list[Capture] = []
        self._watches: dict[int, Watch] = {}
        self._lit = {host: set(self._fabric.planes) for host in self._fabric.hosts}

    def start(self, host_pids: dict[str, int]) -> None:
        fabric, epoch_s = self._fabric, self._boot.epoch_s
        check_send_buffer(fabric, linux.send_buffer_bytes())
        switches = Namespace(
            os.getpid(), [w for name in fabric.switches for w in fabric.wires[name].values()]
        )
        self._namespaces = dict.fromkeys(fabric.switches, switches)
        for host, pid in host_pids.items():
            self._namespaces[host] = Namespace(pid, list(fabric.wires[host].values()))
        self._losses = Losses(fabric, self._namespaces, self._selector, epoch_s)

        if folder := self._boot.setup.capture_folder:
            for wire in (wire for host in fabric.hosts for wire in fabric.wires[host].values()):
                self.start_capture(wire, folder / f"{wire.node}-p{wire.port}.pcap")

    def start_capture(self, link: Wire, path: Path) -> int:
        end = link if link.node in self._fabric.switches else self._fabric.reverse(link)
        self._captures.append(
            Capture(interface(end.node, end.port), path, self._selector, self._boot.epoch_s)
        )
        return len(self._captures) - 1

    def captured(self, handle: int) -> int:
        self._captures[handle].flush()
        return self._captures[handle].writer.frames

    def stop_capture(self, handle: int) -> int:
        self._captures[handle].close()
        return self.captured(handle)

    def start_watch(self, mark: bytes) -> int:
        handle = max(self._watches, default=0) + 1
        self._watches[handle] = Watch(
            self._fabric, mark, self._losses.diverted_from, self._selector, self._boot.epoch_s
        )
        return handle

    def sightings(self, handle: int) -> list[Sighting]:
        self._watches[handle].read()
        return self._watches[handle].sightings

    def stop_watch(self, handle: int) -> None:
        self._watches.pop(handle).close()

    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        return self._losses.add(wires, loss)

    def remove_loss(self, handle: int) -> None:
        self._losses.remove(handle)

    def hits(self, handle: int) -> Hits:
        return self._losses.hits(handle)

    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        """Only the host's end goes down: BMv2 freezes for good if one of its own interfaces does."""
        lit = self._lit[host]
        if up == (plane in lit):
            return
        lit ^= {plane}
        outward = self._fabric.wire(host, self._fabric.leaf_of(host, plane))
        inward = self._fabric.reverse(outward)
        commands = [f"link set {interface(host, plane)} {'up' if up else 'down'}"]
        if lit:
            commands.append(host_route(self._fabric, host, sorted(lit)))

        # Sending into a veth that is dark, or going dark, fails, and would count as the emulator's drop.
        self._set_cut(outward, not up)
        if not up:
            self._set_cut(inward, True)
        with linux.inside(self._namespaces[host].network):
            linux.run_batch("ip", commands)
        if up:
            self._set_cut(inward, False)

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        with linux.inside(self._namespaces[wire.node].network):
            linux.run_batch("tc", shaping(self._fabric, wire, rate_bps, "change"))

    def _set_cut(self, wire: Wire, cut: bool) -> None:
        space = self._namespaces[wire.node]
        space.filters.set_cut(space.indexes[wire], cut)

    def loads(self, held_bytes: Mapping[tuple[str, int], int]) -> list[Load]:
        """As the switches' interfaces see them. A host paces itself, so its own queue is taken as empty."""
        rows = (
            line.replace(":", " ").split() for line in Path("/proc/self/net/dev").read_text().splitlines()[2:]
        )
        moved = {row[0]: (int(row[1]), int(row[9])) for row in rows}  # bytes received, and sent
        queues = json.loads(linux.run_batch("tc", ["qdisc show root"], "-statistics", "-json"))
        queued = {queue["dev"]: queue.get("backlog", 0) for queue in queues if queue["kind"] == "htb"}

        def load(wire: Wire) -> Load:
            if wire.node in self._fabric.hosts:
                return Load(moved[interface(wire.peer, wire.peer_port)][0], 0)
            name = interface(wire.node, wire.port)
            return Load(moved[name][1], queued[name] + held_bytes.get((wire.node, wire.port), 0))

        return [load(wire) for link in self._fabric.links for wire in (link, self._fabric.reverse(link))]

    def drops(self) -> Counter[str]:
        """P4 trims or drops before a port's real queue is full, so an overflow is never intended."""
        report = linux.run_batch("tc", ["qdisc show"], "-statistics")
        overflows = sum(map(int, re.findall(r"qdisc htb .*\n.*\(dropped (\d+)", report)))
        missed = sum(capture.missed() for capture in self._captures)
        return Counter({"the links' queues": overflows, "the captures": missed})

    def flush(self) -> None:
        for capture in self._captures:
            capture.flush()


def serve(channel: Channel, boot: Boot, name: str) -> None:
    wires = Wires(channel, boot)
    # Often enough that a lab which is killed leaves captures worth opening.
    channel.serve(wires, wires.flush, tick_s=0.5)
