"""The rest of telemetry.p4: its table entries, a responder that echoes its reading, and a policy that uses it."""

from collections.abc import Iterator, Sequence

from mrclab.controller.entries import TIME_FRACTION_BITS, Controller
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.responder import Responder
from mrclab.hosts.mrc.transport import Mrc
from mrclab.hosts.policies import Feedback, PathPolicy
from mrclab.hosts.wire import Packet
from mrclab.model.program import Entry


def entries(controller: Controller, switch: str) -> Iterator[Entry]:
    fabric = controller.fabric
    # One unit for the whole fabric, so that readings compare: a frame's time on a host's link,
    # rounded down to a power of two because a switch cannot divide.
    frame_ticks = 8 * fabric.frame_bytes / fabric.topology.link_rate / controller.tick_s
    unit_bits = int(frame_ticks * 2**TIME_FRACTION_BITS).bit_length() - 1
    for peer, wire in fabric.wires[switch].items():
        if peer in fabric.hosts:  # not measured: all the paths of a plane share the last hop
            yield Entry("telemetry_source", {"port": wire.port}, "start_reading")
        else:
            yield Entry("telemetry_port", {"port": wire.port}, "read_backlog", {"unit_bits": unit_bits})


class EchoBacklog(Responder):
    def echo(self, packet: Packet) -> int:
        return int.from_bytes(packet.frame[16:18])  # the low 16 bits of the outer flow label


class TelemetryMrc(Mrc):
    responder_class = EchoBacklog


class LeastBacklog(PathPolicy):
    """Draws EVs, favouring short waits. None is ever ruled out, so a path that recovers is noticed."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.backlog: dict[Ev, float] = {}

    def choose(self, evs: Sequence[Ev], now: float) -> Ev:
        weights = [1 / (1 + self.backlog.get(ev, 0)) ** 2 for ev in evs]
        return self.context.rng.choices(evs, weights)[0]

    def feedback(self, ev: Ev, feedback: Feedback, now: float) -> None:
        if feedback.echo is not None:
            # Bad news counts at once and fades slowly: a slow link that is left alone looks empty.
            self.backlog[ev] = max(feedback.echo, 0.9 * self.backlog.get(ev, 0))
            self.context.record("backlog", feedback.echo, now)
