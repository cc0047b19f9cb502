"""The plainest workload: write test data to a peer, so much of it or for so long."""

from dataclasses import dataclass
from functools import partial

from mrclab.hosts.memory import Pattern, RemoteRegion
from mrclab.hosts.transport import QueuePair
from mrclab.hosts.verbs import MAX_MESSAGE_BYTES, Completion, Write
from mrclab.results.events import FlowDone, FlowStarted

BURST_RTTS = 1 / 8  # a paced message holds this long's data, and at least one packet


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
        self.is_waiting = False  # to post its next message
        qp.nic.record(FlowStarted(now, qp.nic.name, qp.flow))
        self._begin(now)

    def _begin(self, now: float) -> None:
        self._post_next(now)

    def _post_more(self, now: float) -> None:
        if self.posted < self.target.size and (self.stop_at is None or now < self.stop_at):
            self._post_next(now)

    def _post_next(self, now: float) -> None:
        self._post(min(self.message_bytes, self.target.size - self.posted), now)

    def _post(self, size: int, now: float) -> None:
        offset = self.posted
        self.posted += size
        self.qp.post(Write(self.source, offset, size, self.target.address + offset, self.target.key), now)

    def _on_completion(self, completion: Completion, now: float) -> None:
        if completion.error is None:
            self.completed += completion.size
        is_complete = self.completed == self.posted and not self.is_waiting
        if not self.over and (completion.error is not None or is_complete):
            self.over = True
            nic = self.qp.nic
            nic.record(FlowDone(now, nic.name, self.qp.flow, self.completed, completion.error))


@dataclass(kw_only=True)
class PacedTransfer(Transfer):
    """The application makes its data at a fixed rate, and posts each short message once it is whole.

    So it needs nothing of the transport. One that falls behind does not make up for it later.
    """

    rate_bps: float  # of payload

    def _begin(self, now: float) -> None:
        nic = self.qp.nic
        rtt_s, mtu = nic.usual_rtt_s(self.qp.remote.host), nic.fabric.topology.mtu
        rate_bps = min(self.rate_bps, nic.fabric.sending_rate_bps(nic.name, self.qp.remote.host))
        self.message_bytes = max(int(BURST_RTTS * rtt_s * rate_bps / 8 / mtu), 1) * mtu
        self._slack_s = rtt_s + nic.jitter_s  # so that a late timer or a busy port costs no rate
        self._made_until_s = now
        self._post_next(now)

    def _post_next(self, now: float) -> None:
        if self.is_waiting:
            return
        start_s = max(self._made_until_s, now - self._slack_s)
        size = min(self.message_bytes, self.target.size - self.posted)
        if self.stop_at is not None:
            size = min(size, int((self.stop_at - start_s) * self.rate_bps / 8))
        if size > 0 or not self.posted:
            size = max(size, 1)
            self._made_until_s = start_s + 8 * size / self.rate_bps
            self.is_waiting = True
            self.qp.nic.call_at(max(self._made_until_s, now), partial(self._on_made, size))

    def _on_made(self, size: int, now: float) -> None:
        self.is_waiting = False
        if not (self.over or self.qp.is_disconnected):
            self._post(size, now)
