"""One health check: the hosts probe, and the lab puts their counts together. It never looks at the faults."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from itertools import compress
from math import ceil, inf
from typing import Any, TypeVar

from mrclab.fabric import health, lossy
from mrclab.fabric.graph import Fabric
from mrclab.fabric.health import Diagnosis, Part, Tally
from mrclab.fabric.lossy import Count, Probes, Trip
from mrclab.hosts.health import FramePlan, start_full_probing, start_probing
from mrclab.hosts.nic import REAL_TIME_JITTER_S
from mrclab.results.events import Event, HealthChecked, Probed
from mrclab.results.result import Finding, HealthResult
from mrclab.runs.session import Session

PROBE_BITS = 8 * health.SMALL_PROBE_BYTES
LINK_SHARE = 0.05  # of the slowest link, for all of one leaf's hosts together
REAL_TIME_PROBES_PER_S = 1500  # over the whole fabric: each costs the emulator as much as a data packet

# Full frames
FRAMES = 600  # across each link: a loss of 0.5% in one direction then shows 19 times in 20
MOST_CROSSINGS = 2**19  # by default, over all links
LEAST_FRAMES = 32  # fewer would show little that small probes do not
SWEEP_SHARE, FOLLOW_UP_SHARE = 0.1, 0.25  # of the busiest link
FOLLOW_UP_FRAMES = 7  # on one trip, at most, for each frame of the sweep
FOLLOW_UP_TRIPS = 16  # if there are more, they share the frames of so many, or of the sweep
REAL_TIME_SWEEP_S = 3.0
GRACE = 0.1  # of a stage's time: how much longer hosts listen for probes that queued
WAIT_FRAMES = 24  # at each of six hops, a probe may wait for a data packet and a few other probes

Stage = tuple[Callable[..., None], Mapping[str, Any]]  # what hosts are to run, and each one's plan
T = TypeVar("T")
Steps = Generator[Stage, dict[str, Probed], T]  # it is sent each stage's answers, by host


def usual_frames(fabric: Fabric, real_time: bool) -> int:
    """The full frames that cross each link, if the user has not said: as many as time allows."""
    frames = min(FRAMES, max(MOST_CROSSINGS // len(fabric.links), LEAST_FRAMES))
    if real_time:
        frames_per_s = SWEEP_SHARE * fabric.slowest_rate_bps / 8 / fabric.frame_bytes
        frames_per_s = min(frames_per_s, 2 * REAL_TIME_PROBES_PER_S / len(fabric.links))
        frames = min(frames, int(REAL_TIME_SWEEP_S * frames_per_s))
    return frames if frames >= LEAST_FRAMES else 0


class HealthCheck:
    def __init__(self, session: Session, number: int, frames: int | None = None) -> None:
        self.result: HealthResult | None = None  # once it has ended
        self._session, self._number = session, number
        self._fabric, self._real_time = fabric, real_time = session.fabric, session.engine.traits.real_time
        health.require_probers(fabric)
        self._frames = usual_frames(fabric, real_time) if frames is None else health.check_frames(frames)
        self._wait_s = 3 * fabric.base_rtt_s + (4 * REAL_TIME_JITTER_S if real_time else 0)
        self._steps = self._check()
        self._asked = self._stages = self._sent = self._lost = 0
        self._answered: dict[str, Probed] = {}
        self._late: set[tuple[str, str]] = set()  # the hops of the trips on which probes have queued

    @property
    def done(self) -> bool:
        return self.result is not None

    def start(self) -> None:
        self._session.observers.append(self._on_event)
        self._begin(next(self._steps))

    def wait(self) -> HealthResult:
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def _begin(self, stage: Stage) -> None:
        function, plans = stage
        self._asked, self._answered = len(plans), {}
        for host, plan in plans.items():
            self._session.engine.call(host, function, plan)

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, Probed) or event.check != self._number:
            return
        self._answered[event.host] = event
        if len(self._answered) < self._asked:
            return
        session = self._session
        try:
            stage = self._steps.send(self._answered)
        except StopIteration as end:
            session.observers.remove(self._on_event)
            self.result = end.value
            session.record(HealthChecked(session.now(), **end.value.plain()))
        else:
            session.call_at(session.now(), lambda: self._begin(stage))

    # The method

    def _check(self) -> Steps[HealthResult]:
        fabric, start_s = self._fabric, self._session.now()
        tallies = yield from self._send_small()
        found = health.diagnose(fabric, tallies)
        if self._frames:
            found = yield from self._look_closer(tallies, found)
        return HealthResult(
            start_s=start_s,
            end_s=self._session.now(),
            sent=self._sent,
            lost=self._lost,
            links=len(fabric.links),
            links_probed=health.links_probed(fabric, tallies),
            findings=[Finding(**each._asdict()) for each in found],
            frames=self._frames,
        )

    def _look_closer(self, small: list[Tally], first: list[Diagnosis]) -> Steps[list[Diagnosis]]:
        """What small probes found failed stays so. What is lossy is decided again, with full frames."""
        fabric, most = self._fabric, FOLLOW_UP_FRAMES * self._frames
        failed = [each for each in first if each.state == "failed"]
        live = [tally for tally in small if tally.lost < tally.sent]
        sweep = lossy.sweep(fabric, live, self._frames)
        counts = yield from self._send_full(sweep, SWEEP_SHARE)
        swept = [Tally(trip.source, trip.path, *count) for trip, count in counts.items()]

        likely = {tuple(each.nodes) for each in (*first, *health.lossy_links(fabric, swept))}
        trips, probes = lossy.tests(fabric, live, swept, likely, most)
        counts = yield from self._send_full(self._affordable(probes, sweep), FOLLOW_UP_SHARE)
        dead = self._dead_links(small)
        silent = {trip for trip, count in counts.items() if count.lost == count.sent}
        if not all(self._late.issuperset(trip.hops) for trip in silent):  # something may have failed since
            again = yield from self._send_small()
            known = [each.nodes for each in failed]
            fresh = health.diagnose(fabric, again)
            failed += [each for each in fresh if each.state == "failed" and each.nodes not in known]
            dead |= self._dead_links(again)
        verdicts = {link: lossy.verdict(link, trips[link], counts) for link in trips if link not in dead}
        accused = {link: found for link, found in verdicts.items() if found}
        broken = dead | accused.keys()
        # A link that has slowed down loses probes only because they overload it, so that loss is no figure.
        queued = [link for link in accused if self._late.issuperset(trips[link].hops)]
        slow = [accused.pop(link)._replace(state="slow", full_frames=True) for link in queued]

        ways = {link: lossy.one_way_trip(fabric, link, trips[link].source, broken) for link in accused}
        probes = {}
        for link, way in ways.items():
            probes |= lossy.measurements(accused[link], way, most) if way else {}
        one_way = yield from self._send_full(self._affordable(probes, sweep), FOLLOW_UP_SHARE)
        steady = [
            (lossy.measured(accused[link], way, one_way) if way else accused[link])._replace(full_frames=True)
            for link, way in ways.items()
        ]
        cleared = {link for link, trip in trips.items() if not counts[trip].lost}
        passing = self._passing(live, swept, broken, cleared)
        return [*failed, *slow, *sorted(steady, key=lambda each: -each.loss), *passing]

    def _dead_links(self, tallies: Sequence[Tally]) -> set[Part]:
        """Those that no probe is known to have crossed."""
        links = [(health.links_of(self._fabric, tally), tally.lost < tally.sent) for tally in tallies]
        alive = {link for crossed, answered in links if answered for link in crossed}
        return {link for crossed, _ in links for link in crossed} - alive

    def _passing(
        self, live: Sequence[Tally], swept: Sequence[Tally], broken: set[Part], cleared: set[Part]
    ) -> list[Diagnosis]:
        """The links that lost probes at first, and none when they were tested."""
        found: dict[Part, Diagnosis] = {}
        for tallies, are_full in ((live, False), (swept, True)):
            unexplained = [each for each in tallies if broken.isdisjoint(health.links_of(self._fabric, each))]
            for each in health.lossy_links(self._fabric, unexplained):
                if (link := tuple(each.nodes)) in cleared:
                    found.setdefault(link, each._replace(state="intermittent", full_frames=are_full))
        return list(found.values())

    # Its stages

    def _send_small(self) -> Steps[list[Tally]]:
        fabric = self._fabric
        paths = health.probe_paths(fabric)
        sharing = max(map(len, fabric.leaves.values())) / len(fabric.planes)
        gap_s = PROBE_BITS * sharing / (LINK_SHARE * fabric.slowest_rate_bps)
        gap_s = max(gap_s, len(paths) / REAL_TIME_PROBES_PER_S if self._real_time else 0)
        plans = {
            host: health.ProbePlan(self._number, own, health.ROUNDS, gap_s, self._wait_s)
            for host, own in paths.items()
        }
        reports = yield start_probing, plans
        tallies = health.tallies_of(plans, {host: report.answered for host, report in reports.items()})
        self._sent += sum(tally.sent for tally in tallies)
        self._lost += sum(tally.lost for tally in tallies)
        return tallies

    def _send_full(self, probes: Probes, share: float) -> Steps[dict[Trip, Count]]:
        if not probes:
            return {}
        fabric = self._fabric
        self._stages += 1
        wait_s = self._wait_s + WAIT_FRAMES * 8 * fabric.frame_bytes / fabric.slowest_rate_bps
        lasts_s = self._seconds(probes, share)
        times_s = lasts_s, wait_s, GRACE * lasts_s
        plans: dict[str, FramePlan] = {}
        for trip in probes:
            for host in (trip.source, trip.target):
                plans.setdefault(host, FramePlan(self._number, self._stages, [], [], *times_s))
        for number, (trip, count) in enumerate(probes.items()):
            plans[trip.source].sends.append((number, trip, count))
            plans[trip.target].expects.append(number)
        reports = yield start_full_probing, plans
        arrived: dict[int, int] = {}
        late: set[int] = set()
        for host, plan in plans.items():
            arrived.update(zip(plan.expects, reports[host].answered, strict=True))
            late.update(compress(plan.expects, reports[host].late or ()))
        self._late.update(hop for number, trip in enumerate(probes) if number in late for hop in trip.hops)
        counts = {
            trip: Count(sent, max(sent - arrived[number], 0))
            for number, (trip, sent) in enumerate(probes.items())
        }
        self._sent += sum(probes.values())
        self._lost += sum(count.lost for count in counts.values())
        return counts

    def _seconds(self, probes: Probes, share: float) -> float:
        """How long they take, if no link gives them more than that share of its rate."""
        fabric, crossings = self._fabric, Counter[tuple[str, str]]()
        for trip, count in probes.items():
            crossings.update(dict.fromkeys(trip.hops, count))
        frames_per_bps = max(count / fabric.wires[a][b].rate_bps for (a, b), count in crossings.items())
        least_s = sum(probes.values()) / REAL_TIME_PROBES_PER_S if self._real_time else 0
        return max(8 * fabric.frame_bytes * frames_per_bps / share, least_s)

    def _affordable(self, probes: Probes, sweep: Probes) -> Probes:
        """Fewer on each trip, if very many links are suspect, or if someone is waiting in real time."""
        if not probes:
            return probes
        budget = max(FOLLOW_UP_TRIPS * FOLLOW_UP_FRAMES * self._frames, sum(sweep.values()))
        scale = min(budget / sum(probes.values()), 1)
        if self._real_time:
            allowed_s = max(2 * REAL_TIME_SWEEP_S, self._seconds(sweep, SWEEP_SHARE))
            scale = min(scale, allowed_s / self._seconds(probes, FOLLOW_UP_SHARE))
        return {trip: ceil(scale * count) for trip, count in probes.items()}
