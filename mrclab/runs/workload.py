"""From a `traffic` entry to the flows or the job that carry it out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mrclab.runs.flow import Flow
from mrclab.runs.job import Job
from mrclab.runs.session import Session
from mrclab.workloads.entry import START_UNITS, Traffic
from mrclab.workloads.matrix import Triggers


@dataclass
class Workload:
    """Connected, and ready to go."""

    tasks: list[Flow] | list[Job]
    start: Callable[[float], None]


def prepare(session: Session, entry: Traffic) -> Workload:
    assert entry.name is not None
    if entry.is_job:
        job = Job(session, entry.job(session.fabric, session.seed))
        return Workload([job], job.start)

    pairs = entry.pairs(session.fabric, session.seed)
    matrix = entry.parsed_matrix() if entry.pattern == "matrix" else None
    seen: Counter[str] = Counter()
    flows = []
    for index, pair in enumerate(pairs):
        name = (
            entry.name if entry.pattern == "write" and len(pairs) == 1 else f"{entry.name}/{'-'.join(pair)}"
        )
        seen[name] += 1
        name += f"/{seen[name]}" if seen[name] > 1 else ""
        size = matrix.transfers[index].size if matrix else entry.size
        flows.append(Flow(session, name, entry.name, pair, size, entry.duration))

    def start_together(at_s: float) -> None:
        for flow in flows:
            flow.start(at_s)

    if matrix is None:
        return Workload(flows, start_together)
    triggers, unit_s = Triggers(matrix), START_UNITS[entry.start_unit or "ps"]

    def release(index: int) -> None:
        for released in triggers.released_by(index):
            if not flows[released].done:
                flows[released].start(session.now())

    def start_as_listed(at_s: float) -> None:
        if matrix.triggers:
            session.record("triggers", group=entry.name, matrix=entry.matrix, flows=[f.name for f in flows])
        for index, transfer in enumerate(matrix.transfers):
            flows[index].on_end = partial(release, index)
            if transfer.start is not None:
                flows[index].start(at_s + transfer.start * unit_s)

    return Workload(flows, start_as_listed)
