"""One switch running a student's P4, with the controller's entries, for checks to hand frames to."""

from typing import Any, NamedTuple

from mrclab.course.lesson import Work
from mrclab.engines.traits import TRAITS
from mrclab.hosts import wire
from mrclab.runs.lab import Lab
from mrclab.switch import Switch, load_pipeline

PROGRAM = "p4/mrc.p4"


class Sent(NamedTuple):
    peer: str  # the node that it went to
    priority: int
    frame: bytes

    @property
    def dscp(self) -> int:
        return int.from_bytes(self.frame[14:16]) >> 6 & 0x3F

    @property
    def payload_length(self) -> int:
        return int.from_bytes(self.frame[18:20])

    @property
    def destination(self) -> bytes:
        return self.frame[38:54]


class Bench:
    """Its clock stands still, so every frame joins the backlog of its port."""

    def __init__(self, work: Work, name: str, **topology: Any) -> None:
        setup = Lab(topology, engine="sim", compiler="builtin", p4=work.folder / PROGRAM).setup
        self.name, self.fabric = name, setup.fabric
        self.switch = Switch(load_pipeline(setup.program.json_path.read_bytes(), PROGRAM))
        for entry in setup.controller(TRAITS["sim"].tick_s).entries(name):
            self.switch.insert(entry)

    def send(self, destination: bytes, dscp: int = wire.DSCP_TRIMMABLE, payload: int = 1024) -> Sent | None:
        """A data packet, into port 1. None if it is dropped."""
        source, target = (self.fabric.hosts[host].address.packed for host in ("h1", "h2"))
        route = wire.Route(1, source, target, destination, 0)
        frame = route.frame(dscp, wire.WRITE_MIDDLE, 0x101, 0, 7, bytes(20), bytes(payload))
        peers = {each.port: peer for peer, each in self.fabric.wires[self.name].items()}
        for port, priority, out in self.switch.process(frame, 1, 0):
            return Sent(peers.get(port, f"port {port}"), priority, out)
        return None

    def count(self, counter: str) -> int:
        return sum(cell.packets for cell in self.switch.counted(counter).values())
