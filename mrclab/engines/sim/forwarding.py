"""A switch between simulated lines: a thin driver of the code that Mininet runs too."""

from collections.abc import Callable
from importlib import import_module
from math import floor

from mrclab.switch import Switch
from mrclab.switch.port import Ports

Receiver = Callable[[bytes, int, float], None]


def forwarder(switch: Switch, ports: Ports) -> Receiver:
    if switch.is_in_c:
        in_c: Receiver = import_module("mrclab.engines.sim.native").Forwarder(switch.receive, ports)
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
