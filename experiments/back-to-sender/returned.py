"""The hosts' side of back-to-sender.p4: a sender takes its own packet, returned, for a trim NACK."""

from mrclab.hosts import wire
from mrclab.hosts.mrc.requester import Requester
from mrclab.hosts.mrc.scoreboard import Sent
from mrclab.hosts.mrc.transport import Mrc
from mrclab.results.events import Measured

OUTER_ADDRESSES = slice(22, 54)  # the source, then the destination
INNER_AT = 54
INNER_DESTINATION = slice(78, 94)


class ReturnedRequester(Requester):
    def on_returned(self, packet: wire.Packet, now: float) -> None:
        sent = self.board.flying.get(wire.unwrap(packet.psn, self.board.acked.cack))
        if sent and sent.is_latest_copy(packet.ev, packet.resent):
            self.write_off(sent, now)
            self._on_trim(sent, packet.dscp == self.nic.fabric.topology.dscp.trimmed_last_hop, now)

    def _on_trim(self, sent: Sent, last_hop: bool, now: float) -> None:
        """A NACK comes this way too, so the same figure can be had with mrc.p4."""
        self.nic.record(Measured(now, self.nic.name, self.qp.flow, "trim_known_after_s", now - sent.sent_at))
        super()._on_trim(sent, last_hop, now)


class BackToSender(Mrc):
    requester_class = ReturnedRequester

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        if frame[OUTER_ADDRESSES] != 2 * self.nic.address:
            super().receive(frame, plane, now)
            return
        # It names the queue pair that it was going to.
        packet = wire.peek(frame, INNER_AT, self.nic.fabric.topology.dscp)
        for qp in self.qps.values():
            is_its_own = (qp.peer.address, qp.remote.qpn) == (frame[INNER_DESTINATION], packet.qpn)
            if is_its_own and qp.requester and qp.error is None:
                qp.requester.on_returned(packet, now)
