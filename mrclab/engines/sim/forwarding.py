"""A switch between simulated lines: a thin driver of the code that Mininet runs too."""

from collections.abc import Callable, Mapping
from importlib import import_module
from math import floor

from mrclab.acceleration.loader import is_accelerated
from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.line import Line
from mrclab.engines.sim.nodes import TICKS_PER_S
from mrclab.switch import Switch
from mrclab.switch.port import Link, Ports

_NATIVE = "mrclab.engines.sim.native"

Receiver = Callable[[bytes, int, float], None]


def make_ports(lines: Mapping[int, Line], others: Mapping[int, Link], agenda: Agenda) -> Ports:
    if not is_accelerated():
        return Ports({**others, **lines}, agenda.add, TICKS_PER_S)
    ports, line_port = Ports(others, agenda.add, TICKS_PER_S), import_module(_NATIVE).LinePort
    ports.by_number.update({number: line_port(ports, line) for number, line in lines.items()})
    return ports


def forwarder(switch: Switch, ports: Ports) -> Receiver:
    if switch.is_in_c:
        in_c: Receiver = import_module(_NATIVE).Forwarder(switch.receive, ports)
        return in_c
    receive, by_number, holds_all = switch.receive, ports.by_number, ports.holds_all

    def forward(frame: bytes, in_port: int, now: float) -> None:
        for number, priority, packet in receive(frame, in_port, floor(now * 1e9)):
            if (port := by_number.get(number)) is None:
                ports.send([(number, priority, packet)], now)
            elif type(packet) is bytes and not (holds_all or port.held):
                port.link.send(packet, priority, now)  # as `offer` would, but this is every hop's cost
            else:
                port.offer(packet, priority, now)

    return forward


def discard(frame: bytes, port: int, now: float) -> None:
    """What a switch with no power does."""
