"""Fast loss detection (7.4.5): telling from SACKs which packets are lost, and which are only late."""

from math import inf
from typing import TYPE_CHECKING

from mrclab.hosts.mrc.scoreboard import Sent

if TYPE_CHECKING:
    from mrclab.hosts.mrc.requester import Requester

PATIENCE_WITH_STRAGGLERS = 3  # reorder windows
LOOKS_PER_RTT = 4


class LossFinder:
    def __init__(self, requester: "Requester") -> None:
        self._requester = requester
        self._board, self._round_trip = requester.board, requester.round_trip
        self._look_at = -inf
        self._stragglers_until = -inf

    def on_straggler(self, sent: Sent, now: float) -> None:
        """A packet has arrived after later ones."""
        reorder_s = self._round_trip.reorder_s
        if sent.lag_s > reorder_s / 2 and not sent.resends:
            self._stragglers_until = now + PATIENCE_WITH_STRAGGLERS * reorder_s
            self._requester.blame.note_long_queue(now)

    def is_due(self, now: float) -> bool:
        return now >= self._look_at

    def look(self, now: float) -> None:
        requester, board = self._requester, self._board
        self._look_at = now + board.timing.base_rtt_s / LOOKS_PER_RTT
        overtaken = board.overtaken()
        reorder_s, tolerance_s = self._reorder_s(len(overtaken), now), self._round_trip.tolerance_s
        for sent, certain in overtaken:
            if certain:
                sent.lag_s = board.lag_s(sent.ev, sent.sent_at)
            if self._is_lost(sent, certain, reorder_s, now):
                sent.found_lost = True
                requester.lose(sent, certain, now)
            elif requester.throttle and certain and sent.lag_s > tolerance_s and sent.is_next_on_its_path:
                requester.throttle.on_lag(sent, now)

    def _reorder_s(self, overtaken: int, now: float) -> float:
        """While packets turn up late, the others probably will. Wait for them, if there is more to send."""
        few_are_late = 2 * overtaken < len(self._board.flying)
        if now < self._stragglers_until and few_are_late and self._requester.has_packet():
            return self._round_trip.reorder_s * PATIENCE_WITH_STRAGGLERS
        return self._round_trip.reorder_s

    def _is_lost(self, sent: Sent, certain: bool, reorder_s: float, now: float) -> bool:
        """Spraying reorders all the time, so a gap means nothing. What counts is when packets were sent.

        One path keeps its order, so a packet overtaken on its own path is gone. And queues are
        bounded, so a packet overtaken by one sent `reorder_s` later is gone too.

        The specification allows each packet one such fast resend. Another must wait for its timer.
        """
        if sent.found_lost and now - sent.sent_at < self._board.timing.base_rtt_s + reorder_s:
            return False
        overdue = self._board.lag_s(sent.ev, sent.sent_at) > reorder_s
        return overdue or (certain and sent.sent_at < sent.ev.delivered_sent_at)
