"""The rest of hpcc.p4: its table entries, a responder that echoes its reading, and HPCC's window."""

from collections.abc import Iterator
from math import log2

from mrclab.controller.entries import Controller
from mrclab.fabric.program import Entry
from mrclab.hosts.congestion import Ack, CongestionController
from mrclab.hosts.context import Context
from mrclab.hosts.mrc.responder import Responder
from mrclab.hosts.mrc.transport import Mrc
from mrclab.hosts.wire import Packet

FULL = 256  # the reading of a port that is always sending, with no queue


def entries(controller: Controller, switch: str) -> Iterator[Entry]:
    fabric = controller.fabric
    bits = round(log2(fabric.base_rtt_s / controller.tick_s))
    for peer, wire in fabric.wires[switch].items():
        yield Entry("load_port", {"port": wire.port}, "measure", {"round_trip_bits": bits})
        if peer in fabric.hosts:
            yield Entry("load_source", {"port": wire.port}, "start_reading")


class EchoLoad(Responder):
    def echo(self, packet: Packet) -> int:
        return int.from_bytes(packet.frame[16:18])  # the low 16 bits of the outer flow label


class EchoingMrc(Mrc):
    responder_class = EchoLoad


class Hpcc(CongestionController):
    """Scales the window so that the busiest port's load would be `target`, and adds a little for fairness."""

    defaults = {"target": 0.95, "increase": 0.005}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cwnd = self.reference = self.bdp
        self.reference_at = self.measured_at = 0.0
        self.load = float(context.params["target"])

    def on_ack(self, ack: Ack, now: float) -> None:
        if ack.echo is None:
            return
        context, rtt_s = self.context, self.context.base_rtt_s
        weight, self.measured_at = min((now - self.measured_at) / rtt_s, 1), now
        self.load += weight * (max(ack.echo, 1) / FULL - self.load)
        window = self.reference * context.params["target"] / self.load + context.params["increase"] * self.bdp
        self.cwnd = min(window, 1.5 * self.bdp)
        self.pace_bps = 8 * self.cwnd / rtt_s
        # All the SACKs of one round trip tell of the same queue, so they all scale the same window.
        if now - self.reference_at >= rtt_s:
            self.reference, self.reference_at = self.cwnd, now
            context.record("load", self.load, now)
