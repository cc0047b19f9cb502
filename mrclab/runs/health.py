"""One health check: the hosts probe, and the lab puts their counts together. It never looks at the faults."""

from math import inf

from mrclab.fabric import health
from mrclab.hosts.health import start_probing
from mrclab.hosts.nic import REAL_TIME_JITTER_S
from mrclab.results.events import Event, HealthChecked, Probed
from mrclab.results.result import Finding, HealthResult
from mrclab.runs.session import Session

PROBE_BITS = 8 * 134
LINK_SHARE = 0.05  # of the slowest link, for all of one leaf's hosts together
REAL_TIME_PROBES_PER_S = 1500  # over the whole fabric: each costs the emulator as much as a data packet


class HealthCheck:
    def __init__(self, session: Session, number: int) -> None:
        self.result: HealthResult | None = None  # once it has ended
        self._session, self._number = session, number
        self._answered: dict[str, list[int]] = {}
        self._start_s = 0.0
        fabric, real_time = session.fabric, session.engine.traits.real_time
        health.require_probers(fabric)
        paths = health.probe_paths(fabric)
        sharing = max(map(len, fabric.leaves.values())) / len(fabric.planes)
        gap_s = PROBE_BITS * sharing / (LINK_SHARE * fabric.slowest_rate_bps)
        gap_s = max(gap_s, len(paths) / REAL_TIME_PROBES_PER_S if real_time else 0)
        wait_s = 3 * fabric.base_rtt_s + (4 * REAL_TIME_JITTER_S if real_time else 0)
        self._plans = {
            host: health.ProbePlan(number, own, health.ROUNDS, gap_s, wait_s) for host, own in paths.items()
        }

    @property
    def done(self) -> bool:
        return self.result is not None

    def start(self) -> None:
        session = self._session
        self._start_s = session.now()
        session.observers.append(self._on_event)
        for host, plan in self._plans.items():
            session.engine.call(host, start_probing, plan)

    def wait(self) -> HealthResult:
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, Probed) or event.check != self._number:
            return
        self._answered[event.host] = event.answered
        if len(self._answered) < len(self._plans):
            return
        session, fabric = self._session, self._session.fabric
        session.observers.remove(self._on_event)
        tallies = health.tallies_of(self._plans, self._answered)
        self.result = HealthResult(
            start_s=self._start_s,
            end_s=session.now(),
            sent=sum(tally.sent for tally in tallies),
            lost=sum(tally.lost for tally in tallies),
            links=len(fabric.links),
            links_probed=health.links_probed(fabric, tallies),
            findings=[Finding(**found._asdict()) for found in health.diagnose(fabric, tallies)],
        )
        session.record(HealthChecked(session.now(), **self.result.plain()))
