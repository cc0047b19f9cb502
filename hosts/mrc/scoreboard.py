"""What the requester knows of each packet: that it has arrived, is in flight, or must be resent."""

from math import inf

from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.settings import Timing
from mrclab.hosts.verbs import Write
from mrclab.hosts.wire import BITMAP_BITS, Malformed, PsnWindow, SackHeader


class Sent:
    def __init__(self, psn: int, write: Write, offset: int, length: int, ev: Ev) -> None:
        self.psn = psn
        self.write = write
        self.offset = offset
        self.length = length
        self.ev = ev  # of the latest copy
        self.sent_at = 0.0
        self.size = 0  # nominal
        self.resends = 0
        self.written_off = False  # trimmed or lost, and not yet resent
        self.found_lost = False  # by SACKs, which may do so only once
        self.brings_sack = False  # if it arrives
        self.load = 1.0  # the packets on its path when it was sent, itself included
        self.lag_s = 0.0  # how far it is known to have fallen behind later packets
        self.first_copy: tuple[Ev, float] | None = None  # its path and time, once it has been resent

    @property
    def is_next_on_its_path(self) -> bool:
        """Nothing sent after it on the same path has arrived."""
        return self.sent_at > self.ev.delivered_sent_at

    def is_latest_copy(self, ev: int, resent: bool) -> bool:
        """Whether an answer that echoes this EV and this `rtx` bit is to the copy now in flight."""
        return ev == self.ev.number and resent == (self.resends > 0)


class Scoreboard:
    def __init__(self, first_psn: int, timing: Timing) -> None:
        self.timing = timing
        self.next_psn = first_psn
        self.acked = PsnWindow(cack=first_psn - 1)  # what the responder is known to have
        self.flying: dict[int, Sent] = {}  # in the order sent
        self.to_resend: dict[int, Sent] = {}
        self.delivered_sent_at = -inf  # when the newest packet known to have arrived was sent
        self._delivered_due_at = -inf  # the same, with each path's detour added
        self._bitmap = range(0)  # the PSNs that the newest SACK spoke of
        self._complete = True  # whether we know of every packet that the responder then had

    def acknowledge(self, sack: SackHeader) -> list[Sent]:
        """Apply its cumulative PSN, its bitmap and its trigger (7.4.4). Returns the packets newly covered."""
        if sack.cack >= self.next_psn:
            raise Malformed("acknowledges_unsent")
        trigger = sack.cack if sack.trigger is None else sack.trigger
        psns = self.acked.merge(sack.cack, sack.bitmap_start, sack.bitmap, trigger, end=self.next_psn)
        return [self._land(psn) if psn in self.flying else self.to_resend.pop(psn) for psn in psns]

    def note_newest(self, sack: SackHeader) -> None:
        self._bitmap = range(sack.bitmap_start, sack.bitmap_start + BITMAP_BITS)
        self._complete = self.acked.out_of_order >= sack.ooo_count

    def next_to_resend(self) -> Sent | None:
        return next(iter(self.to_resend.values())) if self.to_resend else None

    def take_resend(self, packet: Sent, ev: Ev) -> None:
        del self.to_resend[packet.psn]
        packet.first_copy = packet.first_copy or (packet.ev, packet.sent_at)
        packet.ev, packet.written_off = ev, False
        packet.resends += 1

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
            packets.append((packet, self._complete or psn == self.acked.cack + 1 or psn in self._bitmap))
        return packets
