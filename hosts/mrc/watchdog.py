"""A requester's timers: probing evicted paths, asking for news, timing out, and giving up."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf
from typing import TYPE_CHECKING

from mrclab.hosts.ev import Ev, State
from mrclab.hosts.mrc.scoreboard import Sent
from mrclab.hosts.wire import ID_COUNT
from mrclab.inputs.units import format_time
from mrclab.results.events import TimedOut

if TYPE_CHECKING:
    from mrclab.hosts.mrc.requester import Requester

LONGEST_TIMEOUT_S = 1.024e-6 * 2**24  # section 7.4.2
UNLIMITED_RETRIES = 25
LEAST_BACKOFF_RETRIES = 3
PATIENCE_S = 2.0  # a packet needs that long to cross a few links at the lowest rate that a fault can set
REMEMBERED_PROBES = 1024
PATHS_ASKED, MOST_OTHERS_ASKED = 2, 8
LEAST_PROBING = 8  # probe intervals, as the topology gives them, between two probes of an evicted path


def _across_planes(evs: Sequence[Ev], planes: int) -> Iterator[Ev]:
    """Every path in turn for ever, each in another plane than the last."""
    per_plane = len(evs) // planes
    while True:
        for first in range(per_plane):
            yield from evs[first::per_plane]


class Watchdog:
    """It runs only while there is work: an idle queue pair is silent."""

    def __init__(self, requester: "Requester") -> None:
        self._requester = requester
        self._qp, self._nic = requester.qp, requester.nic
        self._board, self._paths = requester.board, requester.paths
        self._settings, self._timing = requester.settings, requester.timing
        self._round_trip = requester.round_trip
        self.retries = 0  # since the last progress
        self._probes: dict[int, tuple[Ev, float]] = {}  # by id, with when each was sent
        self._probe_id = 0
        self._tick_at = inf
        self._progress_at = self._timer_from = self._heard_at = self._asked_at = self._sent_at = 0.0
        self._owed_since = inf  # when the first packet that must bring a SACK was sent, since the last answer
        self._in_turn = _across_planes(self._paths.evs, len(self._paths.good))
        self._others_asked = 1
        self._probed_at = self._suspects_probed_at = -inf
        self._packets_before_probing = 0

    def start(self, now: float) -> None:
        if len(self._qp.send_queue.unfinished) == 1:
            self.on_answer(now)
            self.on_progress(now)
        if self._tick_at == inf:
            self._tick_by(now + self._timing.base_rtt_s)

    def on_send(self, packet: Sent) -> None:
        self._sent_at = packet.sent_at
        if packet.brings_sack and self._owed_since == inf:
            self._owed_since = packet.sent_at

    def on_trim(self, now: float) -> None:
        """If that took the last packet that would bring a SACK, those before it would fill the window for good."""
        flying = self._board.flying.values()
        if (
            flying
            and not self._requester.may_send()
            and not any(sent.brings_sack for sent in reversed(flying))
        ):
            newest = next(reversed(flying))
            newest.brings_sack = True
            self._probe(newest.ev, now)

    def on_answer(self, now: float) -> None:
        self._heard_at = now
        self._owed_since = inf

    def on_progress(self, now: float) -> None:
        self._progress_at = self._timer_from = now
        self.retries = 0
        if now + 2 * self._timing.base_rtt_s < self._tick_at < inf:
            self._tick_by(now + self._timing.base_rtt_s)

    def has_stalled(self, now: float) -> bool:
        return self.retries > 0 or now - self._progress_at > self._round_trip.answer_s

    def take_probe(self, probe_id: int) -> tuple[Ev, float] | None:
        return self._probes.pop(probe_id, None)

    def _tick_by(self, when_s: float) -> None:
        self._tick_at = when_s
        self._nic.call_at(when_s, self._tick)

    def _tick(self, now: float) -> None:
        if now < self._tick_at:  # an earlier tick has replaced this one
            return
        if self._requester.stopped or not self._qp.send_queue.unfinished:
            self._tick_at = inf
            return
        if self._paths.skipped:
            self._paths.end_skips(now)
            self._nic.offer_again(self._requester)
        # The longer the silence, the less there is to gain by asking often. In the end, only data counts.
        is_hopeful = self.retries < self._settings.retries
        stalled_s = now - (max(self._heard_at, self._progress_at) if is_hopeful else self._progress_at)
        self._probe_evicted(stalled_s, now)
        waiting_since = self._waiting_since()
        timeout_in_s = max(self._timer_from, waiting_since) + self._timeout_s() - now
        if timeout_in_s <= 0:
            self._time_out(now)
        elif now - max(self._asked_at, self._quiet_since(waiting_since)) >= self._patience_s(stalled_s, now):
            self._ask_for_news(now)
        self._tick_by(now + max(self._timing.base_rtt_s, min(stalled_s / 32, timeout_in_s)))

    def _patience_s(self, stalled_s: float, now: float) -> float:
        """How long to wait before asking for news. While backing off, a probe is a try like any other."""
        if backoff_s := self._requester.pacer.backoff_s:
            return max(self._round_trip.quiet_s, backoff_s / 2, self._asked_at - self._heard_at)
        quiet_s, oldest = self._round_trip.quiet_s, next(iter(self._board.flying.values()), None)
        if oldest and oldest.sent_at < max(self._board.delivered_sent_at, now - quiet_s):
            # It is overtaken or overdue, so the queue that the measured round trip speaks of may be gone.
            quiet_s = min(quiet_s, max(self._timing.answer_s, quiet_s / 4))
        return max(quiet_s, stalled_s / 4)

    def _waiting_since(self) -> float:
        """Since when an answer has been owed. None is, while the next packets only wait for their turn."""
        has_path = any(count and self._nic.is_up(plane) for plane, count in self._paths.active.items())
        if not has_path:
            return self._progress_at
        if self._requester.may_send() and (any(self._paths.good.values()) or not self._board.flying):
            return self._owed_since
        return max(self._progress_at, min(self._owed_since, self._sent_at))

    def _quiet_since(self, waiting_since: float) -> float:
        """With nothing more to send, news of other packets is no reason to wait longer for the last."""
        if self._board.flying and not self._requester.has_packet():
            return min(self._sent_at, max(waiting_since, self._heard_at))
        return max(waiting_since, self._heard_at)

    # Probes

    def _probe(self, ev: Ev, now: float) -> None:
        if self._nic.free_at[ev.plane] > now + self._round_trip.answer_s:
            return  # the port is dark, or so slow that probes would pile up
        self._probe_id = (self._probe_id + 1) % ID_COUNT
        self._probes.pop((self._probe_id - REMEMBERED_PROBES) % ID_COUNT, None)
        self._probes[self._probe_id] = ev, self._requester.send_probe(ev, self._probe_id, now)

    def _probe_evicted(self, stalled_s: float, now: float) -> None:
        """A queue pair that sends little data probes less often too, or its probes would outweigh it."""
        interval_s = self._round_trip.answer_s
        if self._qp.stats.packets < self._packets_before_probing and not self.retries:
            interval_s *= LEAST_PROBING
        least_s = max(stalled_s / 8, self._requester.pacer.backoff_s)
        evs: list[Ev] = []
        if now - self._suspects_probed_at >= max(interval_s, least_s):
            evs += self._requester.blame.due_probes(self._board.delivered_sent_at, now)
            self._suspects_probed_at = now if evs else -inf
        # A long queue on the paths in use says nothing of the evicted ones, and is a reason to want them back.
        if now - self._probed_at >= max(min(interval_s, LEAST_PROBING * self._timing.answer_s), least_s):
            evicted = list(self._paths.due_probes())
            self._probed_at = now if evicted else -inf
            evs += evicted
        if evs:
            self._packets_before_probing = self._qp.stats.packets + len(evs)
        for ev in evs:
            self._probe(ev, now)

    def _ask_for_news(self, now: float) -> None:
        """The last packets of a burst have no later ones to show them lost. Probes take that part (7.4.6)."""
        waited_for = dict.fromkeys(sent.ev for sent in islice(self._board.flying.values(), PATHS_ASKED))
        for ev in waited_for:
            self._probe(ev, now)
        # Each time that nothing answers, look wider. A resting path is slow, but may be the only one alive.
        unanswered = self._asked_at > self._heard_at
        widen = unanswered and not self._requester.pacer.backoff_s
        self._others_asked = min(2 * self._others_asked, MOST_OTHERS_ASKED) if widen else 1
        states = (State.GOOD, State.SKIP) if unanswered else (State.GOOD,)
        every_path = islice(self._in_turn, len(self._paths.evs))
        others = (ev for ev in every_path if ev.state in states and not ev.spare and ev not in waited_for)
        for ev in islice(others, self._others_asked):
            self._probe(ev, now)
        self._asked_at = now

    # Timeouts

    def _timeout_s(self) -> float:
        """The first retries wait equally long, and each later one twice as long as the last (7.4.2)."""
        timeout_s = self._round_trip.timeout_s
        doublings = max(self.retries - self._settings.retries + 1, 0)
        return min(timeout_s * 2.0**doublings, max(timeout_s, LONGEST_TIMEOUT_S))

    def _time_out(self, now: float) -> None:
        """Nothing has got through for too long, so resend all that should have been answered (7.4.1)."""
        self._timer_from = now
        self._owed_since = inf
        self._qp.stats.timeouts += 1
        self._nic.record(TimedOut(now, self._nic.name, self._qp.flow))
        answer_s = self._round_trip.answer_s
        lost = [sent for sent in self._board.flying.values() if now - sent.sent_at >= answer_s]
        for sent in lost:
            # One silence on every path at once is likelier a stalled peer than the fault of each.
            self._requester.lose(sent, False, now, blame_path=self.retries > 0)
        if lost and (now < self._requester.blame.flood_until or self._board.delivered_sent_at == -inf):
            self._requester.pacer.on_timeout()
        silence = format_time(now - self._progress_at)
        self.count_retry(f"no path to {self._qp.remote.host} is left: nothing got through for {silence}", now)

    def count_retry(self, error: str, now: float) -> None:
        """When the retries are used up, the connection fails with this error (7.4.2)."""
        settings = self._settings
        backoffs = self.retries - settings.retries
        if settings.backoff_retries is None:
            used_up = backoffs >= LEAST_BACKOFF_RETRIES and (
                now - self._progress_at >= PATIENCE_S or backoffs >= UNLIMITED_RETRIES
            )
        else:
            used_up = backoffs >= settings.backoff_retries != UNLIMITED_RETRIES
        if used_up:
            self._qp.fail(error, now)
        elif backoffs < UNLIMITED_RETRIES:
            self.retries += 1
