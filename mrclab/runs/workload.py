"""From a `traffic` entry to the flows or the job that carry it out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mrclab.results.events import TriggersSet
from mrclab.runs.flow import Flow
from mrclab.runs.job import Job
from mrclab.runs.program import ProgramRun
from mrclab.runs.session import Session
from mrclab.workloads.entry import Pair, Traffic
from mrclab.workloads.job import JobTraffic
from mrclab.workloads.matrix import Triggers, parse_matrix

Task = Flow | Job | ProgramRun


@dataclass
class Workload:
    """Connected, and ready to go."""

    tasks: list[Flow] | list[Job] | list[ProgramRun]
    start: Callable[[float], None]


def prepare(session: Session, entry: Traffic) -> Workload:
    if isinstance(entry, JobTraffic):
        job = Job(session, entry.job(session.fabric, session.seed))
        return Workload([job], job.start)

    group, sends = str(entry.name), entry.checked_sends(session.fabric, session.seed)
    seen: Counter[str] = Counter()
    flows = []
    for send in sends:
        name = entry.flow_name(send)
        seen[name] += 1
        name += f"/{seen[name]}" if seen[name] > 1 else ""
        pair = Pair(send.source, send.target)
        flows.append(Flow(session, name, group, pair, send.size, send.duration_s, send.rate_bps))

    def start(at_s: float) -> None:
        if (matrix := entry.trigger_matrix) is not None:
            _set_triggers(session, group, matrix, flows)
        for flow, send in zip(flows, sends, strict=True):
            if send.at_s is not None:
                flow.start(at_s + send.at_s)

    return Workload(flows, start)


def _set_triggers(session: Session, group: str, matrix: str, flows: list[Flow]) -> None:
    session.record(TriggersSet(session.now(), group, matrix, [flow.name for flow in flows]))
    triggers = Triggers(parse_matrix(matrix, "matrix"))

    def release(index: int) -> None:
        for released in triggers.released_by(index):
            if not flows[released].done:
                flows[released].start(session.now())

    for index, flow in enumerate(flows):
        flow.on_end = partial(release, index)
