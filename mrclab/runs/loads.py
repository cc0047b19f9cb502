"""Logging what each link carries and holds, while there is traffic."""

from collections.abc import Callable

from mrclab.results.events import LinksSampled
from mrclab.runs.session import Session

SAMPLE_RTTS = 2
REAL_TIME_SAMPLE_S = 0.2  # reading the kernel's queues costs CPU that the fabric needs
# After this many figures, samples come half as often; so a log grows only with the logarithm of its run's length.
FIGURES_PER_DOUBLING = 100_000
MIN_SAMPLES_PER_DOUBLING, MAX_SAMPLES_PER_DOUBLING = 2, 200


class LoadSampler:
    def __init__(self, session: Session, is_busy: Callable[[], bool]) -> None:
        self._session, self._is_busy = session, is_busy
        fabric = session.fabric
        self._gap_s = max(
            SAMPLE_RTTS * fabric.base_rtt_s, REAL_TIME_SAMPLE_S if session.engine.traits.real_time else 0
        )
        fitting = FIGURES_PER_DOUBLING // (4 * len(fabric.links))
        self._per_doubling = min(max(fitting, MIN_SAMPLES_PER_DOUBLING), MAX_SAMPLES_PER_DOUBLING)
        self._samples = 0
        self._running = False
        self._since_s = 0.0
        self._sent: list[int] = []

    def start(self) -> None:
        if not self._running:
            self._running, self._since_s = True, self._session.now()
            self._sent = [load.sent_bytes for load in self._session.engine.links.loads()]
            self._session.call_at(self._since_s + self._gap_s, self._tick)

    def _tick(self) -> None:
        self.sample()
        self._samples += 1
        if self._samples % self._per_doubling == 0:
            self._gap_s *= 2
        self._running = self._is_busy()
        if self._running:
            self._session.call_at(self._session.now() + self._gap_s, self._tick)

    def sample(self) -> None:
        session = self._session
        if self._running and session.now() > self._since_s:
            loads = session.engine.links.loads()
            carried = [load.sent_bytes - before for load, before in zip(loads, self._sent, strict=True)]
            queued = [load.queued_bytes for load in loads]
            event = session.record(LinksSampled(session.now(), self._since_s, carried, queued))
            self._since_s, self._sent = event.t, [load.sent_bytes for load in loads]
