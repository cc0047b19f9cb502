"""The sender's side of one flow: a sequence space whose packets all take one path, and so keep their order."""

from mrclab.hosts.metaroce.packets import SACK_BITS
from mrclab.hosts.verbs import Write


class Sent:
    """What an FSN is bound to, until it is acknowledged."""

    def __init__(self, write: Write, offset: int, length: int, msn: int, stamp: int = 0) -> None:
        self.write = write
        self.offset = offset
        self.length = length
        self.msn = msn
        self.stamp = stamp  # of its latest copy


class MetaRoceFlow:
    def __init__(self, id: int, home: int, first_fsn: int) -> None:
        self.id = id
        self.home = self.plane = home  # it uses another plane only while this one does not work
        self.entropy = 0
        self.window = 0  # FWND, in packets
        self.una = self.next_fsn = first_fsn  # these never wrap; the wire has their low 16 bits
        self.flying: dict[int, Sent] = {}  # by FSN, in the order last sent
        self.queued = False  # for a turn at its port
        self.stamp = 0
        self.sent_at = 0.0
        self.timer_set = False
        self.timeouts = 0  # since its last ACK
        self.last_tries = 0  # those of them since the whole connection has seemed dead
        self.backoff = 1.0  # how many RTOs its timer waits
        self.rtt_s = self.deviation_s = self.last_rtt_s = 0.0
        self.packets = self.losses = 0

    def has_room(self) -> bool:
        return len(self.flying) < self.window and self.next_fsn - self.una < SACK_BITS

    def acknowledge(self, cumulative_fsn: int, bits: int) -> int:
        """Returns how many packets this is news of."""
        flying = self.flying
        before = len(flying)
        while self.una <= cumulative_fsn:
            flying.pop(self.una, None)
            self.una += 1
        if bits:
            for fsn in [fsn for fsn in flying if bits >> fsn - cumulative_fsn - 1 & 1]:
                del flying[fsn]
        return before - len(flying)

    def overtaken(self, stamp: int) -> list[int]:
        """What was sent before a packet that has arrived, and is still missing. On one path, it is lost.

        Going by time finds each hole in a SACK once, and finds it again only if its resend is lost too.
        """
        lost = []
        for fsn, sent in self.flying.items():
            if sent.stamp >= stamp:
                break
            lost.append(fsn)
        return lost

    def measure(self, rtt_s: float) -> None:
        if self.last_rtt_s:
            self.deviation_s += (abs(rtt_s - self.rtt_s) - self.deviation_s) / 4
            self.rtt_s += (rtt_s - self.rtt_s) / 8
        else:
            self.rtt_s, self.deviation_s = rtt_s, rtt_s / 2
        self.last_rtt_s = rtt_s

    def rto_s(self, connection_rtt_s: float) -> float:
        if not self.last_rtt_s:
            return 3 * connection_rtt_s  # as if that were its first sample
        return max(self.rtt_s + 4 * self.deviation_s, self.last_rtt_s)
