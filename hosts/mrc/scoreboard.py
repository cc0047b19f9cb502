"""Which packets the responder has, and which of the rest are lost rather than late.

PSNs here count on past 2**24; only the wire wraps.
"""

from dataclasses import dataclass
from math import inf

from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.settings import Timing
from mrclab.hosts.verbs import Write


@dataclass(slots=True)
class Sent:
    psn: int
    write: Write
    offset: int
    length: int
    ev: Ev  # of the latest copy
    sent_at: float = 0.0
    size: int = 0  # nominal
    resends: int = 0
    written_off: bool = False  # trimmed or lost, and not yet resent
    found_lost: bool = False  # by SACKs, which may do so only once


class Scoreboard:
    def __init__(self, first_psn: int, timing: Timing) -> None:
        self.timing = timing
        self.next_psn = first_psn
        self.cack = first_psn - 1  # the responder has everything up to here
        self.flying: dict[int, Sent] = {}  # in the order sent
        self.to_resend: dict[int, Sent] = {}
        self.delivered_sent_at = -inf  # when the newest packet known to have arrived was sent
        self._acked = 0  # bit i: the responder has cack + 1 + i
        self._bitmap = range(0)  # the PSNs that the newest SACK spoke of
        self._complete = True  # whether we know of every packet that the responder then had

    def acknowledge(self, cack: int, base: int, bitmap: int, trigger: int) -> list[Sent]:
        """Apply a SACK's three reports. Returns the packets that it newly covers."""
        first = self.cack + 1
        reported = bitmap << base - first if base >= first else bitmap >> first - base
        if trigger >= first:
            reported |= 1 << trigger - first
        advance = max(cack - self.cack, 0)
        fresh = (reported | (1 << advance) - 1) & ~self._acked & (1 << self.next_psn - first) - 1
        self._acked = (self._acked | fresh) >> advance
        self.cack += advance

        packets = []
        while fresh:
            bit = fresh.bit_length() - 1
            fresh ^= 1 << bit
            psn = first + bit
            packets.append(self.flying.pop(psn) if psn in self.flying else self.to_resend.pop(psn))
        return packets

    def note_newest_sack(self, base: int, ooo_count: int) -> None:
        self._bitmap = range(base, base + 64)
        self._complete = self._acked.bit_count() >= ooo_count

    def delivered(self, ev: Ev, sent_at: float) -> None:
        """Something sent on this path at this time has arrived, whole and in its turn."""
        ev.misses = 0
        if sent_at > ev.delivered_sent_at:
            ev.delivered_sent_at = sent_at
            if sent_at > self.delivered_sent_at:
                self.delivered_sent_at = sent_at

    def write_off(self, packet: Sent) -> None:
        packet.written_off = True
        self.to_resend[packet.psn] = self.flying.pop(packet.psn)

    def find_losses(self, now: float) -> list[tuple[Sent, bool]]:
        """Lost packets, each with whether it is certain that the responder lacks it.

        Spraying reorders all the time, so a gap means nothing. What counts is when packets were sent.
        One path keeps its order, so a packet overtaken on its own path is gone. And queues are
        bounded, so a packet overtaken by one sent `reorder_s` later is gone too.

        The specification allows each packet one such fast resend. Another must wait for its timeout.
        """
        too_young = self.delivered_sent_at - self.timing.base_rtt_s / 2  # its trim NACK may be coming
        overdue = self.delivered_sent_at - self.timing.reorder_s
        lost = []
        for psn, packet in self.flying.items():
            sent_at = packet.sent_at
            if sent_at >= too_young:
                break
            if sent_at < overdue or sent_at < packet.ev.delivered_sent_at:
                if packet.found_lost and now - sent_at < self.timing.timeout_s:
                    continue
                certain = self._complete or psn == self.cack + 1 or psn in self._bitmap
                if certain or sent_at < overdue:
                    lost.append((packet, certain))
        return lost
