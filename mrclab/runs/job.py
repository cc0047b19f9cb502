"""A collective or training job: setting its hosts going, and hearing how they end."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.work import membership
from mrclab.results.chain import least_seconds
from mrclab.results.events import Event, JobEnded, JobPlanned, RankDone, StepEnded, StepStarted
from mrclab.results.exposed import critical_seconds
from mrclab.results.result import JobResult
from mrclab.results.steps import Steps
from mrclab.results.ways import Ways
from mrclab.runs.flow import Connection
from mrclab.runs.session import Session
from mrclab.workloads.job import JobSpec


class Job:
    def __init__(self, session: Session, spec: JobSpec) -> None:
        self.name = self.group = spec.name
        self.spec = spec
        self.result: JobResult | None = None  # once it has ended
        self.at_step: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
        self._session = session
        self._steps: Steps | None = None
        self._verdicts: list[bool] = []

        self.flows = [
            Connection(session, f"{spec.name}/{p.source}-{p.target}", spec.name, p) for p in spec.pairs()
        ]
        call = session.engine.call
        into: defaultdict[str, list[int]] = defaultdict(list)
        for flow in self.flows:
            into[flow.target].append(flow.remote.qpn)
        self._regions = {
            host: call(host, membership.join, part, into[host]) for host, part in spec.parts().items()
        }
        out_of: defaultdict[str, dict[int, RemoteRegion]] = defaultdict(dict)
        for flow in self.flows:
            out_of[flow.source][flow.local.qpn] = self._regions[flow.target][flow.source]
        for host, outgoing in out_of.items():
            call(host, membership.attach, spec.name, outgoing)
        session.listeners[spec.name] = self._on_event

    @property
    def done(self) -> bool:
        return self.result is not None

    @property
    def progress(self) -> float:
        return 1.0 if self.done else len(self._steps.seconds()) / self.spec.steps if self._steps else 0.0

    def start(self, at_s: float) -> None:
        self._plan(at_s)
        for host in self.spec.hosts:
            self._session.engine.call(host, membership.start, self.name, self._session.origin_s + at_s)

    def _plan(self, at_s: float) -> None:
        session, spec = self._session, self.spec
        fabric = session.fabric
        planned = JobPlanned(
            session.now(),
            name=spec.name,
            pattern=spec.pattern,
            hosts=spec.hosts,
            steps=spec.steps,
            seed=spec.seed,
            job=spec.name,
            at_s=at_s,
            pair_bytes=max((volume.bytes for volume in spec.work.volumes.values()), default=0),
            host_rate_bps=max(map(fabric.host_rate_bps, spec.hosts)) + fabric.local_rate_bps,
            **spec.outline._asdict(),
        )
        self._steps = Steps(session.record(planned))
        for flow in self.flows:
            flow.announce(at_s)

    def wait(self) -> JobResult:
        """Let the fabric run until the job has completed or failed."""
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def stop(self, reason: str = "stopped") -> None:
        with self._session.engine.lock:
            if not self.done:
                if self._steps is None:  # it is waiting for another entry, but the log must have it
                    self._plan(self._session.now())
                self._end(self._session.now(), reason)

    def _on_event(self, event: Event) -> None:
        assert self._steps is not None
        if isinstance(event, StepEnded):
            self._steps.add(event)
        elif isinstance(event, StepStarted):
            for function in self.at_step.pop(event.step, []):
                function()
        elif isinstance(event, RankDone):
            self._verdicts.append(event.verified)
            if error := event.error:
                self._end(event.t, f"{event.host}: {error}")
            elif len(self._verdicts) == len(self.spec.hosts):
                self._end(event.t, None)

    def _end(self, end_s: float, error: str | None) -> None:
        assert self._steps is not None
        session, spec = self._session, self.spec
        del session.listeners[self.name]
        verified = error is None and all(self._verdicts)
        timelines = [
            session.engine.call(host, membership.leave, self.name, self._regions[host]) for host in spec.hosts
        ]
        for flow in self.flows:
            flow.close(end_s, error, verified)
        end = JobEnded(session.now(), self.name, end_s, error, verified)
        end.critical_s = critical_seconds(spec.work, timelines, session.origin_s + self._steps.job.at_s)
        if error is None:
            end.least_s = least_seconds(spec, Ways(session.fabric, not session.engine.traits.real_time))
        session.record(end)
        self.result = self._steps.result(end)
