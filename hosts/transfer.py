"""The plainest workload: write test data to a peer, so much of it or for so long."""

from dataclasses import dataclass

from mrclab.hosts.memory import Pattern, RemoteRegion
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import MAX_MESSAGE_BYTES, Completion, Write
from mrclab.results.events import FlowDone, FlowStarted


@dataclass
class Transfer:
    target: RemoteRegion  # all of it is written, unless `duration_s` ends first
    seed: int
    duration_s: float | None = None

    def start(self, qp: QueuePair, now: float) -> None:
        self.qp = qp
        self.source = Pattern(self.target.size, self.seed)
        self.posted = 0
        self.completed = 0
        self.stop_at = None if self.duration_s is None else now + self.duration_s
        # A stream can stop only between messages, so it uses short ones: about a round trip's worth.
        fabric = qp.nic.fabric
        rtt_s = qp.nic.usual_rtt_s(qp.remote.host)
        packets = round(fabric.host_rate_bps(qp.nic.name) / 8 * rtt_s / fabric.frame_bytes)
        self.message_bytes = (
            MAX_MESSAGE_BYTES if self.stop_at is None else max(packets, 8) * fabric.topology.mtu
        )
        self.over = False
        qp.on_completion = self._on_completion
        qp.on_all_sent = self._post_more
        qp.nic.record(FlowStarted(now, qp.nic.name, qp.flow))
        self._post(now)

    def _post_more(self, now: float) -> None:
        if self.posted < self.target.size and (self.stop_at is None or now < self.stop_at):
            self._post(now)

    def _post(self, now: float) -> None:
        offset, size = self.posted, min(self.message_bytes, self.target.size - self.posted)
        self.posted += size
        self.qp.post(Write(self.source, offset, size, self.target.address + offset, self.target.key), now)

    def _on_completion(self, completion: Completion, now: float) -> None:
        if completion.error is None:
            self.completed += completion.size
        if not self.over and (completion.error is not None or self.completed == self.posted):
            self.over = True
            nic = self.qp.nic
            nic.record(FlowDone(now, nic.name, self.qp.flow, self.completed, completion.error))
