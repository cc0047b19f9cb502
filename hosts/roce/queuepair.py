"""One of the lab's queue pairs, as several RC QPs with each write striped over them, as NCCL does it.

RC keeps order only within a QP. So a write completes when all its stripes and all earlier writes
have. An immediate goes on every QP, behind that QP's data, and is delivered when the last copy is in.
"""

from collections.abc import Iterator
from typing import Any

from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.hosts.roce.port import Port
from mrclab.hosts.roce.requester import Requester
from mrclab.hosts.roce.responder import Responder
from mrclab.hosts.roce.settings import Limits, Settings
from mrclab.hosts.roce.timer import AckTimer
from mrclab.hosts.transport import Endpoint, PathStatus, QueuePair
from mrclab.hosts.verbs import Completion, Write

PIPELINE_DEPTH = 8  # how many messages of a stream the fastest QP may be ahead of the slowest


class RoceQueuePair(QueuePair):
    def __init__(
        self,
        nic: Nic,
        local: Endpoint,
        remote: Endpoint,
        flow: str,
        settings: Settings,
        limits: Limits,
        timer: AckTimer,
        next_ports: Iterator[Port],
        ports: list[Port],
    ) -> None:
        super().__init__(nic, local, remote, flow)
        self.settings = settings
        self.limits = limits
        self.timer = timer
        self.address = nic.fabric.hosts[remote.host].address.packed
        self.stopped = False
        self.cnp_interval_s = settings.constants(nic.fabric.port_rate_bps(nic.name), timer.rtt_s).cnp_interval
        self.responders = [Responder(self, index) for index in range(settings.qps)]
        self.requesters: list[Requester] = []  # made on the first write: many ends only receive
        self._next_ports = next_ports
        self._ports = ports
        self._stripes_left: dict[int, int] = {}  # by the write's msn
        self._turn = 0  # the QP that gets the next write's first stripe

    def route(self, plane: int, entropy: int) -> wire.Route:
        dscps = self.nic.fabric.topology.dscp
        return wire.Route(plane, self.nic.address, self.address, None, entropy, self.settings.udp_port, dscps)

    def start_sending(self, now: float) -> None:
        if not self.requesters:
            self.requesters = [Requester(self, i, next(self._next_ports)) for i in range(self.settings.qps)]
            self.follow_carriers(now)
        while self.send_queue.unsent:
            self._stripe(self.send_queue.unsent.popleft(), now)

    def _stripe(self, write: Write, now: float) -> None:
        """Equal shares in whole packets. The QPs take turns at the odd ones."""
        count, mtu = len(self.requesters), self.send_queue.mtu
        each, odd = divmod(max(-(-write.size // mtu), 1), count)
        stripes = count if each or write.immediate is not None else odd
        self._stripes_left[write.msn] = stripes
        offset = 0
        for index in range(stripes):
            size = min((each + (index < odd)) * mtu, write.size - offset)
            self.requesters[(self._turn + index) % count].post(write, offset, size, now)
            offset += size
        self._turn = (self._turn + odd) % count

    def on_stripe_sent(self, now: float) -> None:
        if self.on_all_sent:
            backlogs = [requester.unsent for requester in self.requesters]
            if min(backlogs) == 0 and max(backlogs) < PIPELINE_DEPTH:
                self.on_all_sent(now)

    def on_stripes_done(self, writes: list[Write], now: float) -> None:
        left, queue = self._stripes_left, self.send_queue
        for write in writes:
            left[write.msn] -= 1
        while queue.unfinished and not left[msn := queue.unfinished[0].msn]:
            del left[msn]
            for completion in queue.complete(wire.wrap(msn)):
                self.on_completion(completion, now)

    def awaits_only(self, responder: Responder) -> bool:
        """Whether its copy of the next immediate is the last. Only that needs a receive: a QP may be far ahead."""
        return all(other.immediates for other in self.responders if other is not responder)

    def on_immediate(self, now: float) -> None:
        if all(responder.immediates for responder in self.responders):
            values, sizes = zip(
                *[responder.immediates.popleft() for responder in self.responders], strict=True
            )
            self.on_completion(Completion("receive", self.receives.popleft(), sum(sizes), values[0]), now)

    def follow_carriers(self, now: float) -> None:
        """As a bond does, move the QPs of a port with no carrier or no route to the others, and back."""
        lit = [port for port in self._ports if self.nic.is_up(port.plane)]
        lit = [port for port in lit if self.remote.host not in port.unreachable] or lit
        for index, requester in enumerate(self.requesters):
            stays = requester.home in lit or not lit
            requester.move_to(requester.home if stays else lit[(self.local.qpn + index) % len(lit)], now)

    def stop(self) -> None:
        self.stopped = True

    def paths(self) -> list[PathStatus]:
        """One per RC QP. The host knows the leaves, but not what the switches choose between them."""
        leaf_of, ends = self.nic.fabric.leaf_of, (self.local.host, self.remote.host)
        return [
            PathStatus(
                index,
                tuple(dict.fromkeys(leaf_of(host, requester.port.plane) for host in ends)),
                "good",
                requester.packets,
                requester.losses,
            )
            for index, requester in enumerate(self.requesters)
        ]

    def gauges(self) -> dict[str, Any]:
        return {"rate_bps": round(sum(requester.dcqcn.rate_bps for requester in self.requesters))}
