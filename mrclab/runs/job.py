"""A collective or training job: setting its hosts going, and hearing how they end."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

from mrclab.hosts.work import membership
from mrclab.results.events import Event, JobEnded, JobPlanned, RankDone, StepEnded, StepStarted
from mrclab.results.result import JobResult
from mrclab.results.steps import Steps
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
        into = {host: [flow for flow in self.flows if flow.target == host] for host in spec.hosts}
        self._regions = {
            host: call(host, membership.join, spec, [f.remote.qpn for f in into[host]]) for host in spec.hosts
        }
        for host in spec.hosts:
            outgoing = {f.local.qpn: self._regions[f.target][host] for f in self.flows if f.source == host}
            call(host, membership.attach, spec.name, outgoing)
        session.listeners[spec.name] = self._on_event

    @property
    def done(self) -> bool:
        return self.result is not None

    @property
    def progress(self) -> float:
        return 1.0 if self.done else len(self._steps.seconds()) / self.spec.steps if self._steps else 0.0

    def start(self, at_s: float) -> None:
        session, spec = self._session, self.spec
        host_rate_bps = session.fabric.host_rate_bps(spec.hosts[0])
        planned = JobPlanned(session.now(), *spec, spec.name, at_s, spec.pair_bytes, host_rate_bps)
        self._steps = Steps(session.record(planned))
        for flow in self.flows:
            flow.announce(at_s)
        for host in spec.hosts:
            session.engine.call(host, membership.start, spec.name, session.origin_s + at_s)

    def wait(self) -> JobResult:
        """Let the fabric run until the job has completed or failed."""
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def stop(self, reason: str = "stopped") -> None:
        with self._session.engine.lock:
            if not self.done:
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
        session = self._session
        del session.listeners[self.name]
        verified = error is None and all(self._verdicts)
        for host in self.spec.hosts:
            session.engine.call(host, membership.leave, self.name, self._regions[host])
        for flow in self.flows:
            flow.close(end_s, error, verified)
        end = session.record(JobEnded(session.now(), self.name, end_s, error, verified))
        self.result = self._steps.result(end)
