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
    brings_sack: bool = False  # if it arrives
    load: float = 1.0  # the packets on its path when it was sent, itself included
    lag_s: float = 0.0  # how far it is known to have fallen behind later packets
    first_copy: tuple[Ev, float] | None = None  # its path and time, once it has been resent

    @property
    def is_next_on_its_path(self) -> bool:
        """Nothing sent after it on the same path has arrived."""
        return self.sent_at > self.ev.delivered_sent_at


class Scoreboard:
    def __init__(self, first_psn: int, timing: Timing) -> None:
        self.timing = timing
        self.next_psn = first_psn
        self.cack = first_psn - 1  # the responder has everything up to here
        self.flying: dict[int, Sent] = {}  # in the order sent
        self.to_resend: dict[int, Sent] = {}
        self.delivered_sent_at = -inf  # when the newest packet known to have arrived was sent
        self._delivered_due_at = -inf  # the same, with each path's detour added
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
            packets.append(self._land(psn) if psn in self.flying else self.to_resend.pop(psn))
        return packets

    def note_newest_sack(self, base: int, ooo_count: int) -> None:
        self._bitmap = range(base, base + 64)
        self._complete = self._acked.bit_count() >= ooo_count

    def launch(self, packet: Sent) -> None:
        ev = packet.ev
        self.flying[packet.psn] = packet
        ev.packets += 1
        ev.flying += 1
        packet.load = ev.flying if ev.window >= 1 else ev.window
        packet.lag_s = 0.0

    def _land(self, psn: int) -> Sent:
        packet = self.flying.pop(psn)
        packet.ev.flying -= 1
        return packet

    def delivered(self, ev: Ev, sent_at: float) -> None:
        """Something sent on this path at this time has arrived, whole and in its turn."""
        ev.misses = 0
        if sent_at > ev.delivered_sent_at:
            ev.delivered_sent_at = sent_at
            if sent_at > self.delivered_sent_at:
                self.delivered_sent_at = sent_at
            if sent_at + ev.detour_s > self._delivered_due_at:
                self._delivered_due_at = sent_at + ev.detour_s

    def lag_s(self, ev: Ev, sent_at: float) -> float:
        """How much later a packet that has arrived was due than one sent on this path at this time."""
        return self._delivered_due_at - (sent_at + ev.detour_s)

    def write_off(self, packet: Sent) -> None:
        packet.written_off = True
        self.to_resend[packet.psn] = self._land(packet.psn)

    def overtaken(self) -> list[tuple[Sent, bool]]:
        """Packets that later ones have passed, each with whether it is certain that the responder lacks it."""
        too_young = self.delivered_sent_at - self.timing.base_rtt_s / 2  # its trim NACK may be coming
        packets = []
        for psn, packet in self.flying.items():
            if packet.sent_at >= too_young:
                break
            packets.append((packet, self._complete or psn == self.cack + 1 or psn in self._bitmap))
        return packets

    def is_lost(self, packet: Sent, certain: bool, reorder_s: float, now: float) -> bool:
        """Spraying reorders all the time, so a gap means nothing. What counts is when packets were sent.

        One path keeps its order, so a packet overtaken on its own path is gone. And queues are
        bounded, so a packet overtaken by one sent `reorder_s` later is gone too.

        The specification allows each packet one such fast resend. Another must wait for its timer.
        """
        if packet.found_lost and now - packet.sent_at < self.timing.base_rtt_s + reorder_s:
            return False
        overdue = self.lag_s(packet.ev, packet.sent_at) > reorder_s
        return overdue or (certain and packet.sent_at < packet.ev.delivered_sent_at)

    def find_losses(self, now: float) -> list[tuple[Sent, bool]]:
        """Lost packets, by the topology's reorder window."""
        return [each for each in self.overtaken() if self.is_lost(*each, self.timing.reorder_s, now)]
