"""What the time that an answer took says of its path."""

from mrclab.hosts.ev import Ev
from mrclab.hosts.mrc.paths import PathSet
from mrclab.hosts.mrc.scoreboard import Scoreboard, Sent
from mrclab.hosts.mrc.tuning.blame import Blame
from mrclab.hosts.mrc.tuning.roundtrip import RoundTrip
from mrclab.hosts.nic import Sender

LONG_QUEUE = 0.75  # of the wait at a busy port


class Stopwatch:
    def __init__(
        self, sender: Sender, paths: PathSet, board: Scoreboard, round_trip: RoundTrip, blame: Blame
    ) -> None:
        self._sender = sender
        self._nic, self._timing = paths.nic, paths.timing
        self._board, self._round_trip, self._blame = board, round_trip, blame
        self._frame_s = 8 * self._nic.fabric.frame_bytes / self._nic.fabric.topology.link_rate
        if paths.settings.routing == "srv6":
            self._note_detours(paths.evs)

    def _note_detours(self, evs: list[Ev]) -> None:
        """A packet on a longer path is not late for arriving later. On a slow one, it soon counts as late."""
        if any(ev.path.rtt_s > self._timing.shortest_rtt_s for ev in evs):
            crossings_s = [self._nic.fabric.crossing_s(ev.path) for ev in evs]
            quickest_s = min(crossings_s)
            for ev, crossing_s in zip(evs, crossings_s, strict=True):
                ev.detour_s = min(crossing_s - quickest_s, self._timing.longest_rtt_s)

    def measure(self, ev: Ev, sent_at: float, now: float, is_probe: bool = False) -> float:
        """What was sent on this path at this time has just been answered. Returns its lag."""
        round_trip, lag_s = self._round_trip, self._board.lag_s(ev, sent_at)
        self._board.delivered(ev, sent_at)
        self._note_alive(ev)
        if lag_s <= round_trip.tolerance_s:  # a slow path sets no timer
            round_trip.sample(now - sent_at, now)
            unloaded_s = ev.path.rtt_s + self._nic.scheduler_s
            if is_probe:  # it is too small to spend a frame's time on each link
                unloaded_s -= (len(ev.path.switches) + 1) * self._frame_s
            if now - sent_at - unloaded_s > LONG_QUEUE * self._timing.queue_s:
                self._blame.note_long_queue(now)
        return lag_s

    def delay_s(self, sent: Sent, now: float) -> float:
        """How much longer its answer took than with no queues: out by its path, and back by a quick one."""
        ev = sent.ev
        unloaded_s = ev.path.rtt_s
        if ev.detour_s and unloaded_s <= self._timing.longest_rtt_s:
            unloaded_s = self._timing.shortest_rtt_s + ev.detour_s
        return max(now - sent.sent_at - unloaded_s, 0.0)

    def note_congested(self, ev: Ev, now: float) -> None:
        """The path works, but what came by it may have jumped a queue, so its time tells nothing of data."""
        self._note_alive(ev)
        self._blame.note_long_queue(now)

    def measure_trim(self, sent: Sent, now: float) -> float:
        """Returns how long its header queued. A header jumps the data, so only other headers can hold it up."""
        self.note_congested(sent.ev, now)
        wait_s = now - sent.sent_at - sent.ev.path.rtt_s - self._nic.scheduler_s - self._timing.queue_s / 2
        if wait_s > 0:
            self._blame.note_flood(now)
        return wait_s

    def _note_alive(self, ev: Ev) -> None:
        ev.misses = 0
        if ev.suspect:
            self._blame.clear(ev)
            self._nic.offer_again(self._sender)
